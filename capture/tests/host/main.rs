//! The crate's own behaviour. Upstream's tests are in tests/upstream.rs.

mod captures;
mod compilers;
mod errors;
mod kernels;
mod memory;
mod support;
