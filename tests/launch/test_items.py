"""Arrays of structs, of complex numbers and of vectors of any width."""

import ctypes
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple, TypeVar

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from cubecl import (
    ABSOLUTE_POS,
    AddressType,
    Array,
    Atomic,
    Tensor,
    Vector,
    bf16,
    complex64,
    complex128,
    cube,
    dtype_of,
    f32,
    f64,
    tf32,
    u8,
    u32,
    usize,
)
from cubecl.abi import Packer, TensorSpec
from tests.support.dlpack import Producer

T = TypeVar("T")


class Charge(NamedTuple):
    sign: u8
    phase: complex64


@dataclass
class Particle:
    kind: u8
    position: Vector[f32, 3]
    mass: f64
    charge: Charge


PARTICLE = dtype_of(Particle)
SIZE = 40


def test_a_dtype_has_the_layout_of_c():
    class CCharge(ctypes.Structure):
        _fields_ = (("sign", ctypes.c_uint8), ("phase", ctypes.c_float * 2))

    class CParticle(ctypes.Structure):
        _fields_ = (
            ("kind", ctypes.c_uint8),
            ("position", ctypes.c_float * 3),
            ("mass", ctypes.c_double),
            ("charge", CCharge),
        )

    assert PARTICLE.itemsize == ctypes.sizeof(CParticle) == SIZE
    offsets = {name: offset for name, (_, offset) in PARTICLE.fields.items()}
    assert offsets == {name: getattr(CParticle, name).offset for name, _ in CParticle._fields_}
    assert PARTICLE["position"] == np.dtype((np.float32, 3))
    assert PARTICLE["charge"].fields["phase"] == (np.complex64, CCharge.phase.offset)
    others = [dtype_of(ty) for ty in (bf16, tf32, Atomic[u32], complex128, np.int8)]
    assert others == [ml_dtypes.bfloat16, np.float32, np.uint32, np.complex128, np.int8]


@pytest.mark.parametrize(
    ("ty", "message"),
    [
        (float, "takes a NamedTuple class, a dataclass or a type such as f32"),
        (usize, "usize has no fixed size"),
        (NamedTuple("Held", [("x", Array[f32])]), r"Held.x, as Array\[f32\] has no fixed size"),
    ],
)
def test_what_has_no_dtype(ty, message):
    with pytest.raises(TypeError, match=message):
        dtype_of(ty)


@cube
def weigh(x: Tensor[Particle], out: Array[f64]):
    i = ABSOLUTE_POS
    out[i] = x[i].mass + f64(x[i].position[2] + x[i].charge.phase.imag)
    x[i].kind = u8(len(x))


def particles(count=3, dtype=PARTICLE):
    x = np.zeros(count, dtype)
    x["mass"], x["position"], x["charge"]["phase"] = np.arange(count), (1, 2, 30), 400j
    return x


def as_bytes(x):
    return x[..., None].view(np.uint8)


def by_dlpack(x):
    raw = as_bytes(x)
    return Producer(raw.ctypes.data, raw.shape, raw.strides, code=1, bits=8)


@pytest.mark.parametrize(
    "passed",
    [
        lambda x: x,
        lambda x: x.view(np.recarray),
        lambda x: x.view(np.dtype(dict(PARTICLE.fields), align=True)),
        lambda x: SimpleNamespace(__array_interface__=x.__array_interface__),
        lambda x: x.view(f"V{SIZE}"),
        memoryview,
        as_bytes,
        by_dlpack,
    ],
    ids=["ndarray", "recarray", "equal", "interface", "opaque", "buffer", "bytes", "dlpack"],
)
def test_structs_come_from_any_library(passed):
    x, out = particles(6), np.zeros(3)
    weigh.launch(1, 3, passed(x[::2]), out)
    assert out.tolist() == [430, 432, 434]
    assert x["kind"].tolist() == [3, 0] * 3


def changed(align=True, **fields):
    described = {name: PARTICLE[name] for name in PARTICLE.names} | fields
    return np.zeros(3, np.dtype([it for it in described.items() if it[1]], align=align))


