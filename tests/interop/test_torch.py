"""Real torch tensors, through the C exchange API and, as in older releases, `__dlpack__`."""

import mmap
import subprocess
import sys
import warnings
from typing import NamedTuple, TypeVar

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

from cubecl import ABSOLUTE_POS, Array, Tensor, Vector, complex64, cube, dtype_of, f32, sanitize, u8
from cubecl.abi import Packer
from cubecl.cuda import RawKernel
from tests.support.dlpack import Producer
from tests.support.probe import Probe


@cube
def double(x: Array[f32], y: Array[f32]):
    y[ABSOLUTE_POS] = 2.0 * x[ABSOLUTE_POS]


class WithoutExchange(torch.Tensor):
    __dlpack_c_exchange_api__ = None


@pytest.fixture(params=["exchange", "__dlpack__"])
def passed(request):
    """Makes a tensor arrive one way or the other, with its memory and its version counter."""
    return lambda x: x if request.param == "exchange" else x.as_subclass(WithoutExchange)


def test_a_kernel_writes_in_place(passed):
    y = torch.zeros(6)
    double.launch(1, 4, np.arange(4, dtype=np.float32), passed(y[1:5]))
    double.launch(1, 4, passed(y), passed(y))
    assert y.tolist() == [0, 0, 4, 8, 6, 0]


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[1:, ::2],
        lambda x: x[2, 3],
        lambda x: x[1].expand(3, 6),
    ],
)
def test_views_pack_as_numpys_do(passed, view):
    x, packer, probe = view(torch.zeros(4, 6)), Packer([Tensor[f32]]), Probe("x: tensor f32")
    expected = bytes(packer.pack(x.numpy()))
    assert bytes(packer.pack(passed(x))) == probe.info(len(expected), passed(x)) == expected
    assert probe.chunks[0].addresses == [x.data_ptr()]


@pytest.mark.parametrize(
    ("dtype", "scalar"),
    [
        (torch.bool, "bool"),
        (torch.int64, "i64"),
        (torch.uint8, "u8"),
        (torch.float16, "f16"),
        (torch.bfloat16, "bf16"),
        (torch.float64, "f64"),
        (torch.float8_e4m3fn, "e4m3"),
        (torch.float8_e5m2, "e5m2"),
    ],
)
def test_dtypes(passed, dtype, scalar):
    probe = Probe("x: array T")
    probe.run(1, 1, passed(torch.zeros(2, dtype=dtype)))
    assert probe.variants[0].type_vars == (scalar,)


def test_an_empty_tensor_has_no_data(passed):
    empty = torch.empty(0, 3)
    assert empty.data_ptr() == 0
    assert Probe("x: array f32", writes="x").info(8, passed(empty)) == bytes(8)


def test_a_tensor_that_requires_grad_is_written_only_while_nothing_records(passed):
    weight, y = passed(torch.nn.Parameter(torch.ones(2))), torch.zeros(2)
    double.launch(1, 2, weight, y)
    with pytest.raises(ValueError, match=r"'y': .* requires grad.* torch.no_grad\(\)"):
        double.launch(1, 2, y, weight)
    assert weight.tolist() == [1, 1]
    with torch.no_grad():
        double.launch(1, 2, y, weight)
    assert weight.tolist() == [4, 4]


def test_overwriting_a_saved_tensor_fails_the_backward_pass(passed):
    weight, x = torch.ones(2, requires_grad=True), torch.full((2,), 3.0)
    loss = (weight * x).sum()
    double.launch(1, 2, passed(x), torch.zeros(2))
    double.launch(0, 2, torch.zeros(2), passed(x))
    loss.backward(retain_graph=True)
    assert weight.grad.tolist() == [3, 3]
    double.launch(1, 1, torch.zeros(1), passed(x[1:]))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode(passed):
    with torch.inference_mode():
        x = passed(torch.ones(2))
        double.launch(1, 2, x, x)
    assert x.tolist() == [2, 2]


def freed():
    x = torch.ones(2)
    x.untyped_storage().resize_(0)
    return x


