"""The Cargo project that builds one release of upstream, and the harness over it."""

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from cubecl._errors import ToolchainError
from cubecl._runtime import cache

RELEASES = ("0.11.0", "0.11.1", "0.11.2", "0.11.3", "0.11.4", "0.12.0-pre.1")

# Each asks for the others with a caret, so any that is not pinned would be of a later release.
_INDIRECT = "common environment ir macros macros-internal monitoring opt runtime zspace"
_MANIFEST = """\
[package]
name = "harness"
version = "0.0.0"
edition = "2024"
rust-version = "1.95"

[workspace]

[lib]
path = "harness.rs"

[profile.dev]
debug = false
incremental = false

[dependencies]
half = "2"
cubecl = {{ package = "cubecl-core", {pin}, features = ["std"] }}
cubecl-cpp = {{ {pin}, features = ["std"] }}
"""
# By their own names, the libraries that a batch uses, and what it calls them.
_EXTERNS = {"cubecl_core": "cubecl", "half": "half", "harness": "harness"}
_SHOWN_LINES = 40


class Libraries(NamedTuple):
    """What rustc needs to compile against a release. rustup picks its toolchain by `directory`."""

    directory: Path
    flags: list[str]


def build_libraries(release: str) -> Libraries:
    """Build a release, unless cargo finds it built. Other processes that ask meanwhile wait."""
    try:
        directory = Path(cache.build_directory(f"upstream-{release}"))
        with cache.locked(["upstream", release], ".lock"):
            _update(directory / "Cargo.toml", _manifest(release))
            _update(directory / "harness.rs", Path(__file__).with_name("harness.rs").read_text())
            messages = _cargo_build(directory, release)
    except OSError as error:
        raise ToolchainError(
            f"cannot write the Cargo project for upstream {release} ({error}). "
            "Set CUBECL_CACHE_DIR to a writable directory."
        ) from error
    files = {
        message["target"]["name"]: Path(name)
        for message in map(json.loads, messages.splitlines())
        if message["reason"] == "compiler-artifact"
        for name in message["filenames"]
        if name.endswith(".rmeta")
    }
    # Only the path of the metadata is sure to have a hash in it, which keeps apart the projects
    # that share a target directory.
    flags = [f"--extern={alias}={files[n].with_suffix('.rlib')}" for n, alias in _EXTERNS.items()]
    return Libraries(directory, [*flags, f"-Ldependency={files['harness'].parent}"])


def _manifest(release: str) -> str:
    pin = f'version = "={release}", default-features = false'
    indirect = "".join(f"cubecl-{name} = {{ {pin} }}\n" for name in _INDIRECT.split())
    return _MANIFEST.format(pin=pin) + indirect


def _update(path: Path, text: str) -> None:
    """Write a file only if it differs, as cargo goes by its time."""
    if not path.exists() or path.read_bytes() != text.encode():
        path.write_text(text)


def _cargo_build(directory: Path, release: str) -> str:
    target = os.environ.get("CARGO_TARGET_DIR") or directory / "target"
    command = ["cargo", "build", "--message-format=json-render-diagnostics"]
    command.append(f"--target-dir={os.path.abspath(target)}")
    try:
        done = subprocess.run(
            command, cwd=directory, capture_output=True, encoding="utf-8", errors="replace"
        )
    except OSError as error:
        raise ToolchainError(
            f"building with upstream needs cargo, of Rust 1.95 or later, on the PATH ({error})"
        ) from None
    if done.returncode:
        report = "\n".join(done.stderr.splitlines()[-_SHOWN_LINES:])
        raise ToolchainError(f"cargo cannot build upstream {release} in {directory}:\n{report}")
    return done.stdout
