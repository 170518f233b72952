"""`cubecl cache` and `cubecl doctor`."""

from __future__ import annotations

import argparse
import platform
from importlib import metadata

from cubecl import _core
from cubecl._backends import RUNNABLE
from cubecl._runtime import cache

_OPTIONAL_PACKAGES = ("torch", "jax", "ml_dtypes", "hypothesis")


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "show the cache of compiled kernels, or clear it"
    parser = commands.add_parser("cache", help=summary, description=summary)
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    parser.set_defaults(run=_cache)

    summary = "show the versions, compilers and devices that cubecl finds"
    commands.add_parser("doctor", help=summary, description=summary).set_defaults(run=_doctor)


def _cache(options: argparse.Namespace) -> int:
    if options.action == "clear":
        cache.clear()
        if cache.usage()[0]:
            raise OSError(f"some entries could not be removed from {cache.directory()}")
    _print_rows(_cache_rows())
    return 0


def _doctor(_options: argparse.Namespace) -> int:
    _print_rows(
        [
            ("cubecl", _core.__version__),
            ("Python", f"{platform.python_version()} on {platform.platform()}"),
            *((name, _version(name)) for name in ("numpy", *_OPTIONAL_PACKAGES)),
            ("CPU threads", _threads()),
            *(row for backend in RUNNABLE for row in backend.describe()),
            *_cache_rows(),
        ]
    )
    return 0


def _threads() -> str:
    try:
        return str(_core.default_threads())
    except ValueError as error:
        return str(error)


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def _cache_rows() -> list[tuple[str, str]]:
    entries, size = cache.usage()
    return [
        ("Cache directory", str(cache.directory())),
        ("Cache entries", f"{entries} ({size:,} bytes)"),
    ]


def _print_rows(rows: list[tuple[str, str]]) -> None:
    width = max(len(label) for label, _ in rows) + 2
    for label, value in rows:
        print(label.ljust(width) + value.replace("\n", "\n" + " " * width))
