"""What Python's own functions do with run-time values."""

import copy
import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any

from cubecl._compiler import frontend
from cubecl._language.declaring import emit, library, stands_for


@stands_for(print, folds=False)
def _print(*values: object, **options: object) -> None:
    return emit(frontend.printing.print_, values, options)


@stands_for(format)
def _format(value: object, specification: str = "", /) -> object:
    return frontend.texts.formatted(value, specification)


@stands_for(str, repr)
def _str(value: object, /) -> object:
    return frontend.texts.formatted(value)


@stands_for(len)
def _len(value: object) -> int:
    return emit(frontend.members.length, value)


@stands_for(range)
def _range(first: int, stop: int | None = None, step: int = 1) -> object:
    bounds = (0, first, 1) if stop is None else (first, stop, step)
    return frontend.values.Range(*bounds)


@stands_for(enumerate)
def _enumerate(iterable: object, start: int = 0) -> Any:
    return emit(frontend.sequences.enumerated, iterable, start)


@stands_for(reversed)
def _reversed(sequence: object, /) -> Any:
    return emit(frontend.sequences.backwards, sequence)


@stands_for(zip)
def _zip(*iterables: object, strict: bool = False) -> Any:
    return emit(frontend.sequences.zipped, iterables, strict, _require_equal_lengths)


@library()
def _require_equal_lengths(are_equal: bool) -> None:
    assert are_equal, "zip(strict=True) got arguments of different lengths"


@stands_for(functools.partial, is_lazy=True)
def _partial(function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    return emit(frontend.calls.make_partial, function, args, kwargs)


@stands_for(int)
def _int(value: object) -> int:
    return emit(frontend.conversion.python_cast, value, int)


@stands_for(float)
def _float(value: object) -> float:
    return emit(frontend.conversion.python_cast, value, float)


@stands_for(bool)
def _bool(value: object) -> bool:
    return emit(frontend.conditionals.as_bool, value)


@stands_for(abs, operator.abs)
def _abs(value: object) -> Any:
    return emit(frontend.operators.unary, "abs", value)


@stands_for(pow)
def _pow(base: object, exponent: object) -> Any:
    return emit(frontend.operators.binary, "pow", base, exponent)


@stands_for(divmod)
def _divmod(x: object, y: object) -> Any:
    return emit(frontend.operators.quotient_and_remainder, x, y)


@stands_for(round)
def _round(value: object) -> Any:
    return emit(frontend.arithmetic.math_function, "rint", [value])


@stands_for(min)
def _min(first: object, *rest: object) -> Any:
    return emit(frontend.reductions.extremum, "min", first, *rest)


@stands_for(max)
def _max(first: object, *rest: object) -> Any:
    return emit(frontend.reductions.extremum, "max", first, *rest)


@stands_for(sum)
def _sum(values: object, start: object = 0) -> Any:
    return emit(frontend.reductions.total, values, start)


@stands_for(all, is_lazy=True)
def _all(values: object) -> bool:
    return emit(frontend.conditionals.quantify, False, values)


@stands_for(any, is_lazy=True)
def _any(values: object) -> bool:
    return emit(frontend.conditionals.quantify, True, values)


@stands_for(getattr)
def _getattr(owner: object, name: str) -> Any:
    return emit(frontend.members.attribute, owner, name)


@stands_for(setattr)
def _setattr(owner: object, name: str, value: object) -> None:
    return emit(frontend.members.set_attribute, owner, name, value)


@stands_for(object.__setattr__)
def _initialize_field(owner: object, name: str, value: object) -> None:
    return emit(frontend.structs.initialize_field, owner, name, value)


@stands_for(dataclasses.replace, copies=True)
def _replace(struct: object, /, **changes: object) -> Any:
    return emit(frontend.structs.replace, struct, changes)


@stands_for(copy.copy, copies=True)
def _copy(value: object) -> Any:
    return emit(frontend.structs.copy, value, False)


@stands_for(copy.deepcopy, copies=True)
def _deepcopy(value: object) -> Any:
    return emit(frontend.structs.copy, value, True)


def _declare_operator(name: str) -> None:
    @stands_for(getattr(operator, f"__{name}__"))
    def apply(x: object, y: object) -> Any:
        return emit(frontend.operators.binary, name, x, y)


def _declare_comparison(name: str) -> None:
    @stands_for(getattr(operator, name))
    def compare(x: object, y: object) -> Any:
        return emit(frontend.operators.compare, name, x, y)


def _declare_unary(name: str) -> None:
    @stands_for(getattr(operator, name))
    def apply(x: object) -> Any:
        return emit(frontend.operators.unary, name, x)


def _declare_rearranging(function: Callable[..., Any]) -> None:
    """For a function that moves items around, and does not look at them."""

    @stands_for(function)
    def rearrange(*args: object, **kwargs: object) -> Any:
        return emit(frontend.containers.rearranged, function, args, kwargs)


def _declare_inspecting(function: Callable[..., Any]) -> None:
    """For a function that looks at a value's class, and not at what it holds."""

    @stands_for(function)
    def inspect(*args: object) -> Any:
        return emit(frontend.members.inspected, function, args)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    _declare_operator(_name)
for _name in ("lshift", "rshift"):
    _declare_operator(_name)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _declare_comparison(_name)
for _name in ("neg", "pos", "invert"):
    _declare_unary(_name)
for _function in (tuple, list, iter):
    _declare_rearranging(_function)
for _query in (isinstance, type, hasattr, super, dataclasses.fields):
    _declare_inspecting(_query)
