import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.oracle import strategies
from tests.oracle.client import CASES, ask
from tests.support.upstream import assert_type_matches


@pytest.mark.parametrize("release", ["0.11", "0.12"])
@settings(max_examples=CASES // 4)
@given(data=st.data())
def test_types_print_parse_and_answer_alike(release, data):
    question = data.draw(strategies.type_questions(release))
    assert_type_matches(question, ask("type", question))
