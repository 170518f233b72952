//! The arithmetic behind `cubecl.abi.Metadata` and `Info`.

use pyo3::prelude::*;

use crate::abi::{Format, Info, InfoField, Metadata};

/// A format's name, the number of buffers, and how many of them are tensors.
type Counts = (String, u32, u32);

/// A type's name, a count, a byte offset, and the count with padding.
type FieldTuple = (&'static str, usize, usize, usize);

/// The scalar groups, the static part, and the byte offset of the dynamic part.
pub type Fields = (Vec<FieldTuple>, FieldTuple, usize);

fn metadata((format, buffers, tensors): Counts) -> PyResult<Metadata> {
    Ok(Metadata::new(format.parse()?, buffers, tensors)?)
}

#[pyfunction]
pub fn metadata_static_len(counts: Counts) -> PyResult<usize> {
    Ok(metadata(counts)?.static_len())
}

#[pyfunction]
pub fn metadata_slot(counts: Counts, run: &str, index: usize) -> PyResult<usize> {
    Ok(metadata(counts)?.slot(run.parse()?, index)?)
}

#[pyfunction]
pub fn info_fields(
    counts: Counts,
    address_type: &str,
    scalars: Vec<(String, u32)>,
) -> PyResult<Fields> {
    let scalars = scalars
        .into_iter()
        .map(|(name, count)| Ok((name.parse()?, count)));
    let scalars = scalars.collect::<PyResult<Vec<_>>>()?;
    let info = Info::new(scalars, metadata(counts)?, address_type.parse()?)?;
    Ok(fields(&info))
}

pub fn fields(info: &Info) -> Fields {
    let tuple = |field: InfoField| {
        (
            field.ty.name(),
            field.count,
            field.offset,
            field.padded_count(),
        )
    };
    let groups = info.scalars().iter().copied().map(tuple).collect();
    (groups, tuple(info.static_part()), info.dynamic_offset())
}

/// Of a release's format: the bytes in a word of its blob, whether the scalars are part of that
/// blob, and its name.
#[pyfunction]
pub fn format_traits(release: &str) -> PyResult<(usize, bool, &'static str)> {
    let format: Format = release.parse()?;
    Ok((format.word_size(), format.is_unified(), format.name()))
}

/// The name of each format, with those of its address types.
#[pyfunction]
pub fn formats() -> Vec<(&'static str, Vec<String>)> {
    let names = |format: Format| format.address_types().map(|it| it.to_string()).collect();
    Format::ALL.map(|it| (it.name(), names(it))).into()
}

/// The scalars that count as one in the `len` of an array of vectors of `width` scalars.
#[pyfunction]
pub fn array_len_unit(format: &str, width: u64) -> PyResult<u64> {
    Ok(format.parse::<Format>()?.array_len_unit(width))
}
