//! Kernels as 0.10 prints them.

use core10::Compiler;
use core10::ir::{StorageType, Type};
use core10::prelude::{CubeDim, ExecutionMode, KernelBuilder, KernelSettings};
use cpp10::shared::{CompilationOptions, CppCompiler, Dialect};
use cpp10::{cuda, hip, metal};

use super::{ItemName, Parameter, Settings, Signature, Target};
use crate::scalars;

impl Signature {
    pub fn emit_10(&self) -> String {
        self.settings.emit_10(|kernel| {
            for parameter in &self.parameters {
                match parameter {
                    Parameter::Scalar { item } => kernel.scalar(item.upstream().storage_type()),
                    Parameter::Array {
                        item,
                        written: true,
                    } => kernel.output_array(item.upstream()),
                    Parameter::Array { item, .. } => kernel.input_array(item.upstream()),
                    Parameter::Tensor {
                        item,
                        written: true,
                    } => kernel.output_tensor(item.upstream()),
                    Parameter::Tensor { item, .. } => kernel.input_tensor(item.upstream()),
                };
            }
        })
    }
}

impl ItemName {
    fn upstream(&self) -> Type {
        let mut storage = scalars::v10(&self.scalar);
        if self.atomic {
            storage = StorageType::Atomic(storage.elem_type());
        }
        Type::new(storage).with_vector_size(self.width)
    }
}

impl Settings {
    /// The text of the kernel that `define` builds. Only CUDA gets grid constants.
    pub fn emit_10(&self, define: impl FnOnce(&mut KernelBuilder)) -> String {
        let mut kernel = KernelBuilder::default();
        self.address_type.v10().register(&mut kernel.scope);
        define(&mut kernel);
        match self.dialect {
            Target::Cuda => {
                self.compile_10::<cuda::CudaDialect<cuda::mma::CudaWmmaCompiler>>(kernel)
            }
            Target::Hip => {
                self.compile_10::<hip::HipDialect<hip::mma::WmmaIntrinsicCompiler>>(kernel)
            }
            Target::Metal => self.compile_10::<metal::MslDialect>(kernel),
        }
    }

    fn compile_10<D: Dialect>(&self, kernel: KernelBuilder) -> String {
        let address = self.address_type.v10();
        let (x, y, z) = self.cube_dim;
        let settings = KernelSettings::default()
            .kernel_name(&self.name)
            .cube_dim(CubeDim::new_3d(x, y, z))
            .address_type(address);
        let mut options = CompilationOptions::default();
        options.supports_features.grid_constants = matches!(self.dialect, Target::Cuda);
        let mode = ExecutionMode::Unchecked;
        CppCompiler::<D>::default()
            .compile(
                kernel.build(settings),
                &options,
                mode,
                address.unsigned_type(),
            )
            .expect("upstream compiles the kernel")
            .to_string()
    }
}
