"""A `lambda` or a `def` in a kernel."""

from __future__ import annotations

import ast
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any

from cubecl._errors import CompileError

if TYPE_CHECKING:
    from cubecl._compiler.frontend.frame import Frame


class Lambda:
    """Calling it traces its body. Python's own functions, such as `map`, can call it too."""

    __name__ = "<lambda>"

    def __init__(self, signature: Signature, trace: Callable[[dict[str, Any]], Any]) -> None:
        self._signature = signature
        self._trace = trace

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise CompileError(f"{self.__name__}(): {error}") from None
        bound.apply_defaults()
        return self._trace(bound.arguments)


class NestedFunction(Lambda):
    """It is inlined as a helper is, and reads the locals of `enclosing` as they are by then."""

    def __init__(
        self,
        enclosing: Frame,
        node: ast.FunctionDef,
        signature: Signature,
        annotations: dict[str, Any],
    ) -> None:
        super().__init__(signature, lambda arguments: enclosing.b.inline(self, [], arguments))
        self.__name__ = node.name
        self.enclosing = enclosing
        self.source = enclosing.source.nested(node)
        self.annotations = annotations


# What Python's own messages call them.
Lambda.__name__ = NestedFunction.__name__ = "function"


def signature(node: ast.arguments, evaluate: Callable[[ast.expr], Any]) -> Signature:
    """A function's parameters, with their defaults evaluated."""
    positional = [*node.posonlyargs, *node.args]
    defaulted = positional[len(positional) - len(node.defaults) :] + node.kwonlyargs
    defaults = {
        parameter: evaluate(default)
        for parameter, default in zip(defaulted, [*node.defaults, *node.kw_defaults], strict=True)
        if default
    }
    groups = {
        Parameter.POSITIONAL_ONLY: node.posonlyargs,
        Parameter.POSITIONAL_OR_KEYWORD: node.args,
        Parameter.VAR_POSITIONAL: [node.vararg] if node.vararg else [],
        Parameter.KEYWORD_ONLY: node.kwonlyargs,
        Parameter.VAR_KEYWORD: [node.kwarg] if node.kwarg else [],
    }
    return Signature(
        [
            Parameter(parameter.arg, kind, default=defaults.get(parameter, Parameter.empty))
            for kind, group in groups.items()
            for parameter in group
        ]
    )
