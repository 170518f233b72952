use cubecl_core::bytes::Bytes;
use cubecl_core::environment::stream::StreamId;
use cubecl_core::ir::settings::{Dim3, KernelSettings};
use cubecl_core::prelude::*;
use cubecl_core::server::Handle;

use crate::kernels::{add_row_numbers, launch_saxpy, launch_saxpy_over, launch_text};
use crate::support::{array, assert_contains, assert_read_fails, client, download, upload};

#[test]
fn a_new_buffer_holds_zeros() {
    for _ in 0..3 {
        drop(upload(&[7.0; 4]));
        assert_eq!(download(&client().empty(16)), [0.0; 4]);
    }
}

#[test]
fn a_buffer_may_be_empty() {
    let (x, y) = (upload(&[]), upload(&[1.0]));
    launch_text("float* x, float* y", "y[0] = blockDim.x;", &[&x, &y]);
    assert_eq!((download(&x), download(&y)), (vec![], vec![64.0]));
}

#[test]
fn two_views_of_one_allocation_are_one_memory() {
    let whole = upload(&[1.0, 2.0, 10.0, 20.0]);
    let (x, y) = (whole.clone().offset_end(8), whole.clone().offset_start(8));
    launch_saxpy(&x, &y);
    assert_eq!(download(&whole), [1.0, 2.0, 12.0, 24.0]);
    launch_saxpy(&y, &y);
    assert_eq!(download(&whole), [1.0, 2.0, 36.0, 72.0]);
}

#[test]
fn a_view_keeps_its_alignment() {
    let view = upload(&[0.0; 1024]).offset_start(4000 + 12);
    launch_text("float* x", "x[0] = (unsigned long long)x % 32;", &[&view]);
    assert_eq!(download(&view)[0], 12.0);
}

#[test]
fn the_rows_of_a_tensor_are_padded_as_on_cuda() {
    let (client, shape) = (client(), [2, 5]);
    let items: Vec<_> = (0..10).map(|item| item as f32).collect();
    let tensor = client.create_tensor_from_slice(f32::as_bytes(&items), shape.into(), 4);
    assert_eq!(tensor.strides[..], [8, 1]);

    let (handle, strides) = (tensor.memory, tensor.strides);
    // SAFETY: the shape and the strides are the tensor's own.
    let argument =
        unsafe { TensorArg::from_raw_parts(handle.clone(), strides.clone(), shape.into()) };
    add_row_numbers::launch(
        &client,
        CubeCount::new_single(),
        CubeDim::new_2d(5, 2),
        argument,
    );
    let bytes = client.read_one_unchecked_tensor(handle.copy_descriptor(shape.into(), strides, 4));
    assert_eq!(
        f32::from_bytes(&bytes),
        [0., 1., 2., 3., 4., 6., 7., 8., 9., 10.]
    );
}

#[test]
fn a_copy_that_does_not_fit_is_an_error() {
    let x = upload(&[1.0; 4]);
    let read = |shape: [usize; 2], strides: [usize; 2]| {
        let tensor = x.clone().copy_descriptor(shape.into(), strides.into(), 4);
        client().read_tensor(vec![tensor]).unwrap_err()
    };
    assert_contains(
        read([2, 2], [3, 1]),
        "a tensor of 20 bytes overruns its buffer of 16",
    );
    assert_contains(read([2, 2], [1, 2]), "strides are not supported");

    client().write(&x, Bytes::from_bytes_vec(vec![0; 17]));
    assert_read_fails(&x, "17 bytes");
}

#[test]
fn a_cube_count_may_be_in_memory() {
    let (x, y) = (upload(&[1.0; 3]), upload(&[0.0; 3]));
    let launch = |count: &[u32]| {
        let count = client().create_from_slice(u32::as_bytes(count));
        launch_saxpy_over(CubeCount::Dynamic(count.binding()), &x, &y);
    };
    launch(&[2, 1, 1]);
    launch(&[3, 0, 1]);
    assert_eq!(download(&y), [2.0, 2.0, 0.0]);
    launch(&[1, 1]);
    assert_read_fails(&y, "a cube count takes 12 bytes, not 8");
}

#[test]
fn packed_info_needs_no_memory() {
    let settings = KernelSettings::new(Dim3::new_1d(1), ExecutionMode::Checked, AddressType::U64);
    let mut launcher = KernelLauncher::new(settings);
    let terabytes = Handle::new(client().service_id(), StreamId::current(), 4 << 40);
    <[f32]>::register(array(&terabytes), &mut launcher);
    launcher.register_scalar(7u64);
    let info = cubecl_capture::packed_info(launcher);
    assert_eq!(info.data[0], 7);
    assert_eq!(info.data.last(), Some(&(1 << 40)));
}
