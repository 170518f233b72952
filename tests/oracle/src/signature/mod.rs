//! The info struct and the parameter list that 0.10 and 0.11 emit for a signature.

mod v10;
mod v11;

use serde::Deserialize;

use crate::builders::Release;
use crate::scalars::Address;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Cuda,
    Hip,
    Metal,
}

#[derive(Deserialize)]
pub struct ItemName {
    pub scalar: String,
    pub width: usize,
    pub atomic: bool,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Parameter {
    Scalar { item: ItemName },
    Array { item: ItemName, written: bool },
    Tensor { item: ItemName, written: bool },
}

/// What upstream needs to turn a kernel into text.
#[derive(Deserialize)]
pub struct Settings {
    pub name: String,
    dialect: Target,
    pub address_type: Address,
    pub cube_dim: (u32, u32, u32),
}

#[derive(Deserialize)]
pub struct Signature {
    abi: Release,
    #[serde(flatten)]
    settings: Settings,
    parameters: Vec<Parameter>,
}

impl Signature {
    /// The text of a kernel that takes these parameters and does nothing.
    pub fn emit(&self) -> String {
        match self.abi {
            Release::V10 => self.emit_10(),
            Release::V11 => self.emit_11(),
            _ => panic!("only the emitters of 0.10 and 0.11 are built"),
        }
    }
}
