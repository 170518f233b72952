"""How a built-in is declared: one function, with its signature, its docstring and its meaning.

    @builtin
    def plane_any(condition: bool) -> bool:
        "Whether the condition holds in some lane."
        return emit(frontend.planes.vote, "or", condition)

Type checkers and editors read the signature and the docstring. The frontend runs the body with
the values of a call. Python never does, so `frontend` loads its modules only then.

The same goes for the methods, properties and subscripts of a `@value_class`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from cubecl._compiler.builtin import CLASSES, MEANINGS, Emit, Meaning

_F = TypeVar("_F", bound=Callable[..., Any])
_C = TypeVar("_C", bound=type)


def emit(function: Callable[..., object], /, *args: object) -> Any:
    """Have the frontend call one of its functions, with its context and `args`."""
    return Emit(function, args)


def builtin(declaration: _F) -> _F:
    """Declare a function or a method that only kernels can call."""
    name = declaration.__qualname__.removesuffix(".__init__")

    @functools.wraps(declaration)
    def refuse(*args: object, **kwargs: object) -> None:
        raise TypeError(f"{name}() can only be called by a function marked @cube")

    MEANINGS[refuse] = Meaning(name.rpartition(".")[2], declaration)
    return cast(_F, refuse)


def stands_for(*functions: Hashable, folds: bool = True, **options: bool) -> Callable[[_F], _F]:
    """Declare what functions of Python or NumPy do when they get a run-time value.

    Unless it `folds`, the declaration holds for compile-time values too. `Meaning` has the options.
    """

    def declare(declaration: _F) -> _F:
        for function in functions:
            name = getattr(function, "__name__", declaration.__name__)
            MEANINGS[function] = Meaning(name, declaration, folds, **options)
        return declaration

    return declare


def library(*also: Hashable) -> Callable[[_F], _F]:
    """Declare a function that is written in the kernel language, and `also` stands for others.

    Kernels inline it. On compile-time values it runs as Python, and so do the others.
    """

    def declare(definition: _F) -> _F:
        for function in (definition, *also):
            name = getattr(function, "__name__", definition.__name__)
            MEANINGS[function] = Meaning(name, definition, folds=True, is_inlined=True)
        return definition

    return declare


def value_class(cls: _C) -> _C:
    """Declare the class of the run-time values that have its name as their `class_name`."""
    CLASSES[cls.__name__] = cls
    return cls
