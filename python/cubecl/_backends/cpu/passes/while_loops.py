"""Rewrites a `for` as a `loop` with a `break`, for where units may differ in its bounds.

    for i in range(start, stop, 4):         left = max(stop - start, 0); distance = 0
        ...                                 loop:
                                                if left == 0: break
                                                i = start + distance
                                                left = max(left, 4) - 4; distance += 4
                                                ...

`left` is unsigned, so nothing overflows, and `i` stays affine if `start` is.
"""

from collections.abc import Set

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Block, Node
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl._compiler.ir.target import Target
from cubecl.types import u32, u64


def with_while_loops(target: Target, block: Block, loops: Set[Node]) -> Block:
    """A copy of a block in which each `for` among `loops` is a `loop`."""
    return _WhileLoops(target, loops).rewritten(block)


class _WhileLoops(Rewriter):
    def __init__(self, target: Target, loops: Set[Node]) -> None:
        super().__init__(target)
        self.loops = loops

    def rewrite(self, node: Node) -> Node | None:
        if node.op is ops.FOR and node in self.loops:
            as_while(self, node)
            return None
        return self.copy(node)


def as_while(b: Rewriter, loop: Node) -> Node:
    """Emit a `for` of the input as a `loop`, and give that."""
    start, stop, step = b.operands(loop)
    word = u32 if loop.type.size == 4 else u64
    length = const(word, 0)
    for op, low, high in ((ops.GT, start, stop), (ops.LT, stop, start)):
        is_entered = b.all(b.apply(op, step, 0), b.apply(ops.LT, low, high))
        length = b.select(is_entered, b.cast(b.sub(high, low), word), length)
    size = b.cast(b.apply(ops.ABS, step), word)
    left, distance = b.var(length, "left"), b.var(const(loop.type, 0), "distance")
    result = b.emit(ops.LOOP, blocks=([],))
    with b.inside(result.blocks[0]):
        rest, so_far = b.get(left), b.get(distance)
        with b.when(b.apply(ops.EQ, rest, 0)):
            b.emit(ops.BREAK)
        b.mapping[loop] = b.emit(ops.ADD, (start, so_far), loop.type, name=loop.name)
        b.set(left, b.sub(b.apply(ops.MAX, rest, size), size))
        b.set(distance, b.add(so_far, b.cast(step, loop.type)))
        b.splice(loop.blocks[0])
    return result
