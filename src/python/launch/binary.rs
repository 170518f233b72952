//! A kernel that is loaded on a device, run with or without the GIL.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;

use super::observer;
use crate::python::arguments::Source;
use crate::python::packing::Inputs;
use crate::python::{DeviceError, ToolchainError};
use crate::runtime::{Device, Error, Executable, Launch, Stopwatch, cpu, cuda};

#[pyclass(frozen, subclass, module = "cubecl._core")]
pub struct Binary {
    executable: Box<dyn Executable>,
    pub(super) device: Device,
    /// Makes an exception of the words that a kernel leaves when it stops itself.
    on_fault: Option<Py<PyAny>>,
}

#[pymethods]
impl Binary {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.on_fault)
    }
}

impl Binary {
    pub(super) fn base(
        executable: impl Executable + 'static,
        on_fault: Option<Py<PyAny>>,
    ) -> PyClassInitializer<Self> {
        PyClassInitializer::from(Self {
            device: executable.device(),
            executable: Box::new(executable),
            on_fault,
        })
    }

    /// Runs or queues a launch on the arrays of `inputs`. An `observer` is told its time.
    ///
    /// # Safety
    ///
    /// As for [`Executable::launch`].
    #[inline(always)]
    pub unsafe fn run(
        &self,
        launch: &Launch<'_>,
        inputs: &Inputs<'_, '_>,
        observer: Option<&Bound<'_, PyAny>>,
    ) -> Result<(), Box<PyErr>> {
        // SAFETY: the caller's promise.
        unsafe {
            if observer.is_none()
                && let Some(outcome) = self.executable.launch_if_brief(launch)
            {
                return outcome.map_err(|error| self.raise(inputs.py, *error).into());
            }
            self.run_detached(launch, inputs, observer)
        }
    }

    /// # Safety
    ///
    /// As for [`Self::run`].
    #[inline(never)]
    unsafe fn run_detached(
        &self,
        launch: &Launch<'_>,
        inputs: &Inputs<'_, '_>,
        observer: Option<&Bound<'_, PyAny>>,
    ) -> Result<(), Box<PyErr>> {
        let (py, device, stream) = (inputs.py, self.device, launch.stream);
        // The arrays stay alive whatever other threads do.
        let mut held = SmallVec::<[_; 32]>::new();
        (0..launch.buffers.len()).for_each(|index| held.push((*inputs.array(index)).to_owned()));
        // The kernel runs after what these streams have so far, and before what they get later.
        let mut others = SmallVec::<[_; 4]>::new();
        for other in inputs.sources.iter().filter_map(Source::own_stream) {
            if other != stream.canonical() && !others.contains(&other) {
                others.push(other);
            }
        }
        let (is_timed, mut stopwatch, mut signal) = (observer.is_some(), None, Ok(()));
        let mut interrupted = || {
            signal = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
            signal.is_err()
        };
        // SAFETY: the caller's promise. Like their addresses, the streams are the arrays' word.
        let outcome = py.detach(|| unsafe {
            (others.iter()).try_for_each(|&other| device.order_streams(other, stream))?;
            let mut work = || self.executable.launch(launch, &mut interrupted);
            if is_timed {
                stopwatch = Some(Stopwatch::around(device, stream, work)?);
            } else {
                work()?;
            }
            (others.iter()).try_for_each(|&other| device.order_streams(stream, other))
        });
        signal?;
        outcome.map_err(|error| self.raise(py, *error))?;
        if let (Some(observer), Some(stopwatch)) = (observer, stopwatch) {
            observer::after(observer, &inputs.signature.name, stopwatch)?;
        }
        Ok(())
    }

    #[cold]
    fn raise(&self, py: Python<'_>, error: Error) -> PyErr {
        let (Error::Fault(fault), Some(on_fault)) = (&error, &self.on_fault) else {
            return error.into();
        };
        let exception = PyTuple::new(py, fault).and_then(|it| on_fault.bind(py).call1((it,)));
        exception.map_or_else(|error| error, PyErr::from_value)
    }
}

/// A shared library that exports `cubecl_entry`.
#[pyclass(frozen, extends = Binary, module = "cubecl._core")]
pub struct CpuKernel;

#[pymethods]
impl CpuKernel {
    #[new]
    #[pyo3(signature = (path, *, cube_cost, stack_bytes, on_fault, serial = false))]
    fn new(
        path: PathBuf,
        cube_cost: Option<Bound<'_, PyInt>>,
        stack_bytes: usize,
        on_fault: Py<PyAny>,
        serial: bool,
    ) -> PyResult<PyClassInitializer<Self>> {
        // A bad thread count is reported now, and not by the first launch that is large.
        cpu::Pool::get()?;
        // Nested loops with constant bounds can multiply to any size.
        let cube_cost = cube_cost.map(|cost| cost.extract().unwrap_or(u64::MAX));
        // SAFETY: this private class is given only what our toolchain built.
        let mut kernel = unsafe { cpu::Kernel::load(&path, cube_cost, stack_bytes) }?;
        kernel.is_serial = serial;
        Ok(Binary::base(kernel, Some(on_fault)).add_subclass(Self))
    }
}

/// A cubin's kernel, loaded on one device.
#[pyclass(frozen, extends = Binary, module = "cubecl._core")]
pub struct CudaKernel {
    /// In bytes, as compiled.
    #[pyo3(get)]
    parameter_sizes: Vec<usize>,
}

#[pymethods]
impl CudaKernel {
    #[new]
    #[pyo3(signature = (cubin, name, device, *, shared_memory_size))]
    fn new(
        py: Python<'_>,
        cubin: &[u8],
        name: &str,
        device: u32,
        shared_memory_size: u64,
    ) -> PyResult<PyClassInitializer<Self>> {
        // SAFETY: the one caller passes NVRTC's output, which the disk cache has verified.
        let kernel = py.detach(|| unsafe {
            cuda::Kernel::load(cuda::Gpu::get(device)?, cubin, name, shared_memory_size)
        })?;
        let parameter_sizes = kernel.parameter_sizes().to_vec();
        Ok(Binary::base(kernel, None).add_subclass(Self { parameter_sizes }))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Cpu(error) => error.into(),
            Error::Cuda(error) => error.into(),
            Error::Fault(words) => {
                DeviceError::new_err(format!("the kernel stopped with {words:?}"))
            }
            Error::Other(error) => match error.downcast::<Self>() {
                Ok(raised) => *raised,
                Err(error) => DeviceError::new_err(error.to_string()),
            },
        }
    }
}

impl From<cpu::Error> for PyErr {
    fn from(error: cpu::Error) -> Self {
        use cpu::Error::{Forked, Load, NoThread, Stack, ThreadCount};
        let message = error.to_string();
        match error {
            ThreadCount(_) | Stack(_) => PyValueError::new_err(message),
            Load { .. } => ToolchainError::new_err(message),
            NoThread(_) | Forked => DeviceError::new_err(message),
        }
    }
}

/// The number of threads that a CPU launch may use.
#[pyfunction]
pub fn default_threads() -> PyResult<usize> {
    Ok(cpu::default_threads()?)
}
