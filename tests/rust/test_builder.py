"""What the builder of upstream's kernels says before it needs cargo."""

import pytest

from cubecl import Array, ToolchainError, cube, f32
from cubecl.testing._upstream import Job, Upstream


@cube
def clear(x: Array[f32]):
    x[0] = 0


@pytest.mark.parametrize("release", ["0.10.0", "0.11", '0.11.4"\n[patch]'])
def test_another_release_is_refused(release):
    with pytest.raises(ValueError, match=r"0\.11\.4.*0\.12\.0-pre\.1"):
        Upstream(release)


def test_cargo_is_named_when_it_is_missing(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolchainError, match="needs cargo"):
        Upstream("0.11.4").build([Job(clear, 1)])


def test_a_cache_that_cannot_be_written_is_named(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CUBECL_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(ToolchainError, match="CUBECL_CACHE_DIR"):
        Upstream("0.11.4").prepare()
