"""The benchmarks' own judgement. Nothing here is timed, and no peer is needed."""

from collections import Counter

import numpy as np
import pytest

from benches import report
from benches.__main__ import BENCHMARKS, parse_arguments
from benches.measure import Contender, Settings, race
from benches.ordinary.case import assert_close
from benches.ordinary.targets import GROUP_OF, LEARNING, SCIENCE, judge, limit
from benches.results import OURS, Row, Timing, faster, fastest_peer, linear, none, within

TIMES = {OURS: 2e-7, "cubecl, unchecked": 1e-7, "slow": 7e-7, "quick": 1.5e-7}


def test_a_wrong_result_stops_the_race_and_is_named(tmp_path):
    def check(once):
        assert once() == 4

    contenders = {"right": Contender(lambda: 4, float), "wrong": Contender(lambda: 5, float)}
    with pytest.raises(AssertionError, match="came from wrong"):
        race(Settings(True, 1, tmp_path), contenders, check)


@pytest.mark.parametrize(
    ("target", "met"),
    [
        (faster(TIMES, "slow", 3), True),
        (faster(TIMES, "slow", 4), False),
        (faster(TIMES, "quick"), False),
        (within(TIMES, "quick", 1.5), True),
        (within(TIMES, "quick", 1.1), False),
        (linear("work", {"1": 1.0, "10": 11.0}).targets[0], True),
        (linear("work", {"1": 1.0, "10": 13.0}).targets[0], False),
        (none("growth", 0), True),
        (none("growth", 1), False),
    ],
)
def test_verdicts(target, met):
    assert target.met is met


def test_we_are_not_our_own_peer():
    assert fastest_peer(TIMES) == "quick"


def test_the_table_shows_a_miss():
    row = Row("Launch", {OURS: 2e-7, "slow": 1.5e-3}, [faster(TIMES, "slow", 4)])
    assert report.table([row]).splitlines()[-1] == (
        "| Launch | cubecl: 200 ns<br>slow: 1.50 ms (7,500.00x) "
        "| 4x as fast as slow | **missed**: 3.50x as fast |"
    )


def timings(group, usual, first_launch=1.0, **ratios):
    """A group's cases, each taking `usual` times as long as its peer unless `ratios` names it."""
    return [
        Timing(
            group.name,
            name,
            group.peer,
            1e-3 * ratios.get(name, usual),
            1e-3,
            limit(name),
            first_launch,
        )
        for name in group.cases
    ]


def test_the_fifty_cases_and_their_limits():
    assert Counter(map(limit, SCIENCE.cases)) == {3: 28}
    assert Counter(map(limit, LEARNING.cases)) == {3: 9, 4: 11, None: 2}
    assert len(GROUP_OF | BENCHMARKS) == 50 + len(BENCHMARKS), "two share a name"


@pytest.mark.parametrize(
    ("group", "usual", "others", "missed"),
    [
        (SCIENCE, 0.79, {}, []),
        (SCIENCE, 0.81, {}, ["Science, geometric mean: 28 cases"]),
        (SCIENCE, 0.5, {"spmv": 2.9}, []),
        (SCIENCE, 0.5, {"sum_planes": 3.1}, ["Science, worst of 28 held to 3x: sum_planes"]),
        (SCIENCE, 0.5, {"first_launch": 3.1}, ["Science, slowest cold first launch: mandelbrot"]),
        (LEARNING, 0.99, {}, []),
        (LEARNING, 1.01, {}, ["Learning, geometric mean: 22 cases"]),
        (LEARNING, 0.5, {"flash": 3.9, "rms_bwd": 3.9}, []),
        (LEARNING, 0.5, {"flash": 3.9, "rope": 3.1}, ["Learning, worst of 9 held to 3x: rope"]),
        (LEARNING, 0.5, {"flash": 4.1}, ["Learning, worst of 11 held to 4x: flash"]),
        (LEARNING, 0.5, {"emb_bwd_f16_cas": 50}, []),
        (LEARNING, 0.9, {"emb_bwd_f16_cas": 50}, ["Learning, geometric mean: 22 cases"]),
    ],
)
def test_a_group_is_judged(group, usual, others, missed):
    rows = judge(group, timings(group, usual, **others))
    assert [row.work for row in rows if not row.targets[0].met] == missed


def test_the_table_of_cases_shows_a_miss_and_the_worst():
    table = report.case_table(timings(LEARNING, 1, rope=3.5, flash=3.5, emb_bwd_f16_cas=9))
    assert "| `rope` | 3.50 ms | 1.00 ms | **3.50** | 3 | 1.00 s |" in table
    assert "| `flash` | 3.50 ms | 1.00 ms | 3.50 | 4 | 1.00 s |" in table
    assert "| `emb_bwd_f16_cas` | 9.00 ms | 1.00 ms | 9.00 | none | 1.00 s |" in table
    assert "mean is 1.24, and the worst is 9.00, for `emb_bwd_f16_cas`" in table


def test_results_may_differ_by_the_tolerance_or_in_a_few_items():
    assert_close([1.5, 100], [1, 100], tolerance=0.01)
    assert_close([1, 2, 3, 0], [1, 2, 3, 4], tolerance=0, misses=0.25)


@pytest.mark.parametrize(
    ("got", "expected"),
    [([3, 100], [1, 100]), ([np.nan, 100], [1, 100]), ([1], [1, 1]), ([0, 0], [0, 0])],
)
def test_results_that_are_refused(got, expected):
    with pytest.raises(AssertionError):
        assert_close(got, expected, tolerance=0.01)


def test_a_run_without_ispc_fails_at_once(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.argv", ["benches", "science", "topk"])
    assert parse_arguments().only == ["science", "topk"]
    monkeypatch.setattr("sys.argv", ["benches", "--quick"])
    with pytest.raises(SystemExit):
        parse_arguments()
    assert "ispc is not on PATH" in capsys.readouterr().err
