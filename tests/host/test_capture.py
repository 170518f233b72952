"""`read_capture` and `assert_same_launch`, on captures that are written here by the format."""

import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from cubecl import (
    ABSOLUTE_POS,
    AddressType,
    Array,
    Comptime,
    Tensor,
    Vector,
    bf16,
    complex64,
    cube,
    dtype_of,
    f32,
    f64,
    i32,
)
from cubecl.abi import Packer, TensorSpec
from cubecl.testing import assert_same_launch, read_capture


@cube
def saxpy(a: f32, x: Array[f32], /, y: Array[f32]):
    y[ABSOLUTE_POS] += a * x[ABSOLUTE_POS]


def write(path, kernel, arguments, inputs, outputs, members=(), **header):
    packer = Packer(kernel, "0.11", AddressType(header.setdefault("address_type", "u32")))
    buffers = [{"size": it.nbytes, "allocation": n, "offset": 0} for n, it in enumerate(inputs)]
    header = {
        "format": "cubecl-capture",
        "version": 1,
        "upstream": "0.11",
        "error": None,
        "name": "k",
        "entry_point": "k_1",
        "cube_count": [2, 1, 1],
        "cube_dim": [4, 1, 1],
        "shared_memory_size": 0,
        "buffers": buffers,
        **header,
    }
    files = {"launch.json": json.dumps(header), "kernel.cu": "// text"}
    files["info.bin"] = bytes(packer.pack(*arguments))
    for folder, arrays in ("inputs", inputs), ("outputs", outputs):
        files |= {f"{folder}/{n}.bin": array.tobytes() for n, array in enumerate(arrays)}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (files | dict(members)).items():
            if data is not None:
                archive.writestr(name, data)
    return path


X, Y = np.arange(8, dtype=np.float32), np.ones(8, np.float32)


@pytest.fixture
def capture(tmp_path):
    def saxpy_capture(result=2 * X + Y, name="0.launch", **changes):
        return write(tmp_path / name, saxpy, (2.0, X, Y), [X, Y], [X, result], **changes)

    return saxpy_capture


def failure(path, kernel, **options):
    (launch,) = read_capture(path)
    with pytest.raises(AssertionError) as caught:
        assert_same_launch(launch, kernel, **options)
    return [line.strip() for line in str(caught.value).splitlines()]


def test_launches_come_in_order_with_their_fields(capture, tmp_path):
    capture(name="2.launch", error="it trapped")
    capture(name="1.launch")
    (tmp_path / "3.partial").write_bytes(b"PK")
    first, second = read_capture(str(tmp_path))
    assert (first.name, first.source, first.entry_point) == ("k", "// text", "k_1")
    assert (first.cube_count, first.cube_dim) == ((2, 1, 1), (4, 1, 1))
    assert first.info == bytes(Packer(saxpy, "0.11").pack(2.0, X, Y))
    assert first.inputs == (X.tobytes(), Y.tobytes()) == second.inputs
    assert first.outputs == (X.tobytes(), (2 * X + Y).tobytes())
    assert_same_launch(first, saxpy)
    assert (second.error, second.outputs) == ("it trapped", ())
    assert "it trapped" in failure(tmp_path / "2.launch", saxpy)[0]


def test_a_capture_of_version_1_stays_readable():
    (launch,) = read_capture(Path(__file__).parent / "saxpy-v1.launch")
    assert launch.name == "saxpy" and f" {launch.entry_point}(" in launch.source
    assert_same_launch(launch, saxpy, rtol=0)


def test_no_capture_is_an_error(tmp_path):
    with pytest.raises(ValueError, match=r"has no \.launch file.*CUBECL_CAPTURE_DIR"):
        read_capture(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        read_capture(tmp_path / "absent")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 2, "buffers": None}, "has version 2 of the capture format.* upgrade"),
        ({"format": "other"}, "its format is 'other'"),
        ({"cube_dim": [1, 1]}, 'no valid "cube_dim"'),
        ({"buffers": [{"size": -1}]}, 'no valid "size"'),
        ({"members": {"launch.json": "[]"}}, 'no valid "format"'),
        ({"members": {"outputs/1.bin": None}}, "it has no outputs/1.bin"),
        ({"members": {"inputs/0.bin": b"1"}}, "inputs/0.bin has 1 bytes, and launch.json says 32"),
    ],
)
def test_a_bad_capture_is_refused(capture, changes, cause):
    path = capture(**changes)
    with pytest.raises(ValueError, match=f"^{re.escape(str(path))} .*{cause}"):
        read_capture(path)


def test_no_damage_is_misread(capture):
    path = capture()
    whole, launches = path.read_bytes(), read_capture(path)
    for at in range(0, len(whole), 3):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            try:
                assert read_capture(path) == launches  # As with another time stamp.
            except ValueError as error:
                assert "is cut short, corrupt or no capture" in str(error)


