//! A parameter of a kernel or a packer, as Python describes it.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::item::{Description, StructItem};
use crate::abi::{ParameterKind, ScalarType};
use crate::python::arguments::Dtype;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    /// Only a buffer's is ever complex.
    Fixed(Dtype),
    /// The number of a type variable.
    Variable(usize),
}

impl Element {
    /// The type, with the type variables bound to `types`.
    pub fn given(self, types: &[ScalarType]) -> Dtype {
        match self {
            Self::Fixed(ty) => ty,
            Self::Variable(number) => Dtype::of(types[number]),
        }
    }

    #[inline(always)]
    pub fn is_complex(self) -> bool {
        self.fixed().is_some_and(Dtype::is_complex)
    }

    #[inline(always)]
    pub fn fixed(self) -> Option<Dtype> {
        match self {
            Self::Fixed(ty) => Some(ty),
            Self::Variable(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Scalar(Element),
    Buffer {
        element: Element,
        /// Elements in a vector.
        width: u64,
        /// False for an `Array` and its aliases, which are contiguous.
        strided: bool,
        packed_as: ParameterKind,
    },
    Comptime,
    /// A signature of these only binds arguments. Their leaves go to another.
    Nested,
}

/// An alias has the kind, the type and the width of what it refers to.
#[pyclass(frozen, module = "cubecl._core")]
pub struct Parameter {
    /// Interned, as the keywords of most calls are.
    pub(super) name: Py<PyString>,
    pub(super) kind: Kind,
    /// Of a buffer of structs, whose element is then a byte.
    pub(super) item: Option<StructItem>,
    pub(super) positional: bool,
    pub(super) keyword: bool,
    pub(super) default: Option<Py<PyAny>>,
}

#[pymethods]
impl Parameter {
    #[new]
    #[pyo3(
        signature = (
            name, kind, *, scalar=None, type_var=None, width=1, item=None, alias_of=None,
            positional=true, keyword=true, default=None
        ),
        text_signature = "(name, kind, *, scalar=None, type_var=None, width=1, item=None, \
                          alias_of=None, positional=True, keyword=True, default=())"
    )]
    #[expect(clippy::too_many_arguments, reason = "Python passes them by keyword")]
    fn new(
        py: Python<'_>,
        name: &str,
        kind: &str,
        scalar: Option<&str>,
        type_var: Option<usize>,
        width: u64,
        item: Option<Description>,
        alias_of: Option<usize>,
        positional: bool,
        keyword: bool,
        default: Option<Bound<'_, PyTuple>>,
    ) -> PyResult<Self> {
        let invalid = |what: &str| PyValueError::new_err(format!("parameter '{name}': {what}"));
        let element = match (scalar, type_var) {
            (None, None) => None,
            (None, Some(variable)) => Some(Element::Variable(variable)),
            (Some(scalar), None) => match scalar.parse() {
                Ok(scalar) => Some(Element::Fixed(scalar)),
                Err(error) => return Err(invalid(&error.to_string())),
            },
            (Some(_), Some(_)) => return Err(invalid("it has both a scalar and a type variable")),
        };
        let kind = match (kind, element) {
            ("comptime", None) => Kind::Comptime,
            ("nested", None) => Kind::Nested,
            ("scalar", Some(element)) if width == 1 && !element.is_complex() => {
                Kind::Scalar(element)
            }
            ("array" | "tensor" | "tensor_map", Some(element)) if width > 0 => Kind::Buffer {
                element,
                width,
                strided: kind != "array",
                packed_as: match (alias_of, kind) {
                    (Some(position), _) => ParameterKind::Alias(position),
                    (None, "array") => ParameterKind::Array,
                    (None, "tensor") => ParameterKind::Tensor,
                    (None, _) => ParameterKind::TensorMap,
                },
            },
            _ => return Err(invalid("its kind, type and width do not go together")),
        };
        let item =
            item.map(|it| StructItem::new(it).ok_or_else(|| invalid("no struct is so laid out")));
        Ok(Self {
            name: PyString::intern(py, name).unbind(),
            kind,
            item: item.transpose()?,
            positional,
            keyword,
            default: default.and_then(|it| it.iter().next()).map(Bound::unbind),
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.item.iter().try_for_each(|it| it.traverse(visit))?;
        visit.call(&self.default)
    }
}
