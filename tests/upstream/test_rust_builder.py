"""The builder that has upstream compile a batch of kernels."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from cubecl import Array, bool_, cube, f32
from cubecl.testing._upstream import Built, Job, Upstream, batch

HEAD = "use cubecl::prelude::*;\n#[cube(launch)]\npub fn double(x: &[f32], y: &mut [f32])"


@cube
def double(x: Array[f32], y: Array[f32]):
    y[0] = 2 * x[0]


@cube
def refused(flag: bool_):
    pass


@pytest.fixture(scope="module")
def upstream():
    return Upstream("0.11.4")


def written(body):
    return Job(double, 1, rust=f"{HEAD} {{ {body} }}")


def result_of(built):
    assert isinstance(built, Built), built.message
    x, y = np.full(1, 4, np.float32), np.zeros(1, np.float32)
    x.flags.writeable = False
    built.kernel.launch(1, 1, x, y=y)
    return y[0]


def test_each_failure_is_its_own_kernel_s(upstream, monkeypatch):
    monkeypatch.setattr(batch, "UPSTREAM_SECONDS", 5)
    failing = {
        ("emit", "scalar parameters of bool"): Job(refused, 1),
        ("rustc", "cannot find value `z`"): written("y[0] = z;"),
        ("rustc", "unclosed delimiter"): written("y[0] = (x[0];  {"),
        ("rustc", "takes 1 argument"): Job(double, 1, rust=HEAD.partition("(x")[0] + "() {}"),
        ("upstream", "on purpose"): written('comptime!(assert!(false, "on purpose"));'),
        ("upstream", "exit status -6"): written("comptime!(if true { std::process::abort() });"),
        ("timeout", "over 5 s"): written("comptime!(while true { std::thread::park() });"),
    }
    unused = written("let unused = x[0]; y[0] = 3.0;")
    first, *failures, last = upstream.build([Job(double, 1), *failing.values(), unused])
    for (stage, message), failure in zip(failing, failures, strict=True):
        assert failure.stage == stage
        assert message in failure.message
    assert (result_of(first), first.warnings) == (8, ())
    assert "unused variable" in last.warnings[0]
    assert result_of(first.with_cuda(re.sub(r"(v\d+) \* (v\d+)", r"\1 + \2", first.cuda))) == 6


def test_two_builders_can_work_at_once():
    def build(number):
        return Upstream("0.11.4").build([written(f"y[0] = x[0] + {number}.0;")])[0]

    with ThreadPoolExecutor(2) as pool:
        assert list(map(result_of, pool.map(build, (1, 2)))) == [5, 6]


def test_all_of_upstream_s_crates_are_of_the_release(upstream):
    lock = Path(upstream.prepare().directory, "Cargo.lock").read_text()
    versions = dict(re.findall(r'name = "(cubecl[\w-]*)"\nversion = "(.*)"', lock))
    assert {"cubecl-core", "cubecl-macros", "cubecl-opt"} < versions.keys()
    assert set(versions.values()) == {"0.11.4"}