def test_results_that_differ_are_named_by_index(capture):
    lines = failure(capture(2 * X + Y + (X > 0)), saxpy)
    assert lines[:2] == ["k: differences in the results (upstream != Python):", "y[1]: 4.0 != 3.0"]
    assert lines[-3:-1] == ["y[5]: 12.0 != 11.0", "and 2 more of y"]
    assert lines[-1].startswith("y is off by up to 1; ")


def test_floats_may_differ_by_rounding(capture):
    near = capture(np.nextafter(2 * X + Y, np.float32(0)))
    assert_same_launch(*read_capture(near), saxpy)
    assert failure(near, saxpy, rtol=0)[1] == "y[0]: 0.99999994 != 1.0"
    far = capture((2 * X + Y) * np.float32(1.00001))
    assert failure(far, saxpy)[1] == "y[0]: 1.00001 != 1.0"
    assert_same_launch(*read_capture(far), saxpy, atol=1e-3)
    assert failure(capture(X * np.nan), saxpy)[1] == "y[0]: nan != 1.0"


def test_large_values_hide_no_difference_in_small_ones(tmp_path):
    @cube
    def masked(x: Array[f32], first: Comptime[float]):
        x[ABSOLUTE_POS] = first if ABSOLUTE_POS == 0 else -1e9

    path = write(tmp_path / "0.launch", masked, [X], [X], [np.float32([1] + [-1e9] * 7)])
    assert_same_launch(*read_capture(path), masked.specialize(first=1.0))
    assert failure(path, masked.specialize(first=2.0))[1] == "x[0]: 1.0 != 2.0"
    with pytest.raises(TypeError, match=r"masked\.specialize\(first=\.\.\.\)"):
        assert_same_launch(*read_capture(path), masked)


def test_another_signature_is_named_by_field(capture):
    @cube
    def wide(a: f32, x: Array[f32], y: Array[f64]): ...

    @cube
    def narrow(a: f32, x: Array[bf16], y: Array[f32]): ...

    @cube
    def fewer(a: f32, x: Array[f32]): ...

    @cube
    def shaped(a: f32, x: Tensor[f32], y: Array[f32]): ...

    far = cube(saxpy.__wrapped__, address_type=AddressType.U64)
    assert failure(capture(), far)[1:] == ["address type: u32 != u64"]
    assert failure(capture(), wide)[1:] == ["y.buffer_len: 8 != 4"]
    assert failure(capture(), narrow)[1:] == ["x.buffer_len: 8 != 16"]
    assert "passed 2 buffers, and the Python kernel takes 1: x" in failure(capture(), fewer)[0]
    assert "does not fit the Python kernel's signature" in failure(capture(), shaped)[0]


def test_tensors_vectors_and_shared_allocations(tmp_path):
    @cube
    def kernel(t: Tensor[Vector[bf16, 2]], u: Array[bf16], n: Array[i32]):
        if ABSOLUTE_POS == 0:
            u[0] = bf16(5)
            t[1, 1] = t[1, 0]
            n[0] = i32((ABSOLUTE_POS + 1) * 65536 * 65536 >> 30)

    before = np.zeros(12, ml_dtypes.bfloat16)
    after = before.copy()
    after[[6, 8]] = 5
    n = np.zeros(1, np.int32)
    arguments = TensorSpec((2, 4), (6, 1), 12), TensorSpec(2), n
    places = [(24, 0, 64), (4, 0, 76), (4, 1, 0)]
    buffers = [dict(zip(("size", "allocation", "offset"), it, strict=True)) for it in places]

    def capture():
        arrays = [before, before[6:8], n], [after, after[6:8], n + 4]
        options = {"buffers": buffers, "address_type": "u64"}
        return write(tmp_path / "0.launch", kernel, arguments, *arrays, **options)

    assert_same_launch(*read_capture(capture()), kernel)
    after[[5, 9]] = 2
    assert failure(capture(), kernel)[1:3] == ["t.buffer[2][1]: 2 != 0", "t[1, 1][1]: 2 != 0"]


@dataclass
class Wave:
    count: i32
    phase: complex64


@dataclass
class Medium:
    gain: f32
    waves: Array[Wave]
    loss: Array[f32] | None
    steps: Comptime[int]


@cube
def amplify(medium: Medium):
    medium.waves[ABSOLUTE_POS].phase *= medium.gain * medium.steps


def test_structs_are_unpacked_and_differ_by_field(tmp_path):
    kernel = amplify.specialize(**{"medium.loss": None})
    before, after = (np.array([(1, 0), (2, z)], dtype_of(Wave)) for z in (1j, 6j))
    path = write(tmp_path / "0.launch", kernel, [Medium(2.0, before, None, 0)], [before], [after])
    (launch,) = read_capture(path)
    assert_same_launch(launch, kernel.specialize(**{"medium.steps": 3}))
    lines = failure(path, kernel.specialize(**{"medium.steps": 4}))
    assert lines[1] == "medium.waves[1].phase.imag: 6.0 != 8.0"
    with pytest.raises(TypeError, match=r'no Comptime values: .*\*\*{"medium.steps": ...}'):
        assert_same_launch(launch, kernel)
