import numpy as np
from hypothesis import HealthCheck, given, settings

from cubecl.testing._programs.strategy import programs

QUICK = settings(
    deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)


@settings(QUICK, max_examples=2)
@given(programs())
def test_a_launch_gives_what_is_expected(program):
    arguments = program.arguments()
    program.kernel.launch(program.cube_count, program.cube_dim, **arguments)
    np.testing.assert_equal({name: arguments[name] for name in program.expected}, program.expected)
    assert not any(np.shares_memory(arguments[n], program.arguments()[n]) for n in program.expected)
