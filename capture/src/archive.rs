//! Writes launches to the capture directory, in the format that docs/capture.md describes.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use cubecl_core::environment::backtrace::BackTrace;
use cubecl_server::server::ServerError;
use serde_json::json;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZIP64_BYTES_THR, ZipWriter};

use crate::launch::{Contents, Launch};

const VARIABLE: &str = "CUBECL_CAPTURE_DIR";
const FORMAT_VERSION: u32 = 1;

type Outcome = Result<Contents, ServerError>;

#[derive(Debug)]
pub struct Archive {
    directory: PathBuf,
    /// The time of this process's first launch, in nanoseconds since 1970.
    started: Option<u128>,
    count: u64,
}

impl Archive {
    pub fn from_environment() -> Option<Self> {
        let directory = std::env::var_os(VARIABLE).filter(|value| !value.is_empty())?;
        Some(Self {
            directory: directory.into(),
            started: None,
            count: 0,
        })
    }

    pub fn add(&mut self, launch: &Launch, outcome: &Outcome) -> Result<(), ServerError> {
        let now = || SystemTime::now().duration_since(UNIX_EPOCH);
        let started = (self.started).get_or_insert_with(|| now().unwrap_or_default().as_nanos());
        let name = format!(
            "{started:020}-{}-{:08}.launch",
            std::process::id(),
            self.count
        );
        self.count += 1;
        publish(&self.directory, &name, launch, outcome).map_err(|error| ServerError::Generic {
            reason: format!(
                "cannot write the launch of `{}` to {VARIABLE}, {}: {error}",
                launch.name,
                self.directory.display()
            ),
            backtrace: BackTrace::capture(),
        })
    }
}

/// The file takes its name only when it is complete.
fn publish(directory: &Path, name: &str, launch: &Launch, outcome: &Outcome) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let mut partial = tempfile::Builder::new()
        .suffix(".partial")
        .make_in(directory, |path| File::create_new(path))?;
    write_members(partial.as_file_mut(), launch, outcome)?;
    partial.persist(directory.join(name))?;
    Ok(())
}

fn write_members(file: &mut File, launch: &Launch, outcome: &Outcome) -> io::Result<()> {
    let mut zip = ZipWriter::new(BufWriter::new(file));
    let mut add = |name: &str, bytes: &[u8]| {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .large_file(bytes.len() as u64 >= ZIP64_BYTES_THR);
        zip.start_file(name, options)?;
        zip.write_all(bytes)
    };
    let description = json!({
        "format": "cubecl-capture",
        "version": FORMAT_VERSION,
        "upstream": "0.11",
        "name": launch.name,
        "entry_point": launch.text.entry_point,
        "address_type": launch.address_type,
        "cube_count": launch.cube_count,
        "cube_dim": launch.text.cube_dim,
        "shared_memory_size": launch.text.shared_memory_size,
        "dynamic_metadata_offset": launch.info.dynamic_metadata_offset,
        "buffers": launch.buffers,
        "error": outcome.as_ref().err().map(ServerError::to_string),
    });
    add("launch.json", &serde_json::to_vec_pretty(&description)?)?;
    add("kernel.cu", launch.text.source.as_bytes())?;
    add("info.bin", &launch.info_bytes())?;
    for (index, bytes) in launch.inputs.iter().enumerate() {
        add(&format!("inputs/{index}.bin"), bytes)?;
    }
    for (index, bytes) in outcome.iter().flatten().enumerate() {
        add(&format!("outputs/{index}.bin"), bytes)?;
    }
    zip.finish()?.flush()
}
