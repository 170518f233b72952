//! Hands a launch to the model's runner, whose process keeps a kernel's faults from the user's.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Stdio;

use cubecl_server::server::LaunchError;
use tempfile::TempDir;

use crate::launch::{Buffer, Contents, Launch};
use crate::toolchain::{Error, Toolchain, cannot_use, run};

/// Of the start of each file, in the runner's memory.
const ALIGNMENT: usize = 32;

#[derive(Debug, Default)]
pub struct Runner {
    toolchain: Option<Toolchain>,
}

impl Runner {
    /// Returns what the buffers hold after the launch.
    pub fn run(&mut self, launch: &Launch) -> Result<Contents, LaunchError> {
        let outcome = self.toolchain().and_then(|it| execute(it, launch));
        outcome.map_err(|error| error.into_launch_error(&launch.name))
    }

    fn toolchain(&mut self) -> Result<&Toolchain, Error> {
        match &mut self.toolchain {
            Some(toolchain) => Ok(toolchain),
            unset => Ok(unset.insert(Toolchain::from_environment()?)),
        }
    }
}

fn execute(toolchain: &Toolchain, launch: &Launch) -> Result<Contents, Error> {
    let library = toolchain.library(launch.text)?;
    let sizes = run(
        toolchain.runner()?.arg("parameters").arg(&library),
        Error::Failed,
    )?;
    let parameter_count = String::from_utf8_lossy(&sizes.stdout).lines().count();

    let temporary = std::env::temp_dir();
    let work = TempDir::with_prefix_in("cubecl-launch-", &temporary);
    let work = work.map_err(cannot_use(&temporary))?;
    let in_work = cannot_use(work.path());
    let places = places(&launch.buffers);
    let mut arguments = write_buffers(work.path(), &places, &launch.inputs).map_err(in_work)?;
    // Hand-written text need not declare the info, and CUDA's driver ignores a surplus argument.
    let room = parameter_count.saturating_sub(arguments.len());
    arguments.extend(
        write_info(work.path(), launch)
            .map_err(in_work)?
            .into_iter()
            .take(room),
    );

    let extents = launch.cube_count.iter().chain(&launch.text.cube_dim);
    let mut command = toolchain.runner()?;
    command
        .arg("launch")
        .arg(library)
        .args(extents.map(u32::to_string));
    command
        .arg(launch.text.shared_memory_size.to_string())
        .args(arguments);
    run(
        command.current_dir(&work).stdout(Stdio::inherit()),
        Error::Failed,
    )?;

    let outputs = places.iter().map(|place| read_buffer(work.path(), place));
    outputs.collect::<io::Result<_>>().map_err(in_work)
}

/// Where each buffer lies in the file of its allocation. A file starts near its first buffer, so
/// that a small view of a large allocation is cheap, and each pointer keeps its alignment.
fn places(buffers: &[Buffer]) -> Vec<Buffer> {
    let mut starts = HashMap::new();
    for buffer in buffers {
        let start = starts.entry(buffer.allocation).or_insert(usize::MAX);
        *start = (*start).min(buffer.offset / ALIGNMENT * ALIGNMENT);
    }
    let place = |buffer: &Buffer| Buffer {
        offset: buffer.offset - starts[&buffer.allocation],
        ..*buffer
    };
    buffers.iter().map(place).collect()
}

/// Returns the runner's arguments for the buffers.
fn write_buffers(work: &Path, places: &[Buffer], inputs: &Contents) -> io::Result<Vec<String>> {
    let mut arguments = Vec::new();
    for (place, bytes) in places.iter().zip(inputs) {
        let path = work.join(place.allocation.to_string());
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        file.write_all_at(bytes, place.offset as u64)?;
        arguments.push(format!("{}+{}", place.allocation, place.offset));
    }
    Ok(arguments)
}

/// Returns the arguments that follow the buffers: a pointer to the tensors' shapes and strides, and
/// the rest of the info by value.
fn write_info(work: &Path, launch: &Launch) -> io::Result<Vec<String>> {
    let (info, number) = (launch.info_bytes(), launch.buffers.len());
    let dynamic = info.get(8 * launch.info.dynamic_metadata_offset..);
    let mut arguments = Vec::new();
    for (file, bytes, suffix) in [
        (number, dynamic.unwrap_or_default(), "+0"),
        (number + 1, &info, ""),
    ] {
        if !bytes.is_empty() {
            fs::write(work.join(file.to_string()), bytes)?;
            arguments.push(format!("{file}{suffix}"));
        }
    }
    Ok(arguments)
}

fn read_buffer(work: &Path, place: &Buffer) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; place.size];
    let file = File::open(work.join(place.allocation.to_string()))?;
    file.read_exact_at(&mut bytes, place.offset as u64)?;
    Ok(bytes)
}
