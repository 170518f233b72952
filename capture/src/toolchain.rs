//! Compiles the model's runner and CUDA text with the machine's C++ compiler, and keeps the results.
//!
//! The top of the model's runner.cpp gives the commands. The cache has a directory for each pair of
//! a compiler and a version of the model:
//!
//! ```text
//! cubecl-capture/HASH/native/    the model
//!                     runner
//!                     HASH.so    one for each text
//! ```
//!
//! Everything is built under a temporary name and then renamed, so processes need no lock.

use std::env::{self, VarError};
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use cubecl_core::CompilationError;
use cubecl_core::environment::backtrace::BackTrace;
use cubecl_core::hash::StableHasher;
use cubecl_server::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl_server::server::LaunchError;
use include_dir::{Dir, include_dir};
use tempfile::TempDir;

use crate::emitter::Text;

static MODEL: Dir = include_dir!("$CARGO_MANIFEST_DIR/../python/cubecl/cuda/_host/native");

const SHOWN_ERRORS: usize = 5;

pub enum Error {
    /// The compiler rejected the text. Autotuning may go on to another kernel.
    Rejected(String),
    Failed(String),
}

impl Error {
    pub fn into_launch_error(self, kernel: &str) -> LaunchError {
        let backtrace = BackTrace::capture();
        match self {
            Self::Rejected(errors) => {
                let reason = format!(
                    "`{kernel}` cannot be compiled for the host. Its text has an error, or uses a \
                     part of CUDA that the host's model lacks:\n{errors}"
                );
                CompilationError::Generic { reason, backtrace }.into()
            }
            Self::Failed(cause) => {
                let reason = format!("`{kernel}` failed on the host: {cause}");
                LaunchError::Unknown { reason, backtrace }
            }
        }
    }
}

/// For `map_err`, on an error that concerns `directory`.
pub fn cannot_use(directory: &Path) -> impl Fn(io::Error) -> Error + Copy {
    move |error| Error::Failed(format!("cannot use {}: {error}", directory.display()))
}

/// Runs `command` to its end. If it fails, the error is what it printed to standard error.
pub fn run(command: &mut Command, failure: impl Fn(String) -> Error) -> Result<Output, Error> {
    let program = command.get_program().display().to_string();
    let output = (command.output())
        .map_err(|error| Error::Failed(format!("cannot run `{program}`: {error}")))?;
    let printed = String::from_utf8_lossy(&output.stderr);
    match (output.status.code(), printed.trim()) {
        (Some(0), _) => Ok(output),
        (Some(_), printed) if !printed.is_empty() => Err(failure(printed.into())),
        _ => Err(Error::Failed(format!(
            "`{program}` ended with {}",
            output.status
        ))),
    }
}

#[derive(Debug)]
pub struct Toolchain {
    /// The program, and its first arguments.
    compiler: Vec<String>,
    /// Holds `directory`.
    cache: PathBuf,
    directory: PathBuf,
}

impl Toolchain {
    pub fn from_environment() -> Result<Self, Error> {
        let compiler = chosen_compiler()?;
        let version = run(command(&compiler).arg("--version"), Error::Failed).map_err(
            |(Error::Failed(cause) | Error::Rejected(cause))| {
                Error::Failed(format!("{cause}. Set CXX to a C++17 compiler, such as g++"))
            },
        )?;
        let root = CubeClRuntimeConfig::get().environment.path.root();
        let cache = std::path::absolute(root.join("cubecl-capture")).map_err(cannot_use(&root))?;
        let key = (env::consts::ARCH, &compiler, version.stdout, files(&MODEL));
        let directory = cache.join(digest(key));
        Ok(Self {
            compiler,
            cache,
            directory,
        })
    }

    /// The command that starts the model's runner, which is built if need be.
    pub fn runner(&self) -> Result<Command, Error> {
        let runner = self.directory.join("runner");
        if !runner.exists() {
            self.build_runner()?;
        }
        Ok(Command::new(runner))
    }

