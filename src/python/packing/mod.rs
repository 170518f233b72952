//! From a call's arguments to an info buffer, for `Packer`, `Launcher` and `RawKernel` alike.
//!
//! A [`Signature`] binds the arguments to its parameters, and lends the call a [`Frame`]. That runs
//! the arguments' hooks, and then a [`Plan`], which checks and packs them in one pass. A plan is
//! built for one [`Form`] of call. The last one is tried first, so a warm call never works out its
//! form. Nested arguments, such as structs, are first taken apart by [`Patterns`].

mod binder;
mod form;
mod frame;
mod item;
mod overlap;
mod parameter;
mod pattern;
mod plan;
mod signature;
mod steps;

pub use binder::{Bindings, Method, Options};
pub use form::Form;
pub use frame::{Frame, Inputs, Request};
pub use parameter::Parameter;
pub use pattern::{Leaves, Patterns, unsteady};
pub use plan::{Plan, Usage, Viewed};
pub use signature::{Callee, Signature};
