//! Compiles an export's C source with the chip's GCC, so that it can be run and measured.

use std::process::Command;

use super::toolchain::{self, Object, Project};
use super::{Chip, Export, FloatAbi, footprint};
use crate::Result;

/// The compiler for a chip, and then its flags.
pub fn command_line(chip: Chip, abi: FloatAbi) -> String {
    let abi = if abi == FloatAbi::Hard { "hard" } else { "softfp" };
    let arm = |cpu: &str| format!("arm-none-eabi-gcc -mthumb -mcpu=cortex-{cpu}");
    let with_fpu = |cpu, fpu: &str| format!("{} -mfpu={fpu} -mfloat-abi={abi}", arm(cpu));
    let riscv = |flags: &str| format!("riscv64-unknown-elf-gcc --specs=picolibc.specs {flags}");
    match chip {
        Chip::M0 => arm("m0plus"),
        Chip::M3 => arm("m3"),
        Chip::M4F => with_fpu("m4", "fpv4-sp-d16"),
        Chip::M7 => with_fpu("m7", "fpv5-d16"),
        Chip::M33 => with_fpu("m33", "fpv5-sp-d16"),
        Chip::M33NoDsp => with_fpu("m33+nodsp", "fpv5-sp-d16"),
        Chip::Rv32 => riscv("-march=rv32imc -mabi=ilp32"),
        Chip::Rv32F => riscv("-march=rv32imafc -mabi=ilp32f"),
    }
}

pub fn compile(export: &Export) -> Result<Object> {
    let options = export.options();
    let project = Project::open(options.chip, options.float_abi)?;
    // A folder of their own keeps a model's name from hiding one of the project's files.
    export.c_source()?.iter().try_for_each(|file| project.write(format!("c/{}", file.name), &file.bytes))?;
    let line = command_line(options.chip, options.float_abi);
    let (program, flags) = line.split_once(' ').expect("each has flags");
    let packages = match options.chip.is_riscv() {
        true => "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
        false => "gcc-arm-none-eabi libnewlib-arm-none-eabi",
    };
    let mut gcc = Command::new(program);
    gcc.args(flags.split(' ')).args([
        "-O2",
        "-ffunction-sections",
        "-fdata-sections",
        "-fcallgraph-info=su",
        "-c",
    ]);
    gcc.args([&format!("c/{}.c", options.name), "-o", "model.o"]).current_dir(&project.root);
    toolchain::run(&mut gcc, &format!("on Debian, install it with\n  sudo apt-get install {packages}"))?;
    let graph = String::from_utf8_lossy(&project.read("model.ci")?).into_owned();
    project.measured(export, footprint::stack_in_call_graph(&graph, &export.entries())?)
}
