//! The objective of a fit, by itself.

use std::sync::Arc;

use super::Options;
use super::job::Job;
use crate::gp::Learner;
use crate::table::Dataset;
use crate::{Error, Result};

/// What a fit minimises, for those who want to time it, check it or optimise it themselves.
///
/// The coordinates have no units. With [`Options::points`] they end with those of the inducing points.
pub struct Likelihood<'a> {
    job: Job<'a>,
    learner: Arc<Learner>,
}

impl<'a> Likelihood<'a> {
    /// The objective of fitting `options.kernel` to `data`.
    pub fn new(data: &Dataset, options: &'a Options) -> Result<Self> {
        let job = Job::new(&data.opting_for(&[]), options)?;
        Ok(Self { learner: job.named_learner()?, job })
    }

    /// The name of each learned value.
    pub fn names(&self) -> Vec<&str> {
        self.learner.unknowns.iter().map(|unknown| unknown.name.as_str()).collect()
    }

    /// The coordinates of the typed or the usual values.
    pub fn start(&self) -> Vec<f64> {
        [
            self.learner.start(),
            self.job.points.map(|count| super::inducing::clustered(&self.job, count)).unwrap_or_default(),
        ]
        .concat()
    }

    /// A function from coordinates to minus the log likelihood and log prior, and its gradient. It keeps its
    /// matrices from call to call.
    pub fn function(&self) -> impl FnMut(&[f64]) -> Result<(f64, Vec<f64>)> {
        let coordinates = self.start().len();
        let mut objective = self.job.objective(&self.learner, &self.job.batch, coordinates);
        move |at| match at.len() == coordinates {
            true => objective.evaluate(at).map(|value| (value.cost, value.gradient)),
            false => Err(Error::Fit(format!("there must be {coordinates} coordinates"))),
        }
    }
}
