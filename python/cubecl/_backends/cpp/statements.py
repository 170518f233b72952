"""Prints the instruction tree: values, variables and control flow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import ClassVar, NoReturn

from cubecl._backends.cpp import arithmetic
from cubecl._backends.cpp.declarations import Declarations
from cubecl._backends.cpp.inlining import Inlining
from cubecl._backends.cpp.names import Names
from cubecl._backends.cpp.preamble import Preamble
from cubecl._backends.cpp.syntax import Expr, prefix
from cubecl._compiler.ir import numbers, ops
from cubecl._compiler.ir.nodes import Block, Node, Op
from cubecl._errors import CompileError, Location

INDENT = "    "
# A longer expression gets a line of its own, which also bounds how deeply they nest.
_LONGEST_INLINED = 64
_LONE_JUMPS = ([ops.BREAK], [ops.CONTINUE])


class StatementPrinter:
    """The rule for an operation is the method `op_NAME`, or else the shared one of `arithmetic`.

    A rule takes the node and the expressions for its operands. It writes lines, or gives the
    expression for the node's value.
    """

    declarations: ClassVar[Declarations]
    preamble: ClassVar[type[Preamble]] = Preamble

    def __init__(self, body: Block) -> None:
        self.cpp = self.preamble(self.declarations.spelling)
        self.dialect = self.cpp.spelling.dialect
        self.names = Names()
        self.lines: list[str] = []
        self.values: dict[Node, Expr] = {}
        self.location: Location | None = None
        self.inlining = Inlining(body)
        self._indent = ""
        self._rules: dict[Op, Callable[..., Expr | None]] = {}

    def lack(self, feature: str) -> NoReturn:
        raise CompileError(f"the {self.dialect} dialect has no {feature}")

    def line(self, text: str) -> None:
        self.lines.append(self._indent + text)

    def statement(self, text: Expr | str, condition: Expr | None = None) -> None:
        self.line(f"{text};" if condition is None else f"if ({condition}) {text};")

    @contextmanager
    def indented(self) -> Iterator[None]:
        """The inside of a pair of braces."""
        self._indent += INDENT
        self.names.enter()
        yield
        self.names.leave()
        self._indent = self._indent.removesuffix(INDENT)

    def block(self, block: Block) -> None:
        for node in block:
            value = self.rule(node)(node, *self._operands(node))
            if value is None:
                continue
            if node not in self.inlining.inlined or len(value.text) > _LONGEST_INLINED:
                name = self.names.claim(node.name or "tmp")
                self.line(f"const {self.cpp.type(node.type, node.width)} {name} = {value};")
                value = Expr(name)
            self.values[node] = value

    def rule(self, node: Node) -> Callable[..., Expr | None]:
        return self._rules.get(node.op) or self._find_rule(node)

    def _find_rule(self, node: Node) -> Callable[..., Expr | None]:
        op = node.op
        rule: Callable[..., Expr | None] | None = getattr(self, f"op_{op.name}", None)
        if rule is None:
            if op not in arithmetic.RULES:
                self.location = node.location
                self.lack(op.name)
            rule = partial(arithmetic.RULES[op], self.cpp)
        self._rules[op] = rule
        return rule

    def _operands(self, node: Node) -> list[Expr]:
        self.location = node.location
        return [
            self.cpp.constant(arg.type, arg.value) if arg.op is ops.CONST else self.values[arg]
            for arg in node.args
        ]

    def op_var(self, node: Node, first: Expr | None = None) -> None:
        name = self.names.claim(node.name or "var")
        self.values[node] = Expr(name)
        first = first or self.cpp.zero(node.type, node.width)
        self.line(f"{self.cpp.type(node.type, node.width)} {name} = {first};")

    def op_get(self, node: Node, variable: Expr) -> Expr:
        return variable

    def op_set(self, node: Node, variable: Expr, value: Expr) -> None:
        self.line(f"{variable} = {value};")

    def op_if(self, node: Node, condition: Expr) -> None:
        opening = "if"
        while True:
            then, otherwise = node.blocks
            if not then:
                then, otherwise, condition = otherwise, then, prefix("!", condition)
            if opening == "if" and not otherwise and [inner.op for inner in then] in _LONE_JUMPS:
                self.statement(then[0].op.name, condition)
                return
            self.line(f"{opening} ({condition}) {{")
            with self.indented():
                self.block(then)
            if not otherwise:
                break
            self.line("} else {")
            start = len(self.lines)
            with self.indented():
                self.block(otherwise[:-1])
                node = otherwise[-1]
                if node.op is not ops.IF or len(self.lines) > start:
                    self.block([node])
                    break
            self.lines.pop()
            opening, (condition,) = "} else if", self._operands(node)
        self.line("}")

    def op_loop(self, node: Node) -> None:
        self.line("while (true) {")
        with self.indented():
            self.block(node.blocks[0])
        self.line("}")

    def op_for(self, node: Node, start: Expr, stop: Expr, step: Expr) -> None:
        self.names.enter()
        header = self._loop_header(node, start, stop, step)
        self.line(f"for ({header}) {{")
        with self.indented():
            self.block(node.blocks[0])
        self.line("}")
        self.names.leave()

    def _loop_header(self, node: Node, start: Expr, stop: Expr, step: Expr) -> str:
        """The plainest form in which the counter cannot overflow."""
        ty, (_, end, stride) = node.type, node.args
        counter = self.names.claim(node.name or "i")
        self.values[node] = Expr(counter)
        first = f"{self.cpp.type(ty)} {counter} = {start}"
        if stride.op is not ops.CONST or stride.integer == 0:
            test, advance = (self.cpp.call(f, counter, stop, step) for f in ("precedes", "advance"))
            return f"{first}; {test}; {counter} = {advance}"
        size, is_rising = abs(stride.integer), stride.integer > 0
        test = Expr(f"{counter} {'<' if is_rising else '>'} {stop}")
        if size == 1:
            return f"{first}; {test}; {'++' if is_rising else '--'}{counter}"
        low, high = numbers.limits(ty)
        if end.op is ops.CONST and low <= end.integer + stride.integer <= high and size <= high:
            by = self.cpp.constant(ty, size)
            return f"{first}; {test}; {counter} {'+=' if is_rising else '-='} {by}"
        return f"const {self.cpp.type(ty)} {counter} : {self.cpp.call('range', start, stop, step)}"

    def op_break(self, node: Node) -> None:
        self.line("break;")

    def op_continue(self, node: Node) -> None:
        self.line("continue;")
