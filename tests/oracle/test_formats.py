import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.oracle import strategies
from tests.oracle.client import CASES, ask
from tests.support.upstream import assert_builders_match, assert_packer_matches


@pytest.mark.parametrize("release", ["0.7", "0.9", "0.10", "0.11"])
@settings(max_examples=CASES)
@given(data=st.data())
def test_launches_pack_alike_through_the_builders_and_the_packer(release, data):
    launch = data.draw(strategies.launches(release))
    case = strategies.builder_case_of(launch)
    expect = ask("pack", case)
    assert_builders_match(case, expect)
    assert_packer_matches(launch, ask("launch", launch) if release == "0.11" else expect)


@settings(max_examples=CASES // 10)
@given(strategies.launches("0.6"))
def test_the_packer_counts_an_arrays_len_as_the_launcher_of_0_6_does(launch):
    assert_packer_matches(launch, ask("launch", launch))


@pytest.mark.parametrize("release", strategies.RELEASES)
@settings(max_examples=CASES // 10)
@given(data=st.data())
def test_builders_pack_any_slot_values_alike(release, data):
    case = data.draw(strategies.builder_cases(release))
    assert_builders_match(case, ask("pack", case))
