//! Reads numbers.

use std::cmp::Ordering;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};
use pyo3::{ffi, intern};

use super::{
    Access, Argument, ArgumentError, ArgumentResult, describe, may_be_array, ndarray, with_view,
};
use crate::abi::{EncodeError, Number, ScalarType};
use crate::python::fastcall::may_drop_objects;
use crate::runtime::Device;

/// A number as it came, before it is known which type it has to fit.
#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    value: Value,
    /// The type of a NumPy scalar. A Python number has none.
    pub numpy_type: Option<ScalarType>,
}

#[derive(Clone, Copy, Debug)]
enum Value {
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    /// An integer that only a float can hold: its nearest `f64`, which may be infinite, and which
    /// side of that it lies on.
    Huge(f64, Ordering),
    /// The bits of an `e2m1x2`.
    Lanes(u8),
}

impl Scalar {
    /// Reads a Python or NumPy number, a CPU array of rank 0, or an object with `__index__`.
    /// Python code may run.
    #[inline(always)]
    pub fn read(object: Argument<'_, '_>) -> ArgumentResult<Self> {
        Self::read_for(object, None)
    }

    /// The same for a `declared` type. An `e2m1x2` also takes the pair of its lanes.
    #[inline(always)]
    pub fn read_for(
        object: Argument<'_, '_>,
        declared: Option<ScalarType>,
    ) -> ArgumentResult<Self> {
        let plain = Self::read_float(object).or_else(|| Self::read_int(object));
        plain.map_or_else(|| Self::read_other(object, declared), Ok)
    }

    /// Whether an object is a plain `float` or `int`, and so has no hooks.
    #[inline(always)]
    pub fn is_plain(object: Argument<'_, '_>) -> bool {
        object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>()
    }

    #[inline(always)]
    pub fn read_float(object: Argument<'_, '_>) -> Option<Self> {
        // SAFETY: the object is alive. As it is a `float`, the call cannot raise.
        let value = || unsafe { ffi::PyFloat_AsDouble(object.as_ptr()) };
        (object.is_exact_instance_of::<PyFloat>()).then(|| Self::plain(Value::Float(value())))
    }

    #[inline(always)]
    pub fn read_int(object: Argument<'_, '_>) -> Option<Self> {
        Some(Self::plain(Value::Signed(Self::small_int(object)?)))
    }

    #[inline(always)]
    const fn plain(value: Value) -> Self {
        Self {
            value,
            numpy_type: None,
        }
    }

