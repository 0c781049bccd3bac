//! Tells the core what the chip can do, which stable Rust does not show to `cfg`.

use std::env;

fn main() {
    let target = env::var("TARGET").unwrap_or_default();
    let (core, abi) = (target.split('-').next().unwrap_or_default(), target.rsplit('-').next());
    let has_no_fpu = env::var_os("CARGO_FEATURE_FPU").is_none()
        && match core.strip_prefix("riscv32") {
            Some(extensions) => !extensions.contains(['f', 'g']),
            None => core.starts_with("thumb") && abi == Some("eabi"),
        };
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let names_a_dsp =
        flags.split(['\x1f', '=']).any(|word| ["cortex-m4", "cortex-m7", "cortex-m33"].contains(&word));
    let facts = [
        ("kriglet_dsp", !has_no_fpu && (core == "thumbv7em" || (core.starts_with("thumb") && names_a_dsp))),
        ("kriglet_no_fpu", has_no_fpu),
        ("kriglet_short_multiply", ["thumbv6m", "thumbv8m.base"].contains(&core)),
    ];
    for (name, holds) in facts {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