COMPLEX = torch.tensor([1 + 2j])
T = TypeVar("T")


class Tagged(NamedTuple):
    tag: u8
    value: complex64


@cube
def untag(items: Array[Tagged], by: Vector[f32, 2], out: Tensor[T]):
    out[ABSOLUTE_POS] += items[ABSOLUTE_POS].value * complex(by[0], by[1])


def test_structs_complex_numbers_and_vectors(passed):
    kernel = untag.specialize(T=torch.complex64)
    items = np.array([(7, 1 + 2j), (8, 3j)], dtype_of(Tagged))
    items = torch.from_numpy(items[:, None].view(np.uint8))
    out, by = torch.ones(4, dtype=torch.complex64), torch.tensor([0.0, 1.0])
    kernel.launch(1, 2, passed(items), by, passed(out[::2]))
    assert out.tolist() == [-1 + 1j, 1, -2, 1]
    with pytest.raises(ValueError, match=r"'out': .* a conjugate view; pass x.resolve_conj\(\)"):
        kernel.launch(1, 2, items, by, passed(out.conj()))
    items = items.clone()
    items.untyped_storage().resize_(20)
    with (
        sanitize(),
        pytest.raises(ValueError, match="needs 24 bytes of a storage that was resized"),
    ):
        kernel.launch(1, 2, passed(items), by, out)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: COMPLEX.conj().imag, ValueError, r"a negated view; pass x.resolve_neg\(\)"),
        (lambda: COMPLEX, TypeError, "got one of complex64"),
        (lambda: torch.zeros(2, dtype=torch.int64), TypeError, "of float32 .* got one of int64"),
        (lambda: torch.zeros(2, 2).T, ValueError, r"C-contiguous.* x.contiguous\(\)"),
        (lambda: torch.zeros(2, device="meta"), ValueError, "could not share its memory"),
        (freed, ValueError, "got a null pointer"),
    ],
)
def test_refused(passed, make, error, message):
    x = passed(make())
    references = sys.getrefcount(x)
    with pytest.raises(error, match=f"^double: argument 'x': .*{message}"):
        double.launch(1, 1, x, torch.zeros(2))
    assert sys.getrefcount(x) == references


def test_a_fake_view_is_refused_by_a_launch_and_described_by_a_packer():
    packer = Packer([Array[f32]])
    with warnings.catch_warnings(), FakeTensorMode():
        warnings.simplefilter("ignore")  # torch's own, about the pointer of a fake tensor.
        view = torch.ones(1 << 20)[1 << 19 :]
        with pytest.raises(ValueError, match=r"'x': .* storage that has none, as under FakeTensor"):
            double.launch(1, 1, view, view)
        assert bytes(packer.pack(view)) == bytes(packer.pack(np.ones(1 << 19, np.float32)))


@pytest.mark.parametrize(
    ("view", "bytes_needed"),
    [
        (lambda x: x, 96),
        (lambda x: x[1], 48),
        (lambda x: x[2, 3], 64),
        (lambda x: x[:3, 1::2].T, 72),
        (lambda x: x[1, :2].expand(100, 2), 32),
    ],
)
def test_a_view_must_lie_within_its_storage(passed, view, bytes_needed):
    x, probe = passed(view(torch.zeros(4, 6))), Probe("x: tensor f32")
    x.untyped_storage().resize_(bytes_needed)
    with sanitize():
        assert probe.run(1, 1, x)[0].addresses == [x.data_ptr()]
        x.untyped_storage().resize_(bytes_needed - 1)
        with pytest.raises(ValueError, match=f"'x': .* needs {bytes_needed} bytes of a storage"):
            probe.run(1, 1, x)
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match=r"'x': expected an? \w+ that has memory"):
        probe.run(1, 1, x)


def test_an_empty_view_needs_no_storage(passed):
    x = passed(torch.zeros(8)[4:4])
    x.untyped_storage().resize_(0)
    assert Probe("x: array f32").info(8, x) == bytes(8)


