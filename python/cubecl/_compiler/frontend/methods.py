"""Inlines functions that have no `@cube`: the methods of structs, and our own library.

A call on compile-time values alone is ordinary Python, as everywhere in a kernel. It is traced
instead, from the next trace on, if it turns out to need that:

| because | example |
|---|---|
| Python cannot run it | a method that casts, or reads a position |
| it changes a dataclass under a run-time condition | `if v > 0: counter.bump()` |
| the kernel assigns a field of a dataclass that it made | `s = State(0); s.total += v` |
"""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeGuard

from cubecl._compiler.frontend import comptime
from cubecl._compiler.frontend.mutation import dataclasses_in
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
        self.errors: dict[Hashable, CompileError] = {}  # Of those that Python could not run.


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
    if is_library(callee) or not is_static((args, kwargs)):
        return trace()
    if not b.inference.varies(callee):
        return _run(b, callee, args, kwargs)
    try:
        return trace()
    except CompileError as error:
        is_python = error.args[0].startswith(("kernels do not support", "cannot read the source"))
        raise (b.methods.errors.get(callee, error) if is_python else error) from None


def _run(b: Context, callee: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    given = [*args, *kwargs.values()]
    before = dict(dataclasses_in(given))

    def run() -> Any:
        try:
            return comptime.run(callee, *args, **kwargs)
        except CompileError as error:
            b.methods.errors[callee] = error
            raise

    try:
        with b.mutations.watching(given):
            result = b.mutations.run(run)
    except CompileError:
        b.inference.vary([callee])
        raise
    for key, struct in dataclasses_in([result, *given]):
        if key not in before and not b.mutations.was_made(struct):
            b.mutations.note_struct(struct, None)
            b.made_by_python[key] = callee
    return result
