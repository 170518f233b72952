"""Finds the plane operations that may be reached by only some lanes of a plane."""

from cubecl._backends.rust.ops import POSITION, Named
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Block, Node, Program, walk
from cubecl._compiler.ir.target import Target
from cubecl._compiler.passes.divergence import Divergence
from cubecl._compiler.passes.ranges import WIDEST_PLANE


def has_partial_plane(target: Target) -> bool:
    """Upstream does allow for a cube that is a half, a quarter and so on of one plane."""
    return bool(target.units % WIDEST_PLANE and target.units & (target.units - 1))


def in_divergent_code(program: Program) -> set[Node]:
    """The nodes that some lanes may skip, by a branch, a loop or a `return`."""
    divergence = Divergence(program.body, differs_in_plane)
    partial: set[Node] = set()

    def visit(block: Block) -> bool:
        """Tells whether some lanes may have returned by the end, and others not."""
        for position, node in enumerate(block):
            varies = node.op is ops.IF and node.args[0] in divergence.varying
            if varies or node in divergence.divergent:
                partial.update(inner := list(walk([node])))
                splits = any(it.op is ops.RETURN for it in inner)
            else:
                splits = any([visit(inner) for inner in node.blocks])  # noqa: C419
            if splits:
                # They are missing from a loop's later trips too.
                partial.update(walk(block[position + (node.op not in ops.LOOPS) :]))
                return True
        return False

    visit(program.body)
    return partial


def differs_in_plane(node: Node) -> bool | None:
    """The rule for `Divergence`."""
    if node.op is POSITION:
        return node.attribute(Named).name.startswith(("UNIT_POS", "ABSOLUTE_POS"))
    if node.op in (ops.PLANE_REDUCE, ops.PLANE_VOTE, ops.PLANE_BALLOT):
        return False
    if node.op is ops.LOAD and node.memory.space == "local":
        return True
    return True if node.op in (ops.ATOMIC, ops.PLANE_SCAN, ops.PLANE_ELECT) else None
