//! CubeCL's `Server`. It does each piece of work at once, on CubeCL's device thread.
//!
//! Errors follow CubeCL's rule: a launch that fails marks the buffers that it would have written,
//! and reading one of those gives the error. A fault at run time is also reported by the next read
//! or sync of the same stream, as on a GPU, but only once.

use std::any::Any;
use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;

use cubecl_core::bytes::Bytes;
use cubecl_core::device::{DeviceId, DeviceService, ServerUtilitiesHandle, ServiceId};
use cubecl_core::environment::stream::StreamId;
use cubecl_core::future::DynFut;
use cubecl_core::ir::AddressType;
use cubecl_core::profile::ProfileDuration;
use cubecl_server::allocator::PitchedMemoryLayoutPolicy;
use cubecl_server::dry_run::LaunchMode;
use cubecl_server::kernel::CubeKernel;
use cubecl_server::logging::ServerLogger;
use cubecl_server::memory_management::{
    ManagedMemoryHandle, MemoryAllocationMode, StreamMemoryReport,
};
use cubecl_server::runtime::Runtime;
use cubecl_server::server::{
    BufferBinding, CopyDescriptor, CubeCount, KernelArguments, KernelResource, LaunchError,
    ProfileError, ProfilingToken, Server, ServerCommunication, ServerError, ServerStorage,
    ServerUtilities,
};
use cubecl_server::storage::{BytesResource, BytesStorage, ManagedResource};
use cubecl_server::stream::{ExecuteScope, FailureStore, WriteScoped, failed_writing};

use crate::archive::Archive;
use crate::device::{self, HostRuntime};
use crate::emitter::{Emitter, Text};
use crate::launch::{Buffer, Contents, Launch, function_name};
use crate::memory::{Memory, invalid};
use crate::probe::Probe;
use crate::runner::Runner;

type Outcome<T = ()> = Result<T, ServerError>;

#[derive(Debug)]
pub struct HostServer {
    device: Arc<ServerUtilities>,
    memory: Memory,
    emitter: Emitter,
    runner: Runner,
    archive: Option<Archive>,
    /// For each stream, the first fault that no read or sync has reported yet.
    faults: HashMap<StreamId, ServerError>,
}

/// A launch as the client sent it, with its cube count known.
struct Request<'a> {
    kernel: &'a dyn CubeKernel,
    text: &'a Result<Arc<Text>, LaunchError>,
    cube_count: [u32; 3],
    arguments: &'a KernelArguments,
    stream: StreamId,
}

impl HostServer {
    fn cube_count(&mut self, count: &CubeCount) -> Outcome<[u32; 3]> {
        let buffer = match count {
            CubeCount::Static(x, y, z) => return Ok([*x, *y, *z]),
            CubeCount::Dynamic(buffer) => buffer,
        };
        self.memory.ensure_written([buffer].into_iter())?;
        let bytes = self.memory.bytes(buffer)?;
        match bytes.as_chunks().0 {
            [x, y, z, ..] => Ok([*x, *y, *z].map(u32::from_ne_bytes)),
            _ => Err(invalid(format!("a cube count takes 12 bytes, not {}", bytes.len())).into()),
        }
    }

    fn gather(&mut self, arguments: &KernelArguments) -> Outcome<(Vec<Buffer>, Contents)> {
        let (mut buffers, mut inputs) = (Vec::new(), Vec::new());
        let mut allocations = HashMap::new();
        for resource in &arguments.resources {
            let KernelResource::Buffer(buffer) = resource else {
                return Err(invalid("this device has no tensor maps".into()).into());
            };
            let bytes = self.memory.bytes(buffer)?;
            let next = allocations.len();
            buffers.push(Buffer {
                size: bytes.len(),
                allocation: *allocations.entry(buffer.memory.id()).or_insert(next),
                offset: buffer.range().start as usize,
            });
            inputs.push(bytes.to_vec());
        }
        Ok((buffers, inputs))
    }

