"""Turns small local arrays into variables, which fit in registers.

    store acc[0] = 0.0                  acc_0 = var 0.0
    store acc[1] = 0.0                  acc_1 = var 0.0
    v = load acc[i]                     v = select i == 1, get acc_1, get acc_0

An index that is the same for all units, but no constant, is better served by the array.
"""

from collections import Counter
from contextlib import nullcontext

from cubecl._backends.cpu.passes.scratch import is_units_own
from cubecl._backends.cpu.passes.uniformity import cube_divergence
from cubecl._backends.cpu.passes.unroll import constant_range
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import TRUE, const, is_const
from cubecl._compiler.ir.nodes import Block, Memory, Node, Program, walk
from cubecl._compiler.ir.rewriter import Rewriter

_LONGEST = 256
# Choosing among up to this many variables is faster than a gather.
_LONGEST_CHOICE = 8
_MOST_CHOICES = 32  # For one array. Each makes the code longer.


def promote_local_arrays(program: Program) -> None:
    _unroll_fills(program)
    accesses = [node for node in walk(program.body) if _is_local_access(node)]
    arrays = {node.memory for node in accesses} - _filled_apart(program.body, set(), set())
    if indexed := [node for node in accesses if not _is_fixed(node)]:
        varying = set() if program.runs_in_order else cube_divergence(program).varying
        counts = Counter(node.memory for node in indexed)
        arrays -= {m for m, n in counts.items() if m.length > _LONGEST_CHOICE or n > _MOST_CHOICES}
        arrays -= {node.memory for node in indexed if node.args[0] not in varying}
    if arrays:
        program.body = _Promoter(program, arrays).rewritten(program.body)


def _unroll_fills(program: Program) -> None:
    """Write out the loop that fills an array with zeros, if no other index of it is computed."""
    nodes = list(walk(program.body))
    indexed = Counter(n.memory for n in nodes if _is_local_access(n) and not _is_fixed(n))
    for block in [program.body, *(inner for node in nodes for inner in node.blocks)]:
        for position, loop in reversed(list(enumerate(block))):
            if (counts := constant_range(loop)) is None or len(loop.blocks[0]) != 1:
                continue
            (store,) = loop.blocks[0]
            is_fill = store.op is ops.STORE and store.args[0] is loop and loop not in store.args[1:]
            if is_fill and indexed[store.memory] == 1 and not counts[_LONGEST:]:
                block[position : position + 1] = (
                    Node(ops.STORE, (const(loop.type, n), *store.args[1:]), None, store.attr)
                    for n in counts
                )


def _is_local_access(node: Node) -> bool:
    return node.op in (ops.LOAD, ops.STORE) and is_units_own(node.memory)


def _is_fixed(access: Node) -> bool:
    return access.args[0].op is ops.CONST and is_const(access.args[1], True)


def _filled_apart(
    block: Block, visible: set[tuple[Memory, int]], seen: set[tuple[Memory, int]]
) -> set[Memory]:
    """The arrays with an item whose first store is out of sight of an access that may reach it.

    The first store is the one that fills the array with zeros, and becomes the declaration.
    """
    unfit, visible = set(), set(visible)
    for node in block:
        for inner in node.blocks:
            unfit |= _filled_apart(inner, visible, seen)
        if not _is_local_access(node):
            continue
        memory = node.memory
        if not _is_fixed(node):
            if any((memory, index) not in visible for index in range(memory.length)):
                unfit.add(memory)
        elif (item := (memory, node.args[0].integer)) not in visible:
            if item in seen or node.op is ops.LOAD:
                unfit.add(memory)
            seen.add(item)
            visible.add(item)
    return unfit


class _Promoter(Rewriter):
    def __init__(self, program: Program, arrays: set[Memory]) -> None:
        super().__init__(program.target)
        self.arrays = arrays
        self.variables: dict[tuple[Memory, int], Node] = {}

    def rewrite(self, node: Node) -> Node | None:
        if not _is_local_access(node) or node.memory not in self.arrays:
            return self.copy(node)
        memory, (offset, ok, *stored) = node.memory, self.operands(node)
        indices = [offset.integer] if _is_fixed(node) else range(memory.length)
        if ok.op is ops.IN_RANGE and ok.args[0] is offset and is_const(ok.args[1], memory.length):
            ok = TRUE  # An index that is out of range equals none of these.
        result = const(memory.scalar, 0)
        for index in indices:
            is_named = self.all(ok, self.apply(ops.EQ, offset, index))
            variable = self.variables.get((memory, index))
            if variable is None:
                self.variables[memory, index] = self.var(stored[0], f"{memory.name}_{index}")
            elif stored:
                with nullcontext() if is_const(is_named, True) else self.when(is_named):
                    self.set(variable, stored[0])
            else:
                result = self.select(is_named, self.get(variable), result)
        return None if stored else result
