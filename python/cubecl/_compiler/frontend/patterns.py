"""The patterns of `match`.

A subject's structure is known at compile time, and only its numbers may not be. So a pattern comes
down to a condition on those, and to the parts of the subject that it captures.
"""

import ast
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from cubecl._compiler.frontend import assignments, comptime, containers, members, operators
from cubecl._compiler.frontend.conditionals import Test, as_test, choose
from cubecl._compiler.frontend.expressions import condition, evaluate
from cubecl._compiler.frontend.frame import Frame
from cubecl._compiler.frontend.named_expressions import choose_assigning
from cubecl._compiler.frontend.slots import is_number
from cubecl._compiler.frontend.symbols import is_identical
from cubecl._compiler.frontend.values import Runtime, Value, describe, is_complex, is_static
from cubecl._errors import CompileError

# `int(n)` captures the subject itself, where `Point(x)` captures an attribute.
_WHOLE = (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)


class Outcome(NamedTuple):
    """Whether a subject matches, and if it does, the value of each name in the pattern."""

    test: Test
    captures: Mapping[str, Any] = {}


def enter(frame: Frame, case: ast.match_case, subject: Any) -> Test:
    """Whether a case is taken. As in Python, its names are assigned even if its guard fails."""
    test, captures = match(frame, case.pattern, subject)

    def guard() -> Test:
        for name, value in captures.items():
            assignments.assign(frame, ast.Name(name), value)
        return condition(frame, case.guard) if case.guard else True

    nodes = filter(None, (case.pattern, case.guard))
    if not captures and not case.guard:
        return test
    return as_test(frame.b, choose_assigning(frame, test, (guard, lambda: False), nodes))


def match(frame: Frame, pattern: ast.pattern, subject: Any) -> Outcome:
    """Match a subject against a pattern."""
    frame.b.location = frame.locate(pattern)
    try:
        return _match(frame, pattern, subject)
    except CompileError as error:
        error._location = error._location or frame.locate(pattern)
        raise


def _match(frame: Frame, pattern: ast.pattern, subject: Any) -> Outcome:
    match pattern:
        case ast.MatchValue():
            return Outcome(_equals(frame, subject, evaluate(frame, pattern.value)))
        case ast.MatchSingleton():
            return Outcome(as_test(frame.b, is_identical(frame.b, subject, pattern.value)))
        case ast.MatchAs(name=name) | ast.MatchStar(name=name):
            inner = getattr(pattern, "pattern", None)
            test, captures = match(frame, inner, subject) if inner else Outcome(True)
            return Outcome(test, {**captures, name: subject} if name else captures)
        case ast.MatchOr():
            return _any_of(frame, pattern.patterns, subject)
        case ast.MatchSequence():
            return _sequence(frame, pattern.patterns, subject)
        case ast.MatchMapping():
            return _mapping(frame, pattern, subject)
    assert isinstance(pattern, ast.MatchClass)
    return _instance(frame, pattern, subject)


def _equals(frame: Frame, subject: Any, value: Any) -> Test:
    is_numeric = [is_number(side) or is_complex(side) for side in (subject, value)]
    if is_numeric[0] != is_numeric[1] and not is_static((subject, value)):
        if is_numeric[0] or not members.special(frame.b, subject, "__eq__"):
            return False
    elif isinstance(subject, Runtime | list) and not is_static(subject) and not is_numeric[0]:
        return False  # An array beside a string, say.
    return as_test(frame.b, operators.compare(frame.b, "eq", subject, value))


def _all_of(frame: Frame, pairs: Iterable[tuple[ast.pattern, Any]]) -> Outcome:
    test: Test = True
    captures: dict[str, Any] = {}
    for pattern, subject in pairs:
        outcome = match(frame, pattern, subject)
        test = as_test(frame.b, operators.binary(frame.b, "and", test, outcome.test))
        if test is False:
            return Outcome(False)
        captures |= outcome.captures
    return Outcome(test, captures)


def _any_of(frame: Frame, patterns: Sequence[ast.pattern], subject: Any) -> Outcome:
    """The first alternative that matches gives the captures."""
    b, result = frame.b, Outcome(False)
    for pattern in patterns:
        outcome = match(frame, pattern, subject)
        if result.test is False:
            result = outcome
        elif outcome.test is not False:
            captures = {
                name: choose(b, result.test, _constant(result.captures[name]), _constant(value))
                for name, value in outcome.captures.items()
            }
            either = operators.binary(b, "or", result.test, outcome.test)
            result = Outcome(as_test(b, either), captures)
        if result.test is True:
            break
    return result


def _constant(value: Any) -> Any:
    return lambda: value


def _sequence(frame: Frame, patterns: Sequence[ast.pattern], subject: Any) -> Outcome:
    is_vector = isinstance(subject, Value) and subject.kind.lanes
    if isinstance(subject, Runtime) and not is_vector and not is_number(subject):
        raise CompileError(
            f"a pattern cannot take apart {describe(subject)}, whose length is known only at run "
            "time: match a tuple of its items"
        )
    is_text = isinstance(subject, str | bytes | bytearray)
    if not is_vector and (is_text or not isinstance(subject, Sequence)):
        return Outcome(False)
    items = containers.items(frame.b, subject)
    for position, pattern in enumerate(patterns):
        if isinstance(pattern, ast.MatchStar) and len(items) >= len(patterns) - 1:
            end = len(items) - (len(patterns) - position - 1)
            items[position:end] = [items[position:end]]
            frame.b.mutations.note_made(items[position])
    if len(items) != len(patterns):
        return Outcome(False)
    return _all_of(frame, zip(patterns, items, strict=True))


def _mapping(frame: Frame, pattern: ast.MatchMapping, subject: Any) -> Outcome:
    keys = [evaluate(frame, key) for key in pattern.keys]
    if not isinstance(subject, Mapping) or not all(key in subject for key in keys):
        return Outcome(False)
    test, captures = _all_of(frame, zip(pattern.patterns, map(subject.get, keys), strict=True))
    if pattern.rest is None:
        return Outcome(test, captures)
    rest = {key: value for key, value in subject.items() if key not in keys}
    frame.b.mutations.note_made(rest)
    return Outcome(test, {**captures, pattern.rest: rest})


def _instance(frame: Frame, pattern: ast.MatchClass, subject: Any) -> Outcome:
    b, cls = frame.b, evaluate(frame, pattern.cls)
    if not isinstance(cls, type):
        raise CompileError(f"a pattern with () takes a class, not {describe(cls)}")
    if not b.call(isinstance, [subject, cls], {}):
        return Outcome(False)
    names = comptime.run(getattr, cls, "__match_args__", None)
    if names is None:
        names = [None] if issubclass(cls, _WHOLE) else []
    if len(pattern.patterns) > len(names):
        raise CompileError(
            f"{cls.__name__}() takes {len(names)} patterns by position, not {len(pattern.patterns)}"
        )
    names = [*names[: len(pattern.patterns)], *pattern.kwd_attrs]
    if is_static(subject) and not all(not n or comptime.run(hasattr, subject, n) for n in names):
        return Outcome(False)
    parts = (frame.adopt(members.attribute(b, subject, n)) if n else subject for n in names)
    return _all_of(frame, zip([*pattern.patterns, *pattern.kwd_patterns], parts, strict=True))
