//! The base of `cubecl.abi.Packer`.

use std::ffi::CStr;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};

use super::binding::Spares;
use super::{convert, destination, offsets};
use crate::abi::{Field, Layout, ReadError};
use crate::python::arguments::{Access, Argument};
use crate::python::fastcall::{Call, FastMethod, add_method};
use crate::python::packing::{
    Bindings, Callee, Leaves, Method, Options, Parameter, Patterns, Request, Signature, unsteady,
};

#[pyclass(frozen, subclass, module = "cubecl._core")]
pub struct PackerBase {
    signature: Signature,
    /// If the arguments nest: the signature that binds them, and how they make those of the other.
    nested: Option<(Signature, Patterns)>,
    layout: Layout,
    spares: Spares,
}

/// A position, a field's name, a type's name, a byte offset, a size in bytes, and a value.
type SlotTuple = (usize, String, &'static str, usize, usize, Py<PyAny>);

#[pymethods]
impl PackerBase {
    #[new]
    #[pyo3(signature = (parameters, format, address_type, nested=None))]
    fn new(
        py: Python<'_>,
        parameters: Vec<Py<Parameter>>,
        format: &str,
        address_type: &str,
        nested: Option<(Vec<Py<Parameter>>, Bound<'_, PyAny>)>,
    ) -> PyResult<Self> {
        let address_type = address_type.parse()?;
        let callee = Callee::Packer(format.parse()?, address_type);
        let declare = |it| Signature::new(py, "Packer".into(), callee, it, Vec::new());
        let signature = declare(parameters)?;
        let nested = match nested {
            Some((outer, patterns)) => Some((declare(outer)?, Patterns::new(&patterns)?)),
            None => None,
        };
        let layout = signature.layout(address_type, &[])?;
        Ok(Self {
            signature,
            nested,
            layout,
            spares: Spares::default(),
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        (self.nested.iter()).try_for_each(|(_, patterns)| patterns.traverse(visit))?;
        self.signature.traverse(visit)
    }

    #[getter]
    fn _fields(&self) -> offsets::Fields {
        offsets::fields(self.layout.info())
    }

    /// Every value in a dump, in the order of the wire.
    fn _read(&self, py: Python<'_>, dump: &[u8], with_scalars: bool) -> PyResult<Vec<SlotTuple>> {
        let slots = self.layout.read(dump, with_scalars).map_err(|error| {
            PyValueError::new_err(match error {
                ReadError::Field { position, field, fault } => {
                    format!("{} {fault}", self.field_name(py, position, field))
                }
                ReadError::Size { actual, expected } => format!(
                    "the dump has {actual} bytes, but its last field and the padding after it end at byte {expected}"
                ),
            })
        })?;
        let address_type = self.layout.info().address_type();
        let tuples = slots.into_iter().map(|slot| {
            let value = convert::decode(py, slot.ty.resolve(address_type), slot.bits)?;
            let (name, size) = (
                self.field_name(py, slot.position, slot.field),
                slot.ty.size(address_type),
            );
            Ok((
                slot.position,
                name,
                slot.ty.name(),
                slot.offset,
                size,
                value,
            ))
        });
        tuples.collect()
    }
}

impl PackerBase {
    fn field_name(&self, py: Python<'_>, position: usize, field: Field) -> String {
        let name = self.signature.parameter_name(py, position);
        match field {
            Field::Value => name,
            _ => format!("{name}.{field}"),
        }
    }

    /// Packs a call, and lends the bytes to `finish`, which may run Python code.
    #[inline(always)]
    fn pack<'py, T>(
        this: &Bound<'py, Self>,
        call: Call<'_, 'py>,
        finish: impl FnOnce(&[u8]) -> PyResult<T>,
    ) -> PyResult<T> {
        let (py, packer, mut room) = (this.py(), this.get(), Bindings::new());
        let signature = &packer.signature;
        let outer = packer.nested.as_ref().map_or(signature, |it| &it.0);
        let mut arguments =
            outer.bind(py, Method::Pack, call, &mut Options::default(), &mut room)?;
        let leaves;
        if let Some((_, patterns)) = &packer.nested {
            leaves = Self::split(this, patterns, arguments)?;
            arguments = leaves.as_arguments();
        }
        let (access, request) = (Access::Description, Request::default());
        signature.with_frame(py, |frame| {
            let (inputs, plans) =
                frame.read(py, signature, arguments, access, request, &mut None)?;
            finish(plans.pack(&inputs)?.bytes())
        })
    }

    /// The subclass's `_check_nesting(arguments)` says why arguments do not match.
    #[inline(never)]
    fn split<'py>(
        this: &Bound<'py, Self>,
        patterns: &Patterns,
        arguments: &[Argument<'_, 'py>],
    ) -> PyResult<Leaves<'py>> {
        let (signature, mut leaves) = (&this.get().signature, Leaves::default());
        if patterns.split(arguments, signature, &mut leaves)? {
            return Ok(leaves);
        }
        this.call_method1("_check_nesting", (PyTuple::new(this.py(), arguments)?,))?;
        Err(unsteady(signature))
    }
}

pub fn add_methods(class: &Bound<'_, PyType>) -> PyResult<()> {
    add_method::<Pack>(class)?;
    add_method::<PackInto>(class)
}

struct Pack;

impl FastMethod for Pack {
    type Class = PackerBase;
    const NAME: &'static CStr = c"pack";
    const DOC: &'static CStr = c"pack($self, /, *args, **kwargs)\n--\n\n\
        The Binding of a launch with these arguments, given in order or by name.";

    #[inline]
    fn call<'py>(
        this: &Bound<'py, PackerBase>,
        call: Call<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, packer) = (this.py(), this.get());
        let binding = |bytes: &[u8]| packer.spares.fill(py, packer.layout.info(), bytes);
        Ok(PackerBase::pack(this, call, binding)?.into_any())
    }
}

struct PackInto;

impl FastMethod for PackInto {
    type Class = PackerBase;
    const NAME: &'static CStr = c"pack_into";
    const DOC: &'static CStr = c"pack_into($self, buffer, /, *args, **kwargs)\n--\n\n\
        Write a launch to the start of a writable buffer, and return the number of bytes.\n\n\
        On any error the buffer is left as it was. From format 0.10.";

    #[inline]
    fn call<'py>(
        this: &Bound<'py, PackerBase>,
        call: Call<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, packer) = (this.py(), this.get());
        let format = packer.layout.info().format();
        if !format.is_unified() {
            return Err(PyValueError::new_err(format!(
                "Packer.pack_into: format {format} has a blob for each scalar type; use pack"
            )));
        }
        let Some((&[buffer], call)) = call.split_first() else {
            return Err(PyTypeError::new_err(
                "Packer.pack_into: the buffer is missing",
            ));
        };
        let copy = |bytes: &[u8]| destination::copy_into(buffer, bytes).map(|()| bytes.len());
        let size = PackerBase::pack(this, call, copy)?;
        Ok(size.into_pyobject(py)?.into_any())
    }
}
