"""Formats in `print`, against what Python prints."""

import ctypes

import numpy as np

from cubecl import UNIT_POS, Array, Vector, cube, f16, f32, f64, i8, i64, u32, u64
from tests.support.suite import register

OF_FLOATS = (".3f", "+9.2e", "<12.4G", " .0f", "#.0f", "#g", "E", "7.1%", ">8.1f")
OF_UNSIGNED = ("5d", "<5", "05d", "x", "08X", "#x", "#010x", "#o", "+d")
OF_INTEGERS = (*OF_UNSIGNED, " d", "#7x", "<#7X", "*^9", "=+7d", "é>6d", "<05d", "+#06o", ".1f")


def printed(capfd):
    ctypes.CDLL(None).fflush(None)
    return capfd.readouterr().out


@cube
def show(value, formats):
    for specification in formats:
        print(f"{value:{specification}}", end="|")
    print()


@register(1, refused_by={"metal"})
@cube
def numbers(x: Array[f64], n: Array[i64]):
    for v in x:
        show(v, OF_FLOATS)
    for m in n:
        show(m, OF_INTEGERS)
        show(i8(m), ("4d", "#06x", "e"))
        show(u64(m), OF_INTEGERS)


def test_each_format_is_pythons(launch, capfd):
    x = np.array([0, -0.0, 2.5, -1234.5678, 1e-7, 3e20, np.inf, -np.inf, np.nan, -np.nan])
    n = np.array([0, 1, -1, 9, 10, 255, -256, 99999, -100000, 2**63 - 1, -(2**63)])
    launch(numbers, 1, 1, x, n)
    actual = printed(capfd)
    for v in x.tolist():
        show.__wrapped__(v, OF_FLOATS)
    for m in n:
        show.__wrapped__(int(m), OF_INTEGERS)
        show.__wrapped__(int(m.astype(np.int8)), ("4d", "#06x", "e"))
        show.__wrapped__(int(m.astype(np.uint64)), OF_INTEGERS)
    assert actual == printed(capfd)


@cube
def spellings(v, n, c):
    print(f"{v=} {n = :#06x} {c:d} {c!s} {v:08.2f} {v:6} {f'{n}'} " + f"{n:>{2 + 2}}")
    print("%5.1f%% %-4d|%+.1e %#x %s %s %3s" % (v, n, v, n, n, "text", 7), "%03d" % n)  # noqa: UP031
    print("%(a).2f %(b)s" % {"a": v, "b": (n, c)})  # noqa: UP031
    print("{} {:.1f} {{}} {name:3}".format(n, v, name=n), "{1}{0!r}".format(n, "="))  # noqa: UP030, UP032
    print(format(v, ".2e"), "v=" + str(v), f"{complex(v, -v):.1f}")


@register(1)
@cube
def texts(v: f32, n: u32):
    spellings(v, n, n > 1)
    print(f"{Vector[f32, 2](v, 1):.2f} {f16(v):.1f} {UNIT_POS:03}")


def test_other_spellings(launch, capfd):
    launch(texts, 1, 1, -1.5, 42)
    actual = printed(capfd)
    spellings.__wrapped__(-1.5, 42, True)
    assert actual == f"{printed(capfd)}[-1.50, 1.00] -1.5 000\n"


@register(4)
@cube
def passing_assertions(x: Array[f32], n: u32):
    assert n > 0
    for k in range(n):
        assert x[UNIT_POS] < 9, f'"%s" größe \\ {x[UNIT_POS]:.1f} in trip {k}'
        assert k < 5, 'a "plain" ??/ text'
        x[UNIT_POS] += 1


def test_assertions_that_hold_do_nothing(launch, capfd):
    x = np.arange(4, dtype=np.float32)
    launch(passing_assertions, 1, 4, x, 3)
    assert (x.tolist(), printed(capfd)) == ([3, 4, 5, 6], "")