    /// The value of a plain `int` of up to 64 bits. No Python code runs.
    #[inline(always)]
    pub fn small_int(object: Argument<'_, '_>) -> Option<i64> {
        if !object.is_exact_instance_of::<PyInt>() {
            return None;
        }
        let mut overflow = 0;
        // SAFETY: the object is alive. As it is an `int`, the call cannot raise.
        let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(object.as_ptr(), &mut overflow) };
        (overflow == 0).then_some(value)
    }

    #[inline(never)]
    fn read_other(object: Argument<'_, '_>, declared: Option<ScalarType>) -> ArgumentResult<Self> {
        let py = object.py();
        let class = object.get_type();
        may_drop_objects(py);
        let mut numpy_type = None;
        let value = if let Ok(flag) = object.cast_exact::<PyBool>() {
            Value::Bool(flag.is_true())
        } else if ndarray::is_numpy_scalar(object)? {
            numpy_type = ndarray::scalar_type(object)?;
            match numpy_type {
                None => return Err(not_a_number(object, "; convert it with float() or int()")),
                Some(ScalarType::Bool) => Value::Bool(object.is_truthy()?),
                Some(element) if element.is_float() => Value::Float(object.extract()?),
                Some(_) => integer(object)?,
            }
        } else if let Ok(float) = object.cast::<PyFloat>() {
            Value::Float(float.value())
        } else if object.is_instance_of::<PyInt>() {
            integer(object)?
        } else if declared == Some(ScalarType::E2m1x2)
            && let Ok((low, high)) = object.extract::<(Bound<'_, PyAny>, Bound<'_, PyAny>)>()
        {
            let lane =
                |it: Bound<'_, PyAny>| Self::read(it.as_borrowed())?.encode(ScalarType::E2m1);
            Value::Lanes((lane(low)? | lane(high)? << 4) as u8)
        } else if class.hasattr(intern!(py, "__dlpack__"))? {
            return Self::read_array(object);
        } else if class.hasattr(intern!(py, "__index__"))? {
            integer(object)?
        } else if may_be_array(object)? {
            return Self::read_array(object);
        } else if class.hasattr(intern!(py, "__float__"))? {
            return Err(not_a_number(object, "; convert it with float()"));
        } else {
            return Err(not_a_number(object, ""));
        };
        Ok(Self { value, numpy_type })
    }

    /// The one element of a CPU array of rank 0, which counts as a NumPy scalar does.
    fn read_array(array: Argument<'_, '_>) -> ArgumentResult<Self> {
        let element = with_view(array, Access::CheckedMemory, |source, view| {
            let Some(ty) = view.element.scalar() else {
                return Ok(None);
            };
            if view.rank() > 0 || view.device != Device::Cpu || ty == ScalarType::E2m1x2 {
                return Ok(None);
            }
            let extent = view.as_array(1)?;
            view.check_address(extent, 1)?;
            source.check_memory(view, extent)?;
            let (mut bytes, size) = ([0; 8], view.element_size());
            // SAFETY: the array has one element there, of at most 8 bytes.
            unsafe {
                bytes
                    .as_mut_ptr()
                    .copy_from(view.address as *const u8, size)
            };
            Ok(Some((ty, u64::from_le_bytes(bytes))))
        });
        let element = element.or_else(|error| error.dismiss(array.py()).map(|()| None))?;
        let Some((ty, bits)) = element else {
            let remedy = "; pass x.item(), or declare the parameter as an Array or a Tensor. Only a \
                          plain array of rank 0 on the CPU serves as a number";
            return Err(not_a_number(array, remedy));
        };
        let value = match ty.decode(bits) {
            Number::Bool(flag) => Value::Bool(flag),
            Number::Float(float) => Value::Float(float),
            Number::Int(integer) => integer
                .try_into()
                .map_or(Value::Unsigned(bits), Value::Signed),
        };
        let numpy_type = Some(ty);
        Ok(Self { value, numpy_type })
    }

    /// The type that a Python number gives a type variable that nothing else binds.
    #[inline]
    pub fn default_type(&self) -> ScalarType {
        match self.value {
            Value::Bool(_) => ScalarType::Bool,
            Value::Float(_) => ScalarType::F32,
            _ => ScalarType::I32,
        }
    }

    /// Whether this is an integer beyond the range of `i32`.
    #[inline]
    pub fn exceeds_i32(&self) -> bool {
        match self.value {
            Value::Bool(_) | Value::Float(_) | Value::Lanes(_) => false,
            Value::Signed(value) => i32::try_from(value).is_err(),
            Value::Unsigned(_) | Value::Huge(..) => true,
        }
    }

    /// The bits of the number as a `target`, in which `usize` and `isize` are already resolved.
    #[inline(always)]
    pub fn encode(&self, target: ScalarType) -> ArgumentResult<u64> {
        let number = match self.value {
            Value::Bool(flag) => Number::Bool(flag),
            Value::Signed(value) => Number::Int(value.into()),
            Value::Unsigned(value) => Number::Int(value.into()),
            Value::Float(value) => Number::Float(value),
            Value::Lanes(bits) => return Ok(bits.into()),
            Value::Huge(nearest, side) => return encode_huge(nearest, side, target),
        };
        target.encode(number).map_err(ArgumentError::from)
    }
}

impl From<EncodeError> for ArgumentError {
    #[cold]
    fn from(error: EncodeError) -> Self {
        match error {
            EncodeError::NotAnInteger { ty, .. } => {
                let convert = if ty == ScalarType::Bool {
                    "bool"
                } else {
                    "int"
                };
                Self::wrong_type(format_args!("{error}; convert it with {convert}()"))
            }
            EncodeError::OutOfRange { .. } => Self::overflow(error),
        }
    }
}

fn integer(object: Argument<'_, '_>) -> PyResult<Value> {
    // SAFETY: the object is alive, and the result is a new reference to a plain `int`, or an error.
    let integer =
        unsafe { Bound::from_owned_ptr_or_err(object.py(), ffi::PyNumber_Index(object.as_ptr())) }?;
    if let Some(value) = Scalar::small_int(integer.as_borrowed()) {
        return Ok(Value::Signed(value));
    }
    if let Ok(value) = integer.extract() {
        return Ok(Value::Unsigned(value));
    }
    let nearest = integer.extract().unwrap_or(f64::INFINITY);
    Ok(Value::Huge(nearest, integer.compare(nearest)?))
}

#[cold]
fn encode_huge(nearest: f64, side: Ordering, target: ScalarType) -> ArgumentResult<u64> {
    // Of the two neighbours of an inexact value, the odd one rounds again as the value itself does.
    let value = match side {
        _ if target == ScalarType::F64 || nearest.to_bits() & 1 == 1 => nearest,
        Ordering::Less => nearest.next_down(),
        Ordering::Equal => nearest,
        Ordering::Greater => nearest.next_up(),
    };
    if nearest.is_infinite() {
        let message = format_args!("an integer of over 300 digits does not fit {target}");
        return Err(ArgumentError::overflow(message));
    }
    target.encode(Number::Float(value)).map_err(|_| {
        ArgumentError::overflow(format_args!(
            "an integer near {nearest:e} does not fit {target}"
        ))
    })
}

#[cold]
fn not_a_number(object: Argument<'_, '_>, remedy: &str) -> ArgumentError {
    ArgumentError::wrong_type(format_args!(
        "expected a number, got {}{remedy}",
        describe(&object)
    ))
}
