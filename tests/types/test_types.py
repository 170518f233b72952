import copy
import pickle
from typing import TypeVar

import numpy as np
import pytest

from cubecl import types as t
from cubecl.types import AddressSpace, AddressType, f32, i32, isize, usize
from cubecl.types._parameters import (
    Alias,
    Array,
    Atomic,
    Comptime,
    Tensor,
    TensorMap,
    Vector,
    split_item,
)
from cubecl.types._scalars import SCALARS

T = TypeVar("T")
U32, U64 = AddressType


def values():
    return [
        *SCALARS.values(),
        t.IntegerType(7, "signed"),
        t.IntegerType(32, "signless"),
        t.ComplexType(f32),
        t.VectorType(f32, 3),
        t.ArrayType(f32, 3),
        t.AtomicType(f32),
        t.SliceType(f32),
        t.RuntimeArrayType(f32),
        t.CheckedPtrType(f32),
        t.PointerType(f32, AddressSpace.SHARED),
        t.PointerType(f32, AddressSpace("global", 0)),
        t.MatrixType("A", [8, 16, 4], f32),
        t.BarrierTokenType(t.BarrierType("Cube")),
        t.GroupTokenType("Warpgroup"),
        t.GroupTokenType("BulkCopy"),
        t.TensorLayoutType(2, 7),
        t.TensorViewType(2, True, [1, 0]),
        t.TensorMapType(),
        t.BytesType(),
        t.PoisonType(),
        Array[f32],
        Tensor[f32],
        TensorMap[Vector[f32, 2]],
        Comptime[int],
        Alias(1),
    ]


def test_values_are_equal_only_to_the_same_construction():
    positions = {value: position for position, value in enumerate(values())}
    assert [positions[value] for value in values()] == list(range(len(values())))


@pytest.mark.parametrize("value", values(), ids=repr)
def test_values_are_immutable_and_survive_pickling(value):
    assert pickle.loads(pickle.dumps(value)) == value == copy.deepcopy(value)
    with pytest.raises(AttributeError, match="immutable"):
        value.inner = i32
    with pytest.raises(AttributeError, match="immutable"):
        del value.inner


def test_a_scalar_exists_once():
    assert t.ScalarType("bool") is t.bool_
    assert t.IntegerType(32, "signed") is i32
    assert (t.u8.width, t.u8.signedness) == (8, "unsigned")


def test_scalars_know_their_kind():
    def names(flag):
        return {name for name, scalar in SCALARS.items() if getattr(scalar, flag)}

    assert names("is_signed") == {"i8", "i16", "i32", "i64", "isize"}
    assert names("is_integer") == names("is_signed") | {"u8", "u16", "u32", "u64", "usize"}
    assert names("is_float") == SCALARS.keys() - names("is_integer") - {"bool"}


def test_a_bool_takes_a_byte():
    assert (t.bool_.size, t.ArrayType(t.VectorType(t.bool_, 3), 5).size) == (1, 15)


@pytest.mark.parametrize(
    ("ty", "query", "message"),
    [
        (t.BytesType(), "size", "BytesType() has no size"),
        (t.VectorType(f32, 4), "indexed_type", "VectorType(f32, 4) has no indexed_type"),
        (f32, "fp8_format", "f32 has no fp8_format"),
        (isize, "size", "isize has no size until resolve(address_type) replaces it"),
        (
            t.ArrayType(t.AtomicType(t.BytesType()), 2),
            "size_bits",
            "ArrayType(AtomicType(BytesType()), 2) has no size_bits, since BytesType() has no size",
        ),
    ],
)
def test_a_missing_query_names_the_type_and_itself(ty, query, message):
    with pytest.raises(AttributeError) as error:
        getattr(ty, query)
    assert str(error.value) == message


def test_resolve_replaces_index_types_at_any_depth():
    nested = t.ArrayType(t.VectorType(isize, 2), 3)
    assert nested.resolve(U32) == t.ArrayType(t.VectorType(i32, 2), 3)
    assert nested.resolve(U64).size == 48
    assert usize.resolve(U64) is t.u64
    with pytest.raises(TypeError, match="takes an AddressType, not 'u32'"):
        usize.resolve("u32")


