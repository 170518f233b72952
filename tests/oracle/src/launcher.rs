//! Whole launches through 0.11's `KernelLauncher`, which adds scalars of its own for each tensor.

use core11::environment::stream::StreamId;
use core11::prelude::*;
use core11::server::Handle;
use cubecl_capture::{HostDevice, HostRuntime, packed_info};
use serde::Deserialize;

use crate::builders::{self, Release};
use crate::launcher06;
use crate::scalars::Address;
use crate::since11::{
    self,
    builders::{describe, settings},
};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Array,
    Tensor,
    TensorMap,
}

/// A buffer argument. Its lengths count scalars of `scalar_size` bytes.
#[derive(Deserialize)]
pub struct Memory {
    pub kind: Kind,
    pub scalar_size: u64,
    pub width: usize,
    pub span: u64,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    /// The index of the buffer that this argument reuses.
    pub alias: Option<usize>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Argument {
    Scalar(builders::Scalar),
    Memory(Memory),
}

#[derive(Deserialize)]
pub struct Launch {
    abi: Release,
    address_type: Address,
    arguments: Vec<Argument>,
}

/// The two sides of a launch: the host's, which packs, and the kernel's, which expects.
pub struct Sides {
    host: KernelLauncher,
    kernel: KernelBuilder,
}

impl Launch {
    pub fn record(&self) -> serde_json::Value {
        match self.abi {
            Release::V06 => launcher06::record(&self.arguments),
            Release::V11 => self.record_11(),
            _ => panic!("only the launchers of 0.6 and 0.11 are run"),
        }
    }

    fn record_11(&self) -> serde_json::Value {
        let mut sides = Sides::new(self.address_type);
        for argument in &self.arguments {
            match argument {
                Argument::Scalar(scalar) => sides.scalar(scalar),
                Argument::Memory(memory) => match memory.scalar_size {
                    1 => sides.vectors::<u8>(memory),
                    2 => sides.vectors::<u16>(memory),
                    4 => sides.vectors::<u32>(memory),
                    8 => sides.vectors::<u64>(memory),
                    size => panic!("no scalar takes {size} bytes"),
                },
            }
        }
        sides.describe()
    }
}

/// A tensor of `size` bytes that has no memory. Only its description is used.
pub fn tensor(size: u64, shape: &[usize], strides: &[usize]) -> TensorArg {
    let service = HostRuntime::client(&HostDevice).service_id();
    let handle = Handle::new(service, StreamId::current(), size);
    // SAFETY: `packed_info` runs no kernel, so nothing reads or writes through the handle.
    unsafe { TensorArg::from_raw_parts(handle, strides.to_vec().into(), shape.to_vec().into()) }
}

impl Sides {
    pub fn new(address_type: Address) -> Self {
        Self {
            host: KernelLauncher::new(settings(address_type)),
            kernel: KernelBuilder::new(settings(address_type)),
        }
    }

    pub fn describe(self) -> serde_json::Value {
        describe(&packed_info(self.host), self.kernel)
    }

    pub fn pass<T: LaunchArg + ?Sized>(&mut self, argument: T::RuntimeArg) {
        let compiled = T::register(argument, &mut self.host);
        T::expand(&compiled, &mut self.kernel);
    }

    fn scalar(&mut self, scalar: &builders::Scalar) {
        let word = builders::word(&scalar.hex);
        let spare = 64 - 8 * scalar.hex.len();
        match &*scalar.ty {
            "usize" => self.pass::<usize>(word as usize),
            "isize" => self.pass::<isize>((word << spare) as isize >> spare),
            name => {
                self.host
                    .register_scalar_raw(&scalar.hex, since11::scalar(name));
                self.kernel.scalar(since11::scalar(name));
            }
        }
    }

    fn vectors<E: Scalar>(&mut self, memory: &Memory) {
        match memory.width {
            1 => self.memory::<E>(memory),
            2 => self.memory::<Vector<E, Const<2>>>(memory),
            4 => self.memory::<Vector<E, Const<4>>>(memory),
            8 => self.memory::<Vector<E, Const<8>>>(memory),
            width => panic!("vectors of {width} are not instantiated"),
        }
    }

    fn memory<T: CubePrimitive>(&mut self, memory: &Memory) {
        let size = memory.span * memory.scalar_size;
        let mut tensor = tensor(size, &memory.shape, &memory.strides);
        if let Some(index) = memory.alias {
            tensor = tensor.into_alias(index);
        }
        match memory.kind {
            Kind::Array => self.pass::<[T]>(tensor.into_buffer_arg()),
            Kind::Tensor => self.pass::<Tensor<T>>(tensor),
            Kind::TensorMap => {
                let tile_size = memory.shape.clone().into();
                let map = TensorMapArg::new(TiledArgs { tile_size }, tensor, since11::scalar("u8"));
                self.pass::<TensorMap<T, Tiled>>(map);
            }
        }
    }
}
