"""Stored pickles name the positions and the built-ins as this module's."""

import sys
from typing import Any

from cubecl._compiler.builtin import Position as Position


def __getattr__(name: str) -> Any:
    if name not in sys.modules["cubecl"].__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(sys.modules["cubecl"], name)
