"""Each kind of syntax, and each built-in, gives what it gives in Python, or is refused."""

import ast
import functools
import random
import textwrap

import numpy as np
import pytest

from cubecl import Array, CompileError, Comptime, Tensor, cube, f32, f64, i32, i64, unroll
from cubecl._compiler.builtin import MEANINGS
from cubecl._language import complete  # noqa: F401
from tests.compiler.python_cases import AGREEING, PREAMBLE, REFUSED

INPUTS = [
    ([3, 0, 5, 5, 1, 2], [2.5, -0.75]),
    ([0, 4, 0, -2, 0, 9], [-1.5, 2.0]),
    ([-7, -2, 3, 0, 6, 6], [0.25, 3.0]),
    ([2, 2, -1, 1, 1, 1], [3.5, -4.0]),
    ([1, 7, 2, 8, -3, 0], [-2.5, 0.5]),
]
MOST_RESULTS = 16


def as_statements(body):
    return body.replace(" ;; ", "\n") if "return" in body else f"return {body}"


def load(bodies, directory):
    """The bodies as `@cube` functions, and as plain ones."""
    text = "def make(enclosing=0):\n"
    for number, body in enumerate(bodies):
        function = f"@cube\ndef case_{number}(a, b, c, u, v, x, s):\n"
        text += textwrap.indent(function + textwrap.indent(as_statements(body), "    "), "    ")
        text += "\n"
    text += f"    return ({''.join(f'case_{n}, ' for n in range(len(bodies)))})\n"
    loaded = []
    for name, decorator in (("kernels", ""), ("plain", "\ncube = lambda function: function\n")):
        path = directory / f"{name}.py"
        path.write_text(PREAMBLE.replace("import cube\n", f"import cube\n{decorator}") + text)
        names = {"__name__": name}
        exec(compile(path.read_text(), path, "exec"), names)
        loaded.append(names["make"]())
    return loaded


@cube
def run_cases(
    x: Array[i64], w: Array[f64], s: Array[i64], out: Tensor[f64], cases: Comptime[tuple]
):
    for row, case in enumerate(cases):
        scratch = s[4 * row : 4 * row + 4]
        results = case(x[0], x[1], x[2], w[0], w[1], x, scratch)
        for column, result in enumerate(as_tuple(lambda: results)):  # noqa: B023
            out[row, column] = f64(result)


def as_tuple(hidden):
    """A plain function takes no run-time value, but can be given a way to one."""
    results = hidden()
    return tuple(results) if isinstance(results, tuple | list) else (results,)


@pytest.mark.parametrize("topic", AGREEING)
def test_a_kernel_gives_what_python_gives(topic, tmp_path):
    bodies = AGREEING[topic]
    kernels, plain = load(bodies, tmp_path)
    for integers, floats in INPUTS:
        out = np.full((len(bodies), MOST_RESULTS), np.nan)
        scratch = np.zeros(4 * len(bodies), np.int64)
        run_cases.launch(1, 1, np.array(integers), np.array(floats), scratch, out, kernels)
        for body, function, row in zip(bodies, plain, out, strict=True):
            expected = as_tuple(
                functools.partial(function, *integers[:3], *floats, integers, [0] * 4)
            )
            expected = [*expected, *[np.nan] * (MOST_RESULTS - len(expected))]
            np.testing.assert_allclose(row, expected, 1e-14, err_msg=f"{body} on {integers}")


@pytest.mark.parametrize(("body", "advice"), REFUSED.items())
def test_what_cannot_agree_is_refused(body, advice, tmp_path):
    kernels, _ = load([body], tmp_path)
    with pytest.raises(CompileError) as caught:
        run_cases.specialize(cases=kernels).emit("cuda", 1)
    assert advice in caught.value.args[0]


def nodes_of(bodies):
    return [node for body in bodies for node in ast.walk(ast.parse(as_statements(body)))]


