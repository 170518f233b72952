"""The `cubecl` command. It exits with 1 if it finds a difference, and with 2 on an error."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from cubecl import _core
from cubecl._cli import compare, emit, fuzz, system
from cubecl._errors import CubeclError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="cubecl", description="Inspect CubeCL launches, kernels and this installation."
    )
    parser.add_argument("--version", action="version", version=f"cubecl {_core.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for group in (compare, emit, fuzz, system):
        group.add_commands(commands)
    options = parser.parse_args(argv)
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except (CubeclError, OSError, OverflowError, TypeError, ValueError) as error:
        print(f"cubecl {options.command}: {error}", file=sys.stderr)
        return 2
    return status
