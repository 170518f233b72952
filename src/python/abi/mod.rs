//! The native side of `cubecl.abi`. Types, formats and address types arrive here as names.

mod binding;
mod builder;
mod convert;
mod destination;
mod offsets;
mod packer;
mod spec;

use pyo3::prelude::*;

pub use packer::add_methods;
pub use spec::TensorSpec;

use super::arguments::Scalar;

/// The bits of a number as a scalar type. `usize` and `isize` count as 64 bits wide.
///
/// An error starts with `what`.
#[pyfunction]
#[pyo3(signature = (name, number, what="scalar"))]
fn encode_scalar(name: &str, number: &Bound<'_, PyAny>, what: &str) -> PyResult<u64> {
    let ty = name.parse()?;
    let bits = Scalar::read_for(number.as_borrowed(), Some(ty)).and_then(|it| it.encode(ty));
    bits.map_err(|error| error.at(number.py(), what))
}

/// The value of a scalar's bits.
#[pyfunction]
fn decode_scalar(py: Python<'_>, name: &str, bits: u64) -> PyResult<Py<PyAny>> {
    convert::decode(py, name.parse()?, bits)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<binding::Binding>()?;
    module.add_class::<builder::Buffers>()?;
    module.add_class::<builder::Scalars>()?;
    module.add_class::<packer::PackerBase>()?;
    module.add_class::<spec::TensorSpec>()?;
    add_methods(&module.py().get_type::<packer::PackerBase>())?;
    module.add_function(wrap_pyfunction!(encode_scalar, module)?)?;
    module.add_function(wrap_pyfunction!(decode_scalar, module)?)?;
    module.add_function(wrap_pyfunction!(offsets::array_len_unit, module)?)?;
    module.add_function(wrap_pyfunction!(offsets::format_traits, module)?)?;
    module.add_function(wrap_pyfunction!(offsets::formats, module)?)?;
    module.add_function(wrap_pyfunction!(offsets::info_fields, module)?)?;
    module.add_function(wrap_pyfunction!(offsets::metadata_slot, module)?)?;
    module.add_function(wrap_pyfunction!(offsets::metadata_static_len, module)?)
}
