"""The kernel's view of the info buffer: its struct, and the expressions that read it."""

from collections import Counter
from itertools import accumulate, count

from cubecl._backends.cpp.preamble import Preamble
from cubecl._compiler.ir.nodes import Program
from cubecl.abi import Info, Metadata
from cubecl.types import ScalarType, usize

# "scalar" and a position of `Program.scalars`, or "len" or "rank" and one of `Program.buffers`.
_Key = tuple[str, int]


def info_layout(program: Program) -> Info:
    """The fields of a program's `info_st`, in the format of its target."""
    tensors = sum(buffer.is_tensor for buffer in program.buffers)
    metadata = Metadata(len(program.buffers), tensors, program.target.abi)
    return Info(
        [(ty, 1) for ty in _groups(program).values()], metadata, program.target.address_type
    )


def _groups(program: Program) -> dict[_Key, ScalarType]:
    """The group of each value that is packed as a scalar, in argument order.

    For `(n: usize, t: Tensor[f32])`, 0.10 has `n` among the `u32`. 0.11 has a group for `usize`,
    with `n`, `t`'s len and `t`'s rank.
    """
    has_usize_group = program.target.abi != "0.10"
    groups: dict[_Key, ScalarType] = {}
    scalars, buffers = count(), count()
    for argument in program.arguments:
        ty, buffer = argument.scalar, argument.buffer
        if buffer is None:
            is_apart = has_usize_group and ty is usize
            group = ty if is_apart else ty.resolve(program.target.address_type)
            groups["scalar", next(scalars)] = group
            continue
        position = next(buffers)
        if buffer.is_tensor and has_usize_group:
            groups["len", position] = groups["rank", position] = usize
    return groups


class InfoStruct:
    """Reads go through a reference `info`, and a pointer to the dynamic part."""

    def __init__(self, program: Program, cpp: Preamble) -> None:
        self.layout = info_layout(program)
        self._cpp = cpp
        self._is_0_10 = program.target.abi == "0.10"
        self._members: dict[ScalarType, str] = {}
        self._places: dict[_Key, tuple[ScalarType, int]] = {}
        counts: Counter[ScalarType] = Counter()
        for key, group in _groups(program).items():
            self._places[key] = group, counts[group]
            counts[group] += 1
        self._tensors_before = list(accumulate((b.is_tensor for b in program.buffers), initial=0))

    @property
    def slot_type(self) -> str:
        return self._type(usize)

    def scalar(self, position: int) -> str:
        """The scalar argument at a position of `Program.scalars`."""
        return self._packed(("scalar", position))

    def slot(self, field: str, position: int) -> str:
        """A fixed field of the buffer at a position of `Program.buffers`, such as its "len"."""
        if (field, position) in self._places:
            return self._packed((field, position))
        if field == "len" and not self._is_0_10:
            field = "buffer_len"  # An array has no other length.
        number = position if field in ("buffer_len", "len") else self._tensors_before[position]
        return f"info.static_meta[{getattr(self.layout.metadata, f'{field}_index')(number)}]"

    def definition(self, dynamic_slots: int) -> str:
        """The struct, with room for `dynamic_slots` shapes and strides at its end."""
        members = [
            f"{self._type(field.ty)} {self._member(field.ty)}[{field.padded_size}]"
            for field in self.layout.scalars
        ]
        if self.layout.sized_meta is not None:
            members.append(f"{self.slot_type} static_meta[{self.layout.sized_meta.padded_size}]")
        if dynamic_slots:
            members.append(f"{self.slot_type} dynamic_meta[{dynamic_slots}]")
        return "\n".join(["struct info_st {", *(f"    {member};" for member in members), "};"])

    def _type(self, group: ScalarType) -> str:
        return self._cpp.type(group.resolve(self.layout.address_type))

    def _packed(self, key: _Key) -> str:
        group, index = self._places[key]
        return f"info.{self._member(group)}[{index}]"

    def _member(self, group: ScalarType) -> str:
        """Upstream's name. 0.10's is after the C++ type, which another group may have taken."""
        if group not in self._members:
            name = f"scalars_{self._type(group)}"
            is_free = self._is_0_10 and name not in self._members.values()
            self._members[group] = name if is_free else f"scalars_{group.name}"
        return self._members[group]
