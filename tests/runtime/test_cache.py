import errno
import fcntl
import os
import resource
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from cubecl import ToolchainError
from cubecl._runtime import cache

NOBODY = 65534


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    path = tmp_path / "a caché; $HOME" / "größe"
    monkeypatch.setenv("CUBECL_CACHE_DIR", str(path))
    return path


class Builder:
    """Fetches entries whose content is their key, and remembers which it had to build."""

    def __init__(self, during=lambda: None):
        self.built = []
        self.during = during

    def __call__(self, key, load=Path.read_text):
        def build(path):
            self.built.append(key)
            path.write_text(key)
            self.during()

        return cache.fetch([key], ".bin", build, load)


def only(root, pattern):
    [path] = root.rglob(pattern)
    return path


def start(script):
    prelude = "import os, sys, time\nfrom pathlib import Path\nfrom cubecl._runtime import cache\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@contextmanager
def unprivileged(monkeypatch):
    """A cache directory, and a user that file permissions bind, as they do not bind root."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
            monkeypatch.setattr(tempfile, "tempdir", scratch)
            monkeypatch.setenv("CUBECL_CACHE_DIR", f"{scratch}/cache")
            yield Path(scratch, "cache")
    finally:
        os.seteuid(user)


def test_an_entry_is_built_once():
    fetch = Builder()
    assert [fetch(key) for key in ("a", "bb", "a", "bb")] == ["a", "bb", "a", "bb"]
    assert fetch.built == ["a", "bb"]


def test_keys_differ_by_their_parts_and_suffix():
    keys = [(["ab", "c"], ".x"), (["a", "bc"], ".x"), (["ab", "c"], ".y"), (["\udcff"], ".x")]
    for index, (key, suffix) in enumerate(keys):
        found = cache.fetch(key, suffix, lambda p, i=index: p.write_text(str(i)), Path.read_text)
        assert found == str(index)


@pytest.mark.parametrize("part", ["*.bin", "*.seal"])
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: path.write_bytes(path.read_bytes() + b"\0"),
        lambda path: path.write_bytes(b"\xff" + path.read_bytes()[1:]),
    ],
    ids=["missing", "empty", "truncated", "extended", "changed"],
)
def test_a_damaged_entry_is_rebuilt_and_never_loaded(root, part, damage):
    fetch, loaded = Builder(), []
    fetch("kernel")
    damage(only(root, part))
    for _ in range(2):
        fetch("kernel", lambda path: loaded.append(path.read_bytes()))
    assert loaded == [b"kernel"] * 2
    assert fetch.built == ["kernel"] * 2


def test_an_entry_under_another_name_is_rebuilt():
    fetch = Builder()
    first, second = (fetch(key, lambda path: path) for key in "ab")
    for suffix in (".bin", ".seal"):
        first.with_suffix(suffix).replace(second.with_suffix(suffix))
    assert fetch("b") == "b"


@pytest.mark.parametrize("moment", ["build", "os.replace"])
def test_a_killed_writer_leaves_nothing_that_loads(tmp_path, monkeypatch, moment):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with start(f"""
        def build(path): path.write_text("half")
        {moment} = lambda *_: os.kill(os.getpid(), 9)
        cache.fetch(["kernel"], ".bin", build, print)
    """) as writer:
        assert writer.wait() == -signal.SIGKILL
    assert Builder()("kernel") == "kernel"


def test_errors_of_build_and_load_reach_the_caller():
    def fail(*_):
        raise ToolchainError("no")

    with pytest.raises(ToolchainError, match="no"):
        Builder(fail)("kernel")
    assert cache.usage() == (0, 0)
    with pytest.raises(ToolchainError, match="no"):
        Builder()("kernel", fail)
    assert Builder(fail)("kernel") == "kernel"


def test_an_entry_evicted_just_before_its_load_is_rebuilt():
    fetch = Builder()
    fetch("kernel")

    def load(path):
        if len(fetch.built) == 1:
            cache.clear()
        return path.read_text()

    assert fetch("kernel", load) == "kernel"


def test_8_threads_build_each_entry_once():
    fetch, together = Builder(lambda: time.sleep(0.05)), threading.Barrier(8)

    def work(key):
        together.wait()
        return fetch(key)

    with ThreadPoolExecutor(8) as pool:
        assert "".join(pool.map(work, "aaaaabbc")) == "aaaaabbc"
    assert sorted(fetch.built) == ["a", "b", "c"]


def test_different_entries_build_at_the_same_time():
    both = threading.Barrier(2, timeout=30)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(Builder(both.wait), "ab")) == ["a", "b"]


def test_8_processes_build_an_entry_once():
    with start("""
        def build(path):
            os.write(1, b"built ")
            time.sleep(0.2)
            path.write_text("loaded ")
        for _ in range(3):
            os.fork()
        os.write(1, cache.fetch(["kernel"], ".bin", build, Path.read_bytes))
    """) as family:
        assert family.communicate(timeout=60)[0].split() == ["built"] + ["loaded"] * 8


def test_a_child_forked_during_a_build_does_not_keep_the_lock(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with start("""
        import signal
        def build(path):
            if os.fork():
                os.kill(os.getpid(), 9)
            signal.alarm(30)
            print(cache.fetch(["k"], ".bin", lambda p: p.write_text("child"), Path.read_text))
            sys.stdout.flush()
            os._exit(0)
        cache.fetch(["k"], ".bin", build, print)
    """) as parent:
        assert parent.communicate(timeout=60)[0] == "child\n"


def test_a_file_system_without_locks_still_caches(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", flock)
    fetch = Builder()
    assert fetch("a") + fetch("a") == "aa"
    assert fetch.built == ["a"]


def test_a_read_only_cache_serves_what_it_has_and_warns_once(monkeypatch):
    fetch = Builder()
    with unprivileged(monkeypatch) as root:
        fetch("old")
        for path in root.rglob("*"):
            path.chmod(0o500)
        assert fetch("old") == "old"
        with pytest.warns(RuntimeWarning, match="Permission denied.*CUBECL_CACHE_DIR") as caught:
            assert [fetch("a"), fetch("b")] == ["a", "b"]
    assert len(caught) == 1
    assert fetch.built == ["old", "a", "b"]


def test_a_cache_that_cannot_be_created_warns(root):
    root.parent.write_text("a file")
    with pytest.warns(RuntimeWarning, match="Not a directory"):
        assert Builder()("a") == "a"
    assert cache.usage() == (0, 0)


def test_a_user_without_a_home_gets_a_warning(monkeypatch):
    def user_cache_dir(_):
        raise RuntimeError("could not determine the home directory")

    monkeypatch.delenv("CUBECL_CACHE_DIR")
    monkeypatch.setattr("platformdirs.user_cache_dir", user_cache_dir)
    with pytest.warns(RuntimeWarning, match="home directory"):
        assert Builder()("a") == "a"


def test_a_full_cache_warns_once_and_keeps_no_fragment():
    """After each build, the kernel refuses to let any file grow past 500 bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    fetch = Builder(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1])))
    with pytest.warns(RuntimeWarning, match="File too large") as caught:
        for key in ("a" * 1000, "b" * 1000):
            try:
                found = fetch(key)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            assert found == key
    assert len(caught) == 1
    assert cache.usage() == (0, 0)


