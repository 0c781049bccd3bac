//! Tells the core what the chip can do, which stable Rust does not show to `cfg`.

use std::env;

fn main() {
    let target = env::var("TARGET").unwrap_or_default();
    let (core, abi) = (target.split('-').next().unwrap_or_default(), target.rsplit('-').next());
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let names = |wanted: &[&str]| flags.split(['\x1f', '=', ',']).any(|word| wanted.contains(&word));
    let (is_thumb, riscv) = (core.starts_with("thumb"), core.strip_prefix("riscv32"));

    let target_has_fpu = riscv.map_or(abi == Some("eabihf"), |extensions| extensions.contains(['f', 'g']));
    let names_a_core = is_thumb && names(&["cortex-m4", "cortex-m7", "cortex-m33"]);
    // Not `CARGO_FEATURE_FPU`, which a build script that runs cargo passes on from its own crate.
    let wants_floats = target_has_fpu || cfg!(feature = "fpu");
    // The feature alone does not let the compiler use the FPU.
    let has_fpu = (is_thumb || riscv.is_some()) && (target_has_fpu || (wants_floats && names_a_core));
    if is_thumb && wants_floats && !has_fpu {
        println!(
            "cargo::warning=`fpu` leaves floats in software without a flag such as -Ctarget-cpu=cortex-m4"
        );
    }
    let has_double_fpu = has_fpu && names(&["cortex-m7"]) && !names(&["-fp64"]);
    let facts = [
        ("kriglet_fpu", has_fpu),
        ("kriglet_double_fpu", has_double_fpu),
        ("kriglet_no_double_fpu", !has_double_fpu && (riscv.is_some() || is_thumb)),
        ("kriglet_dsp", has_fpu && (core == "thumbv7em" || names_a_core) && !names(&["-dsp"])),
        ("kriglet_no_fpu", !wants_floats && (riscv.is_some() || is_thumb)),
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
