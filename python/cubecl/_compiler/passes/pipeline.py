"""Runs a backend's list of passes."""

from collections.abc import Callable, Sequence

from cubecl._compiler.ir.nodes import Program
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl._compiler.ir.target import Target
from cubecl._compiler.ir.verify import verify

Pass = Callable[[Program], None]


def optimizing(target: Target, *steps: Pass) -> list[Pass]:
    """Passes that the program is correct without."""
    return list(steps) if target.optimize else []


def lower(traced: Program, target: Target, passes: Sequence[Pass]) -> Program:
    """Run passes on a copy of a program, between two verifications."""
    program = Program(traced.name, target)
    program.buffers, program.scalars = traced.buffers, traced.scalars
    program.body = Rewriter(target).rewritten(traced.body)
    verify(program)
    for step in passes:
        step(program)
    verify(program)
    return program
