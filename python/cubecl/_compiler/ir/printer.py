"""The IR as text, for people and for tests. Nothing parses it.

    kernel scale: cuda, cube_dim (64, 1, 1), isize i32
    global @x: f32[] written

    %i: i32 = builtin<unit_pos_x>
    %0: f32 = load<@x> %i, true
    %1: f32 = mul %0, 2.0
    store<@x> %i, true, %1

A value has the user's name if there is one, and else a number; `%i.1` is a second value named `i`.
A constant shows its type unless that is `bool`, `i32` or `f32`. An attribute is printed from its
fields, so the operations and attributes of a backend need no rule here.
"""

import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Attribute, Builtin, Label, OfBuffer, OfScalar
from cubecl._compiler.ir.nodes import (
    Block,
    Buffer,
    Channel,
    Fragment,
    Memory,
    Node,
    Overlay,
    Program,
)
from cubecl.types import ScalarType, bool_, f32, i32

_INDENT = "    "


def program_text(program: Program) -> str:
    """The target and the declarations, an empty line, and then the body."""
    printer = _Printer(program)
    lines = [*printer.head(), "", *printer.block(program.body, "")]
    return "".join(f"{line}\n" for line in lines)


def _type(scalar: ScalarType, width: int) -> str:
    return scalar.name if width == 1 else f"{scalar.name}x{width}"


def _constant(node: Node) -> str:
    text = str(node.value).lower()
    is_default = node.type in (bool_, i32, f32) and node.width == 1
    return text if is_default else f"{text}_{_type(node.type, node.width)}"


def _class_name(attribute: Attribute) -> str:
    """`no_wrap` for a `NoWrap`."""
    return "_".join(re.findall("[A-Z][^A-Z]*", type(attribute).__name__)).lower()


class _Names:
    """Gives each object a name of its own, in the order in which they are asked for."""

    def __init__(self, sigil: str) -> None:
        self._sigil = sigil
        self._given: dict[object, str] = {}
        self._uses: Counter[str | None] = Counter()

    def of(self, thing: object, wanted: str | None = None) -> str:
        if thing not in self._given:
            count = self._uses[wanted]
            self._uses[wanted] += 1
            name = count if wanted is None else f"{wanted}.{count}" if count else wanted
            self._given[thing] = f"{self._sigil}{name}".replace(" ", "_")
        return self._given[thing]


class _Printer:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._values, self._resources, self._labels = map(_Names, "%@^")

    def head(self) -> Iterator[str]:
        program, target = self._program, self._program.target
        facts = f"{target.dialect}, cube_dim {target.cube_dim}, isize {target.index_type}"
        yield f"kernel {program.name}: {facts}"
        for scalar in program.scalars:
            yield f"scalar {self._resources.of(scalar, scalar.name)}: {scalar.packed_as}"
        yield from map(self._declaration, [*program.buffers, *program.resources()])

    def _declaration(self, resource: Memory | Fragment | Channel) -> str:
        name = self._field(resource)
        if isinstance(resource, Channel):
            stages = f": {resource.stages} stages" if resource.stages > 1 else ""
            return f"{resource.kind} {name}{stages}"
        if isinstance(resource, Fragment):
            facts = [resource.role, "x".join(map(str, resource.mnk)), resource.layout]
            return f"fragment {name}: {resource.scalar} {' '.join(filter(None, facts))}"
        array = f"{_type(resource.scalar, resource.width)}[{resource.length or ''}]"
        notes = {
            "atomic": resource.atomic,
            "viewed": resource.is_viewed,
            "tensor": isinstance(resource, Buffer) and resource.is_tensor,
            "written": isinstance(resource, Buffer) and resource.written,
            f"align {resource.align}": resource.align,
            f"= {list(resource.values)}": resource.values,
        }
        return " ".join([resource.space, f"{name}:", array, *filter(notes.get, notes)])

    def block(self, block: Block, indent: str) -> Iterator[str]:
        for node in block:
            yield f"{indent}{self._instruction(node)}{':' if node.blocks else ''}"
            for position, inner in enumerate(node.blocks):
                if position and not inner and node.op is ops.IF:
                    continue
                if position:
                    yield f"{indent}{'else' if node.op is ops.IF else f'block {position}'}:"
                yield from self.block(inner, indent + _INDENT)

    def _instruction(self, node: Node) -> str:
        text = node.op.name
        if node.attr is not None:
            # The class goes without saying if it is the only one that the operation takes.
            text += f"<{self._attribute(node.attr, type(node.attr) is not node.op.attribute)}>"
        if node.args:
            text += f" {', '.join(map(self._value, node.args))}"
        if node.result is None:
            return text
        return f"{self._value(node)}: {_type(node.result, node.width)} = {text}"

    def _value(self, node: Node) -> str:
        return _constant(node) if node.op is ops.CONST else self._values.of(node, node.name)

    def _attribute(self, attribute: Attribute, names_class: bool) -> str:
        match attribute:
            case Builtin():
                return attribute.name
            case Label():
                return self._labels.of(attribute)
            case OfBuffer(position):
                return self._field(self._program.buffers[position])
            case OfScalar(position):
                scalar = self._program.scalars[position]
                return self._resources.of(scalar, scalar.name)
        words = []
        for name, value in vars(attribute).items():
            if value is True:
                words.append(name)
            elif isinstance(value, str) and value.isidentifier():
                words.append(value)
            elif value is not None and value is not False:
                label = f"{name}=" if isinstance(value, int | float) else ""
                words.append(label + self._field(value))
        if names_class or not words:
            words.insert(0, _class_name(attribute))
        return ", ".join(words)

    def _field(self, value: object) -> str:
        if isinstance(value, Overlay):
            return f"{self._field(value.base)} as {'atomic ' * value.atomic}{value.scalar}"
        if isinstance(value, Memory | Fragment | Channel):
            return self._resources.of(value, value.name)
        if isinstance(value, Node):
            return self._value(value)
        if isinstance(value, Attribute):
            return f"<{self._attribute(value, names_class=True)}>"
        if isinstance(value, tuple):
            return f"({', '.join(map(self._field, value))})"
        return value.name.lower() if isinstance(value, Enum) else repr(value)
