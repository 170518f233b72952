"""What the backends that print C++ share. Each subclasses its spellings and printers."""
