//! The info builders of each release, and the kernel's view of what they pack.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::scalars::{self, Address};

#[derive(Deserialize)]
pub enum Release {
    #[serde(rename = "0.6")]
    V06,
    #[serde(rename = "0.7")]
    V07,
    #[serde(rename = "0.9")]
    V09,
    #[serde(rename = "0.10")]
    V10,
    #[serde(rename = "0.11")]
    V11,
    #[serde(rename = "0.12")]
    V12,
}

#[derive(Deserialize)]
pub struct Scalar {
    #[serde(rename = "type")]
    pub ty: String,
    #[serde(with = "hex")]
    pub hex: Vec<u8>,
}

/// An array, or with a shape a tensor.
#[derive(Deserialize)]
pub struct Buffer {
    pub buffer_len: u64,
    len: u64,
    pub shape: Option<Vec<u64>>,
    #[serde(default)]
    pub strides: Vec<u64>,
}

#[derive(Deserialize)]
pub struct Case {
    abi: Release,
    pub address_type: Address,
    pub scalars: Vec<Scalar>,
    pub buffers: Vec<Buffer>,
}

/// The slots that `$metadata` gives for each run, asked once per buffer or per tensor.
#[macro_export]
macro_rules! slots {
    ($metadata:expr, $($run:literal => $method:ident($count:expr)),*) => {
        json!({$($run: (0..$count).map(|i| $metadata.$method(i)).collect::<Vec<_>>()),*})
    };
}

/// The slots of the five runs that formats 0.5 to 0.10 have.
macro_rules! five_runs {
    ($metadata:expr, $buffers:expr, $tensors:expr) => {
        slots!($metadata,
            "buffer_len" => buffer_len_index($buffers),
            "len" => len_index($buffers),
            "rank" => rank_index($tensors),
            "shape_offset" => shape_offset_index($tensors),
            "stride_offset" => stride_offset_index($tensors))
    };
}

/// Up to eight little-endian bytes as a number.
pub fn word(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |word, &byte| word << 8 | u64::from(byte))
}

pub fn hex_of<T: bytemuck::NoUninit>(words: &[T]) -> String {
    hex::encode(bytemuck::cast_slice(words) as &[u8])
}

fn narrow<T: TryFrom<u64>>(value: u64) -> T {
    T::try_from(value).unwrap_or_else(|_| panic!("{value} does not fit upstream's argument"))
}

pub fn narrow_all<T: TryFrom<u64>>(values: &[u64]) -> Vec<T> {
    values.iter().copied().map(narrow).collect()
}

/// What 0.6 and 0.7 pack. `$group` gives the key by which they sort a scalar type's blob.
macro_rules! pack_32_bit_words {
    ($case:expr, $core:ident, $group:path) => {{
        let mut builder = $core::MetadataBuilder::default();
        for buffer in &$case.buffers {
            let (buffer_len, len) = (narrow(buffer.buffer_len), narrow(buffer.len));
            let strides = narrow_all(&buffer.strides);
            match &buffer.shape {
                None => builder.with_array(buffer_len, len),
                Some(shape) => {
                    let rank = strides.len() as u32;
                    builder.with_tensor(rank, buffer_len, len, narrow_all(shape), strides);
                }
            }
        }
        let binding = builder.finish();
        let (buffers, tensors) = $case.counts();
        let metadata = $core::Metadata::new(buffers, tensors);
        json!({
            "hex": hex_of(&binding.data),
            "static_len": binding.static_len,
            "index": five_runs!(metadata, buffers, tensors),
            "groups": $case.groups($group),
        })
    }};
}

impl Case {
    /// `since_11` packs with the program's own release, which is 0.11 or 0.12.
    pub fn pack(&self, since_11: fn(&Self) -> Value) -> Value {
        let mut answer = match self.abi {
            Release::V06 => pack_32_bit_words!(self, core06, scalars::v06),
            Release::V07 => pack_32_bit_words!(self, core07, scalars::v07),
            Release::V09 => self.pack_09(),
            Release::V10 => self.pack_10(),
            Release::V11 | Release::V12 => since_11(self),
        };
        answer["shape_offsets"] = self.stored(&answer, "shape_offset");
        answer["stride_offsets"] = self.stored(&answer, "stride_offset");
        answer
    }

