"""Prints arguments, arrays and fragments, and the operations on them.

Upstream's `launch` is meant to clamp an index into an argument, and checks no axis and no other
array. So each check that remains here is an `if`.
"""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

from cubecl._backends.rust.arithmetic import OPERATORS, splat
from cubecl._backends.rust.names import snake_case
from cubecl._backends.rust.ops import UPDATE, Update
from cubecl._backends.rust.spelling import constant, is_converted, path, type_name
from cubecl._backends.rust.statements import INDENT, LINE_LENGTH, StatementPrinter
from cubecl._backends.rust.syntax import Expr, call, infix, method
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import (
    Access,
    Atomic,
    Fill,
    LaneAccess,
    OfBuffer,
    OfScalar,
    Product,
    Transfer,
)
from cubecl._compiler.ir.builder import is_const
from cubecl._compiler.ir.nodes import Argument, Fragment, Memory, Node, Program, walk
from cubecl._errors import CompileError
from cubecl.types import bf16, bool_, e4m3, e5m2, f16, f32, isize, u8, u32, usize

_WRITES = (ops.STORE, ops.STORE_LANE, UPDATE, ops.MATRIX_STORE)
_ATOMIC_METHODS = {"load": "load", "store": "store", "swap": "exchange"}
_ATOMIC_METHODS["compare_exchange"] = "compare_exchange_weak"
_LAYOUTS = {"row_major": "RowMajor", "col_major": "ColMajor", None: "Undefined"}
_FRAGMENT_ALIGNMENT = 32
# Every unit fills a table of its own.
_LONGEST_TABLE = 4096


