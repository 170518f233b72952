"""`abi=` takes the name of any upstream release."""

import pickle
import re

import numpy as np
import pytest

from cubecl import Array, Tensor, Vector, f32, usize
from cubecl.abi import InfoBuilder, Metadata, MetadataBuilder, Packer, TensorSpec
from cubecl.cuda import RawKernel

Four = Vector[f32, 4]
SIGNATURE = {"a": Array[Four], "t": Tensor[Four], "n": usize}
LAUNCH = TensorSpec(8, buffer_len=12), TensorSpec((2, 8)), 9

RELEASES = {
    "0.5": "0.5.0 0.6 0.6.0",
    "0.7": "0.7.0 0.7.1 0.8 0.8.1 0.9.0-pre.1 0.9.0-pre.6",
    "0.9": "0.9.0 0.10.0-pre.1 0.10.0-pre.2",
    "0.10": "0.10.0-pre.3 0.10.0-pre.4 0.10.0",
    "0.11": "0.11.0-pre.3 0.11.0 0.11.4 0.12.0-pre.1 0.12",
}


@pytest.mark.parametrize("format", RELEASES)
def test_a_release_stands_for_its_format(format):
    binding = Packer(SIGNATURE, format).pack(*LAUNCH)
    for release in RELEASES[format].split():
        packer = pickle.loads(pickle.dumps(Packer(SIGNATURE, release)))
        assert packer.pack(*LAUNCH) == pickle.loads(pickle.dumps(binding)), release
        assert packer.pack(*packer.unpack(binding)) == binding
        assert Metadata(2, 1, release) == Metadata(2, 1, format)
        assert Metadata(2, 1, release).abi == format
        assert InfoBuilder(release).finish() == MetadataBuilder(release).finish()
        assert InfoBuilder(release).finish() == InfoBuilder(format).finish()


@pytest.mark.parametrize(
    "name",
    [
        *("0.4.0", "0.5.0-pre.1", "0.13", "0.13.0-pre.1", "1.0", "0.1", "", "0.", "0.11."),
        *("v0.11", "0.011", "0.+7", " 0.7", "0.11.4.1", "0.12-pre.1", "0.12.0-rc.1"),
        f"0.{2**32 + 7}",
    ],
)
def test_what_is_no_release_is_refused(name):
    with pytest.raises(ValueError, match=re.escape(f'format "{name}"; expected an upstream rel')):
        Packer(SIGNATURE, name)


@pytest.mark.parametrize("release", ["0.11.0-pre.1", "0.11.0-pre.2"])
def test_the_releases_between_two_formats_are_refused(release):
    with pytest.raises(ValueError, match=f"{release} is a mix of 0.10's and 0.11's"):
        Packer(SIGNATURE, release)


def test_a_raw_kernel_takes_releases_from_0_10():
    assert pickle.loads(pickle.dumps(RawKernel("", "k", SIGNATURE, abi="0.12.0-pre.1")))
    with pytest.raises(ValueError, match=r"not 0\.10\.0-pre\.2"):
        RawKernel("", "k", SIGNATURE, abi="0.10.0-pre.2")


def test_before_0_7_only_an_arrays_len_counts_scalars():
    old, new = Packer(SIGNATURE, "0.6"), Packer(SIGNATURE, "0.7")
    theirs = new.pack(*LAUNCH).data.tolist()
    assert theirs == [3, 4, 2, 4, 2, 7, 9, 2, 8, 8, 1]
    assert old.diff(old.pack(*LAUNCH), theirs) == [("a.len", 8, 2)]
    assert re.search(r"a\.len +u32 +8 ", old.explain(old.pack(*LAUNCH)))
    assert old.unpack(theirs)[0] == TensorSpec(2, buffer_len=12)


@pytest.mark.parametrize(
    ("array", "words"), [(np.zeros(7, np.float32), [1, 7]), (TensorSpec(2, buffer_len=8), [2, 2])]
)
def test_before_0_7_an_arrays_len_need_not_be_whole_vectors(array, words):
    packer = Packer([Array[Four]], "0.6")
    assert packer.pack(array).data.tolist() == words
    assert packer.pack(*packer.unpack(words)).data.tolist() == words
    with pytest.raises(ValueError, match="vector"):
        Packer([Array[Four]], "0.7").pack(array)


def test_before_0_7_the_len_in_scalars_must_fit_its_slot():
    assert Packer([Array[Four]], "0.7").pack(TensorSpec(2**32)).data.tolist() == [2**30, 2**30]
    with pytest.raises(OverflowError, match="len is 4294967296"):
        Packer([Array[Four]], "0.6").pack(TensorSpec(2**32))


def test_a_len_in_scalars_tells_a_dump_of_0_6_from_one_of_0_7():
    dump = Packer(SIGNATURE, "0.6").pack(*LAUNCH).data.tolist()
    with pytest.raises(ValueError, match=r"It fits format 0\.5 with u32 addresses\.$"):
        Packer(SIGNATURE, "0.11").explain(dump)
