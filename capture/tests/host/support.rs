use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use cubecl_capture::{HostDevice, HostRuntime};
use cubecl_core::prelude::*;
use cubecl_core::server::{Handle, ServerError};
use tempfile::TempDir;

pub fn client() -> Client {
    HostRuntime::client(&HostDevice)
}

pub fn upload(items: &[f32]) -> Handle {
    client().create_from_slice(f32::as_bytes(items))
}

pub fn download(handle: &Handle) -> Vec<f32> {
    f32::from_bytes(&client().read_one(handle.clone()).unwrap()).to_vec()
}

pub fn array(handle: &Handle) -> BufferArg {
    // SAFETY: the length is the handle's own.
    unsafe { BufferArg::from_raw_parts(handle.clone(), handle.size_in_used() as usize / 4) }
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_read_fails(handle: &Handle, cause: &str) {
    assert_contains(client().read_one(handle.clone()).unwrap_err(), cause);
}

pub fn sync() -> Result<(), ServerError> {
    cubecl_core::future::block_on(client().sync())
}

/// Runs part of a test in a new process, since the runtime reads its environment only once.
pub struct Child {
    test: String,
    /// If set, the child runs in this Cargo project, and so has a cache of its own.
    project: Option<TempDir>,
}

impl Child {
    const MARK: &str = "CUBECL_CAPTURE_TEST_CHILD";

    /// In the child, runs `body` and returns `None`, on which the test must return.
    pub fn of(body: fn()) -> Option<Self> {
        if env::var_os(Self::MARK).is_some() {
            body();
            return None;
        }
        let test = thread::current().name().unwrap().to_owned();
        Some(Self {
            test,
            project: None,
        })
    }

    pub fn in_new_project(mut self) -> Self {
        let project = TempDir::with_prefix("my project ").unwrap();
        fs::write(project.path().join("Cargo.toml"), "").unwrap();
        self.project = Some(project);
        self
    }

    pub fn project(&self) -> &Path {
        self.project.as_ref().unwrap().path()
    }

    /// Returns the child's output, and panics if `body` did.
    #[track_caller]
    pub fn run(&self, variable: &str, value: impl AsRef<OsStr>) -> String {
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--exact", "--nocapture", &self.test])
            .env(Self::MARK, "1");
        command
            .env_remove("CUBECL_CAPTURE_DIR")
            .env(variable, value);
        if let Some(project) = &self.project {
            command.current_dir(project);
        }
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_contains(&text, "test result: ok. 1 passed");
        text
    }
}
