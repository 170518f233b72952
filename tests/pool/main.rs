//! The pool's own source files, run under the model checker loom.
//!
//! Loom runs each scenario in every order of its threads' steps, up to a bound, and lets a load see
//! any value that the memory model allows. Besides its own assertions, each scenario fails if
//!
//! - a worker or the watcher touches a job, and that is not ordered before the launch's return;
//! - a cube's write is not ordered before that return;
//! - every thread waits. No wait times out unless the scenario says so, so this finds lost wake-ups.

#[expect(dead_code, reason = "a tiny launch does not reach the pool")]
#[path = "../../src/runtime/cpu/forecast.rs"]
mod forecast;
#[path = "../../src/runtime/cpu/job.rs"]
mod job;
#[path = "../../src/runtime/cpu/pool.rs"]
mod pool;
#[path = "../../src/runtime/cpu/shares.rs"]
mod shares;
#[path = "../../src/runtime/cpu/watcher.rs"]
mod watcher;

mod kernel;
mod model;
mod sync;

/// A model cannot fork. `tests/launch/test_pool.py` does.
mod process {
    pub fn has_abandoned(_pool: &crate::pool::Pool) -> bool {
        false
    }
}

use std::cell::Cell;

use _core::runtime::Launch;
use _core::runtime::cpu::{Error, Fault, Outcome};
use forecast::Forecast;
use kernel::Kernel;
use loom::sync::Notify;
use model::{Options, check, finish, keep, launch, take_long};
use pool::Pool;

const PLAIN: Options = Options {
    workers_only: false,
    serial: false,
    has_signal: false,
};
const WORKERS_ONLY: Options = Options {
    workers_only: true,
    ..PLAIN
};

thread_local! {
    /// Whether any run of this test has stopped with cubes left, which shows that it got that far.
    static HAS_STOPPED_EARLY: Cell<bool> = const { Cell::new(false) };
}

#[test]
fn the_launcher_and_a_worker_run_each_cube_once() {
    check(2, 3, |pool| finish(pool, keep(Kernel::new(3)), PLAIN));
}

#[test]
fn three_threads_run_each_cube_once() {
    check(3, 1, |pool| finish(pool, keep(Kernel::new(4)), PLAIN));
}

#[test]
fn workers_alone_run_each_cube_once() {
    check(2, 2, |pool| {
        finish(pool, keep(Kernel::new(2)), WORKERS_ONLY)
    });
}

/// The worker may be leaving the first job, spinning or asleep, and the launch hangs without it.
#[test]
fn a_worker_comes_back_for_the_next_launch() {
    check(1, 3, |pool| {
        let kernel = keep(Kernel::new(1));
        finish(pool, kernel, WORKERS_ONLY);
        finish(pool, kernel, WORKERS_ONLY);
    });
}

/// A worker that was invited to the first job may come only during the second.
#[test]
fn a_late_worker_leaves_an_ended_job_alone() {
    check(2, 2, |pool| {
        let kernel = keep(Kernel::new(2));
        finish(pool, kernel, PLAIN);
        finish(pool, kernel, PLAIN);
    });
}

/// A kernel that starts on one thread, and whose cube `waiter` cannot end before the next has run.
fn needs_a_second_thread(cubes: usize, waiter: u64, before_waiting: impl Fn() + 'static) -> Kernel {
    let (mut kernel, next_has_run) = (Kernel::new(cubes), Notify::new());
    let is_done = Cell::new(false);
    kernel.forecast = Forecast::new(None);
    kernel.in_cube = Box::new(move |cube| {
        if cube == waiter {
            before_waiting();
            while !is_done.get() {
                next_has_run.wait();
            }
        } else if cube == waiter + 1 {
            is_done.set(true);
            next_has_run.notify();
        }
        Ok(())
    });
    kernel
}

#[test]
fn the_launcher_invites_a_worker_after_a_slow_chunk() {
    check(2, 3, |pool| {
        finish(pool, keep(needs_a_second_thread(3, 1, || {})), PLAIN);
    });
}

#[test]
fn the_watcher_invites_a_worker_during_a_slow_cube() {
    check(2, 3, |pool| {
        let kernel = needs_a_second_thread(2, 0, || take_long(pool));
        finish(pool, keep(kernel), PLAIN);
    });
}

