"""Removes what no effect depends on.

For `_unused = x[n] * 2; x[0] = n`:

    before                         after
    %x_len: i32 = len<@x>          %n: i32 = scalar<@n>
    %n: i32 = scalar<@n>           store<@x> 0, true, %n
    %0: i32 = load<@x> %n, true
    %_unused: i32 = mul %0, 2
    store<@x> 0, true, %n
"""

from collections import defaultdict

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Block, Effect, Node, Program, walk


def remove_dead_code(program: Program) -> None:
    remove_unused(program.body)


def remove_unused(body: Block) -> None:
    live = live_nodes(body)
    blocks: list[Block] = [body, *(inner for node in live for inner in node.blocks)]
    for block in blocks:
        block[:] = [node for node in block if node in live]


def live_nodes(body: Block) -> set[Node]:
    """Effects and what they need. Writing a variable that nobody reads is no effect."""
    needs: defaultdict[Node, list[Node]] = defaultdict(list)
    pending = []
    for node in walk(body):
        for inner in node.blocks:
            for child in inner:
                needs[child].append(node)
        if node.op is ops.SET:
            needs[node.args[0]].append(node)
        elif node.op.effect in (Effect.WRITE, Effect.SYNC, Effect.JUMP) or node.op is ops.LOOP:
            pending.append(node)
    live = set()
    while pending:
        node = pending.pop()
        if node not in live:
            live.add(node)
            pending += node.args
            pending += needs.get(node, ())
    return live
