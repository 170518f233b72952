"""What kernels are written with. Each built-in is declared once; `declaring.py` shows how."""
