"""`emit("rust")` through upstream: it compiles with no warning, and gives our results."""

import re
from functools import partial

import numpy as np
import pytest

from cubecl._runtime.kernel import Kernel
from cubecl.testing._upstream import Built, Job, Upstream
from tests.rust import control_kernels, words
from tests.rust.cases import CASES
from tests.support.suite import assert_same


@pytest.fixture(scope="module")
def built():
    jobs = {name: Job(it.kernel, it.cube_dim, it.address_type) for name, it in CASES.items()}
    jobs["talk"] = Job(control_kernels.talk, 2)
    results = dict(zip(jobs, Upstream("0.11.4").build(list(jobs.values())), strict=True))

    def kernel(name):
        result = results[name]
        assert isinstance(result, Built), f"{result.message}\n{result.rust}"
        assert not result.warnings, "\n".join(result.warnings)
        return partial(words.launch, result)

    return kernel


@pytest.mark.parametrize("name", CASES)
def test_upstream_gives_our_results(built, name):
    case = CASES[name]
    ours, theirs, untouched = case.arguments(), case.arguments(), case.arguments()
    kernel = Kernel(case.kernel._definition, case.address_type, case.kernel._bindings)
    kernel.launch(case.cube_count, case.cube_dim, *ours)
    built(name)(case.cube_count, case.cube_dim, *theirs)
    arrays = [n for n, argument in enumerate(ours) if isinstance(argument, np.ndarray)]
    assert any(ours[n].tobytes() != untouched[n].tobytes() for n in arrays)
    for n in arrays:
        found, expected = theirs[n], ours[n]
        if expected.dtype.names:  # The examples' structs have words of 32 bits.
            found, expected = found.view(np.float32), expected.view(np.float32)
        if case.tolerance:
            np.testing.assert_allclose(found, expected, case.tolerance, err_msg=f"argument {n}")
        else:
            assert_same(found, expected, f"argument {n}")


def test_printed_text_stays_text(built, capfd):
    x = np.array([0, 1.5], np.float32)
    built("talk")(1, 2, x, -(2**40) - 1)
    failure, text = capfd.readouterr().out.split("\n", 1)
    assert re.fullmatch(r"control_kernels.py:\d+: assertion failed: unit 00", failure)
    assert x.tolist() == [0, 9]
    assert text == (
        '100% "quoted" \\n {} %d größe\x1b\0*/ -1099511627777 1 True x=1.5! 4294967295\n'
        "no value%数数数数数数数 -inf -1\n"
        "   1.50|   -0x10000000001|37777777777|\n"
    )
