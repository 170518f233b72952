//! Names, numbers and errors of `abi`, to and from Python.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyIndexError, PyOverflowError, PyValueError};
use pyo3::prelude::*;

use crate::abi::{BuildError, LayoutError, Number, ScalarType, UnknownName, UnknownRelease};

impl From<UnknownName> for PyErr {
    fn from(error: UnknownName) -> Self {
        PyValueError::new_err(error.to_string())
    }
}

impl From<UnknownRelease> for PyErr {
    fn from(error: UnknownRelease) -> Self {
        PyValueError::new_err(error.to_string())
    }
}

impl From<LayoutError> for PyErr {
    fn from(error: LayoutError) -> Self {
        match error {
            LayoutError::IndexOutOfRange { .. } => PyIndexError::new_err(error.to_string()),
            _ => PyValueError::new_err(error.to_string()),
        }
    }
}

impl From<BuildError> for PyErr {
    fn from(error: BuildError) -> Self {
        let message = error.to_string();
        match error {
            BuildError::Encode(_) | BuildError::Overflow { .. } => {
                PyOverflowError::new_err(message)
            }
            _ => PyValueError::new_err(message),
        }
    }
}

/// The Python value of `bits`. That of an `e2m1x2` is the pair of its lanes.
pub fn decode(py: Python<'_>, ty: ScalarType, bits: u64) -> PyResult<Py<PyAny>> {
    if ty == ScalarType::E2m1x2 {
        let lane = |bits| decode(py, ScalarType::E2m1, bits);
        return (lane(bits & 0xF)?, lane(bits >> 4)?).into_py_any(py);
    }
    match ty.decode(bits) {
        Number::Int(value) => value.into_py_any(py),
        Number::Float(value) => value.into_py_any(py),
        Number::Bool(value) => value.into_py_any(py),
    }
}
