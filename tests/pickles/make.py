"""Writes the pickles of the `cubecl` that is on the path, for later releases to open.

    PYTHONPATH=OLD_CHECKOUT/python python tests/pickles/make.py tests/pickles/COMMIT.pickle

A file that has been written is never written again.
"""

import pickle
import sys
from operator import attrgetter

import cubecl
import cubecl.cmma
import cubecl.math
from cubecl import AddressType, Alias, Array, Atomic, Comptime, Tensor, TensorMap, Vector, abi, cube
from cubecl import types as t
from cubecl.types import f32, i32, u32

SIGNATURE = {"a": Array[f32], "x": Tensor[Vector[f32, 2]], "n": u32, "s": f32}
LAUNCH = (abi.TensorSpec(8, buffer_len=10), abi.TensorSpec((3, 4)), 9, 1.5)


@cube
def scale(x: Tensor[f32], by: f32):
    x[0, cubecl.UNIT_POS] *= by


def values():
    """Those that compare equal to one that is made in the same way."""
    scalars = "bool_ i8 i16 i32 i64 isize u8 u16 u32 u64 usize e4m3 e5m2 bf16 f16 f32 f64"
    return [
        *(getattr(t, name) for name in scalars.split()),
        t.IntegerType(7, "signed"),
        t.ComplexType(f32),
        t.VectorType(f32, 3),
        t.ArrayType(f32, 3),
        t.AtomicType(f32),
        t.SliceType(f32),
        t.RuntimeArrayType(f32),
        t.CheckedPtrType(f32),
        t.PointerType(f32, t.AddressSpace.SHARED),
        t.PointerType(f32, t.AddressSpace("global", 0)),
        t.MatrixType("A", [8, 16, 4], f32),
        t.BarrierTokenType(t.BarrierType("Cube")),
        t.TensorLayoutType(2, 7),
        t.TensorViewType(2, True, [1, 0]),
        t.TensorMapType(),
        t.BytesType(),
        t.PoisonType(),
        AddressType.U64,
        Array[Atomic[i32]],
        Tensor[f32],
        TensorMap[Vector[f32, 2]],
        Comptime[int],
        Alias(1),
        abi.TensorSpec((2, 3), (12, 1), 20),
        abi.Packer(SIGNATURE).info,
        abi.Packer(SIGNATURE).pack(*LAUNCH),
    ]


# What a kernel calls or reads, by its path from `cubecl`.
BUILTINS = [
    *("ABSOLUTE_POS", "sync_cube", "plane_sum", "local_array", "unroll", "Barrier", "Pipeline"),
    *("math.rsqrt", "math.fma", "cmma.Matrix", "cmma.execute"),
    *("cmma.MatrixIdent.A", "cmma.MatrixLayout.RowMajor"),
]


def contents():
    """Packers and sources come with plain copies of what they must still give."""
    packers = [
        abi.Packer(SIGNATURE, version, width)
        for version, width in [
            *((version, AddressType.U32) for version in ("0.7", "0.9", "0.10", "0.11")),
            ("0.11", AddressType.U64),
        ]
    ]
    source = scale.emit("cuda", 64)
    return {
        "values": values(),
        "builtins": {path: attrgetter(path)(cubecl) for path in BUILTINS},
        "packers": [(packer, bytes(packer.pack(*LAUNCH))) for packer in packers],
        "source": (source, str(source), source.name, source.shared_memory_size),
    }


if __name__ == "__main__":
    with open(sys.argv[1], "xb") as file:
        pickle.dump(contents(), file)
