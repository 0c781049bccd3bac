//! The table form: polynomial pieces that follow the host's answers out to one span beyond the readings.
//!
//! | module | job |
//! |---|---|
//! | `source` | the host's answers, and how far the table must reach |
//! | `corners` | the model's kinks and steps |
//! | `plan`, `lattice`, `spline`, `knots`, `coefficients` | where the pieces go, and their coefficients |
//! | `beyond` | the error bars past the reach |
//! | `words`, `stored` | the arrays that the chip reads |
//! | `check` | every cell again, in the chip's arithmetic |

mod beyond;
mod check;
mod coefficients;
mod corners;
mod knots;
mod lattice;
mod plan;
mod source;
mod spline;
mod stored;
mod words;

use kriglet::form::table::{Integers, Reach, WideIntegers};

pub use stored::{Arrays, Listing};

use super::{Checked, ChipForm, Estimate, Replayed};
use crate::export::agreement::TOLERANCE;
use crate::export::format::{Arithmetic, Format};
use crate::export::{Chip, Precision};
use crate::fit::Coarsening;
use crate::{Error, Model, Result};
use check::Checker;
use knots::Fitter;
use source::Source;
use stored::Stored;

const TOO_COSTLY: &str = "a table would take too much flash or time";
/// The most inputs that a table can have.
pub const MOST_INPUTS: usize = 3;

pub struct Table {
    pub format: Format,
    /// The columns of the inputs that it uses.
    pub columns: Vec<usize>,
    pub reach: Vec<Reach<f64>>,
    pub arrays: Box<dyn Arrays>,
}

/// The size of a table with so many pieces along each input.
fn bytes(pieces: &[usize], outputs: usize, format: &Format) -> usize {
    let [piece_words, means, levels] = stored::lengths(pieces);
    let words = (piece_words + 1) * pieces.iter().sum::<usize>() + outputs * means;
    words * format.precision.word_bytes()
        + if format.mean_only { 0 } else { outputs * levels * size_of::<[i16; 2]>() }
}

impl Table {
    /// Builds a table that agrees with the host, and gives up if that would take more than `most_bytes`.
    pub fn new(
        model: &Model,
        format: &Format,
        coarsening: &Coarsening,
        most_bytes: usize,
    ) -> Result<Checked<Self>> {
        const MOST_MENDINGS: usize = 16;
        let source = Source::new(model, format, coarsening);
        let has_room = |pieces: &[usize]| bytes(pieces, model.outputs().len(), format) <= most_bytes;
        let mut fitter = Fitter::new(&source, &has_room)?;
        fitter.place()?;
        let beyond = beyond::bounds(&source, &fitter.lattice);
        for _ in 0..MOST_MENDINGS {
            let (layers, reach) = (fitter.fit()?, &source.reach);
            let exact = Stored::<f64>::new(reach, &fitter.knots, &layers, &beyond);
            let arrays: Box<dyn Arrays> = match format.arithmetic() {
                Arithmetic::F32 => Box::new(Stored::<f32>::new(reach, &fitter.knots, &layers, &beyond)),
                Arithmetic::Integers => {
                    Box::new(Stored::<Integers>::new(reach, &fitter.knots, &layers, &beyond))
                }
                Arithmetic::WideIntegers => {
                    Box::new(Stored::<WideIntegers>::new(reach, &fitter.knots, &layers, &beyond))
                }
                Arithmetic::F64 => Box::new(Stored::<f64>::new(reach, &fitter.knots, &layers, &beyond)),
            };
            if !has_room(&arrays.pieces()) {
                return Err(Error::Export(TOO_COSTLY.into()));
            }
            let (worst, faults) =
                Checker { source: &source, fitter: &fitter, table: &*arrays, exact: &exact }.check()?;
            if faults.is_empty() {
                let columns = model.posterior.prior.frame.used.iter().map(|used| used.0).collect();
                let form = Self { format: format.clone(), columns, reach: source.reach.clone(), arrays };
                return Ok(Checked { form, error: worst * TOLERANCE });
            }
            // Either the lattice missed something, or rounding needs more of the tolerance than it was left.
            let seen =
                |which: usize| 1.05 * faults.iter().map(|fault| fault.rounding[which]).fold(0.0, f64::max);
            let rounding = [0, 1].map(|which| seen(which).max(fitter.rounding[which]));
            let (before, left) = (fitter.shares(fitter.rounding), fitter.shares(rounding));
            if left.iter().any(|&left| left < 0.05) {
                break;
            }
            let worst_places = |input: usize| {
                let mut seen = std::collections::HashSet::new();
                let places = faults.iter().map(|fault| fault.place[input]);
                places.filter(|&x| seen.insert(spline::stretch_of(&fitter.knots[input], x))).collect()
            };
            fitter.lattice.add(&source, &(0..source.inputs()).map(worst_places).collect::<Vec<_>>())?;
            fitter.rounding = rounding;
            if left.iter().zip(before).any(|(&left, before)| left < 0.8 * before) {
                fitter.place()?;
            }
        }
        Err(Error::Rounding(format.arithmetic()))
    }