def test_address_types():
    assert U32 < U64 and max(U32, U64) is U64
    assert [(str(a), a.size, a.size_bits, a.unsigned_type, a.signed_type) for a in AddressType] == [
        ("u32", 4, 32, t.u32, i32),
        ("u64", 8, 64, t.u64, t.i64),
    ]
    assert [AddressType.from_len(n) for n in (0, 2**32 - 1, 2**32)] == [U32, U32, U64]
    assert [AddressType.from_len_signed(n) for n in (0, 2**31 - 1, 2**31)] == [U32, U32, U64]


def test_address_spaces_display_in_lower_case():
    spaces = [AddressSpace("global", 3), AddressSpace.SHARED, AddressSpace.LOCAL]
    assert list(map(str, spaces)) == ["global<3>", "shared", "local"]


def test_annotations_describe_their_items():
    assert (TensorMap[f32].kind, TensorMap[f32].item) == ("tensor_map", f32)
    assert Vector[f32, np.int64(4)] == t.VectorType(f32, 4)
    assert split_item(f32) == (f32, 1, False)
    assert split_item(Atomic[Vector[T, 2]]) == (T, 2, True)
    assert repr(TensorMap[Atomic[Vector[T, 2]]]) == "TensorMap[Atomic[Vector[T, 2]]]"
    assert repr(Comptime[int]) == "Comptime[int]"


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: f32(1.0), TypeError, "casts belong inside a @cube function"),
        (lambda: t.complex64(1.0), TypeError, "casts belong inside a @cube function"),
        (lambda: Array(f32), TypeError, r"as in Array\[f32\]"),
        (lambda: Array[float], TypeError, "such as f32.*not <class 'float'>"),
        (lambda: Array[Array[f32]], TypeError, r"not Array\[f32\]"),
        (lambda: Vector[t.complex64, 2], TypeError, "an item is a scalar type"),
        (lambda: Array[np.floating], TypeError, "not <class 'numpy.floating'>"),
        (lambda: Array[np.dtype(">f4")], TypeError, "not dtype\\('>f4'\\)"),
        (Vector[f32, T].to_text, ValueError, "type variable"),
        (lambda: Vector[f32], TypeError, "a scalar type and a width"),
        (lambda: Vector[4, f32], TypeError, "such as f32, not 4"),
        (lambda: Vector[Vector[f32, 2], 2], TypeError, "an item is a scalar type"),
        (lambda: Alias(-1), ValueError, "position must be at least 0"),
        (lambda: t.VectorType(f32, 0), ValueError, "vectorization must be at least 1"),
        (lambda: t.VectorType(f32, True), TypeError, "must be an integer, not bool"),
        (lambda: t.ArrayType(f32, 2.0), TypeError, "length must be an integer, not float"),
        (lambda: t.ArrayType(f32, 10**5000), ValueError, r"below 2\*\*64"),
        (lambda: t.PointerType(f32, "shared"), TypeError, "must be an AddressSpace"),
        (lambda: AddressSpace("global"), TypeError, "buffer index"),
        (lambda: AddressSpace("local", 1), TypeError, "takes no index"),
        (lambda: t.MatrixType("C", (1, 1, 1), f32), ValueError, "'A', 'B', 'Accumulator'"),
        (lambda: t.MatrixType("A", (1, 1), f32), TypeError, r"\(m, n, k\)"),
        (lambda: t.GroupTokenType("Cube"), ValueError, "BulkCopy"),
        (lambda: t.BarrierTokenType(f32), TypeError, "belongs to a BarrierType"),
        (lambda: t.ComplexType(t.f16), TypeError, "f32 or f64, not f16"),
        (lambda: t.ScalarType("float"), ValueError, "'f32'.*not 'float'"),
        (lambda: AddressType.from_len(-1), ValueError, "at least 0"),
        (lambda: AddressType.from_len_signed(2**63), ValueError, r"below 2\*\*63"),
        (isize.to_text, ValueError, "no isize"),
        (Vector[T, 2].to_text, ValueError, "type variable"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
