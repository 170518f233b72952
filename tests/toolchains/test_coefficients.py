"""The headers' polynomials are the ones that tools/fit_polynomials.py fits."""

import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest

from cubecl._backends.cpp.helpers import helper_text
from tests.support.math_functions import FLOATS


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def test_the_constants_are_those_that_the_script_derives():
    path = Path(__file__).parents[2] / "tools" / "fit_polynomials.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    fits = [(fit, np.float32, ["expm1", "log1p", "erfc"], "metal") for fit in script.METAL.values()]
    for name, (_, *both) in script.CPU.items():
        section = [f"{name}_polynomial"]
        fits += [(fit, ty, section, "cpu") for fit, ty in zip(both, FLOATS, strict=True) if fit]
    for fit, ty, sections, dialect in fits:
        numbers = re.findall(r"-?\d+(?:\.\d+)?e-\d+|-?\d+\.\d+", helper_text(sections, dialect))
        windows = np.lib.stride_tricks.sliding_window_view(np.array(numbers, float), fit.terms)
        derived = script.solve(fit, ty)[0]
        assert np.isclose(windows, derived, rtol=1e-3, atol=0).all(1).any(), sections
