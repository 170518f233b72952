//! From a kernel to its CUDA text, through CubeCL's own emitter.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cubecl_core::environment::backtrace::BackTrace;
use cubecl_core::{CompilationError, CubeKernel, define_kernel};
use cubecl_cpp::shared::CppCompiler;
use cubecl_cpp::target::Cuda;
use cubecl_server::id::KernelId;
use cubecl_server::kernel::{BufferIOAttr, CompiledKernel, DebugInformation};
use cubecl_server::server::{LaunchError, ResourceLimitError, ServerUtilities};
use cubecl_server::validation::{validate_cube_dim, validate_units};

use crate::device::compilation_options;

#[derive(Debug)]
pub struct Text {
    pub source: String,
    pub entry_point: String,
    pub cube_dim: [u32; 3],
    /// The bytes of dynamic shared memory that a launch must provide.
    pub shared_memory_size: usize,
    /// Whether the kernel reads and writes each buffer. Hand-written text does not say.
    pub io: Option<Vec<BufferIOAttr>>,
}

impl Text {
    /// Stands for the text of a kernel that the emitter refused.
    pub fn empty(id: &KernelId) -> Self {
        Self {
            source: String::new(),
            entry_point: String::new(),
            cube_dim: [id.cube_dim.x, id.cube_dim.y, id.cube_dim.z],
            shared_memory_size: 0,
            io: None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Emitter {
    texts: HashMap<KernelId, Arc<Text>>,
}

impl Emitter {
    pub fn text(
        &mut self,
        kernel: &dyn CubeKernel,
        device: &ServerUtilities,
    ) -> Result<Arc<Text>, LaunchError> {
        let id = kernel.id();
        if let Some(text) = self.texts.get(&id) {
            return Ok(text.clone());
        }
        validate_cube_dim(&device.properties, &id)?;
        validate_units(&device.properties, &id)?;
        let mut compiled = compile(kernel)?;
        compiled.debug_info = Some(DebugInformation::new("cpp", id.clone()));
        device.logger.log_compilation(&compiled);

        let requested = compiled.repr.map_or(0, |repr| repr.shared_memory_size);
        let max = device.properties.hardware.max_shared_memory_size;
        if requested > max {
            return Err(LaunchError::from(ResourceLimitError::SharedMemory {
                requested,
                max,
                backtrace: BackTrace::capture(),
            }));
        }
        let dim = compiled.cube_dim;
        let text = Arc::new(Text {
            source: compiled.source,
            entry_point: compiled.entrypoint_name,
            cube_dim: [dim.x, dim.y, dim.z],
            shared_memory_size: requested,
            io: compiled.io,
        });
        self.texts.insert(id, text.clone());
        Ok(text)
    }
}

/// The emitter panics on some kernels. CubeCL's device thread would swallow that panic, and the
/// kernel's outputs would read back unchanged, so it becomes an error here.
fn compile(kernel: &dyn CubeKernel) -> Result<CompiledKernel<CppCompiler<Cuda>>, CompilationError> {
    let definition = define_kernel(kernel)?;
    let (mut compiler, options) = (CppCompiler::default(), compilation_options());
    let emit = || CompiledKernel::compile(kernel, definition, &mut compiler, &options);
    catch_unwind(AssertUnwindSafe(emit)).unwrap_or_else(|panic| {
        let message = (panic.downcast_ref::<&str>().copied())
            .or(panic.downcast_ref::<String>().map(String::as_str))
            .unwrap_or("no message");
        Err(CompilationError::Generic {
            reason: format!("CubeCL's CUDA emitter panicked: {message}"),
            backtrace: BackTrace::capture(),
        })
    })
}
