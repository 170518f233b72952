import math
import re
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubecl.abi import AddressType, Alias, Packer, TensorMap, TensorSpec
from cubecl.testing import arguments, signatures
from cubecl.types import f32, i32, u8, u32
from cubecl.types._parameters import Array, Tensor

SIGNATURE = {"x": Tensor[f32], "y": Tensor[f32], "s": f32}
X, Y = TensorSpec((2, 3)), TensorSpec((4,))
TARGETS = [("0.5", AddressType.U32), ("0.7", AddressType.U32)] + [
    (abi, address_type) for abi in ("0.9", "0.10", "0.11") for address_type in AddressType
]


@st.composite
def packed(draw):
    abi, address_type = draw(st.sampled_from(TARGETS))
    signature = draw(signatures(min_size=1, max_size=5))
    packer = Packer(signature, abi, address_type)
    return packer, packer.pack(*draw(arguments(signature, address_type=address_type)))


def patched(packer, binding, field, value):
    """The bytes with one u32 slot overwritten."""
    row = next(row.split() for row in packer.explain(binding).splitlines() if f" {field} " in row)
    data = bytearray(binding)
    struct.pack_into("I", data, int(row[0]), value)
    return data


@given(packed())
def test_unpacked_arguments_pack_to_the_same_binding_whose_format_is_recognized(case):
    packer, binding = case
    assert packer.pack(*packer.unpack(binding)) == binding
    assert packer.diff(binding, bytes(binding)) == []
    assert packer.diff(binding.data.tolist(), binding.data) == []

    other = Packer(packer._entries, "0.9" if packer._abi == "0.11" else "0.11")
    fit = rf"fits format .*\b{re.escape(packer._abi)} with {packer._address_type} addresses"
    with pytest.raises(ValueError, match=fit):
        other.explain(binding)


@given(packed(), st.data())
def test_a_damaged_dump_is_refused_or_differs_and_never_crashes(case, data):
    packer, binding = case
    damaged = bytearray(binding)
    start = data.draw(st.integers(0, len(damaged)))
    length = data.draw(st.sampled_from([1, 4, 8, 999]))
    junk = st.binary(min_size=length % 999, max_size=length % 999)
    damaged[start : start + length] = data.draw(junk | st.just(b"\xff" * (length % 999)))
    try:
        packer.unpack(damaged)
    except ValueError as error:
        assert re.search(r"arg\d|the dump has", str(error))
    else:
        assert bool(packer.diff(binding, damaged)) == (damaged != bytes(binding))


def test_explain_lists_every_byte():
    packer = Packer({"x": Tensor[f32], "k": i32}, "0.11")
    assert packer.explain(packer.pack(TensorSpec((3,), (2,)), -2)).splitlines() == [
        "offset  field            type   value  bytes",
        "     0  x.len            usize      3  03000000",
        "     4  x.rank           usize      1  01000000",
        "     8  k                i32       -2  feffffff",
        "    12  (padding)                      00000000",
        "    16  x.buffer_len     u32        5  05000000",
        "    20  x.shape_offset   u32        0  00000000",
        "    24  x.stride_offset  u32        1  01000000",
        "    28  (padding)                      00000000",
        "    32  x.shape(0)       u32        3  03000000",
        "    36  x.stride(0)      u32        2  02000000",
    ]


def test_diff_names_the_field():
    packer = Packer(SIGNATURE)
    a = packer.pack(TensorSpec((2, 2), (8, 3), 16), Y, 1.5)
    b = packer.pack(TensorSpec((2, 2), (8, 4), 16), Y, 2)
    assert packer.diff(a, b) == [("x.stride(1)", 3, 4), ("s", 1.5, 2.0)]


def test_a_change_of_rank_does_not_shift_the_tensors_after_it():
    packer = Packer(SIGNATURE)
    assert packer.diff(packer.pack(TensorSpec(6), Y, 0), packer.pack(X, Y, 0)) == [
        ("x.rank", 1, 2),
        ("x.shape(0)", 6, 2),
        ("x.shape(1)", None, 3),
        ("x.stride(0)", 1, 3),
        ("x.stride(1)", None, 1),
        ("x.stride_offset", 2, 3),
        ("y.shape_offset", 1, 2),
        ("y.stride_offset", 3, 5),
    ]


def test_floats_compare_by_their_bits():
    packer = Packer({"s": f32})
    assert packer.diff(packer.pack(math.nan), packer.pack(math.nan)) == []
    assert repr(packer.diff(packer.pack(0.0), packer.pack(-0.0))) == "[('s', 0.0, -0.0)]"
    assert packer.diff([0x7FC00000], [0x7FC00001]) == [("s", b"\0\0\xc0\x7f", b"\1\0\xc0\x7f")]


def test_padding_that_is_not_zero_shows():
    packer = Packer({"n": u32})
    dirty = [1 << 32 | 9]
    assert packer.diff([9], dirty) == [("padding after n", bytes(4), b"\1\0\0\0")]
    assert "not zero" in packer.explain(dirty)
    with pytest.raises(ValueError, match="padding after n is 01000000"):
        packer.unpack(dirty)


