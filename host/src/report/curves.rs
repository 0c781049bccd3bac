//! What a model does along one input, with the others held at their medians.
//!
//! The length-scale, the amplitude and the warp are read from the covariance itself, so that they mean the
//! same for every kernel, whichever part of it makes them vary.

use faer::Mat;
use kriglet::Prediction;

use crate::table::Rows;
use crate::{Model, Result};

pub const POINTS: usize = 240;

pub struct Slice<'a> {
    pub model: &'a Model,
    pub name: &'a str,
    /// Only rows at which the model has an answer.
    pub rows: Rows,
    pub x: Vec<f64>,
    answers: Vec<Vec<Prediction<f64>>>,
    /// The input's place among those that the model uses.
    place: usize,
}

impl<'a> Slice<'a> {
    /// Across the readings, and `beyond` spans further on each side.
    pub fn new(model: &'a Model, input: usize, beyond: f64) -> Result<Self> {
        let (column, frame) = (&model.inputs()[input], &model.posterior.prior.frame);
        let margin = beyond * (column.high - column.low);
        let rows = model.slice(input, Some(column.low - margin), Some(column.high + margin), POINTS)?;
        let answers = model.answers(frame.select(&rows)?.as_ref(), None);
        let (valid, answers): (Vec<usize>, Vec<_>) =
            answers.into_iter().enumerate().filter_map(|(row, answers)| Some((row, answers.ok()?))).unzip();
        let (rows, place) =
            (rows.select(&valid), frame.used.iter().position(|used| used.0 == input).unwrap_or(0));
        Ok(Self { model, name: &column.name, x: rows.columns()[input].clone(), rows, answers, place })
    }

    /// The mean, moved by so many standard deviations of a reading.
    pub fn mean(&self, output: usize, deviations: f64) -> Vec<f64> {
        self.answers.iter().map(|answers| answers[output].mean + deviations * answers[output].std).collect()
    }

    pub fn noise(&self) -> Vec<f64> {
        self.model.posterior.prior.points(&[], self.inputs().as_ref()).noise().to_vec()
    }

    /// The prior's standard deviation.
    pub fn amplitude(&self) -> Vec<f64> {
        self.model
            .posterior
            .prior
            .points(&[], self.inputs().as_ref())
            .variance()
            .iter()
            .map(|variance| variance.sqrt())
            .collect()
    }

    fn inputs(&self) -> Mat<f64> {
        self.model.posterior.prior.frame.select(&self.rows).expect("a slice has the model's columns")
    }

    pub fn covariance(&self) -> Vec<Vec<f64>> {
        let prior = &self.model.posterior.prior;
        let points = prior.points(&[], self.inputs().as_ref());
        prior.cross(&[], &points, &points).row_iter().map(|row| row.iter().copied().collect()).collect()
    }

    /// The length-scale of the RBF whose correlation falls as fast over one step of the slice.
    pub fn lengthscale(&self) -> Vec<f64> {
        let (prior, x) = (&self.model.posterior.prior, self.inputs());
        let step = 0.5 * (self.x[self.x.len() - 1] - self.x[0]) / POINTS as f64;
        let inwards = |row: usize| if 2 * row < x.nrows() { step } else { -step };
        let moved = Mat::from_fn(x.nrows(), x.ncols(), |row, input| {
            x[(row, input)] + if input == self.place { inwards(row) } else { 0.0 }
        });
        let (here, near) = (prior.points(&[], x.as_ref()), prior.points(&[], moved.as_ref()));
        let cross = prior.cross(&[], &here, &near);
        let length = |row: usize| {
            step / (-2.0 * (cross[(row, row)] / (here.variance()[row] * near.variance()[row]).sqrt()).ln())
                .sqrt()
        };
        (0..x.nrows())
            .map(length)
            .map(|length| if length.is_finite() && near.faults.is_empty() { length } else { f64::NAN })
            .collect()
    }

    /// The distance from the start of the slice, in length-scales: the axis on which the model is stationary.
    pub fn warp(&self) -> Vec<f64> {
        let steps =
            self.x.windows(2).zip(self.lengthscale()).map(|(pair, length)| (pair[1] - pair[0]) / length);
        let distances = steps.scan(0.0, |distance, step| {
            *distance += step;
            Some(*distance)
        });
        [0.0].into_iter().chain(distances).collect()
    }
}
