//! Reads arrays and scalars from Python objects: a reader for each kind of array.
//!
//! An argument's hooks (`__index__`, `__dlpack__`) can change or free another argument's memory,
//! so a call reads its arguments in two phases:
//!
//! 1. Python code may run: [`Scalar::read`] or [`Source::new`] for each argument, then [`settle`].
//! 2. No Python code may run: [`Source::view`] takes pointers, which hold until some does. Only
//!    the making of an error may call into Python here, since the pointers are then given up.

pub(crate) mod dlpack;
mod dtype;
mod error;
mod getter;
mod interfaces;
mod ndarray;
mod producer;
mod records;
mod scalar;
mod source;
mod stream;
mod torch;
mod view;

pub use dtype::Dtype;
pub use error::{ArgumentError, ArgumentResult, describe};
pub use getter::Getter;
pub use ndarray::{NdarrayType, is_numpy_scalar};
pub use producer::{may_be_array, not_an_array};
pub use records::{Records, Strides};
pub use scalar::Scalar;
pub use source::{Access, Source, current_stream, settle, with_view};
pub use stream::read_stream;
pub use view::{ArrayView, Extent, MAX_RANK};

/// An argument that the caller keeps alive for the whole call.
pub type Argument<'a, 'py> = pyo3::Borrowed<'a, 'py, pyo3::PyAny>;
