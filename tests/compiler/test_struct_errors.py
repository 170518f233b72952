"""What a kernel cannot do with a struct as Python would is refused, with the way out."""

import re
import textwrap

import pytest

from cubecl import CompileError

PREAMBLE = """
import cmath, dataclasses, functools, math
from dataclasses import dataclass
from typing import NamedTuple
from cubecl import *

class Pair(NamedTuple):
    x: f32
    y: f32

    def scaled(self, by):
        return Pair(self.x * by, self.y * by)

    @property
    def first(self):
        return self.x

@dataclass
class Cell:
    n: i32 = 0

    def bump(self):
        self.n += 1

    def bump_in_python(self):
        try:
            self.n += 1
        finally:
            pass

@dataclass
class Loose:
    n: object = 0
    bump_in_python = Cell.bump_in_python

@dataclass
class Holder:
    cell: Cell

@dataclass
class Late:
    def __init__(self, n):
        if n > 0:
            self.n = n

@dataclass(frozen=True)
class Frozen:
    n: i32

OUTSIDE = Cell()

def plain(read):
    return read() + read()
"""
TWINS = "may be one that is read later under another name"
SHARED = "the loop also has under another name"
REFUSED = {
    "Pair(v, v).z": "a Pair has no attribute 'z'; it has first, scaled, x, y",
    "Pair(v, v).scaled()": "scaled(): missing a required argument: 'by'",
    "Pair(v)": "missing 1 required positional argument: 'y'",
    "Cell(n, n)": "Cell(): too many positional arguments",
    "Cell(v)": "Cell.n takes i32, and got f32: write i32(...)",
    "Cell(n) + 1": "+ does not take a Cell and 1: give Cell a method __add__",
    "v * Pair(v, v)": "give Pair a method __rmul__",
    "-Cell(n)": "give Cell a method __neg__",
    "Cell(n) < Cell(1)": "give Cell a method __lt__",
    "x[0] = Cell(n)": "expected a number, and got a Cell",
    "Pair(v, v).x = v": "Pair is immutable: write s = s._replace(x=...)",
    "Frozen(n).n = n": "write s = dataclasses.replace(s, n=...)",
    "Pair(v, v).first = v": "the property 'first' of a Pair has no setter",
    "OUTSIDE.n = n": "this Cell was made outside the kernel",
    "Late(n)": "Late.n gets its first value under a run-time branch",
    "p = Cell(n) if v > 0 else Frozen(n)": "a Cell or a Frozen, depending on a run-time branch",
    "c = Loose() ;; if v > 0: c.bump_in_python()": "kernels do not support try",
    "cells[n].bump()": "cells[n] is a copy, so this would leave the array as it is",
    "plain(lambda: v)": "'run-time value' and 'run-time value' (only a function marked @cube",
    # A dataclass that has gone through a variable is a copy.
    "a, b = Cell(), Cell() ;; p = a if v > 0 else b ;; p.bump() ;; x[0] = a.n": TWINS,
    "a, b = Cell(), Cell() ;; p = a if v > 0 else b ;; a.bump() ;; x[0] = p.n": TWINS,
    "a = Cell() ;; p = a if v > 0 else Cell() ;; q = a if n else Cell() ;; q.bump() ;; p.n": TWINS,
    "a = Cell() ;; p = a if v > 0 else Cell() ;; for _ in x: x[0] = p.n; a.bump()": TWINS,
    "a, p = Cell(), Cell() ;; for _ in x: p.bump(); p = a": SHARED,
    "a, p = Cell(), Cell() ;; for _ in x: a.bump(); x[0] = p.n; p = a": SHARED,
    "a, p = Cell(), Cell() ;; for _ in x: p.bump(); p = a if v > 0 else p": SHARED,
    "p = a = Cell() ;; for _ in x: a.bump(); p = p": TWINS,
    "a = Cell() ;; h = Holder(a) ;; if n: h.cell = Cell() ;; p = a if n else Cell() ;; p.bump()": (
        "assign it a new value"
    ),
    "p = a = [n] ;; for _ in x: p = a if v > 0 else [n]; a[0] += 1": TWINS,
    "p, q = Cell(), Cell() ;; for _ in x: p.bump(); x[0] = q.n; p = q = Cell()": SHARED,
    "h = Holder(Cell()) ;; if v > 0: h.cell = Cell(n) ;; h.cell.bump()": "assign it a new value",
    "a = Cell() ;; h = Holder(Cell()) ;; if v > 0: h.cell = a ;; a.bump()": "assign it a new value",
    "x[0] = v * 1j": "expected a real number, and got a run-time complex64: take its .real",
    "complex(v, v) < 1": "< does not take a complex number",
    "complex(v, v) // 2": "// does not take a complex number",
    "complex(v, v).re": "a run-time complex64 has no attribute 're'; it has conjugate, imag, real",
    "z: complex64 = complex(f64(v), 0)": "takes complex64, and got a run-time complex128",
    "z = v ;; for _ in x: z = z * 1j": "z is real, and a loop makes it complex",
}


@pytest.mark.parametrize(("body", "message"), REFUSED.items())
def test_the_message_leads_to_the_fix(body, message, tmp_path):
    head = "@cube\ndef kernel(x: Array[f32], v: f32, n: i32, cells: Array[Cell]):\n"
    path = tmp_path / "kernel.py"
    path.write_text(PREAMBLE + head + textwrap.indent(body.replace(" ;; ", "\n"), "    "))
    names = {"__name__": __name__}
    exec(compile(path.read_text(), path, "exec"), names)
    with pytest.raises(CompileError, match=re.escape(message)) as caught:
        names["kernel"].emit("cuda", 1)
    assert "_language" not in str(caught.value), "it points into the library"
