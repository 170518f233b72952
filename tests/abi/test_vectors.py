import pytest

from tests.support.upstream import assert_builders_match, assert_packer_matches, frozen


@pytest.mark.parametrize("abi", ["0.6", "0.7", "0.9", "0.10", "0.11"])
def test_builders_give_upstreams_frozen_answers(abi):
    cases = frozen(f"abi-{abi}")
    assert cases
    for case in cases:
        assert_builders_match(case, case["expect"])


@pytest.mark.parametrize("abi", ["0.6", "0.11"])
def test_packer_gives_what_upstreams_launcher_gave(abi):
    launches = frozen(f"launch-{abi}")
    assert launches
    for launch in launches:
        assert_packer_matches(launch, launch["expect"])