def test_a_missing_temporary_directory_names_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(ToolchainError, match="Set TMPDIR"):
        Builder()("a")


def test_the_cache_is_private_under_any_umask(root):
    umask = os.umask(0)
    try:
        Builder()("a")
    finally:
        os.umask(umask)
    assert [path.stat().st_mode & 0o77 for path in (root, *root.rglob("*"))] == [0] * 4


@pytest.mark.parametrize("flaw", ["group", "others", "link", "owner"])
def test_entries_that_another_user_could_have_written_are_not_loaded(root, monkeypatch, flaw):
    fetch = Builder()
    fetch("a")
    home = only(root, "user-*")
    if flaw == "link":
        home.symlink_to(home.rename(root / "elsewhere"))
    elif flaw == "owner":
        other = os.geteuid() + 1
        home.rename(root / f"user-{other}")
        monkeypatch.setattr(os, "geteuid", lambda: other)
    else:
        home.chmod(0o720 if flaw == "group" else 0o702)
    with pytest.warns(RuntimeWarning, match="only this user can write"):
        fetch("a")
    assert fetch.built == ["a", "a"]


@pytest.mark.parametrize("limit", ["MAX_ENTRIES", "MAX_BYTES"])
def test_the_least_recently_used_entries_are_evicted(root, monkeypatch, limit):
    fetch = Builder()
    for age, key in enumerate("abc"):
        binary = fetch(key, lambda path: path)
        for path in (binary, binary.with_suffix(".seal")):
            os.utime(path, (age, age))
    full = cache.usage()
    monkeypatch.setattr(cache, limit, full[limit == "MAX_BYTES"])
    for key in "adacd":
        fetch(key)
    assert cache.usage() == full
    fetch("b")
    assert "".join(fetch.built) == "abcdb"


@pytest.mark.parametrize(("limit", "size"), [("MAX_ENTRIES", 1), ("MAX_BYTES", 4096)])
def test_few_stores_list_the_cache_and_it_stays_near_its_limit(monkeypatch, limit, size):
    room, scans, scan = 128, [], cache._scan
    monkeypatch.setattr(cache, limit, room * size)
    monkeypatch.setattr(cache, "_scan", lambda: scans.append(scan()) or scans[-1])
    fetch = Builder()
    for key in range(2 * room):
        fetch(f"{key:{size}}")
    assert len(scans) < room / 2
    assert room < max(*map(len, scans), cache.usage()[0]) < room * 1.4


def test_an_entry_larger_than_the_cache_still_loads(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 10)
    assert Builder()("a" * 100) == "a" * 100
    assert cache.usage() == (0, 0)


def test_clear_removes_entries_and_nothing_else(root):
    cache.clear()
    assert not root.exists()
    Builder()("a")
    assert cache.usage() == (1, sum(path.stat().st_size for path in root.glob("*/*")))
    others = {root / "notes.txt", only(root, "user-*") / "notes.txt"}
    for path in others:
        path.write_text("mine")
    (root / cache.build_directory("upstream") / "library").write_text("large")
    cache.clear()
    assert {path for path in root.rglob("*") if path.is_file()} == others


def test_the_directory_is_the_chosen_one_or_the_platforms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUBECL_CACHE_DIR", "relative")
    assert cache.directory() == tmp_path / "relative"
    monkeypatch.setenv("CUBECL_CACHE_DIR", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert cache.directory() in (tmp_path / ".cache/cubecl", tmp_path / "Library/Caches/cubecl")
