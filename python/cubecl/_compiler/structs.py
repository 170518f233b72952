"""The former place of `cubecl.types._structs`."""

from cubecl.types._structs import (
    Field,
    Layout,
    field_names,
    field_type,
    field_types,
    is_struct,
    layout,
)

__all__ = ["Field", "Layout", "field_names", "field_type", "field_types", "is_struct", "layout"]
