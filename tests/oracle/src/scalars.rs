//! The names that requests give to scalar and address types, in each version of upstream.

use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    U32,
    U64,
}

impl Address {
    pub fn v09(self) -> core09::ir::AddressType {
        [core09::ir::AddressType::U32, core09::ir::AddressType::U64][self as usize]
    }

    pub fn v10(self) -> core10::ir::AddressType {
        [core10::ir::AddressType::U32, core10::ir::AddressType::U64][self as usize]
    }
}

/// The element type of a name that all versions have. `$elem` is `ElemType`, or `Elem` in 0.6.
#[macro_export]
macro_rules! element {
    ($core:ident, $elem:ident, $name:expr) => {{
        use $core::ir::$elem::{Bool, Float, Int, UInt};
        use $core::ir::{FloatKind::*, IntKind::*, UIntKind::*};
        match $name {
            "e2m1" => Float(E2M1),
            "e2m3" => Float(E2M3),
            "e3m2" => Float(E3M2),
            "e4m3" => Float(E4M3),
            "e5m2" => Float(E5M2),
            "ue8m0" => Float(UE8M0),
            "f16" => Float(F16),
            "bf16" => Float(BF16),
            "flex32" => Float(Flex32),
            "f32" => Float(F32),
            "tf32" => Float(TF32),
            "f64" => Float(F64),
            "i8" => Int(I8),
            "i16" => Int(I16),
            "i32" => Int(I32),
            "i64" => Int(I64),
            "u8" => UInt(U8),
            "u16" => UInt(U16),
            "u32" => UInt(U32),
            "u64" => UInt(U64),
            "bool" => Bool,
            other => panic!("this version has no scalar type {other}"),
        }
    }};
}

macro_rules! storage_type {
    ($function:ident, $core:ident) => {
        pub fn $function(name: &str) -> $core::ir::StorageType {
            match name {
                "e2m1x2" => $core::ir::StorageType::Packed(element!($core, ElemType, "e2m1"), 2),
                _ => element!($core, ElemType, name).into(),
            }
        }
    };
}

storage_type!(v07, core07);
storage_type!(v09, core09);
storage_type!(v10, core10);

pub fn v06(name: &str) -> core06::ir::Elem {
    element!(core06, Elem, name)
}
