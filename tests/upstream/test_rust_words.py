"""Structs, odd vectors and views through upstream, which gets such arrays as words.

These are the kernel suite's tests, with each argument passed as the text's heading asks.
"""

import pytest

from cubecl.testing._upstream import Built, Job, Upstream
from tests.kernels import test_records as records
from tests.kernels import test_views as views
from tests.rust import words

CASES = {
    records.test_vectors_of_any_width: (records.odd_vectors, 32),
    records.test_an_item_is_a_copy_and_a_field_is_stored_alone: (records.step, 64),
    records.test_fields_of_several_sizes: (records.mix, 32),
    records.test_a_tensor_counts_structs: (records.warm, (16, 2)),
    records.test_atomic_fields: (records.histogram, 64),
    records.test_structs_are_copied_asynchronously: (records.staged, 32),
    views.test_a_view_is_checked_against_its_own_shape: (views.parts, (4, 4)),
    views.test_an_ellipsis_leaves_the_rank_open: (views.of_any_rank, 8),
    views.test_views_of_declared_arrays: (views.declared, (4, 4)),
    views.test_both_names_of_a_memory_see_each_store: (views.other_items, 16),
    views.test_the_last_axis_takes_up_another_size: (views.rows_as_other_items, 8),
    views.test_bitcast_between_types_of_one_size: (views.same_bytes, 8),
}


@pytest.fixture(scope="module")
def built():
    jobs = [Job(*case) for case in CASES.values()]
    return dict(zip(CASES, Upstream("0.11.4").build(jobs), strict=True))


@pytest.mark.parametrize("test", CASES, ids=lambda test: test.__name__.removeprefix("test_"))
def test_upstream_passes(built, test):
    result = built[test]
    assert isinstance(result, Built), f"{result.message}\n{result.rust}"
    assert not result.warnings, "\n".join(result.warnings)

    test(lambda kernel, *args: words.launch(result, *args))
