import math
import subprocess
import sys

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import cubecl.types as ir
from cubecl.abi import AddressType, Alias, Packer, TensorSpec
from cubecl.testing import arguments, assert_info_equal, layouts, signatures, types
from cubecl.types import f16, f32, parse_type, u32
from cubecl.types._parameters import Tensor, Vector

PACKER = Packer({"x": Tensor[f32], "n": u32})
EXPECTED = PACKER.pack(TensorSpec((2, 2), (8, 3), 16), 7)


def finds(strategy, condition):
    search = settings(max_examples=2000, phases=[Phase.generate])
    return condition(find(strategy, condition, settings=search))


def test_a_mismatch_is_reported_by_field():
    assert_info_equal(PACKER, EXPECTED, EXPECTED.data.tolist())
    with pytest.raises(AssertionError) as caught:
        assert_info_equal(PACKER, EXPECTED, PACKER.pack(TensorSpec((2, 2), (8, 4), 16), 8))
    assert str(caught.value).splitlines()[1:] == ["  x.stride(1): 3 != 4", "  n: 7 != 8"]


def test_a_corrupt_actual_fails_the_test_and_a_corrupt_expected_is_its_bug():
    with pytest.raises(AssertionError, match=r"actual .* x\.stride\(1\) ends at byte 48"):
        assert_info_equal(PACKER, EXPECTED, bytes(EXPECTED)[:-4])
    with pytest.raises(ValueError, match="expected info"):
        assert_info_equal(PACKER, b"", EXPECTED)


def test_a_pasted_struct_is_held_to_its_offset():
    pasted = f"MetadataBindingInfo {{ data: {EXPECTED.data.tolist()}, dynamic_metadata_offset: 5 }}"
    with pytest.raises(AssertionError, match=r"dynamic_metadata_offset is 5, but .* makes it 4"):
        assert_info_equal(PACKER, EXPECTED, pasted)


def test_a_dump_of_another_release_is_recognized_on_either_side():
    other = bytes(Packer({"x": Tensor[f32], "n": u32}, "0.11").pack(TensorSpec((2, 2)), 7))
    with pytest.raises(AssertionError, match=r"It fits format 0\.11 with u32 addresses"):
        assert_info_equal(PACKER, EXPECTED, other.hex())
    with pytest.raises(ValueError, match=r"It fits format 0\.11 with u32 addresses"):
        assert_info_equal(PACKER, other, EXPECTED)


def test_only_the_strategies_need_hypothesis():
    script = (
        "import sys; sys.modules['hypothesis'] = None\n"
        "from cubecl.testing import assert_info_equal; print('compared')\n"
        "from cubecl.testing import types"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "compared\n"
    assert 'pip install "cubecl[testing]"' in run.stderr.splitlines()[-1]


@given(types())
def test_types_survive_their_text(ty):
    assert parse_type(ty.to_text()) == ty


def test_types_reach_every_public_kind():
    exported = [getattr(ir, name) for name in ir.__all__]
    missing = {kind for kind in exported if isinstance(kind, type) and issubclass(kind, ir.Type)}

    def all_seen(ty):
        missing.difference_update(type(ty).__mro__)
        return not missing

    find(
        types(max_depth=1), all_seen, settings=settings(max_examples=2000, phases=[Phase.generate])
    )
    assert not missing


@given(st.sampled_from([1, 2, 16]), st.sampled_from(AddressType), st.data())
def test_layouts_of_any_rank_pack(width, address_type, data):
    spec = data.draw(layouts(max_rank=40, vector_size=width, address_type=address_type))
    packer = Packer([Tensor[Vector[f32, width]]], address_type=address_type)
    assert packer.unpack(packer.pack(spec)) == (spec,)


@pytest.mark.parametrize(
    "condition",
    [
        lambda spec: spec.shape == (),
        lambda spec: 0 in spec.shape,
        lambda spec: math.prod(spec.shape) > spec.buffer_len,
        lambda spec: len(spec.shape) == 2 and min(spec.shape) > 1 == spec.strides[0],
        lambda spec: spec.buffer_len > TensorSpec(spec.shape, spec.strides).buffer_len,
        lambda spec: spec.buffer_len > 2**32,
    ],
    ids=["rank 0", "empty", "broadcast", "transposed", "slack", "beyond u32"],
)
def test_layouts_reach(condition):
    assert finds(layouts(address_type=AddressType.U64), condition)


def test_signatures_reach_aliases_and_arguments_reach_nan():
    assert finds(signatures(), lambda entries: any(isinstance(e, Alias) for e in entries))
    assert finds(arguments([f16]), lambda launch: math.isnan(launch[0]))


@given(arguments({"x": Tensor[f32], "out": Alias(0)}))
def test_an_alias_gets_its_targets_layout(launch):
    assert launch[0] is launch[1]
