"""The names of the cases, and their targets. A ratio here is our time over the peer's.

This imports neither cubecl nor a peer, so it can be read before their threads are configured.
"""

from statistics import geometric_mean
from typing import NamedTuple

from benches.results import OURS, Row, Target, within


class Group(NamedTuple):
    name: str  # Also that of its package.
    peer: str
    mean: float  # The most that the geometric mean of its ratios may be.
    topics: dict[str, list[str]]  # The cases in each module.

    @property
    def cases(self):
        return [name for names in self.topics.values() for name in names]


SCIENCE = Group(
    "science",
    peer="Numba",
    mean=0.8,
    topics={
        "graphics": ["mandelbrot", "raymarch"],
        "bodies": ["nbody_f32", "nbody_f64", "nbody_tiled_f32", "nbody_tiled_f64", "particles"],
        "statistics": [
            "black_scholes_f32",
            "black_scholes_f64",
            "monte_carlo",
            "kmeans_d3",
            "kmeans_d64",
        ],
        "stencils": [
            "stencil3d_8x8x8",
            "stencil3d_32x4x2",
            "stencil3d_128x2x1",
            "lbm_periodic",
            "conv5_u8_clamped",
        ],
        "indexing": ["flat2d_divmod", "grid_stride"],
        "matrices": ["spmv", "spmv_plane", "matmul_naive", "matmul_x_rows"],
        "cooperation": [
            "histogram_global",
            "histogram_shared",
            "bitonic_shared",
            "sum_planes",
            "sum_shuffles",
        ],
    },
)
LEARNING = Group(
    "learning",
    peer="torch",
    mean=1.0,
    topics={
        "normalization": ["rms_fwd_f32", "rms_fwd_bf16", "rms_fwd_f16", "rms_bwd", "layer_norm"],
        "attention": ["rope", "flash", "flash_cmma_f16"],
        "products": ["linear", "sgemm_64_4x4", "sgemm_128_8x8", "hgemm_cmma"],
        "quantized": ["matvec_i8", "matvec_i8_vec4", "matvec_i4"],
        "selection": ["argmax", "topk"],
        "training": [
            "cross_entropy",
            "dropout",
            "emb_bwd_f32",
            "emb_bwd_f16_cas",
            "emb_bwd_bf16_cas",
        ],
    },
)
GROUP_OF = {name: group for group in (SCIENCE, LEARNING) for name in group.cases}

# torch's side of these is attention, or a product of a matrix with a matrix or a vector.
AGAINST_BLAS = {
    "flash",
    "flash_cmma_f16",
    *LEARNING.topics["products"],
    *LEARNING.topics["quantized"],
}
# The two sums of the science group have float atomics too, but that group makes no allowances.
WITH_FLOAT_ATOMICS = {"rms_bwd", "emb_bwd_f32"}
COMPARE_AND_SWAP = {"emb_bwd_f16_cas", "emb_bwd_bf16_cas"}

FIRST_LAUNCH = 3  # Seconds, with an empty cache.
BESIDE_ISPC = 1.5


def limit(name):
    """The most that a case's ratio may be, or None if it counts only in the mean."""
    if name in COMPARE_AND_SWAP:
        return None
    return 4 if name in AGAINST_BLAS | WITH_FLOAT_ATOMICS else 3


def judge(group, timings):
    """Rows for a whole group: its mean, its worst case for each limit, and its slowest compile."""
    title, peer = group.name.capitalize(), group.peer
    means = {
        OURS: geometric_mean(timing.ours for timing in timings),
        peer: geometric_mean(timing.theirs for timing in timings),
    }
    work = f"{title}, geometric mean: {len(timings)} cases"
    yield Row(work, means, [within(means, peer, group.mean)])

    for most in sorted({timing.limit for timing in timings} - {None}):
        held = [timing for timing in timings if timing.limit == most]
        worst = max(held, key=lambda timing: timing.ratio)
        times = {OURS: worst.ours, peer: worst.theirs}
        work = f"{title}, worst of {len(held)} held to {most}x: {worst.case}"
        yield Row(work, times, [within(times, peer, most)])

    slowest = max(timings, key=lambda timing: timing.first_launch)
    seconds = slowest.first_launch
    target = Target(f"at most {FIRST_LAUNCH} s", f"{seconds:.2f} s", seconds <= FIRST_LAUNCH)
    yield Row(f"{title}, slowest cold first launch: {slowest.case}", {OURS: seconds}, [target])
