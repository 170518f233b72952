//! The struct that the items of an `Array` or a `Tensor` parameter are.

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::python::GilCell;
use crate::python::arguments::{ArgumentError, ArgumentResult, ArrayView, Records, Strides};

/// Each array that is made from a list of fields has a dtype object of its own, so a loop that
/// swaps a few such arrays meets a few.
const REMEMBERED_DTYPES: usize = 16;

pub struct StructItem {
    name: String,
    /// In bytes, and positive.
    pub size: usize,
    /// In bytes: a power of two.
    pub alignment: usize,
    /// Takes a NumPy dtype, and says how it differs from the struct, or gives `None`.
    find_difference: Py<PyAny>,
    /// The dtypes that it has passed lately. A launch recognizes them by their addresses.
    accepted: GilCell<Vec<Py<PyAny>>>,
}

/// As Python gives it: a name, a size, an alignment and `find_difference`.
pub type Description = (String, u32, u32, Py<PyAny>);

impl StructItem {
    /// `None` if no struct has that size and alignment.
    pub fn new((name, size, alignment, find_difference): Description) -> Option<Self> {
        (size > 0 && alignment.is_power_of_two()).then(|| Self {
            name,
            size: size as usize,
            alignment: alignment as usize,
            find_difference,
            accepted: GilCell::default(),
        })
    }

    /// The view of an argument that counts whole items.
    pub fn view<'a>(
        &self,
        records: Records<'a>,
        room: &'a mut Strides,
    ) -> ArgumentResult<ArrayView<'a>> {
        if records.size != self.size as i64 {
            return Err(self.refuse(&format!("items of {} bytes", records.size)));
        }
        records.in_items(room)
    }

    /// Whether [`Self::check`] has passed this dtype lately.
    pub fn has_accepted(&self, dtype: &Bound<'_, PyAny>) -> bool {
        (self.accepted.borrow(dtype.py()).iter()).any(|it| it.is(dtype))
    }

    /// Refuses a dtype with other fields. Python code may run.
    pub fn check(&self, dtype: Bound<'_, PyAny>) -> ArgumentResult<()> {
        if self.has_accepted(&dtype) {
            return Ok(());
        }
        let (py, name) = (dtype.py(), &self.name);
        let difference: Option<String> =
            self.find_difference.bind(py).call1((&dtype,))?.extract()?;
        if let Some(difference) = difference {
            return Err(ArgumentError::wrong_type(format_args!(
                "expected an array of {name}, got one {difference}; create it with the dtype \
                 cubecl.dtype_of({name})"
            )));
        }
        let mut accepted = self.accepted.borrow_mut(py);
        let oldest = (accepted.len() == REMEMBERED_DTYPES).then(|| accepted.remove(0));
        accepted.push(dtype.unbind());
        drop((accepted, oldest));
        Ok(())
    }

    #[cold]
    pub fn refuse(&self, got: &str) -> ArgumentError {
        let Self { name, size, .. } = self;
        ArgumentError::wrong_type(format_args!(
            "expected an array of cubecl.dtype_of({name}), or one of uint8 whose last axis is the \
             {size} adjacent bytes of an item, got {got}"
        ))
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let accepted = self.accepted.traverse(&visit);
        (accepted.iter().flat_map(|it| it.iter())).try_for_each(|dtype| visit.call(dtype))?;
        visit.call(&self.find_difference)
    }
}
