//! A GP's answers at closely spaced inputs, made monotone, and the grids that are picked from those.

use faer::Mat;
use kriglet::form::grid::LARGEST;

use super::grid::{Asked, Grid, lines, stride};
use super::isotonic;
use crate::catalogue::Axis;
use crate::model::Model;
use crate::spread::{grid, least};
use crate::{Error, Result};

/// A grid goes this many spans beyond the readings: one, and enough more that rounding a query cannot take it past.
const SPANS: f64 = 1.001;
/// The error that straight lines may have along each input, as a share of `std`.
const FINEST: f64 = 0.1;
/// Beyond the readings the GP is a guess, so it has little say in the monotone mean, and may be followed less closely.
const WEIGHT_OUTSIDE: f64 = 1e-3;
const LOOSER_OUTSIDE: f64 = 3.0;

pub struct Lattice {
    directions: Vec<i32>,
    axes: Vec<Vec<f64>>,
    shape: Vec<usize>,
    /// The least and the greatest mean.
    limits: [f64; 2],
    nodes: Vec<Node>,
}

struct Node {
    mean: f64,
    /// `std` and `latent_std`, which cover the distance from the GP's mean.
    deviations: [f64; 2],
    /// How much of the inputs' space it stands for, and whether that is among the readings.
    volume: f64,
    is_inside: bool,
}

/// A standard deviation as a grid holds it, before that is rounded.
fn level(deviation: f64) -> f64 {
    f64::from((deviation as f32).clamp(f32::MIN_POSITIVE, 1e37).to_bits()) / 65536.0
}

/// About `count` values of one input: evenly spaced, among its settings, and ever sparser beyond them.
fn axis(model: &Model, used: usize, count: usize) -> Vec<f64> {
    let (prior, readings) = (&model.posterior.prior, model.readings().inputs);
    let (column, origin) = prior.frame.used[used];
    let input = &model.inputs()[column];
    if !input.labels.is_empty() {
        return grid(input.low, input.high, (input.high - input.low) as usize + 1);
    }
    let mut settings = readings.columns()[column].clone();
    settings.sort_by(f64::total_cmp);
    settings.dedup();
    let settings: Vec<f64> = settings.iter().step_by(settings.len().div_ceil(count / 2)).copied().collect();
    let mut values = grid(input.low, input.high, count / 4);
    values.extend(
        settings.windows(2).flat_map(|pair| grid(pair[0], pair[1], 1 + (count / 2 / settings.len()).max(1))),
    );
    let beyond =
        grid(0.0, 1.0, (count / 8).max(4)).into_iter().map(|share| SPANS * input.span() * share.powf(2.5));
    values.extend(beyond.flat_map(|distance| [input.low - distance, input.high + distance]));
    values.sort_by(f64::total_cmp);
    // Values that a float could not tell apart become one, and an end of the readings is the one that stays.
    values.dedup_by(|next, kept| {
        let is_same = *next - *kept <= (4e-6 * (*kept - origin).abs()).max(1e-12 * input.span());
        *kept = if is_same && [input.low, input.high].contains(next) { *next } else { *kept };
        is_same
    });
    let x = Mat::from_fn(values.len(), prior.frame.used.len(), |row, other| {
        let (column, origin) = prior.frame.used[other];
        (if other == used { values[row] } else { readings.columns()[column][0] }) - origin
    });
    let refused = prior.points(&[], x.as_ref()).faults;
    values
        .iter()
        .enumerate()
        .filter(|(row, _)| refused.iter().all(|fault| fault.0 != *row))
        .map(|own| *own.1)
        .collect()
}

