"""Traces a kernel with its bindings into a program."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from cubecl._compiler import limits
from cubecl._compiler.frontend import calls, declarations
from cubecl._compiler.frontend.assignments import annotated
from cubecl._compiler.frontend.context import Context
from cubecl._compiler.frontend.float_annotations import FloatAnnotations
from cubecl._compiler.frontend.frame import Frame
from cubecl._compiler.frontend.inference import Inference
from cubecl._compiler.frontend.methods import Methods
from cubecl._compiler.frontend.signature import (
    Parameter,
    annotations,
    check_item,
    computed_as,
    type_variable,
)
from cubecl._compiler.frontend.source import Source
from cubecl._compiler.frontend.statements import Statements
from cubecl._compiler.frontend.values import Kind, Strided, Value, View
from cubecl._compiler.frontend.widths import Widths
from cubecl._compiler.function import CubeFunction, Definition
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import OfBuffer, OfScalar
from cubecl._compiler.ir.nodes import Argument, Buffer, Program, ScalarArgument
from cubecl._compiler.ir.target import Target
from cubecl._errors import CompileError
from cubecl.types import ScalarType, isize, usize


def trace(
    definition: Definition,
    source: Source,
    parameters: Sequence[Parameter],
    bindings: Mapping[str, Any],
    target: Target,
) -> Program:
    """Trace a kernel. `bindings` has its type variables and `Comptime` parameters by name."""
    inference, widths, floats, inliner = Inference(), Widths(), FloatAnnotations(), _Inliner()
    type_vars = _type_vars(bindings)
    methods, first_failure = Methods(), None
    while True:
        program = Program(definition.function.__name__, target)
        widths.restart()
        floats.restart()
        methods.attempt = None
        b, failure = Context(program, inference, widths, floats, methods), None
        frame = Frame(b, definition.function, source, type_vars, inliner.inline)
        _enter(frame)
        try:
            for parameter in parameters:
                is_comptime = parameter.kind == "comptime"
                value = bindings[parameter.name] if is_comptime else _argument(frame, parameter)
                frame.bind(parameter.name, value)
            Statements(frame).kernel()
        except CompileError as error:
            failure = error
        # What is wrong under provisional types may be right under the real ones.
        if inference.advance():
            continue
        if floats.take_back() or (failure and methods.take_back(failure)):
            inference, widths = Inference(), Widths()
        elif failure:
            failure._location = failure._location or frame.locate(source.tree)
            first_failure = first_failure or failure
            if not floats.take_back_all():
                raise first_failure
            inference, widths = Inference(), Widths()
        elif not widths.advance():
            for (file, line), message in b.warnings.items():
                warnings.warn_explicit(message, RuntimeWarning, file, line)
            program.body[:0] = b.prologue
            return program


def _enter(frame: Frame) -> None:
    frame.b.call, frame.b.inline = partial(calls.call, frame), partial(frame.inline, frame)


def _type_vars(bindings: Mapping[str, Any]) -> dict[str, Kind]:
    return {name: Kind(ty) for name, ty in bindings.items() if isinstance(ty, ScalarType)}


def _argument(frame: Frame, parameter: Parameter) -> Value | View | Strided:
    b, name = frame.b, parameter.name
    declared = frame.adopt(parameter.scalar)
    scalar = computed_as(declared)
    location = frame.locate(frame.source.parameter(name))
    if parameter.kind == "scalar":
        b.program.arguments.append(Argument(name, declared, location=location))
        position = len(b.program.scalars)
        b.program.scalars.append(ScalarArgument(name, b.resolve(declared)))
        with b.inside(b.prologue):
            return Value.of(scalar, b.emit(ops.SCALAR, (), b.resolve(scalar), OfScalar(position)))
    if scalar in (isize, usize):
        raise CompileError(
            f"{name!r} cannot hold {scalar}, whose width depends on the launch: use i32 or i64"
        )
    check_item(scalar, parameter.width, parameter.is_atomic)
    position, is_tensor = len(b.program.buffers), parameter.kind == "tensor"
    buffer = Buffer(name, scalar, parameter.width, atomic=parameter.is_atomic, is_tensor=is_tensor)
    b.program.buffers.append(buffer)
    b.program.arguments.append(Argument(name, declared, parameter.is_vector, buffer, location))
    item = Kind(scalar, parameter.width if parameter.is_vector else None)
    if is_tensor:
        return Strided(buffer, item, position)
    with b.inside(b.prologue):
        length = b.emit(ops.LEN, (), b.target.index_type, OfBuffer(position), name=f"{name}_len")
    return View(buffer, item, b.offset(0), (length,))


class _Inliner:
    def __init__(self) -> None:
        self._parsed: dict[CubeFunction, tuple[Source, dict[str, Any]]] = {}

    def inline(
        self, caller: Frame, callee: CubeFunction, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        b, definition = caller.b, callee._definition
        if caller.depth == limits.CALL_DEPTH:
            raise CompileError(
                f"calls nest deeper than the limit of {limits.CALL_DEPTH}: helpers are inlined, "
                "so recursion must end on a compile-time condition"
            )
        if callee not in self._parsed:
            self._parsed[callee] = Source(definition), annotations(definition)
        source, declared = self._parsed[callee]
        arguments = calls.bind_specialized(callee, args, kwargs)
        type_vars = {
            **caller.type_vars,
            **_bound_by(declared, arguments),
            **_type_vars(callee._bindings),
        }
        frame = Frame(b, definition.function, source, type_vars, self.inline, caller)
        for name, value in arguments.items():
            into = f"{name!r} of {source.name}()"
            frame.bind(name, _as_declared(frame, declared.get(name), frame.adopt(value), into))
        arrays, barriers, location = len(b.arrays), b.barriers.copy(), b.location
        _enter(frame)
        result = Statements(frame).helper()
        _enter(caller)
        b.location = location
        declarations.release(b, arrays, result, b.barriers - barriers)
        return _as_declared(frame, declared.get("return"), result, f"the result of {source.name}()")


def _as_declared(frame: Frame, annotation: Any, value: Any, into: str) -> Any:
    variable = type_variable(annotation)
    # A type variable takes whatever comes, and only gives literals their type.
    if variable and (isinstance(value, Value) or variable.__name__ not in frame.type_vars):
        return value
    return annotated(frame, annotation, value, into)


def _bound_by(declared: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Kind]:
    """The type variables in a helper's annotations, as its first argument of each binds them."""
    bound: dict[str, Kind] = {}
    for name, value in arguments.items():
        variable = type_variable(declared.get(name))
        if variable is not None and isinstance(value, Value | View | Strided):
            kind = value.kind if isinstance(value, Value) else value.item
            bound.setdefault(variable.__name__, kind.with_lanes(None))
    return bound
