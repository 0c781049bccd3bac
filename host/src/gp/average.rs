//! A weighted average of GPs, which a table can hold and a kernel sum cannot.

use faer::MatRef;
use kriglet::Prediction;

use super::batch::Group;
use super::{Answers, Batch, Posterior, Prior};
use crate::Result;

/// GPs of the same readings, each with its share of each output.
#[derive(Clone, Debug, Default)]
pub struct Average {
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub struct Part {
    /// For each output. Those that were read at other rows get none.
    pub weights: Vec<f64>,
    pub posterior: Posterior,
    /// The readings that it is conditioned on, unless it is compressed.
    rows: Vec<usize>,
}

/// The mean and the standard deviations of a mixture, in which disagreement counts as uncertainty.
pub fn mixed(parts: impl Iterator<Item = (f64, Prediction<f64>)> + Clone) -> Prediction<f64> {
    let parts = parts.filter(|part| part.0 > 0.0);
    let total: f64 = parts.clone().map(|part| part.0).sum();
    let average = |of: &dyn Fn(Prediction<f64>) -> f64| {
        parts.clone().map(|(weight, part)| weight / total * of(part)).sum::<f64>()
    };
    let mean = average(&|part| part.mean);
    let about_it = |std: fn(Prediction<f64>) -> f64| {
        average(&|part| std(part).powi(2) + (part.mean - mean).powi(2)).sqrt()
    };
    Prediction { mean, std: about_it(|part| part.std), latent_std: about_it(|part| part.latent_std) }
}

impl Average {
    /// Adds the exact posterior of each output, given the rows at which it was read.
    pub fn add(&mut self, weight: f64, prior: &Prior, theta: &[f64], batch: &Batch) -> Result<()> {
        for Group { rows, batch } in batch.groups() {
            let mut weights = vec![0.0; prior.outputs];
            batch.outputs().for_each(|output| weights[output] = weight);
            self.parts.push(Part {
                weights,
                posterior: Posterior::of_group(prior, theta, &batch, None)?.0,
                rows,
            });
        }
        Ok(())
    }

    /// Mixes each part's answers, of which `None` takes no share.
    fn mix(&self, answers: &[Vec<Option<Answers>>], row: usize) -> Answers {
        let own = || {
            self.parts.iter().zip(answers).filter_map(|(part, answers)| Some((part, answers[row].as_ref()?)))
        };
        own().try_for_each(|(_, answers)| answers.as_ref().map(drop).map_err(|&cause| cause))?;
        let output =
            |output: usize| {
                mixed(own().filter_map(|(part, answers)| {
                    Some((part.weights[output], answers.as_ref().ok()?[output]))
                }))
            };
        Ok((0..self.parts[0].weights.len()).map(output).collect())
    }

    /// The mixture of what `ask` gets from each part, for some of the rows of `x` and the first of their numbers.
    pub fn answers(
        &self,
        x: MatRef<'_, f64>,
        ask: impl Fn(&Posterior, MatRef<'_, f64>, usize) -> Vec<Answers>,
    ) -> Vec<Answers> {
        const BLOCK: usize = 8_192;
        let block = |start: usize| {
            let x = x.subrows(start, BLOCK.min(x.nrows() - start));
            let of_part = |part: &Part| ask(&part.posterior, x, start).into_iter().map(Some).collect();
            let answers: Vec<Vec<_>> = self.parts.iter().map(of_part).collect();
            (0..x.nrows()).map(move |row| self.mix(&answers, row))
        };
        (0..x.nrows()).step_by(BLOCK).flat_map(block).collect()
    }

    /// As [`Posterior::predict`].
    pub fn predict(&self, x: MatRef<'_, f64>, noise: Option<&[f64]>) -> Vec<Answers> {
        self.answers(x, |posterior, x, first| posterior.predict(x, noise.map(|noise| &noise[first..])))
    }

    /// What the other readings predict for each of the batch's. That is NaN for an output that a row lacks.
    pub fn leave_one_out(&self, batch: &Batch) -> Vec<Answers> {
        let of_part = |Part { posterior, rows, .. }: &Part| {
            let mut answers = vec![None; batch.len()];
            let own = posterior.leave_one_out(batch.select(rows).y.as_ref());
            rows.iter().zip(own).for_each(|(&row, own)| answers[row] = Some(own));
            answers
        };
        let answers: Vec<_> = self.parts.iter().map(of_part).collect();
        (0..batch.len()).map(|row| self.mix(&answers, row)).collect()
    }
}

impl From<Posterior> for Average {
    fn from(posterior: Posterior) -> Self {
        Self { parts: vec![Part { weights: vec![1.0; posterior.prior.outputs], posterior, rows: vec![] }] }
    }
}
