//! A launch of structs, tuples, sequences and options through 0.11's `KernelLauncher`.
//! `test_nested.py` has the same parameters in Python.

#![expect(
    dead_code,
    reason = "only the types that are derived from the structs are used"
)]

use core11 as cubecl;
use cubecl::prelude::*;
use serde::Deserialize;

use crate::launcher::{Sides, tensor};
use crate::scalars::Address;

#[derive(CubeLaunch, CubeType)]
struct Camera {
    origin: (f32, f32, f32),
    image: OwnedTensor<f32>,
    zoom: f64,
}

#[derive(CubeLaunch, CubeType)]
struct Scene {
    count: u8,
    camera: Camera,
    #[cube(comptime)]
    steps: u32,
    weights: Sequence<Box<[i16]>>,
    bias: ComptimeOption<Box<[f32]>>,
    offset: Option<f32>,
    size: usize,
}

#[derive(Deserialize)]
struct CameraValues {
    origin: (f32, f32, f32),
    shape: Vec<usize>,
    strides: Vec<usize>,
    span: u64,
    zoom: f64,
}

/// An array is given by its length.
#[derive(Deserialize)]
pub struct Launch {
    address_type: Address,
    first: f32,
    count: u8,
    camera: CameraValues,
    steps: u32,
    weights: Vec<usize>,
    bias: Option<usize>,
    offset: Option<f32>,
    size: usize,
    other: Option<CameraValues>,
    last: (u8, usize),
}

impl CameraValues {
    fn argument(&self) -> CameraLaunch {
        let image = tensor(4 * self.span, &self.shape, &self.strides);
        CameraLaunch::new(self.origin, image, self.zoom)
    }
}

fn array(scalar_size: u64, length: usize) -> BufferArg {
    tensor(scalar_size * length as u64, &[length], &[1]).into_buffer_arg()
}

impl Launch {
    pub fn record(&self) -> serde_json::Value {
        let mut weights = SequenceArg::new();
        for &length in &self.weights {
            weights.push(array(2, length));
        }
        let scene = SceneLaunch::new(
            self.count,
            self.camera.argument(),
            self.steps,
            weights,
            self.bias.map(|length| array(4, length)).into(),
            self.offset.into(),
            self.size,
        );
        let other = self.other.as_ref().map(CameraValues::argument);

        let mut sides = Sides::new(self.address_type);
        sides.pass::<f32>(self.first);
        sides.pass::<Scene>(scene);
        sides.pass::<ComptimeOption<Camera>>(other.into());
        sides.pass::<(u8, Box<[u64]>)>((self.last.0, array(8, self.last.1)));
        sides.describe()
    }
}
