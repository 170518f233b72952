"""Arguments that nest: what is refused, which forms they make, and what `specialize` fixes."""

import gc
import pickle
import subprocess
import sys
import weakref
from collections import namedtuple
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import cloudpickle
import numpy as np
import pytest

from cubecl import (
    Array,
    CompileError,
    Comptime,
    Tensor,
    Vector,
    complex64,
    cube,
    f32,
    f64,
    i32,
    u8,
    usize,
)
from cubecl.abi import Packer, TensorSpec
from cubecl.cuda import RawKernel

T, N = TypeVar("T"), TypeVar("N")


class Field(NamedTuple):
    gravity: Vector[f32, 2]
    phase: complex64


@dataclass
class Params:
    field: Field
    out: Array[f32]
    weights: tuple[Array[f32], ...] = ()
    bias: u8 | None = None
    steps: Comptime[int] = 1

    def gain(self):
        return 1.0


@cube
def step(p: Params):
    total = p.field.gravity[1] + p.field.phase.imag + p.steps
    for weights in p.weights:
        total += weights[0]
    p.out[0] = p.gain() * (total if p.bias is None else total + f32(p.bias))


def floats(*values):
    return np.array(values, np.float32)


def params(gravity=(0, 10), phase=100j, **fields):
    return Params(Field(gravity, phase), **{"out": floats(0)} | fields)


def result(kernel, p):
    kernel.launch(1, 1, p)
    return p.out[0]


def without(name):
    p = params()
    delattr(p, name)
    return p


@pytest.mark.parametrize(
    ("argument", "error", "message"),
    [
        (None, TypeError, "'p': expected an instance of Params, got None"),
        (Field((0, 0), 0), TypeError, "'p': expected an instance of Params, got .* type Field$"),
        (Params(((0, 0), 0), floats(0)), TypeError, "'p.field': expected an instance of Field"),
        (type("Params", (), {})(), TypeError, "if the class was defined again"),
        (without("out"), TypeError, "'p.out': the field is not set"),
        (params(9.8), TypeError, r"'p.field.gravity': expected a sequence .* Vector\[f32, 2\]"),
        (params({1, 2}), TypeError, "'p.field.gravity': expected a sequence"),
        (params(np.array(1.0)), TypeError, "'p.field.gravity': expected a sequence"),
        (params((1, 2, 3)), ValueError, "'p.field.gravity': expected 2 lanes, got 3"),
        (params((1, "2")), TypeError, r"'p.field.gravity\[1\]': expected a number, got '2'"),
        (params((1, None)), TypeError, r"'p.field.gravity\[1\]': expected .*, got None"),
        (params(np.eye(2)), TypeError, r"'p.field.gravity\[0\]': expected a number"),
        (params(phase="1j"), TypeError, "'p.field.phase': expected a complex number"),
        (params(phase=1e300j), OverflowError, "'p.field.phase.imag': 1e300 does not fit f32"),
        (params(out=None), TypeError, r"'p.out': expected Array\[f32\], got None"),
        (params(out=np.zeros(1)), TypeError, "'p.out': expected an array of float32"),
        (params(out=np.broadcast_to(floats(0), 1)), ValueError, "'p.out': the kernel writes"),
        (params(weights=floats(1)), TypeError, "'p.weights': expected a tuple, got .* ndarray"),
        (params(weights=[1.0]), TypeError, r"'p.weights\[0\]': expected a NumPy array"),
        (params(weights=[floats(1)] * 10**5), ValueError, "over 256 scalars and arrays"),
        (params(bias=256), OverflowError, "'p.bias': 256 does not fit u8"),
        (params(steps=[]), TypeError, "'p.steps': expected a hashable value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_path(argument, error, message):
    with pytest.raises(error, match=f"^step: .*{message}"):
        step.launch(0, 1, argument)
    assert result(step, params()) == 111


@dataclass
class Louder(Params):
    factor: f32 = 2.0

    def gain(self):
        return self.factor


def test_warm_launches_of_any_form_run_no_python_and_keep_no_argument():
    louder = Louder(Field([0, 10], 1), floats(0), [floats(5)], 4, 2)
    forms = {111: params(), 42: louder}
    assert {result(step, p): p for p in forms.values()} == forms
    called, counts = [], [sys.getrefcount(p.out) for p in forms.values()]
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code))
    try:
        for p in [*forms.values()] * 2:
            step.launch_over(1, p=p, cube_dim=1)
    finally:
        sys.setprofile(None)
    assert not called
    assert counts == [sys.getrefcount(p.out) for p in forms.values()]
    louder.factor = 3
    assert result(step, louder) == 63


def test_a_hook_may_empty_the_struct_that_is_being_read():
    class Meddler:
        def __index__(self):
            del p.out, p.field
            gc.collect()
            return 4

    p = params(weights=[floats(5)], bias=Meddler(), steps=2)
    out = weakref.ref(p.out)
    step.launch(0, 1, p)
    assert out() is None


def test_an_argument_that_never_reads_the_same_twice_is_refused():
    class Fickle(list):
        def __len__(self):
            return 2

    with pytest.raises(
        ValueError, match=r"step: .*(changed while they were read|expected 2 lanes)"
    ):
        step.launch(0, 1, params(Fickle([1, 2, 3])))


def launched_method():
    """A weak reference to a class that is in a cycle with its kernel's forms."""

    @dataclass
    class Local:
        x: f32

    @cube
    def kernel(p: Local):
        pass

    kernel.launch(0, 1, Local(1))
    Local.kernel = kernel
    return weakref.ref(Local)


def test_a_kernel_with_forms_is_collected():
    gone = launched_method()
    gc.collect()
    assert gone() is None


def test_specialize_chooses_the_form_of_emit():
    def parameters(kernel):
        text = str(kernel.emit("cuda", 1))
        return [name for name in ("p_weights_0", "p_weights_1", "scalars_uint8") if name in text]

    assert parameters(step) == ["scalars_uint8"]
    fixed = step.specialize(**{"p.weights": 2, "p.bias": None, "p.steps": 7})
    assert parameters(fixed) == ["p_weights_0", "p_weights_1"]
    assert "7.0f" in str(fixed.emit("cuda", 1))
    assert Packer(step.specialize(p=Louder)).info != Packer(step).info

    for change, error, message in [
        ({"weights": ()}, ValueError, "'p.weights': expected 2 items, got 0"),
        ({"bias": 1}, TypeError, "'p.bias': expected None, as it is specialized to be absent"),
        ({"steps": 1}, ValueError, "'p.steps': expected 7, which it is specialized to, got 1"),
    ]:
        with pytest.raises(error, match=message):
            fixed.launch(0, 1, params(**{"weights": [floats(1)] * 2, "steps": 7} | change))


@dataclass
class Tile:
    size: Comptime[int]


@cube
def undecided(tiles: tuple[Tile, ...], v: Vector[f32, N], bias: Array[T] | None = None):
    pass


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (
            lambda: undecided.emit("cuda", 1),
            r'\(T=f32, tiles=3, N=3, \*\*{"tiles\[0\].size": ...}\)',
        ),
        (lambda: Packer(undecided.specialize(bias=None)), r"on tiles, N: .*\(tiles=3, N=3\)"),
        (lambda: undecided.launch(1, 1, (), (1, 2)), r"launch undecided.specialize\(N=3\)"),
        (lambda: undecided.specialize(N=f32), "N must be a width such as 3, not f32"),
        (lambda: undecided.specialize(T=3), "T must be a scalar type such as f32, not 3"),
        (lambda: undecided.specialize(bias=True), "bias can be specialized to None, to leave"),
        (lambda: undecided.specialize(tiles=-1), "the length of the tuple, not to -1"),
        (lambda: step.specialize(p=Tile), "a subclass of Params"),
        (lambda: step.specialize(**{"p.out": 1}), "parameter 'p.out': it has p, p.field, p.wei"),
        (
            lambda: undecided.specialize(tiles=1, **{"tiles[1].size": 1}),
            r"it has tiles, tiles\[0\]",
        ),
    ],
)
def test_what_specialize_must_say_and_cannot(attempt, message):
    with pytest.raises(TypeError, match=message):
        attempt()