impl Lattice {
    /// `model` has no grid yet.
    pub fn new(model: &Model, directions: Vec<i32>) -> Result<Self> {
        let used = &model.posterior.prior.frame.used;
        let work = model.posteriors().len() as f64 * (model.points() as f64).powi(2);
        let count = ((4e10 / work).clamp(8e3, 5e4).powf(1.0 / used.len() as f64) as usize).min(4096);
        let axes: Vec<Vec<f64>> = (0..used.len()).map(|input| axis(model, input, count)).collect();
        let (shape, range) = (
            axes.iter().map(Vec::len).collect::<Vec<_>>(),
            Axis::new(model.readings().targets.columns()[0].clone()),
        );
        if shape.iter().any(|&count| count < 2) {
            return Err(Error::Fit("a monotone model needs a range of values of each input".into()));
        }
        // A trend may run far away within one span, and the grid's integers should be spent on the readings.
        let (reach, [low, high]) = (4.0 * range.span(), model.outputs()[0].limits());
        let limits = [range.low - reach, range.high + reach].map(|end| end.clamp(low, high));
        let mut lattice = Self { directions, axes, shape, limits, nodes: vec![] };
        let x = Mat::from_fn(lattice.shape.iter().product(), used.len(), |node, input| {
            lattice.at(node, input) - used[input].1
        });
        for (node, answer) in model.unshaped_answers(x.as_ref(), None).into_iter().enumerate() {
            let refusal = |cause| {
                Error::Fit(format!("the model has no answer at some inputs near the readings: {cause}"))
            };
            let (answer, inputs) = (answer.map_err(refusal)?[0], 0..used.len());
            let width = |input: usize| {
                let (axis, index) = (&lattice.axes[input], lattice.index(node, input));
                (axis[(index + 1).min(axis.len() - 1)] - axis[index.saturating_sub(1)])
                    / (axis[axis.len() - 1] - axis[0])
            };
            let range = |input: usize| model.inputs()[used[input].0].low..=model.inputs()[used[input].0].high;
            let is_inside = inputs.clone().all(|input| range(input).contains(&lattice.at(node, input)));
            let deviations = [answer.std.max(1e-8 * reach), answer.latent_std];
            lattice.nodes.push(Node {
                mean: answer.mean,
                deviations,
                volume: inputs.map(width).product(),
                is_inside,
            });
        }

        let held = |mean: f64| mean.clamp(limits[0], limits[1]);
        let mut means: Vec<f64> = lattice.nodes.iter().map(|node| node.mean).collect();
        let weight = |node: &Node| node.weight(node.deviations[1].hypot(0.05 * node.deviations[0]) / reach);
        isotonic::project(
            &mut means,
            &lattice.nodes.iter().map(weight).collect::<Vec<_>>(),
            &lattice.shape,
            &lattice.directions,
        );
        for (node, mean) in lattice.nodes.iter_mut().zip(means) {
            let moved = held(mean) - node.mean.clamp(low, high);
            (node.mean, node.deviations) = (held(mean), node.deviations.map(|own| own.hypot(moved)));
        }
        Ok(lattice)
    }

    fn index(&self, node: usize, input: usize) -> usize {
        node / stride(&self.shape, input) % self.shape[input]
    }

    fn at(&self, node: usize, input: usize) -> f64 {
        self.axes[input][self.index(node, input)]
    }

    /// Whether straight lines from one place to another along an input are within `tolerance`.
    fn is_straight(&self, input: usize, [from, to]: [usize; 2], tolerance: f64, mean_only: bool) -> bool {
        /// A standard deviation may be off by twice the share that the mean may, and a level is 1/185 of a natural logarithm.
        const PER_LEVEL: f64 = 1.0 / 370.0;
        let (axis, step) = (&self.axes[input], stride(&self.shape, input));
        lines(&self.shape, input).all(|first| {
            let [a, b] = [from, to].map(|index| &self.nodes[first + index * step]);
            (from + 1..to).all(|index| {
                let (node, share) =
                    (&self.nodes[first + index * step], (axis[index] - axis[from]) / (axis[to] - axis[from]));
                let off = |of: &dyn Fn(&Node) -> f64| (of(a) + share * (of(b) - of(a)) - of(node)).abs();
                let allowed = tolerance * if node.is_inside { 1.0 } else { LOOSER_OUTSIDE };
                off(&|node| node.mean) <= allowed * node.deviations[0]
                    && (mean_only || off(&|node| level(node.deviations[0])) * PER_LEVEL <= allowed)
            })
        })
    }

    /// For each input, the places of its knots. Each piece is as long as the tolerance allows.
    fn knots(&self, tolerance: f64, mean_only: bool) -> Vec<Vec<usize>> {
        let along = |input: usize| {
            let next = |&from: &usize| {
                let (mut to, mut leap, mut is_growing) = (from + 1, 1, true);
                while leap > 0 {
                    let holds = to + leap < self.shape[input]
                        && self.is_straight(input, [from, to + leap], tolerance, mean_only);
                    (to, is_growing) = (if holds { to + leap } else { to }, is_growing && holds);
                    leap = if is_growing { 2 * leap } else { leap / 2 };
                }
                (to < self.shape[input]).then_some(to)
            };
            std::iter::successors(Some(0), next).collect()
        };
        (0..self.shape.len()).map(along).collect()
    }

