"""Prints a whole module: its imports, its helpers and the kernel."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import count

from cubecl._backends.cpp.info import info_layout
from cubecl._backends.printf import specifier
from cubecl._backends.rust.arithmetic import OPERATORS
from cubecl._backends.rust.lints import false_alarms
from cubecl._backends.rust.memory import MemoryPrinter
from cubecl._backends.rust.names import kernel_name
from cubecl._backends.rust.ops import Named
from cubecl._backends.rust.planes import has_partial_plane, in_divergent_code
from cubecl._backends.rust.spelling import IMPORTS, constant, string
from cubecl._backends.rust.statements import INDENT, LINE_LENGTH
from cubecl._backends.rust.syntax import Expr, call, infix
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Format, Reduction, Scan
from cubecl._compiler.ir.nodes import Memory, Node, Op, Program
from cubecl._errors import CompileError
from cubecl.cpp import KernelSource
from cubecl.types import AddressType, bool_, i32, u32, u64, usize

# Upstream's other built-ins are `u32`.
_USIZE_POSITIONS = ("ABSOLUTE_POS", "CUBE_POS", "CUBE_COUNT")
_COMBINATIONS = {ops.ADD: "sum", ops.MUL: "prod", ops.MIN: "min", ops.MAX: "max"}
_PRINTED_AT_ONCE = 16


class RustPrinter(MemoryPrinter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._sites = count()

    def source(self) -> KernelSource:
        """What upstream lacks is a `CompileError` at the user's line."""
        name = kernel_name(self.program.name)
        try:
            signature = self._signature(name)
            with self.indented():
                self.declare_resources()
                self.block(self.program.body)
        except CompileError as error:
            raise CompileError(error.args[0], self.location) from None
        kernel = "\n".join([*self._heading(), signature, *self.lines, "}"])
        items = "\n\n".join([*self.tables, *self.helpers.definitions.values(), kernel])
        text = f"{self._imports(items)}\n\n{items}\n"
        shared = [it for it in self.program.resources() if isinstance(it, Memory)]
        size = sum(self.storage.size(memory) for memory in shared if memory.space == "shared")
        source = KernelSource(text, name, info_layout(self.program), size)
        return source._with_notes(self.program.notes)

    def _imports(self, items: str) -> str:
        code = re.sub(r'"(\\.|[^"\\])*"|///.*', "", items)
        lines = ["use cubecl::prelude::*;"]
        for crate, types in IMPORTS.items():
            used = [ty.name for ty in types if re.search(rf"\b{ty.name}\b", code)]
            if used:
                listed = used[0] if len(used) == 1 else f"{{{', '.join(used)}}}"
                lines.append(f"use {crate}::{listed};")
        if "cmma::" in code:
            lines.append("use cubecl::cmma;")
        return "\n".join(sorted(lines))

    def _heading(self) -> Iterator[str]:
        """What our own launches would check, and the attribute."""
        x, y, z = self.target.cube_dim
        yield f"/// Launch it with `CubeDim::new_3d({x}, {y}, {z})`."
        for buffer in self.program.buffers:
            if buffer.passing:
                yield f"/// `{self.named[buffer]}` {buffer.passing}."
            if buffer.rank is not None or buffer.min_rank:
                rank = f"{buffer.min_rank} or more" if buffer.rank is None else buffer.rank
                yield f"/// The rank of `{self.named[buffer]}` must be {rank}."
        if lints := false_alarms(self.program):
            yield f"#[allow({', '.join(lints)})] // rustc takes each built-in for a constant."
        options = ["launch", *["launch_unchecked"] * (not self.target.checked)]
        if self.target.address_type is AddressType.U64:
            options.append('address_type = "u64"')
        yield f"#[cube({', '.join(options)})]"

    def _signature(self, name: str) -> str:
        parameters = self.parameters()
        whole = f"pub fn {name}({', '.join(parameters)}) {{"
        if len(whole) <= LINE_LENGTH:
            return whole
        return "\n".join([f"pub fn {name}(", *(f"{INDENT}{it}," for it in parameters), ") {"])

    def op_position(self, node: Node) -> Expr | None:
        name = node.attribute(Named).name
        value = self.convert(self._position(name), usize)
        if node.name != name.lower() or (self.uses[node] > 1 and value.text != name):
            return value
        self.values[node] = value
        return None

    def _position(self, name: str) -> Expr:
        """In a cube of several axes, `ABSOLUTE_POS` differs, and WGSL lacks the plane's two."""
        if self.target.cube_dim[1:] != (1, 1):
            if name == "ABSOLUTE_POS":
                return call(self.helpers.name("row_major_pos", u32), usize)
            if name in ("PLANE_POS", "UNIT_POS_PLANE"):
                operator = "/" if name == "PLANE_POS" else "%"
                return infix(Expr("UNIT_POS", u32), operator, Expr("PLANE_DIM", u32))
        return Expr(name, usize if name in _USIZE_POSITIONS else u32)

    # Working together.

    def op_sync_cube(self, node: Node) -> None:
        self.line(f"{node.op.name}();")

    op_sync_plane = op_sync_cube

    @cached_property
    def _divergent(self) -> set[Node]:
        return in_divergent_code(self.program)

    def _is_partial(self, node: Node) -> bool:
        return has_partial_plane(self.target) or node in self._divergent

    def _is_here(self, node: Node) -> Expr:
        """A true condition, which in divergent code is like no other."""
        if node not in self._divergent:
            return constant(bool_, True)
        return call(self.helpers.name("is_here", u32), bool_, constant(u32, next(self._sites)))

    def _vote(self, node: Node, vote: Expr) -> Expr:
        return infix(vote, "&&", self._is_here(node)) if node in self._divergent else vote

    def op_plane_reduce(self, node: Node, value: Expr) -> Expr:
        op, value = node.attribute(Reduction).op, self.convert(value, node.type)
        name = f"plane_{_COMBINATIONS[op]}"
        if self._is_partial(node):
            return self._among_some(node, op, value, "PLANE_DIM")
        if node.type.is_float and op in (ops.MIN, ops.MAX):
            return self.helpers.call(name, value)
        return call(name, node.type, value)

    def op_plane_scan(self, node: Node, value: Expr) -> Expr:
        scan, value = node.attribute(Scan), self.convert(value, node.type)
        if self._is_partial(node):
            stop = self._position("UNIT_POS_PLANE").text + " + 1" * scan.is_inclusive
            return self._among_some(node, scan.op, value, stop)
        kind = "inclusive" if scan.is_inclusive else "exclusive"
        return call(f"plane_{kind}_{_COMBINATIONS[scan.op]}", node.type, value)

    def _among_some(self, node: Node, op: Op, value: Expr, stop: str) -> Expr:
        """Combine the lanes below `stop`, where not all may take part."""
        ty = value.type
        operands = Expr("result", ty), Expr("other", ty)
        if op in (ops.ADD, ops.MUL):
            identity = constant(ty, int(op is ops.MUL))
            combined = infix(operands[0], OPERATORS[op], operands[1])
        else:
            identity = Expr("value", ty)  # The unit's own counts twice, to no effect.
            function = self.helpers.name(op.name, ty) if ty.is_float else op.name
            combined = call(function, ty, *operands)
        fields = {"NAME": _COMBINATIONS[op], "IDENTITY": identity, "COMBINED": combined}
        helper = self.helpers.name("partial_$NAME", ty, **fields)
        return call(helper, ty, value, stop, self._is_here(node))

    def op_plane_vote(self, node: Node, vote: Expr) -> Expr:
        is_all = node.attribute(Reduction).op is ops.AND
        return call("plane_all" if is_all else "plane_any", bool_, self._vote(node, vote))

    def op_plane_ballot(self, node: Node, vote: Expr) -> Expr:
        return call(self.helpers.name("ballot_bits", u64), u64, self._vote(node, vote))

    def op_plane_elect(self, node: Node) -> Expr:
        if node in self._divergent:
            return call(self.helpers.name("partial_elect", u32), bool_, self._is_here(node))
        return call("plane_elect", bool_)

    def op_plane_shuffle(self, node: Node, value: Expr, lane: Expr) -> Expr:
        value = self.convert(value, node.type)
        return call("plane_shuffle", node.type, value, self.convert(lane, u32).inferred)

    # Printing.

    def op_print(self, node: Node, *values: Expr) -> None:
        """`printf` cannot be given a string, so a `bool` takes a branch."""
        text = node.attribute(Format)
        pieces = _pieces(text.texts[0])
        for arg, value, (conversion, after) in zip(node.args, values, text.fields(), strict=True):
            if arg.type is bool_:
                self._print(pieces)
                pieces = []
                if_false, if_true = conversion.words
                self.line(f"if {value} {{")
                with self.indented():
                    self._print(_pieces(if_true))
                if if_false:
                    self.line("} else {")
                    with self.indented():
                        self._print(_pieces(if_false))
                self.line("}")
            else:
                pieces.append((specifier(arg.type, conversion), self.convert(value, arg.type)))
            pieces += _pieces(after)
        self._print(pieces)

    def _print(self, pieces: list[tuple[str, Expr | None]]) -> None:
        while pieces:
            ends = [n + 1 for n, (_, value) in enumerate(pieces) if value is not None]
            end = ends[_PRINTED_AT_ONCE - 1] if len(ends) > _PRINTED_AT_ONCE else len(pieces)
            now, pieces = pieces[:end], pieces[end:]
            if not ends:  # `debug_print!` needs an argument.
                now[-1:] = _bytes(now[-1][0][0])
            template = string("".join(text for text, _ in now))
            values = ", ".join(value.text for _, value in now if value is not None)
            self.line(f"debug_print!({template}, {values});")


def _pieces(text: str) -> list[tuple[str, Expr | None]]:
    """A piece of a format for each character, with the argument that it takes.

    Upstream writes the format into C++ with Rust's escapes, so what would need one goes by `%c`.
    """
    pieces: list[tuple[str, Expr | None]] = []
    for character in text:
        if character in "\n\t" or " " <= character <= "~":
            pieces.append((character.replace("%", "%%"), None))
        else:
            pieces += _bytes(character)
    return pieces


def _bytes(character: str) -> list[tuple[str, Expr | None]]:
    return [("%c", constant(i32, byte)) for byte in character.encode(errors="backslashreplace")]
