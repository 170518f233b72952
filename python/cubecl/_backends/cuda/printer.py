"""Prints a kernel in CUDA."""

from functools import cached_property
from typing import ClassVar

from cubecl._backends.cpp.gpu import GpuPrinter, MatrixKind
from cubecl._backends.cpp.syntax import Expr, call, string_literal
from cubecl._backends.cuda.declarations import KernelDeclarations, shared_padding
from cubecl._backends.printf import place_of, report_of
from cubecl._compiler.ir.attributes import Copy, Format, OnBarrier, PipelineStep
from cubecl._compiler.ir.nodes import Channel, Memory, Node, Program
from cubecl._compiler.ir.target import PLANE_DIM
from cubecl.types import bf16, f16, f32, i8, i32, u8, u64

_MATRIX_KINDS = {
    (factor, accumulator, mnk)
    for factor, accumulator in ((f16, f16), (f16, f32), (bf16, f32), (i8, i32), (u8, i32))
    for mnk in ((16, 16, 16), (32, 8, 16), (8, 32, 16))
}
# Items with this alignment may be copied by the bulk-copy engine.
_BULK_ALIGNMENT = 16


class CudaPrinter(GpuPrinter):
    """The info struct is a grid constant. Lanes are named by masks, and copies are asynchronous."""

    declarations = KernelDeclarations()
    builtins: ClassVar = {**GpuPrinter.builtins, "plane_dim": str(PLANE_DIM)}

    def __init__(self, program: Program, dynamic_slots: int | None = None) -> None:
        super().__init__(program, dynamic_slots)
        self._channels: dict[Channel, str] = {}

    def parameters(self) -> list[str]:
        parameters = self.buffer_parameters()
        if self.info.layout.has_dynamic_meta and self.dynamic_slots is None:
            parameters.append(f"const {self.info.slot_type}* __restrict__ dynamic_meta")
        if self.info.layout.has_info:
            parameters.append("const __grid_constant__ info_st info")
        return parameters

    def info_lines(self) -> list[str]:
        return []

    def shared_memory_size(self) -> int:
        return super().shared_memory_size() + shared_padding(self.shared_memories("shared"))

    def register(self, name: str) -> str:
        if name != "plane_lane":
            return super().register(name)
        x, y, z = self.target.cube_dim
        terms = ["threadIdx.x", f"{x} * threadIdx.y" * (y > 1), f"{x * y} * threadIdx.z" * (z > 1)]
        position = " + ".join(filter(None, terms))
        return f"({position}) % {PLANE_DIM}" if y * z > 1 else f"{position} % {PLANE_DIM}"

    op_masked_plane_reduce = GpuPrinter.op_plane_reduce
    op_masked_plane_scan = GpuPrinter.op_plane_scan
    op_masked_plane_vote = GpuPrinter.op_plane_vote
    op_masked_plane_ballot = GpuPrinter.op_plane_ballot
    op_masked_plane_elect = GpuPrinter.op_plane_elect
    op_masked_plane_shuffle = GpuPrinter.op_plane_shuffle
    op_masked_sync_plane = GpuPrinter.op_sync_plane

    def op_vote(self, node: Node, lanes: Expr, condition: Expr) -> Expr:
        return self.cpp.call("ballot", lanes, condition)

    def op_precedes(self, node: Node, *operands: Expr) -> Expr:
        return self.cpp.call(node.op.name, *operands)

    op_advance = op_precedes

    def op_fail(self, node: Node, *values: Expr) -> None:
        """Calls what CUDA's `assert` does, which names the thread and can show no values."""
        assert node.location is not None
        if values:
            self.print(report_of(node), node, values)
        message = "...".join(node.attribute(Format).texts) or node.location.text.strip()
        (file, line), function = place_of(node), string_literal(node.location.function)
        texts = string_literal(message), string_literal(file)
        self.statement(call("__assertfail", *texts, str(line), function, "1"))

    def has_matrix_instruction(self, kind: MatrixKind) -> bool:
        return kind in _MATRIX_KINDS

    # Asynchronous copies.

    def _channel(self, channel: Channel) -> str:
        if channel not in self._channels:
            name = self._channels[channel] = self.names.claim(channel.name, outermost=True)
            if channel.kind == "pipeline":
                self.cpp.sections.add("cuda_pipeline")
                self.prologue.append(f"auto {name} = cuda::make_pipeline();")
            elif channel.kind == "unit_barrier":
                self.prologue.append(f"{self.cpp.helper('UnitBarrier')} {name};")
            else:
                state = self.array(Memory(f"{name}_state", "shared", u64, length=2))
                self.prologue.append(f"{self.cpp.helper('CubeBarrier')} {name}({state});")
        return self._channels[channel]

    @cached_property
    def _cube_barriers(self) -> list[Channel]:
        resources = self.program.resources()
        return [r for r in resources if isinstance(r, Channel) and r.kind == "cube_barrier"]

    def op_return(self, node: Node) -> None:
        for barrier in self._cube_barriers:
            self.line(f"{self._channel(barrier)}.leave();")
        super().op_return(node)

    def op_copy(self, node: Node, source: Expr, destination: Expr, count: Expr) -> None:
        copy = node.attribute(Copy)
        channel = self._channel(copy.channel)
        item_size = copy.source.width * copy.source.scalar.size
        if copy.channel.kind == "cube_barrier" and item_size >= _BULK_ALIGNMENT:
            self.statement(self.cpp.call("fence_bulk_copies"))
        copying = self.cpp.call(
            "copy_together" if copy.cooperative else "copy_alone",
            f"&{self.element(copy.destination, destination, node.args[1])}",
            f"&{self.element(copy.source, source, node.args[0])}",
            count,
            channel if copy.channel.kind == "pipeline" else f"{channel}.state",
        )
        self.statement(copying)

    def op_barrier_init(self, node: Node, count: Expr, is_elected: Expr) -> None:
        channel = node.attribute(OnBarrier).channel
        arguments = (is_elected,) if channel.kind == "cube_barrier" else ()
        self.statement(call(f"{self._channel(channel)}.start", *arguments))

    def op_barrier_arrive(self, node: Node) -> None:
        self.line(f"{self._channel(node.attribute(OnBarrier).channel)}.arrive();")

    def op_barrier_wait(self, node: Node) -> None:
        self.line(f"{self._channel(node.attribute(OnBarrier).channel)}.wait();")

    def op_pipeline(self, node: Node) -> None:
        step = node.attribute(PipelineStep)
        self.line(f"{self._channel(step.channel)}.{step.step}();")
