//! The host's answers on a grid that grows finer wherever the pieces do.

use super::source::{Source, sorted};
use super::spline::{Grid, Knot, indices};
use crate::export::agreement::Bounds;
use crate::{Error, Result};

/// A value for a spline to pass near, and how far below and above that it may go.
#[derive(Clone, Copy)]
pub struct Goal {
    pub value: f64,
    room: [f64; 2],
}

impl Goal {
    /// For the mean, or for the base-2 logarithm of a standard deviation, which may use only a `share` of its bounds.
    fn new(bounds: &Bounds, quantity: usize, share: f64) -> Self {
        let [low, high] = bounds[quantity];
        let (middle, half) = (low.midpoint(high), (high - low) / 2.0);
        if quantity == 0 {
            return Self { value: middle, room: [half; 2] };
        }
        // A `latent_std` that is far below what it is held to need not be followed down.
        let (value, half) = (middle.max(0.4 * share * half).log2(), share * half);
        Self { value, room: [value - (middle - half).max(0.0).log2(), (middle + half).log2() - value] }
    }

    pub fn weight(&self) -> f64 {
        self.room[1].powi(-2)
    }

    /// The share of its room that a value takes up.
    pub fn miss(&self, value: f64) -> f64 {
        let miss = (value - self.value).abs() / self.room[usize::from(value > self.value)];
        if miss.is_nan() { f64::INFINITY } else { miss }
    }
}

/// One function that the table holds.
pub struct Layer {
    /// 3 for a mean, and 2 for a level.
    pub degree: usize,
    pub goals: Grid<Goal>,
}

pub struct Lattice {
    /// The places along each input.
    pub axes: Vec<Vec<f64>>,
    /// For each output, its mean and then any levels.
    pub layers: Vec<Layer>,
    /// For each input, where the model steps and where the table does. They differ by rounding.
    steps: Vec<Vec<[f64; 2]>>,
    level_share: f64,
    most_places: usize,
}

impl Lattice {
    pub fn new(source: &Source, corners: &[Vec<Knot>], level_share: f64, most_places: usize) -> Self {
        let steps = |corners: &Vec<Knot>| {
            let steps = corners.iter().filter(|corner| corner.repeats == 4);
            steps.map(|step| [step.at, source.format.precision.carried(step.at)]).collect()
        };
        let degrees =
            if source.format.mean_only { &[3][..] } else { &[3, 2, 2] }.repeat(source.model.outputs().len());
        let layer = |degree| Layer { degree, goals: Grid { shape: vec![], values: vec![] } };
        let (axes, layers) = (vec![vec![]; source.inputs()], degrees.into_iter().map(layer).collect());
        Self { axes, layers, steps: corners.iter().map(steps).collect(), level_share, most_places }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(Vec::len).collect()
    }

    /// A place for the host that is on the same side of each step as `seen`, which is how the table sees it.
    pub fn beside_steps(&self, input: usize, x: f64, seen: f64) -> f64 {
        self.steps[input].iter().fold(x, |x, &[model, table]| match (x < model, seen < table) {
            (true, false) => model,
            (false, true) => model.next_down(),
            _ => x,
        })
    }

    /// Takes more places along each input, and asks the host about the new points.
    pub fn add(&mut self, source: &Source, more: &[Vec<f64>]) -> Result<()> {
        let axes: Vec<Vec<f64>> =
            self.axes.iter().zip(more).map(|(old, more)| sorted([&old[..], more].concat())).collect();
        let (shape, old_shape) = (axes.iter().map(Vec::len).collect::<Vec<_>>(), self.shape());
        if shape == old_shape {
            return Ok(());
        }
        let count: usize = shape.iter().product();
        if count > self.most_places {
            return Err(Error::Export("the model has too much detail for a table".into()));
        }
        let was = |(old, new): (&Vec<f64>, &Vec<f64>)| {
            new.iter().map(|x| old.binary_search_by(|old| old.total_cmp(x)).ok()).collect()
        };
        let was: Vec<Vec<Option<usize>>> = self.axes.iter().zip(&axes).map(was).collect();
        let old_point = |flat: usize| {
            let along = indices(&shape, flat).into_iter().zip(&was).zip(&old_shape);
            along.into_iter().try_fold(0, |flat, ((index, was), length)| Some(flat * length + was[index]?))
        };
        let old_points: Vec<Option<usize>> = (0..count).map(old_point).collect();
        let place = |flat: usize| {
            let along = indices(&shape, flat).into_iter().enumerate();
            along
                .map(|(input, index)| self.beside_steps(input, axes[input][index], axes[input][index]))
                .collect()
        };
        let fresh: Vec<Vec<f64>> = (0..count).filter(|&flat| old_points[flat].is_none()).map(place).collect();
        let (fresh, quantities) = (source.bounds(&fresh)?, self.layers.len() / source.model.outputs().len());
        for (number, Layer { goals, .. }) in self.layers.iter_mut().enumerate() {
            let mut fresh = fresh
                .iter()
                .map(|bounds| Goal::new(&bounds[number / quantities], number % quantities, self.level_share));
            let values =
                old_points.iter().filter_map(|old| old.map(|old| goals.values[old]).or_else(|| fresh.next()));
            *goals = Grid { shape: shape.clone(), values: values.collect() };
        }
        self.axes = axes;
        Ok(())
    }

    /// Halves gaps along one input until each stretch between `knots` has at least `density` of them.
    pub fn resolve(&mut self, source: &Source, input: usize, knots: &[Knot], density: f64) -> Result<()> {
        fn halve(from: f64, to: f64, knots: &[Knot], density: f64, into: &mut Vec<f64>) {
            let first = knots.partition_point(|knot| knot.at <= from).saturating_sub(1);
            let mut stretches = knots[first..].windows(2).take_while(|pair| pair[0].at < to);
            let middle = from.midpoint(to);
            if from < middle
                && middle < to
                && stretches.any(|pair| density * (to - from) > 1.001 * (pair[1].at - pair[0].at))
            {
                into.push(middle);
                halve(from, middle, knots, density, into);
                halve(middle, to, knots, density, into);
            }
        }
        let mut more = vec![vec![]; self.axes.len()];
        if !source.reach[input].is_binary {
            self.axes[input]
                .windows(2)
                .for_each(|gap| halve(gap[0], gap[1], knots, density, &mut more[input]));
        }
        self.add(source, &more)
    }
}
