//! Arrays without DLPack: buffers, `__array_interface__` and `__cuda_array_interface__`.
//!
//! NumPy reads the descriptions of all three, and copies nothing.

use std::cell::Cell;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyMemoryView, PyTuple};
use pyo3::{ffi, intern};

use super::ndarray::Ndarray;
use super::producer::not_an_array;
use super::{Argument, ArgumentError, ArgumentResult, ArrayView, Records, is_numpy_scalar};
use crate::runtime::cuda::Gpu;
use crate::runtime::{Device, Stream};

/// Whether `object` has one of the three. This makes no exception if it has none, and so is quick.
pub(super) fn has_any(object: Argument<'_, '_>) -> bool {
    let (py, pointer) = (object.py(), object.as_ptr());
    let names = [
        intern!(py, "__array_interface__"),
        intern!(py, "__cuda_array_interface__"),
    ];
    // SAFETY: the functions take any object, and raise nothing.
    unsafe {
        ffi::PyObject_CheckBuffer(pointer) != 0
            || names
                .iter()
                .any(|name| ffi::PyObject_HasAttr(pointer, name.as_ptr()) != 0)
    }
}

/// An ndarray over the memory of `object`, read-only if that is. While it lives, a `bytearray` or
/// an `array.array` cannot be resized.
pub(super) fn as_ndarray(object: Argument<'_, '_>) -> ArgumentResult<Py<PyAny>> {
    let py = object.py();
    // SAFETY: the function takes any object.
    let has_buffer = unsafe { ffi::PyObject_CheckBuffer(object.as_ptr()) } != 0;
    let shared = if is_numpy_scalar(object)? {
        return Err(not_an_array(object));
    } else if has_buffer {
        // NumPy would take `bytes` itself for a string.
        PyMemoryView::from(&object).and_then(|buffer| asarray(&buffer))
    } else if let Some(interface) = object.getattr_opt(intern!(py, "__array_interface__"))? {
        refuse_mask(&interface)?;
        from_interface(&interface, object)
    } else {
        return Err(not_an_array(object));
    };
    shared.map_err(|error| ArgumentError::not_shared(py, "NumPy could not view its memory", error))
}

/// What `__cuda_array_interface__` says, up to version 3.
pub(super) struct CudaInterface {
    /// An ndarray with the same dtype, shape and strides. Its memory is never touched.
    outline: Py<PyAny>,
    address: usize,
    /// An empty array has no address to tell this by, and gets that of the other arguments.
    pub device: Cell<Option<Device>>,
    /// Work on the array has to be ordered with that on this stream.
    pub stream: Option<Stream>,
}

impl CudaInterface {
    pub fn of(object: Argument<'_, '_>) -> ArgumentResult<Option<Self>> {
        let py = object.py();
        let Some(interface) = object.getattr_opt(intern!(py, "__cuda_array_interface__"))? else {
            return Ok(None);
        };
        refuse_mask(&interface)?;
        let unusable = |error| {
            ArgumentError::not_shared(py, "its __cuda_array_interface__ is unusable", error)
        };
        let (outline, address, stream) = Self::read(&interface, object).map_err(unusable)?;
        if stream == Some(0) {
            return Err(ArgumentError::wrong_value(
                "its __cuda_array_interface__ has the stream 0, which the protocol forbids; the \
                 legacy default stream is 1",
            ));
        }
        let ordinal = (address != 0).then(|| py.detach(|| Gpu::ordinal_of(address as u64)));
        let ordinal = ordinal
            .transpose()
            .map_err(|error| unusable(error.into()))?;
        let device = Cell::new(ordinal.map(Device::Cuda));
        let stream = stream.map(|handle| Stream(handle).canonical());
        Ok(Some(Self {
            outline,
            address,
            device,
            stream,
        }))
    }

