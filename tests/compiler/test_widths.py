"""In random kernels whose results all reach 64 bits, `isize` and untyped floats are Python's."""

import runpy
from random import Random

import numpy as np
import pytest

from cubecl import Array, CompileError, Comptime, cube, f32, f64, i64, isize

HELPER = """
@cube
def pick(c, p, q):
    if c % 2:
        return p, q
    return q, p
"""


def random_function(random, name, is_float):
    """No float depends on a product that could fuse with a sum, and no integer passes 2**62."""
    names = ["p", "q", "r"]

    def value():
        x, y, z = random.choices(names, k=3)
        if is_float:
            options = [f"{x} + {y} / 7", f"-{x} - 0.1", f"i / 3.0 + {x}", f"abs({x}) / (0.3 + i)"]
        else:
            options = [f"{x} % 1000003 * ({y} % 99991)", f"({x} % 77777 << 21) - {y}", f"-{x} // 3"]
        return random.choice([*options, f"min({x}, {y})", f"({x} if {y} < {z} else {y})"])

    def statements(depth):
        for _ in range(random.randint(2, 3)):
            x, y = random.sample(names, 2)
            kind = random.randrange(6 if depth < 3 else 4)
            yield (
                "    " * depth
                + [
                    f"{x} = {value()}",
                    f"{x} += {value()}",
                    f"{x}, {y} = pick(i, {value()}, {value()})",
                    f"{x}, {y} = {y}, {value()}",
                    f"if i % {random.randint(2, 4)}:",
                    "for _ in range(i % 3):",
                ][kind]
            )
            if kind > 3:
                yield from statements(depth + 1)

    start = "i * 0.1, 0.7, i / 9.0" if is_float else "i * i, i + 7, i << 19"
    body = [f"    p, q, r = {start}", *statements(1), *statements(1), "    return p, q, r"]
    return "\n".join(["@cube", f"def {name}(i):", *body, ""])


@pytest.mark.parametrize("ty", [i64, f64], ids=str)
def test_what_reaches_64_bits_is_computed_in_them(ty, tmp_path):
    random, names = Random(0), [f"case_{number}" for number in range(25)]
    text = HELPER + "".join(random_function(random, name, ty is f64) for name in names)
    modules = []
    for stem, preamble in (("kernels", "from cubecl import cube"), ("plain", "cube = lambda f: f")):
        (tmp_path / f"{stem}.py").write_text(preamble + text)
        modules.append(runpy.run_path(str(tmp_path / f"{stem}.py")))
    kernels, plain = (tuple(module[name] for name in names) for module in modules)

    @cube
    def run(out: Array[ty], i: isize):
        for row, function in enumerate(kernels):
            out[3 * row], out[3 * row + 1], out[3 * row + 2] = function(i)

    for i in range(60_000, 60_012):
        out = np.zeros((len(names), 3), f"{ty.name[0]}8")
        run.launch(1, 1, out.ravel(), i)
        assert out.tolist() == [list(function(i)) for function in plain]


@cube
def scaled(x: Array[f32], y: Array[f64], i: isize, scale: Comptime[float]):
    x[i + 1] = i * scale
    y[0] = i


def test_what_reaches_no_64_bits_keeps_32():
    text = str(scaled.specialize(scale=0.1).emit("cuda", 1))
    body = text[text.index("__global__") :].partition("{")[2]
    assert "0.1f" in body
    assert "int64" not in body
    with pytest.raises(CompileError, match="out of range for f32"):
        scaled.specialize(scale=1e300).emit("cuda", 1)