class MemoryPrinter(StatementPrinter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.program = program
        self.tables: list[str] = []
        self.named: dict[object, str] = {}
        self._scalars = [it for it in program.arguments if it.buffer is None]
        self._arguments: dict[Memory, Argument] = {
            it.buffer: it for it in program.arguments if it.buffer
        }

    # Declarations.

    def parameters(self) -> list[str]:
        """Those that the kernel does not use get an underscore."""
        used: set[object] = set()
        for node in walk(self.program.body):
            match node.attr:
                case OfScalar(position):
                    used.add(self._scalars[position])
                case OfBuffer(position):
                    used.add(self.program.buffers[position])
                case attribute if attribute is not None:
                    used.update(attribute.parts())
        declared = []
        for argument in self.program.arguments:
            key = argument.buffer or argument
            name = self.named[key] = self.names.claim(argument.name)
            if key not in used:
                name = "_value_" if name == "value" else f"_{name}"  # The macro has a `_value`.
            declared.append(f"{name}: {self._parameter_type(argument)}")
        return declared

    def _parameter_type(self, argument: Argument) -> str:
        buffer, self.location = argument.buffer, argument.location
        if buffer is not None:
            item = self._item(buffer)
            whole = f"Tensor<{item}>" if buffer.is_tensor else f"[{item}]"
            return f"&mut {whole}" if buffer.written else f"&{whole}"
        if argument.scalar in (bool_, e4m3, e5m2):
            raise CompileError(
                f"the rust dialect has no scalar parameters of {argument.scalar}, which upstream "
                f"cannot launch with: pass {'a u32' if argument.scalar is bool_ else 'an f32'}"
            )
        return type_name(argument.scalar)

    def _item(self, memory: Memory) -> str:
        item = self._stored_type(memory)
        return f"Atomic<{item}>" if memory.atomic else item

    def _stored_type(self, memory: Memory) -> str:
        if argument := self._arguments.get(memory):
            return type_name(argument.scalar, memory.width if argument.is_vector else None)
        return _computed_type(memory)

    def declare_resources(self) -> None:
        nodes = list(walk(self.program.body))
        written: set[object] = {node.memory for node in nodes if node.op in _WRITES}
        written |= {node.attribute(Fill).fragment for node in nodes if node.op is ops.MATRIX_FILL}
        transfers = [(it.op, it.attr) for it in nodes if isinstance(it.attr, Transfer)]
        written |= {transfer.fragment for op, transfer in transfers if op is ops.MATRIX_LOAD}
        for resource in self.program.resources():
            name = self.named[resource] = self.names.claim(resource.name)
            start = f"let {'mut ' * (resource in written)}{name} ="
            if isinstance(resource, Fragment):
                self._declare_fragment(start, resource)
                continue
            assert isinstance(resource, Memory), "copies are lowered"
            item, length = self._item(resource), constant(usize, resource.length)
            if resource.space == "shared":
                is_tile = any(transfer.memory is resource for _, transfer in transfers)
                align = max(resource.align or 0, _FRAGMENT_ALIGNMENT * is_tile)
                sizes = f"aligned_slice({length}, {align}usize)" if align else f"slice({length})"
                self.line(f"{start} Shared::<[{item}]>::new_{sizes};")
            elif resource.space == "local":
                self.line(f"{start} Array::<{item}>::new({length});")
            else:
                self.location = next(it.location for it in nodes if it.attr == Access(resource))
                self._declare_table(name, resource)

    def _declare_fragment(self, start: str, fragment: Fragment) -> None:
        self.line(f"{start} cmma::Matrix::<{type_name(fragment.scalar)}>::from_value(")
        sizes = (constant(usize, size) for size in fragment.mnk)
        role = f"cmma::MatrixIdent::{fragment.role.title()}"
        for argument in (role, *sizes, _layout(fragment.layout), constant(fragment.scalar, 0)):
            self.line(f"{INDENT}{argument},")
        self.line(");")

    def _declare_table(self, name: str, memory: Memory) -> None:
        """A local array, filled from a `const`."""
        ty, width, values = memory.scalar, memory.width, list(memory.values)
        if len(values) > _LONGEST_TABLE:
            raise CompileError(
                f"the rust dialect has no const_array of over {_LONGEST_TABLE:,} numbers, as each "
                f"unit makes its own copy: pass {memory.name!r} as an argument"
            )
        listed, conversion = ty, "{}"
        if ty in (f16, bf16):
            listed, conversion = f32, f"{ty.name}::cast_from({{}})"
        elif ty in (e4m3, e5m2):
            listed, conversion = u8, f"{ty.name}::reinterpret({{}})"
            values = [numbers.to_bits(ty, value) for value in values]
        table = f"{snake_case(name).upper()}_ITEMS_{len(self.tables)}".removesuffix("_0")
        items = ", ".join(constant(listed, value).inferred for value in values)
        rows = textwrap.fill(
            f"{items},",
            LINE_LENGTH,
            initial_indent=INDENT,
            subsequent_indent=INDENT,
            break_on_hyphens=False,
        )
        self.tables.append(f"const {table}: [{type_name(listed)}; {len(values)}] = [\n{rows}\n];")
        self.line(f"let mut {name} = Array::<{self._item(memory)}>::new({memory.length}usize);")
        self.line("#[unroll]")
        with self.indented():
            i = self.names.claim("i")
        indices = (
            [f"{i} * {width} + {n}".removesuffix(" + 0") for n in range(width)]
            if width > 1
            else [i]
        )
        lanes = tuple(Expr(conversion.format(f"{table}[{index}]"), ty) for index in indices)
        self.line(f"for {i} in 0..{memory.length}usize {{")
        self.line(f"{INDENT}{name}[{i}] = {self.helpers.vector(lanes) if width > 1 else lanes[0]};")
        self.line("}")

    # Arguments.

    def op_scalar(self, node: Node) -> None:
        argument = self._scalars[node.attribute(OfScalar).position]
        value = Expr(self.named[argument], argument.scalar)
        if argument.scalar in (isize, usize):
            value = self.convert(value, node.type)
        elif is_converted(argument):
            value = call("f32::cast_from", f32, value)
        self.values[node] = value

    def _tensor(self, node: Node) -> Expr:
        return Expr(self.named[self.program.buffers[node.attribute(OfBuffer).position]], usize)

    def op_len(self, node: Node) -> Expr | None:
        tensor = self.program.buffers[node.attribute(OfBuffer).position]
        value = method(self._tensor(node), node.op.name, usize)
        if node.name != f"{tensor.name}_{node.op.name}":
            return value
        self.values[node] = value
        return None

    op_buffer_len = op_rank = op_len

    def op_shape(self, node: Node, axis: Expr) -> Expr:
        return method(self._tensor(node), node.op.name, usize, self.convert(axis, usize).inferred)

    op_stride = op_shape

    # Items.

    def _place(self, node: Node, offset: Expr) -> str:
        return f"{self.named[node.memory]}[{self.convert(offset, usize).inferred}]"

    def _is_converted(self, memory: Memory) -> bool:
        return memory in self._arguments and is_converted(self._arguments[memory])

    def _read(self, memory: Memory, stored: str) -> Expr:
        if self._is_converted(memory):
            return call(f"{path(_computed_type(memory))}::reinterpret", memory.scalar, stored)
        return Expr(stored, memory.scalar)

    def _written(self, memory: Memory, value: Expr) -> str:
        """Upstream's cast to `tf32` would round."""
        value = self.convert(value, memory.scalar)
        if self._is_converted(memory):
            return f"{path(self._stored_type(memory))}::reinterpret({value})"
        return value.inferred

    @contextmanager
    def _guarded(self, node: Node, ok: Expr) -> Iterator[None]:
        if is_const(node.args[1], True):
            yield
            return
        self.line(f"if {ok} {{")
        with self.indented():
            yield
        self.line("}")

    def _or_zero(self, node: Node, ok: Expr, value: Expr) -> Expr | None:
        if is_const(node.args[1], True):
            return value
        zero = splat(constant(node.type, 0), node.width)
        self.choice(f"let {self.declare(node)} = ", ok, value.text, zero.text)
        return None

    def op_load(self, node: Node, offset: Expr, ok: Expr) -> Expr | None:
        place = self._place(node, offset) + ".load()" * node.memory.atomic
        return self._or_zero(node, ok, self._read(node.memory, place))

    def op_store(self, node: Node, offset: Expr, ok: Expr, value: Expr) -> None:
        operator = f"{OPERATORS[node.attribute(Update).op]}=" if node.op is UPDATE else "="
        with self._guarded(node, ok):
            self.assignment(self._place(node, offset), operator, self._written(node.memory, value))

    op_update = op_store

    def op_store_lane(self, node: Node, offset: Expr, ok: Expr, value: Expr) -> None:
        """Other units may be writing the other lanes, unless the array is local."""
        memory, lane = node.memory, node.attribute(LaneAccess).lane
        value = self.convert(value, memory.scalar)
        if self._is_converted(memory):
            value = call(f"{self._arguments[memory].scalar.name}::reinterpret", f32, value)
        with self._guarded(node, ok):
            if memory.space == "local":
                vector = self.names.claim("vector")
                self.assignment(f"let mut {vector}", "=", self._place(node, offset))
                self.line(f"{vector}.insert({lane}usize, {value});")
                self.assignment(self._place(node, offset), "=", vector)
                return
            lanes = self.names.claim(f"{memory.name}_lanes")
            first = infix(self.convert(offset, usize), "*", constant(usize, memory.width))
            index = infix(first, "+", constant(usize, lane)) if lane else first
            scalars = f"{self.named[memory]}.with_vector_size_mut::<Const<1>>()"
            self.assignment(f"let {lanes}", "=", scalars)
            self.assignment(f"{lanes}[{index}]", "=", f"Vector::new({value})")

    def op_atomic(self, node: Node, offset: Expr, ok: Expr, *operands: Expr) -> Expr | None:
        memory, kind = node.memory, node.attribute(Atomic).kind
        name = _ATOMIC_METHODS.get(kind, f"fetch_{kind}")
        if memory.scalar.is_float and kind in ("min", "max", "compare_exchange"):
            raise CompileError(
                f"the rust dialect has no {name.removesuffix('_weak')}() of an "
                f"Atomic[{memory.scalar}]: upstream has it for integers"
            )
        values = ", ".join(self._written(memory, operand) for operand in operands)
        action = f"{self._place(node, offset)}.{name}({values})"
        if self.uses[node]:
            return self._or_zero(node, ok, self._read(memory, action))
        with self._guarded(node, ok):
            self.line(f"{action};")
        return None

    # Matrices.

    def op_matrix_fill(self, node: Node, value: Expr) -> None:
        fragment = node.attribute(Fill).fragment
        value = self.convert(value, fragment.scalar)
        self.line(f"cmma::fill(&mut {self.named[fragment]}, {value});")

    def _tile(self, node: Node, offset: Expr, stride: Expr) -> tuple[str, str, str]:
        """A transfer's fragment, its memory and its stride."""
        transfer = node.attribute(Transfer)
        first = self.convert(offset, usize).inferred
        memory = f"{self.named[transfer.memory]}[{first}..]"
        return self.named[transfer.fragment], memory, self.convert(stride, u32).inferred

    def op_matrix_load(self, node: Node, offset: Expr, ok: Expr, stride: Expr) -> None:
        transfer, (fragment, memory, step) = (
            node.attribute(Transfer),
            self._tile(node, offset, stride),
        )
        arguments = f"&mut {fragment}, &{memory}, {step}"
        with self._guarded(node, ok):
            if transfer.fragment.layout is None:
                self.line(f"cmma::load_with_layout({arguments}, {_layout(transfer.layout)});")
            else:
                self.line(f"cmma::load({arguments});")
        if not is_const(node.args[1], True):
            self.lines[-1] += " else {"
            self.line(
                f"{INDENT}cmma::fill(&mut {fragment}, {constant(transfer.fragment.scalar, 0)});"
            )
            self.line("}")

    def op_matrix_store(self, node: Node, offset: Expr, ok: Expr, stride: Expr) -> None:
        fragment, memory, step = self._tile(node, offset, stride)
        layout = _layout(node.attribute(Transfer).layout)
        with self._guarded(node, ok):
            self.line(f"cmma::store(&mut {memory}, &{fragment}, {step}, {layout});")

    def op_matrix_execute(self, node: Node) -> None:
        fragments = (f"&{self.named[it]}" for it in node.attribute(Product).fragments)
        self.line(f"cmma::execute({', '.join(fragments)});")


def _computed_type(memory: Memory) -> str:
    return type_name(memory.scalar, memory.width if memory.width > 1 else None)


def _layout(layout: str | None) -> str:
    return f"cmma::MatrixLayout::{_LAYOUTS[layout]}"
