"""Newcomers' mistakes. Each message must lead to the fix, and point at the marked line."""

import inspect
import math
import pickle
import re
import traceback
from typing import TypeVar

import numpy as np
import pytest

from cubecl import (
    ABSOLUTE_POS,
    UNIT_POS,
    Array,
    Atomic,
    Barrier,
    CompileError,
    Tensor,
    Vector,
    bitcast,
    cube,
    f16,
    f32,
    f64,
    i32,
    local_array,
    shared_array,
    sync_cube,
    u8,
    u32,
    unroll,
)

T = TypeVar("T")
WEIGHTS = [1.0, 2.0]
TOTALS = np.zeros(4, np.float32)
Floats = Array[f32]
MISTAKES = []


def mistake(advice):
    def add(function):
        MISTAKES.append(pytest.param(function, advice, id=function.__name__))
        return function

    return add


def plain(value):
    return value * 2


def plain_position():
    return ABSOLUTE_POS + 1


@mistake("needs an annotation: a scalar type such as f32, Array[f32]")
def no_annotation(x, y: Floats):  # <-
    pass


@mistake("cannot be a Python float: write f32 or f64")
def python_float(a: float, y: Floats):  # <-
    pass


@mistake("cannot be numpy.ndarray: it takes")
def numpy_annotation(x: np.ndarray, y: Floats):  # <-
    pass


@mistake("needs an element type, as in Array[f32]")
def bare_array(x: Array, y: Floats):  # <-
    pass


@mistake("one item at a time, as in x[ABSOLUTE_POS]")
def whole_array(x: Floats, y: Floats):
    y[0] = x * 2  # <-


@mistake("assigns one item at a time")
def whole_slice(x: Floats, y: Floats):
    y[:] = x[0]  # <-


@mistake("assign to an item, as in y[ABSOLUTE_POS] = ...")
def rebinds_the_output(x: Floats, y: Floats):
    y = x[0] * 2  # noqa: F841  # <-


@mistake("a kernel works on one item at a time")
def numpy_function(x: Floats, y: Floats):
    y[0] = np.sinc(x[0])  # <-


@mistake("use a local_array")
def numpy_scratch(x: Floats, y: Floats):
    scratch = np.zeros(4)
    scratch[0] = x[0]  # <-


@mistake("plain() runs at compile time, so it cannot take a run-time f32: mark it with @cube")
def unmarked_helper(x: Floats, y: Floats):
    y[0] = plain(x[0])  # <-


@mistake("mark plain_position() with @cube")
def unmarked_helper_with_position(x: Floats, y: Floats):
    y[plain_position()] = 1  # <-


@mistake("store it in an array argument")
def returns_a_value(x: Floats, y: Floats):
    return x[0]  # <-


@mistake("write // to round down, or f32(...)")
def divides_integers(x: Floats, y: Floats):
    y[ABSOLUTE_POS / 2] = 1  # <-


@mistake("subtract 1 from the len()")
def counts_from_the_end(x: Floats, y: Floats):
    y[0] = x[-1]  # <-


@mistake("an Array is flat, and a Tensor has axes")
def two_indices(x: Floats, y: Floats):
    y[0] = x[0, 1]  # <-


@mistake("all its indices at once, as in t[i, j]")
def chained_indices(x: Tensor[f32], y: Floats):
    y[0] = x[0][1]  # <-


@mistake("use x.buffer[i] for flat access")
def two_ranks(x: Tensor[f32], y: Floats):
    y[0] = x[0, 0]
    y[1] = x[0]  # <-


@mistake("takes f32, and got f64: write f32(...)")
def narrows(x: Floats, y: Floats):
    y[0] = f64(x[0])  # <-


@mistake("'total' takes f32, and got f64: write f32(...)")
def narrows_a_local(x: Floats, y: Floats):
    total = x[0]
    total += f64(x[1])  # <-


@mistake("cast one, with u32(...) or isize(...)")
def mixes_signs(x: Floats, y: Floats):
    y[0] = u32(1) + ABSOLUTE_POS  # <-


@mistake("write i32(...) around the condition")
def adds_a_condition(x: Floats, y: Floats):
    count = 0
    for value in x:
        count += value > 0  # <-


@mistake("the literal 256 does not fit u8 (0 to 255)")
def literal_too_large(x: Floats, y: Floats):
    y[0] = u8(x[0]) + 256  # <-


@mistake("would round to zero in f16")
def literal_too_small(x: Floats, y: Floats):
    y[0] = f16(x[0]) + 1e-12  # <-


