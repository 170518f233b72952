//! The producer's side of DLPack.

use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::Arc;

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::array::Storage;
use crate::python::arguments::dlpack::{self, Tensor, Unversioned, Versioned};

/// A capsule that keeps `storage` alive until its consumer is done, or until it dies unused.
pub fn capsule<'py>(
    py: Python<'py>,
    storage: &Arc<Storage>,
    versioned: bool,
) -> PyResult<Bound<'py, PyCapsule>> {
    let tensor = describe(storage).ok_or_else(|| {
        let element = storage.element;
        PyBufferError::new_err(format!(
            "arrays of unpacked {element} cannot be shared through DLPack"
        ))
    })?;
    if versioned {
        wrap::<Versioned>(py, tensor, storage)
    } else {
        wrap::<Unversioned>(py, tensor, storage)
    }
}

fn describe(storage: &Storage) -> Option<Tensor> {
    let with_code = |code| Tensor {
        data: storage.memory.address() as _,
        device_type: dlpack::CUDA,
        device_id: storage.memory.device().ordinal as i32,
        rank: storage.shape.len() as i32,
        code,
        bits: 8 * storage.element.size() as u8,
        lanes: 1,
        shape: storage.shape.as_ptr(),
        strides: storage.strides.as_ptr(),
        byte_offset: 0,
    };
    (0..=u8::MAX)
        .map(with_code)
        .find(|tensor| tensor.element() == Some(storage.element))
}

/// One of the protocol's two structs, with `delete` for its deleter.
trait Managed: Sized {
    const CAPSULE: &'static CStr;
    fn new(tensor: Tensor) -> Self;
}

impl Managed for Unversioned {
    const CAPSULE: &'static CStr = c"dltensor";

    fn new(tensor: Tensor) -> Self {
        Self {
            tensor,
            context: std::ptr::null_mut(),
            deleter: Some(delete),
        }
    }
}

impl Managed for Versioned {
    const CAPSULE: &'static CStr = c"dltensor_versioned";

    fn new(tensor: Tensor) -> Self {
        // 1.1 brought the 8-bit floats.
        Self {
            major: 1,
            minor: 1,
            context: std::ptr::null_mut(),
            deleter: Some(delete),
            flags: 0,
            tensor,
        }
    }
}

/// `managed` comes first, so that its address is this struct's.
#[repr(C)]
struct Loan<M> {
    managed: M,
    storage: Arc<Storage>,
}

fn wrap<'py, M: Managed>(
    py: Python<'py>,
    tensor: Tensor,
    storage: &Arc<Storage>,
) -> PyResult<Bound<'py, PyCapsule>> {
    let loan = Loan {
        managed: M::new(tensor),
        storage: Arc::clone(storage),
    };
    let loan = NonNull::from(Box::leak(Box::new(loan)));
    // SAFETY: the loan is freed once: by the consumer, by the capsule, or here if there is none.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(
            py,
            loan.cast(),
            M::CAPSULE,
            Some(delete_unused::<M>),
        )
        .inspect_err(|_| delete::<M>(loan.as_ptr().cast()))
    }
}

/// Consumers call this on any thread, with the GIL or without.
unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: the pointer is that of a boxed loan, which its one owner gives up.
    drop(unsafe { Box::from_raw(managed.cast::<Loan<M>>()) });
}

unsafe extern "C" fn delete_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a consumer renames the capsule, so one that has its name still owns the loan.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::CAPSULE.as_ptr()) != 0 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::CAPSULE.as_ptr()).cast());
        }
    }
}
