use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use cubecl_core::prelude::*;
use cubecl_server::dry_run::DryRun;
use serde_json::{Value, json};
use tempfile::TempDir;
use zip::{CompressionMethod, ZipArchive};

use crate::kernels::{launch_out_of_bounds, launch_refused, launch_saxpy};
use crate::support::{Child, assert_contains, assert_read_fails, download, sync, upload};

const VARIABLE: &str = "CUBECL_CAPTURE_DIR";

struct Captured {
    file_name: String,
    description: Value,
    /// All but launch.json.
    members: BTreeMap<String, Vec<u8>>,
}

/// Reads every file of the directory, in the order of their names.
fn read_capture(directory: &Path) -> Vec<Captured> {
    let mut paths: Vec<_> = (fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path()))
    .collect();
    paths.sort();
    paths.iter().map(|path| read_launch(path)).collect()
}

fn read_launch(path: &Path) -> Captured {
    let mut zip = ZipArchive::new(File::open(path).unwrap()).unwrap();
    let mut members = BTreeMap::new();
    for index in 0..zip.len() {
        let (mut member, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
        assert_eq!(member.compression(), CompressionMethod::Stored);
        member.read_to_end(&mut bytes).unwrap();
        members.insert(member.name().unwrap().to_string(), bytes);
    }
    Captured {
        file_name: path.file_name().unwrap().to_str().unwrap().into(),
        description: serde_json::from_slice(&members.remove("launch.json").unwrap()).unwrap(),
        members,
    }
}

fn capture(child: &Child) -> Vec<Captured> {
    let parent = TempDir::new().unwrap();
    let directory = parent.path().join("not/made yet");
    child.run(VARIABLE, &directory);
    read_capture(&directory)
}

#[test]
fn a_launch_is_written_whole() {
    let Some(child) = Child::of(|| {
        let (x, y) = (upload(&[1.0, 2.0]), upload(&[10.0, 20.0]));
        launch_saxpy(&x, &y);
        assert_eq!(download(&y), [12.0, 24.0]);
    }) else {
        return;
    };
    let [mut launch] = capture(&child).try_into().ok().unwrap();
    let entry_point = launch.description["entry_point"].as_str().unwrap();
    let source = String::from_utf8(launch.members.remove("kernel.cu").unwrap()).unwrap();
    assert_contains(&source, &format!(" {entry_point}("));
    assert_contains(&source, "__grid_constant__ info_st");
    let description = json!({
        "format": "cubecl-capture",
        "version": 1,
        "upstream": "0.11",
        "name": "saxpy",
        "entry_point": entry_point,
        "address_type": "u32",
        "cube_count": [2, 1, 1],
        "cube_dim": [1, 1, 1],
        "shared_memory_size": 0,
        "dynamic_metadata_offset": 2,
        "buffers": [
            {"size": 8, "allocation": 0, "offset": 0},
            {"size": 8, "allocation": 1, "offset": 0},
        ],
        "error": null,
    });
    assert_eq!(launch.description, description);
    // The scalar, padded to a word, and then the two lengths.
    let info = [2f32.to_bits(), 0, 2, 2];
    let members = [
        ("info.bin", u32::as_bytes(&info)),
        ("inputs/0.bin", f32::as_bytes(&[1.0, 2.0])),
        ("inputs/1.bin", f32::as_bytes(&[10.0, 20.0])),
        ("outputs/0.bin", f32::as_bytes(&[1.0, 2.0])),
        ("outputs/1.bin", f32::as_bytes(&[12.0, 24.0])),
    ];
    let members = members.map(|(name, bytes)| (name.to_owned(), bytes.to_vec()));
    assert_eq!(launch.members, members.into());
}

#[test]
fn views_of_one_allocation_say_so() {
    let Some(child) = Child::of(|| {
        let whole = upload(&[1.0; 4]);
        launch_saxpy(&whole.clone().offset_start(4), &whole.offset_start(12));
        sync().unwrap();
    }) else {
        return;
    };
    let buffers = json!([
        {"size": 12, "allocation": 0, "offset": 4},
        {"size": 4, "allocation": 0, "offset": 12},
    ]);
    assert_eq!(capture(&child)[0].description["buffers"], buffers);
}

#[test]
fn processes_share_a_directory_and_names_sort_in_launch_order() {
    let Some(child) = Child::of(|| {
        for count in 0..11 {
            launch_saxpy(&upload(&[count as f32]), &upload(&[0.0]));
        }
        sync().unwrap();
    }) else {
        return;
    };
    let directory = TempDir::new().unwrap();
    for _ in 0..2 {
        child.run(VARIABLE, directory.path());
    }
    let launches = read_capture(directory.path());
    assert_eq!(launches.len(), 22);
    for (launch, count) in launches.iter().zip((0..11).cycle()) {
        assert_eq!(launch.members["inputs/0.bin"], (count as f32).to_le_bytes());
        assert_eq!(launch.file_name.find('-'), Some(20));
        assert!(launch.file_name.ends_with(&format!("-{count:08}.launch")));
    }
}

#[test]
fn a_failed_launch_has_its_error_and_no_outputs() {
    let Some(child) = Child::of(|| {
        launch_out_of_bounds(&upload(&[5.0]));
        launch_refused(&upload(&[5.0]));
        sync().unwrap_err();
    }) else {
        return;
    };
    let [faulted, refused] = capture(&child).try_into().ok().unwrap();
    assert_contains(
        &faulted.description["error"],
        "accessed byte 4194304 of the memory of parameter 0",
    );
    assert_contains(&refused.description["error"], "refused by its author");
    assert!(refused.members["kernel.cu"].is_empty());
    for launch in [faulted, refused] {
        assert!(
            launch
                .members
                .keys()
                .eq(["info.bin", "inputs/0.bin", "kernel.cu"])
        );
        assert_eq!(launch.members["inputs/0.bin"], 5f32.to_le_bytes());
    }
}

#[test]
fn a_directory_that_cannot_be_written_fails_the_launch() {
    let Some(child) = Child::of(|| {
        let (x, y) = (upload(&[1.0]), upload(&[1.0]));
        launch_saxpy(&x, &y);
        assert_contains(
            sync().unwrap_err(),
            "cannot write the launch of `saxpy` to CUBECL_CAPTURE_DIR",
        );
        assert_read_fails(&y, "a file/capture: Not a directory");
        assert_eq!(download(&x), [1.0]);
    }) else {
        return;
    };
    let parent = TempDir::new().unwrap();
    let file = parent.path().join("a file");
    fs::write(&file, "").unwrap();
    child.run(VARIABLE, file.join("capture"));
}

#[test]
fn a_dry_run_neither_runs_nor_captures() {
    let Some(child) = Child::of(|| {
        let (x, y) = (upload(&[1.0]), upload(&[1.0]));
        let dry_run = DryRun::new();
        launch_saxpy(&x, &y);
        drop(dry_run);
        launch_saxpy(&x, &y);
        assert_eq!(download(&y), [3.0]);
    }) else {
        return;
    };
    assert_eq!(capture(&child).len(), 1);
}
