"""Has units that return early go on to the barriers, which upstream needs all of a cube to reach.

Such a unit follows the others from barrier to barrier, and has no effect on the way:

    before                          after
    if %0:                          %has_returned: bool = var false
        return                      if %0:
    store<@tile> %i, true, %v           set %has_returned, true
    sync_cube                       if not %has_returned:
                                        store<@tile> %i, true, %v
                                    sync_cube
"""

from collections.abc import Sequence

from cubecl._backends.rust.ops import POSITION, Named
from cubecl._backends.rust.planes import differs_in_plane
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import FALSE, TRUE, const
from cubecl._compiler.ir.nodes import Block, Effect, Node, Program, containing, walk
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl._compiler.passes.divergence import Divergence
from cubecl._compiler.passes.jumps import JumpRemover, own_jumps
from cubecl._errors import CompileError

_LOOP_JUMPS = (ops.BREAK, ops.CONTINUE)
_EFFECTS = (Effect.WRITE, Effect.SYNC)


def return_after_barriers(program: Program) -> None:
    early = _returns_before_barriers(program.body)
    if not early:
        return
    program.body = _Idling(program, early).kernel(program.body)
    _require_uniform(program.body, Divergence(program.body, _differs_for_idle_units), False)
    # Idle units may have other values than the rest, and so take another `return` alone.
    if left := _returns_before_barriers(program.body):
        raise _refusal(next(node for node in walk(program.body) if node in left))


def _differs_in_cube(node: Node) -> bool | None:
    if node.op is POSITION and node.attribute(Named).name == "PLANE_POS":
        return True
    return True if node.op.effect is Effect.SYNC else differs_in_plane(node)


def _differs_for_idle_units(node: Node) -> bool | None:
    """Were all units idle, a loop that waits for a store would never end."""
    return True if node.op is ops.LOAD and node.memory.written else _differs_in_cube(node)


def _is_divergent(construct: Node, divergence: Divergence) -> bool:
    is_split = construct.op is ops.IF and construct.args[0] in divergence.varying
    return is_split or construct in divergence.divergent


def _returns_before_barriers(body: Block) -> set[Node]:
    """The returns that only some units may take, and after which others may reach a barrier."""
    waiting = containing(body, lambda node: node.op is ops.SYNC_CUBE)
    if not waiting or all(node.op is not ops.RETURN for node in walk(body)):
        return set()
    divergence = Divergence(body, _differs_in_cube)
    found: set[Node] = set()

    def visit(block: Block, waits: bool) -> None:
        for node in reversed(block):
            waits |= node in waiting
            if waits and _is_divergent(node, divergence):
                found.update(it for it in walk([node]) if it.op is ops.RETURN)
            for inner in node.blocks:
                visit(inner, waits)

    visit(body, False)
    return found


def _require_uniform(block: Block, divergence: Divergence, is_divergent: bool) -> None:
    for node in block:
        if node.op is ops.SYNC_CUBE and is_divergent:
            raise _refusal(node)
        for inner in node.blocks:
            _require_uniform(inner, divergence, is_divergent or _is_divergent(node, divergence))


def _refusal(node: Node) -> CompileError:
    return CompileError(
        "the rust dialect has no barrier that some units miss by returning, as upstream needs all "
        "of them to reach it, and they cannot be led here: keep them running, and guard their "
        "work with an if",
        node.location,
    )


class _Idling(Rewriter):
    def __init__(self, program: Program, early: set[Node]) -> None:
        super().__init__(program.target)
        self._early = early
        self._waiting = containing(program.body, lambda node: node.op is ops.SYNC_CUBE)
        self._returning = containing(program.body, early.__contains__)
        self._has_returned = self.var(FALSE, "has_returned")
        self._may_be_idle = False

    def kernel(self, body: Block) -> Block:
        """Past the last barrier, idle units do return."""
        end = max(n for n, node in enumerate(body) if node in self._waiting) + 1
        self.splice(body[:end])
        if body[end:]:
            with self.when(self.get(self._has_returned)):
                self.emit(ops.RETURN)
        return self.block + self._copied(body[end:])

    def rewrite(self, node: Node) -> Node | None:
        if node in self._early:
            self.set(self._has_returned, TRUE)
            self._may_be_idle = True
            return None
        if node in self._waiting or any(own_jumps([node], *_LOOP_JUMPS)):
            if node.op in ops.LOOPS and node in self._returning:
                if node.op is ops.LOOP:  # It may be the only way out.
                    raise _refusal(node)
                self._may_be_idle = True
            return self.copy(node)
        if not self._has_effect(node) or not (self._may_be_idle or node in self._returning):
            self.block += self._copied([node])
            return None
        if node.op is ops.LOAD:
            offset, ok = self.operands(node)
            return self.load(node.memory, offset, self.all(ok, self._is_running()))
        has_value = node.result is not None and not node.blocks
        result = self.var(const(node.type, 0), node.name) if has_value else None
        with self.when(self._is_running() if self._may_be_idle else TRUE):
            copied = self._copied([node])
            returns = {self.new(it) for it in walk([node]) if it in self._early}
            JumpRemover(self, copied, returns, self._has_returned).by_branching(copied)
            if result is not None:
                self.set(result, self.new(node))
        self._may_be_idle |= node in self._returning
        return result and self.get(result)

    def _is_running(self) -> Node:
        return self.negate(self.get(self._has_returned))

    def _has_effect(self, node: Node) -> bool:
        """Whether an idle unit must skip a node. A load with no index check may be out of range."""
        inner = list(walk([node]))
        if any(it.op is ops.LOAD for it in inner) and not self.target.checked:
            return True
        return any(
            it in self._early or it.op in ops.LOOPS or it.op.effect in _EFFECTS
            for it in inner
            if it.op is not ops.SET
        )

    def _copied(self, nodes: Sequence[Node]) -> Block:
        plain = Rewriter(self.target)
        plain.mapping = self.mapping
        return plain.rewritten(nodes)
