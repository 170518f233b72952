//! A runtime for CubeCL 0.11 that needs no GPU.
//!
//! Name [`HostRuntime`] where you would name `CudaRuntime`. Each kernel goes through CubeCL's own
//! CUDA emitter, and the text is compiled with the machine's C++ compiler against a model of CUDA.
//! If `CUBECL_CAPTURE_DIR` is set, each launch is also written to that directory, for
//! `cubecl.testing.read_capture` in Python. docs/capture.md describes the files.
//!
//! ```
//! use cubecl_capture::HostRuntime;
//! # use cubecl_core as cubecl;
//! use cubecl::prelude::*;
//!
//! #[cube(launch)]
//! fn double(x: &mut [f32]) {
//!     x[ABSOLUTE_POS] *= 2.0;
//! }
//!
//! # fn main() {
//! let client = HostRuntime::client(&Default::default());
//! let x = client.create_from_slice(f32::as_bytes(&[1.0, 2.0]));
//! let argument = unsafe { BufferArg::from_raw_parts(x.clone(), 2) };
//! double::launch(&client, CubeCount::new_single(), CubeDim::new_1d(2), argument);
//! assert_eq!(f32::from_bytes(&client.read_one(x).unwrap()), [2.0, 4.0]);
//! # }
//! ```

mod archive;
mod device;
mod emitter;
mod launch;
mod memory;
mod probe;
mod runner;
mod server;
mod toolchain;

pub use device::{HostDevice, HostRuntime};
#[doc(hidden)]
pub use probe::packed_info;
