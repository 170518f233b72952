"""Turns each gang into SIMD code, which `simd/` writes.

    gang (16, 1, 1) at x:               v = load_run a[x]
        v = load a[unit_pos_x]          m = gt v, splat 0.0
        if v > 0.0:                     if any m:
            store b[unit_pos_x] = v         store_masked b[x], m, v

Where gathers would make that slower than one unit after another, the gang becomes a plain loop.
"""

import math

from cubecl._backends.cpu import ops as cpu
from cubecl._backends.cpu.passes.axes import uses_planes
from cubecl._backends.cpu.passes.cost import cycles
from cubecl._backends.cpu.passes.scratch import Scratch
from cubecl._backends.cpu.passes.unit_loops import loop_over_units
from cubecl._backends.cpu.simd.arithmetic import Arithmetic
from cubecl._backends.cpu.simd.control import Vectorizer
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Memory, Node, Program, walk
from cubecl._compiler.passes.dead_code import remove_unused
from cubecl._compiler.passes.simplify import Simplifier


def vectorize(program: Program) -> None:
    if not program.runs_in_order:
        program.body = _Gangs(program).rewritten(program.body)


class _Gangs(Simplifier):
    def __init__(self, program: Program) -> None:
        super().__init__(program.target)
        self.program = program
        self.local_arrays: dict[tuple[Memory, int], Scratch] = {}

    def rewrite(self, node: Node) -> Node | None:
        if node.op is not cpu.GANG:
            return super().rewrite(node)
        self.untouched.clear()  # The gang may read them.
        box, (body,) = node.attribute(cpu.Gang).box, node.blocks
        g = Arithmetic(self, math.prod(box))
        with self.tentatively() as code:
            Vectorizer(g, self.program, node, self.local_arrays).run()
        remove_unused(code)
        gathers = [n for n in walk(code) if n.op in (cpu.GATHER, cpu.SCATTER)]
        units = math.prod(map(min, box, self.target.cube_dim))
        if gathers and not uses_planes(body) and units * cycles(body) < cycles(code):
            start = len(self.block)
            loop_over_units(self, body, self.operands(node), box)
            for loop in (n for n in self.block[start:] if n.op is ops.FOR):
                loop.attr, loop.location = cpu.UnitByUnit(), gathers[0].location
        else:
            self.block += code
        return None
