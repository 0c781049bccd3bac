//! Lays the firmware out for QEMU's boards.

use std::{env, fs, path::Path};

fn main() {
    let is_m33 = env::var("TARGET").is_ok_and(|target| target.starts_with("thumbv8m"));
    let (flash, ram) = if is_m33 { ("0x10000000", "0x38000000") } else { ("0", "0x20000000") };
    let folder = env::var("OUT_DIR").expect("cargo sets it");
    let memory =
        format!("MEMORY {{ FLASH : ORIGIN = {flash}, LENGTH = 1M\n RAM : ORIGIN = {ram}, LENGTH = 128K }}");
    fs::write(Path::new(&folder).join("memory.x"), memory).expect("the build folder is writable");
    println!("cargo::rustc-link-search={folder}\ncargo::rustc-link-arg=-Tlink.x");
}
