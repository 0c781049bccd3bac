//! Bounded L-BFGS. The optimiser's crate is named in this file alone.

use std::cell::RefCell;

use basin::{
    BoxBounds, ConstraintDescription, ConstraintSet, Constraints, CostFunction, Executor, FirstOrderState,
    Gradient, Lbfgsb,
};

use crate::Result;

/// What a fit minimises.
pub trait Objective {
    fn evaluate(&mut self, coordinates: &[f64]) -> Result<Evaluation>;
}

#[derive(Clone, Debug)]
pub struct Evaluation {
    /// Minus the log likelihood and the log prior.
    pub cost: f64,
    pub log_likelihood: f64,
    pub gradient: Vec<f64>,
}

/// The best coordinates found.
#[derive(Clone, Debug)]
pub struct Solution {
    pub at: Vec<f64>,
    pub value: Evaluation,
}

/// When to stop.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub evaluations: usize,
    /// Progress is over when [`PATIENCE`] evaluations gain less than this, in nats.
    pub tolerance: f64,
}

const PATIENCE: usize = 5;
const MEMORY: usize = 30;

/// The lower and the upper bound of each coordinate.
pub type Bounds = [Vec<f64>; 2];

struct Run<'a> {
    objective: &'a mut dyn Objective,
    best: Solution,
    /// The best cost after each evaluation.
    history: Vec<f64>,
    spent: usize,
}

struct Problem<'a, 'r> {
    run: &'r RefCell<Run<'a>>,
    bounds: &'r Bounds,
    effort: Effort,
    /// Makes the first step, which follows the raw gradient, of order one.
    scale: f64,
}

struct Finished;

impl Constraints for Problem<'_, '_> {
    type Set = ConstraintSet<BoxBounds<Vec<f64>>>;

    fn constraints(&self) -> <Self::Set as ConstraintDescription>::Borrowed<'_> {
        ConstraintSet::new().with_bounds(BoxBounds::new(Some(&self.bounds[0]), Some(&self.bounds[1])))
    }
}

impl CostFunction for Problem<'_, '_> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Finished;

    fn cost(&self, at: &Vec<f64>) -> Result<f64, Finished> {
        Ok(self.cost_and_gradient(at)?.0)
    }
}

impl Gradient for Problem<'_, '_> {
    type Gradient = Vec<f64>;

    fn gradient(&self, at: &Vec<f64>) -> Result<Vec<f64>, Finished> {
        Ok(self.cost_and_gradient(at)?.1)
    }

    fn cost_and_gradient(&self, at: &Vec<f64>) -> Result<(f64, Vec<f64>), Finished> {
        let Run { objective, best, history, spent } = &mut *self.run.borrow_mut();
        let stalled = history
            .iter()
            .rev()
            .nth(PATIENCE)
            .is_some_and(|earlier| earlier - best.value.cost < self.effort.tolerance);
        if stalled || *spent >= self.effort.evaluations {
            return Err(Finished);
        }
        let value = if *at == best.at { Some(best.value.clone()) } else { evaluate(*objective, at).ok() };
        // Where the model breaks down, a wall sends the line search back.
        let wall = || Evaluation {
            cost: best.value.cost + 10.0 / self.scale,
            log_likelihood: f64::NAN,
            gradient: vec![0.0; at.len()],
        };
        let value = value.unwrap_or_else(wall);
        let scaled =
            (self.scale * value.cost, value.gradient.iter().map(|slope| self.scale * slope).collect());
        *spent += 1;
        // A line search that is still backing away from a poor step has not stalled.
        if value.cost < best.value.cost + 1.0 {
            history.push(value.cost.min(best.value.cost));
        }
        if value.cost < best.value.cost {
            *best = Solution { at: at.clone(), value };
        }
        Ok(scaled)
    }
}

fn evaluate(objective: &mut dyn Objective, at: &[f64]) -> Result<Evaluation> {
    let value = objective.evaluate(at)?;
    let finite = value.cost.is_finite() && value.gradient.iter().all(|slope| slope.is_finite());
    if finite { Ok(value) } else { Err(kriglet::Error::NonFinite.into()) }
}

/// Descends from `start`. Fails only if the model has no likelihood there.
pub fn minimise(
    objective: &mut dyn Objective,
    start: &[f64],
    bounds: &Bounds,
    effort: Effort,
) -> Result<Solution> {
    let at: Vec<f64> =
        start.iter().zip(&bounds[0]).zip(&bounds[1]).map(|((at, &low), &high)| at.clamp(low, high)).collect();
    let best = Solution { value: evaluate(objective, &at)?, at: at.clone() };
    let scale = best.value.gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt().max(10.0).recip();
    let run = RefCell::new(Run { objective, best, history: Vec::new(), spent: 0 });
    if !at.is_empty() {
        let solver =
            Lbfgsb::new().with_m_capacity(MEMORY).with_absolute_projected_gradient_tolerance(1e-6 * scale);
        // However it ends, the best point seen is the answer.
        let _ = Executor::new(Problem { run: &run, bounds, effort, scale }, solver, FirstOrderState::new(at))
            .max_iter(u64::MAX)
            .run();
    }
    Ok(run.into_inner().best)
}

/// Tries one coordinate, which has no useful gradient, on finer and finer grids.
pub fn scan(
    objective: &mut dyn Objective,
    mut best: Solution,
    coordinate: usize,
    bounds: &Bounds,
) -> Solution {
    const STEPS: u32 = 16;
    let (mut low, mut high) = (bounds[0][coordinate], bounds[1][coordinate]);
    for _ in 0..3 {
        let step = (high - low) / f64::from(STEPS);
        for index in 0..=STEPS {
            let mut at = best.at.clone();
            at[coordinate] = low + step * f64::from(index);
            if let Some(value) = evaluate(objective, &at).ok().filter(|value| value.cost < best.value.cost) {
                best = Solution { at, value };
            }
        }
        (low, high) = (low.max(best.at[coordinate] - step), high.min(best.at[coordinate] + step));
    }
    best
}
