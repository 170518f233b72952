import runpy
import sys

import pytest

from cubecl import AddressType, complex64, f16

KERNELS = """
from typing import NamedTuple, TypeVar

from cubecl import ABSOLUTE_POS, AddressType, Array, Comptime, cube, f32
from neighbour_of_kernels import FACTOR

T = TypeVar("T")
print("chatter")

@cube
def scale(x: Array[f32]):
    x[ABSOLUTE_POS] *= FACTOR

@cube
def shift(x: Array[T], y: Array[T], by: Comptime[int]):
    y[ABSOLUTE_POS] = x[ABSOLUTE_POS + by]

@cube(address_type=AddressType.U64)
def wide(x: Array[f32]):
    x[ABSOLUTE_POS] = 1.0

class Options(NamedTuple):
    gain: Comptime[int]
    bias: f32 | None

@cube
def total(xs: tuple[Array[T], ...], options: tuple[Options]):
    xs[0][0] = options[0].gain * xs[-1][0]

@cube
def broken(x: Array[f32]):
    x[0] = missing

if __name__ == "__main__":
    raise SystemExit("this is not the main program")
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "neighbour_of_kernels.py").write_text("FACTOR = 2.5\n")
    path = tmp_path / "my: kernels.py"
    path.write_text(KERNELS)
    return path


def test_emit_prints_the_source_and_nothing_else(cubecl, file):
    status, output, errors = cubecl("emit", f"{file}:scale")
    assert (status, errors) == (0, "chatter\n")
    assert output.strip() == str(runpy.run_path(str(file))["scale"].emit("cuda", 256)).strip()
    assert "2.5f" in output


def test_every_option_reaches_the_kernel(cubecl, file):
    options = [
        "--dialect",
        "hip",
        "--cube-dim",
        "8,4",
        "--address-type",
        "u64",
        "--unchecked",
        "--may-overlap",
        "--abi=0.11.4",
    ]
    status, output, _ = cubecl("emit", f"{file}:shift", *options, "--bind", "T=f16", "--bind=by=3")
    kernel = runpy.run_path(str(file))["shift"].specialize(T=f16, by=3)
    source = kernel.emit(
        "hip", (8, 4), address_type=AddressType.U64, checked=False, may_overlap=True, abi="0.11"
    )
    assert (status, output.strip()) == (0, str(source).strip())


def test_bind_chooses_the_form_of_nested_parameters(cubecl, file):
    bound = {"T": complex64, "xs": 2, "options[0].gain": 7, "options[0].bias": None}
    options = ["--bind=T=complex64", *(f"--bind={n}={it}" for n, it in bound.items() if n != "T")]
    status, output, _ = cubecl("emit", f"{file}:total", *options)
    source = runpy.run_path(str(file))["total"].specialize(**bound).emit("cuda", 256)
    assert (status, output.strip()) == (0, str(source).strip())
    assert "xs_1," in output and "7.0f" in output and "scalars_float" not in output


def test_rust_is_a_dialect_whose_format_is_0_11(cubecl, file):
    command = "emit", f"{file}:scale", "--dialect", "rust"
    status, _, errors = cubecl(*command, "--abi", "0.10")
    assert status == 2
    assert "the rust dialect takes abi='0.11' or later, not '0.10'" in errors
    status, output, _ = result = cubecl(*command)
    assert cubecl(*command, "--abi", "0.12") == result
    source = runpy.run_path(str(file))["scale"].emit("rust", 256)
    assert (status, output.strip(), source.info.metadata.abi) == (0, str(source).strip(), "0.11")


def test_the_ir_is_printed_after_the_last_pass_or_a_named_one(cubecl, file):
    def ir(*arguments):
        status, output, _ = cubecl("emit", f"{file}:scale", "--cube-dim=8,4", "--ir", *arguments)
        assert status == 0
        return output

    assert ir().startswith("kernel scale: cuda, cube_dim (8, 4, 1), isize i32\nglobal @x: f32[]")
    assert ir() == ir("add_lane_masks") != ir("frontend")
    assert ir("frontend").count("in_range") == 1
    assert "in_range" not in ir("frontend", "--unchecked")
    assert ir("simplify.2", "--dialect=cpu").startswith("kernel scale: cpu")


def test_a_kernel_keeps_its_own_address_type(cubecl, file):
    assert "uint64 static_meta" in cubecl("emit", f"{file}:wide")[1]


@pytest.mark.parametrize(
    ("kernel", "options", "message"),
    [
        (":FACTOR", [], "no @cube function 'FACTOR'; its @cube functions are: scale, shift, wide"),
        ("x:scale", [], "there is no file"),
        (":broken", [], "x[0] = missing"),
        (":shift", ["--bind", "T=f32"], "by"),
        (":shift", ["--bind", "by=exit(7)"], "neither a scalar type nor a Python literal"),
        (":scale", ["--cube-dim", "1,2,3,4"], "up to three numbers"),
        (":scale", ["--cube-dim", "2048"], "1024"),
        (":broken", ["--ir"], "x[0] = missing"),
        (":scale", ["--ir", "lower_copies"], "no pass 'lower_copies': it has frontend, remove_"),
    ],
)
def test_a_mistake_is_an_error_without_a_traceback(cubecl, file, kernel, options, message):
    status, output, errors = cubecl("emit", f"{file}{kernel}", *options)
    assert (status, output) == (2, "")
    assert message in errors
    assert "Traceback" not in errors


def test_a_file_that_fails_shows_its_own_frames_only(cubecl, file):
    file.write_text("x = 1\ny = x / 0\n")
    status, _, errors = cubecl("emit", f"{file}:scale")
    assert status == 2
    assert f'File "{file}", line 2' in errors
    assert errors.count("File ") == 1
