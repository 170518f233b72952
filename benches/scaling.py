"""Growth: ten times the arguments, the elements, the kernel's length, and its barriers."""

import itertools
import textwrap

import numpy as np

from benches.measure import expression, race
from benches.native import load_module
from benches.results import linear
from cubecl import (
    ABSOLUTE_POS,
    CUBE_DIM,
    UNIT_POS,
    Array,
    Comptime,
    Tensor,
    cube,
    f32,
    shared_array,
    sync_cube,
    unroll,
)
from cubecl.abi import Packer
from examples import gelu

DIM = 256


def _kernel(settings, name, parameters, body):
    """A generated kernel. It is written to a file, as its source must be there to read."""
    path = settings.scratch / f"{name}.py"
    head = f"from cubecl import *\n@cube\ndef {name}({', '.join(parameters)}):\n"
    path.write_text(head + textwrap.indent("\n".join(body), "    "), encoding="utf-8")
    return getattr(load_module(path), name)


def _race(settings, contenders, **options):
    """Here the sizes have different results, so each gives what it got and what was expected."""

    def check(once):
        np.testing.assert_allclose(*once(), atol=2e-6)

    return race(settings, contenders, check, **options)


def _checked(contender, result, expected):
    """`result(what the work gave)` is to equal `expected`."""
    return contender._replace(once=lambda: (result(contender.once()), expected))


def _taken(y):
    """A `result` that leaves nothing in `y` for the next check to find."""

    def result(_):
        copy = y.copy()
        y.fill(np.nan)
        return copy

    return result


def arguments(settings):
    launches, packs = {}, {}
    for count in (6, 60):
        label = f"{count} tensors"
        out, *inputs = (np.full((1, 1), k, np.float32) for k in range(count))
        names = [f"x{k}" for k in range(len(inputs))]
        parameters = [f"{name}: Tensor[f32]" for name in ("out", *names)]
        body = [f"out[0, 0] = {' + '.join(f'{name}[0, 0]' for name in names)}"]
        kernel = _kernel(settings, f"sum_of_{count}", parameters, body)
        given = (1, 1, out, *inputs)
        launch = expression("launch(*given)", launch=kernel.launch, given=given)
        launches[label] = _checked(launch, lambda _, out=out: out, sum(inputs))

        packer = Packer([Tensor[f32]] * count)
        given = tuple(np.empty((k + 1, 2), np.float32) for k in range(count))
        packs[label] = _checked(
            expression("pack(*given)", pack=packer.pack, given=given),
            lambda packed, packer=packer: [spec.shape for spec in packer.unpack(packed)],
            [array.shape for array in given],
        )
    yield linear("Ten times the arguments: launch", _race(settings, launches))
    yield linear("Ten times the arguments: Packer.pack", _race(settings, packs))


def elements(settings):
    contenders = {}
    smaller = 2**12 if settings.quick else 2**22
    for size in (smaller, 10 * smaller):
        x = np.random.default_rng(0).standard_normal(size, np.float32)
        y = np.empty_like(x)
        text = f"kernel.launch({size // gelu.DIM}, {gelu.DIM}, x, y)"
        launch = expression(text, kernel=gelu.gelu, x=x, y=y)
        contenders[f"{size:,} floats"] = _checked(launch, lambda _, y=y: y, gelu.reference(x))
    yield linear("Ten times the elements: GELU", _race(settings, contenders, rounds=10, turn=0.1))


def _long_kernel(settings, steps):
    """A kernel whose every step has a checked load and a branch, with its input and result."""
    x = np.random.default_rng(0).random(16 * DIM + steps, np.float32)
    v = x[: 16 * DIM]
    body = ["i = ABSOLUTE_POS", "v = x[i]"]
    for k in range(steps):
        body += [f"v = 0.5 * v + x[i + {k}]", "if v > 1.0:", "    v -= 1.0"]
        v = 0.5 * v + x[k : k + len(v)]
        v[v > 1] -= 1
    # Each value of `version` makes a kernel that no cache has seen.
    parameters = ["x: Array[f32]", "y: Array[f32]", "version: Comptime[int] = 0"]
    body.append("y[i] = min(v, 2 + version)")
    return _kernel(settings, f"steps_{steps}", parameters, body), x, v


def length(settings):
    emits, first_launches, launches = {}, {}, {}
    smaller = 3 if settings.quick else 30
    for steps in (smaller, 10 * smaller):
        label = f"{3 * steps} lines"
        kernel, x, expected = _long_kernel(settings, steps)
        y = np.empty_like(expected)
        names = {"kernel": kernel, "x": x, "y": y, "versions": itertools.count(1)}
        emit = expression(f"kernel.emit('cuda', {DIM})", kernel=kernel)
        emits[label] = _checked(emit, lambda source: str(source).count("0.5f"), steps)
        for contenders, version in ((first_launches, "next(versions)"), (launches, "1")):
            launch = expression(f"kernel.launch({len(y) // DIM}, {DIM}, x, y, {version})", **names)
            contenders[label] = _checked(launch, _taken(y), expected)
    work = "Ten times the kernel's length"
    yield linear(f"{work}: emit", _race(settings, emits, rounds=3))
    yield linear(f"{work}: first launch", _race(settings, first_launches, rounds=1, turn=0))
    yield linear(f"{work}: warm launch", _race(settings, launches))


@cube
def _smooth(x: Array[f32], y: Array[f32], pairs: Comptime[int], version: Comptime[int]):
    items = shared_array(f32, CUBE_DIM)
    v = x[ABSOLUTE_POS]
    for _ in unroll(range(pairs)):
        items[UNIT_POS] = v
        sync_cube()
        v = 0.5 * (v + items[(UNIT_POS + 1) % CUBE_DIM])
        sync_cube()
    y[ABSOLUTE_POS] = min(v, 2 + version)  # Each version is a kernel that no cache has seen.


def barriers(settings):
    contenders = {}
    for pairs in (2, 20) if settings.quick else (102, 1024):
        x = np.random.default_rng(0).random((4, DIM), np.float32)
        expected, y = x, np.full_like(x, np.nan)
        for _ in range(pairs):
            expected = 0.5 * (expected + np.roll(expected, -1, axis=1))
        text = f"kernel.launch({len(x)}, {DIM}, x, y, {pairs}, next(versions))"
        launch = expression(text, kernel=_smooth, x=x, y=y, versions=itertools.count())
        contenders[f"{pairs:,} pairs"] = _checked(launch, _taken(y), expected)
    times = _race(settings, contenders, rounds=1, turn=0)
    yield linear("Ten times the unrolled barriers: first launch", times)
