import pickle

import numpy as np
import pytest

from cubecl.abi import AddressType, Info, InfoBuilder, Metadata, MetadataBuilder, SizedInfoField
from cubecl.types import bool_, e2m1x2, f16, f32, f64, i32, isize, tf32, u8, u32, u64, usize

U32, U64 = AddressType.U32, AddressType.U64


def words(binding):
    return np.frombuffer(binding, np.uint32).tolist()


def test_a_binding_is_aligned_immutable_and_outlives_its_views():
    builder = InfoBuilder()
    builder.metadata.with_array(8, 7)
    binding = builder.finish()
    data = binding.data
    assert (data.dtype, len(binding), binding.static_len) == (np.uint64, 8, 2)
    assert data.ctypes.data % 8 == 0
    assert memoryview(binding).readonly
    with pytest.raises(ValueError, match="WRITEABLE"):
        data.flags.writeable = True
    with pytest.raises(AttributeError):
        binding.static_len = 3
    del binding
    assert data.tolist() == [7 << 32 | 8]


@pytest.mark.parametrize("abi", ["0.7", "0.9", "0.10", "0.11"])
def test_a_binding_compares_hashes_and_pickles_with_its_scalars(abi):
    def build(value):
        builder = InfoBuilder(abi)
        builder.scalars.push(value, u8)
        builder.metadata.with_tensor(40, 1, 1, [1] * 40, [1] * 40)
        return builder.finish()

    assert len({build(1), pickle.loads(pickle.dumps(build(1))), build(2)}) == 2


def test_before_0_10_the_scalars_are_blobs_of_their_own():
    builder = InfoBuilder("0.7")
    for value, ty in [(9, u32), (1.0, tf32), (1.5, f32), (5, usize)]:
        builder.scalars.push(value, ty)
    builder.metadata.with_tensor(0, 1, 1, [], [])
    binding = builder.finish()
    assert [(ty, group.hex()) for ty, group in binding.scalars.items()] == [
        (f32, "0000c03f00000000"),
        (tf32, "0000803f00000000"),
        (u32, "0900000005000000"),
    ]
    assert (binding.data.dtype, binding.data.tolist()) == (np.uint32, [1, 1, 0, 5, 5])
    with pytest.raises(AttributeError, match=r"0\.7 has no dynamic_metadata_offset"):
        _ = binding.dynamic_metadata_offset
    with pytest.raises(AttributeError, match=r"0\.10 has no scalars"):
        _ = InfoBuilder().finish().scalars


@pytest.mark.parametrize("abi", ["0.7", "0.9", "0.10", "0.11"])
def test_a_value_too_large_for_its_slot_is_refused_and_leaks_nothing(abi):
    builder = InfoBuilder(abi)
    builder.scalars.push(1, u32)
    builder.metadata.with_array(1, 1)
    builder.metadata.with_tensor(2, 1, 1, [1, 1], [1, 2**32 + 5])
    with pytest.raises(OverflowError, match=r"buffer 1: stride\(1\) is 4294967301.*U64"):
        builder.finish(U32)
    assert builder.finish() == InfoBuilder(abi).finish()


@pytest.mark.parametrize("builder", [InfoBuilder(), MetadataBuilder("0.9")])
def test_finish_empties_the_builder_even_when_its_argument_is_wrong(builder):
    getattr(builder, "metadata", builder).with_array(1, 1)
    with pytest.raises(TypeError, match=r"AddressType\.U32"):
        builder.finish("u32")
    assert bytes(builder.finish()) == b""


def test_clear_abandons_a_launch():
    builder = InfoBuilder()
    builder.scalars.push(1, u8)
    builder.metadata.with_array(1, 1)
    builder.clear()
    assert bytes(builder.finish()) == b""


