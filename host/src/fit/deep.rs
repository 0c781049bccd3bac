//! Deep kernels: a GP over a trained network's outputs, and any network's weights in 16 bits.

use std::sync::Arc;

use super::descent::SEARCH_ROWS;
use super::examples::Examples;
use super::job::{Fit, Job};
use super::optimise::Effort;
use super::{inducing, network};
use crate::Result;
use crate::catalogue::{Axis, short};
use crate::expr::{Expr, Form, exact};
use crate::gp::{Batch, Learner, Prior, Spec};

/// With no more inputs than this, a few points pin down the plane of the term on the inputs.
const FEW_INPUTS: usize = 12;

/// The sizes of the layers of a network with so many hidden units, from the inputs to the outputs.
pub fn layers(job: &Job, units: usize) -> Vec<usize> {
    let depth = if units < 30 { 2 } else { 3 };
    let hidden = (0..depth).rev().map(|layer| (units + layer) / depth);
    [job.inputs.len()].into_iter().chain(hidden).chain([job.targets.len()]).collect()
}

/// A trained network, and what is put over it.
pub struct Deep<'a> {
    job: &'a Job<'a>,
    /// The network on standardised inputs, under a linear kernel.
    features: Expr,
    /// The usual error of the first output.
    noise: f64,
    mean_only: bool,
}

impl<'a> Deep<'a> {
    pub fn train(
        job: &'a Job<'a>,
        examples: &Examples,
        units: usize,
        steps: usize,
        noise: f64,
        mean_only: bool,
    ) -> Result<Self> {
        let sizes = layers(job, units);
        let weights = network::train(examples, &sizes, steps, job.options.seed)?;
        let rescale = |axis: &Axis| format!("rescale({}, {})", exact(axis.mean), exact(axis.mean + axis.std));
        let features = format!(
            "warped(warped(linear(bias=1, slope=1, offset=0), net(hidden={:?}, out={}, weights=[{}])), [{}])",
            &sizes[1..sizes.len() - 1],
            job.targets.len(),
            weights.into_iter().map(exact).collect::<Vec<_>>().join(", "),
            job.inputs.iter().map(rescale).collect::<Vec<_>>().join(", "),
        );
        Ok(Self { job, features: short::rounded(&features.parse()?, 0), noise, mean_only })
    }

    /// A network goes flat beyond the readings, and would be as sure there as among them. So error bars get a broad
    /// term on the inputs themselves, which the points leave a small part of the noise of among the readings.
    fn learner(&self, wider: f64) -> Result<Arc<Learner>> {
        let Job { inputs, targets, options, .. } = self.job;
        let times = |variance: f64, kernel: Expr| {
            Expr::from(Form::Product(vec![Expr::number(wider * variance), kernel]))
        };
        let broad = (!self.mean_only).then(|| {
            let lengths = inputs.iter().map(|axis| Expr::number(axis.span() * (inputs.len() as f64).sqrt()));
            times(
                self.noise.powi(2) * if inputs.len() <= FEW_INPUTS { 50.0 } else { 3.0 },
                Expr::call("rbf", [Expr::list(lengths)]),
            )
        });
        // The readings pin a line down under far less variance than the target's own, which narrow arithmetic needs.
        let variance =
            targets[0].std.powi(2).min(self.noise.powi(2) * (self.job.most_variance / 30.0).min(1e3));
        let network = times(variance, self.features.clone());
        let kernel = broad.map_or(network.clone(), |broad| Form::Sum(vec![network, broad]).into());
        let varies = !self.mean_only && inputs.len() <= FEW_INPUTS;
        let noise =
            options.noise().unwrap_or_else(|| Expr::name(if varies { "log_linear" } else { "constant" }));
        self.job.learner(&options.spec(kernel.pinned(), noise, targets.len()), true)
    }

    /// Learns the noise and the means. A linear kernel is exact on one point more than it has features.
    pub fn fit(&self, batch: &Batch, effort: Effort) -> Result<Fit> {
        let Job { inputs, targets, .. } = self.job;
        let spare = if self.mean_only { 0 } else { inputs.len().min(FEW_INPUTS) + 2 };
        let (learner, points) = (self.learner(1.0)?, targets.len() + 1 + spare);
        let theta = learner.start();
        let places =
            inducing::greedy(self.job, &Fit::unevaluated(learner.clone(), theta.clone()), points, 0.0)?;
        let rows = super::job::subset(batch.len(), 2 * SEARCH_ROWS, self.job.options.seed);
        self.job.descend(&learner, &batch.select(&rows), &[theta, places].concat(), effort)
    }

    /// The fit with the kernel's variances `wider` times as large. They are pinned, so nothing else would widen them.
    pub fn widened(&self, fit: Fit, wider: f64) -> Result<Fit> {
        Ok(Fit { learner: self.learner(wider * self.job.wider)?, ..fit })
    }
}

/// The fit's model, with the weights that it learned for any network rounded to 16 bits if that hardly moves its answers.
/// A first layer takes the inputs in their own units, and so may be the only one that cannot be.
pub fn in_16_bits(job: &Job, fit: &Fit) -> Result<Spec> {
    const UNNOTICED: f64 = 0.01;
    let spec = fit.spec();
    if !fit.learner.unknowns.iter().any(|unknown| unknown.name.contains("net.weights")) {
        return Ok(spec);
    }
    let batch = job.subset(SEARCH_ROWS);
    let answers = |spec: &Spec| {
        let posterior =
            job.posterior_of(&Prior::new(spec, job.frame.clone())?, (&[], fit.coordinates().1), &batch)?;
        let answers = posterior.predict(batch.x.as_ref(), None).into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok::<_, crate::Error>(answers.concat())
    };
    let whole = answers(&spec)?;
    for first_layer in [0, 1] {
        let [kernel, noise] = [&spec.kernel, &spec.noise].map(|expr| short::rounded(expr, first_layer));
        let rounded = Spec { kernel, noise, outputs: spec.outputs.clone() };
        let is_near = |(ours, whole): (&kriglet::Prediction<f64>, &kriglet::Prediction<f64>)| {
            (ours.mean - whole.mean).abs().max((ours.std - whole.std).abs()) <= UNNOTICED * whole.std
        };
        if answers(&rounded)?.iter().zip(&whole).all(is_near) {
            return Ok(rounded);
        }
    }
    Ok(spec)
}
