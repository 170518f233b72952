//! The buffers of a launch through 0.6's launcher, which does not divide an array's length.

use std::collections::BTreeMap;
use std::sync::Arc;

use core06::benchmark::ProfileDuration;
use core06::compute::{CubeTask, TensorState};
use core06::future::DynFut;
use core06::prelude::{ArrayArg, TensorArg};
use core06::{CubeCount, ExecutionMode, Feature, MemoryUsage, Runtime};
use cpp06::{metal::MslDialect, shared::CppCompiler};
use runtime06::channel::MutexComputeChannel;
use runtime06::client::ComputeClient;
use runtime06::id::DeviceId;
use runtime06::logging::ServerLogger;
use runtime06::server::*;
use runtime06::storage::{BindingResource, BytesResource, BytesStorage};
use serde_json::{Value, json};

use crate::builders::hex_of;
use crate::launcher::{Argument, Kind, Memory};
use crate::scalars;

/// The metadata, and the order of the scalars' blobs, which go in a map by element type.
pub fn record(arguments: &[Argument]) -> Value {
    let mut state = TensorState::Empty;
    let mut groups = BTreeMap::new();
    for argument in arguments {
        match argument {
            Argument::Memory(memory) => push(&mut state, memory),
            Argument::Scalar(scalar) => {
                let name = match &*scalar.ty {
                    "usize" => "u32",
                    "isize" => "i32",
                    name => name,
                };
                groups.insert(scalars::v06(name), name);
            }
        }
    }
    let binding = match state {
        TensorState::Some { metadata, .. } => metadata.finish(),
        TensorState::Empty => MetadataBinding::default(),
    };
    let groups: Vec<_> = groups.into_values().collect();
    json!({"hex": hex_of(&binding.data), "static_len": binding.static_len, "groups": groups})
}

/// A tensor map goes as a tensor: the launcher hands both to one function.
fn push(state: &mut TensorState<NoDevice>, memory: &Memory) {
    let size = memory.span * memory.scalar_size;
    let handle = Handle::new(Default::default(), None, None, size);
    let (width, scalar_size) = (memory.width as u8, memory.scalar_size as usize);
    let (shape, strides) = (&memory.shape, &memory.strides);
    match (&memory.kind, memory.alias) {
        (Kind::Array, Some(input_pos)) => state.push_array(&ArrayArg::Alias { input_pos }),
        (_, Some(input_pos)) => state.push_tensor(&TensorArg::Alias { input_pos }),
        // SAFETY: no kernel runs, so nothing reads or writes through the handle.
        (Kind::Array, None) => state.push_array(&unsafe {
            ArrayArg::from_raw_parts_and_size(&handle, shape.iter().product(), width, scalar_size)
        }),
        // SAFETY: as above.
        (_, None) => state.push_tensor(&unsafe {
            TensorArg::from_raw_parts_and_size(&handle, strides, shape, width, scalar_size)
        }),
    }
}

/// The launcher's types are generic over a runtime, though they never call it.
#[derive(Debug)]
struct NoDevice;

macro_rules! never_called {
    ($(fn $name:ident($($parameter:tt)*) $(-> $result:ty)?;)*) => {
        $(fn $name($($parameter)*) $(-> $result)? {
            unreachable!(stringify!($name))
        })*
    };
}

type Client = ComputeClient<NoDevice, MutexComputeChannel<NoDevice>>;
type Tensors = Vec<(Handle, Vec<usize>)>;

impl Runtime for NoDevice {
    type Compiler = CppCompiler<MslDialect>;
    type Server = Self;
    type Channel = MutexComputeChannel<Self>;
    type Device = ();

    never_called! {
        fn device_id(_: &()) -> DeviceId;
        fn client(_: &()) -> Client;
        fn name(_: &Client) -> &'static str;
        fn supported_line_sizes() -> &'static [u8];
        fn max_cube_count() -> (u32, u32, u32);
        fn can_read_tensor(_: &[usize], _: &[usize]) -> bool;
    }
}

impl ComputeServer for NoDevice {
    type Kernel = Box<dyn CubeTask<CppCompiler<MslDialect>>>;
    type Info = ();
    type Storage = BytesStorage;
    type Feature = Feature;

    unsafe fn execute(
        &mut self,
        _: Self::Kernel,
        _: CubeCount,
        _: Bindings,
        _: ExecutionMode,
        _: Arc<ServerLogger>,
    ) {
        unreachable!("execute")
    }

    never_called! {
        fn read(&mut self, _: Vec<Binding>) -> DynFut<Vec<Vec<u8>>>;
        fn read_tensor(&mut self, _: Vec<BindingWithMeta>) -> DynFut<Vec<Vec<u8>>>;
        fn sync(&mut self) -> DynFut<()>;
        fn get_resource(&mut self, _: Binding) -> BindingResource<BytesResource>;
        fn create(&mut self, _: &[u8]) -> Handle;
        fn create_tensors(&mut self, _: Vec<&[u8]>, _: Vec<&[usize]>, _: Vec<usize>) -> Tensors;
        fn empty(&mut self, _: usize) -> Handle;
        fn empty_tensors(&mut self, _: Vec<&[usize]>, _: Vec<usize>) -> Tensors;
        fn flush(&mut self);
        fn memory_usage(&self) -> MemoryUsage;
        fn memory_cleanup(&mut self);
        fn start_profile(&mut self) -> ProfilingToken;
        fn end_profile(&mut self, _: ProfilingToken) -> Result<ProfileDuration, ProfileError>;
    }
}
