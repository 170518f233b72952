import pytest

from cubecl._backends.cpu import toolchain


@pytest.fixture(autouse=True)
def four_lanes(monkeypatch):
    """The text is short, and the same on every host. A cube of 4 units is one gang."""
    monkeypatch.setattr(toolchain, "register_bytes", lambda: 16)
