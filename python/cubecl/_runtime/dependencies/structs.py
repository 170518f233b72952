"""What of a struct class can reach a trace: its fields, and the members that code names."""

import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any, get_args

from cubecl._runtime.dependencies.guards import in_classes
from cubecl.types._parameters import BufferParameter
from cubecl.types._structs import field_names, field_types, is_struct

# `@dataclass` and `NamedTuple` write their methods there, from what `declaration` lists.
_GENERATING_MODULES = ("abc", "builtins", "collections", "dataclasses", "reprlib", "typing")


def structs_in(annotation: Any) -> Iterator[type]:
    """The struct classes in an annotation such as `tuple[Array[Particle], ...] | None`."""
    if is_struct(annotation):
        yield annotation
    elif isinstance(annotation, BufferParameter):
        yield from structs_in(annotation.item)
    elif parts := get_args(annotation):
        for part in (getattr(annotation, "__origin__", None), *parts):
            yield from structs_in(part)


def declaration(cls: type[Any]) -> tuple[object, ...]:
    """The values that a class's fields, constructor and comparisons follow from."""
    types = field_types(cls)
    nested = tuple(inner for ty in types.values() for inner in structs_in(ty))
    common = cls.__name__, repr(types), nested, getattr(cls, "__match_args__", None)
    if issubclass(cls, tuple):
        return *common, tuple(cls._field_defaults.items())  # type: ignore[attr-defined]
    missing = sys.modules["dataclasses"].MISSING
    fields = [
        tuple(
            "missing" if option is missing else option
            for option in (f.name, f.default, f.default_factory, f.init, f.compare, f.kw_only)
        )
        for f in cls.__dataclass_fields__.values()
    ]
    return *common, repr(cls.__dataclass_params__), *fields


def is_frozen_struct(value: object) -> bool:
    """Whether this is a struct that cannot change, and holds nothing but its fields."""
    cls = type(value)
    if not is_struct(cls):
        return False
    is_frozen = all(options.frozen for options in in_classes(cls, "__dataclass_params__"))
    return is_frozen and {*getattr(value, "__dict__", ())} <= {*field_names(cls)}


def members(cls: type) -> dict[str, list[object]]:
    """By name, what a class and its bases define, apart from fields and generated methods.

    A property stands as its functions, and so does a static or a class method.
    """
    found: dict[str, list[object]] = {}
    fields = field_names(cls)
    for base in cls.__mro__:
        if base.__module__ in _GENERATING_MODULES:
            continue
        for name, member in list(vars(base).items()):
            parts = _unwrapped(member)
            is_data = not any(map(callable, parts))
            if name in fields or (is_special(name) and is_data) or any(map(_is_generated, parts)):
                continue
            found.setdefault(name, []).extend(parts)
    found.pop("__annotate_func__", None)
    return found


def is_special(name: str) -> bool:
    """Whether Python may use a member that no code names, such as `__add__`."""
    return name.startswith("__") and name.endswith("__")


def _unwrapped(member: object) -> list[object]:
    if type(member) is property:
        return [function for function in (member.fget, member.fset) if function]
    return [member.__func__] if isinstance(member, staticmethod | classmethod) else [member]


def _is_generated(member: object) -> bool:
    if type(member) is not FunctionType:
        return False
    module = str(member.__globals__.get("__name__"))
    return (
        module in _GENERATING_MODULES
        or module.startswith("namedtuple_")
        or member.__code__.co_qualname.startswith("__create_fn__.")
    )
