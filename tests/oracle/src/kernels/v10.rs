//! The kernels under 0.10.

#[path = "definitions.rs"]
mod definitions;

use core10 as cubecl;
use cubecl::prelude::*;

use super::Unaliased;
use crate::signature::Settings;

type Flat<T> = Array<T>;

impl Unaliased for ArrayCompilationArg {
    const ARG: Self = Self { inplace: None };
}

impl Unaliased for TensorCompilationArg {
    const ARG: Self = Self { inplace: None };
}

/// Declares a kernel's parameters, each a `scalar`, an `input` or an `output`, and expands it.
macro_rules! expand {
    ($builder:ident, $kernel:ident($($role:ident $name:ident: $ty:ty),*)) => {{
        $(let $name = expand!(@$role $ty)(&crate::kernels::Unaliased::ARG, $builder);)*
        $kernel::expand(&mut $builder.scope, $($name),*)
    }};
    (@output $ty:ty) => { <$ty as LaunchArg>::expand_output };
    (@$role:ident $ty:ty) => { <$ty as LaunchArg>::expand };
}
use expand;

pub fn emit(settings: &Settings) -> String {
    settings.emit_10(|kernel| definitions::define(&settings.name, kernel))
}
