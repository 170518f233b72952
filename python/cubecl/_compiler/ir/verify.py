"""Checks that a program is well formed. A failure is a fault of the compiler, not of its input."""

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Attribute
from cubecl._compiler.ir.nodes import Block, Effect, Node, Program


class InvalidProgramError(AssertionError):
    """A pass produced malformed IR."""


def verify(program: Program) -> None:
    """Check operand types, attributes, visibility of values and the placement of jumps."""
    _Verifier().block(program.body, in_loop=False)


class _Verifier:
    def __init__(self) -> None:
        self.seen: set[Node] = set()
        self.visible: set[Node] = set()
        self.labels: list[Attribute | None] = []

    def block(self, block: Block, in_loop: bool) -> None:
        for node in block:
            if problem := self.problem(node, in_loop, is_last=node is block[-1]):
                raise InvalidProgramError(f"{node!r} of {list(node.args)} {problem}")
            self.seen.add(node)
            if node.blocks:
                self.enter(node, in_loop)
            elif node.result is not None:
                self.visible.add(node)
        self.visible.difference_update(block)

    def enter(self, node: Node, in_loop: bool) -> None:
        self.visible.add(node)
        self.labels.append(node.attr)
        for inner in node.blocks:
            self.block(inner, in_loop or node.op in ops.LOOPS)
        self.labels.pop()
        self.visible.remove(node)

    def problem(self, node: Node, in_loop: bool, is_last: bool) -> str | None:
        if node in self.seen or node.op is ops.CONST:
            return "is misplaced"
        if any(arg not in self.visible and arg.op is not ops.CONST for arg in node.args):
            return "uses a value that is not visible"
        values = node.args[1:] if node.op in (ops.GET, ops.SET) else node.args
        if any(value.op is ops.VAR for value in values):
            return "uses a variable as a value"
        if not isinstance(node.attr, node.op.attribute):
            return f"cannot have the attribute {node.attr!r}"
        if not node.op.rule(node):
            return "is ill typed"
        if node.op.effect is Effect.JUMP and not is_last:
            return "does not end its block"
        if node.op in (ops.BREAK, ops.CONTINUE) and not in_loop:
            return "is outside any loop"
        if node.op is ops.LEAVE and node.attr not in self.labels:
            return "is outside its scope"
        return None
