//! The info builder, and the kernel's view of what it packs.

use cubecl_oracle::builders::{Case, hex_of, narrow_all};
use cubecl_oracle::scalars::Address;
use cubecl_oracle::slots;
use serde_json::{Value, json};

use super::cubecl::prelude::{CubeDim, ExecutionMode, KernelBuilder, KernelSettings};
use super::{address, cubecl, ir, scalar};

pub fn pack(case: &Case) -> Value {
    let address = address(case.address_type);
    let mut builder = cubecl::InfoBuilder::default();
    let mut kernel = KernelBuilder::new(settings(case.address_type));
    let item = scalar("f32").to_type(kernel.ctx());
    for value in &case.scalars {
        builder.scalars.push_raw(&value.hex, scalar(&value.ty));
        kernel.scalar(scalar(&value.ty));
    }
    for buffer in &case.buffers {
        if let Some(shape) = &buffer.shape {
            let shape = narrow_all::<usize>(shape).into();
            let strides = narrow_all::<usize>(&buffer.strides).into();
            builder
                .metadata
                .register_tensor(buffer.buffer_len, shape, strides, address);
            kernel.tensor(item);
        } else {
            builder.metadata.register_buffer(buffer.buffer_len, address);
            kernel.buffer(item);
        }
    }
    describe(&builder.finish(address), kernel)
}

pub fn settings(address_type: Address) -> KernelSettings {
    KernelSettings::new(
        CubeDim::new_single().into(),
        ExecutionMode::Unchecked,
        address(address_type),
    )
}

/// What was packed, with the layout that `kernel` expects of it.
pub fn describe(binding: &cubecl::server::MetadataBindingInfo, kernel: KernelBuilder) -> Value {
    let definition = kernel.build();
    let info = &definition.info;
    let field = |field: &ir::metadata::SizedInfoField| {
        json!({"type": field.ty.to_string(), "count": field.count, "offset": field.offset,
               "padded_size": field.padded_size(definition.body.ctx())})
    };
    json!({
        "hex": hex_of(&binding.data),
        "static_len": info.static_len(),
        "dynamic_metadata_offset": binding.dynamic_metadata_offset,
        "index": slots!(info,
            "buffer_len" => buffer_len_index(info.num_meta()),
            "shape_offset" => shape_offset_index(info.num_extended_meta()),
            "stride_offset" => stride_offset_index(info.num_extended_meta())),
        "info": {
            "scalars": info.scalars.iter().map(field).collect::<Vec<_>>(),
            "sized_meta": info.sized_meta.as_ref().map(field),
            "has_info": info.has_info(),
            "has_dynamic_meta": info.has_dynamic_meta,
            "dynamic_meta_offset": info.dynamic_meta_offset,
        },
    })
}
