"""Kernels that are methods."""

import copy
import gc
import pickle
import weakref
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

import numpy as np
import pytest

from cubecl import ABSOLUTE_POS, Array, CompileError, Comptime, cube, f32, f64, i32, profile

T = TypeVar("T")


@cube
def negated(v):
    return -v


class Layer:
    offset = 0
    activation = negated  # It takes no `self`.

    def __init__(self, gain):
        self.gain = gain

    def __eq__(self, other):  # So it has no hash, and equal objects may differ.
        return isinstance(other, Layer)

    @cube
    def scaled(self, v):
        return v * self.gain + self.shift()

    @classmethod
    @cube
    def shift(cls):
        return cls.offset

    @cube
    def forward(self, y: Array[T], sign: Comptime[int] = 1):
        y[ABSOLUTE_POS] = sign * self.activation(self.scaled(y[ABSOLUTE_POS]))

    @cube
    @classmethod
    def fill(cls, y: Array[i32]):
        y[0] = cls.shift()

    @staticmethod
    @cube
    def clear(y: Array[i32]):
        y[0] = 0

    @cube
    @staticmethod
    def increment(y: Array[i32]):
        y[0] += 1


class Shifted(Layer):
    offset = 100

    @cube
    def scaled(self, v):
        return Layer.scaled(self, v) + 1000


def result(kernel, *args):
    y = np.ones(1, np.int32)
    kernel.launch(1, 1, y, *args)
    return y[0]


def test_each_object_has_its_own_attributes_and_each_change_counts(monkeypatch):
    double, triple = Layer(2), Layer(3)
    assert (result(double.forward), result(triple.forward)) == (-2, -3)
    double.gain = 3
    assert result(double.forward) == -3
    monkeypatch.setattr(Layer, "offset", 4)
    assert result(triple.forward) == -7
    triple.scaled = negated
    assert (result(double.forward), result(triple.forward)) == (-7, 1)


def test_a_subclass_overrides_helpers_and_attributes():
    assert result(Shifted(2).forward) == -1102


def test_static_and_class_methods():
    assert result(Shifted.fill) == result(Shifted(1).fill) == 100
    assert result(Layer.fill) == result(Layer(1).clear) == result(Layer.clear) == 0
    assert result(Layer(1).increment) == 2
    # Which Python 3.13 would not pass `cls` through.
    assert not isinstance(vars(Layer)["shift"], classmethod)
    with pytest.raises(TypeError, match="name its first parameter `cls`"):

        class Wrong:
            @cube
            @classmethod
            def kernel(klass):
                pass


def test_a_bound_kernel_is_a_kernel():
    layer, y = Layer(2), np.ones(3, np.int32)
    layer.forward.launch_over(3, y, cube_dim=1)
    layer.forward.launch_unchecked(3, 1, y=y)
    assert y.tolist() == [4, 4, 4]
    assert "* 2.0f" in str(layer.forward.specialize(T=f32).emit("cuda", 1))
    assert result(pickle.loads(pickle.dumps(layer.forward))) == -2


def test_repeated_launches_compile_once():
    layer = Layer(2)
    result(layer.forward)
    assert layer.forward is layer.forward
    assert layer.forward.specialize(sign=1) is layer.forward.specialize(sign=1)
    with profile() as measured:
        result(layer.forward)
    assert measured.kernels["forward"].compile_seconds == 0


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))]
)
def test_a_copy_is_another_object(duplicate):
    layer = Layer(2)
    assert result(layer.forward) == -2
    twin = duplicate(layer)
    twin.gain = 3
    assert (result(twin.forward), result(layer.forward)) == (-3, -2)


def test_an_object_dies_though_it_is_in_a_cycle():
    layer = Layer(2)
    layer.parent = layer
    assert result(layer.forward) == -2
    reference = weakref.ref(layer)
    del layer
    gc.collect()
    assert reference() is None


def test_an_object_with_slots_works_and_is_let_go_in_the_end():
    class Slotted:
        __slots__ = ("__weakref__", "value")

        @cube
        def fill(self, y: Array[i32]):
            y[0] = self.value

    first = Slotted()
    for first.value in (0, 100):
        assert result(first.fill) == first.value
    reference = weakref.ref(first)
    del first
    assert len({Slotted().fill for _ in range(256)}) == 256
    gc.collect()
    assert reference() is None


@dataclass
class Filler:
    value: i32
    repeats: Comptime[int] = 1

    @cube
    def bump(self):
        self.value += 1

    @cube
    def fill(self, y: Array[T]):
        for _ in range(self.repeats):
            self.bump()
        y[0] = T(self.value)


def test_a_struct_is_packed_at_each_launch():
    filler = Filler(1, 2)
    assert result(filler.fill) == 3
    filler.value = 5
    with profile() as measured:
        assert result(filler.fill) == result(Filler(5, 2).fill) == 7
    assert (measured.kernels["fill"].compile_seconds, filler.value) == (0, 5)
    assert "self_value" in str(filler.fill.specialize(T=f32).emit("cuda", 1))


def test_a_marked_method_cannot_change_the_copy_of_an_item():
    @dataclass
    class Counter:
        value: i32
        bump = Filler.bump

    @cube
    def bumps(counters: Array[Counter]):
        counters[0].bump()

    with pytest.raises(CompileError, match="is a copy"):
        bumps.emit("cuda", 1)


def test_a_function_without_self_is_never_bound():
    class Explicit:
        value = 100

        @cube
        def fill(self: Comptime[object], y: Array[i32]):
            y[0] = self.value

    class Activation(Enum):
        NEGATED = negated

    y, explicit = np.ones(1, np.int32), Explicit()
    explicit.fill.launch(1, 1, explicit, y)
    assert y[0] == 100
    assert Activation.NEGATED.value is negated


class Explicit:
    offset = 3

    @cube
    def shifted(self, v, wide: np.float32):
        return v + self.offset + int(wide)

    @cube
    def fill(self: Array[f32]):
        self[0] = EXPLICIT.shifted(EXPLICIT, self[0], f64(self[0]))


EXPLICIT = Explicit()


def test_self_may_be_passed_by_hand_or_be_an_ordinary_parameter():
    x = np.ones(1, np.float32)
    EXPLICIT.fill.launch(1, 1, x)
    assert x[0] == 5
