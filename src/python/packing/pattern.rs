//! Takes nested arguments apart: structs, tuples, optional values, vectors and complex numbers.
//!
//! What is left are *leaves*, the scalars, arrays and `Comptime` values that a plan packs. For
//! `p: Params, bias: Array[f32] | None`, they may be `p.dt`, `p.origin[0]`, `p.origin[1]` and `bias`.
//! A pattern has no choices in it. Python makes one for each way that the arguments can nest, and it
//! is Python that says what is wrong with arguments that match none.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit, ffi, intern};
use smallvec::SmallVec;

use super::Signature;
use crate::python::arguments::{Argument, ArgumentError};
use crate::python::fastcall::may_drop_objects;

/// These are owned, as a hook or another thread can take a field from its dataclass.
#[derive(Default)]
pub struct Leaves<'py>(SmallVec<[Bound<'py, PyAny>; 16]>);

impl<'py> Leaves<'py> {
    #[inline(always)]
    pub fn as_arguments(&self) -> &[Argument<'_, 'py>] {
        // SAFETY: `Bound` and `Borrowed` are both a transparent non-null pointer, and these are
        // kept alive by `self`.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len()) }
    }
}

/// A pattern for each parameter.
pub struct Patterns(Box<[Pattern]>);

enum Pattern {
    Leaf,
    /// A leaf that is not `None`.
    Present,
    Absent,
    /// A `Comptime` field, to a callee that has no use for it.
    Ignored,
    Complex,
    /// A sequence or an array of this many leaves.
    Vector(usize),
    /// A `NamedTuple` of exactly this class, or without one any tuple or list.
    Tuple(Option<Py<PyType>>, Patterns),
    /// A dataclass of exactly this class, and the names of its fields.
    Dataclass(Py<PyType>, Box<[Py<PyString>]>, Patterns),
}

impl Patterns {
    /// Reads tuples that start with the name of a kind, such as `("vector", 3)`.
    pub fn new(described: &Bound<'_, PyAny>) -> PyResult<Self> {
        let patterns = described.try_iter()?.map(|it| Pattern::new(&it?));
        Ok(Self(patterns.collect::<PyResult<_>>()?))
    }

    /// Whether the arguments match. If so `leaves` has as many as `flat` has parameters. Python code
    /// may run.
    #[inline]
    pub fn split<'py>(
        &self,
        arguments: &[Argument<'_, 'py>],
        flat: &Signature,
        leaves: &mut Leaves<'py>,
    ) -> PyResult<bool> {
        leaves.0.clear();
        for (pattern, argument) in self.0.iter().zip(arguments) {
            match pattern.split(argument, leaves) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => {
                    may_drop_objects(argument.py());
                    return ArgumentError::from(error)
                        .dismiss(argument.py())
                        .map(|()| false);
                }
            }
        }
        Ok(leaves.0.len() == flat.parameters.len())
    }

    #[inline]
    fn split_tuple<'py>(
        &self,
        tuple: &Bound<'py, PyTuple>,
        leaves: &mut Leaves<'py>,
    ) -> PyResult<bool> {
        let items = tuple.iter_borrowed();
        if items.len() != self.0.len() {
            return Ok(false);
        }
        for (pattern, item) in self.0.iter().zip(items) {
            if !pattern.split(&item, leaves)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.iter().try_for_each(|pattern| match pattern {
            Pattern::Tuple(class, parts) => visit.call(class).and(parts.traverse(visit)),
            Pattern::Dataclass(class, _, parts) => visit.call(class).and(parts.traverse(visit)),
            _ => Ok(()),
        })
    }
}

impl Pattern {
    fn new(described: &Bound<'_, PyAny>) -> PyResult<Self> {
        let part = |index: usize| described.get_item(index);
        Ok(match part(0)?.extract::<String>()?.as_str() {
            "leaf" => Self::Leaf,
            "present" => Self::Present,
            "absent" => Self::Absent,
            "ignored" => Self::Ignored,
            "complex" => Self::Complex,
            "vector" => Self::Vector(part(1)?.extract()?),
            "tuple" => Self::Tuple(part(1)?.extract()?, Patterns::new(&part(2)?)?),
            "dataclass" => {
                let names: Vec<String> = part(2)?.extract()?;
                let intern = |name: &String| PyString::intern(described.py(), name).unbind();
                let names = names.iter().map(intern).collect();
                Self::Dataclass(part(1)?.extract()?, names, Patterns::new(&part(3)?)?)
            }
            other => return Err(PyValueError::new_err(format!("{other:?} is no pattern"))),
        })
    }

    #[inline(always)]
    fn split<'py>(&self, value: &Bound<'py, PyAny>, leaves: &mut Leaves<'py>) -> PyResult<bool> {
        match self {
            Self::Leaf => leaves.0.push(value.clone()),
            Self::Present if !value.is_none() => leaves.0.push(value.clone()),
            _ => return self.split_other(value, leaves),
        }
        Ok(true)
    }

    fn split_other<'py>(
        &self,
        value: &Bound<'py, PyAny>,
        leaves: &mut Leaves<'py>,
    ) -> PyResult<bool> {
        let py = value.py();
        let has_class = |class: &Py<PyType>| class.as_ptr() == value.get_type_ptr().cast();
        match self {
            Self::Absent => Ok(value.is_none()),
            Self::Ignored => Ok(true),
            Self::Complex if !value.is_none() => {
                leaves.0.push(value.getattr(intern!(py, "real"))?);
                leaves.0.push(value.getattr(intern!(py, "imag"))?);
                Ok(true)
            }
            &Self::Vector(width) if is_sequence(value) => {
                if value.len()? != width {
                    return Ok(false);
                }
                let lanes = as_tuple(value)?;
                leaves.0.extend(lanes.iter());
                Ok(lanes.len() == width)
            }
            Self::Tuple(class, parts) if class.as_ref().is_none_or(has_class) => {
                match value.cast::<PyTuple>() {
                    Ok(tuple) => parts.split_tuple(tuple, leaves),
                    Err(_) if value.is_instance_of::<PyList>() => {
                        parts.split_tuple(&as_tuple(value)?, leaves)
                    }
                    Err(_) => Ok(false),
                }
            }
            Self::Dataclass(class, names, parts) if has_class(class) => {
                for (name, pattern) in names.iter().zip(&parts.0) {
                    if !pattern.split(&value.getattr(name)?, leaves)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            _ => Ok(false),
        }
    }
}

/// Whether an object has items and is no dict. To the C API, a torch tensor is only a mapping.
#[inline]
fn is_sequence(object: &Bound<'_, PyAny>) -> bool {
    let pointer = object.as_ptr();
    // SAFETY: the functions take any object, and raise nothing.
    unsafe {
        ffi::PySequence_Check(pointer) != 0
            || (ffi::PyMapping_Check(pointer) != 0 && !object.is_instance_of::<PyDict>())
    }
}

/// `tuple(sequence)`.
fn as_tuple<'py>(sequence: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
    // SAFETY: the function takes any object, and gives a new reference to a tuple, or an error.
    unsafe {
        let tuple = ffi::PySequence_Tuple(sequence.as_ptr());
        Ok(Bound::from_owned_ptr_or_err(sequence.py(), tuple)?.cast_into_unchecked())
    }
}

/// For arguments that do not match the pattern that Python has just found for them.
#[cold]
pub fn unsteady(signature: &Signature) -> PyErr {
    PyValueError::new_err(format!(
        "{}: the fields or the items of an argument changed while they were read",
        signature.name
    ))
}
