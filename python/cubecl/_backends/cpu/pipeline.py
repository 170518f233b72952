"""The order of the CPU's passes."""

from cubecl._backends.cpu.passes.counted import recognize_counted_loops
from cubecl._backends.cpu.passes.lockstep import run_in_lockstep
from cubecl._backends.cpu.passes.loops import plan_loops
from cubecl._backends.cpu.passes.matrices import lower_matrices
from cubecl._backends.cpu.passes.planes import lower_planes
from cubecl._backends.cpu.passes.sanitizer import instrument
from cubecl._backends.cpu.passes.schedule import shorten_live_ranges
from cubecl._backends.cpu.passes.unit_loops import expand_units
from cubecl._backends.cpu.passes.unroll import unroll_short_loops
from cubecl._backends.cpu.passes.vectors import split_vectors
from cubecl._compiler.ir.target import Target
from cubecl._compiler.passes.copies import lower_copies
from cubecl._compiler.passes.dead_code import remove_dead_code
from cubecl._compiler.passes.jumps import remove_returns_and_continues, remove_scopes
from cubecl._compiler.passes.no_wrap import mark_no_wrap
from cubecl._compiler.passes.pipeline import Pass, optimizing
from cubecl._compiler.passes.simplify import simplify


def passes(target: Target) -> list[Pass]:
    tidy = optimizing(target, simplify, remove_dead_code)
    steps: list[Pass] = [remove_scopes, lower_copies]
    # The sanitizer must see every access, also one whose result is unused.
    if not target.sanitize:
        steps += tidy + optimizing(target, recognize_counted_loops, unroll_short_loops)
    return [
        *steps,
        split_vectors,
        lower_matrices,
        *([instrument] if target.sanitize else []),
        lower_planes,
        remove_returns_and_continues,
        *tidy,
        *optimizing(target, shorten_live_ranges),
        plan_loops,
        run_in_lockstep,
        expand_units,
        *tidy,
        *optimizing(target, mark_no_wrap),
    ]
