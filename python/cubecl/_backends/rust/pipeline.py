"""The order of Rust's passes."""

from cubecl._backends.failures import return_on_failure
from cubecl._backends.rust.passes.barriers import return_after_barriers
from cubecl._backends.rust.passes.checks import simplify_checks
from cubecl._backends.rust.passes.folds import avoid_wrong_folds
from cubecl._backends.rust.passes.loops import lower_ranges, lower_single_trips, return_after_loops
from cubecl._backends.rust.passes.positions import name_positions
from cubecl._backends.rust.passes.updates import fuse_updates
from cubecl._backends.rust.passes.variables import merge_variables, remove_dead_assignments
from cubecl._backends.rust.passes.vectors import rebuild_vectors
from cubecl._backends.rust.passes.words import declare_in_words
from cubecl._compiler.passes.copies import lower_copies
from cubecl._compiler.passes.jumps import remove_continues, remove_scopes

PASSES = (
    return_on_failure,
    remove_scopes,
    lower_copies,
    declare_in_words,
    name_positions,
    return_after_barriers,
    simplify_checks,
    remove_continues,
    remove_dead_assignments,
    lower_single_trips,
    lower_ranges,
    avoid_wrong_folds,
    return_after_loops,
    rebuild_vectors,
    merge_variables,
    remove_dead_assignments,
    fuse_updates,
)
