"""Mistakes with `cubecl.math`, NumPy's names, random numbers and formats."""

import re

import numpy as np
import pytest

from cubecl import UNIT_POS, CompileError, Comptime, Vector, cube, e4m3, f32, i32, math, u32
from cubecl.random import Philox

TWO, FOUR = Vector[f32, 2], Vector[f32, 4]


@cube
def mistakes(v, n):
    return {
        "count_ones() takes integers, not a run-time f32": lambda: math.count_ones(v),
        "mul_hi() does not take bool_": lambda: math.mul_hi(n > 0, n < 0),
        "reverse_bits() needs a type of a fixed size, not isize": lambda: math.reverse_bits(n + 1),
        "cannot mix i32 and u32": lambda: math.saturating_add(i32(n), u32(n)),
        "div_trunc() takes integers, not 2.0": lambda: math.div_trunc(n, 2.0),
        "bit_count() takes integers": lambda: v.bit_count(),
        "the exponent of ldexp() takes integers": lambda: math.ldexp(v, v),
        "gamma() does not take e4m3": lambda: math.gamma(e4m3(v)),
        "the same number of lanes": lambda: math.select(TWO(v) > 0, FOUR(v), 0),
        "clamp(): missing a required argument: 'high'": lambda: math.clamp(v, 0),
        "zip() argument 2 is shorter": lambda: math.dist((v, v), (v,)),
        "NumPy's sqrt() takes 1 operand in a kernel, and no options": lambda: np.sqrt(v, out=v),
        "expected a number, and got": lambda: np.add((v, v), (v, v)),
        "sin() does not take a complex number": lambda: np.sin(v * 1j),
        "Philox() takes integers, not a run-time f32": lambda: Philox(v, n),
        "uniform() takes the type of a float, not i32": lambda: Philox(1, n).uniform(i32),
        "normal() takes a type such as f32, not 2": lambda: Philox(1, n).normal(2),
        "below() takes integers, not 2.5": lambda: Philox(1, n).below(2.5),
        "cannot do the type 'b' of '08b'": lambda: print(f"{n:08b}"),
        "cannot do the option ','": lambda: print(f"{v:,.2f}"),
        "a precision with no type": lambda: print(f"{v:.3}"),
        "for a float the fill or the alignment of '^9f'": lambda: print(f"{v:^9f}"),
        "Unknown format code 'd' for object of type 'float'": lambda: print(f"{v:d}"),
        "a format must be a compile-time string": lambda: print(f"{v:{n}f}"),
        "past the limit of 1024 characters": lambda: print(f"{n:99999999999}"),
        "the format '3' takes a number": lambda: print(f"{(v, n):3}"),
        "a format or !r, and not both": lambda: print(f"{v!r:9}"),
        "not enough arguments for format string": lambda: print("%d %d" % n),  # noqa: UP031
        "cannot print a run-time value by '%.3d'": lambda: print("%.3d" % n),  # noqa: UP031
        "cannot fill the field {1}": lambda: print("{} {}".format(n)),  # noqa: F524
    }


@cube
def kernel(v: f32, number: Comptime[int]):
    list(mistakes(v, UNIT_POS).values())[number]()


@pytest.mark.parametrize(("number", "message"), list(enumerate(mistakes.__wrapped__(0, 0))))
def test_the_message_names_the_cause_at_the_users_line(number, message):
    with pytest.raises(CompileError, match=re.escape(message)) as caught:
        kernel.specialize(number=number).emit("cuda", 4)
    assert str(caught.value).splitlines()[1].startswith(f'  File "{__file__}"')


def test_metal_cannot_choose_a_text():
    @cube
    def signed(n: i32):
        print(f"{n:#x}")

    with pytest.raises(CompileError, match="the metal dialect has no %s in its log"):
        signed.emit("metal", 1)


def test_python_cannot_draw():
    with pytest.raises(
        TypeError, match=r"^Philox\(\) can only be called by a function marked @cube"
    ):
        Philox(1, 2)
