"""Runs a kernel's text as ordinary Python, with a generator for each unit.

This is the language's meaning written down a second time, so it uses nothing of the compiler.
Python types values and not names, so an assignment of a literal carries its type in a `# type:`
comment. It knows as much of the language as the generator writes.
"""

from __future__ import annotations

import ast
import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from cubecl.testing._programs.arguments import Triple
from cubecl.testing._programs.races import PLANE_DIM, RaceDetector, Recorder, Unsuitable
from cubecl.testing._programs.reference_values import (
    ISIZE,
    TYPES,
    Array,
    Atomics,
    Number,
    Type,
    Vector,
    VectorType,
    common,
    maximum,
    minimum,
    plain,
)
from cubecl.testing._programs.scheduler import PLANE_OPERATIONS, Scheduler

# Of all the loops of a launch.
_MOST_TRIPS = 8000


def _range(*bounds: Any) -> Iterator[Number]:
    values = list(map(plain, bounds))
    counts = range(*values) if values[2:] != [0] else range(0)
    return map(common(*bounds, TYPES["i32"](0)), counts)


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_load(name), list(arguments), [])


def _as_load(target: ast.expr) -> ast.expr:
    if isinstance(target, ast.Subscript):
        return ast.Subscript(target.value, target.slice, ast.Load())
    return _load(ast.unparse(target))


class _AsGenerators(ast.NodeTransformer):
    """Makes each function a generator, which yields where the unit waits for others.

    It yields its place, the operation and the arguments. A place has the line of each call and
    loop that the unit is in, with the loop's trip, so places sort in the order of execution.
    """

    def __init__(self, functions: list[str]) -> None:
        self.functions = functions
        # The line of each loop around the current node.
        self.loops: list[int] = []

    def place(self, node: ast.expr) -> ast.Tuple:
        parts = [part for line in self.loops for part in (ast.Constant(line), _load(f"_{line}"))]
        parts += [ast.Constant(node.lineno), ast.Constant(node.col_offset)]
        return ast.Tuple([ast.Starred(_load("_place"), ast.Load()), *parts], ast.Load())

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        node.decorator_list = []
        node.args.args = [ast.arg("_place"), *(ast.arg(p.arg) for p in node.args.args)]
        self.generic_visit(node)
        node.body.insert(0, ast.parse("yield from ()").body[0])
        return node

    def visit_While(self, node: ast.While) -> ast.For:
        body = [ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Break()], []), *node.body]
        loop = ast.For(ast.Name("_", ast.Store()), _call("forever"), body, [])
        return self.visit_For(ast.copy_location(loop, node))

    def visit_For(self, node: ast.For) -> ast.For:
        items = self.visit(node.iter)
        self.loops.append(node.lineno)
        body = [self.visit(statement) for statement in node.body]
        trip = ast.Name(f"_{self.loops.pop()}", ast.Store())
        return ast.For(ast.Tuple([trip, node.target], ast.Store()), _call("trips", items), body, [])

    def assignment(self, target: ast.expr, value: ast.expr) -> ast.Assign:
        """`x[i] = v` becomes `x = x.with_item(i, v)`, as vectors are values."""
        while isinstance(target, ast.Subscript):
            method = ast.Attribute(target.value, "with_item", ast.Load())
            value, target = ast.Call(method, [target.slice, value], []), target.value
        if isinstance(target, ast.Name):
            target = ast.Name(target.id, ast.Store())
        return ast.Assign([target], value)

    def visit_Assign(self, node: ast.Assign) -> ast.Assign:
        self.generic_visit(node)
        value = _call(node.type_comment, node.value) if node.type_comment else node.value
        return self.assignment(node.targets[0], value)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.Assign:
        self.generic_visit(node)
        return self.assignment(node.target, ast.BinOp(_as_load(node.target), node.op, node.value))

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        return _call("shape", node.value) if node.attr == "shape" else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = getattr(node.func, "id", "")
        if name == "unroll":
            assert isinstance(node.args[0], ast.Call), "only a range is unrolled"
            return _call("python_range", *node.args[0].args)
        if getattr(node.func, "attr", None) in ("load", "swap", "compare_exchange"):
            # As `(x[i].load(), (yield))[0]`: others may run before the value is used.
            pair = ast.Tuple([node, ast.Yield()], ast.Load())
            return ast.Subscript(pair, ast.Constant(0), ast.Load())
        if name == "shared_array":
            node.args.append(ast.Constant(node.lineno))
        if name == "sync_cube" or name in PLANE_OPERATIONS:
            parts = [self.place(node), ast.Constant(name), *node.args]
            return ast.Yield(ast.Tuple(parts, ast.Load()))
        if name in self.functions:
            return ast.YieldFrom(_call(name, self.place(node), *node.args))
        return node


