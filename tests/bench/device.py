"""Meter Rust firmware beside the C peer: a GP that is built by hand and learns on the chip, and an exported one."""

import argparse
import functools
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import cases
import meter
import peer
import versus
from cases import Array, Case
from product import kriglet

HERE = Path(__file__).resolve().parent
OPS = ("fit", "mean", "append", "step", "var", "slopes", "sample", "exported mean", "exported var",
       "adapt", "adapted var")
# `cargo figures` names the Rust that has the chips' targets.
TOOLCHAIN = [f"+{os.environ['CHIP_TOOLCHAIN']}"] if "CHIP_TOOLCHAIN" in os.environ else []
TARGETS = {"m0": "thumbv6m-none-eabi", "m3": "thumbv7m-none-eabi", "m4f": "thumbv7em-none-eabihf"}


def floats(values: Array) -> str:
    return str(values.tolist())


def source(case: Case, number: str) -> str:
    kernel = {
        "rbf": f"Rbf::new([{0.5**0.5}; D])",
        "matern": f"Matern52::new([{5**0.5}; D])",
        "gibbs": f"Gibbs::new(kriglet::field::LogLinear::new({cases.GIBBS_A}, {floats(case.b)})?)",
        "nn": f"Ok(Constant::new({np.pi / 2})? * Mlp::new([1.0; D], {cases.NN_BIAS})?)",
    }[case.kernel]
    return f"""
        type Float = {number};
        const N: usize = {case.n};
        const D: usize = {case.d};
        const NOISE: Float = {cases.NOISE**0.5};
        static X: [[Float; D]; N] = {floats(case.x)};
        static Y: [Float; N] = {floats(case.y)};
        static QUERIES: [[Float; D]; {len(case.queries)}] = {floats(case.queries)};
        fn covariance() -> Result<impl Kernel<Input = [Float; D]>> {{ use kriglet::kernel::*; {kernel} }}
    """


@functools.cache
def measure(chip: str, case: Case, opt_level: str = "3", number: str = "f32") -> dict[str, meter.Region]:
    """The cost of each operation. The build takes its flags from the repository's .cargo/config.toml."""
    with tempfile.TemporaryDirectory() as scratch:
        generated, unit, elf = (Path(scratch, name) for name in ("case.rs", "device.o", "device.elf"))
        model = versus.fitted(case, Path(scratch))
        kriglet("export", model, "--lang=rust", "--form=sum", "--chip", chip, "-o", scratch,
                "--precision", "single" if number == "f32" else "double")
        exported = Path(scratch, "model.rs").read_text()
        if f"from_parts(Model, {case.n}," not in exported:
            raise ValueError(f"the export of {case.kernel} {case.n}x{case.d} has fewer points")
        generated.write_text(f"{source(case, number)} mod model {{ {exported} }}")
        subprocess.run(
            ["cargo", *TOOLCHAIN, "rustc", "--quiet", "--release", "--target", TARGETS[chip],
             "--target-dir", str(HERE.parents[1] / "target/device"), "--", f"--emit=obj={unit}"],
            cwd=HERE / "device", check=True,
            env=os.environ | {"CASE": str(generated), "CARGO_PROFILE_RELEASE_OPT_LEVEL": opt_level},
        )
        versus.link(chip, elf, unit)
        result = meter.measure(elf, chip, timeout=600)
    emitted, queries = cases.emitted(result), len(case.queries)
    errors = case.errors("mean", emitted[:queries]) | {
        f"window {name}": error for name, error in case.errors("var", emitted[queries:]).items()
    }
    if not all(error < peer.TOLERANCE for error in errors.values()):
        raise ValueError(f"{case.kernel} {case.n}x{case.d} disagrees with f64: {errors}")
    return dict(zip(OPS, result.regions, strict=True))


def wide(chip: str, case: Case) -> dict[str, float]:
    """The cycles of each operation in f64, over those in f32."""
    narrow = measure(chip, case)
    # An export in f32 may have a factor in 16 bits, which no model that needs f64 could use.
    narrow = narrow | {"exported var": narrow["var"]}
    return {op: cost.cycles / narrow[op].cycles for op, cost in measure(chip, case, number="f64").items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chip", choices=TARGETS)
    parser.add_argument("--kernels", nargs="+", choices=cases.KERNELS, default=cases.KERNELS)
    parser.add_argument("--sizes", nargs="+", default=["32x1", "64x4"], metavar="NxD")
    parser.add_argument("--opt-level", choices=["3", "s"], default="3")
    parser.add_argument("--wide", action="store_true", help="meter f64, as a multiple of f32")
    arguments = parser.parse_args()
    for size in arguments.sizes:
        for kernel in arguments.kernels:
            n, d = map(int, size.split("x"))
            case = Case(kernel, n, d)
            if arguments.wide:
                ratios = wide(arguments.chip, case)
                print(f"{kernel:7}{size:7}", *(f"{op} {ratio:.1f}x" for op, ratio in ratios.items()))
                continue
            cells = [
                f"{op} {cost.cycles}"
                + (f" ({versus.peer_cycles(arguments.chip, case, op) / cost.cycles:.2f}x)" if op in cases.OPS else "")
                for op, cost in measure(arguments.chip, case, arguments.opt_level).items()
            ]
            print(f"{kernel:7}{size:7}", *cells, flush=True)
