"""What the emitter prints means what the IR says, as shown by running it."""

import itertools
import random

import numpy as np
import pytest

from cubecl._backends.cpu.ops import CALL, FAULT, Call
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.attributes import Format
from cubecl._compiler.ir.builder import FALSE, TRUE, const
from cubecl._compiler.ir.nodes import Memory
from cubecl.abi import InfoBuilder
from cubecl.types import (
    AddressType,
    bool_,
    f32,
    f64,
    flex32,
    i8,
    i32,
    i64,
    isize,
    u8,
    u16,
    u32,
    u64,
)
from tests.support.programs import ProgramBuilder

DTYPES = {i8: "i1", u8: "u1", u16: "u2", i32: "i4", u32: "u4", i64: "i8", u64: "u8", f32: "f4"}


class Log:
    """A buffer of i64 that a program appends to."""

    def __init__(self, b):
        self.b = b
        self.buffer = b.buffer("log", i64)
        self.next = b.var(const(i64, 0), "next")

    def add(self, value):
        b = self.b
        at = b.get(self.next)
        b.store(self.buffer, at, b.cast(value, i64))
        b.set(self.next, b.add(at, 1))

    def run(self, length, *arrays, **options):
        """The first `length` entries, after checking that there are no more."""
        entries = np.full(length + 1, -77, np.int64)
        self.b.run(entries, *arrays, **options)
        assert entries[-1] == -77
        return entries[:-1].tolist()


def test_a_range_of_cubes_runs_in_order_with_x_fastest():
    b = ProgramBuilder()
    out = b.buffer("out", i32, atomic=True)
    turn = b.atomic(out, "add", 0, TRUE, const(i32, 1))
    builtins = [(family, axis) for family in ("cube_pos", "cube_count") for axis in range(3)]
    for field, builtin in enumerate(builtins):
        b.store(out, b.add(b.mul(turn, 6), 1 + field), b.builtin(*builtin))
    cubes = [[x, y, z, 3, 2, 4] for z in range(4) for y in range(2) for x in range(3)]
    for first, last in [(0, 24), (5, 19), (23, 24), (7, 7)]:
        seen = np.zeros(1 + 6 * 24, np.int32)
        b.run(seen, cube_count=(3, 2, 4), cubes=(first, last))
        assert seen[1 : 1 + 6 * seen[0]].reshape(-1, 6).tolist() == cubes[first:last]


@pytest.mark.parametrize("address_type", AddressType)
def test_scalars_and_metadata_come_from_the_info_buffer(address_type):
    b = ProgramBuilder(address_type=address_type)
    log = Log(b)
    first = b.buffer("first", f32, is_tensor=True)
    second = b.buffer("second", f32, is_tensor=True)
    second.rank = 3
    info = InfoBuilder()
    index = address_type.signed_type
    scalars = [(u8, u8, 255), (f32, flex32, 2.0), (f64, f64, 3.0), (f32, f32, 4.0), (u8, u8, 5)]
    scalars += [(index, isize, -6), (bool_, bool_, True)]
    for ty, packed_as, value in scalars:
        log.add(b.scalar("s", ty, packed_as))
        info.scalars.push(value, packed_as.resolve(address_type))
    info.metadata.with_array(11, 10)
    info.metadata.with_tensor(1, 13, 12, [20], [30])
    info.metadata.with_tensor(3, 15, 14, [21, 22, 23], [31, 32, 33])
    for op in (ops.BUFFER_LEN, ops.LEN):
        for buffer in b.program.buffers:
            log.add(b.metadata(op, buffer))
    for op in (ops.SHAPE, ops.STRIDE):
        for tensor in (first, second):
            with b.count(0, b.metadata(ops.RANK, tensor)) as axis:
                log.add(b.metadata(op, tensor, axis))
        log.add(b.metadata(op, second, b.index(1)))
    expected = [255, 2, 3, 4, 5, -6, 1, 11, 13, 15, 10, 12, 14]
    expected += [20, 21, 22, 23, 22, 30, 31, 32, 33, 32]
    empty = np.zeros(0, np.float32)
    assert log.run(len(expected), empty, empty, info=info.finish(address_type)) == expected


