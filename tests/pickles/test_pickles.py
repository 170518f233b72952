"""What an earlier release pickled still opens, though it names private modules."""

import pickle
from pathlib import Path

import pytest

from cubecl.cpp import KernelSource
from tests.pickles import make


@pytest.fixture(params=["992e21d"])
def opened(request):
    return pickle.loads(Path(__file__).with_name(f"{request.param}.pickle").read_bytes())


def test_types_and_tensor_specs_equal_new_ones(opened):
    for old, new in zip(opened["values"], make.values(), strict=True):
        assert (type(old), old, hash(old), repr(old)) == (type(new), new, hash(new), repr(new))


def test_packers_pack_the_same_bytes(opened):
    assert len(opened["packers"]) == 5
    for packer, data in opened["packers"]:
        assert bytes(packer.pack(**dict(zip(make.SIGNATURE, make.LAUNCH, strict=True)))) == data


def test_a_source_is_whole_and_has_no_notes(opened):
    source, *parts = opened["source"]
    assert isinstance(source, KernelSource)
    assert [str(source), source.name, source.shared_memory_size] == parts
    assert source.info == make.scale.emit("cuda", 64).info
    assert source.notes == pickle.loads(pickle.dumps(source)).notes == ()
