"""The same kernels as upstream's CUDA, as ours, and on the CPU, all from our packer's bytes."""

import numpy as np
import pytest

from cubecl import ABSOLUTE_POS, ABSOLUTE_POS_X, ABSOLUTE_POS_Y, Array, Tensor, Vector, cube
from cubecl.abi import AddressType
from cubecl.cuda import RawKernel
from cubecl.types import f16, f32, f64, i16, i32, i64, u8, u32, u64, usize
from tests.oracle.client import ask
from tests.support.upstream_kernels import LAUNCHES

Four = Vector[f32, 4]


def saxpy(a: f32, x: Array[f32], y: Array[f32]):
    if ABSOLUTE_POS < len(y):
        y[ABSOLUTE_POS] += a * x[ABSOLUTE_POS]


def mixed_scalars(
    a: u8, b: f32, c: i64, out: Array[f64], d: f16, e: f64, f: i16, g: f32, h: u32, i: u8
):
    if ABSOLUTE_POS == 0:
        out[0], out[1], out[2] = f64(a), f64(b), f64(c)
        out[3], out[4], out[5] = f64(d), e, f64(f)
        out[6], out[7], out[8] = f64(g), f64(h), f64(i)


@cube
def offset(t, position):
    total = 0
    for step in range(t.ndim):
        axis = t.ndim - 1 - step
        total += position % t.shape[axis] * t.stride(axis)
        position //= t.shape[axis]
    return total


def strided_difference(x: Tensor[i32], y: Tensor[i32], out: Tensor[i32]):
    i = ABSOLUTE_POS
    if i < out.size:
        out.buffer[offset(out, i)] = x.buffer[offset(x, i)] - y.buffer[offset(y, i)]


def vector_scale(x: Array[Four], out: Array[Four], factor: f32):
    if ABSOLUTE_POS < len(out):
        out[ABSOLUTE_POS] = x[ABSOLUTE_POS] * factor


def vector_column_sums(x: Tensor[Four], out: Array[Four]):
    if ABSOLUTE_POS < x.shape[1]:
        total = Four(0.0)
        for row in range(x.shape[0]):
            total += x[row, ABSOLUTE_POS]
        out[ABSOLUTE_POS] = total


def matmul(a: Tensor[f64], b: Tensor[f64], out: Tensor[f64]):
    row, column = ABSOLUTE_POS_Y, ABSOLUTE_POS_X
    if row < out.shape[0] and column < out.shape[1]:
        total = 0.0
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        out[row, column] = total


def describe(a: Array[u8], n: usize, t: Tensor[i16], out: Array[u64]):
    if ABSOLUTE_POS == 0:
        out[0], out[1] = u64(len(a)), u64(n)
        out[2], out[3], out[4] = u64(t.size), u64(len(t.buffer)), u64(t.ndim)
        for axis in range(t.ndim):
            out[5 + 2 * axis] = u64(t.shape[axis])
            out[6 + 2 * axis] = u64(t.stride(axis))


def run_text(source, name, abi, address_type):
    """The output of a launch of CUDA text on the host."""
    launch = LAUNCHES[name]()
    arrays = {key for key, value in launch.arguments.items() if isinstance(value, np.ndarray)}
    options = {"abi": abi, "address_type": address_type, "readonly": arrays - {launch.output}}
    kernel = RawKernel(source, name, launch.signature, **options)
    kernel.launch(launch.cube_count, launch.cube_dim, *launch.arguments.values())
    return launch.arguments[launch.output]


@pytest.mark.parametrize("address_type", AddressType, ids=str)
@pytest.mark.parametrize("abi", ["0.10", "0.11"])
@pytest.mark.parametrize("name", LAUNCHES)
def test_upstreams_kernel_and_ours_compute_the_same(name, abi, address_type):
    launch = LAUNCHES[name]()
    kernel = cube(address_type=address_type)(globals()[name])
    kernel.launch(launch.cube_count, launch.cube_dim, *launch.arguments.values())
    np.testing.assert_array_equal(launch.arguments[launch.output], launch.expected, strict=True)

    request = {"dialect": "cuda", "address_type": str(address_type), "cube_dim": launch.cube_dim}
    theirs = ask("kernel", {"name": name, "abi": abi, **request})
    ours = str(kernel.emit("cuda", launch.cube_dim, abi=abi))
    for source in (theirs, ours):
        result = run_text(source, name, abi, address_type)
        np.testing.assert_array_equal(result, launch.expected, strict=True)