def test_a_parameter_that_is_fixed_as_absent_is_not_passed():
    kernel = undecided.specialize(bias=None, N=2, tiles=2, **{"tiles[1].size": 4})
    kernel.launch(0, 1, (Tile(1), Tile(4)), (1, 2))
    with pytest.raises(TypeError, match="too many positional arguments"):
        kernel.launch(0, 1, (Tile(1), Tile(4)), (1, 2), None)


@dataclass
class Loose:
    dt: float


@dataclass
class Holder:
    items: Array[Loose]


def declared(annotation):
    def kernel(p):
        pass

    kernel.__annotations__["p"] = annotation
    return cube(kernel)


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (Loose, "'p.dt' cannot be a Python float: write f32 or f64"),
        (NamedTuple("Odd", [("name", str)]), "'p.name' cannot be str"),
        (namedtuple("Bare", "x"), "'p.x' needs an annotation"),
        (Holder, "an array cannot hold Loose.dt"),
        (tuple, "needs the types of its items"),
        (f32 | i32, "'p' cannot be"),
        (Vector[f32, 65], "at most 64 lanes, not 65"),
        (Array[usize], "'p' cannot hold usize, whose width depends on the launch: use u32 or u64"),
        (tuple[Tensor[Vector[usize, 2]]], r"'p\[0\]' cannot hold usize"),
    ],
)
def test_an_annotation_that_cannot_be_launched_is_pointed_at(annotation, message):
    argument = [np.zeros(2, np.uint64)] if "tuple[" in str(annotation) else np.zeros(2, np.uint64)
    with pytest.raises(CompileError, match=message) as raised:
        declared(annotation).launch(1, 1, argument)
    assert "def kernel(p):" in str(raised.value)


@dataclass
class Pair(Generic[T]):
    first: T
    rest: tuple[T, ...] | None


@dataclass
class Link:
    value: i32
    next: "Link | None" = None

    def digits(self):
        return self.value if self.next is None else self.value + 10 * self.next.digits()