WIDE = {name: (dtype, offset) for name, (dtype, offset) in PARTICLE.fields.items()}
WIDE = {
    "names": [*WIDE],
    "formats": [dtype for dtype, _ in WIDE.values()],
    "offsets": [offset for _, offset in WIDE.values()],
    "itemsize": 48,
}


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (changed(mass=None), TypeError, r"the fields \(kind, position, charge\), not \(kind, pos"),
        (changed(mass="i8"), TypeError, "whose field 'mass' is int64, not f64"),
        (changed(mass=">f8"), TypeError, "whose field 'mass' is >f8, not f64"),
        (changed(position="2f4"), TypeError, r"'position' is .*, not Vector\[f32, 3\]"),
        (changed(charge="u8"), TypeError, "whose field 'charge' has the dtype uint64"),
        (changed(charge=[("sign", "i1"), ("phase", "c8")]), TypeError, "'charge.sign' is int8"),
        (changed(align=False), TypeError, "'position' is at byte 1, where C puts it at 4"),
        (np.zeros(3, WIDE), TypeError, "with items of 48 bytes, which C makes 40"),
        (changed(mass="O"), TypeError, "got one of .*'O'"),
        (np.zeros((3, 10), np.float32), TypeError, "40 adjacent bytes .* got one of float32"),
        (np.zeros((3, 39), np.uint8), TypeError, "got items of 39 bytes"),
        (np.zeros((SIZE, 3), np.uint8).T, TypeError, "adjacent bytes of an item, got one of uint8"),
        (np.zeros((3, 48), np.uint8)[:, :SIZE], ValueError, "strides of whole items of 40 bytes"),
        (np.zeros(124, np.uint8)[4:].view(PARTICLE), ValueError, "aligned to 8 bytes"),
        (particles()[::-1], ValueError, "no negative stride"),
        (particles().reshape(1, 3), ValueError, "expected a tensor of rank 1"),
        (np.broadcast_to(particles(), 3), ValueError, "the kernel writes to it"),
        ([1], TypeError, "expected a NumPy array or a DLPack tensor"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_items_are_refused(value, error, message):
    weigh.launch(1, 3, particles(), np.zeros(3))
    with pytest.raises(error, match=f"^weigh: argument 'x': .*{message}"):
        weigh.launch(1, 3, value, np.zeros(3))


@pytest.mark.parametrize("abi", ["0.5", "0.10", "0.11"])
def test_lengths_count_records_and_the_axes_of_vectors_scalars(abi):
    plain = Packer([Array[u8], Tensor[u8]], abi).pack(TensorSpec(12), TensorSpec((4, 2), (1, 8)))
    for item, x in [(Particle, particles(12)), (complex128, np.zeros(12, complex))]:
        packer = Packer([Array[item], Tensor[item]], abi)
        assert packer.pack(x, x.reshape(3, 4)[::2].T) == plain
        assert packer.pack(*packer.unpack(plain)) == plain
    packer = Packer([Tensor[Vector[f32, 3]]], abi)
    (spec,) = packer.unpack(packer.pack(np.zeros((5, 6), np.float32)))
    assert (spec.shape, spec.strides) == ((5, 6), (6, 1))
    assert packer.diff(packer.pack(spec), packer.pack(TensorSpec((1, 3))))[0][1:] == (10, 1)
    with pytest.raises(ValueError, match="a multiple of 3 elements"):
        Packer([Array[Vector[f32, 3]]]).pack(np.zeros(4, np.float32))


@pytest.mark.parametrize(("item", "count"), [(Particle, 2**31 // SIZE + 1), (complex64, 2**30)])
def test_32_bit_addresses_must_reach_every_part(item, count):
    @cube(address_type=AddressType.U32)
    def kernel(x: Array[item]):
        pass

    x = np.zeros(1, dtype_of(item))
    kernel.launch(0, 1, as_strided(x, (count - 1,), x.strides))
    with pytest.raises(OverflowError, match="the kernel's address type is u32"):
        kernel.launch(0, 1, as_strided(x, (count,), x.strides))


@cube
def conjugate(z: Array[T]):
    z[ABSOLUTE_POS] = z[ABSOLUTE_POS].conjugate()


def test_complex_numbers_come_from_any_library():
    kernel = conjugate.specialize(T=np.dtype("c8"))
    # Like C, NumPy aligns them as their parts.
    z = np.arange(5, dtype=np.float32)[1:].view(np.complex64)
    interface = SimpleNamespace(__array_interface__=z.__array_interface__)
    for passed in z, memoryview(z), interface, Producer(z.ctypes.data, (2,), code=5, bits=64):
        expected = z.conj()
        kernel.launch(1, 2, passed)
        assert z.tolist() == expected.tolist()
    with pytest.raises(TypeError, match="expected an array of complex64, got one of complex128"):
        kernel.launch(1, 2, z.astype(complex))
    with pytest.raises(TypeError, match=r"launch conjugate.specialize\(T=complex64\)"):
        conjugate.launch(1, 2, z)


def test_a_view_as_other_items_needs_dense_rows_and_indices_that_reach():
    @cube
    def kernel(t: Tensor[u32]):
        t.view(u8)[0, 0] = 1

    x = np.zeros((2, 4), np.uint32)
    kernel.launch(0, 1, x[::2])
    kernel.launch(0, 1, x.T[:, :1])
    with pytest.raises(ValueError, match="'t': expected a contiguous last axis"):
        kernel.launch(0, 1, x.T)
    with pytest.raises(OverflowError, match=r"'t': .*address_type=AddressType.U64"):
        kernel.launch(0, 1, as_strided(x, (1, 2**29), x.strides))
