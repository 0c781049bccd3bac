//! Checks a table in the chip's arithmetic: on a dense grid in every cell, and then uphill from the worst places.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::knots::Fitter;
use super::source::{Source, thinned};
use super::spline::{Knot, crossed, indices, stretch_of};
use super::stored::Arrays;
use crate::Result;
use crate::export::agreement::{Bounds, miss};

/// The cells, and the readings, that a climb starts from at most.
const CLIMBS: usize = 500;
/// The times that a climb's step is halved.
const HALVINGS: i32 = 7;

/// How much of the tolerance the table uses at one place.
#[derive(Clone)]
pub struct Finding {
    pub place: Vec<f64>,
    pub miss: f64,
    /// If that is too much, the share that rounding took, in the mean and in a standard deviation.
    pub rounding: [f64; 2],
}

pub struct Checker<'a> {
    pub source: &'a Source<'a>,
    pub fitter: &'a Fitter<'a>,
    pub table: &'a dyn Arrays,
    /// The same table with no rounding.
    pub exact: &'a dyn Arrays,
}

impl Checker<'_> {
    /// The largest share of the tolerance that the table takes, and the worst place of each cell where that is too much.
    pub fn check(&self) -> Result<(f64, Vec<Finding>)> {
        const BATCH: usize = 1 << 15;
        let axes: Vec<Vec<f64>> = (0..self.source.inputs()).map(|input| self.places(input)).collect();
        let keep_worst = |cells: &mut BTreeMap<Vec<usize>, Finding>, findings: Vec<Finding>| {
            for finding in findings {
                let cell: Vec<usize> = self
                    .fitter
                    .knots
                    .iter()
                    .zip(&finding.place)
                    .map(|(knots, &x)| stretch_of(knots, x))
                    .collect();
                if cells.get(&cell).is_none_or(|worst: &Finding| worst.miss < finding.miss) {
                    cells.insert(cell, finding);
                }
            }
        };
        let worst_first = |cells: &BTreeMap<Vec<usize>, Finding>| {
            let mut worst: Vec<Finding> = cells.values().cloned().collect();
            worst.sort_by(|a, b| b.miss.total_cmp(&a.miss));
            worst
        };
        let (mut cells, mut places) = (BTreeMap::new(), crossed(&axes).peekable());
        while places.peek().is_some() {
            keep_worst(&mut cells, self.judge(places.by_ref().take(BATCH).collect())?);
        }
        let mut worst = worst_first(&cells);
        // A rough model is at its sharpest beside a reading.
        let readings = self.judge(self.source.readings.clone())?;
        worst.truncate(CLIMBS);
        worst.extend(thinned(&readings, CLIMBS));
        keep_worst(&mut cells, [self.climb(worst)?, readings].concat());
        let worst = worst_first(&cells);
        Ok((
            worst[0].miss,
            worst.into_iter().filter(|finding| finding.miss > self.fitter.plan.limit).collect(),
        ))
    }

    fn places(&self, input: usize) -> Vec<f64> {
        let (reach, count) = (&self.source.reach[input], self.fitter.plan.checks);
        let across = |pair: &[Knot]| {
            let (from, to) = (pair[0].at, pair[1].at);
            // The levels may jump at a kink, as all may at a step.
            let last = (pair[1].repeats >= 3).then(|| self.source.format.precision.next(to, -1.0));
            (0..if reach.is_binary { 1 } else { count })
                .map(move |step| from + (to - from) * step as f64 / count as f64)
                .chain(last)
        };
        self.fitter.knots[input].windows(2).flat_map(across).chain([reach.ends[1]]).collect()
    }

    /// Moves each finding to the worst of its neighbours, in ever smaller steps.
    fn climb(&self, mut findings: Vec<Finding>) -> Result<Vec<Finding>> {
        let around = vec![3; self.source.inputs()];
        let neighbours: usize = around.iter().product();
        for halvings in 1..=HALVINGS {
            let neighbour = |(finding, which): (&Finding, usize)| {
                let moved = |(input, (&x, side)): (usize, (&f64, usize))| {
                    let (knots, count) = (&self.fitter.knots[input], self.fitter.plan.checks);
                    let ends = &knots[stretch_of(knots, x)..];
                    let step = if self.source.reach[input].is_binary {
                        0.0
                    } else {
                        (ends[1].at - ends[0].at) / count as f64
                    };
                    x + (side as f64 - 1.0) * step / f64::from(1 << halvings)
                };
                finding.place.iter().zip(indices(&around, which)).enumerate().map(moved).collect()
            };
            let all = findings.iter().flat_map(|finding| (0..neighbours).map(move |which| (finding, which)));
            let judged = self.judge(all.map(neighbour).collect())?;
            let worst = |own: &[Finding]| own.iter().max_by(|a, b| a.miss.total_cmp(&b.miss)).cloned();
            findings = judged.chunks(neighbours).filter_map(worst).collect();
        }
        Ok(findings)
    }

    /// Among the readings most places fall between floats, so that the rounding of an input counts too.
    fn judge(&self, places: Vec<Vec<f64>>) -> Result<Vec<Finding>> {
        let (source, precision) = (self.source, self.source.format.precision);
        let settled = |(input, x): (usize, f64)| {
            let ([low, high], [first, last]) = (source.range(input), source.reach[input].ends);
            let x = if (low..=high).contains(&x) { x } else { precision.carried(x) }.clamp(first, last);
            self.fitter.lattice.beside_steps(input, x, precision.carried(x))
        };
        let places: Vec<Vec<f64>> =
            places.into_iter().map(|place| place.into_iter().enumerate().map(settled).collect()).collect();
        let judge = |(bounds, place): (Vec<Bounds>, Vec<f64>)| {
            let passed: Vec<f64> = place.iter().map(|&x| precision.carried(x)).collect();
            let Ok(answers) =
                self.table.answers(&passed).and_then(|answers| precision.carried_answers(answers))
            else {
                return Finding { place, miss: f64::INFINITY, rounding: [f64::INFINITY; 2] };
            };
            let (miss, mut rounding) = (miss(&answers, &bounds, source.format.mean_only), [0.0f64; 2]);
            let exact = (miss > self.fitter.plan.limit)
                .then(|| self.exact.answers(&place))
                .into_iter()
                .flatten()
                .flatten();
            for ((chip, exact), bounds) in answers.iter().zip(exact).zip(bounds) {
                let errors =
                    [chip.mean - exact.mean, chip.std - exact.std, chip.latent_std - exact.latent_std];
                for (quantity, (error, [low, high])) in errors.into_iter().zip(bounds).enumerate() {
                    rounding[quantity.min(1)] =
                        rounding[quantity.min(1)].max(2.0 * error.abs() / (high - low));
                }
            }
            Finding { place, miss, rounding }
        };
        Ok(source.bounds(&places)?.into_par_iter().zip(places).map(judge).collect())
    }
}
