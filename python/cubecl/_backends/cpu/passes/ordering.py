"""Decides whether a kernel has to run unit by unit, and not in gangs.

A unit that takes a lock must get to its release before another waits for it. Any atomic whose
result steers control may be such a lock, however its loop is spelled:

    if lock[0].compare_exchange(0, 1) == 0:       unit by unit
    out[count[0].fetch_add(1)] = v                in gangs
"""

from collections import defaultdict

from cubecl._compiler import limits
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Memory, Node, Program, walk

# Gangs pad a cube's local arrays to whole registers, which this leaves room for.
_MOST_LOCAL_BYTES = limits.CUBE_BYTES // 4


def choose_order(program: Program) -> None:
    """Set `runs_in_order`, with a note on why."""
    arrays = [r for r in program.resources() if isinstance(r, Memory) and r.space == "local"]
    local_bytes = program.target.units * sum(array.size for array in arrays)
    for node in walk(program.body):
        if node.op is ops.PRINT:
            return _in_order(program, node, "it prints")
        if local_bytes > _MOST_LOCAL_BYTES and node.op is ops.STORE and node.memory in arrays:
            return _in_order(program, node, f"a cube's local arrays take {local_bytes:,} bytes")
    if lock := _steering_atomic(program):
        return _in_order(program, lock, "this atomic's result steers control, as a lock's does")
    program.runs_in_order = program.target.sanitize
    return None


def _in_order(program: Program, cause: Node, reason: str) -> None:
    program.runs_in_order = True
    program.note(cause, f"the kernel runs unit by unit, with no SIMD: {reason}")


def _steering_atomic(program: Program) -> Node | None:
    """An atomic whose result may reach a branch or a loop, through variables and memory too."""

    def cell(memory: Memory) -> Memory | None:
        return None if memory.space == "global" and program.target.may_overlap else memory

    users: defaultdict[Node | Memory | None, list[Node | Memory | None]] = defaultdict(list)
    for node in walk(program.body):
        for arg in node.args:
            users[arg].append(node)
        if node.op is ops.SET:
            users[node].append(node.args[0])
        elif node.op in (ops.STORE, ops.STORE_LANE):
            users[node].append(cell(node.memory))
        elif node.op is ops.LOAD:
            users[cell(node.memory)].append(node)
    seen: set[Node | Memory | None] = set()
    for atomic in (node for node in walk(program.body) if node.op is ops.ATOMIC):
        pending: list[Node | Memory | None] = [atomic]
        while pending:
            reached = pending.pop()
            if isinstance(reached, Node) and reached.blocks:
                return atomic
            if reached not in seen:
                seen.add(reached)
                pending += users[reached]
    return None
