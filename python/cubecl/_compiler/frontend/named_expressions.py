"""`:=`, where only some units may evaluate it.

    if i < n and (v := x[i]) > 0:
        y[i] = v

After the `and`, `v` is assigned on one path alone, so it cannot be read. It is kept all the same,
and becomes readable in the branch that only this path leads to.
"""

import ast
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from cubecl._compiler.frontend import slots
from cubecl._compiler.frontend.conditionals import Test, choose
from cubecl._compiler.frontend.frame import Edge, Frame, Local, Unusable
from cubecl._compiler.frontend.source import assigned_names
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Block, Node, walk

_CHOSEN = "the value"  # The local that takes the result to where the paths meet.
_COMPREHENSIONS = (ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)


class _Tentative(Unusable):
    """A local that has `value` if the expression that assigns it was evaluated."""

    value: Any


def choose_assigning(
    frame: Frame, test: Test, options: Sequence[Callable[[], Any]], nodes: Iterable[ast.AST]
) -> Any:
    """`conditionals.choose`, for options that evaluate `nodes`, and so may assign locals."""
    b, before = frame.b, frame.locals
    if isinstance(test, bool) or not (names := assigned_names(nodes)):
        return choose(b, test, *options)
    blocks: list[Block] = [[], []]
    edges, location = [], b.location
    for block, option in zip(blocks, options, strict=True):
        frame.locals = dict(before)
        with b.branch(block, is_else=block is blocks[1]):
            result = Local(option())
        edges.append(Edge(block, frame.locals | {_CHOSEN: result}))
    frame.locals, b.location = before, location
    kept = {name: slot for name in sorted(names) if (slot := _keep(frame, name, edges))}
    branch = Node(ops.IF, test.lanes, blocks=blocks, location=location)
    frame.join(branch, edges, {*names, _CHOSEN} - kept.keys(), hidden=set(walk([branch])))
    for name, slot in kept.items():
        tentative = _Tentative(f"{name!r} may be unassigned here: assign it before the condition")
        tentative.value = slot.read()
        frame.locals[name] = Local(tentative)
    result_value = frame.read(_CHOSEN)
    del frame.locals[_CHOSEN]
    return result_value


def _keep(frame: Frame, name: str, edges: Sequence[Edge]) -> slots.Slot | None:
    """A slot for a local that some paths assign, and others may not."""
    found = [(edge.block, edge.locals[name].value) for edge in edges if name in edge.locals]
    if len(found) == len(edges) and not any(isinstance(value, Unusable) for _, value in found):
        return None
    earlier = frame.locals.get(name, Local(None)).value
    assigned = [
        (block, value.value if isinstance(value, _Tentative) else value)
        for block, value in found
        if not isinstance(value, Unusable) or (type(value) is _Tentative and value is not earlier)
    ]
    if not assigned:
        return None
    hidden = {node for block, _ in assigned for node in walk(block)}
    slot = slots.declare(frame.b, name, [value for _, value in assigned], hidden=hidden)
    for block, value in assigned:
        with frame.b.inside(block):
            slot.write(value)
    return slot


def confirm(frame: Frame, test: ast.expr | ast.match_case, truth: bool) -> None:
    """Make the locals readable that a test has assigned, now that its truth is known."""
    held = {name: it.value for name, it in frame.locals.items() if type(it.value) is _Tentative}
    for name in sorted(held.keys() & _assigned_when(test, truth) if held else ()):
        frame.bind(name, held[name].value)


def _assigned_when(node: ast.AST, truth: bool | None) -> set[str]:
    """The names that an expression is sure to have assigned, if it is true, false or either."""
    parts: Iterable[ast.AST]
    match node:
        case ast.match_case():
            guarded = _assigned_when(node.guard, truth) if node.guard else set()
            return assigned_names([node.pattern]) | guarded if truth else set()
        case ast.NamedExpr():
            return {node.target.id} | _assigned_when(node.value, truth)
        case ast.UnaryOp(op=ast.Not()):
            return _assigned_when(node.operand, None if truth is None else not truth)
        case ast.BoolOp() if truth is isinstance(node.op, ast.And):
            return {name for value in node.values for name in _assigned_when(value, truth)}
        case ast.BoolOp():
            parts = node.values[:1]
        case ast.IfExp():
            parts = [node.test]
        case ast.Compare():
            parts = [node.left, *(node.comparators if truth else node.comparators[:1])]
        case ast.BinOp():  # A long sum is deeper than Python's stack.
            parts = []
            while isinstance(node, ast.BinOp):
                parts, node = [*parts, node.right], node.left
            parts = [*parts, node]
        case _:
            is_deferred = isinstance(node, (ast.Lambda, *_COMPREHENSIONS))
            parts = () if is_deferred else ast.iter_child_nodes(node)
    return {name for part in parts for name in _assigned_when(part, None)}
