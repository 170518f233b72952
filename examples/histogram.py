"""A histogram of bytes. Each cube counts in shared memory, then adds its counts to the result."""

import numpy as np

from cubecl import (
    ABSOLUTE_POS,
    CUBE_COUNT,
    CUBE_DIM,
    UNIT_POS,
    Array,
    Atomic,
    cube,
    shared_array,
    sync_cube,
    u8,
    u32,
)

DIM = 128
BINS = 256


@cube
def histogram(data: Array[u8], counts: Array[Atomic[u32]]) -> None:
    local = shared_array(Atomic[u32], BINS)
    for b in range(UNIT_POS, BINS, CUBE_DIM):
        local[b].store(0)
    sync_cube()
    for i in range(ABSOLUTE_POS, len(data), CUBE_COUNT * CUBE_DIM):
        local[data[i]].fetch_add(1)
    sync_cube()
    for b in range(UNIT_POS, BINS, CUBE_DIM):
        counts[b].fetch_add(local[b].load())


def main() -> None:
    data = np.random.default_rng(0).integers(0, BINS, 50_000, np.uint8)
    counts = np.zeros(BINS, np.uint32)

    histogram.launch(16, DIM, data, counts)

    np.testing.assert_array_equal(counts, np.bincount(data, minlength=BINS))
    print(f"the histogram of {len(data)} bytes matches NumPy")


if __name__ == "__main__":
    main()
