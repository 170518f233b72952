"""Runs the ordinary Python in a kernel."""

import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from cubecl._compiler.frontend.values import literal
from cubecl._errors import CompileError

_T = TypeVar("_T")


def run(function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
    """Call a function, and report its exception as the kernel's error.

    `dependencies.observer` reads these parameters by name, to see what a kernel reads.
    """
    try:
        return function(*args, **kwargs)
    except (CompileError, RecursionError):
        raise
    except Exception as error:
        advice = ""
        if isinstance(function, FunctionType) and "'Position'" in str(error):
            advice = f" (mark {function.__name__}() with @cube to use built-ins in it)"
        elif "'run-time value'" in str(error):
            advice = " (only a function marked @cube can compute with those)"
        # The cause's traceback starts at the user's function, and not here.
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise CompileError(f"{type(error).__name__} at compile time: {error}{advice}") from error


def binary(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """An operator. Dividing by zero gives what it gives at run time."""
    numbers = (literal(left), literal(right))
    divisions = (operator.floordiv, operator.mod, operator.truediv)
    if function in divisions and numbers[0] is not None and numbers[1] == 0:
        if any(isinstance(number, float) for number in numbers):
            with np.errstate(all="ignore"):
                return float(function(run(np.float64, left), np.float64(right)))
        if function is not operator.truediv:
            return 0
    return run(function, left, right)


def extremum(function: Callable[..., Any], *args: Any) -> Any:
    """`min` or `max`. A NaN anywhere gives NaN, as it does at run time."""
    if len(args) == 1:
        args = (run(list, args[0]),)
    items = args[0] if len(args) == 1 else args
    nans = [item for item in items if isinstance(item, float | np.floating) and np.isnan(item)]
    return nans[0] if nans else run(function, *args)
