"""Reads a dump in the forms that people paste: hex, or Rust's debug output."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

_LIST = r"\[([^\[\]]*)\]"
# From the most to the least telling. Upstream's struct may sit inside another that has more lists,
# and a log line or `dbg!` puts a bracketed prefix in front.
_LIST_PATTERNS = (
    rf"\bMetadata\w*\s*\{{\s*data\s*:\s*{_LIST}",
    rf"\bdata\s*:\s*{_LIST}",
    r"\[(\s*(?:[-+\d][^\[\]:]*)?)\]",
    _LIST,
)
_STATED = r"\b(static_len|dynamic_metadata_offset)\s*:\s*(\w+)"
_COLOUR = r"\x1b\[[\d;]*m"


class Parsed(NamedTuple):
    """A dump that is no longer text, and the offsets that upstream's struct stated beside it.

    `data` is a `Binding`, bytes, or a list of words, whose size depends on the format.
    """

    data: Any
    stated: dict[str, int]


class UnreadableText(ValueError):
    """Text that is no dump. `form` is the one, "raw" or "hex", that it may have been meant as."""

    def __init__(self, message: str, form: str | None = None) -> None:
        super().__init__(message)
        self.form = form


def parsed(dump: Any) -> Parsed:
    """Any dump, with text read in the form that it appears to have."""
    if isinstance(dump, Parsed):
        return dump
    return parse_text(dump) if isinstance(dump, str) else Parsed(dump, {})


def parse_text(text: str, form: str | None = None) -> Parsed:
    """The dump in `text`. The form "hex" also reads a list as `{:x?}` prints it, without `0x`."""
    text = re.sub(_COLOUR, "", text.removeprefix("\ufeff"))
    if form == "list" or re.search(r"[\[,]", text):
        return _read_list(text, 16 if form == "hex" else 0)
    return Parsed(_read_hex(text), {})


def _read_hex(text: str) -> bytes:
    digits = text.strip()
    # Up to 16 digits after 0x might as well be one word, whose bytes come in the other order.
    if re.fullmatch(r"0[xX]\w{17,}", digits):
        digits = digits[2:]
    if stray := re.search(r"0[xX]|[^\s0-9a-fA-F]", digits):
        line = text.count("\n", 0, text.index(digits) + stray.start()) + 1
        raise UnreadableText(
            f"line {line} has {stray[0]!r}, which is no hex digit; give plain hex as from xxd -p, "
            "or a list of words in square brackets",
            "raw",
        )
    groups = digits.split()
    if odd := next((group for group in groups if len(group) % 2), None):
        raise UnreadableText(
            f"the hex that ends in {odd[-16:]!r} has an odd number of digits; if these are words, "
            "put them in square brackets"
        )
    return bytes.fromhex("".join(groups))


def _read_list(text: str, base: int) -> Parsed:
    lists = next(filter(None, (re.findall(pattern, text) for pattern in _LIST_PATTERNS)), [text])
    if len(lists) > 1:
        raise UnreadableText(f"there are {len(lists)} lists; keep the one that is the info buffer")
    if "[" in lists[0]:
        raise UnreadableText("the list has no closing bracket, so the paste is incomplete")
    body = lists[0].strip().removesuffix(",").rstrip()
    items = re.split(r"\s*,\s*|\s+", body) if body else []
    words = [_integer(item, base, f"word {index}") for index, item in enumerate(items)]
    stated = {name: _integer(value, base, name) for name, value in re.findall(_STATED, text)}
    return Parsed(words, stated)


def _integer(text: str, base: int, what: str) -> int:
    try:
        return int(re.sub(r"_?u(8|16|32|64|size)$", "", text), base)
    except ValueError:
        problem = f"{what} is {text[:40]!r}, which is no integer"
        if text.isalnum() and not base:
            hint = "for the output of {:x?}, print with {:#x?} instead"
            raise UnreadableText(f"{problem}; {hint}", "hex") from None
        raise UnreadableText(problem) from None
