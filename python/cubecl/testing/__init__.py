"""Tools for testing another implementation of CubeCL against this one.

The strategies need Hypothesis, which `pip install "cubecl[testing]"` brings.
"""

from typing import TYPE_CHECKING

from cubecl.testing._capture import read_capture
from cubecl.testing._compare import assert_info_equal
from cubecl.testing._replay import assert_same_launch

__all__ = [
    "arguments",
    "assert_info_equal",
    "assert_same_launch",
    "layouts",
    "programs",
    "read_capture",
    "signatures",
    "types",
]

if TYPE_CHECKING:
    from cubecl.testing._programs.strategy import programs
    from cubecl.testing._strategies import arguments, layouts, signatures, types
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from cubecl.testing import _strategies  # Its error says how to get Hypothesis.

        if name != "programs":
            return getattr(_strategies, name)
        from cubecl.testing._programs.strategy import programs

        return programs
