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
        address_type = AddressType(signature["address_type"])
        return kernel.emit(
            signature["dialect"], tuple(signature["cube_dim"]), address_type=address_type
        )

    return emit


def members(text):
    """The type, name and length of each member of the info struct."""
    struct = re.search(r"struct info_st \{(.*?)\};", text, re.DOTALL)
    declarations = struct[1].split(";")[:-1] if struct else []
    return [re.fullmatch(r"\s*(\w+) (\w+)\[(\d+)\]", line).groups() for line in declarations]


def head(text):
    return re.search(r'(extern "C"|\[\[kernel\]\])[^{]*', text)[0]


@pytest.mark.parametrize("dialect", ["cuda", "hip", "metal"])
@settings(max_examples=CASES // 20)
@given(data=st.data())
def test_the_struct_and_the_parameters_are_upstreams(emit, dialect, data):
    signature = data.draw(strategies.signatures(dialect))
    ours = str(emit(signature))
    request = copy.deepcopy(signature)
    for item in (parameter["item"] for parameter in request["parameters"]):
        item["scalar"] = (
            ScalarType(item["scalar"]).resolve(AddressType(request["address_type"])).name
        )
    theirs = ask("signature", request)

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
@settings(max_examples=CASES // 200)
@given(data=st.data())
def test_compilers_lay_the_struct_out_as_the_packer_does(emit, dialect, data):
    signature = data.draw(strategies.signatures(dialect).filter(lambda it: it["parameters"]))
    source = emit(signature)
    info = Packer(annotations_of(signature), "0.10", AddressType(signature["address_type"])).info
    assert source.info == info

    facts = [f"sizeof(info_st) == {info.dynamic_meta_offset}"]
    fields = filter(None, [*info.scalars, info.sized_meta])
    for (_, name, _), field in zip(members(str(source)), fields, strict=True):
        facts.append(f"{OFFSETOF[dialect].format(name)} == {field.offset}")
        facts.append(f"sizeof(info_st::{name}[0]) == {field.ty.size}")
    text = str(source) + "".join(f'static_assert({fact}, "{fact}");\n' for fact in facts)
    # A false assertion is a ToolchainError.
    if dialect == "cuda":
        assert compile_cubin(text, source.name, "sm_80")
    else:
        assert load_library(text, os.path.getsize)
