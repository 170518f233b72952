"""Each pass of each backend has a test that shows the IR on either side of it."""

import ast
from pathlib import Path

import pytest

from cubecl import AddressType
from cubecl._backends import DIALECTS, backend_of
from cubecl._compiler.ir.target import Target


def shown_passes():
    """The names that the tests of this folder give to `before_and_after`."""
    trees = (ast.parse(path.read_text()) for path in Path(__file__).parent.rglob("test_*.py"))
    return {
        ast.literal_eval(node.args[2]).partition(".")[0]
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "before_and_after"
    }


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_pass_lacks_a_test(dialect):
    backend, target = backend_of(dialect), Target(dialect, (64, 1, 1), AddressType.U32)
    targets = [backend.complete(target._replace(sanitize=flag)) for flag in (False, True)]
    names = {step.__name__ for target in targets for step in backend.passes(target)}
    assert names - shown_passes() == set()
