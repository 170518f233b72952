"""Runs CUDA text on the host, for `RawKernel` on CPU arrays.

`native/` has the model of CUDA and the program that runs a kernel, all in C++, which the Rust crate
in `capture/` uses too. `runner.cpp` there describes its commands.
"""