    /// Runs a launch, captures it, and only then changes the buffers.
    fn execute(&mut self, request: &Request) -> Outcome {
        let id = request.kernel.id();
        let no_text = Text::empty(&id);
        let (buffers, inputs) = self.gather(request.arguments)?;
        let launch = Launch {
            name: function_name(request.kernel.name()),
            text: request.text.as_deref().unwrap_or(&no_text),
            address_type: match id.address_type {
                AddressType::U32 => "u32",
                AddressType::U64 => "u64",
            },
            cube_count: request.cube_count,
            info: &request.arguments.info,
            buffers,
            inputs,
        };
        let outcome = (request.text.clone())
            .and_then(|_| self.runner.run(&launch))
            .map_err(ServerError::from);
        // Other errors are refusals before the launch, which only its outputs report.
        if let Err(error @ ServerError::Launch(LaunchError::Unknown { .. })) = &outcome {
            self.fault(request.stream, error);
        }
        if let Some(Err(error)) = self.archive.as_mut().map(|a| a.add(&launch, &outcome)) {
            self.fault(request.stream, &error);
            return Err(error);
        }
        for (buffer, output) in request.arguments.buffers().zip(outcome?) {
            self.memory.bytes(buffer)?.copy_from_slice(&output);
        }
        Ok(())
    }

    fn fault(&mut self, stream: StreamId, error: &ServerError) {
        self.faults.entry(stream).or_insert_with(|| error.clone());
    }

    /// What a read or a sync must report before it trusts `buffers`.
    fn settle<'a>(
        &mut self,
        buffers: impl Iterator<Item = &'a BufferBinding>,
        stream: StreamId,
    ) -> Outcome {
        match self.faults.remove(&stream) {
            Some(error) => Err(error),
            None => self.memory.ensure_written(buffers),
        }
    }
}

impl DeviceService for HostServer {
    fn init(id: DeviceId) -> Self {
        let properties = device::properties();
        let layout = PitchedMemoryLayoutPolicy::new(properties.memory.alignment as usize);
        let (service, target) = (ServiceId::of::<Self>(id), HostRuntime::target_properties());
        let (device, _) =
            ServerUtilities::init(service, "host", properties, target, Arc::default(), layout);
        let device = Arc::new(device);
        Self {
            memory: Memory::new(&device),
            emitter: Emitter::default(),
            runner: Runner::default(),
            archive: Archive::from_environment(),
            faults: HashMap::new(),
            device,
        }
    }

    fn utilities(&self) -> ServerUtilitiesHandle {
        self.device.clone()
    }
}

impl WriteScoped for HostServer {
    type Streams = Memory;

    fn write_streams(&mut self) -> &mut Memory {
        &mut self.memory
    }

    fn on_failure(&mut self, stream: StreamId, error: &ServerError) {
        self.memory.streams.get_mut(&stream).profiler.failure(error);
    }
}

impl Server for HostServer {
    unsafe fn launch(
        &mut self,
        kernel: Box<dyn CubeKernel>,
        count: CubeCount,
        arguments: KernelArguments,
        stream: StreamId,
        mode: LaunchMode,
    ) {
        if let Some(probe) = (&*kernel as &dyn Any).downcast_ref::<Probe>() {
            probe.reply.send(arguments.info).ok();
            return;
        }
        let text = self.emitter.text(&*kernel, &self.device);
        if mode.is_skipped() {
            if let Err(error) = text {
                failed_writing(self, stream, Vec::new(), error.into());
            }
            return;
        }
        let io = text.as_ref().ok().and_then(|text| text.io.as_deref());
        let written: Vec<_> = arguments.buffers_written(io).cloned().collect();
        let has_outputs = !written.is_empty();
        let cube_count = match self.cube_count(&count) {
            Ok(cube_count) if cube_count.contains(&0) => return,
            Ok(cube_count) => cube_count,
            Err(error) => return failed_writing(self, stream, written, error),
        };
        let request = Request {
            kernel: &*kernel,
            text: &text,
            cube_count,
            arguments: &arguments,
            stream,
        };
        // A kernel with no text reads nothing, and so fails for its own reason, not an input's.
        let read = arguments.buffers_read(io).filter(|_| text.is_ok());
        ExecuteScope::launching(self, kernel.id(), stream, read, written).execute(|server| {
            let outcome = server.execute(&request);
            // With no output to carry it, the error would be lost.
            if let Err(error) = &outcome
                && !has_outputs
            {
                server.fault(stream, error);
            }
            outcome
        });
    }

