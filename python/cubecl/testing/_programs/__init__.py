"""Random kernels that have exactly one right result, in the manner of Csmith and CLsmith.

`generator.py` writes one as text, `reference.py` computes its result without the compiler, and
`reducer.py` shrinks one that shows a fault. `cubecl fuzz`, `testing.programs()` and the tests of
our own compiler all draw on them.
"""