/// A kernel in which cube `slow` takes long enough for the launch to ask for signals.
fn with_a_slow_cube(pool: &'static Pool, cubes: usize, slow: u64) -> Kernel {
    let mut kernel = Kernel::new(cubes);
    kernel.in_cube = Box::new(move |cube| {
        if cube == slow {
            take_long(pool);
        }
        Ok(())
    });
    kernel
}

#[test]
fn a_chunk_that_the_watcher_pauses_goes_on_where_it_was() {
    check(1, 3, |pool| {
        let mut kernel = with_a_slow_cube(pool, 3, 0);
        kernel.forecast = Forecast::new(Some(1)); // So that all cubes are in one chunk.
        finish(pool, keep(kernel), PLAIN);
    });
}

fn interrupt(pool: &'static Pool, cubes: usize, options: Options) {
    let options = Options {
        has_signal: true,
        ..options
    };
    let (outcome, runs) = launch(pool, keep(with_a_slow_cube(pool, cubes, 0)), options);
    assert!(runs.iter().all(|&runs| runs <= 1), "{runs:?}");
    if runs.contains(&0) {
        assert_eq!(outcome.unwrap(), Outcome::Interrupted);
        HAS_STOPPED_EARLY.set(true);
    }
}

#[test]
fn an_interrupted_launch_waits_for_its_worker() {
    check(2, 2, |pool| interrupt(pool, 3, PLAIN));
    assert!(HAS_STOPPED_EARLY.get());
}

#[test]
fn a_launcher_that_only_waits_can_be_interrupted() {
    check(1, 3, |pool| interrupt(pool, 2, WORKERS_ONLY));
    assert!(HAS_STOPPED_EARLY.get());
}

fn fault_in_the_second_cube(pool: &'static Pool, options: Options) {
    const FAULT: Fault = [7; 8];
    let mut kernel = Kernel::new(3);
    kernel.in_cube = Box::new(|cube| if cube == 1 { Err(FAULT) } else { Ok(()) });
    let options = Options {
        serial: true,
        ..options
    };
    let (outcome, runs) = launch(pool, keep(kernel), options);
    assert_eq!(outcome.unwrap(), Outcome::Faulted(FAULT));
    assert_eq!(runs, [1, 1, 0]);
}

#[test]
fn a_fault_ends_the_launch() {
    check(2, 3, |pool| fault_in_the_second_cube(pool, PLAIN));
    check(2, 3, |pool| fault_in_the_second_cube(pool, WORKERS_ONLY));
}

#[test]
fn a_fault_ends_a_launch_on_several_threads() {
    const FAULT: Fault = [7; 8];
    check(2, 2, |pool| {
        let mut kernel = Kernel::new(3);
        kernel.in_cube = Box::new(|cube| if cube == 0 { Ok(()) } else { Err(FAULT) });
        let (outcome, runs) = launch(pool, keep(kernel), PLAIN);
        assert_eq!(outcome.unwrap(), Outcome::Faulted(FAULT));
        assert!(runs.iter().all(|&count| count <= 1));
    });
}

fn launch_from_two_threads(pool: &'static Pool, cubes: usize, options: [Options; 2]) {
    let [first, second] = options.map(|options| {
        let kernel = &*keep(Kernel::new(cubes));
        move || finish(pool, kernel, options)
    });
    let other = loom::thread::spawn(second);
    first();
    other.join().unwrap();
}

#[test]
fn two_launchers_work_beside_the_workers() {
    check(2, 2, |pool| launch_from_two_threads(pool, 2, [PLAIN; 2]));
}

#[test]
fn two_launchers_wait_for_one_worker() {
    check(1, 2, |pool| {
        launch_from_two_threads(pool, 1, [WORKERS_ONLY; 2])
    });
}

#[test]
fn without_threads_the_launcher_works_alone_or_fails() {
    check(2, 0, |pool| {
        sync::refuse_threads();
        let kernel = keep(Kernel::new(3));
        finish(pool, kernel, PLAIN);
        let (outcome, runs) = launch(pool, kernel, WORKERS_ONLY);
        assert!(matches!(outcome, Err(Error::NoThread(_))));
        assert_eq!(runs, [0; 3]);
    });
}