@pytest.mark.parametrize("ty", [i32, u32, i64, u64])
def test_loops_are_pythons_ranges_up_to_the_limits_of_their_type(ty):
    low, high = numbers.limits(ty)
    signed = i32 if ty.size == 4 else i64
    least, most = numbers.limits(signed)
    ranges = [(0, 3, 1), (3, 0, -1), (3, 3, 1), (2, 9, 0), (1, 10, 4), (10, 1, -4), (9, 2, 3)]
    ranges += [(high - 2, high, 1), (low + 2, low, -1), (high - 5, high, 3), (low + 5, low, -3)]
    ranges += [(low, high, most), (high, low, least), (high, 3, least)]
    b = ProgramBuilder()
    log = Log(b)
    data = b.buffer("data", ty)
    expected = []
    for number, bounds in enumerate(ranges):
        loaded = [b.load(data, 3 * number + field) for field in range(3)]
        loaded[2] = b.cast(loaded[2], signed)
        known = [const(t, value) for t, value in zip((ty, ty, signed), bounds, strict=True)]
        for start, stop, step in (known, loaded, (*loaded[:2], known[2])):
            with b.count(start, stop, step) as i:
                log.add(i)
            expected += [numbers.wrap(i64, i) for i in (range(*bounds) if bounds[2] else ())]
    flat = [numbers.wrap(ty, value) for bounds in ranges for value in bounds]
    assert log.run(len(expected), np.array(flat, DTYPES[ty])) == expected


def test_expressions_keep_their_grouping_and_their_types():
    rng = random.Random(1)
    b = ProgramBuilder()
    log = Log(b)
    inputs = {
        ty: [rng.randint(*numbers.limits(ty)) for _ in range(8)] for ty in (i8, u16, u32, i64)
    }
    buffers = {ty: b.buffer(ty.name, ty) for ty in inputs}
    binary = [ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR, ops.MIN, ops.FLOOR_MOD]

    def applied(op, *operands):
        node = b.apply(op, *(node for node, _ in operands))
        return node, op.fold(node.type, *(value for _, value in operands))

    def tree(ty, depth):
        if ty is bool_:
            if depth <= 0 or rng.random() < 0.3:
                inner = rng.choice(list(inputs))
                op = rng.choice([ops.LT, ops.EQ, ops.GE])
                return applied(op, tree(inner, depth - 1), tree(inner, depth - 1))
            op = rng.choice([ops.AND, ops.OR, ops.XOR, ops.EQ, ops.NOT])
            return applied(op, *(tree(ty, depth - 1) for _ in range(1 if op is ops.NOT else 2)))
        if depth <= 0:
            at = rng.randrange(8)
            value = inputs[ty][at]
            if rng.random() < 0.2:
                return const(ty, value), value
            node = b.load(buffers[ty], at)
            node.name = "v"
            return node, value
        kind = rng.random()
        if kind < 0.2:
            return applied(rng.choice([ops.NEG, ops.NOT]), tree(ty, depth - 1))
        if kind < 0.35:
            (c, holds), (x, first), (y, second) = (tree(t, depth - 1) for t in (bool_, ty, ty))
            return b.select(c, x, y), first if holds else second
        return applied(rng.choice(binary), tree(ty, depth - 1), tree(ty, depth - 1))

    expected = []
    for _ in range(150):
        node, value = tree(rng.choice([*inputs, u32, u32, bool_]), rng.randint(1, 3))
        log.add(node)
        expected.append(int(value))
    arrays = [np.array(values, DTYPES[ty]) for ty, values in inputs.items()]
    assert log.run(len(expected), *arrays) == expected


def test_a_value_read_earlier_is_not_changed_by_a_later_write():
    b = ProgramBuilder()
    log = Log(b)
    cell = b.buffer("cell", i32)
    x, y = b.var(const(i32, 1), "x"), b.var(const(i32, 2), "y")
    old_x, old_y = b.get(x), b.get(y)
    b.set(x, old_y)
    b.set(y, old_x)
    log.add(b.get(x))
    log.add(b.get(y))

    doubled = b.mul(b.get(x), 2)
    with b.when(b.apply(ops.GT, b.get(y), 0)):
        b.set(x, const(i32, 3))
    log.add(doubled)

    before = b.get(x)
    with b.count(0, 2):
        log.add(before)
        b.set(x, const(i32, 2))
    with b.count(0, b.get(x)) as i:
        b.set(x, const(i32, 0))
        log.add(i)

    loaded = b.add(b.load(cell, 0), 1)
    b.store(cell, 0, const(i32, 0))
    b.store(cell, 1, loaded)
    cells = np.array([40, 0], np.int32)
    assert log.run(7, cells) == [2, 1, 4, 3, 3, 0, 1]
    assert cells.tolist() == [0, 41]


