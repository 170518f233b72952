"""The order of Metal's passes."""

from cubecl._backends.failures import return_on_failure
from cubecl._compiler.ir.target import Target
from cubecl._compiler.passes.copies import lower_copies
from cubecl._compiler.passes.dead_code import remove_dead_code
from cubecl._compiler.passes.jumps import remove_scopes
from cubecl._compiler.passes.no_wrap import mark_no_wrap
from cubecl._compiler.passes.pipeline import Pass, optimizing
from cubecl._compiler.passes.simplify import simplify


def passes(target: Target) -> list[Pass]:
    return [
        return_on_failure,
        remove_scopes,
        lower_copies,
        *optimizing(target, simplify, remove_dead_code, mark_no_wrap),
    ]
