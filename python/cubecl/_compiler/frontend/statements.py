"""Traces the statements of one function."""

import ast
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from types import ModuleType
from typing import Any, TypeVar

from cubecl._compiler.builtin import Position
from cubecl._compiler.frontend import (
    assignments,
    calls,
    containers,
    counting,
    patterns,
    printing,
    sequences,
    slots,
)
from cubecl._compiler.frontend.array_values import Place
from cubecl._compiler.frontend.conditionals import Test, as_test
from cubecl._compiler.frontend.expressions import bind_target, blame, condition, evaluate
from cubecl._compiler.frontend.frame import Edge, Frame, Local, Unusable
from cubecl._compiler.frontend.mutation import Region
from cubecl._compiler.frontend.named_expressions import confirm
from cubecl._compiler.frontend.source import assigned_names, loop_variables, subscripted_names
from cubecl._compiler.frontend.values import Range, Value, describe, is_static
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.attributes import Label
from cubecl._compiler.ir.builder import const
from cubecl._compiler.ir.nodes import Block, Node, Op, walk
from cubecl._errors import CompileError
from cubecl.types import bool_

RESULT = "the result"  # The local that a helper's `return` assigns.
_UNSUPPORTED = {
    ast.Import: "import: move it to the top of the file",
    ast.ImportFrom: "import: move it to the top of the file",
    ast.Global: "global: globals are compile-time, so write results to an array",
    ast.Nonlocal: "nonlocal: return the value, or keep it in a list, a dataclass or an array",
    ast.Try: "try: nothing raises at run time",
}


class _Exit:
    """Where a `break`, `continue` or `return` leads, and the paths that lead there."""

    def __init__(self, op: Op, carried: Mapping[str, slots.Slot] | None = None) -> None:
        self.op = op
        self.label = Label() if op is ops.LEAVE else None
        self.carried = carried or {}
        self.edges: list[Edge] = []


