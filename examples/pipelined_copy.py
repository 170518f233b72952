"""A copy through two stages of shared memory: one is fetched while the other is written out."""

import numpy as np

from cubecl import (
    ABSOLUTE_POS,
    CUBE_COUNT,
    CUBE_DIM,
    UNIT_POS,
    Array,
    Pipeline,
    cube,
    f32,
    shared_array,
)

DIM = 64
BATCH = 4  # The elements that a unit fetches at a time.


@cube
def fetch(pipeline: Pipeline, source: Array[f32], start: int, stage: Array[f32]) -> None:
    pipeline.producer_acquire()
    if start < len(source):
        pipeline.memcpy_async(source[start : min(start + BATCH, len(source))], stage)
    pipeline.producer_commit()


@cube
def pipelined_copy(source: Array[f32], destination: Array[f32]) -> None:
    stages = shared_array(f32, (2, CUBE_DIM, BATCH))
    pipeline = Pipeline(num_stages=2)
    first, step = ABSOLUTE_POS * BATCH, CUBE_COUNT * CUBE_DIM * BATCH

    current = 0
    fetch(pipeline, source, first, stages[current, UNIT_POS])
    for start in range(first, len(source), step):
        fetch(pipeline, source, start + step, stages[1 - current, UNIT_POS])
        pipeline.consumer_wait()
        for k in range(min(BATCH, len(source) - start)):
            destination[start + k] = stages[current, UNIT_POS, k]
        pipeline.consumer_release()
        current = 1 - current


def main() -> None:
    source = np.arange(10_001, dtype=np.float32)
    destination = np.zeros_like(source)

    pipelined_copy.launch(4, DIM, source, destination)

    np.testing.assert_array_equal(destination, source)
    print(f"the copy of {len(source)} elements matches NumPy")


if __name__ == "__main__":
    main()
