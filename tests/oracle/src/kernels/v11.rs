//! The kernels under 0.11.

#[expect(
    clippy::duplicate_mod,
    reason = "one source, for two versions of upstream"
)]
#[path = "definitions.rs"]
mod definitions;

use core11 as cubecl;
use cubecl::prelude::*;

use super::Unaliased;
use crate::signature::Settings;

type Flat<T> = [T];

impl Unaliased for BufferCompilationArg {
    const ARG: Self = Self { inplace: None };
}

impl Unaliased for TensorCompilationArg {
    const ARG: Self = Self {
        meta: TensorMetaCompilationArg { len: (), rank: () },
        buffer: Unaliased::ARG,
    };
}

/// Declares a kernel's parameters, each a `scalar`, an `input` or an `output`, and expands it.
macro_rules! expand {
    ($builder:ident, $kernel:ident($($role:ident $name:ident: $ty:ty),*)) => {{
        $(let $name = &mut <$ty as LaunchArg>::expand(&crate::kernels::Unaliased::ARG, $builder);)*
        $kernel::expand(&$builder.scope, $(expand!(@$role $name)),*)
    }};
    (@scalar $name:ident) => { *$name };
    (@$role:ident $name:ident) => { $name };
}
use expand;

pub fn emit(settings: &Settings) -> String {
    settings.emit_11(|kernel| definitions::define(&settings.name, kernel))
}