class Statements:
    """Each method tells whether control can reach the end of what it traced."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.b = frame.b
        self._return: _Exit | None = None
        self._nesting = self.b.nesting  # That of the call.
        self._loops: list[tuple[_Exit, _Exit]] = []  # (break, continue)

    def kernel(self) -> None:
        """Trace the body as a kernel's."""
        self._block(self.frame.source.tree.body)

    def helper(self) -> Any:
        """Trace the body as that of an inlined function, and give its result."""
        frame, body = self.frame, self.frame.source.tree.body
        self._return = _Exit(ops.LEAVE)
        frame.locals[RESULT] = Local(None)
        if not self._scope(self._return, lambda: self._block(body), [RESULT]):
            raise CompileError(f"{frame.source.name}() never returns")
        if len(self._return.edges) > 1:
            # A lambda or a generator that is returned may yet read them.
            for name in self._changed(body):
                reason = f"{name!r} has no one value after {frame.source.name}() returns early"
                frame.locals[name] = Local(Unusable(reason))
        self.b.lists.refresh()
        return frame.read(RESULT)

    def _block(self, statements: Sequence[ast.stmt]) -> bool:
        for node in statements:
            self.b.location = self.frame.locate(node)
            try:
                self.b.lists.begin_statement()
                goes_on = self._statement(node)
                self.b.lists.end_statement(goes_on)
                if not goes_on:
                    return False
            except CompileError as error:
                blame(self.frame, node, error)
                raise
        return True

    def _statement(self, node: ast.stmt) -> bool:
        frame = self.frame
        match node:
            case ast.Assign():
                value = evaluate(frame, node.value)
                for target in node.targets:
                    assignments.assign(frame, target, value)
            case ast.AugAssign():
                assignments.update(frame, node)
            case ast.AnnAssign():
                assignments.declare(frame, node)
            case ast.Expr():
                if calls.is_traced(evaluate(frame, node.value)):
                    raise CompileError("this does nothing: add () to call it")
            case ast.If():
                return self._if(node)
            case ast.Match():
                return self._match(evaluate(frame, node.subject), node.cases)
            case ast.FunctionDef():
                assignments.define(frame, node)
            case ast.For() | ast.While():
                if node.orelse:
                    raise CompileError("kernels do not support else on a loop")
                return self._for(node) if isinstance(node, ast.For) else self._while(node)
            case ast.Break() | ast.Continue():
                return self._jump(self._loops[-1][isinstance(node, ast.Continue)])
            case ast.Return():
                return self._leave(node.value and evaluate(frame, node.value))
            case ast.Assert():
                return self._assert(node)
            case ast.Raise():
                error = node.exc and evaluate(frame, node.exc)
                advice = " (raise acts at compile time, whatever the run-time condition)"
                raise CompileError(f"the kernel raises {error!r}{advice if self.b.nesting else ''}")
            case ast.Pass():
                pass
            case _:
                what = _UNSUPPORTED.get(type(node), "this kind of statement")
                raise CompileError(f"kernels do not support {what}")
        return True

    def _assert(self, node: ast.Assert) -> bool:
        b, test = self.b, condition(self.frame, node.test)
        if test is True:
            return True
        is_conditional = b.nesting or b.has_returned or b.mutations.is_conditional
        if test is False and not (is_conditional and isinstance(node.test, ast.Constant)):
            message = f": {evaluate(self.frame, node.msg)}" if node.msg else ""
            raise CompileError(f"assertion failed{message}")
        b.location, cause = self.frame.locate(node), node.msg or ast.Constant("")
        holds = test.lanes[0] if isinstance(test, Value) else const(bool_, False)
        printing.check(b, holds, partial(evaluate, self.frame, cause))
        # `assert False` ends its path, unless that would leave a helper with none.
        is_only_path = self._return and not self._return.edges and b.nesting == self._nesting
        if test is not False or is_only_path:
            return True
        b.emit(ops.RETURN)
        return False

    def _leave(self, result: Any) -> bool:
        if self._return is not None:
            self.frame.locals[RESULT] = Local(result)
            return self._jump(self._return)
        if result is not None:
            raise CompileError("a kernel cannot return a value: store it in an array argument")
        self.b.has_returned = True
        self.b.emit(ops.RETURN)
        return False

    def _jump(self, target: _Exit) -> bool:
        self._write(target.carried)
        target.edges.append(self.frame.edge())
        self.b.emit(target.op, attr=target.label)
        return False

    def _write(self, carried: Mapping[str, slots.Slot]) -> None:
        for name, slot in carried.items():
            slot.write(self.frame.read(name))

    def _changed(self, statements: Sequence[ast.AST]) -> set[str]:
        """The locals that statements may give a new value, a vector with a new lane included."""
        present = self.frame.locals
        names = assigned_names(statements)
        # `counter += 1` on an atomic leaves the name as it is.
        if atomics := {n for n in names & present.keys() if isinstance(present[n].value, Place)}:
            names -= atomics - assigned_names(statements, with_updates=False)
        return names | {
            name
            for name in subscripted_names(statements)
            if name in present and slots.is_number(present[name].value)
        }

    def _scope(self, target: _Exit, trace: Callable[[], bool], names: Iterable[str]) -> bool:
        """Trace code that `target` is the end of."""
        b, frame = self.b, self.frame
        before, region = dict(frame.locals), Region(jumps=target.edges)
        with b.inside([]) as block, b.mutations.inside(region):
            if trace():
                self._jump(target)
        if not target.edges or (len(target.edges) == 1 and block[-1].attr is target.label):
            b.block.extend(block[:-2] if target.edges else block)
            return bool(target.edges)
        frame.locals = before
        b.inference.vary(region.fields)  # The scope hides the values that they were given.
        scope = Node(ops.SCOPE, attr=target.label, blocks=(block,))
        frame.join(scope, target.edges, names, hidden := set(walk(block)))
        b.lists.end_scope(region, hidden)
        return True

    def _if(self, node: ast.If) -> bool:
        test = condition(self.frame, node.test)
        options = [partial(self._block, statements) for statements in (node.body, node.orelse)]
        return self._branch(test, node.test, options, [node])

    def _match(self, subject: Any, cases: Sequence[ast.match_case]) -> bool:
        for position, case in enumerate(cases):
            test = patterns.enter(self.frame, case, subject)
            if test is not False:
                rest = partial(self._match, subject, cases[position + 1 :])
                options = [partial(self._block, case.body), rest]
                return self._branch(test, case, options, cases[position:])
        return True

    def _branch(
        self,
        test: Test,
        tested: ast.expr | ast.match_case,
        options: Sequence[Callable[[], bool]],
        nodes: Sequence[ast.AST],
    ) -> bool:
        """Trace the first option where a test holds, and else the second. `nodes` has both."""
        b, frame = self.b, self.frame
        if isinstance(test, bool):
            confirm(frame, tested, test)
            return options[not test]()
        (chosen,), location, before = test.lanes, b.location, frame.locals
        names = self._changed(nodes)
        paths: list[Edge | None] = []
        blocks: list[Block] = [[], []]
        for block, option in zip(blocks, options, strict=True):
            frame.locals = dict(before)
            with b.branch(block, is_else=block is blocks[1]):
                confirm(frame, tested, block is blocks[0])
                paths.append(Edge(block, frame.locals) if option() else None)
        frame.locals, b.location = before, location
        edges = [path for path in paths if path]
        if len(edges) == 1:
            # The branch that goes on is moved behind the `if`, where its values stay visible.
            guard, taken = (chosen, blocks[0]) if paths[1] else (b.negate(chosen), blocks[1])
            b.emit(ops.IF, (guard,), blocks=(taken, []))
            b.block.extend(edges[0].block)
            for name in names & edges[0].locals.keys():
                local = edges[0].locals[name]
                before[name] = local._replace(nesting=min(local.nesting, b.nesting))
            return True
        branch = Node(ops.IF, (chosen,), blocks=blocks, location=location)
        frame.join(branch, edges, names if edges else (), hidden=frozenset())
        return bool(edges)

    def _is_comptime(self, loop: ast.For | ast.While) -> bool:
        """Whether a loop touches compile-time values alone."""
        for node in ast.walk(loop):
            if isinstance(node, ast.Name):
                for value in self.frame.peek(node.id):
                    if isinstance(value, ModuleType) and value.__name__.startswith("cubecl"):
                        return False
                    if isinstance(value, Position | TypeVar) or calls.is_traced(value):
                        return False
                    if not is_static(value):
                        return False
        return True

    def _for(self, node: ast.For) -> bool:
        frame = self.frame
        iterable = evaluate(frame, node.iter)
        if not isinstance(iterable, Range) and sequences.has_run_time_length(self.b, iterable):
            trips = sequences.trips(self.b, iterable)
            if trips.is_unrolled:
                return self._unrolled(node, partial(self._rounds, node, trips))
            return self._counted(node, Range(0, self.b.isize(trips.length), 1), trips.item)
        if isinstance(iterable, range) and not self._is_comptime(node):
            iterable = Range(iterable.start, iterable.stop, iterable.step)
        if isinstance(iterable, Range):
            return self._counted(node, iterable, lambda counter: counter)
        items = containers.iterate(self.b, iterable)
        return self._unrolled(node, lambda _: map(partial(bind_target, frame, node.target), items))

    def _rounds(self, node: ast.For, trips: sequences.Trips, leave: _Exit) -> Iterator[None]:
        """Unroll a loop that may also end at a run-time length."""
        for trip in itertools.count():
            test = as_test(self.b, Value.of(bool_, self.b.apply(ops.GT, trips.length, trip)))
            if test is False:
                return
            self._unless(test, leave)
            try:
                item = trips.item(trip)
            except StopIteration:
                return
            bind_target(self.frame, node.target, item)
            yield

    def _unless(self, test: Test, leave: _Exit) -> bool:
        """Jump if a test fails."""
        if isinstance(test, bool):
            return test or self._jump(leave)
        with self.b.when(self.b.negate(test.lanes[0])):
            self._jump(leave)
        return True

    def _while(self, node: ast.While) -> bool:
        def rounds(_: _Exit) -> Iterator[None]:
            while condition(self.frame, node.test):
                self.b.repeat()
                yield

        def enter(leave: _Exit) -> bool:
            goes_on = self._unless(condition(self.frame, node.test), leave)
            confirm(self.frame, node.test, True)
            return goes_on

        if self._is_comptime(node):
            return self._unrolled(node, rounds)
        return self._loop(node, Node(ops.LOOP, blocks=([],), location=self.b.location), enter)

    def _unrolled(
        self, node: ast.For | ast.While, rounds: Callable[[_Exit], Iterator[None]]
    ) -> bool:
        """Repeat a loop's body each time that `rounds` yields."""
        leave, names = _Exit(ops.LEAVE), self._changed([node])

        def repetitions() -> bool:
            for _ in rounds(leave):
                again = _Exit(ops.LEAVE)
                self._loops.append((leave, again))
                goes_on = self._scope(again, lambda: self._block(node.body), names)
                self._loops.pop()
                if not goes_on:
                    return False
            return True

        return self._scope(leave, repetitions, names)

    def _counted(self, node: ast.For, span: Range, item: Callable[[Value], Any]) -> bool:
        loop, counter = counting.loop_over(self.b, span)

        def enter(leave: _Exit) -> bool:
            leave.edges.append(Edge([], dict(self.frame.locals)))  # The range may be empty.
            bind_target(self.frame, node.target, item(counter()))
            return True

        return self._loop(node, loop, enter)

    def _loop(self, node: ast.For | ast.While, loop: Node, enter: Callable[[_Exit], bool]) -> bool:
        """A run-time loop. `enter` traces the start of an iteration."""
        b, frame = self.b, self.frame
        names, counters = self._changed([node]), loop_variables([node])
        carried: dict[str, slots.Slot] = {}
        for name in sorted(names):
            local = frame.locals.get(name)
            if name in counters:
                reason = f"{name!r} is a loop's variable, and has no value outside that loop"
            elif local is None or isinstance(local.value, Unusable):
                reason = f"{name!r} may be unassigned here: assign it before the loop"
            elif slots.can_vary(local.value):
                carried[name] = slots.declare(b, name, [local.value], local.origins)
                continue
            else:
                reason = f"{name!r} was {describe(local.value)}, which a loop cannot change"
            frame.locals[name] = Local(Unusable(reason))
        self._write(carried)
        before, frame.locals = frame.locals, dict(frame.locals)

        def read_carried() -> None:
            for name, slot in carried.items():
                frame.locals[name] = before[name]._replace(value=slot.read())

        leave = _Exit(ops.BREAK, carried)
        self._loops.append((leave, _Exit(ops.CONTINUE, carried)))
        with b.branch(loop.blocks[0], is_loop=True):
            read_carried()
            if enter(leave) and self._block(node.body):
                self._write(carried)
        self._loops.pop()
        frame.locals = before
        fresh = names - carried.keys() if leave.edges else ()
        frame.join(loop, leave.edges, fresh, hidden=set(walk([loop])) if fresh else frozenset())
        read_carried()
        return bool(leave.edges)
