"""Hypothesis strategies for types, signatures, strided layouts and the arguments of a launch."""

from __future__ import annotations

from typing import Any, get_args

try:
    from hypothesis import strategies as st
except ImportError as error:
    raise ImportError(
        'the strategies of cubecl.testing need Hypothesis: pip install "cubecl[testing]"'
    ) from error

import cubecl.types as ir
from cubecl._core import TensorSpec, decode_scalar
from cubecl.abi._names import address_name
from cubecl.abi._signature import (
    MAX_PARAMETERS,
    Entry,
    Signature,
    flatten,
    named_entries,
    nested_arguments,
)
from cubecl.types import AddressSpace, AddressType, ScalarType
from cubecl.types._composites import MatrixIdent, MatrixLayout, MatrixScope
from cubecl.types._opaque import AsyncGroup, BarrierLevel, ClampMode
from cubecl.types._parameters import Alias, BufferKind, BufferParameter
from cubecl.types._scalars import SCALARS, Signedness

# The most elements in a layout. Upstream takes a buffer's size in bytes, which must fit too.
_MAX_ELEMENTS = {"u32": 2**32 - 1, "u64": 2**59}

# f32 leads, so that examples shrink to it.
_ANY_SCALAR = sorted(SCALARS.values(), key=lambda ty: ty is not ir.f32)


def types(*, max_depth: int = 3) -> st.SearchStrategy[ir.Type]:
    """Types of upstream's IR, of every kind, with up to `max_depth` types around the innermost."""
    barriers = st.builds(ir.BarrierType, _choice(BarrierLevel))
    ranks = st.integers(1, 5)
    permutations = ranks.flatmap(lambda rank: st.permutations(range(rank)))
    numbers = st.sampled_from([ty for ty in _ANY_SCALAR if ty is not ir.isize])
    others: st.SearchStrategy[ir.Type] = st.one_of(
        st.builds(ir.IntegerType, st.integers(1, 128), _choice(Signedness)),
        st.builds(ir.ComplexType, st.sampled_from([ir.f32, ir.f64])),
        st.sampled_from([ir.BytesType(), ir.PoisonType(), ir.TensorMapType()]),
        barriers,
        st.builds(ir.BarrierTokenType, barriers),
        st.builds(ir.GroupTokenType, _choice(AsyncGroup)),
        st.builds(ir.TensorLayoutType, ranks, _choice(ClampMode) | st.integers(0, 2**32 - 1)),
        st.builds(lambda p, dims: ir.TensorViewType(len(p), dims, p), permutations, st.booleans()),
    )
    result = leaves = _either(numbers, others)
    for _ in range(max_depth):
        result = _either(leaves, _wrapped(result))
    return result


def _wrapped(inner: st.SearchStrategy[ir.Type]) -> st.SearchStrategy[ir.Type]:
    spaces = st.sampled_from([AddressSpace.SHARED, AddressSpace.LOCAL]) | st.builds(
        AddressSpace, st.just("global"), st.integers(0, 31)
    )
    sides = st.sampled_from([8, 16, 32])
    return st.one_of(
        st.builds(ir.VectorType, inner, st.integers(1, 16)),
        st.builds(ir.ArrayType, inner, st.integers(0, 256)),
        st.builds(ir.AtomicType, inner),
        st.builds(ir.PointerType, inner, spaces),
        st.builds(ir.RuntimeArrayType, inner),
        st.builds(ir.SliceType, inner),
        st.builds(ir.CheckedPtrType, inner),
        st.builds(
            ir.MatrixType,
            _choice(MatrixIdent),
            st.tuples(sides, sides, sides),
            inner,
            _choice(MatrixLayout),
            _choice(MatrixScope),
        ),
    )


def signatures(*, min_size: int = 0, max_size: int = 8) -> st.SearchStrategy[list[Entry]]:
    """Signatures for a `Packer`: every scalar type, arrays, tensors, tensor maps and aliases."""
    if not 0 <= min_size <= max_size <= MAX_PARAMETERS:
        raise ValueError(
            f"expected 0 <= min_size <= max_size <= {MAX_PARAMETERS}, got {min_size} and {max_size}"
        )
    scalars = st.sampled_from(_ANY_SCALAR)
    elements = st.sampled_from([ty for ty in _ANY_SCALAR if ty not in (ir.usize, ir.isize)])
    items = st.one_of(
        elements,
        st.builds(ir.VectorType, elements, st.sampled_from([2, 4, 8, 16])),
        st.builds(ir.AtomicType, st.sampled_from([ir.u32, ir.i32, ir.f32, ir.u64])),
    )
    entries = st.one_of(
        scalars,
        *(st.builds(BufferParameter, st.just(kind), items) for kind in get_args(BufferKind)),
        st.builds(Alias, st.integers(0, max_size)),
    )
    return st.lists(entries, min_size=min_size, max_size=max_size).map(_aim_aliases)


