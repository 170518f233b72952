"""The declarations behind `cubecl.cmma`."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING, Any

from cubecl._compiler import frontend
from cubecl._errors import CompileError
from cubecl._language.declaring import builtin, emit, value_class

if TYPE_CHECKING:
    from cubecl._language.arrays import Array, Tensor


class MatrixIdent(Enum):
    """A fragment's place in `d = a @ b + c`."""

    A = "a"
    B = "b"
    Accumulator = "accumulator"


class MatrixLayout(Enum):
    """How a matrix lies in memory. An accumulator's is `Undefined` until it is loaded or stored."""

    RowMajor = "row_major"
    ColMajor = "col_major"
    Undefined = None


def _defined(layout: object) -> str | None:
    if layout is not MatrixLayout.RowMajor and layout is not MatrixLayout.ColMajor:
        raise CompileError("the layout must be MatrixLayout.RowMajor or MatrixLayout.ColMajor")
    return layout.value


@value_class
class Matrix:
    """A fragment of an m x n x k product."""

    @builtin
    def __init__(
        self,
        ty: type[float],
        ident: MatrixIdent,
        m: int,
        n: int,
        k: int,
        layout: MatrixLayout = MatrixLayout.Undefined,
    ) -> None:
        """A fragment of elements of type `ty`, with unspecified contents."""
        if not isinstance(ident, MatrixIdent) or not isinstance(layout, MatrixLayout):
            raise CompileError("Matrix() takes a type, a MatrixIdent, m, n, k and a MatrixLayout")
        order = None if ident is MatrixIdent.Accumulator else _defined(layout)
        return emit(frontend.matrices.matrix, ty, ident.value, m, n, k, order)


@builtin
def fill(mat: Matrix, value: float) -> None:
    """Set every element."""
    return emit(frontend.matrices.fill, mat, value)


@builtin
def load(mat: Matrix, value: Array[Any] | Tensor[Any], stride: int) -> None:
    """Read an A or B fragment from an array or slice, whose lines are `stride` apart."""
    return emit(frontend.matrices.load, mat, value, stride)


@builtin
def load_with_layout(
    mat: Matrix, value: Array[Any] | Tensor[Any], stride: int, layout: MatrixLayout
) -> None:
    """Read an accumulator."""
    return emit(frontend.matrices.load_with_layout, mat, value, stride, _defined(layout))


@builtin
def store(output: Array[Any] | Tensor[Any], mat: Matrix, stride: int, layout: MatrixLayout) -> None:
    """Write an accumulator to an array or slice."""
    return emit(frontend.matrices.store, output, mat, stride, _defined(layout))


@builtin
def execute(mat_a: Matrix, mat_b: Matrix, mat_c: Matrix, mat_d: Matrix) -> None:
    """Compute `d = a @ b + c`. `c` and `d` may be one fragment."""
    return emit(frontend.matrices.execute, mat_a, mat_b, mat_c, mat_d)
