//! The device's memory, and which of its bytes a failed launch has left unwritten.
//!
//! Both are kept by cubecl-server. It wants one pool for each stream, although here all work is done
//! at once and in order.

use std::ops::Range;
use std::sync::Arc;

use cubecl_core::environment::backtrace::BackTrace;
use cubecl_core::environment::stream::StreamId;
use cubecl_core::zspace::striding::try_check_pitched_row_major_strides;
use cubecl_server::allocator::Pitch;
use cubecl_server::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl_server::memory_management::{
    Cleanup, ErrorGraph, FailureId, ManagedMemoryHandle, MemoryAllocationMode, MemoryConfiguration,
    MemoryManagement, MemoryManagementOptions, PageUpdate,
};
use cubecl_server::server::{BufferBinding, CopyDescriptor, IoError, ServerError, ServerUtilities};
use cubecl_server::storage::{BytesResource, BytesStorage, ManagedResource};
use cubecl_server::stream::{FailureStore, Failures, StreamFactory, StreamMemory, StreamPool};
use cubecl_server::timestamp_profiler::TimestampProfiler;

#[derive(Debug)]
pub struct Stream {
    pub pools: MemoryManagement<BytesStorage>,
    pub profiler: TimestampProfiler,
}

impl StreamMemory for Stream {
    fn failure(&self, buffer: &BufferBinding) -> Option<FailureId> {
        self.pools.failure(&buffer.memory, buffer.range())
    }

    fn taint(&mut self, buffer: &BufferBinding, failure: FailureId, graph: &mut ErrorGraph) {
        self.pools
            .taint(&buffer.memory, buffer.range(), failure, graph);
    }

    fn written(&mut self, buffer: &BufferBinding, graph: &mut ErrorGraph) {
        self.pools.written(&buffer.memory, buffer.range(), graph);
    }
}

#[derive(Debug)]
pub struct Factory(Arc<ServerUtilities>);

impl StreamFactory for Factory {
    type Stream = Stream;

    fn create(&mut self) -> Result<Stream, ServerError> {
        // Memory is not recycled, so a new buffer holds zeros, and a capture is the same whichever
        // tests ran before it.
        let options = MemoryManagementOptions::new("host").mode(MemoryAllocationMode::Dedicated);
        let pools = MemoryManagement::from_configuration(
            BytesStorage::default(),
            &self.0.properties.memory,
            MemoryConfiguration::ExclusivePages,
            self.0.logger.clone(),
            options,
        );
        let profiler = TimestampProfiler::default();
        Ok(Stream { pools, profiler })
    }
}

#[derive(Debug)]
pub struct Memory {
    pub streams: StreamPool<Factory>,
    failures: Failures,
    largest_allocation: u64,
}

impl FailureStore for Memory {
    type Factory = Factory;

    fn split(&mut self) -> (&mut StreamPool<Factory>, &mut Failures) {
        (&mut self.streams, &mut self.failures)
    }

    fn parts(&self) -> (&StreamPool<Factory>, &Failures) {
        (&self.streams, &self.failures)
    }
}

impl Memory {
    pub fn new(device: &Arc<ServerUtilities>) -> Self {
        let stream_count = CubeClRuntimeConfig::get().streaming.max_streams;
        Self {
            streams: StreamPool::new(Factory(device.clone()), stream_count, 0),
            failures: Failures::new(device.logger.clone()),
            largest_allocation: device.properties.memory.max_page_size,
        }
    }

    pub fn allocate(
        &mut self,
        handle: ManagedMemoryHandle,
        size: u64,
        stream: StreamId,
    ) -> Result<(), IoError> {
        if size > self.largest_allocation {
            let backtrace = BackTrace::capture();
            return Err(IoError::BufferTooBig { size, backtrace });
        }
        let pools = &mut self.streams.get_mut(&stream).pools;
        let graph = self.failures.graph_mut();
        let reserved = pools.reserve(size, PageUpdate::Allow, graph)?;
        pools.bind(reserved, handle, 0, graph)
    }

    pub fn release_unused(&mut self, stream: StreamId) {
        let pools = &mut self.streams.get_mut(&stream).pools;
        pools.cleanup(Cleanup::Explicit, self.failures.graph_mut());
    }

    pub fn resource(
        &mut self,
        buffer: &BufferBinding,
    ) -> Result<ManagedResource<BytesResource>, IoError> {
        let Range { start, end } = buffer.range();
        if start > end || end > buffer.size {
            let size = buffer.size;
            return Err(invalid(format!(
                "a handle names bytes {start}..{end} of {size}"
            )));
        }
        let pools = &mut self.streams.get_mut(&buffer.stream).pools;
        pools.managed_resource(
            buffer.memory.clone(),
            buffer.offset_start,
            buffer.offset_end,
        )
    }

    pub fn bytes(&mut self, buffer: &BufferBinding) -> Result<&mut [u8], IoError> {
        Ok(self.resource(buffer)?.resource_mut().write())
    }

    /// Returns a tensor's items, without the padding between its rows.
    pub fn read(&mut self, tensor: &CopyDescriptor) -> Result<Vec<u8>, IoError> {
        let bytes = self.bytes(&tensor.handle)?;
        let rows: Vec<_> = rows(tensor, bytes.len())?.map(|row| &bytes[row]).collect();
        Ok(rows.concat())
    }

    /// Stores `items` from the tensor's start. They need not fill it.
    pub fn write(&mut self, tensor: &CopyDescriptor, mut items: &[u8]) -> Result<(), IoError> {
        let bytes = self.bytes(&tensor.handle)?;
        let rows = rows(tensor, bytes.len())?;
        let (given, room) = (items.len(), rows.clone().map(|row| row.len()).sum());
        if given > room {
            return Err(invalid(format!(
                "cannot write {given} bytes to a buffer of {room}"
            )));
        }
        for row in rows {
            let (head, rest) = items.split_at(row.len().min(items.len()));
            bytes[row][..head.len()].copy_from_slice(head);
            items = rest;
        }
        Ok(())
    }
}

/// Where each row of `tensor` lies in its buffer of `size` bytes. Rows with no padding between them
/// count as one.
fn rows(
    tensor: &CopyDescriptor,
    size: usize,
) -> Result<impl Iterator<Item = Range<usize>> + Clone + use<>, IoError> {
    let (shape, strides) = (&tensor.shape, &tensor.strides);
    let total = shape.iter().product::<usize>() * tensor.elem_size;
    let mut pitch = None;
    if total > 0 && !shape.is_empty() {
        if try_check_pitched_row_major_strides(shape, strides).is_err() {
            let backtrace = BackTrace::capture();
            return Err(IoError::UnsupportedStrides { backtrace });
        }
        pitch = Pitch::of(shape, strides, tensor.elem_size);
    }
    let (count, width, step) =
        pitch.map_or((1, total, 0), |p| (p.height, p.width_bytes, p.stride_bytes));
    let span = (count - 1) * step + width;
    if span > size {
        return Err(invalid(format!(
            "a tensor of {span} bytes overruns its buffer of {size}"
        )));
    }
    Ok((0..count).map(move |row| row * step..row * step + width))
}

pub fn invalid(description: String) -> IoError {
    let backtrace = BackTrace::capture();
    IoError::Unknown {
        description,
        backtrace,
    }
}
