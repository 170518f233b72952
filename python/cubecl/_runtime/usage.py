"""What a launch checks its arguments against."""

from typing import NamedTuple


class Usage(NamedTuple):
    """What a kernel demands of each of its buffers."""

    written: list[bool]
    ranks: list[int | None]
    min_ranks: list[int]
    # Of each that it views as other items: its number, `dense_rows` and `counted_in`.
    views: list[tuple[int, bool, int]]
