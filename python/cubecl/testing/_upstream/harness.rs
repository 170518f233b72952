//! Has upstream compile a `#[cube]` function to CUDA text, with no device.

use cubecl::Compiler;
use cubecl::prelude::*;
use cubecl_cpp::shared::{CompilationOptions, CppCompiler};
use cubecl_cpp::target::Cuda;

pub use cubecl::prelude::{AddressType, KernelBuilder};

/// Upstream's passes recurse as deeply as a kernel's branches nest.
const STACK_BYTES: usize = 512 << 20;
const BUFFER: BufferCompilationArg = BufferCompilationArg { inplace: None };

/// A parameter of the `expand` function that `#[cube]` writes, whose type the caller leaves to
/// inference. References are leaked, as a process compiles one kernel.
pub trait Parameter {
    fn declare(builder: &mut KernelBuilder) -> Self;
}

impl<T> Parameter for NativeExpand<T>
where
    T: LaunchArg<CompilationArg = (), ExpandType = Self>,
{
    fn declare(builder: &mut KernelBuilder) -> Self {
        T::expand(&(), builder)
    }
}

impl<T: CubePrimitive> Parameter for &mut NativeExpand<[T]> {
    fn declare(builder: &mut KernelBuilder) -> Self {
        Box::leak(Box::new(<[T] as LaunchArg>::expand(&BUFFER, builder)))
    }
}

impl<T: CubePrimitive> Parameter for &mut TensorExpand<T> {
    fn declare(builder: &mut KernelBuilder) -> Self {
        let tensor = TensorCompilationArg {
            meta: TensorMetaCompilationArg { len: (), rank: () },
            buffer: BUFFER,
        };
        Box::leak(Box::new(<Tensor<T> as LaunchArg>::expand(&tensor, builder)))
    }
}

impl<'a, T> Parameter for &'a T
where
    &'a mut T: Parameter,
{
    fn declare(builder: &mut KernelBuilder) -> Self {
        <&mut T>::declare(builder)
    }
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub entry_point: &'static str,
    pub cube_dim: [u32; 3],
    pub address_type: AddressType,
    pub expand: fn(&mut KernelBuilder),
}

/// Compiles the kernel whose position is the process's first argument, and writes the bytes of
/// its dynamic shared memory, a line end and its text to the file that is the second.
pub fn run(kernels: &[Kernel]) {
    let arguments: Vec<String> = std::env::args().collect();
    let kernel = kernels[arguments[1].parse::<usize>().expect("a position")];
    let compiler = std::thread::Builder::new().stack_size(STACK_BYTES);
    let compiling = compiler.spawn(move || compile(kernel)).expect("a thread");
    match compiling.join() {
        Ok(Ok(text)) => std::fs::write(&arguments[2], text).expect("a writable file"),
        Ok(Err(error)) => {
            eprintln!("{error}");
            std::process::exit(1)
        }
        Err(_panic) => std::process::exit(1),
    }
}

/// Does what `launch` does on a GPU that has grid constants.
fn compile(kernel: Kernel) -> Result<String, String> {
    let [x, y, z] = kernel.cube_dim;
    let cube_dim = CubeDim::new_3d(x, y, z).into();
    let settings = KernelSettings::new(cube_dim, ExecutionMode::Checked, kernel.address_type);
    let mut builder = KernelBuilder::new(settings.kernel_name(kernel.entry_point));
    (kernel.expand)(&mut builder);
    let mut options = CompilationOptions::default();
    options.supports_features.grid_constants = true;
    let compiled = CppCompiler::<Cuda>::default()
        .compile(builder.build(), &options)
        .map_err(|error| error.to_string())?;
    Ok(format!("{}\n{compiled}", compiled.shared_memory_size))
}
