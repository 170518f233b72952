import pytest

from tests.support.upstream import assert_type_matches, frozen


@pytest.mark.parametrize(("release", "least"), [("0.11", 100), ("0.12", 5)])
def test_frozen_types_print_parse_and_answer_as_upstreams(release, least):
    cases = frozen(f"types-{release}")
    assert len(cases) >= least
    for case in cases:
        assert_type_matches(case, case["expect"])
