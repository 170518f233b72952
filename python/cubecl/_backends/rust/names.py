"""Rust identifiers for the user's names, which may be any Python identifiers."""

import re
from collections import ChainMap

from cubecl._backends.cpp.names import ascii_name
from cubecl._backends.rust.helpers import is_helper

_KEYWORDS = """
    abstract as async await become box break const continue crate do dyn else enum extern false
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self
    static struct super trait true try type typeof unsafe unsized use virtual where while yield
"""
# What the text calls or imports, and the names in the code that `#[cube]` writes.
_USED = """
    fma max min range_stepped select sync_cube sync_plane bf16 e4m3 e5m2 f16
    builder device_properties expand launcher scope settings target_properties
"""
_RESERVED = frozenset(f"{_KEYWORDS} {_USED}".split())
_RESERVED_SHAPES = re.compile(
    r"""(?x) comp_arg_\d+
    | plane_(all|any|ballot|elect|shuffle|m(in|ax)|((in|ex)clusive_)?(sum|prod))"""
)
# A kernel's name is also a module's, and in camel case a struct's. Those must not hide a crate, an
# attribute, a type, or a trait whose methods are called.
_MODULE_SHAPES = re.compile(
    r"""(?x) alloc | cmma | core | cube | cubecl | half | std | main
    | bool | char | str | [iuf](8|16|32|64|128|size) | flex32 | tf32
    | array | atomic | shared | tensor | vector | option | result | some | none | ok | err
    | cast | reinterpret | float | int | erf | clone | into | into_.* | .*_expand | cube_.*"""
)


def snake_case(wanted: str) -> str:
    """In ASCII, and such that rustc has no warning about its style."""
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", ascii_name(wanted)).lower()
    name = re.sub("_+", "_", name).strip("_")
    return name if name[:1].isalpha() else f"v{name}"


def kernel_name(wanted: str) -> str:
    name = snake_case(wanted)
    return f"{name}_kernel" if _is_reserved(name) or _MODULE_SHAPES.fullmatch(name) else name


def _is_reserved(name: str) -> bool:
    return name in _RESERVED or bool(_RESERVED_SHAPES.fullmatch(name)) or is_helper(name)


def _unreserved(name: str) -> str:
    return f"{name}_" if _is_reserved(name) else name


class Names:
    """Hands out identifiers that hide none in scope."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._scopes: list[list[str]] = [[]]
        # For each name, the last number added to it. An inner scope's are forgotten with it.
        self._numbers: ChainMap[str, int] = ChainMap()

    def claim(self, wanted: str) -> str:
        """The nearest free identifier, held until its scope ends."""
        base = snake_case(wanted)
        name = _unreserved(base)
        while name in self._taken:
            number = self._numbers[base] = self._numbers.get(base, 1) + 1
            name = _unreserved(f"{base}_{number}")
        self._taken.add(name)
        self._scopes[-1].append(name)
        return name

    def enter(self) -> None:
        self._scopes.append([])
        self._numbers = self._numbers.new_child()

    def leave(self) -> None:
        self._taken.difference_update(self._scopes.pop())
        self._numbers = self._numbers.parents
