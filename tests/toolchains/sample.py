"""A pytest plug-in that runs a sample of the tests, on kernels that are built in another way."""

import pytest

from cubecl._backends.cpu import toolchain
from cubecl._runtime.kernel import Kernel
from tests.toolchains.emulator import Emulator


def pytest_addoption(parser):
    parser.addoption("--sample", default="0:1", help="FIRST:STEP, of the tests that are collected")
    parser.addoption("--register-bytes", type=int, help="the width that kernels are written for")
    parser.addoption("--aarch64", action="store_true", help="run the kernels under QEMU")


def pytest_collection_modifyitems(config, items):
    first, step = map(int, config.getoption("sample").split(":"))
    items[:] = items[first::step]


@pytest.fixture(scope="session", autouse=True)
def other_build(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if width := request.config.getoption("register_bytes"):
            patch.setattr(toolchain, "register_bytes", lambda: width)
        if not request.config.getoption("aarch64"):
            yield
            return
        emulator = Emulator(tmp_path_factory.mktemp("aarch64"))
        patch.setattr(toolchain, "load_library", emulator.load_library)
        for name in ("launch", "launch_unchecked"):
            patch.setattr(Kernel, name, emulator.launching(getattr(Kernel, name)))
        yield
        assert emulator.runs
