//! The least that lets a GPU be used with NumPy alone.

use std::mem::ManuallyDrop;
use std::slice;
use std::sync::Arc;

use numpy::PyUntypedArrayMethods;
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use pyo3::{ffi, intern};

use super::export;
use crate::python::arguments::{
    Access, ArgumentResult, ArrayView, Dtype, Records, dlpack, with_view,
};
use crate::runtime::Device;
use crate::runtime::cuda::{Gpu, Memory, Result, Stream};

/// What an array shares with the tensors exported from it, which may outlive it.
pub struct Storage {
    pub memory: ManuallyDrop<Memory>,
    pub element: Dtype,
    pub shape: Box<[i64]>,
    /// In elements.
    pub strides: Box<[i64]>,
}

/// Freeing waits for the device, so it is done without the GIL.
///
/// The last owner may be another library's tensor, dropped on any thread, with the GIL or without.
/// PyO3's own count of that is wrong once the library has released it, so this asks Python.
impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let memory = unsafe { ManuallyDrop::take(&mut self.memory) };
        // SAFETY: the first call is allowed on any thread, also after Python has shut down. The
        // others are paired, and the second gives the thread the GIL that the third releases.
        unsafe {
            // A thread that Python does not know has no GIL to release.
            if ffi::PyGILState_GetThisThreadState().is_null() {
                return drop(memory);
            }
            let before = ffi::PyGILState_Ensure();
            let thread = ffi::PyEval_SaveThread();
            drop(memory);
            ffi::PyEval_RestoreThread(thread);
            ffi::PyGILState_Release(before);
        }
    }
}

/// A C-contiguous array on a CUDA device, from `empty` or `to_device`.
///
/// Kernels take it as an argument, and other libraries share its memory through `from_dlpack`.
#[pyclass(frozen, module = "cubecl.cuda")]
pub struct DeviceArray {
    pub storage: Arc<Storage>,
    /// The NumPy dtype of the elements.
    #[pyo3(get)]
    dtype: Py<PyAny>,
    /// Then the storage is of bytes, with one more axis for those of an item.
    is_structured: bool,
}

#[pymethods]
impl DeviceArray {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let shape = &self.storage.shape;
        PyTuple::new(py, &shape[..shape.len() - usize::from(self.is_structured)])
    }

    /// The ordinal of the CUDA device.
    #[getter]
    fn device(&self) -> u32 {
        self.storage.memory.device().ordinal
    }

    /// A copy on the host, taken once every stream of the device has finished its work.
    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let numpy = py.import(intern!(py, "numpy"))?;
        let host = numpy.call_method1(intern!(py, "zeros"), (self.shape(py)?, &self.dtype))?;
        let (address, size) = inspect(&host, "DeviceArray.numpy", bytes)?;
        let memory = &self.storage.memory;
        // SAFETY: these are the bytes of a new array, which no one else can reach, and the device
        // has at least as many as are copied.
        py.detach(|| unsafe {
            let out = slice::from_raw_parts_mut(address as *mut u8, size.min(memory.size()));
            memory.device().read(memory.address(), out)
        })?;
        Ok(host)
    }

    /// NumPy would otherwise wrap the array in one of dtype object.
    #[pyo3(signature = (dtype=None, copy=None))]
    #[allow(unused_variables)]
    fn __array__(&self, dtype: Option<Py<PyAny>>, copy: Option<bool>) -> PyResult<()> {
        Err(PyTypeError::new_err(format!(
            "this array is on cuda:{}; copy it to the host with .numpy()",
            self.device()
        )))
    }

    fn __dlpack_device__(&self) -> (i32, u32) {
        (dlpack::CUDA, self.device())
    }

    /// Shares the memory. `stream` is made to wait for the work now on the default stream.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, u32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        if copy == Some(true) || dl_device.is_some_and(|it| it != self.__dlpack_device__()) {
            return Err(PyBufferError::new_err(format!(
                "a DeviceArray can only be shared where it is, on cuda:{}; .numpy() makes a copy",
                self.device()
            )));
        }
        match stream {
            None | Some(-1..=1) => {}
            Some(handle @ 2..) => {
                let (device, waiter) = (self.storage.memory.device(), Stream(handle as usize));
                // SAFETY: the protocol has the consumer name a live stream.
                py.detach(|| unsafe {
                    // A graph cannot wait for work from before its capture.
                    if device.is_capturing(waiter)? {
                        return Ok(());
                    }
                    device.order_streams(Stream::default(), waiter)
                })?;
            }
            Some(other) => {
                return Err(PyValueError::new_err(format!(
                    "stream must be None, -1 or a CUDA stream handle, not {other}"
                )));
            }
        }
        let versioned = max_version.is_some_and(|(major, _)| major >= 1);
        export::capsule(py, &self.storage, versioned)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (shape, device) = (self.shape(py)?, self.device());
        Ok(format!(
            "DeviceArray(shape={shape}, dtype={}, device={device})",
            self.dtype
        ))
    }
}

