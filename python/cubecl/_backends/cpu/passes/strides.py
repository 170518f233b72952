"""Guesses the strides of the tensors in which neighbouring units have different items.

The last stride is taken for 1. If the last indices are just the constants 0 to k - 1, as in
`image[y, x, 0]` to `image[y, x, 2]`, the stride before it is taken for k. In a tensor of vectors
such as `Vector[f32, 3]`, the last axis is taken for one vector.
"""

from collections import defaultdict
from collections.abc import Iterator

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Builtin
from cubecl._compiler.ir.nodes import Block, Buffer, Node, walk

_MOST_FIELDS = 16
_DEEPEST_ITEM = 2


def likely_strides(block: Block) -> dict[Node, int]:
    """The guess for each `stride` node that has one."""
    along_x: set[Node] = set()
    guesses: dict[Node, int] = {}
    # For each tensor, the last index of each access, or -1 for one that is no constant.
    fields: defaultdict[Buffer, set[int]] = defaultdict(set)
    record_strides: dict[Buffer, Node] = {}
    for node in walk(block):
        if node.attr == Builtin("unit_pos", 0) or not along_x.isdisjoint(node.args):
            along_x.add(node.args[0] if node.op is ops.SET else node)
        if node.op not in ops.ACCESSES or node.args[0] not in along_x:
            continue
        if isinstance(tensor := node.memory.base, Buffer) and tensor.rank:
            field = 0
            for index, stride in _terms(node.args[0]):
                axis = _packed(stride).args[0].integer
                if stride.op is not ops.STRIDE:
                    if tensor.layout and axis == tensor.rank - 2 and index in along_x:
                        guesses[stride] = 1
                elif axis == tensor.rank - 1:
                    guesses[stride] = 1
                    field = 1 if index is None else index.integer if index.op is ops.CONST else -1
                elif axis == tensor.rank - 2 and index in along_x:
                    record_strides[tensor] = stride
            fields[tensor].add(field)
    for tensor, stride in record_strides.items():
        count = len(fields[tensor])
        if 1 < count <= _MOST_FIELDS and fields[tensor] == set(range(count)):
            guesses[stride] = count
    return guesses


def _packed(stride: Node) -> Node:
    """A stride in scalars. A tensor of vectors divides that by their lanes."""
    return stride.args[0] if stride.op is ops.FLOOR_DIV else stride


def _terms(offset: Node, depth: int = _DEEPEST_ITEM) -> Iterator[tuple[Node | None, Node]]:
    """The index and the stride of each axis in a tensor's offset. An index of None is 1.

    The offset of a struct's field is a multiple of such a sum, plus a constant.
    """
    while True:
        is_sum = offset.op is ops.ADD
        term = offset.args[1] if is_sum else offset
        index, stride = term.args if term.op is ops.MUL else (None, term)
        if _packed(stride).op is ops.STRIDE and _packed(stride).args[0].op is ops.CONST:
            yield index, stride
        elif index and stride.op is ops.CONST and depth:
            yield from _terms(index, depth - 1)
        if not is_sum:
            return
        offset = offset.args[0]
