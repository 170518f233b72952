"""The scalar types and `Comptime`, as `cubecl` exports them.

At run time `f32` is a `ScalarType`. To a type checker it is `float`, since only then do `acc = 0.0;
acc += x[i]`, `helper(1.0)` and `range(n)` pass. `cubecl.types` has the same objects with their
true class, for the compiler and for code that asks about types.
"""

from typing import TYPE_CHECKING, Annotated, TypeAlias, TypeVar

_T = TypeVar("_T")

Comptime: TypeAlias = Annotated[_T, "known at compile time"]
"""`Comptime[int]` takes any hashable value, and compiles a variant of the kernel for each."""

bool_: TypeAlias = bool
"""True or false, in one byte. It is not a number: write `i32(c)`."""

i8: TypeAlias = int
"""A signed integer of 8 bits. It wraps, and so does the cast `i8(v)` of an integer."""
i16: TypeAlias = int
"""A signed integer of 16 bits. It wraps, and so does the cast `i16(v)` of an integer."""
i32: TypeAlias = int
"""A signed integer of 32 bits. It wraps, and so does the cast `i32(v)` of an integer."""
i64: TypeAlias = int
"""A signed integer of 64 bits. It wraps, and so does the cast `i64(v)` of an integer."""
isize: TypeAlias = int
"""A signed integer of 32 or 64 bits, as the launch needs. Positions and lengths have it."""

u8: TypeAlias = int
"""An unsigned integer of 8 bits. It wraps, and so does the cast `u8(v)` of an integer."""
u16: TypeAlias = int
"""An unsigned integer of 16 bits. It wraps, and so does the cast `u16(v)` of an integer."""
u32: TypeAlias = int
"""An unsigned integer of 32 bits. It wraps, and so does the cast `u32(v)` of an integer."""
u64: TypeAlias = int
"""An unsigned integer of 64 bits. It wraps, and so does the cast `u64(v)` of an integer."""
usize: TypeAlias = int
"""An unsigned integer of 32 or 64 bits, as the launch needs."""

f16: TypeAlias = float
"""An IEEE 754 float of 16 bits. It is computed in `f32`, and rounded after each operation."""
bf16: TypeAlias = float
"""A float of 16 bits with the range of `f32`. It is rounded after each operation."""
f32: TypeAlias = float
"""An IEEE 754 float of 32 bits. `f32(v)` casts to it."""
f64: TypeAlias = float
"""An IEEE 754 float of 64 bits. `f64(v)` casts to it."""
flex32: TypeAlias = float
"""Upstream's float of relaxed precision. Here it computes as `f32`."""
tf32: TypeAlias = float
"""The 32-bit float of tensor cores. Here it computes as `f32`, and keeps all its bits."""
e4m3: TypeAlias = float
"""A float of 8 bits, up to 448. It can be loaded, stored, cast and compared."""
e5m2: TypeAlias = float
"""A float of 8 bits, up to 57,344. It can be loaded, stored, cast and compared."""

e2m1: TypeAlias = float
"""A float of 4 bits. It can be packed, and kernels cannot use it."""
e2m1x2: TypeAlias = float
"""Two floats of 4 bits in one byte. They can be packed, and kernels cannot use them."""
e2m3: TypeAlias = float
"""A float of 6 bits, 2 of them the exponent. It can be packed, and kernels cannot use it."""
e3m2: TypeAlias = float
"""A float of 6 bits, 3 of them the exponent. It can be packed, and kernels cannot use it."""
ue8m0: TypeAlias = float
"""A power of two in 8 bits. It can be packed, and kernels cannot use it."""

complex64: TypeAlias = complex
"""A complex number of two `f32`, with NumPy's layout."""
complex128: TypeAlias = complex
"""A complex number of two `f64`, with NumPy's layout."""

# The aliases are not under an `if`, where an editor would miss their docstrings.
if not TYPE_CHECKING:
    from cubecl.types import (  # noqa: F401
        bf16,
        bool_,
        complex64,
        complex128,
        e2m1,
        e2m1x2,
        e2m3,
        e3m2,
        e4m3,
        e5m2,
        f16,
        f32,
        f64,
        flex32,
        i8,
        i16,
        i32,
        i64,
        isize,
        tf32,
        u8,
        u16,
        u32,
        u64,
        ue8m0,
        usize,
    )
    from cubecl.types._parameters import Comptime  # noqa: F401