impl DeviceArray {
    #[inline(always)]
    pub fn view(&self) -> ArrayView<'_> {
        let storage = &*self.storage;
        ArrayView {
            address: storage.memory.address() as usize,
            device: Device::Cuda(self.device()),
            element: storage.element,
            read_only: false,
            shape: &storage.shape,
            strides: &storage.strides,
            stride_shift: 0,
        }
    }

    pub fn records<'a>(&'a self, py: Python<'a>) -> Option<Records<'a>> {
        let records = Records::of_bytes(self.view()).filter(|_| self.is_structured)?;
        let dtype = Some(self.dtype.bind_borrowed(py));
        Some(Records { dtype, ..records })
    }

    /// An array with the shape and the dtype of `model`. `allocate` is given its size in bytes.
    fn like(
        model: &Bound<'_, PyAny>,
        caller: &str,
        allocate: impl FnOnce(usize) -> Result<Memory> + Send,
    ) -> PyResult<Self> {
        let py = model.py();
        let (element, shape, size) = inspect(model, caller, |view| {
            let shape: Box<[i64]> = view.shape().map(|extent| extent as i64).collect();
            let size = view.as_tensor(1)?.len as usize * view.element_size();
            Ok((view.element, shape, size))
        })?;
        let is_structured = shape.len() > model.cast::<numpy::PyUntypedArray>()?.ndim();
        let mut strides = vec![1_i64; shape.len()].into_boxed_slice();
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
        }
        let memory = ManuallyDrop::new(py.detach(|| allocate(size))?);
        Ok(Self {
            storage: Arc::new(Storage {
                memory,
                element,
                shape,
                strides,
            }),
            dtype: model.getattr(intern!(py, "dtype"))?.unbind(),
            is_structured,
        })
    }
}

#[pyfunction]
pub fn cuda_empty_like(model: &Bound<'_, PyAny>, device: u32) -> PyResult<DeviceArray> {
    DeviceArray::like(model, "empty", |size| Memory::new(Gpu::get(device)?, size))
}

/// `host` is a C-contiguous NumPy array.
#[pyfunction]
pub fn cuda_to_device(host: &Bound<'_, PyAny>, device: u32) -> PyResult<DeviceArray> {
    let (address, size) = inspect(host, "to_device", bytes)?;
    DeviceArray::like(host, "to_device", |_| {
        // SAFETY: these are the array's bytes, and NumPy resizes no array that is referred to.
        let data = unsafe { slice::from_raw_parts(address as *const u8, size) };
        Memory::with_data(Gpu::get(device)?, data)
    })
}

/// Reads a NumPy array as a launch does, and so refuses the same dtypes in the same words.
fn inspect<T>(
    array: &Bound<'_, PyAny>,
    caller: &str,
    read: impl FnOnce(&ArrayView<'_>) -> ArgumentResult<T>,
) -> PyResult<T> {
    let array = array.cast::<numpy::PyUntypedArray>()?.as_any();
    let result = with_view(array.as_borrowed(), Access::Memory, |_, view| read(view));
    result.map_err(|error| error.at(array.py(), caller))
}

/// The address and the size of a contiguous array. NumPy gives even an empty one an address.
fn bytes(view: &ArrayView<'_>) -> ArgumentResult<(usize, usize)> {
    Ok((
        view.address,
        view.as_array(1)?.len as usize * view.element_size(),
    ))
}