    /// The outline, the address and the stream.
    fn read(
        interface: &Bound<'_, PyAny>,
        owner: Argument<'_, '_>,
    ) -> PyResult<(Py<PyAny>, usize, Option<usize>)> {
        let interface = interface.py().get_type::<PyDict>().call1((interface,))?;
        let (address, read_only): (usize, Bound<'_, PyAny>) =
            interface.get_item("data")?.extract()?;
        // NumPy treats the null pointer apart.
        interface.set_item("data", (address.max(1), read_only))?;
        let version: u32 = interface.call_method1("get", ("version", 0))?.extract()?;
        if version > 3 {
            let message = format!("it has version {version}, and the latest that is known is 3");
            return Err(PyValueError::new_err(message));
        }
        interface.set_item("version", 3)?;
        let stream = interface.call_method1("get", ("stream",))?.extract()?;
        Ok((from_interface(&interface, owner)?, address, stream))
    }

    /// # Safety
    ///
    /// The view is not used once Python code has run or the GIL was released.
    pub unsafe fn view<'a>(&'a self, py: Python<'a>) -> ArgumentResult<ArrayView<'a>> {
        // SAFETY: the outline is an ndarray, and the caller vouches for the rest.
        let outline = unsafe { Ndarray::new(self.outline.bind_borrowed(py)).view() }?;
        Ok(self.on_device(outline))
    }

    /// # Safety
    ///
    /// As for [`Self::view`].
    pub unsafe fn records<'a>(&'a self, py: Python<'a>) -> Option<Records<'a>> {
        // SAFETY: the outline is an ndarray, and the caller vouches for the rest.
        let outline = unsafe { Ndarray::new(self.outline.bind_borrowed(py)).records() }?;
        let starts = self.on_device(outline.starts);
        Some(Records { starts, ..outline })
    }

    fn on_device<'a>(&self, outline: ArrayView<'a>) -> ArrayView<'a> {
        ArrayView {
            address: self.address,
            device: self.device.get().unwrap_or(Device::FIRST_GPU),
            ..outline
        }
    }
}

/// The array that an interface describes, with no other protocol of its `owner` for NumPy to
/// prefer. It keeps both alive.
fn from_interface(interface: &Bound<'_, PyAny>, owner: Argument<'_, '_>) -> PyResult<Py<PyAny>> {
    let py = interface.py();
    // With no `data`, the memory is the owner's buffer, and this owner has none.
    let data = interface.get_item("data")?;
    if !data.is_instance_of::<PyTuple>() {
        // `asarray` would not check that this buffer is long enough.
        let entry = |key, default| interface.call_method1("get", (key, default));
        let (shape, dtype) = (interface.get_item("shape")?, interface.get_item("typestr")?);
        let (offset, strides) = (entry("offset", Some(0))?, entry("strides", None)?);
        let arguments = (shape, dtype, PyMemoryView::from(&data)?, offset, strides);
        return asarray(&py.import("numpy")?.call_method1("ndarray", arguments)?);
    }
    // Some releases of NumPy would allocate memory in its place.
    if !data.get_item(0)?.is_truthy()? && !interface.get_item("shape")?.contains(0)? {
        return Err(PyValueError::new_err("its data is a null pointer"));
    }
    let fields = [("__array_interface__", interface), ("owner", &*owner)].into_py_dict(py)?;
    let namespace = py.import("types")?.getattr("SimpleNamespace")?;
    asarray(&namespace.call((), Some(&fields))?)
}

fn asarray(object: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
    let py = object.py();
    let numpy = py.import(intern!(py, "numpy"))?;
    let array = numpy.call_method1(intern!(py, "asarray"), (object,))?;
    Ok(array
        .cast_into::<numpy::PyUntypedArray>()?
        .into_any()
        .unbind())
}

fn refuse_mask(interface: &Bound<'_, PyAny>) -> ArgumentResult<()> {
    match interface.get_item("mask") {
        Ok(mask) if !mask.is_none() => Err(ArgumentError::wrong_type(
            "expected a plain array, got a masked one, whose mask a kernel would ignore",
        )),
        _ => Ok(()),
    }
}