def test_a_chain_of_conditions_takes_one_branch():
    b = ProgramBuilder()
    log = Log(b)
    with b.count(0, 5) as i:
        block = b.block
        for case in range(4):
            with b.inside(block):
                holds = b.apply(ops.LE, i, case)
                holds.name = "holds" if case == 3 else None
                with b.when(holds) as block:
                    if case != 1:
                        log.add(const(i32, 10 + case))
        with b.inside(block):
            log.add(const(i32, 99))
    assert "} else if (" in str(b.source())
    assert log.run(4) == [10, 12, 13, 99]


def test_a_failed_check_touches_nothing_and_any_nonzero_byte_is_true():
    b = ProgramBuilder()
    log = Log(b)
    flags, words = b.buffer("flags", bool_), b.buffer("words", i32, atomic=True)
    far, never = const(i64, 1 << 50), b.load(flags, 0)
    log.add(b.load(words, far, never))
    log.add(b.atomic(words, "add", far, never, const(i32, 1)))
    b.store(words, far, const(i32, 1), never)
    b.atomic(words, "store", far, FALSE, const(i32, 1))
    log.add(b.all(b.load(flags, 1), b.load(flags, 2)))
    assert log.run(3, np.array([0, 2, 129], np.uint8), np.zeros(1, np.int32)) == [0, 0, 1]


@pytest.mark.parametrize("space", ["global", "shared"])
def test_atomics_give_the_old_value_and_leave_the_new(space):
    b = ProgramBuilder()
    log = Log(b)
    updates = {"add": 22, "sub": 2, "min": 10, "max": 12, "swap": 10, "and": 8, "or": 14, "xor": 6}
    types = [i32, u64, f32]
    expected = []
    for ty in types:
        buffer = b.buffer("cell", ty, atomic=True)
        cell = buffer if space == "global" else Memory("cell", space, ty, length=1, atomic=True)
        cases = [(kind, [10], new) for kind, new in list(updates.items())[: 5 if ty is f32 else 8]]
        cases += [("compare_exchange", [12, 3], 3), ("compare_exchange", [11, 3], 12)]
        for kind, operands, new in cases:
            b.atomic(cell, "store", 0, TRUE, const(ty, 12))
            log.add(b.atomic(cell, kind, 0, TRUE, *(const(ty, value) for value in operands)))
            log.add(b.atomic(cell, "load", 0, TRUE))
            expected += [12, new]
    assert log.run(len(expected), *(np.zeros(1, DTYPES[ty]) for ty in types)) == expected
    assert ("__atomic" in str(b.source())) == (space == "global")


def test_memories_start_as_zeros_and_constants():
    b = ProgramBuilder()
    log = Log(b)
    memories = [Memory("m", space, i32, length=3) for space in ("shared", "local")]
    memories.append(Memory("m", "constant", i32, length=3, values=[4, 5, 6]))
    for memory, at in itertools.product(memories, range(3)):
        log.add(b.load(memory, at))
    assert log.run(9) == [0, 0, 0, 0, 0, 0, 4, 5, 6]
    assert b.source().shared_memory_size == 12


def test_a_fault_ends_the_launch_with_its_record():
    b = ProgramBuilder()
    cell = b.buffer("cell", i32)
    cube = b.builtin("cube_pos", 0)
    old = b.emit(CALL, (cube,), i32, Call("serial_swap", (cell,)))
    cell.written = True
    with b.when(b.apply(ops.EQ, cube, 2)):
        b.emit(FAULT, (const(i64, -7), b.cast(old, i64)))
    last = np.zeros(1, np.int32)
    assert b.run(last, cube_count=(9, 1, 1)) == (1, [-7, 1, 0, 0, 0, 0, 0, 0])
    assert last[0] == 2


def test_printed_text_stays_text(capfd):
    text = '"%s %n\\ ??/ \0001 größe 🙂 */\r\t\x7f'
    values = [(bool_, True), (bool_, False), (i8, -128), (u32, 2**32 - 1), (i64, -(2**63))]
    values += [(u64, 2**64 - 1), *((i32, n) for n in range(40))]
    floats = [(f32, float(np.float32(1 / 3))), (f64, 0.1 + 0.2)]
    b = ProgramBuilder()
    b.emit(ops.PRINT, [const(*v) for v in values], None, Format((text, *[" "] * len(values))))
    b.emit(ops.PRINT, [const(*v) for v in floats], None, Format(("\n", " ", "")))
    assert str(b.source()).isascii()
    b.run()
    exact, rounded = capfd.readouterr().out.split("\n")
    assert exact == text + "".join(f"{value} " for _, value in values)
    single, double = rounded.split()
    assert (np.float32(single), float(double)) == (np.float32(1 / 3), 0.1 + 0.2)
