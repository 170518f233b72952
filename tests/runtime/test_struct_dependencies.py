"""What a kernel depends on through its structs, partials, nested functions and tables."""

import sys
import types

import numpy as np
import pytest

from cubecl import Kernel
from cubecl._runtime import variants
from cubecl._runtime.dependencies.search import Dependencies
from examples import linear, monte_carlo, particles, ray_tracer

WORLD = """
from __future__ import annotations
import dataclasses, functools
from typing import NamedTuple
import numpy as np
from cubecl import Array, cube, f32, i32, random, u8

G, UNUSED, TYPE, TABLE, OPAQUE = 1, 1, i32, (1, 2), [0]

@dataclasses.dataclass
class Base:
    n: i32 = 1
    shared = 1
    def method(self): return self.n * G
    def outer(self): return self.method()
    def unused(self): return open(UNUSED)
    def __neg__(self): return self.n * G
    @property
    def scaled(self): return self.n * G
    @staticmethod
    def static(n): return n * G
    @classmethod
    def of_class(cls): return cls.shared
    @cube
    def marked(self): return self.n * G

@dataclasses.dataclass
class Derived(Base):
    def __post_init__(self): self.n += G
    def method(self): return super().method()

@dataclasses.dataclass
class Tally:
    n: int = 1
    def bump(self):
        self.n += 1
        return self

class Pair(NamedTuple):
    first: Base
    second: i32 = 1
    def total(self): return self.first.scaled + self.second

def peek(struct): return struct.n

@cube
def product(m, n): return m * n * G

PARTIAL, PAIR = functools.partial(product, 1), Pair(1, 1)

@cube
def nested(n):
    def convert(m: TYPE): return m - 2 < 0
    return i32(convert(u8(n)))

@cube
def kernel(y: Array[i32], p: Pair):
    y[0] = {expression} + {more}
"""

# For each expression a change, and the expression's value before it and after it.
CHANGES = {
    "Base(y[0]).outer()": ("G = 2", 1, 2),
    "+Base(y[0]).outer()": ("Base.method = vars(Base)['of_class']; Base.shared = 3", 1, 3),
    "-Base(y[0])": ("G = 2", 1, 2),
    "Base(y[0]).marked()": ("G = 2", 1, 2),
    "Base.static(y[0])": ("G = 2", 1, 2),
    "Base(y[0]).shared": ("Base.shared = 2", 1, 2),
    "Derived.of_class()": ("Derived.shared = 2", 1, 2),
    "Derived(y[0]).method()": ("G = 2", 2, 6),
    "p.total()": ("G = 2", 2, 3),
    "p.first.method()": ("Base.method = vars(Base)['of_class']; Base.shared = 3", 1, 3),
    "PAIR._replace(first=y[0]).second": ("PAIR = Pair(1, 2)", 1, 2),
    "PARTIAL(y[0])": ("G = 2", 1, 2),
    "TABLE[y[0]]": ("TABLE = (1, 1)", 2, 1),
    "nested(y[0])": ("TYPE = u8", 1, 0),
}


@pytest.fixture
def world(tmp_path, monkeypatch):
    def make(expression, more="0", edit=("", "")):
        module = types.ModuleType("world")
        monkeypatch.setitem(sys.modules, "world", module)
        text = WORLD.format(expression=expression, more=more).replace(*edit)
        (path := tmp_path / "world.py").write_text(text)
        exec(compile(text, path, "exec"), vars(module))
        return module

    return make


def key(module):
    return Dependencies(module.kernel._definition, {}).key


@pytest.mark.parametrize("more", ["0", "OPAQUE[0]"], ids=["searched", "observed"])
@pytest.mark.parametrize("expression", CHANGES)
def test_a_change_takes_effect(world, expression, more):
    # With constants, the cases have few different texts for the C++ compiler.
    module = world(expression.replace("y[0]", "i32(1)"), more)
    change, before, after = CHANGES[expression]
    assert (key(module) is not None) == (more == "0")
    for expected in (before, after):
        y = np.ones(1, np.int32)
        module.kernel.launch(1, 1, y, module.Pair(module.Base()))
        assert y[0] == expected
        exec(change, vars(module))


def test_the_key_has_what_can_reach_the_trace_and_nothing_else(world):
    expression = "Derived().outer() + i32(random.Philox(1, 0).uniform() * np.sqrt(np.pi))"
    first = key(world(expression))
    assert first is not None
    module = world(expression)
    module.UNUSED = 2
    assert key(module) == first
    module.Base.__dataclass_fields__["n"].default = 2
    assert key(module) != first


@pytest.mark.parametrize("count", ["global G; G += 1", "Base.shared += 1"])
def test_a_method_that_counts_its_calls_leaves_no_key(world, count):
    counting = "def outer(self): return self.method()", f"def outer(self): {count}"
    assert key(world("Base().outer()", edit=counting)) is None


@pytest.mark.parametrize("example", [linear, monte_carlo, particles, ray_tracer])
def test_the_examples_have_keys(example):
    kernels = [it for it in vars(example).values() if isinstance(it, Kernel)]
    assert kernels
    for kernel in kernels:
        assert Dependencies(kernel._definition, {}).key is not None, kernel


@pytest.mark.parametrize(
    ("expression", "has_key"),
    [
        ("(made := Tally()).bump().n + made.bump().n", True),
        ("peek(made := Tally()) + made.bump().bump().n + 1", False),
        ("vars(made := Tally())['n'] + made.bump().bump().n + 1", False),
    ],
)
def test_a_struct_that_the_kernel_changes_is_not_watched(world, monkeypatch, expression, has_key):
    prepared, prepare = [], variants.Variants.prepare
    monkeypatch.setattr(
        variants.Variants, "prepare", lambda *args: prepared.append(args) or prepare(*args)
    )
    module = world(expression)
    assert (key(module) is not None) == has_key
    for _ in range(2):
        y = np.zeros(1, np.int32)
        module.kernel.launch(1, 1, y, module.Pair(module.Base()))
        assert y[0] == 5
    assert len(prepared) == 1
