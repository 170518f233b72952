//! Arrays of structs: NumPy's structured arrays, and bytes whose last axis is one item.

use pyo3::prelude::*;
use smallvec::SmallVec;

use super::{ArgumentError, ArgumentResult, ArrayView, Dtype};
use crate::abi::ScalarType;

/// Room for the strides of a view that counts whole structs.
pub type Strides = SmallVec<[i64; 8]>;

/// The items of an array of structs. It holds for as long as an [`ArrayView`] does.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    /// The first byte of each item.
    pub starts: ArrayView<'a>,
    /// Of an item, in bytes.
    pub size: i64,
    /// The NumPy dtype that names the fields. Plain bytes have none.
    pub dtype: Option<Borrowed<'a, 'a, PyAny>>,
}

impl<'a> Records<'a> {
    /// Takes the last axis of an array of bytes for one item. `None` for any other array.
    pub fn of_bytes(view: ArrayView<'a>) -> Option<Self> {
        let ((&size, shape), (&step, strides)) =
            (view.shape.split_last()?, view.strides.split_last()?);
        let is_contiguous = step == 1 || size == 1 || shape.contains(&0);
        (view.element == Dtype::of(ScalarType::U8) && is_contiguous).then_some(Self {
            starts: ArrayView {
                shape,
                strides,
                ..view
            },
            size,
            dtype: None,
        })
    }

    /// A view whose strides count items. `size` must be positive.
    pub fn in_items(self, room: &'a mut Strides) -> ArgumentResult<ArrayView<'a>> {
        let Self { starts, size, .. } = self;
        let is_empty = starts.as_tensor(1)?.len == 0;
        for (&extent, &stride) in starts.shape.iter().zip(starts.strides) {
            if extent > 1 && stride % size != 0 && !is_empty {
                return Err(ArgumentError::wrong_value(format_args!(
                    "expected strides of whole items of {size} bytes, got {starts}; pass a copy"
                )));
            }
            room.push(stride / size);
        }
        Ok(ArrayView {
            strides: room,
            ..starts
        })
    }
}