def test_generic_and_recursive_structs():
    @cube
    def kernel(wide: Pair[f64], own: Pair, chain: Link, out: Array[T]):
        out[0], out[1] = own.first, T(chain.digits()) + T(wide.first - wide.rest[0])

    out = np.zeros(2, np.int16)
    kernel.launch(1, 1, Pair(2.0**40 + 1, (2.0**40,)), Pair(7, None), Link(1, Link(2)), out)
    assert out.tolist() == [7, 22]
    loop = Link(1)
    loop.next = loop
    with pytest.raises(ValueError, match="nests deeper than 32 levels"):
        kernel.launch(1, 1, Pair(0, ()), Pair(7, None), loop, out)


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_a_specialized_kernel_pickles(pickler):
    kernel = pickle.loads(pickler.dumps(step.specialize(**{"p.bias": None})))
    assert result(kernel, params()) == 111
    assert "scalars_uint8" not in str(kernel.emit("cuda", 1))


SENDER = """
from __future__ import annotations
import dataclasses, sys, typing, cloudpickle
from cubecl import Array, cube, f64

class Inner(typing.NamedTuple):
    value: f64

@dataclasses.dataclass
class Base:
    inner: Inner

@dataclasses.dataclass
class Outer(Base):
    out: Array[f64]

@cube
def kernel(p: Outer):
    p.out[0] = p.inner.value

sys.stdout.buffer.write(cloudpickle.dumps((kernel, Outer, Inner)))
"""


def test_the_structs_of_a_script_travel_with_its_kernel(tmp_path):
    (tmp_path / "sender.py").write_text(SENDER)
    sent = subprocess.check_output([sys.executable, tmp_path / "sender.py"])
    kernel, outer, inner = pickle.loads(sent)
    assert result(kernel, outer(inner(0.1), np.zeros(1))) == 0.1


@dataclass
class Layer:
    weights: tuple[Array[f32], ...]
    bias: f32 | None
    gain: Comptime[int]

    @cube
    def forward(self):
        self.weights[0][0] = self.gain * two_terms((self.weights[1][0], 1.0))


@cube
def terms(xs: tuple[f32, ...], start: f32 | None, sign: Comptime[int] | None):
    return sign * sum(xs, 0.0 if start is None else start)


two_terms = terms.specialize(xs=2, start=None, sign=-1)


def test_a_method_has_the_form_of_its_object_and_a_helper_still_takes_its_tuple():
    layer = Layer((floats(0), floats(0, 0)), None, 7)
    text = str(layer.forward.emit("cuda", 1))
    assert "self_weights_1" in text and "7.0f" in text and "scalars_float" not in text
    assert Packer(layer.forward).pack(layer) == Packer([Array[f32]] * 2).pack(*layer.weights)


@pytest.mark.parametrize("abi", ["0.7", "0.10", "0.11"])
def test_a_packer_packs_the_leaves_and_unpacks_the_struct(abi):
    packer = pickle.loads(pickle.dumps(Packer(step.specialize(**{"p.weights": 1}), abi)))
    flat = Packer([f32, f32, f32, f32, Array[f32], Array[f32], u8], abi)
    p = Params(Field((1.0, 2.0), 3 + 4j), TensorSpec(5), (TensorSpec(6),), 7, None)
    binding = packer.pack(p=p)
    assert binding == flat.pack(1, 2, 3, 4, TensorSpec(5), TensorSpec(6), 7)
    assert packer.unpack(binding) == (p,)
    other = packer.pack(Params(Field((1, 0), 3 + 4j), floats(0), (TensorSpec(6),), 7))
    assert packer.diff(binding, other)[:2] == [
        ("p.field.gravity[1]", 2.0, 0.0),
        ("p.out.buffer_len", 5, 1),
    ]
    with pytest.raises(ValueError, match=r"Packer: argument 'p\.weights': expected 1 items, got 0"):
        packer.pack(params(bias=1))


def test_a_signature_may_name_structs_and_tuples():
    packer = Packer({"f": Field, "pair": tuple[u8, np.float64]})
    assert packer.pack(Field((1, 2), 3), (4, 5)) == Packer([f32] * 4 + [u8, f64]).pack(
        1, 2, 3, 0, 4, 5
    )
    with pytest.raises(TypeError, match="the length of arg0 must be given"):
        Packer([tuple[f32, ...]])
    with pytest.raises(TypeError, match=r"'arg0\.dt': expected a scalar type"):
        Packer([Loose])


def test_a_raw_kernel_takes_the_kernels_own_arguments():
    kernel = step.specialize(**{"p.weights": 1})
    source = kernel.emit("cuda", 1)
    raw = RawKernel(str(source), source.name, kernel, readonly=["p.weights[0]"])
    assert result(pickle.loads(pickle.dumps(raw)), params(weights=[floats(5)], bias=4)) == 120
    with pytest.raises(TypeError, match=r"step: argument 'p\.bias': expected u8, got None"):
        raw.launch(1, 1, params(weights=[floats(5)]))
