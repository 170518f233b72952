"""The kernel's view of the info buffer: its struct, and the expressions that read it."""

from collections import Counter
from itertools import accumulate

from cubecl._backends.cpp.preamble import Preamble
from cubecl._compiler.ir.nodes import Program
from cubecl.abi import Info, Metadata
from cubecl.types import ScalarType


class InfoStruct:
    """Format 0.10. Reads go through a reference `info`, and a pointer to the dynamic part."""

    def __init__(self, program: Program, cpp: Preamble) -> None:
        address_type = program.target.address_type
        self._cpp = cpp
        self._slot_type = address_type.unsigned_type
        self._members: dict[ScalarType, str] = {}
        self._places: list[tuple[ScalarType, int]] = []
        counts: Counter[ScalarType] = Counter()
        for scalar in program.scalars:
            group = scalar.packed_as.resolve(address_type)
            self._places.append((group, counts[group]))
            counts[group] += 1
        self._tensors_before = list(accumulate((b.is_tensor for b in program.buffers), initial=0))
        self._metadata = Metadata(len(program.buffers), self._tensors_before[-1])
        self.layout = Info(list(counts.items()), self._metadata, address_type)

    @property
    def slot_type(self) -> str:
        return self._cpp.type(self._slot_type)

    def scalar(self, position: int) -> str:
        """The scalar argument at a position of `Program.scalars`."""
        group, index = self._places[position]
        return f"info.{self._member(group)}[{index}]"

    def slot(self, field: str, position: int) -> str:
        """A static slot of the buffer at a position of `Program.buffers`, such as its "len"."""
        number = position if field in ("buffer_len", "len") else self._tensors_before[position]
        return f"info.static_meta[{getattr(self._metadata, f'{field}_index')(number)}]"

    def definition(self, dynamic_slots: int) -> str:
        """The struct, with room for `dynamic_slots` shapes and strides at its end."""
        members = [
            f"{self._cpp.type(field.ty)} {self._member(field.ty)}[{field.padded_size}]"
            for field in self.layout.scalars
        ]
        if self.layout.sized_meta is not None:
            members.append(f"{self.slot_type} static_meta[{self.layout.sized_meta.padded_size}]")
        if dynamic_slots:
            members.append(f"{self.slot_type} dynamic_meta[{dynamic_slots}]")
        return "\n".join(["struct info_st {", *(f"    {member};" for member in members), "};"])

    def _member(self, group: ScalarType) -> str:
        """Upstream's name, after the C++ type, unless a group of the same C++ type has it."""
        if group not in self._members:
            name = f"scalars_{self._cpp.type(group)}"
            is_taken = name in self._members.values()
            self._members[group] = f"scalars_{group.name}" if is_taken else name
        return self._members[group]
