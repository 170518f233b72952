import pickle
from typing import TypeVar

import numpy as np
import pytest

from cubecl import (
    AddressType,
    Array,
    Atomic,
    CompileError,
    Comptime,
    Tensor,
    Vector,
    cube,
    f32,
    i16,
    u32,
    usize,
)
from cubecl.abi import Packer

T, U = TypeVar("T"), TypeVar("U")


@cube
def plain(a: Array[f32], tile: Comptime[int], x: Tensor[Vector[f32, 2]], *, n: usize):
    pass


@cube(address_type=AddressType.U64)
def generic(s: T, x: Tensor[Vector[T, 1]], counts: Array[Atomic[U]], flag: Comptime[bool] = True):
    pass


@pytest.mark.parametrize("kernel", [plain, plain.specialize(tile=4)])
@pytest.mark.parametrize("abi", ["0.7", "0.11"])
def test_a_kernel_packs_as_its_parameters_but_the_comptime_ones(kernel, abi):
    written = Packer({"a": Array[f32], "x": Tensor[Vector[f32, 2]], "n": usize}, abi)
    a, x = np.zeros(3, np.float32), np.zeros((3, 4), np.float32)
    assert repr(Packer(kernel, abi)) == repr(written)
    assert Packer(kernel, abi).pack(a, x, n=7) == written.pack(a, x, 7)


def test_type_variables_are_replaced_and_the_address_type_is_the_kernels():
    kernel = generic.specialize(T=i16, U=u32)
    signature = {"s": i16, "x": Tensor[Vector[i16, 1]], "counts": Array[Atomic[u32]]}
    assert repr(Packer(kernel)) == repr(Packer(signature, "0.10", AddressType.U64))
    assert repr(Packer(kernel, "0.10", AddressType.U32)) == repr(Packer(signature))


def test_the_pickle_holds_the_signature_and_not_the_kernel():
    @cube(address_type=AddressType.U64)
    def local(x: Array[f32]):
        pass

    assert repr(pickle.loads(pickle.dumps(Packer(local)))) == repr(Packer(local))


def test_unbound_type_variables_are_named():
    with pytest.raises(TypeError, match=r"depends on T, U: pass generic.specialize\(T=f32, U=f32"):
        Packer(generic)
    with pytest.raises(TypeError, match=r"depends on U: pass generic.specialize\(U=f32\)"):
        Packer(generic.specialize(T=f32))


def test_a_function_that_cannot_be_launched_has_no_signature():
    @cube
    def helper(x):
        return x

    with pytest.raises(CompileError, match="'x' needs an annotation"):
        Packer(helper)
    with pytest.raises(TypeError, match="or a @cube kernel, not <function"):
        Packer(helper.__wrapped__)
