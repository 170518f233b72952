"""Requests for the oracle crate. They are plain JSON, so that any of them can be frozen."""

import functools
import math
import struct

import ml_dtypes
from hypothesis import strategies as st

from cubecl.types import AddressType, ScalarType
from cubecl.types._scalars import SCALARS
from tests.support.upstream import SINCE_0_11, dtype_of, number_of, scalars_of

RELEASES = ["0.6", "0.7", "0.9", "0.10", "0.11", "0.12"]
SIZED = [name for name in SCALARS if name not in ("usize", "isize")]
INTEGERS = [name for name in SIZED if ScalarType(name).is_integer]
ADDRESS_TYPES = st.sampled_from(["u32", "u64"])


def _address_types(release):
    return st.just("u32") if release in ("0.6", "0.7") else ADDRESS_TYPES


def _of_release(release, names):
    """0.6 has no packed type."""
    return tuple(name for name in names if (release, name) != ("0.6", "e2m1x2"))


@functools.cache
def _counts(limit):
    """Mostly small, and now and then anything up to the limit."""
    small = st.integers(0, min(limit, 9))
    return st.one_of(small, st.integers(0, limit), st.just(limit))


@functools.cache
def _scalars(address_type, names):
    """Scalars as raw bytes. None is NaN, whose payload a Python float does not carry."""

    def scalar(name, bits):
        ty = ScalarType(name).resolve(AddressType(address_type))
        used = {"bool": 1, "e2m1": 4, "e2m1x2": 4, "e2m3": 6, "e3m2": 6}.get(name, 8 * ty.size)
        bits %= 1 << used
        data = (bits * 0x11 if name == "e2m1x2" else bits).to_bytes(ty.size, "little")
        return {
            "type": name,
            "hex": (bytes(ty.size) if math.isnan(number_of(ty, data)) else data).hex(),
        }

    return st.builds(
        scalar, st.sampled_from(names), st.binary(min_size=8, max_size=8).map(int.from_bytes)
    )


@st.composite
def builder_cases(draw, release):
    """What the builders take: lengths, shapes and strides that need not agree with one another."""
    address_type = draw(_address_types(release))
    slots = _counts(2 ** AddressType(address_type).size_bits - 1)
    names = _of_release(release, [*SIZED, "usize"] if release in SINCE_0_11 else SIZED)
    buffers = []
    for rank in draw(st.lists(st.none() | st.integers(0, 6), max_size=6)):
        buffers.append({"kind": "array", "buffer_len": draw(slots), "len": draw(slots)})
        if rank is not None:
            axes = st.lists(slots, min_size=rank, max_size=rank)
            buffers[-1].update(kind="tensor", shape=draw(axes), strides=draw(axes))
    scalars = draw(st.lists(_scalars(address_type, names), max_size=12))
    return {"abi": release, "address_type": address_type, "scalars": scalars, "buffers": buffers}


def _memory(draw, kind, scalar, width, limit):
    """A buffer argument whose length and span stay within `limit` scalars."""
    is_numpy = scalar != "e2m1x2" and draw(st.booleans())
    limit = (4096 if is_numpy else limit) // width
    shape, room = [], limit
    for _ in range(draw(st.integers(width > 1 or kind == "tensor_map", 5))):
        shape.append(min(draw(_counts(limit)), room))
        room //= max(shape[-1], 1)

    if kind == "array":
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    else:
        strides, room = [], limit - 1
        for extent in reversed(shape):
            if width > 1 and not strides:
                strides.append(1)
            else:
                strides.insert(0, min(draw(_counts(limit)), room // max(extent - 1, 1)))
            room -= max(extent - 1, 0) * strides[0]
    span = all(shape) * (1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True)))
    if not is_numpy:
        span = min(span + draw(_counts(limit)), limit)

    # So far everything counted vectors.
    if width > 1:
        shape[-1] *= width
        strides[:-1] = [stride * width for stride in strides[:-1]]
    return {
        "kind": kind,
        "scalar": scalar,
        "scalar_size": ScalarType(scalar).size,
        "width": width,
        "span": span * width,
        "shape": shape,
        "strides": strides,
        # NumPy replaces the strides of an empty array that has no memory.
        "numpy": is_numpy and span > 0,
    }


_ROLES = st.lists(
    st.sampled_from(
        ["scalar", "scalar", "scalar", "array", "tensor", "tensor", "tensor_map", "alias"]
    ),
    max_size=10,
)
_ITEMS = st.tuples(st.sampled_from(SIZED), st.sampled_from([1, 1, 2, 4, 8]))


