"""`testing.programs()` shrinks. This needs no cargo, but is too slow for `make test`."""

import numpy as np
from hypothesis import Phase, find, settings

from cubecl.testing import programs


def test_it_shrinks_to_a_program_that_gives_what_is_expected():
    phases = [Phase.generate, Phase.shrink]
    options = settings(deadline=None, derandomize=True, database=None, phases=phases)
    program = find(programs(), lambda it: "out" in it.source, settings=options)
    header, *body = program.source.partition("def kernel")[2].splitlines()
    assert header.count(":") <= 4, program.source
    assert len(body) <= 2, program.source

    arguments = program.arguments()
    program.kernel.launch(program.cube_count, program.cube_dim, **arguments)
    *_, (name, expected) = program.expected.items()
    np.testing.assert_array_equal(arguments[name], expected)
    assert not np.shares_memory(arguments[name], program.arguments()[name])
