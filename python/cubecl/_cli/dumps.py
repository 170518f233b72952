"""Finds the dump that an argument of the command names, and tells raw bytes from text."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from cubecl.abi._text import Parsed, UnreadableText, parse_text

FORMS = ("raw", "hex", "list")

# An argument that names no file is a dump if it has the marks of one, and no file's extension.
_TEXT = r"[\[,\n]|\A([\s\da-fA-Fx:]{8,})?\Z"
_EXTENSION = r"\.[A-Za-z]\w*\Z"
_NOT_TEXT = rb"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f\xf5-\xff]"
_OTHER_ENCODING = (
    "it is not UTF-8 text. If it is text in another encoding, such as the UTF-16 that "
    "Windows PowerShell's > writes, save it as UTF-8.\nTaken as it is: "
)
_HINTS = {"raw": ", or raw bytes with --input raw", "hex": ", or add --input hex", None: ""}


class Loaded(NamedTuple):
    """A dump, the form that it had, and what an error about it starts with."""

    parsed: Parsed
    form: str
    preface: str


def load(source: str, unnamed: str, form: str | None) -> Loaded:
    """The dump that `source` names. Without a `form`, what is not text counts as raw bytes."""
    content = _content(source)
    is_text = not re.search(_NOT_TEXT, content)
    preface = f"{source if os.path.exists(source) else unnamed}: "
    if not is_text and form != "raw":
        preface += _OTHER_ENCODING
    if form == "raw" or (form is None and not is_text):
        return Loaded(Parsed(content, {}), "raw bytes", preface)
    try:
        parsed = parse_text(content.decode(errors="replace"), form)
    except UnreadableText as error:
        raise ValueError(f"{preface}{error}{_HINTS[error.form]}") from None
    return Loaded(parsed, "a list" if isinstance(parsed.data, list) else "hex", preface)


def _content(source: str) -> bytes:
    """The contents of a file, of standard input for `-`, or the argument if it is itself a dump."""
    if source == "-":
        return sys.stdin.buffer.read()
    if os.path.exists(source) or re.search(_EXTENSION, source) or not re.search(_TEXT, source):
        return Path(source).read_bytes()
    return os.fsencode(source)
