//! The posterior that a table is made from, on its inputs as firmware passes them.

use faer::Mat;
use kriglet::form::table::Reach;
use kriglet::{Prediction, Range};

use crate::export::agreement::{Bounds, Reference};
use crate::export::format::Format;
use crate::fit::Coarsening;
use crate::gp::Points;
use crate::{Error, Model, Result};

/// A table goes this many spans beyond the readings: one, and enough more that rounding a query cannot take it past.
const SPANS: f64 = 1.0 + 1e-5;

pub struct Source<'a> {
    pub model: &'a Model,
    pub format: &'a Format,
    pub coarsening: &'a Coarsening,
    /// For each input that is used, its distinct values among the readings, in order.
    pub settings: Vec<Vec<f64>>,
    /// The readings' inputs.
    pub readings: Vec<Vec<f64>>,
    pub reach: Vec<Reach<f64>>,
}

/// The last value from `holding` towards `failing` at which `holds` does, and the next one.
pub fn boundary(mut holding: f64, mut failing: f64, holds: impl Fn(f64) -> bool) -> [f64; 2] {
    loop {
        let middle = holding.midpoint(failing);
        if middle == holding || middle == failing {
            return [holding, failing];
        }
        *(if holds(middle) { &mut holding } else { &mut failing }) = middle;
    }
}

impl<'a> Source<'a> {
    pub fn new(model: &'a Model, format: &'a Format, coarsening: &'a Coarsening) -> Self {
        let (inputs, used) = (model.readings().inputs, &model.posterior.prior.frame.used);
        let passed =
            |row: usize| used.iter().map(|&(at, _)| inputs.columns()[at][row] - format.origins[at]).collect();
        let readings: Vec<Vec<f64>> = (0..inputs.len()).map(passed).collect();
        let distinct = |input: usize| sorted(readings.iter().map(|reading| reading[input]));
        let settings = (0..used.len()).map(distinct).collect();
        let mut source = Self { model, format, coarsening, settings, readings, reach: vec![] };
        source.reach = (0..used.len()).map(|input| source.reach_along(input)).collect();
        source
    }

    pub fn inputs(&self) -> usize {
        self.settings.len()
    }

    /// The least and the greatest value of an input among the readings: for a unit, those of its golden model.
    pub fn range(&self, input: usize) -> [f64; 2] {
        let column = self.model.posterior.prior.frame.used[input].0;
        let own = &self.model.inputs()[column];
        [own.low, own.high].map(|end| end - self.format.origins[column])
    }

    /// The first reading, moved along one input.
    pub fn moved(&self, input: usize, x: f64) -> Vec<f64> {
        let mut place = self.readings[0].clone();
        place[input] = x;
        place
    }

    /// Places as the prior's programs take them.
    pub fn framed(&self, places: &[Vec<f64>]) -> Mat<f64> {
        let used = &self.model.posterior.prior.frame.used;
        Mat::from_fn(places.len(), used.len(), |row, input| {
            places[row][input] + (self.format.origins[used[input].0] - used[input].1)
        })
    }

    pub fn prior_at(&self, places: &[Vec<f64>]) -> Points {
        self.model.posterior.prior.points(&[], self.framed(places).as_ref())
    }

    pub fn answers(&self, places: &[Vec<f64>]) -> Result<Vec<Vec<Prediction<f64>>>> {
        let answers = self.model.reference_at(self.framed(places).as_ref());
        let refusal = |cause| {
            Error::Export(format!("the model has no answer at some inputs near the readings: {cause}"))
        };
        answers.into_iter().map(|answer| answer.map_err(refusal)).collect()
    }

    /// For each place and each output, what the chip's answers must lie within.
    pub fn bounds(&self, places: &[Vec<f64>]) -> Result<Vec<Vec<Bounds>>> {
        Ok(self.answers(places)?.iter().map(|host| self.coarsening.bounds(host)).collect())
    }

    fn reach_along(&self, input: usize) -> Reach<f64> {
        let refusal_at = |x: f64| {
            let fault = self.prior_at(&[self.moved(input, x)]).faults.first().map(|fault| fault.1);
            fault.filter(|fault| matches!(fault, kriglet::Error::OutsideDomain { .. }))
        };
        let is_within = |refusal, wanted: &[Range]| matches!(refusal, kriglet::Error::OutsideDomain { domain, .. } if wanted.contains(&domain));
        let ([low, high], carried) = (self.range(input), |x| self.format.precision.carried(x));
        let column = &self.model.inputs()[self.model.posterior.prior.frame.used[input].0];
        let mut reach = Reach {
            ends: [low - SPANS * column.span(), high + SPANS * column.span()],
            domain: [f64::NEG_INFINITY, f64::INFINITY],
            is_binary: false,
            refusal: kriglet::Error::NonFinite,
        };
        for (side, (near, sign)) in [(low, -1.0), (high, 1.0)].into_iter().enumerate() {
            let far = sign * f64::from(f32::MAX);
            reach.ends[side] = self.format.precision.next(reach.ends[side], sign);
            let Some(refusal) = refusal_at(far) else { continue };
            if is_within(refusal, &[Range::ZeroOrOne]) {
                let levels = [0.0, 1.0].map(|level| level + low - column.low);
                return Reach { ends: levels, domain: levels, is_binary: true, refusal };
            }
            let [edge, _] = boundary(near, far, |x| refusal_at(x).is_none());
            // At the open edge of a domain the model changes faster than floats can follow.
            let is_open = is_within(refusal, &[Range::Positive, Range::OpenUnit]);
            let margin = if is_open { ((near - edge).abs() / 65536.0).max(2e-5 * edge.abs()) } else { 0.0 };
            let mut last = carried(edge - sign * margin.min((near - edge).abs()));
            if refusal_at(last).is_some() {
                last = self.format.precision.next(last, -sign);
            }
            (reach.domain[side], reach.refusal) = (last, refusal);
            reach.ends[side] = sign * (sign * last).min(sign * reach.ends[side]);
        }
        reach
    }
}

/// The distinct values, in order.
pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

/// Up to about `most` of the items, evenly spread, with the first and the last.
pub fn thinned<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    let count = items.len().min(most);
    (0..count).map(|step| items[step * (items.len() - 1) / (count - 1).max(1)].clone()).collect()
}
