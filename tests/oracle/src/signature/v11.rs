//! Kernels as 0.11 prints them.

use core11::Compiler;
use core11::ir::pliron::r#type::TypeHandle;
use core11::ir::types::{AtomicType, VectorType};
use core11::prelude::{CubeDim, KernelBuilder};
use cpp11::shared::{CompilationOptions, CppCompiler};
use cpp11::target::{Cuda, Hip, Metal};

use super::{ItemName, Parameter, Settings, Signature, Target};
use crate::since11;

impl Signature {
    pub fn emit_11(&self) -> String {
        self.settings.emit_11(|kernel| {
            for parameter in &self.parameters {
                match parameter {
                    Parameter::Scalar { item } => {
                        kernel.scalar(since11::scalar(&item.scalar));
                    }
                    Parameter::Array { item, .. } => {
                        kernel.buffer(item.handle(kernel));
                    }
                    // The launches in `launcher.rs` show that a tensor adds these two.
                    Parameter::Tensor { item, .. } => {
                        kernel.scalar(since11::scalar("usize"));
                        kernel.scalar(since11::scalar("usize"));
                        kernel.tensor(item.handle(kernel));
                    }
                }
            }
        })
    }
}

impl ItemName {
    fn handle(&self, kernel: &KernelBuilder) -> TypeHandle {
        let ctx = kernel.ctx();
        let mut ty = since11::scalar(&self.scalar).to_type(ctx);
        if self.width > 1 {
            ty = VectorType::get(ctx, ty, self.width).into();
        }
        if self.atomic {
            ty = AtomicType::get(ctx, ty).into();
        }
        ty
    }
}

impl Settings {
    /// The text of the kernel that `define` builds. Only CUDA gets grid constants.
    pub fn emit_11(&self, define: impl FnOnce(&mut KernelBuilder)) -> String {
        let mut settings = since11::builders::settings(self.address_type).kernel_name(&self.name);
        let (x, y, z) = self.cube_dim;
        settings.cube_dim = CubeDim::new_3d(x, y, z).into();
        let mut kernel = KernelBuilder::new(settings);
        define(&mut kernel);
        let kernel = kernel.build();
        let mut options = CompilationOptions::default();
        options.supports_features.grid_constants = matches!(self.dialect, Target::Cuda);
        let compiled = match self.dialect {
            Target::Cuda => CppCompiler::<Cuda>::default().compile(kernel, &options),
            Target::Hip => CppCompiler::<Hip>::default().compile(kernel, &options),
            Target::Metal => CppCompiler::<Metal>::default().compile(kernel, &options),
        };
        compiled.expect("upstream compiles the kernel").to_string()
    }
}
