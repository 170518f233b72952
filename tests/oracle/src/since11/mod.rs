//! What 0.11 and 0.12 answer through one interface. `crate::cubecl` is the program's release.

pub mod builders;
pub mod types;

use cubecl_oracle::element;
use cubecl_oracle::scalars::Address;

use crate::cubecl::{self, ir};

pub fn address(address_type: Address) -> ir::AddressType {
    [ir::AddressType::U32, ir::AddressType::U64][address_type as usize]
}

pub fn scalar(name: &str) -> ir::ElemType {
    match name {
        "usize" => ir::ElemType::Index,
        "e2m1x2" => ir::FloatKind::E2M1x2.into(),
        _ => element!(cubecl, ElemType, name),
    }
}
