"""Runs a backend's list of passes, and names the stages on the way."""

from collections import Counter
from collections.abc import Callable, Sequence

from cubecl._compiler.ir.nodes import Program
from cubecl._compiler.ir.rewriter import Rewriter
from cubecl._compiler.ir.target import Target
from cubecl._compiler.ir.verify import InvalidProgramError, verify

Pass = Callable[[Program], None]

FRONTEND = "frontend"
# The tests switch this on. Otherwise only the input and the output of the list are verified.
verifies_every_pass = False


def optimizing(target: Target, *steps: Pass) -> list[Pass]:
    """Passes that the program is correct without."""
    return list(steps) if target.optimize else []


def stages(passes: Sequence[Pass]) -> list[str]:
    """The frontend's name, then each pass's. The second run of `simplify` is `simplify.2`."""
    names = [FRONTEND]
    runs: Counter[str] = Counter()
    for name in (step.__name__ for step in passes):
        runs[name] += 1
        names.append(name if runs[name] == 1 else f"{name}.{runs[name]}")
    return names


def lower(traced: Program, target: Target, passes: Sequence[Pass]) -> Program:
    """Run passes on a copy of a program."""
    program = Program(traced.name, target)
    program.arguments = traced.arguments
    program.buffers, program.scalars = traced.buffers, traced.scalars
    program.body = Rewriter(target).rewritten(traced.body)
    _verify(program, ())
    for done, step in enumerate(passes, 1):
        step(program)
        if verifies_every_pass or done == len(passes):
            _verify(program, passes[:done])
    return program


def _verify(program: Program, done: Sequence[Pass]) -> None:
    try:
        verify(program)
    except InvalidProgramError as error:
        raise InvalidProgramError(f"after {stages(done)[-1]}, {error}") from None