    fn build_runner(&self) -> Result<(), Error> {
        let in_cache = cannot_use(&self.cache);
        fs::create_dir_all(&self.cache).map_err(in_cache)?;
        let work = TempDir::new_in(&self.cache).map_err(in_cache)?;
        let (model, runner) = (work.path().join("native"), work.path().join("runner"));
        fs::create_dir(&model).map_err(in_cache)?;
        MODEL.extract(&model).map_err(in_cache)?;

        let mut compile = command(&self.compiler);
        compile.args(["-std=c++17", "-O1", "-fno-exceptions"]);
        compile
            .arg(model.join("runner.cpp"))
            .arg("-o")
            .arg(&runner)
            .arg("-ldl");
        run(&mut compile, |errors| {
            Error::Failed(format!("cannot compile the runner:\n{errors}"))
        })?;
        flush_to_disk(&runner).map_err(in_cache)?;
        match fs::rename(work.path(), &self.directory) {
            // Another process was quicker.
            Err(_) if self.directory.join("runner").exists() => Ok(()),
            outcome => outcome.map_err(cannot_use(&self.directory)),
        }
    }

    /// The path of the shared library for `text`, which is built if need be.
    pub fn library(&self, text: &Text) -> Result<PathBuf, Error> {
        let name = digest((&text.source, &text.entry_point)) + ".so";
        let library = self.directory.join(name);
        if library.exists() {
            return Ok(library);
        }
        let (mut translate, in_cache) = (self.runner()?, cannot_use(&self.directory));
        let work = TempDir::new_in(&self.directory).map_err(in_cache)?;
        fs::write(work.path().join("kernel.cu"), &text.source).map_err(in_cache)?;
        translate.args(["translate", &text.entry_point]);
        run(translate.current_dir(&work), Error::Rejected)?;

        let (model, built) = (self.directory.join("native"), work.path().join("kernel.so"));
        let mut flags = OsString::from("@");
        flags.push(model.join("kernel.flags"));
        let mut compile = command(&self.compiler);
        compile.arg(flags).arg("-I").arg(model.join("include"));
        compile
            .arg(work.path().join("kernel.cpp"))
            .arg("-o")
            .arg(&built)
            .arg("-lm");
        run(&mut compile, |printed| {
            Error::Rejected(first_errors(&printed, &text.source))
        })?;
        flush_to_disk(&built).map_err(in_cache)?;
        fs::rename(built, &library).map_err(in_cache)?;
        Ok(library)
    }
}

/// The words of `CXX`, which may have options and quotes.
fn chosen_compiler() -> Result<Vec<String>, Error> {
    let words = match env::var("CXX") {
        Ok(value) => shlex::split(&value),
        Err(VarError::NotPresent) => Some(Vec::new()),
        Err(VarError::NotUnicode(_)) => None,
    };
    match words {
        Some(words) if words.is_empty() => Ok(vec!["c++".into()]),
        Some(words) => Ok(words),
        None => {
            let value = env::var_os("CXX").unwrap_or_default();
            Err(Error::Failed(format!(
                "CXX is {value:?}, which is not a command"
            )))
        }
    }
}

fn command(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// The path and the contents of every file under `directory`.
fn files<'a>(directory: &'a Dir) -> Vec<(&'a Path, &'a [u8])> {
    let own = directory.files().map(|file| (file.path(), file.contents()));
    own.chain(directory.dirs().flat_map(files)).collect()
}

fn digest(value: impl Hash) -> String {
    format!("{:032x}", StableHasher::hash_one(&value))
}

/// Without this, a power cut could leave a file that has its final name and no contents.
fn flush_to_disk(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// The compiler's first errors, each with its line of `source`.
fn first_errors(printed: &str, source: &str) -> String {
    let source_line = |error: &str| {
        let (number, _) = error.strip_prefix("kernel.cu:")?.split_once(':')?;
        source
            .lines()
            .nth(number.parse::<usize>().ok()?.checked_sub(1)?)
    };
    let errors = printed.lines().filter(|line| line.contains(" error: "));
    let shown: Vec<_> = (errors.take(SHOWN_ERRORS))
        .map(|error| match source_line(error) {
            Some(line) => format!("{error}\n    {}", line.trim()),
            None => error.into(),
        })
        .collect();
    if shown.is_empty() {
        printed.into()
    } else {
        shown.join("\n")
    }
}
