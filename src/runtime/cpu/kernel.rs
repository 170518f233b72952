//! A compiled kernel in a shared library, and the choice of where it runs.

use std::error::Error as _;
use std::ffi::c_int;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use libloading::Library;

use super::forecast::Forecast;
use super::job::Job;
use super::{Error, Pool, loops};
use crate::runtime::{Launch, stack};

/// The most stack that a kernel may need.
pub(super) const MAX_STACK: usize = 64 << 20;
/// A kernel that needs no more than this is called as any C function is, with no check.
const SMALL_STACK: usize = 8 << 10;
/// A kernel that needs this much leaves alone the threads that we did not start, since a thread
/// keeps the pages of its stack that were once touched.
const LARGE_STACK: usize = 1 << 20;
/// For what runs on top of a kernel: the C library, and a signal handler with its saved registers.
const STACK_MARGIN: usize = 32 << 10;

/// What the sanitizer or a failed `assert` records when it stops a kernel.
pub type Fault = [i64; 8];

/// How a kernel is made to return early. `control.hpp` has the same struct.
#[repr(C)]
struct Pause<'a> {
    /// The kernel reads this after each cube.
    is_asked: &'a AtomicBool,
    /// If it returns early, it writes here how many cubes it has left to run.
    cubes_left: u64,
}

/// `cubecl_entry`: runs the cubes `first..last`, and returns 0 unless it wrote a fault.
type Entry = unsafe extern "C" fn(
    buffers: *const u64,
    info: *const u64,
    cube_count: *const [u32; 3],
    first: u64,
    last: u64,
    fault: *mut Fault,
    pause: *mut Pause<'_>,
) -> c_int;

pub struct Kernel {
    entry: Entry,
    stack_bytes: usize,
    /// Whether each launch must have one thread. One that faults never gives back its locks.
    pub is_serial: bool,
    pub(super) forecast: Forecast,
    _library: Library,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Finished,
    Interrupted,
    Faulted(Fault),
}

impl Kernel {
    /// # Safety
    ///
    /// The library was compiled from our emitter's output, and needs at most `stack_bytes`.
    pub unsafe fn load(
        path: &Path,
        cube_cost: Option<u64>,
        stack_bytes: usize,
    ) -> Result<Self, Error> {
        if stack_bytes > MAX_STACK {
            return Err(Error::Stack(stack_bytes));
        }
        let failed = |error: libloading::Error| Error::Load {
            path: path.display().to_string(),
            reason: error.source().unwrap_or(&error).to_string(),
        };
        // SAFETY: such a library has no initializers, and its entry point has this type.
        let (entry, library) = unsafe {
            let library = Library::new(path).map_err(failed)?;
            (
                *library.get::<Entry>(c"cubecl_entry").map_err(failed)?,
                library,
            )
        };
        Ok(Self {
            entry,
            stack_bytes,
            is_serial: false,
            forecast: Forecast::new(cube_cost),
            _library: library,
        })
    }

    /// Whether a launch will be over so soon that [`Self::run_here`] should take it.
    #[inline]
    pub fn is_tiny(&self, cubes: u64) -> bool {
        self.forecast.is_tiny(cubes)
    }

    /// Whether this thread has the stack to run cubes.
    #[inline(always)]
    pub fn fits_this_thread(&self) -> bool {
        match self.stack_bytes {
            ..=SMALL_STACK => true,
            LARGE_STACK.. => false,
            bytes => stack::has_room(bytes + STACK_MARGIN),
        }
    }

    /// Runs a whole launch on this thread.
    ///
    /// # Safety
    ///
    /// As for [`Self::run_cubes`].
    #[inline(always)]
    pub unsafe fn run_here(&self, launch: &Launch<'_>) -> Result<(), Box<Fault>> {
        static NEVER: AtomicBool = AtomicBool::new(false);
        self.forecast.count_untimed(launch.cubes);
        // SAFETY: the caller's promise.
        unsafe { self.run_cubes(launch, 0..launch.cubes, &NEVER) }.map(drop)
    }

    /// Runs `cubes` in order on this thread, and gives the first that it did not run. It runs at
    /// least one, and returns after any at whose end `pause` is set.
    ///
    /// # Safety
    ///
    /// `launch.info` describes `launch.buffers` in this kernel's layout, that memory stays valid,
    /// and the thread has the stack for the kernel.
    #[inline(always)]
    pub(super) unsafe fn run_cubes(
        &self,
        launch: &Launch<'_>,
        cubes: Range<u64>,
        pause: &AtomicBool,
    ) -> Result<u64, Box<Fault>> {
        let mut fault = [0; 8];
        let mut pause = Pause {
            is_asked: pause,
            cubes_left: 0,
        };
        let (count, first, last) = (&launch.cube_count, cubes.start, cubes.end);
        let (buffers, info) = (launch.buffers.as_ptr(), launch.info.as_ptr());
        // SAFETY: the caller vouches for the arguments.
        match unsafe { (self.entry)(buffers, info, count, first, last, &mut fault, &mut pause) } {
            0 => Ok(last - pause.cubes_left),
            _ => Err(Box::new(fault)),
        }
    }

    /// Runs a whole launch, with as many of the pool's threads as it pays to wake. A long launch
    /// asks `interrupted` now and then, on this thread, and stops between cubes if it says so.
    ///
    /// # Safety
    ///
    /// `launch.info` describes `launch.buffers` in this kernel's layout, and that memory stays
    /// valid until this returns.
    pub unsafe fn run(
        &self,
        pool: &'static Pool,
        launch: Launch<'_>,
        interrupted: &mut dyn FnMut() -> bool,
    ) -> Result<Outcome, Error> {
        let caller_works = self.fits_this_thread();
        if launch.cubes == 1 && caller_works {
            // SAFETY: the caller vouches for the launch, and this thread has the stack.
            let ran = unsafe { self.run_here(&launch) };
            return Ok(ran.map_or_else(|fault| Outcome::Faulted(*fault), |()| Outcome::Finished));
        }
        loops::as_next(|start| {
            // SAFETY: the caller vouches for the launch. The pool's threads have room for any
            // kernel, and this one works only if it has room for this kernel.
            let job = unsafe { Job::new(self, launch, pool.threads(), start) };
            pool.run(&job, caller_works, interrupted)
        })
    }
}