    /// The finest grid whose arrays take up to `most_bytes` in `f32`, or else the coarsest.
    pub fn grid(&self, most_bytes: usize, mean_only: bool) -> Result<Grid> {
        let fits = |knots: &[Vec<usize>]| {
            super::bytes(&Vec::from_iter(knots.iter().map(Vec::len)), mean_only, 4) <= most_bytes
        };
        let mut knots = self.knots(FINEST, mean_only);
        if !fits(&knots) {
            let (mut fine, mut coarse) = (FINEST, 1e12);
            while coarse > 1.02 * fine {
                let middle = (fine * coarse).sqrt();
                *(if fits(&self.knots(middle, mean_only)) { &mut coarse } else { &mut fine }) = middle;
            }
            knots = self.knots(coarse, mean_only);
        }
        self.grid_at(&knots)
    }

    fn grid_at(&self, knots: &[Vec<usize>]) -> Result<Grid> {
        let (shape, inputs) = (knots.iter().map(Vec::len).collect::<Vec<_>>(), 0..knots.len());
        let node_of = |crossing: usize| {
            let along = |input: usize| {
                knots[input][crossing / stride(&shape, input) % shape[input]] * stride(&self.shape, input)
            };
            &self.nodes[inputs.clone().map(along).sum::<usize>()]
        };
        let nearest = |(axis, knots): (&Vec<f64>, &Vec<usize>)| {
            Vec::from_iter(axis.iter().map(|x| least(knots.iter().map(|&knot| (axis[knot] - x).abs()))))
        };
        let nearest: Vec<Vec<usize>> = self.axes.iter().zip(knots).map(nearest).collect();
        let crossings: Vec<&Node> = (0..shape.iter().product()).map(node_of).collect();
        let (mut means, [low, high]) = (Vec::from_iter(crossings.iter().map(|node| node.mean)), self.limits);
        let offset = if low.abs().min(high.abs()) > high - low { low.midpoint(high) } else { 0.0 };
        let mut grid = Grid {
            directions: self.directions.clone(),
            knots: self
                .axes
                .iter()
                .zip(knots)
                .map(|(axis, knots)| knots.iter().map(|&knot| axis[knot]).collect())
                .collect(),
            offset,
            unit: ((low - offset).abs().max((high - offset).abs()) / f64::from(LARGEST - 1)).max(1e-30),
            far: 1.0,
            values: vec![],
            levels: vec![],
        };
        // Lines between points of a curve all lie to one side of it, so each crossing moves by the error around it.
        let mut errors = vec![];
        for _ in 0..3 {
            grid.values = means
                .iter()
                .map(|mean| ((mean.clamp(low, high) - offset) / grid.unit).round() as i32)
                .collect();
            isotonic::enforce(&mut grid.values, &shape, &self.directions);
            let too_large = || {
                Error::Fit(
                    "the readings are too large or too small for a monotone model; rescale them".into(),
                )
            };
            let loaded = grid.load::<f64>(&vec![0.0; knots.len()]).ok_or_else(too_large)?;
            let mut sums = vec![[0.0; 3]; means.len()];
            for (index, node) in self.nodes.iter().enumerate() {
                let x: Vec<f64> = inputs.clone().map(|input| self.at(index, input)).collect();
                let error = node.mean - loaded.answer(&x, Asked::Mean)?.mean;
                let crossing: usize = inputs
                    .clone()
                    .map(|input| nearest[input][self.index(index, input)] * stride(&shape, input))
                    .sum();
                let weight = node.weight(node.deviations[0] / crossings[crossing].deviations[0]);
                sums[crossing]
                    .iter_mut()
                    .zip([1.0, error, error * error])
                    .for_each(|(sum, term)| *sum += weight * term);
            }
            means.iter_mut().zip(&sums).for_each(|(mean, [weight, error, _])| *mean += error / weight);
            isotonic::project(
                &mut means,
                &Vec::from_iter(
                    sums.iter().zip(&crossings).map(|(sum, node)| sum[0] / node.deviations[0].powi(2)),
                ),
                &shape,
                &self.directions,
            );
            errors = sums.iter().map(|[weight, _, square]| (square / weight).sqrt()).collect();
        }
        let levels =
            |(node, error): (&&Node, f64)| node.deviations.map(|own| level(own.hypot(error)).round() as i16);
        grid.levels = crossings.iter().zip(errors).map(levels).collect();
        grid.far =
            crossings.iter().map(|node| node.deviations[0]).fold(0.0, f64::max).hypot((high - low) / 9.0);
        Ok(grid)
    }
}

impl Node {
    /// Its say in a least-squares fit, if its error is expected to be of this size.
    fn weight(&self, error: f64) -> f64 {
        self.volume * if self.is_inside { 1.0 } else { WEIGHT_OUTSIDE } / (error * error)
    }
}
