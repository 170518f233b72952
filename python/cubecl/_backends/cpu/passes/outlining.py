"""Splits a kernel with very many barriers into functions, so that it compiles in linear time.

    units: ...                          outlined:
    units: ...                              units: ...
    (and hundreds more)                     units: ...

The time that a C++ compiler takes grows faster than the length of a function.
"""

from itertools import groupby

from cubecl._backends.cpu import ops as cpu
from cubecl._compiler.ir.nodes import Node, Program, containing, walk

_MANY_BLOCKS = 64
_BLOCKS_PER_FUNCTION = 16


def outline_blocks(program: Program) -> None:
    nodes = list(walk(program.body))
    if sum(node.op is cpu.UNITS for node in nodes) <= _MANY_BLOCKS:
        return
    # A failed `assert` returns from the kernel's own function.
    failing = containing(program.body, lambda node: node.op is cpu.REPORT_FAILURE)
    movable = {node for node in nodes if node.op is cpu.UNITS} - failing
    for block in [inner for node in nodes for inner in node.blocks]:
        runs = [(key, list(run)) for key, run in groupby(block, movable.__contains__)]
        block.clear()
        for is_units, run in runs:
            for first in range(0, len(run), _BLOCKS_PER_FUNCTION):
                part = run[first : first + _BLOCKS_PER_FUNCTION]
                block += [Node(cpu.OUTLINED, blocks=(part,))] if is_units else part