    /// The values in one run of slots, read from the bytes as a kernel would.
    fn stored(&self, answer: &Value, run: &str) -> Value {
        let bytes = hex::decode(answer["hex"].as_str().unwrap()).unwrap();
        let start = answer["info"]["sized_meta"]["offset"].as_u64().unwrap_or(0) as usize;
        let slots: Vec<_> = bytes[start..]
            .chunks(self.address_type.v10().size())
            .collect();
        let read = |slot: &Value| word(slots[slot.as_u64().unwrap() as usize]);
        answer["index"][run]
            .as_array()
            .unwrap()
            .iter()
            .map(read)
            .collect()
    }

    fn counts(&self) -> (u32, u32) {
        let tensors = self.buffers.iter().filter(|buffer| buffer.shape.is_some());
        (self.buffers.len() as u32, tensors.count() as u32)
    }

    /// The names of the scalars' types, once each, in the order of upstream's `key`.
    fn groups<K: Ord>(&self, key: fn(&str) -> K) -> Vec<&str> {
        let mut names: Vec<_> = self.scalars.iter().map(|scalar| &*scalar.ty).collect();
        names.sort_by_key(|name| key(name));
        names.dedup();
        names
    }

    fn pack_09(&self) -> Value {
        let mut builder = core09::MetadataBuilder::new(self.address_type.v09().unsigned_type());
        for Buffer {
            buffer_len,
            len,
            shape,
            strides,
        } in &self.buffers
        {
            match shape {
                None => builder.with_array(*buffer_len, *len),
                Some(shape) => {
                    let rank = strides.len() as u64;
                    builder.with_tensor(rank, *buffer_len, *len, shape.clone(), strides.clone());
                }
            }
        }
        let binding = builder.finish();
        let (buffers, tensors) = self.counts();
        let metadata = core09::Metadata::new(buffers, tensors);
        json!({
            "hex": hex_of(&binding.data),
            "static_len": binding.static_len,
            "index": five_runs!(metadata, buffers, tensors),
            "groups": self.groups(scalars::v09),
        })
    }

    fn pack_10(&self) -> Value {
        let address = self.address_type.v10();
        let mut builder = core10::InfoBuilder::default();
        let mut kernel = core10::prelude::KernelBuilder::default();
        for scalar in &self.scalars {
            builder
                .scalars
                .push_raw(&scalar.hex, scalars::v10(&scalar.ty));
            kernel.scalar(scalars::v10(&scalar.ty));
        }
        for buffer in &self.buffers {
            match &buffer.shape {
                None => builder
                    .metadata
                    .register_array(buffer.buffer_len, buffer.len, address),
                Some(shape) => builder.metadata.register_tensor(
                    buffer.strides.len() as u64,
                    buffer.buffer_len,
                    buffer.len,
                    narrow_all::<usize>(shape).into(),
                    narrow_all::<usize>(&buffer.strides).into(),
                    address,
                ),
            }
        }
        let binding = builder.finish(address);
        let (buffers, tensors) = self.counts();
        let metadata = core10::Metadata::new(buffers, tensors);
        let groups = kernel.build(Default::default()).scalars;
        let info = core10::Info::new(&groups, metadata, address.unsigned_type());
        let field = |field: &core10::SizedInfoField| {
            let is_packed = field.ty == scalars::v10("e2m1x2");
            let name = if is_packed {
                "e2m1x2".to_string()
            } else {
                field.ty.to_string()
            };
            json!({"type": name, "count": field.size, "offset": field.offset,
                   "padded_size": field.padded_size()})
        };
        json!({
            "hex": hex_of(&binding.data),
            "static_len": metadata.static_len(),
            "dynamic_metadata_offset": binding.dynamic_metadata_offset,
            "index": five_runs!(metadata, buffers, tensors),
            "info": {
                "scalars": info.scalars.iter().map(field).collect::<Vec<_>>(),
                "sized_meta": info.sized_meta.as_ref().map(field),
                "has_info": info.has_info(),
                "has_dynamic_meta": info.has_dynamic_meta,
                "dynamic_meta_offset": info.dynamic_meta_offset,
            },
        })
    }
}
