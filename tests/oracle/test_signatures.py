"""The info struct and the parameter list of emitted kernels."""

import copy
import itertools
import os
import re
import runpy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubecl._backends.cpu.toolchain import load_library
from cubecl._backends.cuda.toolchain import compile_cubin
from cubecl.abi import AddressType, Packer
from cubecl.types import ScalarType
from cubecl.types._parameters import BufferParameter
from tests.oracle import strategies
from tests.oracle.client import CASES, ask
from tests.support.upstream import item_of, tokens

# Emitted kernels include no header that defines `offsetof`.
OFFSETOF = {"cpu": "__builtin_offsetof(info_st, {})", "cuda": "__INTADDR__(&((info_st*)0)->{})"}


def annotations_of(signature):
    """Each parameter's type by its name. Buffers get the names that upstream gives them."""
    annotations, buffers = {}, itertools.count()
    for position, parameter in enumerate(signature["parameters"]):
        item = item_of(**parameter["item"])
        if parameter["kind"] == "scalar":
            annotations[f"scalar_{position}"] = item
        else:
            annotations[f"buffer_{next(buffers)}"] = BufferParameter(parameter["kind"], item)
    return annotations


@pytest.fixture(scope="module")
def emit(tmp_path_factory):
    """Writes a kernel with a signature to a file, and emits it."""
    directory, numbers = tmp_path_factory.mktemp("kernels"), itertools.count()

    def emit(signature):
        annotations = annotations_of(signature)
        parameters = ", ".join(f"{name}: types[{name!r}]" for name in annotations)
        lines = ["from cubecl import cube", "@cube", f"def generated({parameters}):", "    pass"]
        for name, parameter in zip(annotations, signature["parameters"], strict=True):
            flat = f"{name}.buffer" if parameter["kind"] == "tensor" else name
            if parameter.get("written"):
                store = ".fetch_add(1)" if parameter["item"]["atomic"] else f" = {flat}[1]"
                lines.append(f"    {flat}[0]{store}")
        path = directory / f"kernel_{next(numbers)}.py"
        path.write_text("\n".join(lines))
        kernel = runpy.run_path(str(path), {"types": annotations})["generated"]
        options = {"address_type": AddressType(signature["address_type"]), "abi": signature["abi"]}
        return kernel.emit(signature["dialect"], tuple(signature["cube_dim"]), **options)

    return emit


def members(text):
    """The type, name and length of each member of the info struct."""
    struct = re.search(r"struct info_st \{(.*?)\};", text, re.DOTALL)
    declarations = struct[1].split(";")[:-1] if struct else []
    return [re.fullmatch(r"\s*(\w+) (\w+)\[(\d+)\]", line).groups() for line in declarations]


def head(text):
    return re.search(r'(extern "C"|\[\[kernel\]\])[^{]*', text)[0]


def upstreams_text(signature, unknown):
    """Upstream's kernel for a signature, in which the `unknown` types are given their widths."""
    request = copy.deepcopy(signature)
    for item in (parameter["item"] for parameter in request["parameters"]):
        if item["scalar"] in unknown:
            address_type = AddressType(request["address_type"])
            item["scalar"] = ScalarType(item["scalar"]).resolve(address_type).name
    return ask("signature", request)


def parameter_types(text):
    """The tokens of each parameter, less its name, `const` and `__restrict__`."""
    listed = re.search(r"\bgenerated\(([^{]*)\) \{", text)[1]
    bare = re.sub(r"\b(const|__restrict__)\b|\w+(?=\s*(,|\[\[|$))", "", listed)
    return [tokens(parameter) for parameter in bare.split(",") if parameter.strip()]


def in_our_spelling(text, dialect):
    """0.11's names of types, as 0.10 and we spell them."""
    text = text.replace("__hip_bfloat16", "__bf16")
    if dialect != "metal":
        return re.sub(r"\b(u?int\d+)_t(?=\b|_)", r"\1", text)
    names = {"8": "char", "16": "short", "32": "int", "64": "long"}
    text = re.sub(r"\b(u?)int(\d+)_t(?=\b|_)", lambda m: m[1] + names[m[2]], text)
    return re.sub(r"atomic<(\w+)>", r"atomic_\1", text).replace("ulong", "uint64_t")


@pytest.mark.parametrize("dialect", ["cuda", "hip", "metal"])
@settings(max_examples=CASES // 50)
@given(data=st.data())
def test_the_struct_and_the_parameters_types_are_those_of_0_11(emit, dialect, data):
    signature = data.draw(strategies.signatures(dialect, "0.11"))
    ours = str(emit(signature))
    theirs = in_our_spelling(upstreams_text(signature, ["isize"]), dialect)
    assert members(ours) == members(theirs)

    expected = parameter_types(theirs)
    if dialect == "metal" and expected:
        # Upstream leaves the info's slot to Metal, which takes the first that is free.
        expected[-1] += tokens(f"[[buffer({len(expected) - 1})]]")
    assert parameter_types(ours) == expected


@pytest.mark.parametrize("dialect", ["cuda", "hip", "metal"])
@settings(max_examples=CASES // 20)
@given(data=st.data())
def test_the_struct_and_the_parameters_are_those_of_0_10(emit, dialect, data):
    signature = data.draw(strategies.signatures(dialect, "0.10"))
    ours, theirs = str(emit(signature)), upstreams_text(signature, ["isize", "usize"])

    # The departures in docs/abi.md: Metal's atomics, HIP's bf16, a leading comma, repeated names.
    theirs = theirs.replace("const device atomic_", "device atomic_")
    theirs = re.sub(r"\(\s*,", "(", theirs.replace("__hip_bfloat16", "__bf16"))
    assert tokens(head(ours)) == tokens(head(theirs))
    names = [name for _, name, _ in members(theirs)]
    for (ty, name, length), expected in zip(members(ours), members(theirs), strict=True):
        is_repeated = names.count(expected[1]) > 1
        assert (ty, expected[1] if is_repeated else name, length) == expected
    assert len({name for _, name, _ in members(ours)}) == len(names)


@pytest.mark.parametrize("dialect", ["cpu", "cuda"])
@pytest.mark.parametrize("abi", ["0.10", "0.11"])
@settings(max_examples=CASES // 400)
@given(data=st.data())
def test_compilers_lay_the_struct_out_as_the_packer_does(emit, dialect, abi, data):
    signature = data.draw(strategies.signatures(dialect, abi).filter(lambda it: it["parameters"]))
    source = emit(signature)
    info = Packer(annotations_of(signature), abi, AddressType(signature["address_type"])).info
    assert source.info == info

    facts = [f"sizeof(info_st) == {info.dynamic_meta_offset}"]
    fields = filter(None, [*info.scalars, info.sized_meta])
    for (_, name, _), field in zip(members(str(source)), fields, strict=True):
        facts.append(f"{OFFSETOF[dialect].format(name)} == {field.offset}")
        size = field.ty.resolve(info.address_type).size
        facts.append(f"sizeof(info_st::{name}[0]) == {size}")
    text = str(source) + "".join(f'static_assert({fact}, "{fact}");\n' for fact in facts)
    # A false assertion is a ToolchainError.
    if dialect == "cuda":
        assert compile_cubin(text, source.name, "sm_80")
    else:
        assert load_library(text, os.path.getsize)
