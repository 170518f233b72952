"""A choice is dropped if it computes something else than the first, and kept if it rounds."""

import warnings

import ml_dtypes
import numpy as np
import pytest

from cubecl import autotune
from tests.support.tuning import add, outcomes

NAN, INF = float("nan"), float("inf")


def test_a_wrong_choice_is_dropped_though_it_is_the_fastest(clock):
    @autotune(units=[4096, 128, 32, 256])
    def work(x, *, units):
        clock.spend(units)
        add.launch(1, units, 1.0, x)

    with pytest.warns(RuntimeWarning) as caught:
        work(x := np.zeros(100, np.float32))
    (warning,) = caught
    assert str(warning.message) == (
        "work: units=32 is dropped, as its output differs from that of units=128: "
        "argument 'x' has 0.0 at [32], not 1.0"
    )
    assert warning.filename == __file__
    assert [seconds for _, seconds in work.trials] == [None, 128, None, 256]
    assert (x == 1).all()


def test_an_array_that_is_no_argument_is_compared_however_it_is_written():
    out = np.zeros(64, np.float32)

    @autotune(parts=[1, 2, 0])
    def work(*, parts):
        for part in np.split(out, parts) if parts else ():
            add.launch(1, 64, 1.0, part)

    with pytest.warns(RuntimeWarning, match="parts=0 .* besides its arguments has 0.0 at"):
        work()
    assert outcomes(work) == [True, True, False]


@pytest.mark.parametrize("take", [lambda it: it, lambda it: it[:]], ids=["owner", "view"])
def test_scratch_space_may_differ(take):
    @autotune(amount=[1.0, 2.0])
    def work(*, amount):
        add.launch(1, 32, amount, take(np.zeros(8, np.float32)))

    work()
    assert outcomes(work) == [True, True]


def agree(first, second):
    """Whether a choice that returns the second is kept beside one that returns the first."""

    @autotune(which=[0, 1])
    def work(*, which):
        return (first, second)[which]

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work()
    assert outcomes(work) == [True, not caught]
    return not caught


@pytest.mark.parametrize(
    ("dtype", "first", "second", "expected"),
    [
        (np.float32, [1, 2], [1.00001, 2], True),
        (np.float32, [1, 2], [1.01, 2], False),
        (np.float64, [1, 2], [1 + 1e-12, 2], True),
        (np.float64, [1, 2], [1.00001, 2], False),
        (np.float16, [1, 2], [1.002, 2], True),
        (np.float16, [1, 2], [1.2, 2], False),
        (ml_dtypes.bfloat16, [1, 2], [1.01, 2], True),
        (ml_dtypes.bfloat16, [1, 2], [1.5, 2], False),
        (ml_dtypes.float8_e4m3fn, [1, 2], [1.125, 2], True),
        (ml_dtypes.float8_e5m2, [1, 2], [-1, 2], False),
        (np.complex64, [1j], [1.00001j], True),
        (np.complex64, [1j], [-1j], False),
        (np.float32, [1e-20, 2e-20], [2e-20, 2e-20], False),
        (np.float32, [100, 90, 1e-5], [100, 90, -1e-5], True),
        (np.float32, [3e38] + [1] * 20, [3e38] + [1] * 19 + [2], False),
        (np.float32, [NAN, INF, 0.0], [-NAN, INF, -0.0], True),
        (np.float32, [NAN], [1], False),
        (np.float32, [1], [NAN], False),
        (np.float32, [INF], [-INF], False),
        (np.float32, [3e38], [-3e38], False),
        (np.int64, [2**60], [2**60 + 1], False),
        (np.bool_, [True], [False], False),
    ],
)
def test_what_counts_as_rounding(dtype, first, second, expected):
    assert agree(np.array(first, dtype), np.array(second, dtype)) == expected


def test_another_order_of_summing_is_rounding():
    a, b = np.random.default_rng(0).standard_normal((2, 64, 4096), np.float32)
    one_by_one = sum(np.outer(a[:, k], b[:, k]) for k in range(4096))
    assert (one_by_one != a @ b.T).any()
    assert agree(a @ b.T, one_by_one)


ONES = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (ONES, np.asfortranarray(ONES), True),
        (ONES, np.broadcast_to(np.float32(1), (2, 3)), True),
        (ONES, ONES.T, False),
        (ONES, ONES.astype(np.float64), False),
        (ONES, None, False),
        (None, ONES, False),
        ((ONES, {"y": ONES}), (ONES, {"y": ONES + 1}), False),
        (np.float32(1), np.float32(1.00001), True),
        (np.float32(1), np.float32(2), False),
        ((ONES, 16), (ONES, 32), True),
    ],
)
def test_what_is_compared_of_a_result(first, second, expected):
    assert agree(first, second) == expected


@pytest.mark.parametrize(
    ("second", "expected"), [((1, 1.00001), True), ((1, 1.1), False), ((2, 1), False)]
)
def test_structs_are_compared_by_field_and_not_by_their_padding(second, expected):
    dtype = np.dtype([("tag", "u1"), ("value", "f4")], align=True)
    arrays = [np.full(8, padding, np.uint8).view(dtype) for padding in (0, 255)]
    arrays[0]["tag"], arrays[0]["value"] = 1, 1
    arrays[1]["tag"], arrays[1]["value"] = second
    assert agree(*arrays) == expected
