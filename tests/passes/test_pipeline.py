import pytest

from cubecl._compiler.ir import ops
from cubecl._compiler.ir.nodes import Node
from cubecl._compiler.ir.verify import InvalidProgramError
from cubecl._compiler.passes import pipeline
from tests.support.programs import ProgramBuilder


def spoil(program):
    program.body.append(Node(ops.BREAK))


def mend(program):
    program.body.clear()


def run(*passes):
    b = ProgramBuilder("cuda")
    return pipeline.lower(b.program, b.target, passes)


def test_the_tests_verify_every_pass_and_name_the_one_at_fault():
    with pytest.raises(InvalidProgramError, match=r"after spoil, .* is outside any loop"):
        run(mend, spoil, mend)


def test_otherwise_only_the_last_pass_is_verified(monkeypatch):
    monkeypatch.setattr(pipeline, "verifies_every_pass", False)
    run(spoil, mend)
    with pytest.raises(InvalidProgramError, match=r"after spoil\.2, "):
        run(spoil, mend, spoil)