    fn initialize_memory(
        &mut self,
        handle: ManagedMemoryHandle,
        size: u64,
        stream: StreamId,
    ) -> Outcome {
        let outcome = self.memory.allocate(handle.clone(), size, stream);
        outcome
            .map_err(ServerError::from)
            .inspect_err(|error| self.memory.fail_unallocated(&handle, error.clone()))
    }

    fn read(
        &mut self,
        tensors: Vec<CopyDescriptor>,
        stream: StreamId,
    ) -> DynFut<Outcome<Vec<Bytes>>> {
        let settled = self.settle(tensors.iter().map(|tensor| &tensor.handle), stream);
        let read = |tensor| Ok(Bytes::from_bytes_vec(self.memory.read(tensor)?));
        let outcome = settled.and_then(|()| tensors.iter().map(read).collect());
        Box::pin(ready(outcome))
    }

    fn write(&mut self, tensors: Vec<(CopyDescriptor, Bytes)>, stream: StreamId) {
        for (tensor, items) in tensors {
            ExecuteScope::over(self, stream, vec![tensor.handle.clone()])
                .execute(|server| Ok(server.memory.write(&tensor, &items)?));
        }
    }

    fn sync(&mut self, buffers: Vec<BufferBinding>, stream: StreamId) -> DynFut<Outcome> {
        Box::pin(ready(self.settle(buffers.iter(), stream)))
    }

    fn check(&mut self, buffers: Vec<BufferBinding>, _: StreamId) -> Outcome {
        self.memory.ensure_written(buffers.iter())
    }

    fn flush(&mut self, _: StreamId) -> Outcome {
        Ok(())
    }

    fn logger(&self) -> Arc<ServerLogger> {
        self.device.logger.clone()
    }

    fn utilities(&self) -> Arc<ServerUtilities> {
        self.device.clone()
    }

    fn stream_ids(&self) -> Vec<StreamId> {
        self.memory.streams.stream_ids().collect()
    }

    fn memory_report(&mut self, stream: StreamId) -> Option<StreamMemoryReport> {
        Some(StreamMemoryReport {
            stream,
            pools: self.memory.streams.try_get(&stream)?.pools.memory_report(),
            auxiliary: Vec::new(),
        })
    }

    fn memory_cleanup(&mut self, stream: StreamId) -> Outcome {
        self.memory.release_unused(stream);
        Ok(())
    }

    fn allocation_mode(&mut self, mode: MemoryAllocationMode, stream: StreamId) {
        self.memory.streams.get_mut(&stream).pools.mode(mode);
    }

    fn start_profile(&mut self, stream: StreamId) -> Outcome<ProfilingToken> {
        Ok(self.memory.streams.get_mut(&stream).profiler.start())
    }

    fn end_profile(
        &mut self,
        stream: StreamId,
        token: ProfilingToken,
    ) -> Result<ProfileDuration, ProfileError> {
        self.memory.streams.get_mut(&stream).profiler.stop(token)
    }
}

impl ServerCommunication for HostServer {}

impl ServerStorage for HostServer {
    type Storage = BytesStorage;

    fn get_resource(
        &mut self,
        buffer: BufferBinding,
        _: StreamId,
    ) -> Outcome<ManagedResource<BytesResource>> {
        self.memory.ensure_written([&buffer].into_iter())?;
        Ok(self.memory.resource(&buffer)?)
    }
}
