//! The consumer's side of DLPack 1.x: its structs, its capsules and its C exchange API.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{self, NonNull};
use std::slice;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyType};
use pyo3::{ffi, intern};

use super::{Argument, ArgumentError, ArgumentResult, ArrayView, Dtype, MAX_RANK, describe};
use crate::abi::ScalarType;
use crate::runtime::Device;

const CPU: i32 = 1;
pub const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;

const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

const COMPLEX: u8 = 5;

/// `DLTensor`, with its device and its data type spelled out.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tensor {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub rank: i32,
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

/// `DLManagedTensor`.
#[repr(C)]
pub struct Unversioned {
    pub tensor: Tensor,
    pub context: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLManagedTensorVersioned`. Only the fields up to `flags` hold for every major version.
#[repr(C)]
pub struct Versioned {
    pub major: u32,
    pub minor: u32,
    pub context: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub tensor: Tensor,
}

/// `DLPackExchangeAPIHeader`.
#[repr(C)]
struct ExchangeHeader {
    major: u32,
    minor: u32,
    previous: *const Self,
}

/// `DLPackExchangeAPI`: a producer's C functions, which live as long as the process.
#[repr(C)]
pub(super) struct Exchange {
    header: ExchangeHeader,
    allocate: *const c_void,
    export: unsafe extern "C" fn(*mut ffi::PyObject, *mut *mut Versioned) -> c_int,
    import: *const c_void,
    lend: Option<unsafe extern "C" fn(*mut ffi::PyObject, *mut Tensor) -> c_int>,
    current_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

// SAFETY: the table is constant.
unsafe impl Sync for Exchange {}

impl Exchange {
    /// The table of `class`, if it has one of a version that we speak.
    pub fn of(class: &Bound<'_, PyType>) -> PyResult<Option<&'static Self>> {
        let attribute = class.getattr_opt(intern!(class.py(), "__dlpack_c_exchange_api__"))?;
        let table = attribute.and_then(|it| capsule_pointer(&it, c"dlpack_exchange_api"));
        let mut header = table.map_or(ptr::null(), |it| it.as_ptr().cast::<ExchangeHeader>());
        // SAFETY: a capsule of that name holds a chain of static tables, which ends in null.
        unsafe {
            while !header.is_null() && (*header).major != 1 {
                header = (*header).previous;
            }
            Ok(header.cast::<Self>().as_ref())
        }
    }

    pub fn lends(&self) -> bool {
        self.lend.is_some()
    }

    /// # Safety
    ///
    /// The table is that of the array's type, and [`Self::lends`]. The view is not used once
    /// Python code has run.
    #[inline]
    pub unsafe fn lend<'a>(&self, array: Argument<'a, '_>) -> ArgumentResult<ArrayView<'a>> {
        // SAFETY: all zeros is a valid `Tensor`, and the caller vouches for the rest.
        unsafe {
            let mut tensor: Tensor = std::mem::zeroed();
            let status = self.lend.unwrap_unchecked()(array.as_ptr(), &mut tensor);
            check(array.py(), status)?;
            tensor.view(false)
        }
    }

    /// # Safety
    ///
    /// The table is that of the array's type.
    pub unsafe fn export(&self, array: Argument<'_, '_>) -> ArgumentResult<Export> {
        let mut managed = ptr::null_mut();
        // SAFETY: the caller vouches for the table.
        check(array.py(), unsafe {
            (self.export)(array.as_ptr(), &mut managed)
        })?;
        let managed = NonNull::new(managed)
            .ok_or_else(|| ArgumentError::wrong_value("its library exported a null tensor"))?;
        // SAFETY: on success the tensor is ours.
        unsafe { Export::new(Owner::Versioned(managed)) }
    }

    pub fn current_stream(&self, py: Python<'_>, ordinal: u32) -> ArgumentResult<usize> {
        let mut stream = ptr::null_mut();
        // SAFETY: the function takes any device, and the thread is attached.
        check(py, unsafe {
            (self.current_stream)(CUDA, ordinal as i32, &mut stream)
        })?;
        Ok(stream as usize)
    }
}

#[inline]
fn check(py: Python<'_>, status: c_int) -> ArgumentResult<()> {
    match status {
        0 => Ok(()),
        _ => Err(ArgumentError::not_exported(py, PyErr::fetch(py))),
    }
}

fn capsule_pointer(object: &Bound<'_, PyAny>, name: &CStr) -> Option<NonNull<c_void>> {
    let capsule = object.cast::<PyCapsule>().ok()?;
    let named = capsule.is_valid_checked(Some(name));
    named.then(|| capsule.pointer_checked(Some(name)).ok())?
}

enum Owner {
    Unversioned(NonNull<Unversioned>),
    Versioned(NonNull<Versioned>),
}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: the tensor is ours, and is not used again.
        unsafe {
            match *self {
                Self::Unversioned(it) => (*it.as_ptr()).deleter.map(|delete| delete(it.as_ptr())),
                Self::Versioned(it) => (*it.as_ptr()).deleter.map(|delete| delete(it.as_ptr())),
            }
        };
    }
}

/// A tensor that its producer keeps alive until this is dropped, which may run Python code.
pub(super) struct Export {
    tensor: Tensor,
    flags: u64,
    /// What `tensor.strides` points at, if the producer left the strides out.
    _strides: Vec<i64>,
    _owner: Owner,
}

// SAFETY: DLPack lets a consumer use a tensor, and call its deleter, on any thread.
unsafe impl Send for Export {}

impl Export {
    /// Calls `__dlpack__`. On CUDA, the producer makes the data ready for work on `stream`.
    pub fn call(array: Argument<'_, '_>, stream: Option<usize>) -> ArgumentResult<Self> {
        let py = array.py();
        let options = PyDict::new(py);
        if let Some(stream) = stream {
            // The protocol forbids 0, and has 1 for the legacy default stream, as the driver does.
            // All ones is its -1, which asks for no synchronization.
            options.set_item(intern!(py, "stream"), stream.max(1) as isize)?;
        }
        options.set_item(intern!(py, "max_version"), (1, 1))?;
        let call = || array.call_method(intern!(py, "__dlpack__"), (), Some(&options));
        let capsule = match call() {
            // Producers from before DLPack 1.0 do not know the keyword.
            Err(error) if error.is_instance_of::<PyTypeError>(py) => {
                options.del_item(intern!(py, "max_version"))?;
                call()
            }
            result => result,
        };
        let capsule = capsule.map_err(|error| ArgumentError::not_exported(py, error))?;
        let (owner, used) = if let Some(it) = capsule_pointer(&capsule, c"dltensor_versioned") {
            (Owner::Versioned(it.cast()), c"used_dltensor_versioned")
        } else if let Some(it) = capsule_pointer(&capsule, c"dltensor") {
            (Owner::Unversioned(it.cast()), c"used_dltensor")
        } else {
            return Err(ArgumentError::wrong_type(format_args!(
                "expected an unused DLPack capsule from __dlpack__, got {}",
                describe(&capsule)
            )));
        };
        // SAFETY: renaming a valid capsule cannot fail, and makes the tensor in it ours.
        unsafe {
            ffi::PyCapsule_SetName(capsule.as_ptr(), used.as_ptr());
            Self::new(owner)
        }
    }

    /// # Safety
    ///
    /// `owner` points at a live managed tensor.
    unsafe fn new(owner: Owner) -> ArgumentResult<Self> {
        // SAFETY: the caller vouches for the pointer, and the version for the layout behind it.
        let (mut tensor, flags) = unsafe {
            match owner {
                Owner::Unversioned(it) => (it.as_ref().tensor, 0),
                Owner::Versioned(it) => match (*it.as_ptr()).major {
                    1 => (it.as_ref().tensor, it.as_ref().flags),
                    major => {
                        return Err(ArgumentError::wrong_value(format_args!(
                            "expected a tensor of DLPack version 1, got one of version {major}"
                        )));
                    }
                },
            }
        };
        let mut strides = Vec::new();
        if tensor.strides.is_null() {
            // SAFETY: the owner keeps the shape alive.
            let shape = unsafe { tensor.axes(tensor.shape) }?;
            strides.resize(shape.len(), 1_i64);
            for axis in (1..shape.len()).rev() {
                strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
            }
            tensor.strides = strides.as_ptr();
        }
        Ok(Self {
            tensor,
            flags,
            _strides: strides,
            _owner: owner,
        })
    }

    pub fn device(&self) -> ArgumentResult<Device> {
        device(self.tensor.device_type, self.tensor.device_id)
    }

    /// Whether writes would be lost, because the producer handed out a copy.
    pub fn is_copy(&self) -> bool {
        self.flags & IS_COPIED != 0
    }

    pub fn view(&self) -> ArgumentResult<ArrayView<'_>> {
        // SAFETY: `self` keeps the shape and the strides alive.
        unsafe { self.tensor.view(self.flags & READ_ONLY != 0) }
    }
}

impl Tensor {
    /// # Safety
    ///
    /// The shape and the strides live for `'a`.
    #[inline]
    pub(super) unsafe fn view<'a>(&self, read_only: bool) -> ArgumentResult<ArrayView<'a>> {
        // SAFETY: the caller vouches for both.
        let (shape, strides) = unsafe { (self.axes(self.shape)?, self.axes(self.strides)?) };
        let address = match self.data as usize {
            0 => 0,
            base => base.wrapping_add(self.byte_offset as usize),
        };
        Ok(ArrayView {
            address,
            device: device(self.device_type, self.device_id)?,
            element: self.element().ok_or_else(|| self.unsupported())?,
            read_only,
            shape,
            strides,
            stride_shift: 0,
        })
    }

