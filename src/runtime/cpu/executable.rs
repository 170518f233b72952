//! The CPU's side of the device interface.

use super::arena::Arena;
use super::{Kernel, Outcome, Pool};
use crate::runtime::{Device, Error, Executable, Launch, Result};

impl Executable for Kernel {
    fn device(&self) -> Device {
        Device::Cpu
    }

    unsafe fn launch_if_brief(&self, launch: &Launch<'_>) -> Option<Result<()>> {
        if launch.serial || !self.is_tiny(launch.cubes) || !self.fits_this_thread() {
            return None;
        }
        // SAFETY: the caller vouches for the launch, and this thread has the stack.
        Some(unsafe { self.run_here(launch) }.map_err(|fault| Error::Fault(*fault).into()))
    }

    unsafe fn launch(
        &self,
        launch: &Launch<'_>,
        interrupted: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let mut arena = Arena::new();
        let extended = launch.serial.then(|| arena.after(launch.buffers));
        let buffers = extended.as_deref().unwrap_or(launch.buffers);
        let launch = Launch {
            buffers,
            serial: launch.serial || self.is_serial,
            ..*launch
        };
        // SAFETY: the caller's promise.
        match unsafe { self.run(Pool::get()?, launch, interrupted) }? {
            Outcome::Faulted(fault) => Err(Error::Fault(fault).into()),
            Outcome::Finished | Outcome::Interrupted => Ok(()),
        }
    }
}
