"""A typed, structured IR in SSA form.

A program is a tree of `Node`s. A node is an instruction and, if it has a type, the value that it
yields. A value is visible to the nodes after it in its block, and inside theirs. What changes over
time lives in a variable (`var`, `get`, `set`) or in a `Memory`. `ops` declares the operations that
all backends share, and `attributes` their compile-time operands. A backend may add to both.
"""
