"""`emit(abi=)`. The oracle holds generated signatures to upstream's, and runs the text."""

import re

import numpy as np
import pytest

from cubecl import AddressType, Array, Tensor, Vector, cube, f32, isize, tf32, u32, u64, usize
from cubecl.abi import Packer
from cubecl.cuda import RawKernel


@cube
def report(m: usize, t: Tensor[f32], k: u32, n: usize, i: isize, s: tf32, out: Array[u64]):
    out[0], out[1], out[2], out[3] = u64(m), u64(t.size), u64(t.ndim), u64(n)
    out[4], out[5], out[6], out[7] = u64(k), u64(i), u64(s), u64(t.stride(1))


@cube
def fill(x: Array[f32]):
    x[0] = 1.0


def test_0_11_keeps_usize_apart_with_each_tensors_len_and_rank():
    text = str(report.emit("cuda", 1, abi="0.11"))
    assert re.search(r"struct info_st \{(.*?)\};", text, re.DOTALL)[1].split("\n    ")[1:] == [
        "uint32 scalars_usize[4];",
        "float scalars_tf32[2];",
        "int32 scalars_i32[2];",
        "uint32 scalars_u32[2];",
        "uint32 static_meta[4];\n",
    ]
    reads = dict(re.findall(r"(\w+) = (?:\w+\()?info\.(\w+\[\d\])", text))
    assert [reads[name] for name in ("m", "t_len", "t_rank", "n", "out_len")] == [
        *(f"scalars_usize[{index}]" for index in range(4)),
        "static_meta[1]",
    ]


def test_the_text_for_0_11_finds_each_argument_where_0_11_packs_it():
    source = report.emit("cuda", 1, abi="0.11")
    t, out = np.zeros((3, 10), np.float32)[:, ::5], np.zeros(8, np.uint64)
    RawKernel(str(source), source.name, report, abi="0.11").launch(1, 1, 11, t, 12, 13, 14, 15, out)
    assert out.tolist() == [11, 6, 2, 13, 12, 14, 15, 5]


@pytest.mark.parametrize("address_type", AddressType)
@pytest.mark.parametrize("abi", ["0.10.0", "0.12.0-pre.1"])
@pytest.mark.parametrize("dialect", ["cuda", "hip", "metal", "cpu"])
def test_the_info_is_the_packers(dialect, abi, address_type):
    source = report.emit(dialect, 1, abi=abi, address_type=address_type)
    assert source.info == Packer(report, abi, address_type).info


def test_a_tensor_keeps_its_place_when_the_cpus_passes_split_its_vectors():
    @cube
    def size(out: Array[u64], t: Tensor[Vector[f32, 2]]):
        out[0] = u64(t.size)

    assert size.emit("cpu", 1, abi="0.11").info == Packer(size, "0.11").info


def test_the_default_is_0_10():
    assert (
        fill.emit("cuda", 1) == fill.emit("cuda", 1, abi="0.10") != fill.emit("cuda", 1, abi="0.11")
    )


@pytest.mark.parametrize("kernel", [fill, report])
def test_metal_takes_a_constant_pointer_from_0_11(kernel):
    text = str(kernel.emit("metal", 1, abi="0.11"))
    assert "const constant info_st* info_ptr [[buffer(" in text
    assert "const constant info_st& info = *info_ptr;" in text
    assert ("const constant uint* dynamic_meta" in text) == (kernel is report)


@pytest.mark.parametrize("method", ["emit", "compile"])
def test_a_format_without_an_info_struct_is_refused(method):
    with pytest.raises(ValueError, match=r"cuda dialect takes abi='0\.10' or later, not '0\.8'"):
        getattr(fill, method)("cuda", 1, abi="0.8")
    with pytest.raises(TypeError, match="abi must be a string"):
        getattr(fill, method)("cuda", 1, abi=0.11)


def test_compile_with_an_abi_compiles_the_emitted_text():
    compiled = report.compile("cuda", 1, arch="sm_80", abi="0.11")
    assert compiled.source == str(report.emit("cuda", 1, abi="0.11"))
    # Two buffers, dynamic_meta and the struct.
    assert len(set(re.findall(r"report_param_\d", compiled.assembly))) == 4
