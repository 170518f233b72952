"""Finds the units for which a `units` block needs no checks.

Index checks and guards such as `i < n` compare values that are linear in the unit's position. So
each holds on an interval of a row, and holds in the whole cube if it does at the corners.
"""

from cubecl._backends.cpu.passes.lines import Line, Lines
from cubecl._backends.cpu.passes.slopes import conjuncts, is_equality
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import FALSE, TRUE, const, is_const
from cubecl._compiler.ir.nodes import Block, Effect, Node, walk
from cubecl.types import i64


class Span:
    """The units `start <= x < stop` of a row if `holds`, and otherwise none."""

    def __init__(self, start: Node, stop: Node) -> None:
        self.start = start
        self.stop = stop
        self.holds = TRUE


class Assumptions:
    """What may be taken for granted, and where. All of it presumes `is_exact`.

    Within `fast`, each test in `outcomes` has its outcome. Outside `domain`, nothing happens.
    If `is_all_or_nothing`, the spans are never shortened, and only `fast.holds` tells.
    """

    def __init__(self, lines: Lines, block: Block, is_all_or_nothing: bool) -> None:
        self.b = lines.b
        self.lines = lines
        self.outcomes: dict[Node, bool] = {}
        self._is_all_or_nothing = is_all_or_nothing
        self._paths: dict[Node, Node] = {}
        self._demands: dict[tuple[Line, Node], int] = {}
        self.domain = Span(const(i64, 0), const(i64, self.b.target.cube_dim[lines.axes[0]]))
        if not is_all_or_nothing:
            self._narrow_domain(block)
            self._settle(self.domain)
        self.fast = Span(self.domain.start, self.domain.stop)
        self._speculate(block, TRUE)
        self._settle(self.fast)
        self.is_exact = lines.is_exact()

    def _require(self, span: Span, condition: Node, path: Node = TRUE) -> None:
        """Empty a span unless a condition holds, or `path` does not."""
        span.holds = self.b.all(span.holds, self.b.apply(ops.OR, self.b.negate(path), condition))

    def _demand(self, line: Line, path: Node = TRUE) -> None:
        """Ask that a line be non-negative if `path` holds. Of parallel lines the lowest counts."""
        key = line._replace(offset=0), path
        self._demands[key] = min(line.offset, self._demands.get(key, line.offset))

    def _settle(self, span: Span) -> None:
        """Narrow a span by the demands so far."""
        for (line, path), offset in self._demands.items():
            self._restrict(span, line._replace(offset=offset), path)
        self._demands.clear()

    def _restrict(self, span: Span, line: Line, path: Node) -> None:
        b, slope = self.b, line.slopes[0]
        if self._is_all_or_nothing or slope.op is not ops.CONST or slope.integer == 0:
            self._require(span, b.apply(ops.GE, self.lines.lowest(line), 0), path)
            return
        steps = b.apply(ops.FLOOR_DIV, b.add(line.base, line.offset), abs(slope.integer))
        if slope.integer > 0:
            start = b.apply(ops.MAX, span.start, b.apply(ops.NEG, steps))
            span.start = b.select(path, start, span.start)
        else:
            span.stop = b.select(path, b.apply(ops.MIN, span.stop, b.add(steps, 1)), span.stop)

    def _value(self, test: Node, outcome: bool) -> Node:
        """Whether a test that does not vary has an outcome."""
        return self.lines.at(test) if outcome else self.b.negate(self.lines.at(test))

    def _narrow_domain(self, block: Block) -> None:
        """Turn the guards that are around all of a block's effects into the domain."""
        lines = self.lines
        while True:
            effects = [node for node in block if node.op.effect not in (Effect.PURE, Effect.READ)]
            if len(effects) != 1 or effects[0].op is not ops.IF or effects[0].blocks[1]:
                return
            for test, outcome in conjuncts(effects[0].args[0]):
                if not lines.varies(test):
                    self._require(self.domain, self._value(test, outcome))
                    self.outcomes[test] = outcome
                elif lines.is_linear(test) and lines.has_constant_slopes(test):
                    for line in lines.inequalities(test, outcome):
                        self._demand(line)
                        self.outcomes[test] = outcome
            block = effects[0].blocks[0]

    def _assume(self, test: Node, outcome: bool) -> None:
        """Narrow `fast` to where a test has an outcome, on the path that computes the test."""
        b, lines, path = self.b, self.lines, self._paths.get(test, TRUE)
        if not lines.varies(test):
            self._require(self.fast, self._value(test, outcome), path)
        elif inequalities := lines.inequalities(test, outcome):
            for line in inequalities:
                self._demand(line, path)
        elif test.op is not ops.IN_RANGE:
            # `!=` leaves a hole, which at the edge of a grid is at one end. Keep the longer side.
            left, right = test.args
            gap = lines.excess(left, right)
            is_above = b.apply(ops.GE, b.add(lines.lowest(gap), lines.highest(gap)), 0)
            self._demand(lines.excess(left, right, 1), b.all(path, is_above))
            self._demand(lines.excess(right, left, 1), b.all(path, b.negate(is_above)))
        else:
            return
        self.outcomes[test] = outcome

    def _speculate(self, block: Block, path: Node) -> None:
        """Assume that checks pass, and that branches go their likelier way.

        `path` does not vary, and holds wherever the block may run.
        """
        if is_const(path, False):
            return
        for node in block:
            self._paths[node] = path
            if node.op is ops.IN_RANGE and node not in self.outcomes:
                if self.lines.is_linear(node) or not self.lines.varies(node):
                    self._assume(node, True)
            elif node.op is ops.IF:
                self._branch(node, path)
            else:
                for inner in node.blocks:
                    self._speculate(inner, path)

    def _branch(self, node: Node, path: Node) -> None:
        b, lines = self.b, self.lines
        then, otherwise = (sum(1 for _ in walk(inner)) for inner in node.blocks)
        likely = then >= otherwise
        if any(
            lines.is_linear(t) and is_equality(t, o) for t, o in conjuncts(node.args[0], likely)
        ):
            likely = not likely
        taken, is_decided = TRUE, True
        for test, outcome in conjuncts(node.args[0], likely):
            if (
                lines.is_linear(test)
                and test not in self.outcomes
                and not is_equality(test, outcome)
            ):
                self._assume(test, outcome)
            if test in self.outcomes:
                taken = taken if self.outcomes[test] == outcome else FALSE
            elif lines.varies(test):
                is_decided = False
            else:
                taken = b.all(taken, self._value(test, outcome))
        untaken = b.negate(taken) if is_decided else TRUE
        for inner, runs in zip(node.blocks[:: 1 if likely else -1], (taken, untaken), strict=True):
            self._speculate(inner, b.all(path, runs))