    /// # Safety
    ///
    /// `first` is null, or points at one value for each axis, which live for `'a`.
    #[inline]
    unsafe fn axes<'a>(&self, first: *const i64) -> ArgumentResult<&'a [i64]> {
        match self.rank as usize {
            0 => Ok(&[]),
            1..=MAX_RANK if first.is_null() => Err(ArgumentError::wrong_value(
                "its library exported a tensor without a shape or strides",
            )),
            // SAFETY: the caller vouches for the pointer.
            rank @ 1..=MAX_RANK => Ok(unsafe { slice::from_raw_parts(first, rank) }),
            _ => Err(ArgumentError::wrong_value(format_args!(
                "expected a rank of at most {MAX_RANK}, got {}",
                self.rank
            ))),
        }
    }

    #[inline]
    pub fn element(&self) -> Option<Dtype> {
        Some(Dtype::of(match (self.code, self.bits, self.lanes) {
            (0, 8, 1) => ScalarType::I8,
            (0, 16, 1) => ScalarType::I16,
            (0, 32, 1) => ScalarType::I32,
            (0, 64, 1) => ScalarType::I64,
            (1, 8, 1) => ScalarType::U8,
            (1, 16, 1) => ScalarType::U16,
            (1, 32, 1) => ScalarType::U32,
            (1, 64, 1) => ScalarType::U64,
            (2, 16, 1) => ScalarType::F16,
            (2, 32, 1) => ScalarType::F32,
            (2, 64, 1) => ScalarType::F64,
            (4, 16, 1) => ScalarType::Bf16,
            (6, 8, 1) => ScalarType::Bool,
            (10, 8, 1) => ScalarType::E4m3,
            (12, 8, 1) => ScalarType::E5m2,
            (14, 8, 1) => ScalarType::Ue8m0,
            (17, 4, 2) => ScalarType::E2m1x2,
            (COMPLEX, 64, 1) => return Some(Dtype::COMPLEX64),
            (COMPLEX, 128, 1) => return Some(Dtype::COMPLEX128),
            _ => return None,
        }))
    }

    #[cold]
    fn unsupported(&self) -> ArgumentError {
        let Self {
            code, bits, lanes, ..
        } = *self;
        let got = match code {
            COMPLEX => format!("complex{bits}; view it as pairs of floats"),
            _ => format!("DLPack type code {code}, with {bits} bits and {lanes} lanes"),
        };
        ArgumentError::wrong_type(format_args!(
            "expected an array of booleans or numbers that kernels have, got one of {got}"
        ))
    }
}

/// Where kernels on memory of this DLPack device run.
#[inline]
pub(super) fn device(device_type: i32, id: i32) -> ArgumentResult<Device> {
    match (device_type, u32::try_from(id)) {
        (CPU | CUDA_HOST, _) => Ok(Device::Cpu),
        (CUDA | CUDA_MANAGED, Ok(ordinal)) => Ok(Device::Cuda(ordinal)),
        _ => Err(ArgumentError::wrong_value(format_args!(
            "expected an array on the CPU or on a CUDA device, got one on DLPack device \
             ({device_type}, {id}); move it to one of those"
        ))),
    }
}