@st.composite
def launches(draw, release):
    """The arguments of a launch: scalars, arrays, strided tensors, tensor maps and aliases."""
    address_type = draw(_address_types(release))
    # A packer refuses more elements than any memory could hold.
    limit = 2**32 - 1 if address_type == "u32" else 2**60 - 1
    arguments, buffers = [], []
    for role in draw(_ROLES):
        if role == "scalar":
            arguments.append(draw(_scalars(address_type, _of_release(release, SCALARS))))
        elif role != "alias":
            buffers.append(len(arguments))
            arguments.append(_memory(draw, role, *draw(_ITEMS), limit))
        elif targets := [p for p in buffers if arguments[p]["kind"] != "tensor_map"]:
            position = draw(st.sampled_from(targets))
            target = arguments[position]
            memory = _memory(draw, target["kind"], target["scalar"], target["width"], limit)
            arguments.append({**memory, "position": position, "alias": buffers.index(position)})
    return {"abi": release, "address_type": address_type, "arguments": arguments}


def builder_case_of(launch):
    """What upstream's launcher hands to its builders, but for the scalars that 0.11 adds."""
    buffers = []
    for argument in launch["arguments"]:
        if "kind" in argument and "alias" not in argument:
            width, shape = argument["width"], argument["shape"]
            lengths = {"buffer_len": argument["span"] // width, "len": math.prod(shape) // width}
            buffers.append({"kind": "array", **lengths})
            if argument["kind"] != "array":
                buffers[-1].update(kind="tensor", shape=shape, strides=argument["strides"])
    scalars = scalars_of(launch)
    return {
        "abi": launch["abi"],
        "address_type": launch["address_type"],
        "scalars": scalars,
        "buffers": buffers,
    }


def _node(name, *arguments):
    return st.tuples(*arguments).map(lambda drawn: {name: list(drawn)})


def _named(names):
    return st.sampled_from(names.split())


_SMALL = st.integers(0, 9)
_BARRIERS = _node("Barrier", _named("Unit Cube"))
_CLAMP_MODES = _named("Undefined ClampToEdge Repeat RepeatMirrored") | st.fixed_dictionaries(
    {"Constant": _counts(2**32 - 1)}
)
_SPACES = _named("Shared Local") | st.fixed_dictionaries({"Global": _counts(2**64 - 1)})
_LEAVES_0_11 = st.one_of(
    _node("Integer", st.integers(1, 130), _named("signed unsigned signless")),
    _node("Complex", _node("Scalar", _named("f32 f64"))),
    _BARRIERS,
    _node("BarrierToken", _BARRIERS),
    _node("TensorLayout", _SMALL, _CLAMP_MODES),
    _node("TensorView", _SMALL, st.booleans(), st.lists(_SMALL, max_size=4)),
    *map(_node, ["TensorMap", "Bytes", "Poison"]),
)
_LEAVES = {
    "0.11": _LEAVES_0_11,
    "0.12": _LEAVES_0_11 | _node("GroupToken", _named("Warpgroup BulkCopy")),
}
_WRAPPERS = {
    "Vector": (None, st.integers(1, 9)),
    "Atomic": (None,),
    "Pointer": (None, _SPACES),
    "Array": (None, _SMALL),
    "RuntimeArray": (None,),
    "Slice": (None,),
    "CheckedPtr": (None,),
    "Matrix": (
        _named("A B Accumulator"),
        st.lists(st.integers(0, 64), min_size=3, max_size=3),
        None,
        _named("ColMajor RowMajor Undefined"),
        _named("Plane Cube"),
    ),
}


@st.composite
def type_questions(draw, release):
    scalars = _node("Scalar", st.sampled_from([*SIZED, "usize"]))
    tree = draw(scalars if draw(st.booleans()) else _LEAVES[release])
    for name in draw(st.lists(st.sampled_from(list(_WRAPPERS)), max_size=5)):
        tree = {name: [tree if part is None else draw(part) for part in _WRAPPERS[name]]}
    return {"abi": release, "address_type": draw(ADDRESS_TYPES), "type": tree}


def numbers_of(dialect):
    """The scalars of a dialect that are not narrower than 16 bits, and the 8-bit integers."""
    floats = ["f16", "bf16", "flex32", "f32", "tf32", *["f64"] * (dialect != "metal")]
    return [*INTEGERS, *floats, "bool"]


def items(dialect, scalars, widths, atomics=True):
    def item(scalar, width, atomic):
        return {"scalar": scalar, "width": width, "atomic": atomic}

    plain = st.builds(item, st.sampled_from(scalars), st.sampled_from(widths), st.just(False))
    words = _named("i32 u32 u64 f32" if dialect == "metal" else "i32 u32 i64 u64 f32 f64")
    return plain | st.builds(item, words, st.just(1), st.just(True)) if atomics else plain


def _floats(name):
    """Floats as the crate reads them: the name of their own type, and the bits of a double."""
    if ScalarType(name).size == 2:
        values = st.binary(min_size=2, max_size=2).map(
            functools.partial(number_of, ScalarType(name))
        )
    else:
        values = st.floats(width=ScalarType(name).size_bits)
    return values.map(lambda value: tagged(name, math.nan if math.isnan(value) else value))


def tagged(name, value):
    return [name, struct.unpack("Q", struct.pack("d", value))[0]]


def _constants(name, dialect):
    """Values for a constant array: of its own type, and of others that it casts."""
    ty = ScalarType(name)
    others = st.integers(0, 100) | (st.nothing() if name in ("f16", "bf16") else st.booleans())
    if ty.is_float:
        return _floats(name) | others
    if dialect != "metal":
        others |= st.floats(0, 100).map(functools.partial(tagged, "f64"))
    if name == "bool":
        return others
    limits = ml_dtypes.iinfo(dtype_of(ty))
    return st.integers(limits.min, limits.max) | st.sampled_from([limits.min, limits.max]) | others


@st.composite
def bodies(draw):
    dialect = draw(_named("cuda hip metal"))
    # 0.6.0 has no size for a lone e2m1, and no constant of a float narrower than 16 bits.
    stored = (
        [name for name in SIZED if name != "e2m1"] if dialect == "cuda" else numbers_of(dialect)
    )
    widths = [1, 1, 2, 3, 4, 8]

    def entries(**fields):
        entry = st.fixed_dictionaries({"index": st.integers(0, 30), **fields})
        return draw(st.lists(entry, max_size=5, unique_by=lambda it: it["index"]))

    array = {"item": items(dialect, stored, widths), "length": st.integers(0, 300)}
    request = {
        "dialect": dialect,
        "shared_memories": entries(**array, align=st.none() | st.sampled_from([1, 4, 12, 16, 128])),
        "pipelines": [],
        "barriers": [],
        "const_arrays": entries(item=items(dialect, numbers_of(dialect), widths, atomics=False)),
        "local_arrays": entries(**array),
    }
    for entry in request["const_arrays"]:
        count = entry["item"]["width"] * draw(st.integers(1, 3))
        values = _constants(entry["item"]["scalar"], dialect)
        entry["values"] = draw(st.lists(values, min_size=count, max_size=count))
    # Upstream prints CUDA's pipelines and barriers in the other dialects too, where none compiles.
    if dialect == "cuda":
        request["pipelines"] = [entry["index"] for entry in entries()]
        request["barriers"] = entries(
            level=_named("Unit CubeCoop CubeManual"),
            elected_unit=st.integers(0, 1023),
            fence=st.booleans(),
        )
    return request


@st.composite
def signatures(draw, dialect, release):
    """The parameters of a kernel, of the types that our kernels take in a dialect."""
    names = numbers_of(dialect) + ["e4m3", "e5m2"] * (dialect in ("cuda", "cpu"))
    if release == "0.11" and dialect in ("hip", "metal"):
        names.remove("tf32")  # which 0.11 refuses there
    scalar = {
        "kind": st.just("scalar"),
        "item": items(dialect, [*names, "usize", "isize"], [1], atomics=False),
    }
    buffer = {
        "kind": _named("array tensor"),
        "item": items(dialect, names, [1, 1, 2, 4, 8]),
        "written": st.booleans(),
    }
    if dialect == "metal":  # which can declare a 64-bit atomic, but cannot add to one
        buffer["item"] = buffer["item"].filter(
            lambda it: (it["scalar"], it["atomic"]) != ("u64", True)
        )
    parameter = st.fixed_dictionaries(scalar) | st.fixed_dictionaries(buffer)
    return {
        "name": "generated",
        "abi": release,
        "dialect": dialect,
        "address_type": draw(ADDRESS_TYPES),
        "cube_dim": draw(st.lists(st.integers(1, 8), min_size=3, max_size=3)),
        "parameters": draw(st.lists(parameter, max_size=10)),
    }
