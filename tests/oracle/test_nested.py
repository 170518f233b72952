"""Structs, tuples and optional values pack as upstream's. `src/nested.rs` has them in Rust."""

from dataclasses import dataclass
from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st

from cubecl import Array, Comptime, Tensor, Vector, cube, f32, f64, i16, u8, u64, usize
from cubecl.abi import AddressType, Packer, TensorSpec
from cubecl.testing import layouts
from tests.oracle.client import CASES, ask


class Camera(NamedTuple):
    origin: Vector[f32, 3]
    image: Tensor[f32]
    zoom: f64


@dataclass
class Scene:
    count: u8
    camera: Camera
    steps: Comptime[int]
    weights: tuple[Array[i16], ...]
    bias: Array[f32] | None
    offset: f32 | None
    size: usize


@cube
def render(first: f32, scene: Scene, other: Camera | None, last: tuple[u8, Array[u64]]):
    pass


# JSON has neither infinities nor NaN, and these few digits survive it exactly.
NUMBERS = st.integers(-(2**20), 2**20).map(lambda n: n / 8)
BYTES, LENGTHS = st.integers(0, 255), st.integers(0, 2**28)
CAMERAS = st.builds(Camera, st.tuples(NUMBERS, NUMBERS, NUMBERS), layouts(), NUMBERS)
ARRAYS = LENGTHS.map(TensorSpec)
SCENES = st.builds(
    Scene,
    BYTES,
    CAMERAS,
    LENGTHS,
    st.lists(ARRAYS, max_size=4).map(tuple),
    st.none() | ARRAYS,
    st.none() | NUMBERS,
    LENGTHS,
)


def described(camera):
    image = camera.image
    axes = {"shape": image.shape, "strides": image.strides, "span": image.buffer_len}
    return {"origin": camera.origin, "zoom": camera.zoom, **axes}


@settings(max_examples=CASES // 10)
@given(st.sampled_from(AddressType), NUMBERS, SCENES, st.none() | CAMERAS, st.tuples(BYTES, ARRAYS))
def test_nested_arguments_pack_as_upstreams_launcher_packs_them(width, first, scene, other, last):
    request = vars(scene) | {
        "address_type": str(width),
        "first": first,
        "camera": described(scene.camera),
        "weights": [weights.buffer_len for weights in scene.weights],
        "bias": scene.bias and scene.bias.buffer_len,
        "other": other and described(other),
        "last": (last[0], last[1].buffer_len),
    }
    expect = ask("nested", request)

    optional = {"scene.bias": scene.bias, "scene.offset": scene.offset, "other": other}
    form = {path: None for path, value in optional.items() if value is None}
    packer = Packer(
        render.specialize(**form, **{"scene.weights": len(scene.weights)}), "0.11", width
    )
    binding = packer.pack(first, scene, *[other] * (other is not None), last)
    assert bytes(binding).hex() == expect["hex"]
    assert binding.dynamic_metadata_offset == expect["dynamic_metadata_offset"]
    assert [(field.size, field.offset) for field in packer.info.scalars] == [
        (field["count"], field["offset"]) for field in expect["info"]["scalars"]
    ]
