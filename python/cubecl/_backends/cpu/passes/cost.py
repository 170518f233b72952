"""A rough model of how many processor cycles code takes."""

from cubecl._backends.cpu import ops as cpu
from cubecl._backends.cpu.passes.assertions import is_assertion
from cubecl._backends.cpu.passes.unroll import constant_range
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Block, Node
from cubecl._compiler.ir.target import Target

_USUAL_TRIPS = 16
_SCALAR, _SIMD = 0.3, 0.6  # One simple operation.
_SLOW_FACTOR = 20  # For a math function or a division.
_SLOW = {*ops.FUNCTIONS.values(), ops.POWER, ops.FLOOR_DIV, ops.FLOOR_MOD, ops.DIV}
_GATHERED_LANE = 1.4
# A loop that lanes leave at different times runs on with some of them idle.
_IDLE_FACTOR = 1.5


def trips(node: Node) -> int:
    """How often a node's blocks may be expected to run."""
    if node.op not in ops.LOOPS or any(last.op is ops.BREAK for last in node.blocks[0][-1:]):
        return 1
    counts = constant_range(node)
    return _USUAL_TRIPS if counts is None else len(counts[: 1 << 20])


def is_slow(node: Node) -> bool:
    is_by_constant = node.op in (ops.FLOOR_DIV, ops.FLOOR_MOD) and node.args[1].op is ops.CONST
    return node.op in _SLOW and not (is_by_constant and node.type.is_integer)


def spare_registers(target: Target) -> int:
    """How many registers can hold variables, which leaves as many for their operands."""
    return 16 if target.register_bytes == 64 else 8


def cycles(block: Block) -> float:
    total = 0.0
    for node in block:
        width = max(value.width for value in (node, *node.args))
        if is_assertion(node):
            total += _SCALAR
        elif node.blocks:
            is_masked = node.op in ops.LOOPS and any(n.op is cpu.ANY for n in node.blocks[0])
            factor = trips(node) * (_IDLE_FACTOR if is_masked else 1)
            total += factor * (_SCALAR + sum(map(cycles, node.blocks)))
        elif node.op in (cpu.GATHER, cpu.SCATTER):
            is_run = node.attribute(cpu.Indexed).may_be_run
            total += _GATHERED_LANE * width / (2 if is_run else 1)
        elif node.op not in (ops.VAR, ops.GET, ops.SET, cpu.CONSTANTS):
            total += (_SIMD if width > 1 else _SCALAR) * (_SLOW_FACTOR if is_slow(node) else 1)
    return total