def test_the_cases_have_every_kind_of_syntax():
    agreeing = [body for bodies in AGREEING.values() for body in bodies]
    families = (ast.stmt, ast.expr, ast.operator, ast.unaryop, ast.boolop, ast.cmpop)
    kinds = {kind.__name__ for family in families for kind in family.__subclasses__()}
    # Python 3.11 cannot parse these, and the frontend refuses what it does not know.
    kinds -= {"TypeAlias", "TemplateStr", "Interpolation"}
    assert kinds - {type(node).__name__ for node in nodes_of([*agreeing, *REFUSED])} == set()


def is_pythons(function):
    """`print` gives nothing to compare."""
    home = getattr(function, "__module__", None)
    return home in ("builtins", "math", "_operator") and function is not print


def test_the_cases_call_every_built_in():
    calls = nodes_of(body for bodies in AGREEING.values() for body in bodies)
    called = {ast.unparse(n.func).rpartition(".")[2] for n in calls if isinstance(n, ast.Call)}
    known = {function.__name__ for function in MEANINGS if is_pythons(function)}
    assert known - called <= {"fma"}  # Python has it from 3.13.


def test_an_iterator_from_outside_has_its_items_in_every_trace():
    taps = zip((0, 1), (3.0, 4.0), strict=True)
    scales, corners = (scale for scale in (1.0, 9.0)), np.ndindex(2, 2)

    @cube
    def filtered(x: Array[f32], offsets: Comptime[object]):
        total = 0.0  # It takes a second trace to type this.
        for position, weight in taps:
            total += weight * x[position]
        x[2] = total * sum(scales) + next(offsets) + next(offsets) + len([*enumerate(corners)])

    offsets = iter((100, 200))
    for units in (1, 2):
        x = np.array([1, 2, 0], np.float32)
        filtered.launch(1, (1, units), x, offsets)
        assert x[2] == (3 + 8) * 10 + 304


def test_a_function_may_give_a_new_iterator_or_a_stored_one():
    stored = iter((1.0, 2.0))

    def fresh():
        pairs = zip((0, 1), (3.0, 4.0), strict=True)
        return pairs  # noqa: RET504  What a launch's observer sees in a local, it keeps.

    @cube
    def filtered(x: Array[f32]):
        total = 0.0
        for _ in x:
            for position, weight in fresh():
                total += weight * x[position]
        x[0] = total + sum(get_stored())

    def get_stored():
        return stored

    x = np.array([1, 2], np.float32)
    filtered.launch(1, 1, x)
    assert x[0] == 2 * (3 + 8) + 3


@pytest.mark.parametrize(
    "draw",
    [random.random, random.Random(1).random, np.random.rand, np.random.default_rng(1).random],
)
def test_a_random_number_is_warned_of_once(draw):
    @cube
    def noisy(x: Array[f32]):
        total = 0.0
        for _ in unroll(range(2)):
            total += x[0] * draw()
        x[0] = total

    with pytest.warns(RuntimeWarning, match="one number for all units") as caught:
        noisy.emit("cuda", 1)
    (warning,) = caught
    assert warning.filename == __file__
    assert warning.lineno == noisy.__wrapped__.__code__.co_firstlineno + 4


@pytest.mark.parametrize("form", ["loop", "comprehension", "enumerate", "generator"])
def test_each_unrolled_iteration_counts_once(form):
    @cube
    def repeats(x: Array[i32], n: Comptime[int]):
        if form == "loop":
            for _ in unroll(range(n)):
                pass
        elif form == "comprehension":
            x[0] = max([x[1], *[-k for k in unroll(range(n))][-2:]])
        elif form == "enumerate":
            for _ in enumerate([x[0]] * n):
                pass
        else:
            for _ in (k for k in range(n)):
                pass

    repeats.specialize(n=16384).emit("cuda", 1)
    with pytest.raises(CompileError, match="limit of 16,384 unrolled"):
        repeats.specialize(n=16385).emit("cuda", 1)
