"""The operations that only Rust's passes make."""

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Attribute, InMemory
from cubecl._compiler.ir.nodes import Effect, Op
from cubecl._compiler.ir.numbers import FLOATS, INTEGERS
from cubecl.types import i32, i64, u32, u64


class Named(Attribute):
    """A built-in of the language, such as "ABSOLUTE_POS"."""

    name: str


class Update(InMemory):
    """What combines an item with the operand."""

    op: Op


POSITION = Op("position", Effect.PURE, ops.takes(gives={i32, i64}), attribute=Named)
# 0.0, in a form that upstream does not simplify.
OPAQUE_ZERO = Op("opaque_zero", Effect.PURE, ops.takes(gives=FLOATS))
# The length of range(start, stop, step), whose operands are those of a `for`.
TRIP_COUNT = Op(
    "trip_count", Effect.PURE, ops.takes(INTEGERS, INTEGERS, {i32, i64}, gives={u32, u64})
)
# `x[offset] += value`, with the operands of a store.
UPDATE = Op("update", Effect.WRITE, ops.STORE.rule, attribute=Update)
