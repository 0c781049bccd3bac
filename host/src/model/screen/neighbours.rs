//! Tells a far reading that its neighbours lead up to from one that stands alone.

use std::collections::HashMap;

use faer::linalg::solvers::Solve;
use faer::{Col, Mat};
use kriglet::vector::squared_distance;

use super::{FAR, Screen};
use crate::spread::median;

/// The most distances that are worked out, to find neighbours.
const MOST_DISTANCES: usize = 2_000_000_000;
/// The rows around that show how much the readings usually change there.
const AROUND: usize = 12;
/// A reading may differ from a neighbour by this many times what those around it do.
const USUAL_STEPS: f64 = 3.0;

/// A reading that the model of the others puts far out.
struct Far {
    row: usize,
    error: f64,
    std: f64,
    /// The nearest rows, two for each input.
    beside: Vec<usize>,
    /// The trend of the readings around it, which makes no step unusual.
    slope: Vec<f64>,
    /// The largest step from one of those that is nothing unusual.
    reach: f64,
}

fn position(far: &[Far], row: usize) -> Option<usize> {
    far.binary_search_by_key(&row, |far| far.row).ok()
}

impl Screen<'_> {
    /// Those of the far `rows`, which are in order, that their neighbours do not lead up to.
    pub(super) fn unsupported(&self, rows: &[usize], errors: &[(f64, f64)]) -> Vec<usize> {
        if rows.len().saturating_mul(self.y.len()) > MOST_DISTANCES {
            return rows.iter().copied().filter(|&row| self.is_code[row]).collect();
        }
        let describe = |&row: &usize| {
            let around = self.nearest(row, AROUND, |other| rows.binary_search(&other).is_err());
            let ((error, std), slope) = (errors[row], self.slope(&around));
            // At a step's edge the model misses by far more than the reading differs from those on its own side.
            let reach = (USUAL_STEPS * self.usual_step(row, &around, &slope)).max(error.abs() / 4.0);
            Far {
                row,
                error,
                std,
                slope,
                beside: self.nearest(row, 2 * self.places[0].len(), |_| true),
                reach,
            }
        };
        let far: Vec<Far> = rows.iter().map(describe).collect();
        let (arrivals, in_feature) = (self.arrivals(&far), self.in_feature(&far));
        (0..far.len()).filter(|&at| arrivals[at].is_none() && !in_feature[at]).map(|at| rows[at]).collect()
    }

    /// The slopes of the plane through these rows, or zeros if they are too few for so many inputs.
    fn slope(&self, rows: &[usize]) -> Vec<f64> {
        let inputs = self.places[0].len();
        if rows.len() < 4 * inputs {
            return vec![0.0; inputs];
        }
        let centre =
            |input: usize| rows.iter().map(|&row| self.places[row][input]).sum::<f64>() / rows.len() as f64;
        let x = Mat::from_fn(rows.len(), inputs, |at, input| self.places[rows[at]][input] - centre(input));
        let y = Col::from_fn(rows.len(), |at| self.y[rows[at]] - self.y[rows[0]]);
        // The ridge leaves no slope along an input on which these rows do not differ.
        let ridge = Mat::<f64>::identity(inputs, inputs) * (1e-9 * x.squared_norm_l2() + 1e-20);
        (x.transpose() * &x + ridge).partial_piv_lu().solve(x.transpose() * y).iter().copied().collect()
    }

    /// What the reading changes by from one row to another, beyond a trend.
    fn step(&self, from: usize, to: usize, slope: &[f64]) -> f64 {
        let moves = self.places[to].iter().zip(&self.places[from]).map(|(to, from)| to - from);
        self.y[to] - self.y[from] - moves.zip(slope).map(|(along, slope)| along * slope).sum::<f64>()
    }

    /// How much the readings `around` a row, nearest first, change from one to the next.
    fn usual_step(&self, row: usize, around: &[usize], slope: &[f64]) -> f64 {
        let step_of = |&one: &usize| {
            let others = around.iter().copied().filter(|&other| other != one);
            others
                .min_by(|&a, &b| self.apart(one, a).total_cmp(&self.apart(one, b)))
                .map_or(f64::NAN, |other| self.step(other, one, slope).abs())
        };
        let steps: Vec<f64> = around.iter().map(step_of).collect();
        let is_past_the_end = self.places[row].iter().enumerate().any(|(input, &at)| {
            let along = || around.iter().map(|&other| self.places[other][input]);
            along().all(|other| other < at) || along().all(|other| other > at)
        });
        // Past the end of the others the model can only guess, so the steepest step there is allowed for.
        if is_past_the_end {
            steps.iter().copied().fold(0.0, f64::max)
        } else {
            median(&steps).max(steps.first().map_or(0.0, |nearest| nearest / 2.0))
        }
    }

    /// The step that leads up to each far row, if one does. That row then leads up to the next, also on a rise that
    /// steepens, unless it is a code: a run of those would all follow.
    fn arrivals(&self, far: &[Far]) -> Vec<Option<f64>> {
        let arrival_at = |at: usize, arrivals: &[Option<f64>]| {
            far[at].beside.iter().find_map(|&other| {
                let before = position(far, other)
                    .map_or(Some(0.0), |at| arrivals[at].filter(|_| !self.is_code[other]))?;
                let step = self.step(other, far[at].row, &far[at].slope);
                let carries_on = (0.0..=USUAL_STEPS).contains(&(step / before));
                (step.abs() <= far[at].reach || carries_on).then_some((at, step))
            })
        };
        let mut arrivals = vec![None; far.len()];
        while let Some((at, step)) =
            (0..far.len()).filter(|&at| arrivals[at].is_none()).find_map(|at| arrival_at(at, &arrivals))
        {
            arrivals[at] = Some(step);
        }
        arrivals
    }

    /// Far rows that lie side by side are a real feature if, for the most part, each lies between its neighbours, and
    /// if they do not zigzag.
    fn in_feature(&self, far: &[Far]) -> Vec<bool> {
        let groups = groups(far);
        let mut shapes: HashMap<usize, (Vec<f64>, usize)> = HashMap::new();
        for (Far { row, error, std, beside, slope, .. }, &group) in far.iter().zip(&groups) {
            let steps = || beside.iter().map(|&other| self.step(other, *row, slope));
            let bend = if self.is_code[*row] {
                1.0
            } else {
                (steps().sum::<f64>() / beside.len() as f64 / error).abs()
            };
            let is_turn = [1.0, -1.0].iter().any(|side| steps().all(|step| side * step > 0.5 * FAR * std));
            let (bends, turns) = shapes.entry(group).or_default();
            bends.push(bend);
            *turns += usize::from(is_turn);
        }
        let is_smooth = |(bends, turns): &(Vec<f64>, usize)| {
            bends.len() >= 4 && median(bends) < 0.25 && *turns <= 1 + bends.len() / 8
        };
        let is_feature: HashMap<usize, bool> =
            shapes.iter().map(|(&group, shape)| (group, is_smooth(shape))).collect();
        groups.iter().map(|group| is_feature[group]).collect()
    }

    /// The `count` nearest rows that `counts`, nearest first.
    fn nearest(&self, row: usize, count: usize, counts: impl Fn(usize) -> bool) -> Vec<usize> {
        let along = |other: usize| self.places[other][0] - self.places[row][0];
        let (before, after) = self.order.split_at(self.order.partition_point(|&other| along(other) < 0.0));
        let (mut before, mut after) = (before.iter().rev().peekable(), after.iter().peekable());
        let mut found: Vec<(f64, usize)> = Vec::with_capacity(count + 1);
        // Outwards along the first input, until that alone is further than the furthest that was found.
        while let Some(&other) = before
            .next_if(|&&low| after.peek().is_none_or(|&&high| -along(low) < along(high)))
            .or_else(|| after.next())
        {
            if found.len() == count && along(other).powi(2) > found[count - 1].0 {
                break;
            }
            if other != row && counts(other) {
                let near = (self.apart(row, other), other);
                found.insert(found.partition_point(|&nearer| nearer < near), near);
                found.truncate(count);
            }
        }
        found.iter().map(|near| near.1).collect()
    }

    fn apart(&self, one: usize, other: usize) -> f64 {
        squared_distance(&self.places[one], &self.places[other])
    }
}

/// A label for each far row, which those that lie side by side share.
fn groups(far: &[Far]) -> Vec<usize> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            (parents[at], at) = (parents[parents[at]], parents[at]);
        }
        at
    }
    let mut parents: Vec<usize> = (0..far.len()).collect();
    for (at, one) in far.iter().enumerate() {
        for other in one.beside.iter().filter_map(|&other| position(far, other)) {
            let joined = root(&mut parents, other);
            parents[joined] = root(&mut parents, at);
        }
    }
    (0..far.len()).map(|at| root(&mut parents, at)).collect()
}