@mistake("has 32 bits, so use i64")
def literal_too_wide_for_an_index(x: Floats, y: Floats):
    y[0] = ABSOLUTE_POS + 2**31  # <-


@mistake("convert it with isize(...)")
def float_index(x: Floats, y: Floats):
    y[math.floor(x[0])] = 1  # <-


@mistake("use a local_array, or make the loop `for i in unroll(range(...))`")
def indexes_a_list(x: Floats, y: Floats):
    for k in range(2):
        y[k] = [x[1], x[0]][k]  # <-


@mistake("pass an array as an argument")
def writes_a_global(x: Floats, y: Floats):
    TOTALS[ABSOLUTE_POS] = 1  # <-


@mistake("cannot be changed under a run-time branch or loop")
def appends_under_a_branch(x: Floats, y: Floats):
    hits = []
    if x[0] > 0:
        hits.append(1)  # <-
    y[0] = len(hits)


@mistake("must be a compile-time integer, not a run-time isize; a Comptime[int] parameter is one")
def sizes_shared_memory_at_run_time(x: Floats, y: Floats):
    shared_array(f32, len(x))  # <-


@mistake("takes a type such as f32, not 256")
def swaps_type_and_size(x: Floats, y: Floats):
    shared_array(256, f32)  # <-


@mistake("add () to call it")
def forgets_the_call(x: Floats, y: Floats):
    sync_cube  # noqa: B018  # <-


@mistake("leave out the ()")
def calls_a_position(x: Floats, y: Floats):
    y[ABSOLUTE_POS()] = 1  # <-


@mistake("did you mean UNIT_POS?")
def speaks_cuda(x: Floats, y: Floats):
    y[threadIdx.x] = 1  # noqa: F821  # <-


@mistake("as in UNIT_POS_X")
def dotted_axis(x: Floats, y: Floats):
    y[UNIT_POS.x] = 1  # <-


@mistake("add `from cubecl import CUBE_POS`")
def forgets_the_import(x: Floats, y: Floats):
    y[CUBE_POS] = 1  # noqa: F821  # <-


@mistake("'value' may be unassigned here: assign it before the branch")
def assigns_in_one_branch(x: Floats, y: Floats):
    if x[0] > 0:
        value = 1.0
    y[0] = value  # <-


@mistake("has no value outside that loop")
def reads_the_counter_afterwards(x: Floats, y: Floats):
    for i in range(len(x)):
        if x[i] > 0:
            break
    y[0] = i  # <-


@mistake("write `for i in range(len(x))`")
def unrolls_an_array(x: Floats, y: Floats):
    for i, value in enumerate(unroll(x)):  # <-
        y[i] = value


@mistake("needs compile-time bounds")
def unrolls_at_run_time(x: Floats, y: Floats):
    for i in unroll(range(len(x))):  # <-
        y[i] = 1


@mistake("declare the array as Array[Atomic[f32]]")
def atomic_on_a_plain_array(x: Floats, y: Floats):
    y[0].fetch_add(1)  # <-


@mistake(".compare_exchange() for the rest")
def updates_an_atomic(x: Floats, y: Array[Atomic[f32]]):
    y[0] *= 2  # <-


@mistake("use any(...), all(...) or a lane")
def branches_on_a_vector(x: Array[Vector[f32, 4]], y: Floats):
    if x[0] > 0:  # <-
        y[0] = 1


@mistake("f32 has 32 bits and f64 has 64")
def bitcast_changes_size(x: Floats, y: Floats):
    y[0] = i32(bitcast(x[0], f64))  # <-


@mistake("call specialize(T=f32)")
def unbound_type_variable(x: Floats, y: Floats):
    y[0] = T(1)  # <-


@mistake("Barrier.local() or Barrier.shared(...)")
def constructs_a_barrier(x: Floats, y: Floats):
    Barrier()  # <-


@mistake("pass x.buffer or a slice of it")
def copies_a_tensor(x: Tensor[f32], y: Floats):
    Barrier.local().memcpy_async(x, shared_array(f32, 4))  # <-


@mistake("IndexError at compile time: list index out of range")
def python_raises(x: Floats, y: Floats):
    y[0] = WEIGHTS[2]  # <-


@mistake("past the limit of 1,048,576")
def too_much_shared_memory(x: Floats, y: Floats):
    shared_array(f32, 2**40)  # <-


@mistake("past the limit of 524,288")
def too_much_local_memory(x: Floats, y: Floats):
    local_array(f64, (1000, 1000))  # <-


