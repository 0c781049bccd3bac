//! What an export does differently for a classifier, for a monotone or bounded model, for a family, and for the
//! models that learn in their own ways.

use kriglet::Prediction;

use super::agreement::{Bounds, Probe};
use super::{Export, Form, Learning, Leaving, Options, Precision, TOLERANCE, emit};
use crate::gp::LOG_ODDS_STD;
use crate::table::Rows;
use crate::{Model, Refusal, Result, Special};

/// A chip agrees with the host when each of its probabilities is within this.
pub const PROBABILITY_TOLERANCE: f64 = 0.01;

/// The options as they hold for this model, unless it cannot have them.
pub(super) fn suited(model: &Model, options: Options) -> Result<Options> {
    let Some(kind) = model.special() else { return Ok(options) };
    kind.refuse(&[
        (options.learning.is_some() && !kind.can_learn(), "keep learning on the device"),
        (
            matches!(kind, Special::Classifier | Special::Monotone) && !options.tolerance.is_empty(),
            "take a tolerance; a budget on the fit makes it smaller",
        ),
        (kind == Special::Monotone && options.form == Form::Sum, "be a kernel sum, which has no guarantee"),
    ])?;
    Ok(match (kind, options.learning) {
        (Special::Classifier, _) => Options { mean_only: true, ..options },
        (Special::Drifting, Some(Learning::Adapt { forgetting })) => {
            kind.refuse(&[(forgetting != 1.0, "forget, and has no need to")])?;
            Options { learning: Some(Learning::Drift), ..options }
        }
        (
            Special::Blank,
            Some(Learning::Window { size, drop: Leaving::Oldest } | Learning::SelfTuning { size }),
        ) => {
            // It hands over its own values, so it has one type of number throughout.
            let precision = if options.precision == Precision::Single {
                Precision::Single
            } else {
                Precision::DoubleInterface
            };
            Options { learning: Some(Learning::SelfTuning { size }), precision, ..options }
        }
        (Special::Blank, Some(Learning::Window { .. })) => {
            return Err(Refusal::NotFor { model: kind, what: "drop any reading but the oldest" }.into());
        }
        (Special::Blank, _) => return Err(Refusal::NothingLearned.into()),
        _ => options,
    })
}

impl<'a> Export<'a> {
    /// A family's own error bars are far wider than its units', so its numbers and the room for a blob are those that a
    /// typical `unit` needs.
    pub(super) fn for_units(model: &'a Model, unit: &Model, options: Options) -> Result<Self> {
        let mut export = Self { unit_bytes: options.chip.flash_bytes(), ..Self::of(model, options.clone())? };
        let blob = emit::blob::encode(unit, &export, "");
        let wider = [Precision::Double, Precision::DoubleInterface]
            .into_iter()
            .find(|&wider| wider > export.precision());
        match (blob, wider) {
            (Ok(blob), _) => export.unit_bytes = 2 * blob.file.bytes.len(),
            (Err(_), Some(precision)) => {
                return Self::for_units(model, unit, Options { precision, ..options });
            }
            (Err(reason), None) => return Err(reason),
        }
        Ok(export)
    }

    /// Makes a monotone model's inverse along this input the function that is measured and [run](crate::emulator).
    pub fn for_inverse(mut self, along: usize) -> Result<Self> {
        self.model.monotone_input(self.model.inputs().get(along).map_or("", |input| &input.name))?;
        let answers = self.model.predict(&Rows::new(&self.model.input_names(), &self.varied)?)?;
        self.varied.iter_mut().zip(answers).for_each(|(row, answer)| row[along] = answer.outputs[0].mean);
        Ok(Self { inverse: Some(along), ..self })
    }

    /// The input that [`for_inverse`](Self::for_inverse) named.
    pub fn inverse(&self) -> Option<usize> {
        self.inverse
    }

    /// Whether it opens units' blobs, which hold only a plain curve.
    pub(super) fn has_units(&self) -> bool {
        match self.model.special() {
            Some(Special::Drifting) => self.options.learning != Some(Learning::Drift),
            kind => matches!(kind, None | Some(Special::Family)),
        }
    }

    /// Each output's bounds as the chip holds them, if any has one.
    pub(super) fn bounds(&self) -> Option<Vec<[f64; 2]>> {
        let outputs = self.model.outputs().iter();
        self.model
            .is_bounded()
            .then(|| outputs.map(|output| self.precision().inward(output.limits())).collect())
    }

    pub(super) fn held(&self, output: usize, mean: f64) -> f64 {
        self.bounds().map_or(mean, |bounds| mean.max(bounds[output][0]).min(bounds[output][1]))
    }

    /// For each output, what the self-test accepts at a probe.
    pub(super) fn accepted(&self, probe: &Probe) -> Vec<Bounds> {
        let held = |(output, [mean, std, latent_std]): (usize, Bounds)| {
            [mean.map(|end| self.held(output, end)), std, latent_std]
        };
        self.coarsening.bounds(&probe.host).into_iter().enumerate().map(held).collect()
    }

    /// For each input, the middle of its readings as it is passed, and 1 over their span.
    pub(super) fn extents(&self) -> Vec<[f64; 2]> {
        let passed =
            |(input, origin): (&crate::model::Input, &f64)| [input.extent()[0] - origin, input.extent()[1]];
        self.model.inputs().iter().zip(self.origins()).map(passed).collect()
    }

    /// A classifier's agreement, in words. Its log-odds move a probability by at most half their own error.
    pub(super) fn class_agreement(&self) -> Option<String> {
        let error = 0.5 * LOG_ODDS_STD * self.error;
        let words = format!(
            "largest error against the host: {error:.4} in a probability, where {PROBABILITY_TOLERANCE} is allowed"
        );
        self.model.classes().map(|_| words)
    }

    /// What the host answers to a class or an inverse, if that is what the chip is asked. A probability comes as a mean,
    /// with the `std` that makes its tolerance the usual share.
    pub(crate) fn special_answers(&self, queries: &Rows) -> Option<Result<Vec<Vec<Prediction<f64>>>>> {
        let probability = |mean| Prediction { mean, std: PROBABILITY_TOLERANCE / TOLERANCE, latent_std: 0.0 };
        let classes = || {
            let answers = self.model.classify(queries)?.into_iter();
            Ok(answers.map(|answer| answer.probabilities.into_iter().map(probability).collect()).collect())
        };
        let inverse =
            |along| Ok(self.model.invert(queries, along)?.into_iter().map(|answer| answer.outputs).collect());
        self.model.classes().map(|_| classes()).or_else(|| self.inverse.map(inverse))
    }
}
