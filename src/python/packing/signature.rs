//! What is known of a kernel or a packer before any call.

use std::fmt::Display;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use super::item::StructItem;
use super::parameter::{Element, Kind};
use super::steps::U32_LIMIT;
use super::{Frame, Parameter};
use crate::abi::{AddressType, Format, Layout, ParameterKind, ScalarType};
use crate::python::GilCell;
use crate::python::arguments::{ArgumentError, NdarrayType};

const MAX_PARAMETERS: usize = 256;
/// As many calls as this can be under way at once, on threads or nested, and allocate nothing.
const MAX_IDLE_FRAMES: usize = 64;

/// Who the arguments are packed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    /// Nobody: the arrays' memory is not used, so a `TensorSpec` will do.
    Packer(Format, AddressType),
    /// A kernel with upstream's parameter list.
    RawKernel(Format, AddressType),
    /// One of ours, whose indices are signed. Without an address type, each launch gets the
    /// narrowest that holds them.
    Kernel(Option<AddressType>),
}

impl Callee {
    pub(super) fn format(self) -> Format {
        match self {
            Self::Packer(format, _) | Self::RawKernel(format, _) => format,
            Self::Kernel(_) => Format::V0_10,
        }
    }

    /// The largest index that a kernel can count to.
    pub(super) fn index_limit(self, address_type: AddressType) -> u64 {
        match (self, address_type) {
            (Self::Kernel(_), AddressType::U32) => U32_LIMIT,
            _ => u64::MAX,
        }
    }

    pub(super) fn first_address_type(self) -> AddressType {
        match self {
            Self::Packer(_, fixed) | Self::RawKernel(_, fixed) | Self::Kernel(Some(fixed)) => fixed,
            Self::Kernel(None) => AddressType::U32,
        }
    }
}

pub struct Signature {
    pub name: String,
    pub callee: Callee,
    pub(super) parameters: Vec<Py<Parameter>>,
    /// How many of the parameters, from the first, may go by position.
    pub(super) positional: usize,
    pub(super) type_vars: Vec<String>,
    pub(super) scalars: Vec<Input>,
    pub(super) buffers: Vec<Input>,
    /// The positions of the `Comptime` parameters.
    pub comptime: Vec<usize>,
    /// Whether its parameters are [`Kind::Nested`].
    pub is_nested: bool,
    pub(super) ndarray: NdarrayType,
    #[expect(clippy::vec_box, reason = "each call moves one out and back")]
    idle_frames: GilCell<Vec<Box<Frame>>>,
}

/// A scalar or a buffer parameter.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub position: usize,
    /// Its position among the parameters that are packed, which `Comptime` ones are not.
    pub packed: usize,
    pub element: Element,
    pub width: u64,
    pub strided: bool,
}

impl Signature {
    pub fn new(
        py: Python<'_>,
        name: String,
        callee: Callee,
        parameters: Vec<Py<Parameter>>,
        type_vars: Vec<String>,
    ) -> PyResult<Self> {
        if parameters.len() > MAX_PARAMETERS {
            return Err(PyValueError::new_err(format!(
                "{name}: a kernel may have at most {MAX_PARAMETERS} parameters, got {}",
                parameters.len()
            )));
        }
        let (mut scalars, mut buffers, mut comptime) = (Vec::new(), Vec::new(), Vec::new());
        for (position, parameter) in parameters.iter().enumerate() {
            let input = |element, width, strided| Input {
                position,
                packed: position - comptime.len(),
                element,
                width,
                strided,
            };
            match parameter.get().kind {
                Kind::Scalar(element) => scalars.push(input(element, 1, false)),
                Kind::Buffer {
                    element,
                    width,
                    strided,
                    ..
                } => {
                    buffers.push(input(element, width, strided));
                }
                Kind::Comptime => comptime.push(position),
                Kind::Nested => {}
            }
        }
        let mut used: Vec<_> = (scalars.iter().chain(&buffers))
            .filter_map(|input| match input.element {
                Element::Variable(variable) => Some(variable),
                Element::Fixed(_) => None,
            })
            .collect();
        used.sort_unstable();
        used.dedup();
        if !used.into_iter().eq(0..type_vars.len()) {
            return Err(PyValueError::new_err(format!(
                "{name}: the type variables {type_vars:?} are not those that the parameters use"
            )));
        }
        Ok(Self {
            name,
            callee,
            positional: parameters
                .iter()
                .take_while(|it| it.get().positional)
                .count(),
            is_nested: parameters.iter().any(|it| it.get().kind == Kind::Nested),
            parameters,
            type_vars,
            scalars,
            buffers,
            comptime,
            ndarray: NdarrayType::get(py)?,
            idle_frames: GilCell::default(),
        })
    }

    pub fn buffer_count(&self) -> usize {
        self.buffers.len()
    }

    /// Where the parameters go in the info buffer, with the type variables bound to `types`.
    pub fn layout(&self, address_type: AddressType, types: &[ScalarType]) -> PyResult<Layout> {
        let packed = self.parameters.iter().filter_map(|it| match it.get().kind {
            Kind::Scalar(element) => Some(ParameterKind::Scalar(element.given(types).part())),
            Kind::Buffer { packed_as, .. } => Some(packed_as),
            Kind::Comptime | Kind::Nested => None,
        });
        let packed: Vec<_> = packed.collect();
        Ok(Layout::new(self.callee.format(), address_type, &packed)?)
    }

    /// Lends `call` a frame of its own. Hooks and other threads can call again before it returns.
    #[inline(always)]
    pub fn with_frame<T>(&self, py: Python<'_>, call: impl FnOnce(&mut Frame) -> T) -> T {
        let idle = self.idle_frames.borrow_mut(py).pop();
        let mut frame = idle.unwrap_or_default();
        let result = call(&mut frame);
        frame.release();
        let mut idle = self.idle_frames.borrow_mut(py);
        if idle.len() < MAX_IDLE_FRAMES {
            idle.push(frame);
        }
        result
    }

    /// The struct that the buffer at `position` holds, if it holds structs.
    pub(super) fn struct_item(&self, position: usize) -> Option<&StructItem> {
        self.parameters[position].get().item.as_ref()
    }

    pub fn parameter_name(&self, py: Python<'_>, position: usize) -> String {
        self.parameters[position].get().name.bind(py).to_string()
    }

    /// `error` as an exception that names the callee and the parameter at `position`.
    #[cold]
    pub fn blame(&self, py: Python<'_>, position: usize, error: ArgumentError) -> PyErr {
        let name = self.parameter_name(py, position);
        self.blame_option(py, format_args!("argument '{name}'"), error)
    }

    /// The same for something that every launch has, such as `cube_dim`.
    #[cold]
    pub fn blame_option(
        &self,
        py: Python<'_>,
        option: impl Display,
        error: ArgumentError,
    ) -> PyErr {
        error.at(py, format_args!("{}: {option}", self.name))
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.parameters.iter().try_for_each(|it| visit.call(it))
    }
}
