"""NumPy's dtype for an item, and the check of a structured array against a struct."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from cubecl._errors import CompileError
from cubecl.types._composites import AtomicType, VectorType
from cubecl.types._dtypes import BY_NAME, as_type
from cubecl.types._parameters import item_text
from cubecl.types._scalars import ComplexType, ScalarType, f32, flex32, tf32
from cubecl.types._structs import Layout, is_struct, layout

if TYPE_CHECKING:
    import numpy as np

_NAMES = {ty: name for name, ty in BY_NAME.items()}


def dtype_of(ty: object, /) -> np.dtype[Any]:
    """NumPy's dtype for the items of an `Array[ty]`.

    A struct gets a structured dtype with C's layout, in which a `Vector` field has a shape.
    """
    ty = as_type(ty)
    if not (is_struct(ty) or isinstance(ty, ScalarType | ComplexType | VectorType | AtomicType)):
        raise TypeError(
            f"dtype_of takes a NamedTuple class, a dataclass or a type such as f32, not {ty!r}"
        )
    try:
        return _dtype(layout(ty))
    except CompileError as error:
        raise TypeError(f"dtype_of: {error}") from None


# A launch knows a dtype that it has checked by its identity.
@functools.lru_cache(maxsize=256)
def _dtype(item: Layout) -> np.dtype[Any]:
    import numpy as np

    if is_struct(item.type):
        fields = [(field.name, _dtype(field.layout)) for field in item.fields]
        return np.dtype(fields, align=True)
    scalar, shape = _stored_as(item.type)
    if scalar not in _NAMES:
        raise TypeError(f"dtype_of: NumPy has no dtype for {scalar}")
    name = _NAMES[scalar]
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        return np.dtype((getattr(ml_dtypes, name), shape))
    return np.dtype((name, shape))


def _stored_as(ty: Any) -> tuple[Any, tuple[int, ...]]:
    """The scalar or complex type of a field that is no struct, and its shape in a dtype."""
    ty = ty.inner if isinstance(ty, AtomicType) else ty
    scalar, shape = (ty.inner, (ty.vectorization,)) if isinstance(ty, VectorType) else (ty, ())
    return f32 if scalar in (flex32, tf32) else scalar, shape


def dtype_difference(item: Layout, dtype: np.dtype[Any], path: str = "") -> str | None:
    """How an array of `dtype` is no array of the struct `item`, to follow "got one"."""
    where = f"whose field {path!r} has" if path else "with"
    if dtype.fields is None:
        # Bytes with no names, as `__cuda_array_interface__` may describe them, say only their size.
        is_opaque = not path and dtype.itemsize == item.size
        return None if is_opaque else f"{where} the dtype {dtype}"
    # An array interface describes padding as fields of plain bytes.
    offsets = {
        name: offset
        for name, (inner, offset, *_) in ((name, dtype.fields[name]) for name in dtype.names or ())
        if inner.kind != "V" or inner.fields or inner.shape or as_type(inner) is not inner
    }
    names = [field.name for field in item.fields]
    if list(offsets) != names:
        return f"{where} the fields ({', '.join(offsets)}), not ({', '.join(names)})"
    for name, offset, part in item.fields:
        inner, found = f"{path}.{name}".lstrip("."), dtype[name]
        if is_struct(part.type):
            if difference := dtype_difference(part, found, inner):
                return difference
        elif (as_type(found.base), found.shape) != _stored_as(part.type):
            return f"whose field {inner!r} is {found}, not {item_text(part.type)}"
        if offsets[name] != offset:
            return f"whose field {inner!r} is at byte {offsets[name]}, where C puts it at {offset}"
    if dtype.itemsize != item.size:
        return f"{where} items of {dtype.itemsize} bytes, which C makes {item.size}"
    return None
