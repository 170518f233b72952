"""The CPU's own operations. Once it has been lowered, a program describes a whole cube."""

from cubecl._compiler.ir.attributes import Attribute
from cubecl._compiler.ir.nodes import Effect, Memory, Op
from cubecl._compiler.ir.numbers import INTEGERS
from cubecl._compiler.ir.ops import alike, takes
from cubecl.types import i64


class Call(Attribute):
    """A call to a C++ helper, which takes these arrays before its operands."""

    helper: str
    memories: tuple[Memory, ...]


# A block that runs once for the cube, when every unit has come up to it. Never emitted.
ONCE = Op("once", Effect.SYNC, takes())
# The least value among the units that get here, the same for all of them. Never emitted.
CUBE_MIN = Op("cube_min", Effect.SYNC, alike(INTEGERS, 1))
# A block that runs for each unit. Never emitted.
UNITS = Op("units", Effect.CONTROL, takes())
CALL = Op("call", Effect.WRITE, lambda n: all(arg.width == 1 for arg in n.args), attribute=Call)
# Writes its operands to the fault record, and ends the launch.
FAULT = Op("fault", Effect.WRITE, lambda n: takes(*[{i64}] * min(len(n.args), 8))(n))
