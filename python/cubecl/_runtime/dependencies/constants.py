"""The values that can be part of a cache key: they never change, and run none of a user's code."""

import sys
from enum import Enum
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, Literal, TypeVar

from cubecl._compiler.builtin import Position
from cubecl.types import Type

# Their results follow from their arguments. `print` is traced, and not called.
PURE_BUILTINS = {
    *("abs", "all", "any", "bool", "divmod", "enumerate", "float", "int", "len", "list", "max"),
    *("min", "pow", "print", "range", "reversed", "round", "sum", "tuple", "zip"),
    *("complex", "isinstance", "super", "type", "NotImplemented", "AssertionError"),
}
# Nobody rebinds the names in these, so launches need not check.
STABLE_PACKAGES = ("cubecl", "math", "numpy")
_LITERALS = (type(None), bool, float, str, range)
_MODULES = ("cubecl", "cubecl.cmma", "cubecl.math", "cubecl.random", "cmath", "math")
# Other pure functions, by their module and name.
_PURE = {("copy", "copy"), ("dataclasses", "replace"), ("functools", "partial")}
_PURE |= {("builtins", name) for name in PURE_BUILTINS - {"print", "super", "type"}}
_DECLARING_MODULES = ("cubecl._language.", "cubecl.types.")


def constant_text(value: Any) -> str | None:
    """A text that stands for the same constant in every process, or `None` for any other value."""
    kind = type(value)
    if kind is int:
        return f"int {value:#x}"
    if kind is float and value != value:
        return None  # Its text hides its sign.
    if kind in _LITERALS or issubclass(kind, Position | Type | TypeVar):
        return f"{kind.__name__} {value!r}"
    if kind is ModuleType and vars(value).get("__name__") in _MODULES:
        return f"module {value.__name__}"
    if kind is complex and value == value:
        return f"complex {value.real!r} {value.imag!r}"
    if value is Literal:
        return "Literal"
    if kind is BuiltinFunctionType and value.__module__ in ("cmath", "math", "_operator"):
        return f"{value.__module__} {value.__name__}"
    if kind in (BuiltinFunctionType, FunctionType, type):
        module, name = value.__module__, value.__qualname__
        if (module, name) in _PURE and getattr(sys.modules[module], name) is value:
            return f"{module} {name}"
    if _is_numpy_name(value):
        return f"numpy {sys.modules['numpy'].__version__} {value.__name__}"
    declared = value if issubclass(kind, FunctionType | type) else kind
    if str(declared.__module__).startswith(_DECLARING_MODULES):
        name = value.name if isinstance(value, Enum) else getattr(value, "__name__", None)
        return f"{declared.__module__} {declared.__qualname__} {name or value!r}"
    return None


def _is_numpy_name(value: Any) -> bool:
    """Whether this is one of NumPy's own ufuncs or scalar types, such as `np.float32`."""
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return False
    is_scalar_type = type(value) is type and issubclass(value, numpy.generic)
    is_choice = value is numpy.where or value is numpy.clip
    is_named = is_scalar_type or is_choice or type(value) is numpy.ufunc
    return is_named and vars(numpy).get(value.__name__) is value


def package_of(names: dict[str, Any]) -> str:
    """The top package of the module that has these globals."""
    return str(names.get("__name__")).partition(".")[0]


def is_stable_module(value: object) -> bool:
    return type(value) is ModuleType and package_of(vars(value)) in STABLE_PACKAGES
