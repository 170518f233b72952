"""Makes each failed `assert` record who failed it, and with which values, and end the launch.

    if %0:                          if %0:
        fail<('x is ', '')> %x          %unit_pos_x: i32 = builtin<unit_pos_x>
                                        %cube_pos_x: i32 = builtin<cube_pos_x>
                                        report_failure<number=0> %unit_pos_x, %cube_pos_x, %x

The branch is an ordinary one, so a gang tests all of its lanes at once. `failures.py` words the
error.
"""

from collections.abc import Hashable

from cubecl._backends.cpu import ops as cpu
from cubecl._backends.cpu.failures import VALUE_BYTES
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.builder import Builder
from cubecl._compiler.ir.nodes import Node, Program, walk
from cubecl._errors import CompileError


def record_failures(program: Program) -> None:
    numbers: dict[Hashable, int] = {}
    for block in [inner for node in walk(program.body) for inner in node.blocks]:
        if not block or block[-1].op is not ops.FAIL:
            continue
        failure, b = block.pop(), Builder(program.target, block)
        b.location = failure.location
        types = tuple(arg.type for arg in failure.args)
        if (size := sum(ty.size for ty in types)) > VALUE_BYTES:
            raise CompileError(
                f"the run-time values in this assert's message take {size} bytes, past the limit "
                f"of {VALUE_BYTES}: show fewer, or print() them first",
                failure.location,
            )
        number = numbers.setdefault((failure.location, failure.attr, types), len(numbers))
        if number == len(program.assertions):
            program.assertions.append(failure)
        who = b.unit_pos(), b.builtin("cube_pos", 0)
        b.emit(cpu.REPORT_FAILURE, (*who, *failure.args), None, cpu.Failure(number))


def is_assertion(node: Node) -> bool:
    """Whether a node is the branch of an `assert`, which is taken if that fails."""
    if node.op is not ops.IF or not node.blocks[0]:
        return False
    last = node.blocks[0][-1]
    return last.op is cpu.REPORT_FAILURE or last.attr == cpu.LaneByLane(cpu.REPORT_FAILURE.name)
