"""Inlines functions that have no `@cube`: the methods of structs, and our own library.

A method that gets only compile-time values is traced too, since it may read a position or cast.
But it may also be any Python at all. So if it does not compile, the kernel is traced again, and
the method is then run by Python.
"""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeGuard

from cubecl._compiler.frontend import comptime
from cubecl._compiler.frontend.values import is_static
from cubecl._compiler.function import CubeFunction, Definition, is_library
from cubecl._errors import CompileError

if TYPE_CHECKING:
    from cubecl._compiler.frontend.context import Context


class Methods:
    """What all the traces of a kernel know about its structs' methods."""

    def __init__(self) -> None:
        self.of_structs: set[FunctionType] = set()
        self.helpers: dict[FunctionType, CubeFunction] = {}
        # Those that are left to Python, each with the reason that it did not compile.
        self.refused: dict[Hashable, CompileError] = {}
        # The outermost call on compile-time values that the current trace is in.
        self.attempt: Hashable = None

    def take_back(self, failure: CompileError) -> bool:
        """End a trace that failed. Tells whether Python may yet run the method that it was in."""
        if self.attempt is not None:
            self.refused[self.attempt] = failure
        return self.attempt is not None


def is_written(function: object) -> TypeGuard[FunctionType]:
    """Whether this is a function with a source, unlike those that `@dataclass` generates."""
    if not isinstance(function, FunctionType):
        return False
    home = function.__globals__.get("__name__")
    is_generated = function.__code__.co_filename == "<string>" or home == "dataclasses"
    return not is_generated and home != "collections"


def _helper(function: FunctionType) -> CubeFunction:
    # The locals around a class are gone, so a name that only an annotation has says nothing.
    text = " ".join(a for a in function.__annotations__.values() if isinstance(a, str))
    words = set(re.findall(r"\w+", text)) - function.__globals__.keys() - vars(builtins).keys()
    helper = CubeFunction()
    helper._definition = Definition.capture(function, dict.fromkeys(words, Any), is_late=True)
    helper._bindings = {}
    return helper


_library_helper = cache(_helper)


def invoke(
    b: Context,
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
) -> Any:
    """Call a struct's method, with its `self` among `args`, or a function of the library."""
    args, kwargs = list(args), dict(kwargs or {})
    if is_library(function):
        return b.inline(_library_helper(function), args, kwargs)
    if function not in b.methods.helpers:
        b.methods.helpers[function] = _helper(function)
    return attempt(
        b, function, args, kwargs, lambda: b.call(b.methods.helpers[function], args, kwargs)
    )


def attempt(
    b: Context, callee: Any, args: list[Any], kwargs: dict[str, Any], trace: Callable[[], Any]
) -> Any:
    """Trace a call, unless it is one on compile-time values that is left to Python."""
    methods = b.methods
    if methods.attempt is not None or is_library(callee) or not is_static((args, kwargs)):
        return trace()
    if callee in methods.refused:
        try:
            with b.mutations.watching([*args, *kwargs.values()]):
                return comptime.run(callee, *args, **kwargs)
        except CompileError:
            raise methods.refused[callee] from None
    methods.attempt = callee
    result = trace()
    methods.attempt = None
    return result
