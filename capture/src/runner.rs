//! Runs CUDA text on the host.

use cubecl_server::server::LaunchError;

use crate::launch::{Contents, Launch};

#[derive(Debug)]
pub struct Runner;

impl Runner {
    pub fn from_environment() -> Self {
        Self
    }

    pub fn run(&mut self, _: &Launch) -> Result<Contents, LaunchError> {
        Err(LaunchError::Unknown {
            reason: "the model of CUDA is not connected yet".into(),
            backtrace: Default::default(),
        })
    }
}
