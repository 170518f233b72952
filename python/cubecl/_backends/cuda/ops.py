"""CUDA's own operations. A mask is a `u32` with a bit for each lane of a warp."""

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Effect, Node, Op
from cubecl.types import ScalarType, bool_, i32, i64, u32


def _masked(op: Op) -> Op:
    def rule(node: Node) -> bool:
        *operands, mask = node.args
        return mask.result is u32 and op.rule(Node(op, operands, node.result, node.attr))

    return Op(f"masked_{op.name}", op.effect, rule, attribute=op.attribute)


def _is_step(node: Node, gives: ScalarType) -> bool:
    counter = node.args[0].type
    return ops.takes({counter}, {counter}, {i32, i64}, gives={gives})(node)


# Each plane operation's twin, whose last operand is the mask of the lanes that reach it.
MASKED = {
    op: _masked(op)
    for op in (
        *(ops.PLANE_REDUCE, ops.PLANE_SCAN, ops.PLANE_VOTE, ops.PLANE_BALLOT),
        *(ops.PLANE_ELECT, ops.PLANE_SHUFFLE, ops.SYNC_PLANE),
    )
}
# (mask, condition): those lanes of the mask that have not returned, and for which it holds.
VOTE = Op("vote", Effect.SYNC, ops.takes({u32}, {bool_}, gives={u32}))
# (counter, stop, step): whether a range has an element, and the next one or else its stop.
PRECEDES = Op("precedes", Effect.PURE, lambda n: _is_step(n, bool_))
ADVANCE = Op("advance", Effect.PURE, lambda n: _is_step(n, n.args[0].type))
