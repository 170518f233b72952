"""Replaces jumps by branches. Metal has no `goto`, and the CPU runs units in lockstep.

A helper's early `return` is a `leave`. Code that cannot go in an `else` tests `done`.

    before                             after
    %the_result: i32 = var             %the_result: i32 = var
    scope<^0>:                         %done: bool = var false
        %0: bool = gt %value, 9        %0: bool = gt %value, 9
        if %0:                         if %0:
            scope<^1>:                     set %the_result, 9
                set %the_result, 9         set %done, true
            leave<^0>                  else:
        scope<^2>:                         set %the_result, %value
            set %the_result, %value        set %done, true
        leave<^0>
"""

from collections.abc import Iterator, Set

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import FALSE, TRUE, Builder
from cubecl._compiler.ir.nodes import Block, Effect, Node, Op, Program, containing, walk
from cubecl._compiler.ir.target import Target

# Each jump nests the code after it. With more than this many, a loop of one trip keeps it flat.
_NESTED_JUMPS = 16


def remove_scopes(program: Program) -> None:
    """Remove `scope` and `leave`."""

    def flatten(block: Block) -> Block:
        flat: Block = []
        for node in block:
            node.blocks = tuple(map(flatten, node.blocks))
            if node.op is ops.SCOPE:
                (body,) = node.blocks
                jumps = {n for n in walk(body) if n.op is ops.LEAVE and n.attr is node.attr}
                flat += without(program.target, body, jumps)
            else:
                flat.append(node)
        return flat

    program.body = flatten(program.body)


def remove_continues(program: Program) -> None:
    """Put what follows a `continue` in a branch."""
    for loop in [node for node in walk(program.body) if node.op in ops.LOOPS]:
        (body,) = loop.blocks
        loop.blocks = (without(program.target, body, set(own_jumps(body, ops.CONTINUE))),)


def remove_returns_and_continues(program: Program) -> None:
    """Leave `break` as the only jump."""
    remove_continues(program)
    returns = {node for node in walk(program.body) if node.op is ops.RETURN}
    program.body = without(program.target, program.body, returns)


def own_jumps(body: Block, *kinds: Op) -> Iterator[Node]:
    """The `break`s or `continue`s of the loop that has this body."""
    for node in body:
        if node.op in kinds:
            yield node
        elif node.op not in ops.LOOPS:
            for inner in node.blocks:
                yield from own_jumps(inner, *kinds)


def without(target: Target, block: Block, jumps: Set[Node]) -> Block:
    """A block in which `jumps`, which lead to its end, are replaced."""
    if not jumps:
        return block
    b = Builder(target)
    remover = JumpRemover(b, block, jumps, b.var(FALSE, "done"))
    if len(jumps) > _NESTED_JUMPS and not any(own_jumps(block, ops.BREAK, ops.CONTINUE)):
        with b.nested(ops.LOOP):
            remover.by_breaking(block if _ends_in_jump(block) else [*block, Node(ops.BREAK)])
    else:
        remover.by_branching(block)
    return b.block


def _ends_in_jump(block: Block) -> bool:
    return bool(block) and block[-1].op.effect is Effect.JUMP


def _never_ends(block: Block) -> bool:
    if block and block[-1].op is ops.IF:
        return all(map(_never_ends, block[-1].blocks))
    return _ends_in_jump(block)


class JumpRemover:
    """Moves the nodes of a block to a cursor, where each of `jumps` sets the variable `done`."""

    def __init__(self, b: Builder, block: Block, jumps: Set[Node], done: Node) -> None:
        self.b = b
        self.jumps = jumps
        self.done = done
        self.affected = containing(block, jumps.__contains__)

    def by_branching(self, block: Block) -> None:
        """Skip what follows a jump by putting it in a branch."""
        b = self.b
        for position, node in enumerate(block):
            if node not in self.affected:
                b.block.append(node)
                continue
            rest = block[position + 1 :]
            if node in self.jumps:
                b.set(self.done, TRUE)
            elif node.op is ops.IF and any(map(_never_ends, node.blocks)):
                sources = [inner if _never_ends(inner) else inner + rest for inner in node.blocks]
                self._rebuild(node, sources, in_loop=False)
            else:
                self._rebuild(node, list(node.blocks), in_loop=node.op in ops.LOOPS)
                with b.when(b.negate(b.get(self.done))):
                    self.by_branching(rest)
            return

    def by_breaking(self, block: Block) -> None:
        """Skip what follows a jump by leaving each loop around it."""
        b = self.b
        for node in block:
            if node not in self.affected:
                b.block.append(node)
            elif node in self.jumps:
                b.set(self.done, TRUE)
                b.emit(ops.BREAK)
            else:
                self._rebuild(node, list(node.blocks), in_loop=True)
                if node.op in ops.LOOPS:
                    with b.when(b.get(self.done)):
                        b.emit(ops.BREAK)

    def _rebuild(self, node: Node, sources: list[Block], in_loop: bool) -> None:
        node.blocks = tuple([] for _ in sources)
        self.b.block.append(node)
        for source, block in zip(sources, node.blocks, strict=True):
            with self.b.inside(block):
                (self.by_breaking if in_loop else self.by_branching)(source)