@mistake("limit of 16,384 unrolled iterations")
def unrolls_too_far(x: Floats, y: Floats):
    for i in unroll(range(10**9)):  # <-
        y[0] = i


def compile_error(kernel):
    with pytest.raises(CompileError) as caught:
        kernel.launch(1, 4, np.ones(4, np.float32), np.ones(4, np.float32))
    return caught.value


@pytest.mark.parametrize(("function", "advice"), MISTAKES)
def test_the_message_leads_to_the_fix(function, advice):
    message, place, text, carets = str(compile_error(cube(function))).splitlines()
    lines, first = inspect.getsourcelines(function)
    (marked,) = (first + n for n, line in enumerate(lines) if line.endswith("# <-\n"))

    assert advice in message
    assert place == f'  File "{__file__}", line {marked}, in {function.__name__}'
    assert text.endswith("# <-")
    assert re.fullmatch(r" +\^+", carets)


def test_the_carets_are_under_the_expression_whatever_its_encoding():
    @cube
    def kernel(größe: Floats, y: Floats):
        y[0] = größe[0] + größe[-1]

    *_, text, carets = str(compile_error(kernel)).splitlines()
    assert text[carets.index("^") : len(carets)] == "größe[-1]"


def test_an_error_in_a_helper_names_its_caller_and_none_of_the_compilers_frames():
    @cube
    def last(array):
        return array[-1]

    @cube
    def kernel(x: Floats, y: Floats):
        y[0] = last(x)

    error = compile_error(kernel)
    assert re.search(r"in last\n.*\n.*\n  called from .*, in kernel$", str(error))
    assert "_compiler" not in "".join(traceback.format_exception(error))
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_endless_recursion_names_the_limit_in_a_few_lines():
    @cube
    def factorial(n):
        return 1 if n <= 1 else n * factorial(n - 1)

    @cube
    def kernel(x: Floats, y: Floats):
        y[0] = factorial(i32(x[0]))

    message = str(compile_error(kernel))
    assert "calls nest deeper than the limit of 32" in message
    assert len(message.splitlines()) <= 8


def test_a_loop_that_never_ends_at_compile_time_names_the_limit():
    @cube
    def kernel(x: Floats, y: Floats):
        n = 1
        while n > 0:
            n += 1

    assert "limit of 16,384" in str(compile_error(kernel))


def test_a_kernel_without_source_gets_the_remedy():
    namespace = {"cube": cube, "Floats": Floats}
    exec("@cube\ndef kernel(x: Floats, y: Floats):\n    y[0] = 1", namespace)
    assert "define the function in a .py file" in str(compile_error(namespace["kernel"]))


def test_too_large_a_cube_on_the_cpu_names_the_limit():
    @cube
    def kernel(y: Floats):
        kept = local_array(f32, 100_000)
        sync_cube()
        y[0] = kept[i32(y[0])]

    with pytest.raises(CompileError, match="past the limit of 67,108,864"):
        kernel.launch(1, 1024, np.ones(1, np.float32))


@pytest.mark.parametrize(
    ("use", "error", "advice"),
    [
        (lambda k: k(1, 2), TypeError, r"kernel\.launch\(cube_count, cube_dim, \.\.\.\)"),
        (lambda k: k[1, 4], TypeError, r"kernel\.launch\(cube_count, cube_dim, \.\.\.\)"),
        (lambda k: k.emit("cuda", 4), TypeError, r"kernel\.specialize\(T=f32\)\.emit"),
        (lambda k: k.emit("ptx", 4), ValueError, "'cuda', 'hip', 'metal', 'cpu'"),
        (lambda k: k.specialize(U=f32), TypeError, "no type variable .* 'U': it has T"),
        (lambda k: k.specialize(T=np.floating), TypeError, "a scalar type such as f32"),
        (lambda k: k.specialize(T=f32).emit("cpu", 2048), ValueError, "at most 1024 units"),
        (lambda k: k.specialize(T=f32).emit("cpu", 2.0), TypeError, "an int or up to three"),
        (lambda k: cube(address_type="u64"), TypeError, r"AddressType\.U64"),
        (lambda k: cube(k), TypeError, "a function written with def"),
        (lambda k: sync_cube(), TypeError, "only be called by a function marked @cube"),
    ],
)
def test_misuse_from_python(use, error, advice):
    @cube
    def kernel(y: Array[T]):
        y[0] = 1

    with pytest.raises(error, match=advice):
        use(kernel)
