"""Each way to install the package runs the README's first example."""

import os
import sys
import zipfile

import pytest

from cubecl import __version__
from tests.support import pages

PACKAGE = pages.ROOT / "python" / "cubecl"

WITHOUT_A_COMPILER = """
import numpy as np

from cubecl import Array, ToolchainError, abi, cube, f32, types


@cube
def fill(x: Array[f32]):
    x[0] = 1


x = np.zeros(3, np.float32)
assert abi.Packer([Array[f32]]).pack(x).data.view(np.uint32).tolist() == [3, 3]
assert types.parse_type(types.VectorType(f32, 4).to_text()).size == 16
for dialect in ("cpu", "cuda", "hip", "metal"):
    assert "x[" in str(fill.emit(dialect, 1))
try:
    fill.launch(1, 1, x)
except ToolchainError as error:
    print(error)
"""


def run_the_readme(installed):
    example = pages.script(pages.blocks(pages.ROOT / "README.md")[:1])
    installed.run_script(example)
    # It launched, and not from the checkout.
    assert list(installed.directory.glob("**/cubecl/user-*/*.so"))
    where = installed.run_script("import cubecl; print(cubecl.__file__)")
    assert where.startswith(str(installed.directory))


def versions(installed):
    text = installed.run_script(
        "import platform, numpy; print(platform.python_version(), numpy.__version__)"
    )
    return [tuple(map(int, version.split(".")[:2])) for version in text.split()]


@pytest.mark.parametrize("numpy", [(1, 26), (2,)], ids=["numpy-1.26", "numpy-2"])
def test_the_wheel_on_python_3_11_with_no_rust(environment, wheel, numpy):
    installed = environment(os.environ.get("CUBECL_TEST_OLDEST_PYTHON", sys.executable))
    installed.install(wheel, f"numpy=={'.'.join(map(str, numpy))}.*")
    python_version, numpy_version = versions(installed)
    assert python_version == (3, 11), "set CUBECL_TEST_OLDEST_PYTHON to a Python 3.11"
    assert numpy_version[: len(numpy)] == numpy
    run_the_readme(installed)


def test_the_wheel_on_the_newest_python_with_no_rust(environment, wheel):
    python = os.environ.get("CUBECL_TEST_NEWEST_PYTHON")
    assert python, "set CUBECL_TEST_NEWEST_PYTHON to a Python 3.15 or later"
    installed = environment(python)
    installed.install(wheel)
    assert versions(installed)[0] >= (3, 15)
    run_the_readme(installed)


def test_the_sdist(environment, sdist, with_rust):
    installed = environment()
    installed.install(sdist, **with_rust)
    run_the_readme(installed)


def test_the_last_commit_through_git(environment, with_rust):
    installed = environment()
    installed.install(f"git+{pages.ROOT.as_uri()}", **with_rust)
    run_the_readme(installed)


def test_with_no_compiler_all_but_launching_works_and_the_extra_mends_that(environment, wheel):
    installed = environment(has_compiler=False)
    installed.install(wheel)
    assert "[compiler]" in installed.run_script(WITHOUT_A_COMPILER)
    installed.install(f"{wheel}[compiler]")
    run_the_readme(installed)


def test_the_command_and_the_extras_cuda_and_testing(environment, wheel):
    installed = environment()
    installed.install(f"{wheel}[cuda,testing]")
    rows = [line.split(maxsplit=1) for line in installed.run("cubecl", "doctor").splitlines()]
    assert ["cubecl", __version__] in rows
    assert any(row[0] == "NVRTC" and row[1].startswith("13.") for row in rows), rows

    magic = installed.run_script(
        "from cubecl import testing\n"
        "from cubecl._backends.cuda.toolchain import compile_cubin\n"
        "source = '#include <cuda/barrier>\\n#include <mma.h>\\n__global__ void k() {}'\n"
        "print(compile_cubin(source, 'k', 'sm_80')[1:4].decode())"
    )
    assert magic == "ELF\n"


def test_the_wheel_is_abi3_and_holds_the_package_and_the_licences_and_nothing_else(wheel):
    assert wheel.name.startswith(f"cubecl-{__version__}-cp311-abi3-")
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    metadata = {name for name in names if name.startswith(f"cubecl-{__version__}.dist-info/")}
    assert {"LICENSE-APACHE", "LICENSE-MIT"} <= {name.rpartition("/")[2] for name in metadata}
    patterns = ("**/*.py", "_backends/*/include/*", "cuda/_host/native/**/*", "testing/**/*.rs")
    sources = {
        f"cubecl/{path.relative_to(PACKAGE)}"
        for pattern in patterns
        for path in PACKAGE.glob(pattern)
        if path.is_file()
    }
    others = {"cubecl/py.typed", "cubecl/_core.pyi", "cubecl/_core.abi3.so"}
    assert names - metadata == sources | others
