//! Element types as NumPy and DLPack name them.

use std::fmt;
use std::str::FromStr;

use crate::abi::{AddressType, ScalarType, UnknownName};

/// The type of an array's elements: a scalar type, or complex numbers of one.
///
/// It is the number of that scalar type, with a bit for complex. Launches compare these and look up
/// their sizes, which takes several times as many instructions for an enum with fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dtype(u8);

const COMPLEX: u8 = 1 << 7;

/// For each dtype, the binary logarithm of its size in bytes.
const SIZE_SHIFTS: [u8; 256] = {
    let (mut table, mut number) = ([0; 256], 0);
    while number < ScalarType::ALL.len() {
        table[number] = ScalarType::ALL[number].size(AddressType::U64).ilog2() as u8;
        table[number | COMPLEX as usize] = table[number] + 1;
        number += 1;
    }
    table
};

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
    pub const COMPLEX64: Self = Self(ScalarType::F32 as u8 | COMPLEX);
    pub const COMPLEX128: Self = Self(ScalarType::F64 as u8 | COMPLEX);

    #[inline(always)]
    pub const fn of(scalar: ScalarType) -> Self {
        Self(scalar as u8)
    }

    /// A number that is the same in every process.
    #[inline(always)]
    pub const fn code(self) -> u8 {
        self.0
    }

    /// The scalar itself, or each of the two parts of a complex number.
    pub const fn part(self) -> ScalarType {
        ScalarType::ALL[(self.0 & !COMPLEX) as usize]
    }

    /// `None` for complex numbers.
    pub fn scalar(self) -> Option<ScalarType> {
        (!self.is_complex()).then(|| self.part())
    }

    #[inline(always)]
    pub const fn is_complex(self) -> bool {
        self.0 & COMPLEX != 0
    }

    #[inline(always)]
    pub const fn size_shift(self) -> u32 {
        SIZE_SHIFTS[self.0 as usize] as u32
    }

    /// In bytes.
    #[inline(always)]
    pub const fn size(self) -> usize {
        1 << self.size_shift()
    }

    /// The element type of the arrays that a parameter of this type takes.
    pub fn storage(self) -> Self {
        match self.scalar() {
            Some(ScalarType::Flex32 | ScalarType::Tf32) => Self::of(ScalarType::F32),
            _ => self,
        }
    }

    pub fn numpy_name(self) -> String {
        let row = NAMES.iter().find(|row| Self::of(row.0) == self);
        row.map_or_else(|| self.to_string(), |row| row.1.to_owned())
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar() {
            Some(scalar) => scalar.fmt(f),
            None => write!(f, "complex{}", 8 * self.size()),
        }
    }
}

impl FromStr for Dtype {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        match name {
            "complex64" => Ok(Self::COMPLEX64),
            "complex128" => Ok(Self::COMPLEX128),
            _ => name.parse().map(Self::of),
        }
    }
}
