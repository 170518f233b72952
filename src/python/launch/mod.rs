//! The launch path: from a call's arguments to a running kernel, with no Python code when warm.
//!
//! The `classes` hand each call to their `launcher`. That has the arguments packed, finds what was
//! `compiled` for their `variant` in its `table`, and runs its `binary`. `nested` arguments take one
//! step more.

mod binary;
mod callback;
mod classes;
mod compiled;
mod comptime;
mod grid;
mod guard;
mod launcher;
mod nested;
mod observer;
mod sanitize;
mod table;
mod variant;

use pyo3::prelude::*;

pub use classes::add_methods;
pub use table::WordMap;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<binary::Binary>()?;
    module.add_class::<binary::CpuKernel>()?;
    module.add_class::<binary::CudaKernel>()?;
    module.add_class::<callback::CallbackKernel>()?;
    module.add_class::<compiled::Compiled>()?;
    module.add_class::<observer::Stopwatch>()?;
    module.add_class::<variant::Variant>()?;
    module.add_function(wrap_pyfunction!(binary::default_threads, module)?)?;
    module.add_function(wrap_pyfunction!(observer::set_observer, module)?)?;
    module.add_function(wrap_pyfunction!(sanitize::set_sanitize, module)?)?;
    module.add_function(wrap_pyfunction!(sanitize::is_sanitizing, module)?)?;
    classes::register(module)
}
