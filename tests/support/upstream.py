"""Holds our results to upstream's answers, whether they are frozen or come from the oracle crate.

Each function takes a request as the crate reads it, and what the crate answered.
"""

import json
import re
import struct
from pathlib import Path

import ml_dtypes
import numpy as np

from cubecl import abi, cpp, types
from cubecl.types import AddressSpace, AddressType, AtomicType, ScalarType, Type, VectorType
from cubecl.types._parameters import Alias, BufferParameter

VECTORS = Path(__file__).parents[1] / "vectors"
SINCE_0_11 = ("0.11", "0.12")


def frozen(name):
    """The cases of one file of frozen vectors. Each has upstream's answer under `expect`."""
    return [json.loads(line) for line in (VECTORS / f"{name}.jsonl").read_text().splitlines()]


def item_of(scalar, width=1, atomic=False):
    item = ScalarType(scalar) if width == 1 else VectorType(ScalarType(scalar), width)
    return AtomicType(item) if atomic else item


# Info buffers

_DTYPES = {
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e2m1x2": ml_dtypes.float4_e2m1fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
    "bf16": ml_dtypes.bfloat16,
    "bool": np.bool_,
}


def dtype_of(scalar):
    kind = "f" if scalar.is_float else "i" if scalar.is_signed else "u"
    return np.dtype(_DTYPES.get(scalar.name) or f"{kind}{scalar.size}")


def number_of(scalar, data):
    """The Python number with these bytes, decoded without our own code."""
    if scalar is types.e2m1x2:
        data = bytes([data[0] & 0xF])
    return np.frombuffer(data, dtype_of(scalar))[0].item()


def assert_builders_match(case, expect):
    address_type = AddressType(case["address_type"])
    builder = abi.InfoBuilder(case["abi"])
    for scalar in case["scalars"]:
        builder.scalars.push_raw(bytes.fromhex(scalar["hex"]), ScalarType(scalar["type"]))
    for buffer in case["buffers"]:
        lengths = buffer["buffer_len"], buffer["len"]
        if buffer["kind"] == "array":
            builder.metadata.with_array(*lengths)
        else:
            shape, strides = buffer["shape"], buffer["strides"]
            builder.metadata.with_tensor(len(shape), *lengths, shape, strides)
    _assert_binding_matches(builder.finish(address_type), case["scalars"], expect)

    tensors = sum(buffer["kind"] == "tensor" for buffer in case["buffers"])
    metadata = abi.Metadata(len(case["buffers"]), tensors, case["abi"])
    assert metadata.static_len == expect["static_len"]
    for run, slots in expect["index"].items():
        assert [getattr(metadata, f"{run}_index")(i) for i in range(len(slots))] == slots, run
    if "info" in expect:
        groups = [(ScalarType(scalar["type"]), 1) for scalar in case["scalars"]]
        assert _describe(abi.Info(groups, metadata, address_type)) == expect["info"]


