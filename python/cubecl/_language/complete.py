"""Importing this declares every built-in, as a trace needs. `import cubecl` leaves out the slow."""

from cubecl._language import complex_numbers, math, matrices, python  # noqa: F401