def test_the_address_type_is_chosen_once_for_everything():
    builder = InfoBuilder()
    for address_type, expected in [(U32, [2**32 - 1, 0, 3, 0]), (U64, [2**32 - 1] * 2 + [3, 0])]:
        builder.scalars.push(3, usize)
        builder.scalars.push(-1, isize)
        assert words(builder.finish(address_type)) == expected
    builder.scalars.push(2**32, usize)
    with pytest.raises(OverflowError, match="4294967296 does not fit u32"):
        builder.finish(U32)
    builder.scalars.push_raw(bytes(8), usize)
    with pytest.raises(ValueError, match="takes 4 bytes, got 8"):
        builder.finish(U32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda b: b.scalars.push_raw(bytes(3), f32), ValueError, "f32 takes 4 bytes, got 3"),
        (lambda b: b.scalars.push_raw(bytes(8), f32), ValueError, "f32 takes 4 bytes, got 8"),
        (lambda b: b.scalars.push_raw(4, f32), TypeError, "bytes-like"),
        (lambda b: b.scalars.push(256, u8), OverflowError, "256 does not fit u8"),
        (lambda b: b.scalars.push(1, np.float32), TypeError, "scalar type"),
        (lambda b: b.metadata.with_array(-1, 1), OverflowError, "buffer_len: -1"),
        (lambda b: b.metadata.with_array(1, 1.0), TypeError, "len: expected an integer"),
        (lambda b: b.metadata.with_tensor(2, 6, 6, [2, 3], [1]), ValueError, "2 entries.* have 1"),
        (lambda b: b.metadata.with_tensor(3, 6, 6, [2, 3], [3, 1]), ValueError, "rank is 3"),
        (lambda b: b.metadata.with_tensor(1, 1, 1, [2**64], [1]), OverflowError, r"shape\(0\)"),
    ],
)
def test_a_refused_call_names_its_cause_and_adds_nothing(call, error, message):
    builder = InfoBuilder()
    builder.metadata.with_array(8, 7)
    with pytest.raises(error, match=message):
        call(builder)
    assert words(builder.finish()) == [8, 7]


def test_0_11_ignores_len_and_rank():
    builder = MetadataBuilder("0.11")
    builder.with_tensor(99, 6, 2**40, [6], [1])
    assert words(builder.finish()) == [6, 0, 1, 0, 6, 1]


def test_formats_and_address_types_that_do_not_exist_are_refused():
    with pytest.raises(ValueError, match=r'unknown format "0\.4".* from 0\.5 to 0\.12'):
        InfoBuilder("0.4")
    with pytest.raises(TypeError, match=r'such as "0\.10", not 0\.1'):
        InfoBuilder(0.10)
    with pytest.raises(ValueError, match=r"0\.7 has no address type u64"):
        MetadataBuilder("0.7").finish(U64)


@pytest.mark.parametrize(
    ("method", "count"),
    [("buffer_len", 3), ("len", 3), ("rank", 2), ("shape_offset", 2), ("stride_offset", 2)],
)
def test_slot_indices_are_bounded(method, count):
    index = getattr(Metadata(3, 2), f"{method}_index")
    assert index(count - 1) == index(0) + count - 1
    for wrong in (-1, count, 2**70):
        with pytest.raises(IndexError, match=f"{method} index {wrong} is out of range"):
            index(wrong)


def test_metadata_refuses_what_cannot_be():
    with pytest.raises(ValueError, match="1 buffers cannot include 2 tensors"):
        Metadata(1, 2)
    with pytest.raises(ValueError, match=r"0\.11 has no rank slots"):
        Metadata(1, 1, "0.11").rank_index(0)
    with pytest.raises(ValueError, match=r"0\.9 has no Info"):
        Info([], Metadata(1, 1, "0.9"))


def test_info_sorts_and_merges_its_groups():
    scalars = [(e2m1x2, 1), (u64, 1), (bool_, 9), (f16, 5), (usize, 2), (i32, 0), (f64, 1)]
    info = Info(scalars, Metadata(0, 0), U64)
    assert info.scalars == (
        SizedInfoField(f16, 5, 0, 8),
        SizedInfoField(f64, 1, 16, 1),
        SizedInfoField(u64, 3, 24, 3),
        SizedInfoField(bool_, 9, 48, 16),
        SizedInfoField(e2m1x2, 1, 64, 8),
    )
    assert (info.sized_meta, info.dynamic_meta_offset) == (None, 72)
    assert (info.has_info, info.has_dynamic_meta) == (True, False)
    assert pickle.loads(pickle.dumps(info)) == info == Info(scalars[::-1], Metadata(0, 0), U64)
    later = Info(scalars, Metadata(0, 0, "0.11"), U64)
    assert [field.ty for field in later.scalars] == [usize, e2m1x2, f16, f64, u64, bool_]