def assert_packer_matches(launch, expect):
    address_type = AddressType(launch["address_type"])
    signature, values = [], []
    for argument in launch["arguments"]:
        if "hex" in argument:
            scalar = ScalarType(argument["type"])
            signature.append(scalar)
            values.append(number_of(scalar.resolve(address_type), bytes.fromhex(argument["hex"])))
        else:
            parameter = BufferParameter(
                argument["kind"], item_of(argument["scalar"], argument["width"])
            )
            signature.append(Alias(argument["position"]) if "alias" in argument else parameter)
            values.append(_memory(argument))
    packer = abi.Packer(signature, launch["abi"], address_type)
    _assert_binding_matches(packer.pack(*values), scalars_of(launch), expect)
    if "info" in expect:
        assert _describe(packer.info) == expect["info"]
        target = bytearray(b"\xff" * (len(expect["hex"]) // 2))
        assert packer.pack_into(target, *values) == len(target)
        assert target.hex() == expect["hex"]


def scalars_of(launch):
    """A launch's scalars, with `usize` and `isize` in the groups that its format gives them."""
    address_type = AddressType(launch["address_type"])
    resolved = ["isize"] if launch["abi"] in SINCE_0_11 else ["isize", "usize"]
    groups = {name: ScalarType(name).resolve(address_type).name for name in resolved}
    return [
        {"type": groups.get(argument["type"], argument["type"]), "hex": argument["hex"]}
        for argument in launch["arguments"]
        if "hex" in argument
    ]


def _memory(argument):
    if not argument["numpy"]:
        return abi.TensorSpec(argument["shape"], argument["strides"], argument["span"])
    base = np.zeros(argument["span"], dtype_of(ScalarType(argument["scalar"])))
    strides = [stride * base.itemsize for stride in argument["strides"]]
    return np.ndarray(argument["shape"], base.dtype, base, strides=strides)


def _assert_binding_matches(binding, scalars, expect):
    assert bytes(binding).hex() == expect["hex"]
    assert binding.static_len == expect["static_len"]
    if "info" in expect:
        assert binding.dynamic_metadata_offset == expect["dynamic_metadata_offset"]
        return
    assert [ty.name for ty in binding.scalars] == expect["groups"]
    for ty, data in binding.scalars.items():
        values = bytes.fromhex("".join(s["hex"] for s in scalars if s["type"] == ty.name))
        assert data == values + bytes(-len(values) % 8)


def _describe(info):
    def field(it):
        return {
            "type": it.ty.name,
            "count": it.size,
            "offset": it.offset,
            "padded_size": it.padded_size,
        }

    return {
        "scalars": [field(group) for group in info.scalars],
        "sized_meta": info.sized_meta and field(info.sized_meta),
        "has_info": info.has_info,
        "has_dynamic_meta": info.has_dynamic_meta,
        "dynamic_meta_offset": info.dynamic_meta_offset,
    }


# Types

NUMBER_QUERIES = [
    "size",
    "size_bits",
    "align",
    "vector_size",
    "packing_factor",
    "unpacked_size_bits",
    "num_elems",
]
TYPE_QUERIES = ["scalar_type", "scalar_ty", "element_type", "indexed_type", "subelements"]
_SIZE_QUERIES = {"size", "size_bits", "unpacked_size_bits"}


def type_of(tree):
    """The type that a request describes as `{class name: constructor arguments}`."""
    match tree:
        case {"Global": index}:
            return AddressSpace("global", index)
        case "Shared" | "Local":
            return AddressSpace(tree.lower())
        case {"Constant": value}:
            return value
        case dict():
            ((name, arguments),) = tree.items()
            return getattr(types, f"{name}Type")(*map(type_of, arguments))
    return tree


def assert_type_matches(question, expect):
    ty = type_of(question["type"])
    assert ty.to_text() == expect["text"]
    assert types.parse_type(expect["text"]) == ty

    # Upstream's context knows the address type, where we resolve the type first.
    resolved = ty.resolve(AddressType(question["address_type"]))
    answers = {"text": expect["text"]}
    answers |= {
        query: getattr(resolved, query) for query in NUMBER_QUERIES if hasattr(resolved, query)
    }
    answers |= {query: _text(getattr(ty, query)) for query in TYPE_QUERIES if hasattr(ty, query)}
    if hasattr(ty, "fp8_format"):
        answers["fp8_format"] = list(ty.fp8_format)

    # The one departure: a bool takes a byte, so that whatever holds one has a size too.
    if "cube.bool" in expect["text"]:
        as_bytes = types.parse_type(resolved.to_text().replace("cube.bool", "builtin.integer ui8"))
        for query in _SIZE_QUERIES - expect.keys():
            assert answers.pop(query, None) == getattr(as_bytes, query, None)
    assert answers == expect


def _text(answer):
    if isinstance(answer, tuple):
        return [part.to_text() for part in answer]
    return answer.to_text() if isinstance(answer, Type) else answer


# C++ text


def tokens(text):
    """The tokens of C++ text, without white space and comments."""
    return re.findall(r"\d[\d.]*e-\d+|\d[\w.]*|\w+|\S", re.sub(r"//.*", "", text))


def body_of(request):
    def number(value):
        is_bits = isinstance(value, list)
        return struct.unpack("d", struct.pack("Q", value[1]))[0] if is_bits else value

    return cpp.Body(
        shared_memories=[
            cpp.SharedMemory(it["index"], item_of(**it["item"]), it["length"], it["align"])
            for it in request["shared_memories"]
        ],
        pipelines=map(cpp.Pipeline, request["pipelines"]),
        barriers=[cpp.Barrier(**barrier) for barrier in request["barriers"]],
        const_arrays=[
            cpp.ConstArray(it["index"], item_of(**it["item"]), map(number, it["values"]))
            for it in request["const_arrays"]
        ],
        local_arrays=[
            cpp.LocalArray(it["index"], item_of(**it["item"]), it["length"])
            for it in request["local_arrays"]
        ],
    )


# The departures of `Body` in docs/abi.md, each as upstream's text and what stands for it in ours.
_BODY_DEPARTURES = [
    (r"(__shared__|threadgroup) (alignas\(\d+\))", r"\2 \1"),
    (
        r"(cuda::barrier<cuda::thread_scope_thread>) (\w+);",
        r"""struct : \1 {
            __device__ cuda::std::uint64_t arrive(cuda::std::ptrdiff_t = 1) { return 0; }
            __device__ void wait(cuda::std::uint64_t) const {}
            __device__ void arrive_and_wait() {}
            __device__ void arrive_and_drop() {}
        } \2;""",
    ),
    (r"threadIdxGlobal", "threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)"),
    (r"blockDimGlobal", "blockDim.x * blockDim.y * blockDim.z"),
    (r"\(-9223372036854775808\)", "(-9223372036854775807 - 1)"),
    (r"(uint64\w*\()(\d{19,})\)", lambda m: f"{m[1]}{m[2]}{'u' * (int(m[2]) >= 2**63)})"),
]
_NON_FINITE = {
    "cuda": [
        (r"(double\(-?)inf", r"\1__longlong_as_double(0x7ff0000000000000)"),
        (r"(double\()NaN", r"\1__longlong_as_double(0x7ff8000000000000)"),
        (r"\binf\b", "__int_as_float(0x7f800000)"),
        (r"\bNaN\b", "__int_as_float(0x7fc00000)"),
    ],
    "clang": [
        (r"(double\(-?)inf", r"\1__builtin_inf()"),
        (r"(double\()NaN", r'\1__builtin_nan("")'),
        (r"\binf\b", "__builtin_inff()"),
        (r"\bNaN\b", '__builtin_nanf("")'),
    ],
}


def assert_body_matches(request, expect):
    dialect, body = request["dialect"], body_of(request)
    for theirs, ours in _BODY_DEPARTURES + _NON_FINITE["cuda" if dialect == "cuda" else "clang"]:
        expect = re.sub(theirs, ours, expect)
    for ours, theirs in zip(tokens(body.emit(dialect)), tokens(expect), strict=True):
        assert ours == theirs
    if dialect == "cuda":
        placed = re.findall(r"(\d+) bytes\n.*shared_memory_(\d+) .*\[(\d+)\]", expect)
        offsets = [(int(index), int(start)) for _, index, start in placed]
        assert list(body.shared_offsets.items()) == offsets
        ends = [int(start) + int(size) for size, _, start in placed]
        assert body.shared_memory_size == max(ends, default=0)
