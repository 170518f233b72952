"""How a `for` loop is compiled."""

from collections.abc import Iterable
from typing import TypeVar

from cubecl._compiler import frontend
from cubecl._language.declaring import emit, stands_for

_T = TypeVar("_T")


def unroll(iterable: Iterable[_T]) -> Iterable[_T]:
    """Repeat the body of a `for` loop for each item, which is then a compile-time value."""
    return iterable


@stands_for(unroll, folds=False, is_lazy=True)
def _unroll(iterable: Iterable[_T]) -> Iterable[_T]:
    return emit(frontend.containers.unrolled, iterable)
