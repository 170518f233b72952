use std::thread;

use cubecl_core::prelude::*;

use crate::kernels::{
    count_in_a_byte, launch_out_of_bounds, launch_refused, launch_saxpy, launch_saxpy_over,
    launch_text, reverse,
};
use crate::support::{array, assert_contains, assert_read_fails, client, download, sync, upload};

const OUT_OF_BOUNDS: &str = "accessed byte 4194304 of the memory of parameter 0";

#[test]
fn a_fault_stays_with_its_outputs_and_spreads_no_further() {
    let (bad, derived) = (upload(&[0.0]), upload(&[0.0]));
    launch_out_of_bounds(&bad);
    launch_saxpy(&bad, &derived);
    let healthy_work = || {
        let (x, y) = (upload(&[1.0]), upload(&[1.0]));
        launch_saxpy(&x, &y);
        assert_eq!(download(&y), [3.0]);
    };
    thread::spawn(healthy_work).join().unwrap();
    for handle in [&bad, &bad, &derived] {
        assert_read_fails(handle, OUT_OF_BOUNDS);
    }
    healthy_work();
}

#[test]
fn the_next_sync_reports_a_fault_once_and_names_the_kernel() {
    launch_out_of_bounds(&upload(&[0.0]));
    assert_contains(sync().unwrap_err(), "`store_at`");
    sync().unwrap();
}

#[test]
fn a_barrier_that_not_all_reach_is_an_error() {
    let x = upload(&[0.0]);
    let body = "if (threadIdx.x == 0) __syncthreads(); else __syncwarp(); x[0] = 1;";
    launch_text("float* x", body, &[&x]);
    assert_read_fails(&x, "barrier");
}

#[test]
fn text_that_the_model_lacks_is_named_even_if_the_kernel_has_no_outputs() {
    launch_text("", "__no_such_intrinsic();", &[]);
    assert_contains(sync().unwrap_err(), "__no_such_intrinsic");
}

#[test]
fn a_refusal_by_upstream_keeps_its_reason() {
    let x = upload(&[0.0]);
    launch_refused(&x);
    let error = client().read_one(x).unwrap_err();
    assert!(error.is_refusal());
    assert_contains(error, "refused by its author");
}

#[test]
fn a_unit_that_terminates_before_a_barrier_is_no_error() {
    let x = upload(&[1.0, 2.0, 3.0]);
    let (count, dim) = (CubeCount::new_single(), CubeDim::new_1d(32));
    reverse::launch(&client(), count, dim, array(&x));
    assert_eq!(download(&x), [3.0, 2.0, 1.0]);
}

#[test]
fn a_cube_count_beyond_the_limit_is_an_error() {
    let (x, y) = (upload(&[0.0]), upload(&[0.0]));
    launch_saxpy_over(CubeCount::Static(1, 65536, 1), &x, &y);
    assert_read_fails(&y, "65536");
}

#[test]
fn a_panic_in_upstreams_emitter_is_an_error() {
    let x = upload(&[0.0]);
    count_in_a_byte::launch(
        &client(),
        CubeCount::new_single(),
        CubeDim::new_1d(1),
        array(&x),
    );
    assert_read_fails(&x, "CubeCL's CUDA emitter panicked: Unsupported type");
}

/// docs/capture.md warns of this. A release that checks its indices will fail the test.
#[test]
fn a_checked_launch_of_upstream_can_go_out_of_bounds() {
    let (x, y) = (upload(&[0.0; 8]), upload(&[0.0; 8]));
    launch_saxpy_over(CubeCount::Static(9, 1, 1), &x, &y);
    assert_read_fails(&y, "accessed byte 32");
}

#[test]
fn a_profile_over_a_failed_launch_is_no_measurement() {
    let (x, y) = (upload(&[0.0]), upload(&[0.0]));
    client().profile(|| launch_saxpy(&x, &y), "good").unwrap();
    let error = client()
        .profile(|| launch_refused(&x), "bad")
        .err()
        .unwrap();
    assert_contains(error, "refused by its author");
}