    /// What a table of this many pieces along each input takes besides its arrays, and for one prediction.
    pub fn overhead(pieces: &[usize], outputs: usize, format: &Format, chip: Chip) -> Estimate {
        // Measured with `kriglet run`, for one, two and three inputs: bytes of code, and cycles for the mean and the rest.
        let [code, mean, deviations] = match (format.precision != Precision::Single, chip) {
            (false, Chip::M4F | Chip::M7 | Chip::M33 | Chip::M33NoDsp | Chip::Rv32F) => {
                [[800, 2500, 4500], [75, 290, 1600], [60, 160, 700]]
            }
            (false, Chip::M3) => [[1100, 5200, 7500], [130, 850, 3500], [50, 200, 800]],
            (false, Chip::Rv32) => [[1500, 7000, 9600], [160, 1050, 3800], [60, 250, 900]],
            (false, Chip::M0) => [[1200, 6000, 8000], [220, 1800, 6500], [120, 400, 1100]],
            (true, Chip::M7) => [[1400, 3300, 5500], [130, 380, 2000], [90, 200, 800]],
            (true, Chip::M0) => [[3800, 7300, 9500], [1950, 19_000, 63_000], [700, 2800, 4200]],
            (true, _) => [[3700, 7400, 9500], [1050, 9700, 32_000], [400, 1400, 2200]],
        }
        .map(|by_inputs: [usize; 3]| by_inputs[pieces.len() - 1]);
        let search: usize = pieces.iter().map(|count| 7 * count.next_power_of_two().ilog2() as usize).sum();
        let (code, answer) = if format.mean_only { (code / 2, mean) } else { (code, mean + deviations) };
        Estimate { flash_bytes: code, cycles: (search + answer * (1 + 2 * outputs) / 3) as u64 }
    }
}

impl ChipForm for Table {
    fn format(&self) -> &Format {
        &self.format
    }

    fn describe(&self) -> String {
        let pieces: Vec<String> = self.arrays.pieces().iter().map(usize::to_string).collect();
        let noun = if pieces == ["1"] { "piece" } else { "pieces" };
        format!("a table of {} {noun} in {}", pieces.join(" x "), self.format.arithmetic())
    }

    fn constant_bytes(&self) -> usize {
        self.arrays.bytes().iter().map(|array| array.len()).sum()
    }

    fn estimate(&self, chip: Chip) -> Estimate {
        let overhead =
            Self::overhead(&self.arrays.pieces(), self.arrays.channels().len(), &self.format, chip);
        Estimate { flash_bytes: overhead.flash_bytes + self.constant_bytes(), ..overhead }
    }

    fn replay(&self) -> Result<Box<Replayed<'_>>> {
        Ok(Box::new(|row| {
            self.arrays.answers(
                &self.columns.iter().map(|&column| self.format.passed(row, column)).collect::<Vec<_>>(),
            )
        }))
    }
}
