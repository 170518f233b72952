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

@dataclass
class Hooked:
    n: i32
    scale = 2
    SCALE = 3

    def __setattr__(self, name, value):
        object.__setattr__(self, name, 2 * value)

    def fail(self):
        try:
            return {}["key"]
        finally:
            pass

OUTSIDE = Cell()

@cube
def kick(cell):
    cell.n += 1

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
    "Hooked(n)": "Hooked has a __setattr__, which a kernel cannot follow",
    "Hooked(1).fail()": "KeyError at compile time: 'key'",
    "x[0] = given.SCALE * given.scale": "Hooked.scale is no field",
    "cmath.log(1j * v, 2, 3)": "log(): too many positional arguments",
    "z = 1j * v ;; z.real = 0": "a complex number is immutable",
    "reversed(1j * v)": "'complex' object is not",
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


def load(body, directory):
    parameters = "x: Array[f32], v: f32, n: i32, cells: Array[Cell], given: Hooked"
    text = textwrap.indent(body.replace(" ;; ", "\n"), "    ")
    path = directory / "kernel.py"
    path.write_text(f"{PREAMBLE}@cube\ndef kernel({parameters}):\n{text}")
    names = {"__name__": __name__}
    exec(compile(path.read_text(), path, "exec"), names)
    return names["kernel"]


@pytest.mark.parametrize(("body", "message"), REFUSED.items())
def test_the_message_leads_to_the_fix(body, message, tmp_path):
    with pytest.raises(CompileError, match=re.escape(message)) as caught:
        load(body, tmp_path).emit("cuda", 1)
    assert not re.search("_language|Complex|_log", str(caught.value)), "it names the library"


@pytest.mark.parametrize("body", ["kick(cells[n])", "for cell in cells: cell.bump()"])
def test_a_change_to_an_item_that_is_lost_is_warned_of(body, tmp_path):
    with pytest.warns(RuntimeWarning, match="the array stays as it is"):
        load(body, tmp_path).emit("cuda", 1)
    # Warnings are errors here.
    load("c = cells[n] ;; kick(c) ;; cells[n] = c", tmp_path).emit("cuda", 1)
