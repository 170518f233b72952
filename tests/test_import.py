"""The package imports no optional library unasked, and no compiler for a cached kernel."""

import os
import subprocess
import sys

# It notes every attempt, so that a library need not be installed to be noticed.
SCRIPT = """
import sys

attempts = set()


class Watcher:
    def find_spec(name, path, target=None):
        attempts.add(name.partition(".")[0])


sys.meta_path.insert(0, Watcher)

import numpy as np

from cubecl import ABSOLUTE_POS, Array, Tensor, abi, cmma, cpp, cube, cuda, f16, f32, math, types


@cube
def scale(a: f32, x: Array[f16], y: Tensor[f32]):
    y[ABSOLUTE_POS] = a * f32(x[ABSOLUTE_POS])


x, y = np.ones(4, np.float16), np.zeros(4, np.float32)
scale.launch(1, 4, 2.0, x, y)
assert (y == 2).all()
scale.emit("cuda", 4)
abi.Packer([f32, Array[f16], Tensor[f32]]).pack(2.0, x, y)
for wrong in ([1.0], x.astype(object), np.zeros(4, "V2")):
    try:
        scale.launch(1, 4, 2.0, wrong, y)
    except TypeError:
        pass
print(*attempts)
"""


def test_launching_imports_no_optional_library(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"CUBECL_CACHE_DIR": str(tmp_path / "cache")}
    for cache in ("cold", "warm"):
        command = [sys.executable, tmp_path / "script.py"]
        attempts = set(subprocess.check_output(command, env=environment, text=True).split())
        assert {"cubecl", "numpy"} <= attempts
        assert not attempts & {"cupy", "hypothesis", "jax", "ml_dtypes", "torch"}, cache


CACHED = """
import sys

import numpy as np

from cubecl import Array, cube, f32


@cube
def clear(x: Array[f32]):
    x[0] = 0.0


clear.launch(1, 1, np.ones(1, np.float32))
print(*sys.modules)
"""


def test_a_launch_from_the_cache_imports_no_pass_and_no_printer(tmp_path):
    (tmp_path / "script.py").write_text(CACHED)
    environment = os.environ | {"CUBECL_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, tmp_path / "script.py"]
    cold, warm = (subprocess.check_output(command, env=environment, text=True) for _ in range(2))
    for part in (".frontend.tracer", ".ir.nodes", ".passes", ".printer", "._backends.cpp"):
        assert part in cold
        assert part not in warm
