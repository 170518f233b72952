//! Shows Python the memory of any array that a launch takes, so that `autotune` can save it.

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::GilCell;
use super::arguments::{Access, Argument, ArgumentResult, ArrayView, Dtype, Source};

/// An array's memory, until the array is resized or freed.
#[pyclass(frozen, module = "cubecl._core")]
pub struct ArrayInfo {
    /// `None` for the CPU, else the ordinal of a CUDA device.
    #[pyo3(get)]
    device: Option<u32>,
    #[pyo3(get)]
    scalar: &'static str,
    #[pyo3(get)]
    itemsize: usize,
    #[pyo3(get)]
    address: usize,
    #[pyo3(get)]
    writable: bool,
    shape: Vec<i64>,
    strides: Vec<i64>,
    /// What a library exports may be a copy, which lives only as long as this.
    _source: GilCell<Option<Source>>,
}

#[pymethods]
impl ArrayInfo {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    /// In items.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.strides)
    }
}

/// `None` for an object whose memory a launch could not read.
#[pyfunction]
pub fn inspect_array(array: &Bound<'_, PyAny>) -> PyResult<Option<ArrayInfo>> {
    let info = inspect(array.as_borrowed()).map(Some);
    info.or_else(|error| error.dismiss(array.py()).map(|()| None))
}

/// Complex numbers are shown as floats, with one more axis for the two parts.
fn inspect(array: Argument<'_, '_>) -> ArgumentResult<ArrayInfo> {
    let source = Source::settled(array, Access::CheckedMemory)?;
    let read = |view: &ArrayView<'_>| {
        // A function can write to a reversed view, though no kernel takes one.
        let forwards: Vec<_> = view.strides.iter().map(|it| it.saturating_abs()).collect();
        let extent = ArrayView {
            strides: &forwards,
            ..*view
        }
        .as_tensor(1)?;
        view.check_address(extent, 1)?;
        source.check_memory(view, extent)?;
        let (scalar, is_complex) = (view.element.part(), view.element.is_complex());
        let strides = view.strides.iter();
        let strides = strides.map(|it| it >> view.stride_shift << u32::from(is_complex));
        Ok(ArrayInfo {
            device: view.device.ordinal(),
            scalar: scalar.name(),
            itemsize: Dtype::of(scalar).size(),
            address: view.address,
            writable: !view.read_only,
            shape: (view.shape.iter().copied())
                .chain(is_complex.then_some(2))
                .collect(),
            strides: strides.chain(is_complex.then_some(1)).collect(),
            _source: GilCell::default(),
        })
    };
    // SAFETY: the source is the array's.
    let info = unsafe { source.lend(array, read) }?;
    Ok(ArrayInfo {
        _source: GilCell::new(Some(source)),
        ..info
    })
}
