//! CubeCL's own runtime tests. docs/capture.md has the count for each group.

use cubecl_core::prelude::{AddressType, VectorSize};
#[cfg(feature = "all-upstream-tests")]
use cubecl_server::runtime::Runtime;

type TestRuntime = cubecl_capture::HostRuntime;
type FloatType = f32;
type IntType = i32;
type UintType = u32;

macro_rules! groups {
    ($($group:ident: $($generator:ident)+;)*) => {
        $(mod $group {
            use super::*;
            $(cubecl_core::$generator!();)+
        })*
    };
}

groups! {
    atomic_float: testgen_atomic_float;
    atomic_int: testgen_atomic_int;
    atomic_uint: testgen_atomic_uint;
    branch: testgen_branch testgen_value_form_literals;
    metadata: testgen_metadata;
    plane: testgen_plane;
    slice: testgen_slice;
    topology: testgen_topology;
    allocation_mode: testgen_allocation_mode;
    out_of_memory: testgen_out_of_memory;
    stream_errors: testgen_stream_errors;
}

#[cfg(feature = "all-upstream-tests")]
groups! {
    all_reduce: testgen_all_reduce;
    arithmetic_chains: testgen_arithmetic_chains;
    assign: testgen_assign;
    barrier: testgen_barrier;
    bf16: testgen_bf16;
    binary: testgen_binary testgen_binary_untyped;
    cluster: testgen_cluster;
    cmma: testgen_cmma;
    cmma2: testgen_cmma2;
    comparison: testgen_comparison testgen_comparison_float;
    complex: testgen_complex_validation;
    const_match: testgen_const_match;
    debug: testgen_debug;
    different_rank: testgen_different_rank;
    enums: testgen_enums;
    file: testgen_file;
    index: testgen_index;
    launch: testgen_launch testgen_launch_untyped testgen_launch_dynamic_count;
    minifloat: testgen_minifloat;
    numeric: testgen_numeric;
    properties: testgen_properties;
    read_lazy: testgen_read_lazy;
    saturating: testgen_saturating_int testgen_saturating_uint;
    sequence: testgen_sequence;
    short_circuit: testgen_short_circuit;
    stream: testgen_stream;
    synchronization: testgen_sync_plane;
    tensor: testgen_tensor_indexing;
    tensormap: testgen_tensormap;
    to_client: testgen_to_client;
    unary: testgen_unary testgen_unary_int;
    unroll: testgen_unroll;
    vector: testgen_vector;
}

/// The groups that take a type, again for each other type that cubecl-cuda tests.
#[cfg(feature = "all-upstream-tests")]
mod other_types {
    macro_rules! with_types {
        ($generator:ident, $alias:ident = $($name:ident: $ty:ty),+) => {
            $(mod $name {
                use crate::*;
                type $alias = $ty;
                cubecl_core::$generator!();
            })+
        };
    }

    with_types!(testgen_float, FloatType = f16: half::f16, bf16: half::bf16, f64: f64);
    with_types!(testgen_int, IntType = i8: i8, i16: i16, i64: i64);
    with_types!(testgen_uint, UintType = u8: u8, u16: u16, u64: u64);
}
