//! The chips, and how to compile for each.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Advice, Note};

/// A processor core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Chip {
    /// Cortex-M0 and M0+
    M0,
    /// Cortex-M3, or an M4 with no FPU
    M3,
    /// Cortex-M4F, or an M7 with a single-precision FPU
    #[default]
    M4F,
    /// Cortex-M7 with a double-precision FPU
    M7,
    /// Cortex-M33 with an FPU and the DSP extension
    M33,
    /// Cortex-M33 with an FPU and no DSP extension
    #[serde(rename = "m33-nodsp")]
    M33NoDsp,
    /// RISC-V RV32IMC with no FPU, such as the ESP32-C3
    Rv32,
    /// RISC-V RV32IMAFC with the ilp32f ABI, such as the ESP32-P4 or the CH32V307
    Rv32F,
}

/// How firmware passes floats between functions, as its `-mfloat-abi` says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FloatAbi {
    /// In the FPU's registers, if the chip has one
    #[default]
    Hard,
    /// In integer registers, although the FPU does the arithmetic
    Softfp,
}

impl Chip {
    /// Every chip.
    pub const ALL: [Self; 8] =
        [Self::M0, Self::M3, Self::M4F, Self::M7, Self::M33, Self::M33NoDsp, Self::Rv32, Self::Rv32F];

    /// Its short name, such as `m4f`.
    pub fn name(self) -> &'static str {
        match self {
            Self::M0 => "m0",
            Self::M3 => "m3",
            Self::M4F => "m4f",
            Self::M7 => "m7",
            Self::M33 => "m33",
            Self::M33NoDsp => "m33-nodsp",
            Self::Rv32 => "rv32",
            Self::Rv32F => "rv32f",
        }
    }

    /// Whether it has a floating-point unit.
    pub fn has_fpu(self) -> bool {
        !matches!(self, Self::M0 | Self::M3 | Self::Rv32)
    }

    /// Whether it is a RISC-V, and not a Cortex-M.
    pub fn is_riscv(self) -> bool {
        matches!(self, Self::Rv32 | Self::Rv32F)
    }

    /// The Rust target, and the value of `-C target-cpu`.
    pub fn target(self, abi: FloatAbi) -> (&'static str, &'static str) {
        match (self, abi) {
            (Self::M0, _) => ("thumbv6m-none-eabi", "cortex-m0plus"),
            (Self::M3, _) => ("thumbv7m-none-eabi", "cortex-m3"),
            (Self::Rv32, _) => ("riscv32imc-unknown-none-elf", "generic-rv32"),
            (Self::Rv32F, _) => ("riscv32imafc-unknown-none-elf", "generic-rv32"),
            (Self::M4F, FloatAbi::Hard) => ("thumbv7em-none-eabihf", "cortex-m4"),
            (Self::M7, FloatAbi::Hard) => ("thumbv7em-none-eabihf", "cortex-m7"),
            (Self::M33, FloatAbi::Hard) => ("thumbv8m.main-none-eabihf", "cortex-m33"),
            (Self::M33NoDsp, FloatAbi::Hard) => ("thumbv8m.main-none-eabihf", "generic"),
            // The targets named for these chips without `hf` forbid the FPU. This one only leaves it out.
            (Self::M4F | Self::M33 | Self::M33NoDsp, FloatAbi::Softfp) => ("thumbv7m-none-eabi", "cortex-m4"),
            (Self::M7, FloatAbi::Softfp) => ("thumbv7m-none-eabi", "cortex-m7"),
        }
    }

    /// The flash of the larger parts with this core.
    pub fn flash_bytes(self) -> usize {
        match self {
            Self::M0 => 256 << 10,
            Self::M3 => 1 << 20,
            Self::M4F | Self::M7 | Self::M33 | Self::M33NoDsp | Self::Rv32 | Self::Rv32F => 2 << 20,
        }
    }

    /// Their RAM.
    pub fn ram_bytes(self) -> usize {
        match self {
            Self::M0 | Self::M3 => 264 << 10,
            Self::M4F | Self::Rv32 | Self::Rv32F => 768 << 10,
            Self::M7 | Self::M33 | Self::M33NoDsp => 2 << 20,
        }
    }

    /// A warning if a learning model's state is larger than that. It is no error, since RAM can be external.
    pub(crate) fn ram_warning(self, state_bytes: usize) -> Option<Note> {
        let [state, ram] = [state_bytes, self.ram_bytes()].map(|bytes| bytes.div_ceil(1024));
        let text =
            format!("the state takes {state} KiB of RAM, but even a large {self} has only about {ram} KiB");
        (state > ram).then(|| Note::advising(text, Advice::ShrinkState))
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
