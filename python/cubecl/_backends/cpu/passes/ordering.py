"""Decides whether a kernel has to run unit by unit, and not in gangs.

A unit that takes a lock must get to its release before another waits for it. Any atomic whose
result steers control may be such a lock, however its loop is spelled:

    if lock[0].compare_exchange(0, 1) == 0:       unit by unit
    out[count[0].fetch_add(1)] = v                in gangs
"""

from collections import defaultdict

from cubecl._backends.cpu.passes.assertions import is_assertion
from cubecl._backends.cpu.passes.uniformity import cube_divergence
from cubecl._compiler import limits
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Memory, Node, Program, containing, walk

_BARRIERS = (ops.SYNC_CUBE, ops.SYNC_PLANE)
# Gangs pad a cube's local arrays to whole registers, which this leaves room for.
_MOST_LOCAL_BYTES = limits.CUBE_BYTES // 4


def choose_order(program: Program) -> None:
    """Set `runs_in_order` and `needs_one_thread`, with a note on why."""
    if program.target.sanitize:
        program.runs_in_order = True
        return None
    lock = _steering_atomic(program)
    if lock and program.assertions and any(node.op in ops.LOOPS for node in walk(program.body)):
        program.needs_one_thread = True
        reason = "an assert might fail while a lock is held, for which others would wait for ever"
        program.note(lock, f"the kernel runs on one thread: {reason}")
    arrays = [r for r in program.resources() if isinstance(r, Memory) and r.space == "local"]
    local_bytes = program.target.units * sum(array.size for array in arrays)
    for node in walk(program.body):
        if node.op is ops.PRINT:
            return _in_order(program, node, "it prints")
        if local_bytes > _MOST_LOCAL_BYTES and node.op is ops.STORE and node.memory.base in arrays:
            return _in_order(program, node, f"a cube's local arrays take {local_bytes:,} bytes")
    if lock:
        return _in_order(program, lock, "this atomic's result steers control, as a lock's does")
    if barrier := _barrier_that_waits_for_a_return(program):
        return _in_order(program, barrier, "units may skip this barrier, and return later")
    return None


def _in_order(program: Program, cause: Node, reason: str) -> None:
    program.runs_in_order = True
    program.note(cause, f"the kernel runs unit by unit, with no SIMD: {reason}")


def _barrier_that_waits_for_a_return(program: Program) -> Node | None:
    """A barrier that some units may skip on their way to a `return`, which counts as reaching it.

    What they do on that way comes before the barrier ends, though it stands after it.
    """
    has_barrier = containing(program.body, lambda node: node.op in _BARRIERS)
    has_return = containing(program.body, lambda node: node.op is ops.RETURN)
    last = max((at for at, node in enumerate(program.body) if node in has_return), default=-1)
    around = [
        node for node in walk(program.body[: last + 1]) if node.blocks and node in has_barrier
    ]
    if not around:
        return None
    found = cube_divergence(program)
    for node in around:
        if node in found.divergent or not found.varying.isdisjoint(node.args):
            return next(inner for inner in walk([node]) if inner.op in _BARRIERS)
    return None


def _steering_atomic(program: Program) -> Node | None:
    """An atomic whose result may reach a branch or a loop, through variables and memory too."""

    def cell(memory: Memory) -> Memory | None:
        return None if memory.space == "global" and program.target.may_overlap else memory.base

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
            if isinstance(reached, Node) and reached.blocks and not is_assertion(reached):
                return atomic
            if reached not in seen:
                seen.add(reached)
                pending += users[reached]
    return None
