"""Runs a kernel's text as ordinary Python, with a generator for each unit.

This is the language's meaning written down a second time. It imports nothing of cubecl. Python
types values and not names, so an assignment of a literal carries its type in a `# type:` comment.
"""

import ast
import functools
import itertools
import math
import operator
import re
from types import FunctionType

import numpy as np

from tests.support.reference_values import (
    ISIZE,
    TYPES,
    Array,
    Atomics,
    Vector,
    common,
    maximum,
    minimum,
    plain,
)

PLANE_DIM = 32
# Of all the loops of a launch.
_MOST_TRIPS = 8000


class Unsuitable(Exception):
    """The program loops for too long on these arguments."""


def _range(*bounds):
    values = list(map(plain, bounds))
    counts = range(*values) if values[2:] != [0] else range(0)
    return map(common(*bounds, TYPES["i32"](0)), counts)


def _reduction(combine):
    return lambda lanes, size: [functools.reduce(combine, (v for (v,) in lanes.values()))] * size


def _scan(combine, identity, is_inclusive):
    def scan(lanes, size):
        results, total = {}, None
        for lane, (value,) in lanes.items():
            before = value.type(identity) if total is None else total
            total = combine(before, value)
            results[lane] = total if is_inclusive else before
        return results

    return scan


def _ballot(lanes, size):
    bits = sum(1 << lane for lane, (vote,) in lanes.items() if vote)
    return [Vector[TYPES["u32"], 4](bits, 0, 0, 0)] * size


def _shuffle(move=None):
    """What comes from a unit that takes no part is None, so that any use of it raises."""

    def source(lane, operand, size):
        if move is None:
            return operand % PLANE_DIM
        return move(lane, operand) if 0 <= move(lane, operand) < size else lane

    return lambda lanes, size: {
        lane: lanes.get(source(lane, plain(operand), size), [None])[0]
        for lane, (_, operand) in lanes.items()
    }


# Each gives the results by lane, from the arguments by lane and the number of units in the plane.
_PLANE = {
    "sync_plane": lambda lanes, size: [None] * size,
    "plane_sum": _reduction(operator.add),
    "plane_prod": _reduction(operator.mul),
    "plane_min": _reduction(minimum),
    "plane_max": _reduction(maximum),
    "plane_all": _reduction(operator.and_),
    "plane_any": _reduction(operator.or_),
    "plane_inclusive_sum": _scan(operator.add, 0, True),
    "plane_exclusive_sum": _scan(operator.add, 0, False),
    "plane_inclusive_prod": _scan(operator.mul, 1, True),
    "plane_exclusive_prod": _scan(operator.mul, 1, False),
    "plane_ballot": _ballot,
    "plane_elect": lambda lanes, size: {lane: lane == min(lanes) for lane in lanes},
    "plane_broadcast": _shuffle(),
    "plane_shuffle": _shuffle(),
    "plane_shuffle_xor": _shuffle(operator.xor),
    "plane_shuffle_up": _shuffle(operator.sub),
    "plane_shuffle_down": _shuffle(operator.add),
}


def _load(name):
    return ast.Name(name, ast.Load())


def _call(name, *arguments):
    return ast.Call(_load(name), list(arguments), [])


def _as_load(target):
    if isinstance(target, ast.Name):
        return _load(target.id)
    return ast.Subscript(target.value, target.slice, ast.Load())


class _AsGenerators(ast.NodeTransformer):
    """Makes each function a generator, which yields where the unit waits for others.

    It yields its place, the operation and the arguments. A place has the line of each call and
    loop that the unit is in, with the loop's trip, so places sort in the order of execution.
    """

    def __init__(self, functions):
        self.functions, self.loops = functions, []

    def place(self, node):
        parts = [part for line in self.loops for part in (ast.Constant(line), _load(f"_{line}"))]
        parts += [ast.Constant(node.lineno), ast.Constant(node.col_offset)]
        return ast.Tuple([ast.Starred(_load("_place"), ast.Load()), *parts], ast.Load())

    def visit_FunctionDef(self, node):
        node.decorator_list = []
        node.args.args = [ast.arg("_place"), *(ast.arg(p.arg) for p in node.args.args)]
        self.generic_visit(node).body.insert(0, ast.parse("yield from ()").body[0])
        return node

    def visit_While(self, node):
        body = [ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Break()], []), *node.body]
        loop = ast.For(ast.Name("_", ast.Store()), _call("forever"), body, [])
        return self.visit(ast.copy_location(loop, node))

    def visit_For(self, node):
        items = self.visit(node.iter)
        self.loops.append(node.lineno)
        body = [self.visit(statement) for statement in node.body]
        trip = ast.Name(f"_{self.loops.pop()}", ast.Store())
        return ast.For(ast.Tuple([trip, node.target], ast.Store()), _call("trips", items), body, [])

    def assignment(self, target, value):
        """`x[i] = v` becomes `x = x.with_item(i, v)`, as vectors are values."""
        while isinstance(target, ast.Subscript):
            method = ast.Attribute(target.value, "with_item", ast.Load())
            value, target = ast.Call(method, [target.slice, value], []), target.value
        if isinstance(target, ast.Name):
            target = ast.Name(target.id, ast.Store())
        return ast.Assign([target], value)

    def visit_Assign(self, node):
        self.generic_visit(node)
        value = _call(node.type_comment, node.value) if node.type_comment else node.value
        return self.assignment(node.targets[0], value)

    def visit_AugAssign(self, node):
        self.generic_visit(node)
        return self.assignment(node.target, ast.BinOp(_as_load(node.target), node.op, node.value))

    def visit_Attribute(self, node):
        self.generic_visit(node)
        return _call("shape", node.value) if node.attr == "shape" else node

    def visit_Call(self, node):
        self.generic_visit(node)
        name = getattr(node.func, "id", None)
        if name == "unroll":
            node.args[0].func.id = "python_range"
            return node.args[0]
        if name == "shared_array":
            node.args.append(ast.Constant(node.lineno))
        if name == "sync_cube" or name in _PLANE:
            parts = [self.place(node), ast.Constant(name), *node.args]
            return ast.Yield(ast.Tuple(parts, ast.Load()))
        if name in self.functions:
            return ast.YieldFrom(_call(name, self.place(node), *node.args))
        return node


