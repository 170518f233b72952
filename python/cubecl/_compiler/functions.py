"""Stored pickles ask this module for the functions of `cubecl.math`."""

from importlib import import_module
from typing import Any


def _named(name: str) -> Any:
    return getattr(import_module("cubecl.math"), name)
