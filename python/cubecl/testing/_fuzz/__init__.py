"""`cubecl fuzz`: has upstream compile random kernels, and compares their results with ours."""
