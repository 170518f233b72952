"""Builds the oracle crate, and puts questions to it."""

import atexit
import functools
import json
import os
import subprocess
from pathlib import Path

# Generated cases per format. The other comparisons take a share of this.
CASES = int(os.environ.get("CUBECL_ORACLE_CASES", "10000"))


@functools.cache
def programs():
    """The crate's executables, by name."""
    manifest = Path(__file__).with_name("Cargo.toml")
    command = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics"]
    built = subprocess.check_output([*command, f"--manifest-path={manifest}"], text=True)
    paths = filter(None, (json.loads(line).get("executable") for line in built.splitlines()))
    return {Path(path).name: path for path in paths}


@functools.cache
def process(name):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    oracle = subprocess.Popen([programs()[name]], text=True, **pipes)
    atexit.register(oracle.communicate)
    return oracle


def ask(kind, request):
    """Upstream's answer to a request of one of the kinds that `src/main.rs` lists."""
    oracle = process("oracle12" if request.get("abi") == "0.12" else "oracle")
    print(json.dumps({kind: request}), file=oracle.stdin, flush=True)
    reply = json.loads(oracle.stdout.readline())
    assert "ok" in reply, reply
    return reply["ok"]
