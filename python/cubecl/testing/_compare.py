"""Compares info buffers by field."""

from __future__ import annotations

from cubecl.abi._dump import describe_difference, differences
from cubecl.abi._packer import Dump, Packer


def assert_info_equal(packer: Packer, expected: Dump, actual: Dump) -> None:
    """Raise an `AssertionError` with a line such as `x.stride(1): 3 != 4` for each difference.

    Each dump is a `Binding`, bytes, a list of words, or text as `cubecl diff` reads it. The
    expected value comes first. An `actual` that is truncated or corrupt fails the assertion too,
    while such an `expected` is a `ValueError`. Both name the formats that the dump does fit.
    """
    __tracebackhide__ = True
    if not isinstance(packer, Packer):
        raise TypeError(f"packer must be a Packer, not {type(packer).__name__}")
    try:
        wanted = packer._slots(expected)
    except ValueError as error:
        raise ValueError(f"the expected info does not fit the signature: {error}") from None
    try:
        got = packer._slots(actual)
    except ValueError as error:
        raise AssertionError(f"the actual info does not fit the signature: {error}") from None
    if found := differences(wanted, got):
        lines = "".join(f"\n  {describe_difference(difference)}" for difference in found)
        raise AssertionError(f"the info differs (expected != actual):{lines}")
