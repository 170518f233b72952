"""As much of `make test-gpu` as the stand-in can run, so that it works when it meets a device."""

import subprocess
import sys
from pathlib import Path


def over_the_stand_in(*command):
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.cuda_driver", *command],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_device_tests_that_need_no_other_library_pass():
    # Each of upstream's kernels costs a compile, so two stand for them all.
    chosen = [
        "--ignore=tests/gpu/test_libraries.py",
        "-k",
        "not upstream or strided or (mixed and u32)",
    ]
    over_the_stand_in("pytest", "-q", "tests/gpu", *chosen)


def test_the_benchmark_runs_and_its_results_are_right():
    report = over_the_stand_in("benches.gpu", "--quick", "--no-peers")
    assert "launch, DeviceArray" in report
    assert "of a copy" in report
