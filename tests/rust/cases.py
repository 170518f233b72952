"""Kernels with their launches: every example, each operation, and each way that upstream differs.

tests/upstream runs them. A case's arguments are made anew for each launch.
"""

import importlib
import sys
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import numpy as np

from cubecl import (
    AddressType,
    bf16,
    dtype_of,
    e4m3,
    e5m2,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    u8,
    u32,
    u64,
)
from cubecl._runtime.kernel import Kernel
from examples import monte_carlo, particles, ray_tracer
from tests.kernels import test_syntax as syntax
from tests.rust import control_kernels as control
from tests.rust import memory_kernels as memory
from tests.rust import number_kernels as number
from tests.support import examples
from tests.support.suite import dtype, edge_values


class Case(NamedTuple):
    kernel: Kernel
    cube_count: int | tuple[int, ...]
    cube_dim: int | tuple[int, ...]
    arguments: Callable[[], tuple]
    tolerance: float = 0  # Relative. At 0, even the signs of zeros agree.
    address_type: AddressType = AddressType.U32


def reals(*shape, ty=np.float32):
    return np.random.default_rng(sum(shape)).uniform(0.5, 2, shape).astype(ty)


def integers(*shape, ty=np.int32, high=100):
    return np.random.default_rng(sum(shape)).integers(0, high, shape).astype(ty)


def blank(*shape, ty=np.float32):
    """Not zeros, which would hide a store that is missing."""
    return np.full(shape, 77, ty)


def example(name, cube_count, arguments):
    kernel, cube_dim = examples.kernel_and_dim(name)
    return Case(kernel, cube_count, cube_dim, arguments, 1e-4)


def program(name):
    """An example whose kernels do not need the library that the rest of it does."""
    with mock.patch.dict(sys.modules, torch=mock.MagicMock(), distributed=mock.MagicMock()):
        return importlib.import_module(f"examples.{name}")


def swarm():
    return reals(300, 8).view(dtype_of(particles.Particle))[:, 0]


_torch, _dask = program("torch_custom_op"), program("dask_cluster")

EXAMPLES = {
    "gelu": example("gelu", 2, lambda: (reals(300), blank(310))),
    "histogram": example(
        "histogram", 2, lambda: (integers(999, ty=np.uint8, high=256), blank(256, ty=np.uint32))
    ),
    "layer_norm": example(
        "layer_norm", 2, lambda: (reals(2, 150), reals(150), reals(150) + 9, blank(2, 150), 1e-5)
    ),
    "linear": example(
        "linear", (2, 1), lambda: (reals(5, 9), reals(40, 9), blank(5, 40), reals(40))
    ),
    "monte_carlo": example(
        "monte_carlo",
        2,
        lambda: (monte_carlo.Option(100, 10, 0.05, 0.2, 1, 7), 2**40 + 3, blank(300)),
    ),
    "particles": example(
        "particles", 2, lambda: (swarm(), particles.World((0, -99, 0), 0.5, 0.8), 0.13)
    ),
    "pipelined_copy": example("pipelined_copy", 2, lambda: (reals(1203), blank(1203))),
    "prefix_sum": example("prefix_sum", 2, lambda: (integers(2, 300), blank(2, 300, ty=np.int32))),
    "ray_tracer": example("ray_tracer", 1, lambda: (ray_tracer.make_scene(), blank(8, 20, 3))),
    "reduction": example("reduction", 2, lambda: (reals(300), blank(2))),
    "saxpy": example("saxpy", 2, lambda: (2.5, reals(290), reals(300))),
    "softmax": example("softmax", 2, lambda: (reals(300, 2).T, blank(2, 300))),
    "stencil": example("stencil", (2, 2), lambda: (reals(9, 70) ** 9, blank(7, 68))),
    "tensor_core_matmul": example(
        "tensor_core_matmul",
        2,
        lambda: (reals(1024, ty=np.float16), reals(2560, ty=np.float16), blank(2560), 32, 80),
    ),
    "tiled_matmul": example(
        "tiled_matmul", (2, 2), lambda: (reals(20, 19), reals(19, 18), blank(20, 18))
    ),
    "transpose": example("transpose", (2, 2), lambda: (reals(20, 19), blank(19, 20))),
    "torch_forward": Case(_torch.forward, 1, 64, lambda: (reals(50), blank(50)), 1e-5),
    "torch_backward": Case(_torch.backward, 1, 64, lambda: (reals(50), reals(50), blank(50)), 1e-5),
    "dask": Case(_dask.polynomial((1.0, 0.0, 2.5)), 1, 64, lambda: (reals(50), blank(50)), 1e-5),
}