def _positions(
    cube_count: Triple, cube_dim: Triple, cube: Sequence[int], unit: Sequence[int]
) -> dict[str, int]:
    grid = [count * dim for count, dim in zip(cube_count, cube_dim, strict=True)]
    absolute = [c * dim + u for c, dim, u in zip(cube, cube_dim, unit, strict=True)]

    def flat(at: Sequence[int], extents: Sequence[int]) -> int:
        return (at[2] * extents[1] + at[1]) * extents[0] + at[0]

    names: dict[str, int] = {}
    for family, whole, parts in (
        ("ABSOLUTE_POS", flat(absolute, grid), absolute),
        ("UNIT_POS", flat(unit, cube_dim), unit),
        ("CUBE_POS", flat(cube, cube_count), cube),
        ("CUBE_DIM", math.prod(cube_dim), cube_dim),
        ("CUBE_COUNT", math.prod(cube_count), cube_count),
    ):
        names |= {family: whole} | {f"{family}_{a}": p for a, p in zip("XYZ", parts, strict=True)}
    names["PLANE_POS"], names["UNIT_POS_PLANE"] = divmod(names["UNIT_POS"], PLANE_DIM)
    return names


def _points(extents: Triple) -> list[tuple[int, ...]]:
    """All positions in a box, with x fastest."""
    return [point[::-1] for point in itertools.product(*map(range, extents[::-1]))]


@functools.lru_cache(1)
def _cubes(cube_count: Triple, cube_dim: Triple, index_bits: int) -> list[list[dict[str, Number]]]:
    """The built-in positions of each unit of each cube."""
    isize = functools.cache(ISIZE[index_bits])
    return [
        [
            {name: isize(v) for name, v in _positions(cube_count, cube_dim, cube, unit).items()}
            for unit in _points(cube_dim)
        ]
        for cube in _points(cube_count)
    ]


def _argument(annotation: str, value: Any, record: Recorder | None) -> Any:
    if annotation in TYPES:
        return TYPES[annotation](value)
    [(scalar, width)] = re.findall(r"(\w+)(?:, (\d+))?]", annotation)
    if width:
        return Array(value.reshape(-1, int(width)), VectorType(TYPES[scalar], int(width)), record)
    return (Atomics if "Atomic" in annotation else Array)(value, TYPES[scalar], record)


class _Atomic:
    """`Atomic[T]`, as the type of a shared array."""

    def __init__(self, scalar: Type) -> None:
        self.scalar = scalar

    def __class_getitem__(cls, scalar: Type) -> _Atomic:
        return cls(scalar)


@functools.lru_cache(1)
def _compile(source: str) -> tuple[dict[str, CodeType], dict[str, str]]:
    """The code of each function, and the annotation of each parameter of the last."""
    tree = ast.parse(source, type_comments=True)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    parameters = {p.arg: ast.unparse(p.annotation) for p in functions[-1].args.args if p.annotation}
    names = [node.name for node in functions]
    tree = _AsGenerators(names).visit(ast.Module(list(functions), []))
    defined: dict[str, Any] = {}
    exec(compile(ast.fix_missing_locations(tree), "<reference>", "exec"), defined)
    return {name: defined[name].__code__ for name in names}, parameters


def run(
    source: str,
    cube_count: Triple,
    cube_dim: Triple,
    arguments: Sequence[Any],
    index_bits: int,
    *,
    is_portable: bool = False,
    finds_races: bool = False,
    shuffle: Random | None = None,
) -> bool:
    """Launch the last function of `source`, on NumPy arrays and Python numbers.

    Tells whether an `isize` overflowed. `Scheduler` explains `is_portable` and `shuffle`.
    """
    functions, parameters = _compile(source)
    isize, clock, races = ISIZE[index_bits], itertools.count(), RaceDetector()
    shared: dict[int, Array] = {}

    def recorder(name: str, is_initialized: bool) -> Recorder | None:
        return races.recorder(name, is_initialized=is_initialized) if finds_races else None

    def trips(items: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        for trip in enumerate(items):
            # Units that take turns spin on each other's locks.
            if next(clock) > _MOST_TRIPS * (8 if shuffle else 1):
                raise Unsuitable("it loops for too long")
            yield trip

    def shared_array(ty: Any, shape: Any, line: int) -> Array:
        if line not in shared:
            kind, item = (Atomics, ty.scalar) if isinstance(ty, _Atomic) else (Array, ty)
            record = recorder(f"the shared array of line {line}", False)
            shared[line] = kind.zeros(item, shape, record)
            shared[line].data[...] = 1
        return shared[line]

    language = TYPES | {
        "isize": isize,
        "Vector": Vector,
        "Atomic": _Atomic,
        "range": _range,
        "python_range": range,
        "forever": itertools.count,
        "trips": trips,
        "len": lambda array: isize(array.shape[0]),
        "shape": lambda array: tuple(map(isize, array.shape)),
        "min": minimum,
        "max": maximum,
        "local_array": Array.zeros,
        "const_array": lambda ty, items: Array(np.array(items, ty.dtype), ty),
        "shared_array": shared_array,
    }
    values = [
        _argument(annotation, value, recorder(name, True))
        for (name, annotation), value in zip(parameters.items(), arguments, strict=True)
    ]
    cubes = _cubes(cube_count, cube_dim, index_bits)
    scheduler = Scheduler(races, is_portable, shuffle)
    isize.overflows = 0
    with np.errstate(all="ignore"):
        for cube in scheduler.in_some_order(len(cubes)):
            races.cube = cube
            shared.clear()
            units = []
            for positions in cubes[cube]:
                names = language | positions
                for name, code in functions.items():
                    names[name] = kernel = FunctionType(code, names)
                units.append(kernel((), *values))
            scheduler.run_cube(units)
    return bool(isize.overflows)
