"""What an earlier release pickled still opens, though it names private modules."""

import pickle
from operator import attrgetter
from pathlib import Path

import pytest

import cubecl
from cubecl.cpp import KernelSource
from tests.pickles import make


def load(commit):
    return pickle.loads(Path(__file__).with_name(f"{commit}.pickle").read_bytes())


@pytest.fixture(params=["992e21d", "1418e14"])
def opened(request):
    return load(request.param)


def test_builtins_are_those_of_today():
    found = load("1418e14")["builtins"]
    position = found.pop("ABSOLUTE_POS")
    assert (type(position), repr(position)) == (type(cubecl.ABSOLUTE_POS), "ABSOLUTE_POS")
    assert len(found) == 12
    for path, old in found.items():
        assert old is attrgetter(path)(cubecl)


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