def on_pairs(kernel, ty, results, tolerance=0):
    """Every pair of a type's edge values."""
    a, b = (grid.ravel() for grid in np.meshgrid(edge_values(ty), edge_values(ty)))

    def arguments():
        return a, b, blank(len(a), results, ty=dtype(ty))

    return Case(kernel.specialize(T=ty), len(a) // 64 + 1, 64, arguments, tolerance)


def casts():
    sources = [np.resize(edge_values(ty), 31) for ty in (f32, f64, i64, u32)]
    sources[1][:2] = 1 + 2**-11 + 2**-40, -1.5  # The first rounds wrongly by way of f32.
    sources[2][0] = 2**32 + 2**24 + 1  # So does this, to bf16.
    results = (blank(31, 32, ty=dtype(ty)) for ty in (i64, f64))
    return *sources, *results


def functions(ty, tolerance):
    x = np.array([0, 1e-9, 0.3, -0.7, 1, 1.5, 2.5, -2.5, 8, 9.5, 1000, np.inf, np.nan], dtype(ty))
    kernel = number.functions.specialize(T=ty)
    return Case(kernel, 1, len(x), lambda: (x, blank(len(x), 40, ty=x.dtype)), tolerance)


def parameters():
    scalars = 7, -3, 200, 1.5, 1 + 2**-20
    precise = np.full(4, 1 + 2**-20, np.float32)
    return *scalars, precise, reals(4), np.array([True, False]), blank(12, ty=np.float64)


def planes(cube_dim):
    x = np.random.default_rng(0).choice([0.5, -0.5, 1, -1, 2, -2], cube_dim).astype(np.float32)
    x[-1] = np.nan
    return Case(control.planes, 1, cube_dim, lambda: (x, blank(cube_dim, 24)))


def both_widths(name, case):
    return {name: case, f"{name}-u64": case._replace(address_type=AddressType.U64)}


TOP = 2**31 - 1
RANGES = [(0, 9, 2), (9, -3, -4), (5, 5, 1), (3, 9, 0), (TOP - 9, TOP, 7), (-TOP, TOP, TOP)]

FEATURES = {
    "few_trips": Case(control.few_trips, 1, 1, lambda: (np.float32([np.inf, 7]), blank(4))),
    **{f"integers-{ty}": on_pairs(number.integers, ty, 40) for ty in (i8, i32, i64, u8, u32, u64)},
    **{f"floats-{ty}": on_pairs(number.floats, ty, 28) for ty in (f16, f32, f64)},
    "functions-f32": functions(f32, 2e-6),
    "functions-f64": functions(f64, 4e-15),
    **{f"bits-{ty}": on_pairs(number.bits, ty, 12) for ty in (i8, i32, i64, u32, u64)},
    **{f"float_parts-{ty}": on_pairs(number.float_parts, ty, 9) for ty in (f16, f32, f64)},
    "gammas": on_pairs(number.gammas, f64, 3, 1e-14),
    "random_numbers": Case(
        number.random_numbers,
        1,
        8,
        lambda: (2**40 + 3, blank(24, 3, ty=np.int64), blank(24, 4, ty=np.float64)),
        1e-5,
    ),
    "casts": Case(number.casts, 1, 31, casts),
    "narrow_floats": Case(
        number.narrow_floats,
        1,
        31,
        lambda: (edge_values(f32), *(blank(31, 3, ty=dtype(ty)) for ty in (bf16, e4m3, e5m2))),
    ),
    **both_widths(
        "positions",
        Case(number.positions, (2, 3, 2), (4, 2, 2), lambda: (blank(192, 24, ty=np.int64),)),
    ),
    **both_widths("parameters", Case(memory.parameters, 1, 1, parameters)),
    **both_widths(
        "checks",
        Case(
            memory.checks,
            1,
            16,
            lambda: (
                reals(5),
                reals(0),
                reals(6, 8)[::2, :4],
                reals(9),
                blank(4, 6)[:, :3],
                blank(16, 8),
            ),
        ),
    ),
    "declared_arrays": Case(memory.declared_arrays, 1, 8, lambda: (integers(8), blank(8, 12))),
    "vectors": Case(memory.vectors, 1, (2, 3), lambda: (reals(3, 8), reals(24), blank(6, 8), 2.0)),
    "other_vectors": Case(
        memory.other_vectors,
        1,
        2,
        lambda: (reals(16, ty=np.float16), integers(4) > 50, integers(128, ty=np.uint8)),
    ),
    "atomics": Case(
        memory.atomics, 1, 4, lambda: (integers(3), reals(1), blank(4, 12, ty=np.int32))
    ),
    "matrices": Case(
        memory.matrices, 1, 32, lambda: (integers(256, ty=np.float16, high=9), blank(2, 256))
    ),
    "copies": Case(memory.copies, 1, 8, lambda: (reals(20), blank(8, 2))),
    "ranges": Case(
        control.ranges,
        1,
        len(RANGES),
        lambda: (np.array(RANGES, np.int32), blank(6, 8, ty=np.int64)),
    ),
    "jumps": Case(control.jumps, 1, 16, lambda: (integers(16, high=12), blank(16, 8, ty=np.int32))),
    "barriers": Case(control.barriers, 2, 8, lambda: (integers(13), blank(16, 2, ty=np.int32))),
    "patterns": Case(syntax.classify, 1, 32, lambda: (integers(11), blank(32, 2, ty=np.int32))),
    "tables": Case(
        syntax.look_up,
        1,
        8,
        lambda: (
            integers(8, 5, ty=np.uint8),
            blank(8, ty=np.uint32),
            blank(8, ty=np.float16),
            blank(8, 2),
        ),
    ),
    "reversed_ranges": Case(
        syntax.walk_ranges,
        1,
        1,
        lambda: (np.int32([-(2**31), 2**31 - 1, 2**30]), 2**32 - 1, blank(3, 4, ty=np.int64)),
    ),
    "whole_planes": planes(64),
    "partial_planes": planes(40),
    "names": Case(control.vector, 1, 2, lambda: (1, 2, 3, 4, 5, 6, 7, blank(2, ty=np.int32))),
}

CASES = EXAMPLES | FEATURES
