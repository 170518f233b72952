// `include_dir!` in src/toolchain.rs would not notice a new file.
fn main() {
    println!("cargo::rerun-if-changed=../python/cubecl/cuda/_host/native");
}
