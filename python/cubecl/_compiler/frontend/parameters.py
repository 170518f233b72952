"""The values that a kernel's parameters have in its body."""

from collections.abc import Mapping
from typing import Any

from cubecl._compiler.frontend import complex_numbers, structs
from cubecl._compiler.frontend.arrays import buffer_argument
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.signature import check_leaf, computed_as
from cubecl._compiler.frontend.values import Kind, Value
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import OfScalar
from cubecl._compiler.ir.nodes import Argument, ScalarArgument
from cubecl._errors import Location
from cubecl.types import ComplexType, ScalarType, VectorType
from cubecl.types._nesting import COMPTIME, Group, assemble
from cubecl.types._parameters import BufferParameter, substitute


def parameter(
    b: Context, name: str, entry: Any, bindings: Mapping[str, Any], location: Location
) -> Any:
    """Declare an argument for each leaf of a parameter, in order, and put them together."""

    def leaf(path: str, annotation: Any) -> Any:
        if annotation is COMPTIME:
            return bindings[path]
        annotation = substitute(annotation, bindings)
        check_leaf(path, annotation, is_compiled=True)
        if isinstance(annotation, BufferParameter):
            return buffer_argument(b, path, annotation.item, annotation.kind == "tensor", location)
        return _scalar(b, path, annotation, location)

    def group(group: Group, parts: list[Any]) -> Any:
        if isinstance(group.type, ComplexType):
            return complex_numbers.make(*parts)
        if isinstance(group.type, VectorType):
            return Value(Kind(parts[0].type, len(parts)), [part.lanes[0] for part in parts])
        if group.names is None:
            return tuple(parts)
        struct = structs.make(b, group.type, dict(zip(group.names, parts, strict=True)))
        if not isinstance(struct, tuple):
            b.parameters.add(id(struct))
        return struct

    b.location = location
    return assemble(entry, name, leaf, group)


def _scalar(b: Context, name: str, declared: ScalarType, location: Location) -> Value:
    scalar, position = computed_as(declared), len(b.program.scalars)
    b.program.arguments.append(Argument(name, declared, location=location))
    b.program.scalars.append(ScalarArgument(name, b.resolve(declared)))
    with b.inside(b.prologue):
        return Value.of(scalar, b.emit(ops.SCALAR, (), b.resolve(scalar), OfScalar(position)))
