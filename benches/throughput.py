"""Five kernels of examples/ on large arrays. All contenders work on the same memory."""

import numpy as np
import torch

import examples.gelu
import examples.reduction
import examples.saxpy
import examples.softmax
import examples.tiled_matmul
from benches.measure import expression, race
from benches.peers import for_numba, for_taichi, for_warp
from benches.results import OURS, Row, faster, fastest_peer, within

UNCHECKED = f"{OURS}, unchecked"


def _normal(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def _elements(settings):
    return 2**16 if settings.quick else 2**24


def _launches(kernel, cube_count, cube_dim, *arguments):
    return {
        OURS: lambda: kernel.launch(cube_count, cube_dim, *arguments),
        UNCHECKED: lambda: kernel.launch_unchecked(cube_count, cube_dim, *arguments),
    }


def _peers(name, *arguments):
    return {
        "Numba": lambda: getattr(for_numba, name)(*arguments),
        "Taichi": lambda: getattr(for_taichi, name)(*arguments),
        "Warp, 1 thread": getattr(for_warp, name)(*arguments),
    }


def _fills(out, expected, start=np.nan, **tolerance):
    def check(once):
        out[...] = start
        once()
        np.testing.assert_allclose(out, expected, **tolerance)

    return check


def _race(settings, works, check):
    contenders = {name: expression("work()", work=work) for name, work in works.items()}
    return race(settings, contenders, check, rounds=20, turn=0.08)


def _row(work, times, *targets):
    return Row(work, times, [*targets, within(times, UNCHECKED, 1.1)])


def saxpy(settings):
    size, dim = _elements(settings), examples.saxpy.DIM
    a, x, y = 0.5, _normal(size), _normal(size, seed=1)
    tx, ty = torch.from_numpy(x), torch.from_numpy(y)
    works = {
        **_launches(examples.saxpy.saxpy, size // dim, dim, a, x, y),
        "torch": lambda: ty.add_(tx, alpha=a),
        **_peers("saxpy", np.float32(a), x, y),
    }
    times = _race(settings, works, _fills(y, y + a * x, start=y.copy(), atol=1e-6))
    yield _row(f"saxpy: {size:,} floats", times, within(times, fastest_peer(times), 1.1))


def gelu(settings):
    size, dim = _elements(settings), examples.gelu.DIM
    x, y = _normal(size), np.empty(size, np.float32)
    tx, ty = torch.from_numpy(x), torch.from_numpy(y)
    works = {
        **_launches(examples.gelu.gelu, size // dim, dim, x, y),
        "torch": lambda: torch.ops.aten.gelu.out(tx, approximate="tanh", out=ty),
        **_peers("gelu", x, y),
    }
    times = _race(settings, works, _fills(y, examples.gelu.reference(x), atol=2e-6))
    targets = faster(times, "torch"), faster(times, "Numba", 10)
    yield _row(f"tanh GELU: {size:,} floats", times, *targets)


def softmax(settings):
    rows, columns = 64 if settings.quick else 4096, 1024
    x, y = _normal((rows, columns)), np.empty((rows, columns), np.float32)
    tx, ty = torch.from_numpy(x), torch.from_numpy(y)
    works = {
        **_launches(examples.softmax.softmax, rows, examples.softmax.DIM, x, y),
        "torch": lambda: torch.softmax(tx, 1, out=ty),
        **_peers("softmax", x, y),
    }
    times = _race(settings, works, _fills(y, examples.softmax.reference(x), rtol=1e-5))
    work = f"Row softmax: {rows} x {columns}, a cube per row, shared memory"
    yield _row(work, times, faster(times, "Numba", 2))


def reduction(settings):
    size, kernel = _elements(settings), examples.reduction.reduction
    x = _normal(size)
    works = {
        OURS: lambda: examples.reduction.total(x, kernel.launch),
        UNCHECKED: lambda: examples.reduction.total(x, kernel.launch_unchecked),
        "torch": torch.from_numpy(x).sum,
        **_peers("total", x),
    }

    def check(once):
        expected = x.sum(dtype=np.float64)
        np.testing.assert_allclose(float(once()), expected, atol=1e-4 * np.sqrt(size))

    times = _race(settings, works, check)
    work = f"Tree reduction: {size:,} floats to one, with barriers"
    yield _row(work, times, within(times, "torch", 1.5))


def matmul(settings):
    size, example = 64 if settings.quick else 512, examples.tiled_matmul
    a, b, c = (_normal((size, size), seed) for seed in range(3))
    ta, tb, tc = map(torch.from_numpy, (a, b, c))
    works = {
        **_launches(example.tiled_matmul, (size // example.TILE,) * 2, example.DIM, a, b, c),
        "torch, by BLAS": lambda: torch.mm(ta, tb, out=tc),
        **_peers("matmul", a, b, c),
    }
    times = _race(settings, works, _fills(c, a @ b, atol=1e-3))
    work = f"Tiled matmul: {size} x {size}, 16 x 16 tiles, with barriers"
    yield _row(work, times, faster(times, "Numba"))
