import pytest

from tests.oracle import client

pytest.register_assert_rewrite("tests.support.upstream")


@pytest.fixture(scope="session", autouse=True)
def built():
    """Builds the crate once, so that a failure is reported once and not shrunk."""
    client.programs()
