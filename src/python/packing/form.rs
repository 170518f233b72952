//! What calls have in common if one plan packs them.

use pyo3::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::Inputs;
use super::parameter::Element;
use super::signature::Input;
use crate::abi::{AddressType, ScalarType};
use crate::python::arguments::{ArgumentError, Strides};
use crate::runtime::Device;

#[derive(Clone, PartialEq, Eq)]
pub struct Form {
    pub device: Device,
    pub address_type: AddressType,
    /// What each type variable is bound to.
    pub types: SmallVec<[ScalarType; 16]>,
    /// For each buffer. That of an `Array`, which takes any rank, is 0.
    pub(super) ranks: SmallVec<[usize; 16]>,
}

impl Form {
    /// Refuses arrays that disagree with their parameters' types, or with one another.
    ///
    /// The address type is the first to try, as only packing shows that it is too narrow.
    pub(super) fn of(inputs: &Inputs<'_, '_>) -> PyResult<Self> {
        let signature = inputs.signature;
        let mut types: SmallVec<[_; 16]> = smallvec![None; signature.type_vars.len()];
        let (mut ranks, mut first) = (SmallVec::new(), None);
        for (index, input) in signature.buffers.iter().enumerate() {
            let blame = |error| inputs.blame(input.position, error);
            let mut room = Strides::new();
            // SAFETY: an error ends the use of the view.
            let view = unsafe { inputs.view(index, &mut room) }.map_err(blame)?;
            ranks.push(if input.strided { view.rank() } else { 0 });
            if inputs.stated_len(index).is_some() {
                continue;
            }
            let (device, position) = *first.get_or_insert((view.device, input.position));
            if view.device != device {
                return Err(blame(ArgumentError::wrong_value(format_args!(
                    "expected an array on {device}, where '{}' is, got one on {}; move all of them \
                     to one device",
                    signature.parameter_name(inputs.py, position),
                    view.device
                ))));
            }
            match input.element {
                Element::Fixed(declared) => view.expect(declared).map_err(blame)?,
                Element::Variable(number) => {
                    let Some(got) = view.element.scalar() else {
                        let name = &signature.type_vars[number];
                        return Err(blame(ArgumentError::wrong_type(format_args!(
                            "a launch binds {name} to scalar types only, and got an array of {0}; \
                             launch {1}.specialize({name}={0})",
                            view.element, signature.name
                        ))));
                    };
                    bind(inputs, &mut types[number], number, input, got)?;
                }
            }
        }
        let types = types
            .into_iter()
            .enumerate()
            .map(|(number, bound)| match bound {
                Some((ty, _)) => Ok(ty),
                None => type_of_scalars(inputs, number),
            });
        Ok(Self {
            device: first.map_or(inputs.request.default_device, |first| first.0),
            address_type: signature.callee.first_address_type(),
            types: types.collect::<PyResult<_>>()?,
            ranks,
        })
    }
}

/// The type of a variable that no array binds: that of its NumPy scalars, else the widest of
/// `bool`, `i32` and `f32` that its Python numbers call for.
pub(super) fn type_of_scalars(inputs: &Inputs<'_, '_>, number: usize) -> PyResult<ScalarType> {
    let (mut typed, mut widest) = (None, ScalarType::Bool);
    for (index, input) in inputs.signature.scalars.iter().enumerate() {
        if input.element != Element::Variable(number) {
            continue;
        }
        let scalar = (inputs.scalar(index)).map_err(|error| inputs.blame(input.position, error))?;
        match scalar.numpy_type {
            Some(own) => bind(inputs, &mut typed, number, input, own)?,
            None if widest.is_float() || scalar.default_type() == ScalarType::Bool => {}
            None => widest = scalar.default_type(),
        }
    }
    Ok(typed.map_or(widest, |(ty, _)| ty))
}

/// `bound` is the variable's type so far, and the position of the argument that gave it.
fn bind(
    inputs: &Inputs<'_, '_>,
    bound: &mut Option<(ScalarType, usize)>,
    number: usize,
    input: &Input,
    got: ScalarType,
) -> PyResult<()> {
    let (ty, binder) = *bound.get_or_insert((got, input.position));
    if ty == got {
        return Ok(());
    }
    let error = ArgumentError::wrong_type(format_args!(
        "expected {ty}, the type that '{}' gave {}, got {got}; convert one of the two",
        inputs.signature.parameter_name(inputs.py, binder),
        inputs.signature.type_vars[number]
    ));
    Err(inputs.blame(input.position, error))
}
