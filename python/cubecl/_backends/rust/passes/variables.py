"""Tidies variables, for the reader and for rustc's warnings."""

from collections import defaultdict

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Block, Node, Program, walk
from cubecl._compiler.passes.dead_code import remove_unused
from cubecl._compiler.passes.jumps import own_jumps

_Variables = frozenset[Node]
_NONE: _Variables = frozenset()


def merge_variables(program: Program) -> None:
    """Use a variable in the place of its copy, if it is written back or is not needed again.

    before                          after
    %0: f32 = get %total            for 0, 16, 1:
    %total.1: f32 = var %0              set %total, ...
    for 0, 16, 1:
        set %total.1, ...
    %1: f32 = get %total.1
    set %total, %1
    """
    nodes = list(walk(program.body))
    times = {node: time for time, node in enumerate(nodes)}
    users: defaultdict[Node, list[Node]] = defaultdict(list)  # In program order.
    for node in nodes:
        if node.op in (ops.GET, ops.SET):
            users[node.args[0]].append(node)
    for block in reversed([program.body, *(inner for node in nodes for inner in node.blocks)]):
        members = set(block)
        for copy in [node for node in block if node.op is ops.VAR and node.args]:
            (read,) = copy.args
            if read.op is not ops.GET or read not in members or not users[copy]:
                continue
            original, last = read.args[0], users[copy][-1]
            back = next((it for it in users[original] if times[it] > times[read]), None)
            if back is None:
                is_free = original in members  # Else a loop may come back to it.
            else:
                between = block[block.index(copy) : block.index(back)] if back in members else []
                is_written_back = bool(between) and last in members and back.args[1:] == (last,)
                is_free = is_written_back and not any(own_jumps(between, ops.BREAK))
            if not is_free:
                continue
            block.remove(copy)
            if back is not None:
                block.remove(back)
                users[original].remove(back)
            for user in users[copy]:
                user.args = (original, *user.args[1:])
            users[original] = sorted(users[original] + users[copy], key=times.__getitem__)
    remove_unused(program.body)


def remove_dead_assignments(program: Program) -> None:
    """Give each variable no assignment that is never read, and a value wherever it is read.

    before                  after
    %v: i32 = var 0         %v: i32 = var
    if %0:                  if %0:
        set %v, 1               set %v, 1
    else:                   else:
        set %v, 2               set %v, 2

    To rustc, `terminate!()` is an ordinary statement, so here too control goes on after a `return`.
    """
    size = None
    while size != (size := sum(1 for _ in walk(program.body))):
        _live_before(program.body, _NONE, _NONE, edits=True)
        remove_unused(program.body)


def _live_before(block: Block, live: _Variables, at_break: _Variables, edits: bool) -> _Variables:
    """The variables that may be read before they are set, given those at the block's end."""
    dead = set()
    for node in reversed(block):
        if node.op is ops.GET:
            live |= {node.args[0]}
        elif node.op is ops.SET:
            if node.args[0] not in live:
                dead.add(node)
            live -= {node.args[0]}
        elif node.op is ops.VAR:
            if edits:
                node.args = (node.args or (const(node.type, 0),)) if node in live else ()
            live -= {node}
        elif node.op is ops.BREAK:
            live = at_break
        elif node.op is ops.IF:
            live = _NONE.union(*(_live_before(b, live, at_break, edits) for b in node.blocks))
        elif node.op in ops.LOOPS:
            after, skipped = live, live if node.op is ops.FOR else _NONE
            # One walk finds all that a trip reads first, and a second one can rely on that.
            live = skipped | _live_before(node.blocks[0], skipped, after, edits=False)
            if edits:
                _live_before(node.blocks[0], live, after, edits)
    if edits:
        block[:] = [node for node in block if node not in dead]
    return live


def reassigned(body: Block) -> set[Node]:
    """The variables that need `mut`: those that some path sets when they have a value."""
    found: set[Node] = set()

    def visit(block: Block, held: _Variables, breaks: set[Node], twice: bool) -> _Variables:
        for node in block:
            if node.op is ops.VAR:
                held = held | {node} if node.args else held - {node}
            elif node.op is ops.SET:
                found.update(held & {node.args[0]})
                held |= {node.args[0]}
            elif node.op is ops.BREAK:
                breaks |= held
                held = _NONE
            elif node.op is ops.IF:
                held = _NONE.union(*(visit(inner, held, breaks, twice) for inner in node.blocks))
            elif node.op in ops.LOOPS:
                leaving: set[Node] = set()
                held |= visit(node.blocks[0], held, leaving, twice=False)
                if twice:
                    visit(node.blocks[0], held, leaving, twice)
                held |= leaving
        return held

    visit(body, _NONE, set(), twice=True)
    return found
