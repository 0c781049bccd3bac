//! The number types of an export, whatever its form.

use std::fmt;

use kriglet::Prediction;

use super::Chip;

/// The number types of an export, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Default)]
pub enum Precision {
    /// `f32` throughout.
    #[default]
    Single,
    /// `f64` inside, with `f32` inputs and answers.
    Double,
    /// `f64` throughout.
    DoubleInterface,
}

impl Precision {
    /// The Rust type of the constants and the arithmetic.
    pub fn inner(self) -> &'static str {
        if self == Self::Single { "f32" } else { "f64" }
    }

    /// The Rust type of the inputs and the answers.
    pub fn interface(self) -> &'static str {
        if self == Self::DoubleInterface { "f64" } else { "f32" }
    }

    /// The size of a constant.
    pub(crate) fn word_bytes(self) -> usize {
        if self == Self::Single { size_of::<f32>() } else { size_of::<f64>() }
    }

    /// The next value that the interface can carry, upwards if `sign` is positive.
    pub(crate) fn next(self, value: f64, sign: f64) -> f64 {
        let upwards = sign * value;
        sign * if self == Self::DoubleInterface {
            upwards.next_up()
        } else {
            (upwards as f32).next_up().into()
        }
    }

    /// The nearest bounds that the interface can carry and that are no wider.
    pub(crate) fn inward(self, [low, high]: [f64; 2]) -> [f64; 2] {
        [(low, 1.0), (high, -1.0)].map(|(end, sign)| match self.carried(end) {
            near if sign * near < sign * end => self.next(near, sign),
            near => near,
        })
    }

    /// Answers as the interface carries them, unless they overflow it.
    pub(crate) fn carried_answers(
        self,
        mut answers: Vec<Prediction<f64>>,
    ) -> kriglet::Result<Vec<Prediction<f64>>> {
        for Prediction { mean, std, latent_std } in &mut answers {
            [*mean, *std, *latent_std] = [*mean, *std, *latent_std].map(|value| self.carried(value));
        }
        let is_finite = answers.iter().all(|answer| (answer.mean + answer.std).is_finite());
        if is_finite { Ok(answers) } else { Err(kriglet::Error::NonFinite) }
    }

    /// A value as the interface carries it.
    pub fn carried(self, value: f64) -> f64 {
        if self == Self::DoubleInterface { value } else { f64::from(value as f32) }
    }
}

/// What a chip computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Arithmetic {
    /// Single precision, on an FPU.
    F32,
    /// 32-bit integers, with no FPU.
    Integers,
    /// Double precision, on an FPU that has it.
    F64,
    /// Double precision in 64-bit integers, on any other chip.
    #[serde(rename = "wide integers")]
    WideIntegers,
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F32 => "f32",
            Self::Integers => "integers",
            Self::F64 => "f64",
            Self::WideIntegers => "64-bit integers",
        })
    }
}

/// How numbers go into a form, through it and out.
#[derive(Clone, Debug)]
pub struct Format {
    pub precision: Precision,
    pub chip: Chip,
    pub mean_only: bool,
    /// For each input column, the origin that the caller takes off.
    pub origins: Vec<f64>,
}

impl Format {
    pub fn arithmetic(&self) -> Arithmetic {
        match (self.precision, self.chip.has_fpu()) {
            (Precision::Single, true) => Arithmetic::F32,
            (Precision::Single, false) => Arithmetic::Integers,
            _ if self.chip == Chip::M7 => Arithmetic::F64,
            _ => Arithmetic::WideIntegers,
        }
    }

    /// One input of a row in the data's units, as firmware passes it.
    pub fn passed(&self, row: &[f64], column: usize) -> f64 {
        self.precision.carried(row[column] - self.origins[column])
    }

    /// Whether firmware calls a form in this format just as it does one in the other.
    pub fn has_interface_of(&self, other: &Self) -> bool {
        self.precision.interface() == other.precision.interface() && self.origins == other.origins
    }
}
