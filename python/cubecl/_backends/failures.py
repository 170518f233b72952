"""Makes a failed `assert` print its message and return, in the dialects that cannot trap.

before                  after
if %0:                  if %0:
    fail<('odd')>           print<('k.py:7: assertion failed: odd\\n')>
                            return
"""

from cubecl._backends.printf import report_of
from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Node, Program, walk


def return_on_failure(program: Program) -> None:
    for block in [inner for node in walk(program.body) for inner in node.blocks]:
        if block and (failure := block[-1]).op is ops.FAIL:
            block[-1:] = [
                Node(ops.PRINT, failure.args, attr=report_of(failure), location=failure.location),
                Node(ops.RETURN, location=failure.location),
            ]
