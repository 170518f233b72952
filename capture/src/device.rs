//! The device as its users see it: an sm_80 card, less what the model of CUDA lacks.

use cubecl_core::device::{Device, DeviceId};
use cubecl_core::ir::features::{AtomicUsage, Plane, TypeUsage};
use cubecl_core::ir::{
    DeviceIdentity, DeviceProperties, ElemType, FloatKind, HardwareProperties,
    MemoryDeviceProperties, OpaqueType, TargetProperties, Type, VectorSize,
};
use cubecl_core::profile::TimingMethod;
use cubecl_core::zspace::striding::has_pitched_row_major_strides;
use cubecl_core::zspace::{Shape, Strides};
use cubecl_cpp::cuda::arch::CudaArchitecture;
use cubecl_cpp::cuda::mma::CudaCmmaCompiler;
use cubecl_cpp::shared::{CompilationOptions, CppSupportedFeatures, register_wmma_features};
use cubecl_server::runtime::Runtime;

use crate::server::HostServer;

const MAX_CUBE_COUNT: [u32; 3] = [i32::MAX as u32, 65535, 65535];

const PLANE_SIZE: u32 = 32;

/// CUDA's alignment of allocations and of the rows of a tensor. It decides the strides that
/// `create_tensor` gives, and so the bytes that a launch packs.
const ALIGNMENT: u64 = 512;

const LARGEST_ALLOCATION: u64 = 10 << 30;

/// Runs CubeCL's CUDA text on the host.
#[derive(Clone, Debug)]
pub struct HostRuntime;

/// The one device of [`HostRuntime`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HostDevice;

impl Device for HostDevice {
    fn from_id(_: DeviceId) -> Self {
        Self
    }

    fn to_id(&self) -> DeviceId {
        DeviceId::new(0, 0)
    }
}

impl Runtime for HostRuntime {
    type Server = HostServer;
    type Device = HostDevice;

    fn can_read_tensor(shape: &Shape, strides: &Strides) -> bool {
        has_pitched_row_major_strides(shape, strides)
    }

    fn target_properties() -> TargetProperties {
        TargetProperties::default()
    }

    fn enumerate_devices(_: u16) -> Vec<DeviceId> {
        vec![HostDevice.to_id()]
    }
}

impl HostRuntime {
    /// The client of the device. This is `Runtime::client`, for crates that do not import the trait.
    pub fn client(device: &HostDevice) -> cubecl_core::client::Client {
        <Self as Runtime>::client(device)
    }
}

/// The options that cubecl-cuda gives the emitter for sm_80 with CUDA 12.8 or later.
pub fn compilation_options() -> CompilationOptions {
    CompilationOptions {
        warp_size: PLANE_SIZE as usize,
        supports_features: CppSupportedFeatures {
            grid_constants: true,
            fast_math: true,
            fast_tanh: true,
            dp4a: true,
            clusters: false,
            elect_sync: false,
        },
        amd_wmma: None,
    }
}

pub fn properties() -> DeviceProperties {
    let hardware = HardwareProperties {
        load_width: 128,
        vector_register_count: None,
        plane_size_min: PLANE_SIZE,
        plane_size_max: PLANE_SIZE,
        max_bindings: 1024,
        max_shared_memory_size: 163 * 1024,
        max_cube_count: MAX_CUBE_COUNT.into(),
        max_units_per_cube: 1024,
        max_cube_dim: (1024, 1024, 64),
        // The model runs one cube at a time.
        num_streaming_multiprocessors: Some(1),
        num_cpu_cores: None,
        last_level_cache_size: None,
        num_tensor_cores: Some(4),
        min_tensor_cores_dim: Some(8),
        max_vector_size: VectorSize::MAX,
        cube_mma_reserved_shared_memory: 0,
    };
    let identity = DeviceIdentity {
        name: "CUDA on the host".into(),
        fingerprint: "host_sm80".into(),
        physical: None,
    };
    let mut properties = DeviceProperties::new(
        Default::default(),
        MemoryDeviceProperties::new(LARGEST_ALLOCATION, ALIGNMENT),
        hardware,
        TimingMethod::System,
        identity,
    );
    register_features(&mut properties);
    properties
}

fn register_features(properties: &mut DeviceProperties) {
    cubecl_cpp::register_supported_types(properties);
    properties.register_type_usage(ElemType::Float(FloatKind::TF32), TypeUsage::Conversion);
    properties.register_opaque_type(OpaqueType::Barrier);
    let sm_80 = CudaArchitecture {
        version: 80,
        tensor_cores: true,
    };
    register_wmma_features(
        CudaCmmaCompiler::Cpp.supported_cmma_combinations(&sm_80),
        properties,
    );

    let (half, double) = (Type::new(FloatKind::F16), Type::new(FloatKind::F64));
    let add_or_replace = AtomicUsage::Add | AtomicUsage::LoadStore | AtomicUsage::Exchange;
    properties.register_atomic_type_usage(Type::atomic(half), AtomicUsage::Add);
    for ty in [half.with_vector_size(2), double] {
        properties.register_atomic_type_usage(Type::atomic(ty), add_or_replace);
    }

    let features = &mut properties.features;
    features.plane = Plane::Ops | Plane::Sync | Plane::NonUniformControlFlow;
    features.memory_reinterpret = true;
    features.alignment = true;
    features.device_memory_scope = true;
}
