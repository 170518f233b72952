"""Kernels give the right results when other compilers build them, and for other processors."""

import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from cubecl._backends.cpu import toolchain
from cubecl.testing._programs.generator import generate
from tests.support.launch_check import check_launches
from tests.toolchains.emulator import Emulator

ROOT = Path(__file__).parents[2]
ZIG = shlex.join([sys.executable, "-m", "ziglang", "c++"])
BASELINE = "-march=x86-64" if os.uname().machine == "x86_64" else "-march=armv8-a"
# For each build: CXX, and the register width that the text is written for if not the target's.
BUILDS = {
    "zig": (ZIG, None),
    "aarch64": ("c++", 16),
    "baseline": (f"g++ {BASELINE}", None),
    "16-bytes-on-native": ("g++", 16),
    "32-bytes-on-native": ("clang++", 32),
    "32-bytes-on-baseline": (f"g++ {BASELINE}", 32),
    "64-bytes-on-baseline": (f"clang++ {BASELINE}", 64),
}
# Each build takes one test in so many, and no two take the same.
STEP = 29
SEEDS = 3


@pytest.fixture(params=BUILDS)
def build(request, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", BUILDS[request.param][0])
    monkeypatch.setenv("CUBECL_CACHE_DIR", str(tmp_path / "cache"))
    return request.param


def test_a_sample_of_the_suite(build):
    width, first = BUILDS[build][1], list(BUILDS).index(build) * (STEP // len(BUILDS))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p"]
    command += ["tests.toolchains.sample", f"--sample={first}:{STEP}", "tests/kernels"]
    command += [f"tests/cpu/test_{name}.py" for name in ("arithmetic", "idioms")]
    command += [f"--register-bytes={width}"] * bool(width) + ["--aarch64"] * (build == "aarch64")
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def test_random_programs(build, monkeypatch, tmp_path):
    if width := BUILDS[build][1]:
        monkeypatch.setattr(toolchain, "register_bytes", lambda: width)
    emulator = Emulator(tmp_path)
    if build == "aarch64":
        monkeypatch.setattr(toolchain, "load_library", emulator.load_library)
    first = list(BUILDS).index(build) * SEEDS
    for seed in range(first, first + SEEDS):
        program, launches = generate(seed)
        path = tmp_path / f"seed_{seed}.py"
        path.write_text(program.source)
        kernel = runpy.run_path(str(path))["kernel"]
        launch = emulator.launching(kernel.launch if program.checked else kernel.launch_unchecked)
        check_launches(launch, program.cube_count, program.cube_dim, launches, "plain")
    assert bool(emulator.runs) == (build == "aarch64")