@pytest.mark.parametrize(
    ("abi", "field", "value", "message"),
    [
        ("0.7", "x.rank", 2**32 - 1, "x.rank is 4294967295"),
        ("0.10", "y.rank", 2**31, "y.rank is 2147483648"),
        ("0.11", "x.rank", 2**32 - 1, "x.rank is 4294967295"),
        ("0.9", "y.shape_offset", 2**32 - 1, "y.shape_offset is 4294967295, but .* at 12"),
        ("0.10", "x.stride_offset", 4, "x.stride_offset is 4, but the ranks put it at 3"),
        ("0.10", "x.len", 7, r"x.len is 7, but the shape \(2, 3\) makes it 6"),
    ],
)
def test_a_corrupt_field_is_named(abi, field, value, message):
    packer = Packer(SIGNATURE, abi)
    with pytest.raises(ValueError, match=message):
        packer.unpack(patched(packer, bytes(packer.pack(X, Y, 0)), field, value))


@pytest.mark.parametrize(
    ("size", "message"),
    [
        (0, "s ends at byte 4, but the dump has only 0 bytes"),
        (30, "y.rank ends at byte 32"),
        (64, r"x.stride\(1\) ends at byte 68"),
        (80, "the dump has 80 bytes, but .* end at byte 72"),
    ],
)
def test_a_dump_of_the_wrong_size_is_refused(size, message):
    packer = Packer(SIGNATURE)
    binding = packer.pack(X, Y, 0)
    with pytest.raises(ValueError, match=f"in the second dump, {message}"):
        packer.diff(binding, (bytes(binding) + bytes(8))[:size])


def test_the_rank_of_a_tensor_map_of_0_11_follows_from_the_offsets():
    packer = Packer({"m": TensorMap[f32], "x": Tensor[f32], "last": TensorMap[f32]}, "0.11")
    binding = packer.pack(X, Y, X)
    assert packer.unpack(binding) == (X, Y, X)
    with pytest.raises(ValueError, match=r"x\.shape_offset is 4000000000, which is outside"):
        packer.unpack(patched(packer, binding, "x.shape_offset", 4 * 10**9))


def test_an_alias_of_0_11_keeps_its_own_len_and_rank():
    packer = Packer({"x": Tensor[f32], "out": Alias(0)}, "0.11")
    binding = packer.pack(X, TensorSpec((1, 2, 2)))
    assert packer.pack(*packer.unpack(binding)) == binding
    with pytest.raises(ValueError, match=r"out\.rank is 4294967295"):
        packer.unpack(patched(packer, binding, "out.rank", 2**32 - 1))


def test_before_0_10_only_a_binding_has_the_scalars():
    packer = Packer({"a": Array[u8], "n": u32}, "0.7")
    binding = packer.pack(Y, 9)
    assert packer.unpack(binding) == (Y, 9)
    assert packer.unpack([4, 4]) == (Y, None)
    assert packer.diff(binding, packer.pack(Y, 8)) == [("n", 9, 8)]
    with pytest.raises(ValueError, match=r"room for the scalars \{'i32': 2\}"):
        packer.unpack(Packer([Array[u8], i32], "0.7").pack(Y, 9))


@pytest.mark.parametrize(
    ("dump", "error", "message"),
    [
        ("09 0g", ValueError, "line 1 has 'g', which is no hex digit"),
        (8, TypeError, "not int"),
        ([-1], ValueError, "word 0: -1 does not fit u64"),
        ([np.float32(1)], TypeError, "word 0"),
        (Packer([u32], "0.11").pack(9), ValueError, r"format 0\.11, the Packer 0\.10"),
    ],
)
def test_what_is_no_dump_is_refused(dump, error, message):
    with pytest.raises(error, match=message):
        Packer([u32]).unpack(dump)


@pytest.mark.parametrize("form", [bytes, lambda b: b.data.tolist(), lambda b: str(b.data.tolist())])
@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_dump_that_does_not_fit_names_the_format_that_packed_it(target, form):
    dump = form(Packer(SIGNATURE, *target).pack(X, Y, 1.5))
    abi, address_type = target
    fit = rf"\nIt fits format .*\b{re.escape(abi)}( or [\d.]+)* with {address_type} addresses"
    wrong = Packer(SIGNATURE, "0.11" if abi == "0.10" else "0.10")
    right = wrong.pack(X, Y, 1.5)
    for read in (wrong.unpack, wrong.explain, lambda it: wrong.diff(right, it)):
        with pytest.raises(ValueError, match=fit):
            read(dump)


def test_formats_of_both_address_types_are_named():
    with pytest.raises(ValueError, match="fits format") as caught:
        Packer([Array[u8], Array[u8]], "0.11").explain(struct.pack("4I", 8, 8, 7, 7))
    assert str(caught.value).splitlines()[1] == (
        "It fits format 0.5 or 0.7 or 0.9 or 0.10 with u32 addresses, and 0.11 with u64 addresses."
    )


def test_a_dump_that_fits_nothing_is_said_to():
    with pytest.raises(ValueError, match="It fits no other format or address type"):
        Packer(SIGNATURE).explain(bytes(3))


def test_what_only_unpack_refuses_names_the_formats_too():
    dump = bytes(Packer([Array[u8]], "0.10").pack(Y))
    with pytest.raises(
        ValueError, match=r"should be zero\nIt fits format 0\.5 or .*0\.10 with u32"
    ):
        Packer([Array[u8]], "0.11").unpack(dump)
