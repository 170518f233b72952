"""Importing this declares every built-in, as a trace needs. `import cubecl` leaves out the slow."""

from cubecl._language import complex_numbers, gamma, math, matrices, numpy_names, python  # noqa: F401
