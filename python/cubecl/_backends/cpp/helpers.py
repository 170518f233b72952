"""The C++ functions that emitted kernels call, cut from the headers in each `include/`.

A header is a list of sections, each of which begins with a line such as

    // section: tan asin | on: cuda hip | needs: bit_cast | scope: global

Only the first field is required. With several names the text is one section for each, and `$name`
in it stands for that name. A section in a backend's folder is for that backend. One in this folder
is for the dialects that `on` lists, or else for every dialect that has no other of its name.
Sections go in `namespace cubecl`, where they may use `CUBECL_INLINE` and the integer types, unless
their scope is global. Text above a header's first section is never emitted.
"""

import functools
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_BACKENDS, _SHARED = os.path.split(os.path.dirname(__file__))
_MARKER = "\n// section:"
_ANY_DIALECT = "*"
_IMPLIED = ("integers", "inline")


class _Section(NamedTuple):
    text: str
    needs: tuple[str, ...]
    is_global: bool


def helper_text(names: Iterable[str], dialect: str) -> str:
    """The named sections and all that they need, once each, whatever the order of `names`."""
    sections = _sections()
    chosen: dict[str, _Section] = {}

    def choose(name: str) -> None:
        if name in chosen:
            return
        section = sections.get((name, dialect)) or sections.get((name, _ANY_DIALECT))
        if section is None:
            raise LookupError(f"the {dialect} dialect has no helper named {name!r}")
        for need in section.needs:
            choose(need.replace("$name", name))
        chosen[name] = section

    for name in sorted(names):
        choose(name)

    outside: list[str] = []
    inside: list[str] = []
    for name, section in chosen.items():
        if section.text:
            (outside if section.is_global else inside).append(section.text.replace("$name", name))
    if inside:
        outside += ["namespace cubecl {", *inside, "}  // namespace cubecl"]
    return "\n".join(f"{block}\n" for block in outside)


def _headers() -> Iterator[tuple[str, str]]:
    """The path of each header, after the name of the backend that has it."""
    for owner in os.listdir(_BACKENDS):
        folder = os.path.join(_BACKENDS, owner, "include")
        for name in os.listdir(folder) if os.path.isdir(folder) else ():
            if name.endswith(".hpp"):
                yield owner, os.path.join(folder, name)


@functools.cache
def _sections() -> dict[tuple[str, str], _Section]:
    sections: dict[tuple[str, str], _Section] = {}
    for owner, header in _headers():
        with open(header, encoding="utf-8") as file:
            chunks = f"\n{file.read()}".split(_MARKER)[1:]
        for chunk in chunks:
            heading, _, text = chunk.partition("\n")
            names, *rest = heading.split("|")
            fields = {label: words for label, *words in map(str.split, rest)}
            dialects = fields.pop("on:", [_ANY_DIALECT if owner == _SHARED else owner])
            needs = fields.pop("needs:", [])
            is_global = fields.pop("scope:", None) == ["global"]
            if fields:
                raise ValueError(f"{header}: unknown field in section{heading}")
            section = _Section(text.strip(), (*(() if is_global else _IMPLIED), *needs), is_global)
            for name in names.split():
                for dialect in dialects:
                    if sections.setdefault((name, dialect), section) is not section:
                        raise ValueError(f"{header}: section {name} is defined twice")
    return sections
