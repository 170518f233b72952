use cubecl::ir::settings::{Dim3, KernelSettings};
use cubecl::prelude::*;
use cubecl::server::{Handle, KernelArguments};
use cubecl::{PrecompiledSource, ir::ElemType};
use cubecl_core as cubecl;

use crate::support::{array, client};

#[cube(launch)]
pub fn saxpy<F: Float + LaunchArg>(a: F, x: &[F], y: &mut [F]) {
    y[ABSOLUTE_POS] += a * x[ABSOLUTE_POS];
}

#[cube(launch)]
pub fn reverse(x: &mut [f32]) {
    if ABSOLUTE_POS >= x.len() {
        terminate!();
    }
    let item = x[x.len() - 1 - ABSOLUTE_POS];
    sync_cube();
    x[ABSOLUTE_POS] = item;
}

#[cube(launch)]
pub fn add_row_numbers(t: &mut Tensor<f32>) {
    let (row, column) = (UNIT_POS_Y as usize, UNIT_POS_X as usize);
    let index = row * t.stride(0) + column;
    t[index] += row as f32;
}

#[cube(launch_unchecked)]
pub fn store_at(x: &mut [f32], index: usize) {
    x[index] = 1.0f32;
}

#[cube(launch)]
pub fn refused(x: &mut [f32]) {
    push_validation_error("refused by its author".to_string());
    x[0] = 1.0f32;
}

#[cube(launch)]
pub fn count_in_a_byte(x: &mut [Atomic<u8>]) {
    x[0].fetch_add(1u8);
}

/// `y += 2 * x`, with one unit in each cube.
pub fn launch_saxpy(x: &Handle, y: &Handle) {
    let length = y.size_in_used() as u32 / 4;
    launch_saxpy_over(CubeCount::Static(length, 1, 1), x, y);
}

pub fn launch_saxpy_over(count: CubeCount, x: &Handle, y: &Handle) {
    let dim = CubeDim::new_1d(1);
    saxpy::launch::<f32>(&client(), count, dim, 2.0, array(x), array(y));
}

pub fn launch_out_of_bounds(x: &Handle) {
    let (count, dim) = (CubeCount::new_single(), CubeDim::new_1d(1));
    // SAFETY: the kernel runs in another process, and the model stops it.
    unsafe { store_at::launch_unchecked(&client(), count, dim, array(x), 1 << 20) };
}

pub fn launch_refused(x: &Handle) {
    let (count, dim) = (CubeCount::new_single(), CubeDim::new_1d(1));
    refused::launch(&client(), count, dim, array(x));
}

/// CUDA text whose entry point is `by_hand`, for a cube of 64 units.
struct ByHand(String);

impl KernelMetadata for ByHand {
    fn id(&self) -> KernelId {
        KernelId::new::<Self>().info(self.0.clone())
    }

    fn address_type(&self) -> ElemType {
        AddressType::U32.unsigned_type()
    }
}

impl CubeKernel for ByHand {
    fn define(&self) -> KernelDefinition {
        let settings =
            KernelSettings::new(Dim3::new_1d(64), ExecutionMode::Checked, AddressType::U32);
        KernelBuilder::new(settings).build()
    }

    fn source(&self) -> Option<PrecompiledSource> {
        Some(PrecompiledSource {
            source: self.0.clone(),
            entrypoint_name: "by_hand".into(),
            lang: "cuda",
        })
    }
}

pub fn launch_text(parameters: &str, body: &str, buffers: &[&Handle]) {
    let source = format!("extern \"C\" __global__ void by_hand({parameters}) {{ {body} }}");
    let buffers = buffers.iter().map(|&handle| handle.clone().binding());
    let arguments = KernelArguments::new().with_buffers(buffers.collect());
    client().launch(Box::new(ByHand(source)), CubeCount::new_single(), arguments);
}
