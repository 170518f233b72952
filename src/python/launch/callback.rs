//! A kernel on CPU arrays that a Python function runs, as `RawKernel` has for CUDA text.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::binary::Binary;
use crate::runtime::{Device, Error, Executable, Launch, Result};

/// Calls `run(cube_count, cube_dim, addresses, info, uploaded_from)`, with the fields of a
/// [`Launch`]. The cycle collector does not see `run`, which must not refer to its kernel.
#[pyclass(frozen, extends = Binary, module = "cubecl._core")]
pub struct CallbackKernel;

#[pymethods]
impl CallbackKernel {
    #[new]
    fn new(run: Py<PyAny>) -> PyClassInitializer<Self> {
        Binary::base(Callback(run), None).add_subclass(Self)
    }
}

struct Callback(Py<PyAny>);

impl Executable for Callback {
    fn device(&self) -> Device {
        Device::Cpu
    }

    unsafe fn launch(&self, launch: &Launch<'_>, _: &mut dyn FnMut() -> bool) -> Result<()> {
        let call = |py: Python<'_>| {
            let info = PyBytes::new(py, bytemuck::cast_slice(launch.info));
            let (count, dim) = (launch.cube_count, launch.cube_dim);
            let arguments = (count, dim, launch.buffers, info, launch.uploaded_from);
            self.0.call1(py, arguments).map(drop)
        };
        // If the interpreter is shutting down, nobody is left to read the results.
        (Python::try_attach(call).unwrap_or(Ok(()))).map_err(|it| Error::Other(it.into()).into())
    }
}
