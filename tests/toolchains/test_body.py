"""What `Body` declares, and every spelling of a constant, on each dialect's compiler."""

import pytest

from cubecl import types as t
from cubecl._backends.cpp.helpers import helper_text
from cubecl.cpp import Barrier, Body, ConstArray
from tests.support.bodies import edge_values, everything
from tests.support.programs import spelling
from tests.toolchains.compilers import TARGETS, nvrtc

HEADS = {
    "cuda": """
        #include <cooperative_groups.h>
        #include <cooperative_groups/memcpy_async.h>
        #include <cuda/barrier>
        extern "C" __global__ void kernel(char* out)""",
    "hip": 'extern "C" __global__ void kernel(char* out)',
    "metal": "using namespace metal;\n[[kernel]] void run(device char* out [[buffer(0)]])",
    "cpu": 'extern "C" void kernel(char* out)',
}


def unit(body, dialect, sections=()):
    preamble = helper_text(["integers", "inline", *sections], dialect)
    return f"{preamble}\n{HEADS[dialect]} {{\n{body.emit(dialect)}}}\n"


@pytest.mark.parametrize("target", TARGETS)
def test_every_declaration_compiles_in_use(target):
    dialect, compile = TARGETS[target]
    compile(unit(everything(dialect), dialect))


def test_fenced_barriers_compile_for_compute_capability_9():
    barriers = [Barrier(0, fence=True), Barrier(1, "CubeManual", fence=True)]
    assert nvrtc(unit(Body(barriers=barriers), "cuda"), "sm_90")


@pytest.mark.parametrize("target", TARGETS)
def test_every_constant_compiles(target):
    dialect, compile = TARGETS[target]
    narrow = [t.f16, t.bf16, *[t.e4m3, t.e5m2] * (dialect in ("cuda", "cpu"))]
    scalars = [t.bool_, t.i8, t.u16, t.i32, t.u32, t.i64, t.u64, t.f32, *narrow]
    scalars += [t.f64] * (dialect != "metal")
    arrays, statements = [], []
    for index, scalar in enumerate(scalars):
        values = edge_values(scalar)
        arrays.append(ConstArray(index, scalar, [*values, True, 3, 2.5]))
        target_type = f"{'device ' * (dialect == 'metal')}{spelling(dialect).type_name(scalar)}*"
        results = [
            f"arrays_{index}[out[0]]",
            *(spelling(dialect).constant(v, scalar) for v in values),
        ]
        for result in results:
            statements.append(f"(({target_type})out)[{8 * len(statements)}] = {result};")
    body = Body(statements, const_arrays=arrays)
    compile(unit(body, dialect, [scalar.name for scalar in narrow]))
