"""Runs one operation for each running lane in turn, where no SIMD instruction does it."""

from collections.abc import Callable, Sequence

from cubecl._backends.cpu import ops as cpu
from cubecl._backends.cpu.passes.scratch import Scratch
from cubecl._backends.cpu.simd.gang import GangBuilder
from cubecl._backends.cpu.simd.values import Mask, Registers, Value
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Node
from cubecl.types import bool_, i32, u64

# For this many lanes, the operation is written out for each.
FEW_LANES = 2


def for_each_lane(
    g: GangBuilder, model: Node, values: Sequence[Value], mask: Mask, is_used: bool = True
) -> Value | None:
    """Emit nodes like `model` with `values` for operands. A lane that is not running gives 0."""
    b = g.b
    results = None
    if model.result is not None and is_used:
        zero = const(model.type, 0)
        results = spill(g, zero)

    def run(lane: Node, operands: Sequence[Node]) -> None:
        result = b.emit(model.op, operands, model.result, model.attr)
        if results:
            b.store(results, lane, result)

    if len(mask.lanes) <= FEW_LANES:
        for lane in mask.lanes:
            with b.scoped_when(g.lane(g.running(mask), lane)):
                run(b.index(lane), [g.lane(value, lane) for value in values])
    else:
        arrays = [value if isinstance(value, Node) else spill(g, value) for value in values]

        def run_spilled(lane: Node) -> None:
            run(lane, [x if isinstance(x, Node) else b.load(x, lane) for x in arrays])

        _loop(g, mask, run_spilled)
        b.block[-1].attr = cpu.LaneByLane(model.op.name)
    if results is None:
        return None
    width = g.width(results.scalar)
    runs = (cpu.Run(results, start, width) for start in range(0, g.size, width))
    parts = (b.emit(cpu.LOAD_RUN, (b.offset(0),), results.scalar, r, width=width) for r in runs)
    return Registers(results.scalar, tuple(parts))


def spill(g: GangBuilder, value: Value) -> Scratch:
    """An array with the lanes of a value."""
    array = Scratch("lanes", value.type, g.size, is_filled=True)
    for number, part in enumerate(g.parts(value)):
        if value.type is bool_:
            one, zero = (g.splat(const(i32, n), part.width) for n in (1, 0))
            part = g.emit(ops.SELECT, (part, one, zero))
        run = cpu.Run(array, number * part.width, part.width)
        g.b.emit(cpu.STORE_RUN, (g.b.offset(0), part), None, run)
    return array


def _loop(g: GangBuilder, mask: Mask, run: Callable[[Node], None]) -> None:
    b = g.b
    if mask.is_full:
        with b.count(0, g.size, name="lane") as lane, b.scope():
            run(lane)
        return
    left = b.var(g.bits(g.running(mask)), "lanes_left")
    with b.nested(ops.LOOP), b.scope():
        bits = b.get(left)
        with b.when(b.apply(ops.EQ, bits, const(u64, 0))):
            b.emit(ops.BREAK)
        b.set(left, b.apply(ops.AND, bits, b.sub(bits, 1)))
        run(b.apply(ops.TRAILING_ZEROS, bits))