def test_a_hook_that_frees_the_storage_of_an_earlier_view(passed):
    x = passed(torch.zeros(8)[4:])

    class Freeing(Producer):
        def __dlpack__(self, **options):
            x.untyped_storage().resize_(0)
            return super().__dlpack__(**options)

    with pytest.raises(ValueError, match=r"'x': .* storage that (has none|was resized to 0)"):
        Probe("x: array f32", "y: array f32").run(1, 1, x, Freeing(None, (0,)))


def test_a_raw_kernel_checks_the_storage_too(passed):
    x = passed(torch.zeros(8)[4:])
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match=r"'x': .* storage that has none"):
        RawKernel("", "k", {"x": Array[f32]}).launch(1, 1, x)


def test_a_sparse_tensor_is_refused():
    with pytest.raises(ValueError, match="'x': its library could not share its memory"):
        double.launch(1, 1, torch.ones(2).to_sparse(), torch.zeros(2))


def test_a_hook_that_moves_an_earlier_tensor():
    x = torch.zeros(2)

    class Moving(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            x.resize_(len(x) + 10_000)
            return super().__torch_function__(function, types, args, kwargs)

    probe = Probe("x: array f32", "y: array f32")
    info = probe.info(4, x, torch.zeros(2).as_subclass(Moving))
    assert len(x) > 2
    assert (info, probe.chunks[0].addresses[0]) == (np.uint32(len(x)).tobytes(), x.data_ptr())


def test_no_library_is_imported_unasked():
    script = """if True:
        import sys
        from tests.support.dlpack import Producer
        from tests.support.probe import Handmade
        Handmade("x: array f32").launch(1, 1, Producer(None, (0,)))
        print({"torch", "jax", "cupy", "ml_dtypes"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_tensor_of_rank_0_is_a_scalar(passed):
    probe, loss = Probe("a: scalar T"), torch.ones(3, requires_grad=True).sum()
    assert probe.info(4, passed(loss)) == np.float32(3).tobytes()
    assert probe.info(2, passed(torch.tensor([0, 1.5]).bfloat16()[1])) == b"\xc0\x3f"
    assert [variant.type_vars for variant in probe.variants] == [("f32",), ("bf16",)]


def freed_view():
    x = torch.ones(8)[4]
    x.untyped_storage().resize_(0)
    return x


@pytest.mark.parametrize(
    "make", [lambda: COMPLEX.conj().imag[0], freed_view, lambda: torch.ones(1)]
)
def test_tensors_that_are_no_scalars(passed, make):
    with pytest.raises(TypeError, match=r"'a': expected a number.* x.item\(\)"):
        Probe("a: scalar f32").run(1, 1, passed(make()))


def test_a_packer_refuses_a_negated_view(passed):
    with pytest.raises(ValueError, match="a negated view"):
        Packer([Tensor[f32]]).pack(passed(COMPLEX.conj().imag))


def test_a_fake_view_is_refused_at_any_offset():
    with warnings.catch_warnings(), FakeTensorMode():
        warnings.simplefilter("ignore")  # torch's own, about the pointer of a fake tensor.
        view = torch.empty(1 << 46)[-2:]
        with pytest.raises(ValueError, match=r"'x': .* storage that has none"):
            double.launch(1, 1, view, view)


def test_memory_at_a_low_address_is_used():
    """As the heap of an interpreter that is not position-independent is."""
    map_32bit = 0x40
    memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE | map_32bit)
    x = torch.frombuffer(memory, dtype=torch.float32)[4:6].fill_(3)
    assert x.data_ptr() < 2**32
    double.launch(1, 2, x, x)
    assert x.tolist() == [6, 6]


def test_the_version_goes_up_without_torchs_private_function():
    script = """if True:
        import torch
        from tests.support.probe import counter
        private = torch._C._increment_version
        del torch._C._increment_version
        torch.autograd.graph.increment_version = private
        x = torch.zeros(1, dtype=torch.int32)
        counter().launch(1, 1, x)
        print(x._version)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"
