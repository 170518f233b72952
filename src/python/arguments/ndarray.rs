//! Reads NumPy's structs, which is four times as fast as the buffer protocol and sees ml_dtypes.

use std::ffi::{c_char, c_int, c_long};
use std::ptr::NonNull;
use std::slice;

use numpy::npyffi::{self, NpyTypes, PyArray_Descr, PyArrayObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use super::{Argument, ArgumentError, ArgumentResult, ArrayView, Dtype, Records, dtype};
use crate::abi::{AddressType, ScalarType};
use crate::python::GilCell;

const _: () = assert!(size_of::<npyffi::npy_intp>() == 8 && size_of::<c_long>() == 8);

/// The element types by NumPy's type number, up to `NPY_HALF`.
const BUILT_IN: [Option<Dtype>; 24] = {
    use ScalarType::*;
    let leading = [
        Bool, I8, U8, I16, U16, I32, U32, I64, U64, I64, U64, F32, F64,
    ];
    let mut table = [None; 24];
    let mut number = 0;
    while number < leading.len() {
        table[number] = Some(Dtype::of(leading[number]));
        number += 1;
    }
    table[npyffi::NPY_TYPES::NPY_HALF as usize] = Some(Dtype::of(F16));
    table[npyffi::NPY_TYPES::NPY_CFLOAT as usize] = Some(Dtype::COMPLEX64);
    table[npyffi::NPY_TYPES::NPY_CDOUBLE as usize] = Some(Dtype::COMPLEX128);
    table
};

const SWAPPED: u8 = if cfg!(target_endian = "little") {
    b'>'
} else {
    b'<'
};

/// Set on the results of `np.broadcast_arrays`, which NumPy means to make read-only.
const WARN_ON_WRITE: c_int = 1 << 31;

pub(super) struct NumpyTypes {
    pub array: Py<PyType>,
    pub scalar: Py<PyType>,
}

#[inline]
pub(super) fn types(py: Python<'_>) -> PyResult<&'static NumpyTypes> {
    static TYPES: PyOnceLock<NumpyTypes> = PyOnceLock::new();
    TYPES.get_or_try_init(py, || {
        // An exception here is better than the panic that rust-numpy would make of it.
        py.import("numpy")?;
        // SAFETY: NumPy's table of C functions holds these types for good.
        let get = |name| unsafe {
            PyType::from_borrowed_type_ptr(py, npyffi::get_type_object(py, name)).unbind()
        };
        Ok(NumpyTypes {
            array: get(NpyTypes::PyArray_Type),
            scalar: get(NpyTypes::PyGenericArrType_Type),
        })
    })
}

/// Recognizes exact ndarrays, which have no hooks and so need no `Source`, by the address of their
/// type. That is never freed.
#[derive(Clone, Copy)]
pub struct NdarrayType(usize);

impl NdarrayType {
    /// Recognizes nothing.
    pub const NONE: Self = Self(0);

    pub fn get(py: Python<'_>) -> PyResult<Self> {
        Ok(Self(types(py)?.array.as_ptr() as usize))
    }

    #[inline(always)]
    pub fn cast<'a, 'py>(self, object: Argument<'a, 'py>) -> Option<Ndarray<'a, 'py>> {
        (object.get_type_ptr() as usize == self.0).then_some(Ndarray(object))
    }
}

/// An argument that is a `numpy.ndarray`.
#[derive(Clone, Copy)]
pub struct Ndarray<'a, 'py>(Argument<'a, 'py>);

impl<'a, 'py> Ndarray<'a, 'py> {
    /// # Safety
    ///
    /// The type of `array` derives from `numpy.ndarray`.
    #[inline]
    pub(super) unsafe fn new(array: Argument<'a, 'py>) -> Self {
        Self(array)
    }

    /// No Python code runs, unless kernels lack its dtype.
    ///
    /// # Safety
    ///
    /// The view is not used once Python code has run or the GIL was released.
    #[inline(always)]
    pub unsafe fn view(self) -> ArgumentResult<ArrayView<'a>> {
        // SAFETY: the caller's promise.
        let (starts, descriptor) = unsafe { self.starts() };
        let element = element(self.0.py(), descriptor).ok_or_else(|| self.unsupported())?;
        Ok(ArrayView {
            element,
            stride_shift: element.size_shift(),
            ..starts
        })
    }

    /// Its items, if it is a structured array that holds no Python objects.
    ///
    /// # Safety
    ///
    /// As for [`Self::view`].
    pub unsafe fn records(self) -> Option<Records<'a>>
    where
        'py: 'a,
    {
        let py = self.0.py();
        // SAFETY: the array keeps its descriptor alive, and the caller vouches for the rest.
        unsafe {
            let (starts, descriptor) = self.starts();
            let is_structured = descriptor.fields.type_num == npyffi::NPY_TYPES::NPY_VOID as c_int
                && npyffi::PyDataType_FLAGS(py, descriptor) & npyffi::NPY_ITEM_HASOBJECT == 0;
            is_structured.then(|| Records {
                starts,
                size: npyffi::PyDataType_ELSIZE(py, descriptor) as i64,
                dtype: Some(Borrowed::from_ptr(
                    py,
                    (&raw const *descriptor).cast_mut().cast(),
                )),
            })
        }
    }

    /// A view of the first byte of each element, and the descriptor of the elements.
    ///
    /// # Safety
    ///
    /// As for [`Self::view`].
    #[inline(always)]
    unsafe fn starts(self) -> (ArrayView<'a>, &'a PyArray_Descr) {
        // SAFETY: an ndarray has a descriptor, and an extent and a stride for each axis, which may
        // be null if there are none. Its fields lie at the same offsets in NumPy 1 and 2.
        let (fields, descriptor, shape, strides) = unsafe {
            let fields = &(*self.0.as_ptr().cast::<PyArrayObject>()).fields;
            let axes = |first: *mut isize| {
                let first = NonNull::new(first.cast::<i64>()).unwrap_or(NonNull::dangling());
                slice::from_raw_parts(first.as_ptr(), fields.nd as u32 as usize)
            };
            (
                fields,
                &*fields.descr,
                axes(fields.dimensions),
                axes(fields.strides),
            )
        };
        let view = ArrayView {
            address: fields.data as usize,
            read_only: fields.flags & (npyffi::NPY_ARRAY_WRITEABLE | WARN_ON_WRITE)
                != npyffi::NPY_ARRAY_WRITEABLE,
            ..ArrayView::described(shape, strides)
        };
        (view, descriptor)
    }

    /// Why there is no view. Python code may run.
    #[cold]
    fn unsupported(self) -> ArgumentError {
        // SAFETY: an ndarray has a descriptor, which is a Python object.
        let (swapped, dtype) = unsafe {
            let descriptor = (*self.0.as_ptr().cast::<PyArrayObject>()).fields.descr;
            (
                (*descriptor).fields.byteorder == SWAPPED as c_char,
                Bound::from_borrowed_ptr(self.0.py(), descriptor.cast()),
            )
        };
        if swapped {
            return ArgumentError::wrong_type(format_args!(
                "expected native byte order, got an array of {dtype}; convert it with \
                 x.astype(x.dtype.newbyteorder('='))"
            ));
        }
        ArgumentError::wrong_type(format_args!(
            "expected an array of booleans, integers, floats of up to 64 bits or complex numbers, \
             got one of {dtype}; convert it with astype() or view()"
        ))
    }
}

pub fn is_numpy_scalar(object: Argument<'_, '_>) -> PyResult<bool> {
    let scalar = types(object.py())?.scalar.as_ptr();
    // SAFETY: the object and the type are alive.
    Ok(unsafe { pyo3::ffi::PyObject_TypeCheck(object.as_ptr(), scalar.cast()) } != 0)
}

/// The type of a NumPy or ml_dtypes scalar, if kernels have it.
pub(super) fn scalar_type(scalar: Argument<'_, '_>) -> PyResult<Option<ScalarType>> {
    let py = scalar.py();
    // SAFETY: the function takes any type, and gives a new reference to a descriptor or an error.
    unsafe {
        let class = scalar.get_type_ptr().cast();
        let descriptor = npyffi::PY_ARRAY_API.PyArray_DescrFromTypeObject(py, class);
        let _owner = Bound::from_owned_ptr_or_err(py, descriptor.cast())?;
        Ok(element(py, &*descriptor).and_then(Dtype::scalar))
    }
}

#[inline]
fn element(py: Python<'_>, descriptor: &PyArray_Descr) -> Option<Dtype> {
    if descriptor.fields.byteorder == SWAPPED as c_char {
        return None;
    }
    match BUILT_IN.get(descriptor.fields.type_num as usize) {
        Some(&element) => element,
        None => registered_element(py, descriptor).map(Dtype::of),
    }
}

/// Recognizes the types of ml_dtypes by name, so that it need not be imported.
fn registered_element(py: Python<'_>, descriptor: &PyArray_Descr) -> Option<ScalarType> {
    // NumPy numbers the types as they are registered, and never reuses a number.
    static KNOWN: GilCell<Vec<(c_int, ScalarType)>> = GilCell::new(Vec::new());
    let number = descriptor.fields.type_num;
    if let Some(known) = KNOWN.borrow(py).iter().find(|known| known.0 == number) {
        return Some(known.1);
    }
    if number < npyffi::NPY_TYPES::NPY_USERDEF as c_int {
        return None;
    }
    // SAFETY: a live descriptor keeps its scalar type alive.
    let (class, size) = unsafe {
        (
            PyType::from_borrowed_type_ptr(py, descriptor.fields.typeobj),
            npyffi::PyDataType_ELSIZE(py, descriptor),
        )
    };
    let element = dtype::from_name(class.name().ok()?.to_str().ok()?)
        .filter(|element| element.size(AddressType::U64) == size as usize)?;
    KNOWN.borrow_mut(py).push((number, element));
    Some(element)
}
