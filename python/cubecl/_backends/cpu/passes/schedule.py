"""Moves the declarations, reads and writes of variables next to the code that they serve.

    a = get total                       sync_cube
    sync_cube                           a = get total
    set total, a + 1                    set total, a + 1

A value that is carried past a barrier costs a store and a load for every unit. The frontend reads
a loop's variables at its top and writes them at its bottom, which would carry each of them twice.
"""

from collections import defaultdict

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Block, Effect, Node, Program, walk


def shorten_live_ranges(program: Program) -> None:
    for block in [program.body, *(inner for node in walk(program.body) for inner in node.blocks)]:
        _sink_declarations(block)
        if any(node.op is ops.SET for node in block):
            _sink_reads(block)
            _raise_writes(block)


def _sink_declarations(block: Block) -> None:
    """Declare a variable inside the side of a branch that has all of its uses."""
    homes: dict[Node, Block] = {}
    declared = {node for node in block if node.op is ops.VAR}
    for node in block if declared else ():
        for side in node.blocks if node.op is ops.IF else ([node],):
            for variable in declared.intersection(arg for n in walk(side) for arg in n.args):
                is_first = node.op is ops.IF and variable not in homes
                homes[variable] = side if is_first else block
    moved = [node for node in block if homes.get(node, block) is not block]
    for variable in reversed(moved):
        homes[variable].insert(0, variable)
    block[:] = [node for node in block if homes.get(node, block) is block]


def _sink_reads(block: Block) -> None:
    """Delay each `get` until its value is used or its variable is written."""
    waiting: defaultdict[Node, list[Node]] = defaultdict(list)
    order: Block = []
    for node in block:
        if node.op is ops.GET:
            waiting[node.args[0]].append(node)
            continue
        for inner in walk([node]):
            for arg in inner.args:
                if arg.op is ops.GET or inner.op is ops.SET:
                    order += waiting.pop(arg.args[0] if arg.op is ops.GET else arg, ())
        order.append(node)
    block[:] = order


def _raise_writes(block: Block) -> None:
    """Put each `set` right after the last node that it must follow."""
    after: defaultdict[int, Block] = defaultdict(list)
    seen_at: dict[Node, int] = {}
    last_jump = -1
    for position, node in enumerate(block):
        if node.op is ops.SET and node.args[1] in seen_at:
            variable, value = node.args
            position = max(seen_at[value], seen_at.get(variable, -1), last_jump)
        after[position].append(node)
        seen_at[node] = position
        for inner in walk([node]):
            if inner.op in (ops.GET, ops.SET):
                seen_at[inner.args[0]] = position
            elif inner.op.effect is Effect.JUMP:
                last_jump = position
    block[:] = [node for position in sorted(after) for node in after[position]]
