use std::fs;
use std::thread;

use crate::kernels::{launch_saxpy, launch_text};
use crate::support::{Child, assert_contains, client, download, upload};

fn saxpy() {
    let (x, y) = (upload(&[1.0]), upload(&[1.0]));
    launch_saxpy(&x, &y);
    assert_eq!(download(&y), [3.0]);
}

#[test]
fn processes_fill_one_cache_at_once_and_later_ones_compile_nothing() {
    let Some(child) = Child::of(saxpy) else {
        return;
    };
    let child = child.in_new_project();
    let (script, log) = (
        child.project().join("my c++.sh"),
        child.project().join("log"),
    );
    fs::write(&script, r#"echo "$*" >> log; exec c++ "$@""#).unwrap();
    let run = || child.run("CXX", "sh 'my c++.sh'");

    thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(run))
            .map(|run| run.join().unwrap())
    });
    let calls = fs::read_to_string(&log).unwrap();
    assert_contains(&calls, "runner.cpp");
    assert_contains(&calls, "kernel.cpp");
    let cache = child.project().join("target/environment/cubecl-capture");
    assert_eq!(fs::read_dir(cache).unwrap().count(), 1);

    fs::remove_file(&log).unwrap();
    run();
    assert_eq!(fs::read_to_string(&log).unwrap(), "--version\n");
}

#[test]
fn a_compiler_that_cannot_be_used_is_named_and_is_no_refusal() {
    let Some(child) = Child::of(|| {
        let (x, y) = (upload(&[1.0]), upload(&[1.0]));
        launch_saxpy(&x, &y);
        let error = client().read_one(y).unwrap_err();
        // Test harnesses skip a kernel that the device refuses.
        assert!(!error.is_refusal());
        println!("{error}");
    }) else {
        return;
    };
    let child = child.in_new_project();
    for (compiler, cause) in [
        ("no-such-compiler", "cannot run `no-such-compiler`"),
        ("false", "`false` ended with exit status: 1. Set CXX"),
        ("'c++", "CXX is \"'c++\", which is not a command"),
        ("c++ -nostdinc", "cannot compile the runner"),
    ] {
        assert_contains(child.run("CXX", compiler), cause);
    }

    fs::remove_dir_all(child.project().join("target")).unwrap();
    fs::write(child.project().join("target"), "").unwrap();
    let cause = "target/environment/cubecl-capture: Not a directory";
    assert_contains(child.run("CXX", ""), cause);
}

#[test]
fn printf_reaches_standard_output() {
    let Some(child) = Child::of(|| {
        let x = upload(&[2.5]);
        let body = r#"if (threadIdx.x == 63) printf("x is %.1f\n", x[0]);"#;
        launch_text("float* x", body, &[&x]);
        download(&x);
    }) else {
        return;
    };
    assert_contains(child.run("CUBECL_CAPTURE_DIR", ""), "x is 2.5\n");
}
