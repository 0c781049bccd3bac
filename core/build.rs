//! Tells the core what the chip lacks. Stable Rust shows neither fact to `cfg`.

use std::env;

fn main() {
    let target = env::var("TARGET").unwrap_or_default();
    let (core, abi) = (target.split('-').next().unwrap_or_default(), target.rsplit('-').next());
    let has_no_fpu = match core.strip_prefix("riscv32") {
        Some(extensions) => !extensions.contains(['f', 'g']),
        None => core.starts_with("thumb") && abi == Some("eabi"),
    };
    let lacks = [
        ("kriglet_no_fpu", has_no_fpu && env::var_os("CARGO_FEATURE_FPU").is_none()),
        ("kriglet_short_multiply", ["thumbv6m", "thumbv8m.base"].contains(&core)),
    ];
    for (name, holds) in lacks {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
