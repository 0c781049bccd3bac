//! The chips, and how to compile for each.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// A processor core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Chip {
    /// Cortex-M0 and M0+
    M0,
    /// Cortex-M3, or an M4 with no FPU
    M3,
    /// Cortex-M4F, or an M7 with a single-precision FPU
    #[default]
    #[value(name = "m4f")]
    M4F,
    /// Cortex-M7 with a double-precision FPU
    M7,
    /// Cortex-M33 with an FPU and the DSP extension
    M33,
    /// RISC-V RV32IMC with no FPU, such as the ESP32-C3
    Rv32,
}

/// How firmware passes floats between functions, as its `-mfloat-abi` says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum FloatAbi {
    /// In the FPU's registers, if the chip has one
    #[default]
    Hard,
    /// In integer registers, although the FPU does the arithmetic
    Softfp,
}

impl Chip {
    /// Every chip.
    pub const ALL: [Self; 6] = [Self::M0, Self::M3, Self::M4F, Self::M7, Self::M33, Self::Rv32];

    /// Whether it has a floating-point unit.
    pub fn has_fpu(self) -> bool {
        !matches!(self, Self::M0 | Self::M3 | Self::Rv32)
    }

    /// The Rust target, and the value of `-C target-cpu`.
    pub fn target(self, abi: FloatAbi) -> (&'static str, &'static str) {
        match (self, abi) {
            (Self::M0, _) => ("thumbv6m-none-eabi", "cortex-m0plus"),
            (Self::M3, _) => ("thumbv7m-none-eabi", "cortex-m3"),
            (Self::Rv32, _) => ("riscv32imc-unknown-none-elf", "generic-rv32"),
            (Self::M4F, FloatAbi::Hard) => ("thumbv7em-none-eabihf", "cortex-m4"),
            (Self::M7, FloatAbi::Hard) => ("thumbv7em-none-eabihf", "cortex-m7"),
            (Self::M33, FloatAbi::Hard) => ("thumbv8m.main-none-eabihf", "cortex-m33"),
            // The targets named for these chips without `hf` forbid the FPU. This one only leaves it out.
            (Self::M4F | Self::M33, FloatAbi::Softfp) => ("thumbv7m-none-eabi", "cortex-m4"),
            (Self::M7, FloatAbi::Softfp) => ("thumbv7m-none-eabi", "cortex-m7"),
        }
    }

    /// The flash of the larger parts with this core.
    pub fn flash_bytes(self) -> usize {
        match self {
            Self::M0 => 256 << 10,
            Self::M3 => 1 << 20,
            Self::M4F | Self::M7 | Self::M33 | Self::Rv32 => 2 << 20,
        }
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("every chip has a name").get_name())
    }
}
