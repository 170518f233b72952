"""Moves lanes between registers, by shuffles that each take two."""

from collections.abc import Sequence
from typing import TypeAlias

from cubecl._backends.cpu import ops as cpu
from cubecl._compiler.ir.builder import Builder
from cubecl._compiler.ir.nodes import Node

# A register and one of its lanes.
Source: TypeAlias = tuple[Node, int]
# Where each lane of a register comes from. None means that it does not matter.
Route: TypeAlias = Sequence[Source | None]


def route(b: Builder, routes: Sequence[Route]) -> list[Node]:
    """A register for each route, of which at least one lane must matter.

    Routes that draw on the same registers share their shuffles, so taking n interleaved fields
    apart, or putting them together, takes n * log2(n) of them.
    """
    families: dict[frozenset[Node], list[int]] = {}
    for number, lanes in enumerate(routes):
        families.setdefault(frozenset(_registers([lanes])), []).append(number)
    results: dict[int, Node] = {}
    for members in families.values():
        results.update(zip(members, _route(b, [routes[n] for n in members]), strict=True))
    return [results[number] for number in range(len(routes))]


def _registers(routes: Sequence[Route]) -> list[Node]:
    return list(dict.fromkeys(source[0] for lanes in routes for source in lanes if source))


def _route(b: Builder, routes: Sequence[Route]) -> list[Node]:
    """Halve the number of registers, by packing what is wanted of each pair into one."""
    registers = _registers(routes)
    if len(registers) <= 2:
        return [_shuffle(b, lanes) for lanes in routes]
    width = registers[0].width
    pair_of = {register: number // 2 for number, register in enumerate(registers)}
    wanted: dict[int, list[Source]] = {}
    for source in dict.fromkeys(source for lanes in routes for source in lanes if source):
        wanted.setdefault(pair_of[source[0]], []).append(source)
    if max(map(len, wanted.values())) > width:
        middle = len(routes) // 2
        return _route(b, routes[:middle]) + _route(b, routes[middle:])
    moved: dict[Source | None, Source | None] = {None: None}
    for sources in wanted.values():
        lanes: list[Source | None] = [*sources, *[None] * (width - len(sources))]
        if len(routes) == 1:  # Each lane can go straight to its place.
            lanes = [source if source in sources else None for source in routes[0]]
        packed = _shuffle(b, lanes)
        moved |= {source: (packed, lane) for lane, source in enumerate(lanes) if source}
    return _route(b, [[moved[source] for source in lanes] for lanes in routes])


def _shuffle(b: Builder, lanes: Route) -> Node:
    first, *others = _registers([lanes])
    width = first.width
    picks = [-1 if s is None else s[1] + width * (s[0] is not first) for s in lanes]
    is_unmoved = all(pick in (-1, lane) for lane, pick in enumerate(picks))
    if not others and (is_unmoved or first.op is cpu.SPLAT):
        return first
    pair = first, others[0] if others else first
    return b.emit(cpu.SHUFFLE, pair, first.type, cpu.Constants(tuple(picks)), width=width)
