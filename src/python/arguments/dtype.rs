//! Element types as NumPy and DLPack name them.

use std::fmt;
use std::str::FromStr;

use crate::abi::{AddressType, ScalarType, UnknownName};

/// The type of an array's elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dtype {
    Scalar(ScalarType),
    Complex64,
    Complex128,
}

/// Each type that an array can hold, with its NumPy or ml_dtypes name.
const NAMES: &[(ScalarType, &str)] = &[
    (ScalarType::Bool, "bool"),
    (ScalarType::I8, "int8"),
    (ScalarType::I16, "int16"),
    (ScalarType::I32, "int32"),
    (ScalarType::I64, "int64"),
    (ScalarType::U8, "uint8"),
    (ScalarType::U16, "uint16"),
    (ScalarType::U32, "uint32"),
    (ScalarType::U64, "uint64"),
    (ScalarType::F16, "float16"),
    (ScalarType::F32, "float32"),
    (ScalarType::F64, "float64"),
    (ScalarType::Bf16, "bfloat16"),
    (ScalarType::E4m3, "float8_e4m3fn"),
    (ScalarType::E5m2, "float8_e5m2"),
    (ScalarType::Ue8m0, "float8_e8m0fnu"),
    (ScalarType::E2m3, "float6_e2m3fn"),
    (ScalarType::E3m2, "float6_e3m2fn"),
    (ScalarType::E2m1, "float4_e2m1fn"),
    (ScalarType::E2m1x2, "float4_e2m1fn_x2"),
];

pub(super) fn from_name(name: &str) -> Option<ScalarType> {
    NAMES.iter().find(|row| row.1 == name).map(|row| row.0)
}

impl Dtype {
    /// The scalar itself, or each of the two parts of a complex number.
    #[inline(always)]
    pub const fn part(self) -> ScalarType {
        match self {
            Self::Scalar(scalar) => scalar,
            Self::Complex64 => ScalarType::F32,
            Self::Complex128 => ScalarType::F64,
        }
    }

    #[inline(always)]
    pub const fn is_complex(self) -> bool {
        !matches!(self, Self::Scalar(_))
    }

    /// In bytes.
    #[inline(always)]
    pub const fn size(self) -> usize {
        self.part().size(AddressType::U64) << self.is_complex() as u32
    }

    /// The element type of the arrays that a parameter of this type takes.
    #[inline]
    pub fn storage(self) -> Self {
        match self {
            Self::Scalar(ScalarType::Flex32 | ScalarType::Tf32) => Self::Scalar(ScalarType::F32),
            other => other,
        }
    }

    pub fn numpy_name(self) -> String {
        let row = NAMES.iter().find(|row| Self::Scalar(row.0) == self);
        row.map_or_else(|| self.to_string(), |row| row.1.to_owned())
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            _ => write!(f, "complex{}", 8 * self.size()),
        }
    }
}

impl FromStr for Dtype {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        match name {
            "complex64" => Ok(Self::Complex64),
            "complex128" => Ok(Self::Complex128),
            _ => name.parse().map(Self::Scalar),
        }
    }
}
