"""`sum`, `min` and `max` of what has its items at compile time."""

from functools import partial, reduce
from typing import Any

from cubecl._compiler.frontend import arithmetic, containers, operators
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.conversion import unify
from cubecl._compiler.ir import ops


def extremum(b: Context, name: str, first: Any, *rest: Any) -> Any:
    op = ops.MIN if name == "min" else ops.MAX
    operands = unify(b, [first, *rest] if rest else containers.items(b, first))
    return reduce(lambda x, y: arithmetic.operate(b, op, f"{name}()", x, y), operands)


def total(b: Context, values: Any, start: Any) -> Any:
    terms = containers.items(b, values)
    if type(start) is int and start == 0:
        start, *terms = terms
    return reduce(partial(operators.binary, b, "add"), terms, start)