def _positions(cube_count, cube_dim, cube, unit):
    grid = [count * dim for count, dim in zip(cube_count, cube_dim, strict=True)]
    absolute = [c * dim + u for c, dim, u in zip(cube, cube_dim, unit, strict=True)]

    def flat(at, extents):
        return (at[2] * extents[1] + at[1]) * extents[0] + at[0]

    names = {}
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


def _points(extents):
    return [point[::-1] for point in itertools.product(*map(range, extents[::-1]))]


@functools.lru_cache(1)
def _cubes(cube_count, cube_dim, index_bits):
    """The built-in positions of each unit of each cube."""
    isize = functools.cache(ISIZE[index_bits])
    return [
        [
            {name: isize(v) for name, v in _positions(cube_count, cube_dim, cube, unit).items()}
            for unit in _points(cube_dim)
        ]
        for cube in _points(cube_count)
    ]


def _run_cube(units):
    """Advance each plane as far as it can go, and then all of them past their barrier.

    In a plane, the units that are furthest behind go first, and those at one place go together.
    """
    waiting = {}

    def resume(unit, answer):
        try:
            waiting[unit] = units[unit].send(answer)
        except StopIteration:
            waiting.pop(unit, None)

    released = range(len(units))
    while released:
        for unit in released:
            resume(unit, None)
        for first in range(0, len(units), PLANE_DIM):
            size = min(PLANE_DIM, len(units) - first)
            while plane := {i: waiting[first + i] for i in range(size) if first + i in waiting}:
                place, name = min(state[:2] for state in plane.values())
                lanes = {lane: state[2:] for lane, state in plane.items() if state[0] == place}
                assert not name.startswith("sync") or len(lanes) == len(plane)
                if name == "sync_cube":
                    break
                results = _PLANE[name](lanes, size)
                for lane in lanes:
                    resume(first + lane, results[lane])
        released = sorted(waiting)
        assert len({state[0] for state in waiting.values()}) <= 1


def _argument(annotation, value):
    if annotation in TYPES:
        return TYPES[annotation](value)
    scalar, width = re.search(r"(\w+)(?:, (\d+))?]", annotation).groups()
    if width:
        return Array(value.reshape(-1, int(width)), Vector[TYPES[scalar], int(width)])
    return (Atomics if "Atomic" in annotation else Array)(value, TYPES[scalar])


class _Atomic:
    """`Atomic[T]`, as the type of a shared array."""

    def __init__(self, scalar):
        self.scalar = scalar

    def __class_getitem__(cls, scalar):
        return cls(scalar)


@functools.lru_cache(1)
def _compile(source):
    """The code of each function, and the annotations of the last."""
    tree = ast.parse(source, type_comments=True)
    tree.body = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    annotations = [ast.unparse(parameter.annotation) for parameter in tree.body[-1].args.args]
    names = [node.name for node in tree.body]
    tree, functions = _AsGenerators(names).visit(tree), {}
    exec(compile(ast.fix_missing_locations(tree), "<reference>", "exec"), functions)
    return {name: functions[name].__code__ for name in names}, annotations


def run(source, cube_count, cube_dim, arguments, index_bits):
    """Launch the last function of `source`, on NumPy arrays and Python numbers."""
    functions, annotations = _compile(source)
    values = list(itertools.starmap(_argument, zip(annotations, arguments, strict=True)))
    isize, shared, clock = ISIZE[index_bits], {}, itertools.count()

    def trips(items):
        for trip in enumerate(items):
            if next(clock) > _MOST_TRIPS:
                raise Unsuitable
            yield trip

    def shared_array(ty, shape, line):
        if line not in shared and isinstance(ty, _Atomic):
            shared[line] = Atomics(Array.full(ty.scalar, shape, 1).data, ty.scalar)
        elif line not in shared:
            shared[line] = Array.full(ty, shape, 1)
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
        "local_array": lambda ty, shape: Array.full(ty, shape, 0),
        "const_array": lambda ty, items: Array(np.array(items, ty.dtype), ty),
        "shared_array": shared_array,
    }
    with np.errstate(all="ignore"):
        for cube in _cubes(cube_count, cube_dim, index_bits):
            shared.clear()
            units = []
            for positions in cube:
                names = language | positions
                for name, code in functions.items():
                    names[name] = kernel = FunctionType(code, names)
                units.append(kernel((), *values))
            _run_cube(units)