def _aim_aliases(entries: list[Entry]) -> list[Entry]:
    """Points each alias at an earlier array or tensor. With none to reuse, it becomes one."""
    signature: list[Entry] = []
    targets: list[int] = []
    for position, entry in enumerate(entries):
        if isinstance(entry, Alias):
            if targets:
                entry = Alias(targets[entry.position % len(targets)])
            else:
                entry = BufferParameter("tensor", ir.f32)
        if isinstance(entry, BufferParameter) and entry.kind != "tensor_map":
            targets.append(position)
        signature.append(entry)
    return signature


def layouts(
    *, max_rank: int = 5, vector_size: int = 1, address_type: AddressType = AddressType.U32
) -> st.SearchStrategy[TensorSpec]:
    """Strided layouts: contiguous, permuted, sliced, broadcast, empty and of rank 0.

    Some have slack at the end of the buffer, and some are as large as the address type allows.
    With a `vector_size` above 1, the last axis is contiguous and holds whole vectors.
    """
    if vector_size < 1 or not int(vector_size > 1) <= max_rank <= 64:
        raise ValueError(f"no layout has rank up to {max_rank} and vectors of {vector_size}")
    return _layout(max_rank, vector_size, _MAX_ELEMENTS[address_name(address_type)])


@st.composite
def _layout(draw: st.DrawFn, max_rank: int, width: int, limit: int) -> TensorSpec:
    rank = draw(st.integers(int(width > 1), max_rank))
    shape, strides = [0] * rank, [0] * rank
    # Axes are laid out from the innermost. `size` bounds the length and the span so far.
    size, stride, free = width, width, list(reversed(range(rank)))
    if width > 1:
        shape[-1], strides[-1] = width * draw(_extents(limit // width)), 1
        size = stride = max(shape[free.pop(0)], width)
    for axis in draw(st.permutations(free)):
        step = min(draw(st.sampled_from([1, 1, 1, 2, 3, 0])), limit // size)
        size *= max(step, 1)
        shape[axis], strides[axis] = draw(_extents(limit // size)), stride * step
        size *= max(shape[axis], 1)
        stride *= max(shape[axis] * step, 1)
    span = TensorSpec(shape, strides).buffer_len
    return TensorSpec(shape, strides, span + draw(_slack(span, width, limit)))


@st.composite
def _flat_layout(draw: st.DrawFn, width: int, limit: int) -> TensorSpec:
    length = width * draw(_extents(limit // width))
    return TensorSpec(length, buffer_len=length + draw(_slack(length, width, limit)))


def _extents(largest: int) -> st.SearchStrategy[int]:
    """Mostly small, as real axes are; now and then empty, or anything up to `largest`."""
    usual = st.integers(1, min(7, largest))
    choices = [usual] * 9 + [st.just(0), st.integers(1, largest), st.just(largest)]
    return _either(*choices)


def _slack(span: int, width: int, limit: int) -> st.SearchStrategy[int]:
    return _either(st.just(0), st.integers(0, min(64, (limit - span) // width))).map(width.__mul__)


def arguments(
    signature: Signature, *, address_type: AddressType = AddressType.U32
) -> st.SearchStrategy[tuple[Any, ...]]:
    """Whole launches: tuples that `Packer(signature, abi, address_type).pack` accepts.

    Scalars cover the whole of their type, with its infinities and NaN. Each buffer is a
    `TensorSpec`, and an alias gets that of its target.
    """
    entries = named_entries(signature)
    parameters = flatten(entries)
    limit = _MAX_ELEMENTS[address_name(address_type)]
    parts: list[st.SearchStrategy[Any]] = []
    for parameter in parameters:
        if parameter.target is not None:
            parts.append(st.none())
        elif parameter.kind == "scalar":
            parts.append(_values(ScalarType(parameter.scalar).resolve(address_type)))
        elif parameter.kind == "array":
            parts.append(_flat_layout(parameter.width, limit))
        else:
            parts.append(layouts(vector_size=parameter.width, address_type=address_type))
    sources = [i if p.target is None else p.target for i, p in enumerate(parameters)]
    return st.tuples(*parts).map(lambda it: nested_arguments(entries, (it[at] for at in sources)))


def _values(ty: ScalarType) -> st.SearchStrategy[Any]:
    if ty is ir.bool_:
        return st.booleans()
    if ty.is_integer:
        least = -(1 << (ty.size_bits - 1)) if ty.is_signed else 0
        return st.integers(least, least + (1 << ty.size_bits) - 1)
    if ty.size >= 4:
        return st.floats(width=64 if ty is ir.f64 else 32)
    return st.integers(0, (1 << ty.size_bits) - 1).map(lambda bits: decode_scalar(ty.name, bits))


def _choice(literal: Any) -> st.SearchStrategy[Any]:
    return st.sampled_from(get_args(literal))


def _either(*choices: st.SearchStrategy[Any]) -> st.SearchStrategy[Any]:
    """Like `one_of`, which would drop repeats and flatten nested choices, and so lose weights."""
    return st.sampled_from(choices).flatmap(lambda choice: choice)
