"""Stored pickles name what `cubecl.cmma` has as this module's."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name not in (cmma := import_module("cubecl.cmma")).__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(cmma, name)
