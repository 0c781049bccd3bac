//! Tells a far reading that its neighbours lead up to from one that stands alone.

use std::collections::HashMap;

use kriglet::vector::squared_distance;

use super::Screen;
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
    /// The nearest rows, two for each input.
    beside: Vec<usize>,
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
            let error = errors[row].0;
            // At a step's edge the model misses by far more than the reading differs from those on its own side.
            let reach = (USUAL_STEPS * self.usual_step(row, &around)).max(error.abs() / 4.0);
            Far { row, error, beside: self.nearest(row, 2 * self.places[0].len(), |_| true), reach }
        };
        let far: Vec<Far> = rows.iter().map(describe).collect();
        let (arrivals, in_feature) = (self.arrivals(&far), self.in_feature(&far));
        (0..far.len()).filter(|&at| arrivals[at].is_none() && !in_feature[at]).map(|at| rows[at]).collect()
    }

    /// How much the readings `around` a row, nearest first, change from one to the next.
    fn usual_step(&self, row: usize, around: &[usize]) -> f64 {
        let step_of = |&one: &usize| {
            let others = around.iter().copied().filter(|&other| other != one);
            others
                .min_by(|&a, &b| self.apart(one, a).total_cmp(&self.apart(one, b)))
                .map_or(f64::NAN, |other| (self.y[one] - self.y[other]).abs())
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
                let step = self.y[far[at].row] - self.y[other];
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

    /// Far rows that lie side by side are a real feature if, for the most part, each lies between its neighbours.
    fn in_feature(&self, far: &[Far]) -> Vec<bool> {
        let groups = groups(far);
        let mut bends: HashMap<usize, Vec<f64>> = HashMap::new();
        for (Far { row, error, beside, .. }, &group) in far.iter().zip(&groups) {
            let between = beside.iter().map(|&other| self.y[other]).sum::<f64>() / beside.len() as f64;
            let bend = if self.is_code[*row] { 1.0 } else { ((self.y[*row] - between) / error).abs() };
            bends.entry(group).or_default().push(bend);
        }
        let is_feature: HashMap<usize, bool> =
            bends.iter().map(|(&group, bends)| (group, bends.len() >= 4 && median(bends) < 0.25)).collect();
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
