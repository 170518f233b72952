//! The info buffer, through which a kernel gets its scalars, lengths, shapes and strides.
//!
//! A [`Format`] holds what differs between upstream's releases. [`Metadata`] numbers the slots,
//! [`Info`] gives byte offsets, and a [`Layout`] assigns those to the parameters of a signature.
//! Everything that packs fills in one of its [`Template`]s, the builders included.
#![forbid(unsafe_code)]

mod address;
mod builder;
mod error;
mod format;
mod info;
mod layout;
mod metadata;
mod name;
mod narrow;
mod reader;
mod release;
mod scalar;
mod template;
#[cfg(test)]
mod tests;

pub use address::AddressType;
pub use builder::{BuildError, MetadataBuilder, ScalarBuilder};
pub use error::{LayoutError, SlotOverflow};
pub use format::Format;
pub use info::{Info, InfoField};
pub use layout::{Field, Layout, ParameterKind};
pub use metadata::{Metadata, Run};
pub use name::UnknownName;
pub use reader::{Fault, ReadError, Slot};
pub use release::UnknownRelease;
pub use scalar::{EncodeError, Number, ScalarType};
pub use template::{BufferSlots, ScalarSlot, Template};
