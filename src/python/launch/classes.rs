//! The base classes of `@cube` kernels and of `RawKernel`.
//!
//! A subclass of either compiles a variant with `_compile_variant(variant)`, which a warm launch does not call.

use std::ffi::CStr;
use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};

use super::launcher::Launcher;
use crate::python::deep_stack::call_method_on_deep_stack;
use crate::python::fastcall::{Call, FastMethod, add_method};
use crate::python::packing::{Callee, Method, Parameter, Signature};

/// A subclass describes itself with `_signature()` at its first launch.
#[pyclass(frozen, subclass, name = "Launcher", module = "cubecl._core")]
#[derive(Default)]
struct KernelBase(OnceLock<Launcher>);

#[pymethods]
impl KernelBase {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs), text_signature = "(*args, **kwargs)")]
    fn new(_args: &Bound<'_, PyTuple>, _kwargs: Option<&Bound<'_, PyDict>>) -> Self {
        Self::default()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.get().map_or(Ok(()), |it| it.traverse(visit))
    }

    fn __clear__(&self, py: Python<'_>) {
        self.0.get().inspect(|it| it.clear(py));
    }
}

#[cold]
fn declare<'a>(this: &'a Bound<'_, KernelBase>) -> PyResult<&'a Launcher> {
    let described = call_method_on_deep_stack(this, "_signature", ())?;
    let (name, parameters, type_vars, forced): (_, _, _, Option<String>) = described.extract()?;
    let callee = Callee::Kernel(forced.map(|name| name.parse()).transpose()?);
    let signature = Signature::new(this.py(), name, callee, parameters, type_vars)?;
    let launcher = Launcher::new(this.py(), signature);
    // Another thread may have been first.
    Ok(this.get().0.get_or_init(|| launcher))
}

/// One of the three ways to launch a kernel.
struct KernelMethod<const WHICH: usize>;

const LAUNCH: usize = 0;
const UNCHECKED: usize = 1;
const OVER: usize = 2;

impl<const WHICH: usize> FastMethod for KernelMethod<WHICH> {
    type Class = KernelBase;
    const NAME: &'static CStr = [c"launch", c"launch_unchecked", c"launch_over"][WHICH];
    const DOC: &'static CStr = [
        c"launch($self, cube_count, cube_dim, /, *args, stream=None, **kwargs)\n--\n\n\
          Run the kernel where its arrays live, as `cube_count` cubes of `cube_dim` units.\n\n\
          Each of the two is an int or a tuple of up to three. A CPU launch blocks; a CUDA launch\n\
          is queued on `stream`, or on the current stream of the arrays' library.",
        c"launch_unchecked($self, cube_count, cube_dim, /, *args, stream=None, **kwargs)\n--\n\n\
          Like `launch`, without index checks: an index out of range can corrupt memory.\n\n\
          The arguments are still checked.",
        c"launch_over($self, size, /, *args, cube_dim=None, stream=None, **kwargs)\n--\n\n\
          Like `launch`, with enough cubes for `size` units: an int or up to three, x first.\n\n\
          The cube dim defaults to 256, (32, 8) or (32, 4, 2). The last cubes may reach past `size`.",
    ][WHICH];

    #[inline(always)]
    fn call<'py>(
        this: &Bound<'py, KernelBase>,
        call: Call<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let launcher = this.get().0.get().map_or_else(|| declare(this), Ok)?;
        let method = if WHICH == OVER {
            Method::LaunchOver
        } else {
            Method::Launch
        };
        launcher.launch(this, method, WHICH != UNCHECKED, call)?;
        Ok(this.py().None().into_bound(this.py()))
    }
}

/// Launches with upstream's parameter list.
#[pyclass(frozen, subclass, module = "cubecl._core")]
struct RawKernelBase(Launcher);

#[pymethods]
impl RawKernelBase {
    #[new]
    fn new(
        py: Python<'_>,
        name: String,
        parameters: Vec<Py<Parameter>>,
        format: &str,
        address_type: &str,
    ) -> PyResult<Self> {
        let callee = Callee::RawKernel(format.parse()?, address_type.parse()?);
        let signature = Signature::new(py, name, callee, parameters, Vec::new())?;
        Ok(Self(Launcher::new(py, signature)))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.traverse(visit)
    }

    fn __clear__(&self, py: Python<'_>) {
        self.0.clear(py);
    }
}

struct RawMethod;

impl FastMethod for RawMethod {
    type Class = RawKernelBase;
    const NAME: &'static CStr = c"launch";
    const DOC: &'static CStr =
        c"launch($self, cube_count, cube_dim, /, *args, stream=None, **kwargs)\n--\n\n\
          Run the kernel where its arrays live, as `cube_count` cubes of `cube_dim` units.\n\n\
          On CPU arrays it blocks; a CUDA launch is queued on `stream`, or on the current stream\n\
          of the arrays' library.";

    #[inline(always)]
    fn call<'py>(
        this: &Bound<'py, RawKernelBase>,
        call: Call<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        this.get().0.launch(this, Method::Launch, true, call)?;
        Ok(this.py().None().into_bound(this.py()))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<KernelBase>()?;
    module.add_class::<RawKernelBase>()?;
    add_methods(&module.py().get_type::<KernelBase>())?;
    add_methods(&module.py().get_type::<RawKernelBase>())
}

pub fn add_methods(class: &Bound<'_, PyType>) -> PyResult<()> {
    add_method::<KernelMethod<LAUNCH>>(class)?;
    add_method::<KernelMethod<UNCHECKED>>(class)?;
    add_method::<KernelMethod<OVER>>(class)?;
    add_method::<RawMethod>(class)
}
