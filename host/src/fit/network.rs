//! Trains a small tanh network by weighted least squares, as the features of a deep kernel.
//!
//! Each step is Adam's, in the eigenvectors of the layer's past gradients (the method is known as SOAP). A network of a
//! thousand weights then needs a few thousand small batches, where the likelihood's own descent takes far longer.

use faer::{Mat, Side};
use kriglet::number::Number;
use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::examples::Examples;
use crate::Result;
use crate::gp::product;
use crate::trace::{Chunk, LANES, with_simd};

const BATCH: usize = 128;
const RATE: f64 = 0.03;
const WARMING_STEPS: f64 = 50.0;
/// The share of the mean gradient, and of its squares, that each step keeps.
const MOMENTUM: f64 = 0.9;
const MEMORY: f64 = 0.99;
/// The eigenvectors are found again after so many steps.
const ROTATE_EVERY: usize = 25;

struct Layer {
    /// A column for each unit: its weights, and then its bias.
    weights: Mat<f64>,
    mean_gradient: Mat<f64>,
    /// Of the rotated gradient.
    mean_square: Mat<f64>,
    /// For the inputs' side and for the units': the past gradients' products, and the eigenvectors of those.
    products: [Mat<f64>; 2],
    rotations: [Mat<f64>; 2],
}

impl Layer {
    fn new(inputs: usize, units: usize, size: f64, rng: &mut Xoshiro256PlusPlus) -> Self {
        let reach = |row: usize| size * (3.0 / inputs as f64).sqrt() * if row == inputs { 0.3 } else { 1.0 };
        Self {
            weights: Mat::from_fn(inputs + 1, units, |row, _| reach(row) * rng.random_range(-1.0..1.0)),
            mean_gradient: Mat::zeros(inputs + 1, units),
            mean_square: Mat::zeros(inputs + 1, units),
            products: [inputs + 1, units].map(|side| Mat::zeros(side, side)),
            rotations: [inputs + 1, units].map(|side| Mat::identity(side, side)),
        }
    }

    fn step(&mut self, gradient: &Mat<f64>, step: usize, rate: f64) -> Result<()> {
        let sides = [gradient.as_ref(), gradient.transpose()];
        for ((past, rotation), side) in self.products.iter_mut().zip(&mut self.rotations).zip(sides) {
            *past = &*past * MEMORY + product(side, side.transpose());
            if step.is_multiple_of(ROTATE_EVERY) {
                *rotation = past
                    .self_adjoint_eigen(Side::Lower)
                    .map_err(|_| kriglet::Error::NonFinite)?
                    .U()
                    .to_owned();
            }
        }
        let [left, right] = &self.rotations;
        let between =
            |left, matrix: &Mat<f64>, right| product(product(left, matrix.as_ref()).as_ref(), right);
        self.mean_gradient = &self.mean_gradient * MOMENTUM + gradient * (1.0 - MOMENTUM);
        let [rotated, mut direction] =
            [gradient, &self.mean_gradient].map(|matrix| between(left.transpose(), matrix, right.as_ref()));
        let unbiased = (1.0 - MEMORY.powi(step as i32 + 1)).recip();
        faer::zip!(&mut direction, &mut self.mean_square, &rotated).for_each(
            |faer::unzip!(direction, square, new)| {
                *square = MEMORY * *square + (1.0 - MEMORY) * new * new;
                *direction *= rate / ((*square * unbiased).sqrt() + 1e-12);
            },
        );
        self.weights -= between(left.as_ref(), &direction, right.transpose());
        Ok(())
    }
}

/// What the next layer takes: these values after tanh, and a column of ones for its bias.
fn squashed(mut values: Mat<f64>) -> Mat<f64> {
    with_simd(
        pulp::Arch::new(),
        #[inline(always)]
        || {
            for unit in 0..values.ncols() {
                for chunk in values.col_as_slice_mut(unit).as_chunks_mut::<LANES>().0 {
                    *chunk = bytemuck::cast(bytemuck::cast::<_, Chunk>(*chunk).tanh());
                }
            }
        },
    );
    values.resize_with(values.nrows(), values.ncols() + 1, |_, _| 1.0);
    values
}

/// The weights of a network with layers of these `sizes`, inputs first, in the order in which `net` lists them.
pub fn train(examples: &Examples, sizes: &[usize], steps: usize, seed: u64) -> Result<Vec<f64>> {
    let Examples { x, y, weights, decay } = examples;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let layer = |(depth, pair): (usize, &[usize])| {
        Layer::new(pair[0], pair[1], if depth + 2 == sizes.len() { 0.1 } else { 1.0 }, &mut rng)
    };
    let mut layers: Vec<Layer> = sizes.windows(2).enumerate().map(layer).collect();
    // Rows are drawn as often as they weigh, so that a few heavy ones do not make the steps jump.
    let row_weights: Vec<f64> = weights.row_iter().map(|row| row.sum()).collect();
    let draw = WeightedIndex::new(&row_weights).map_err(|_| kriglet::Error::NonFinite)?;
    for step in 0..steps {
        let rows: Vec<usize> = (&mut rng).sample_iter(&draw).take(BATCH).collect();
        let given = |row: usize, input: usize| if input < x.ncols() { x[(rows[row], input)] } else { 1.0 };
        let mut taken = vec![Mat::from_fn(BATCH, x.ncols() + 1, given)];
        let through = |layer: &Layer, taken: &[Mat<f64>]| {
            product(taken[taken.len() - 1].as_ref(), layer.weights.as_ref())
        };
        for layer in &layers[..layers.len() - 1] {
            taken.push(squashed(through(layer, &taken)));
        }
        let answers = through(&layers[layers.len() - 1], &taken);
        let mut slopes = Mat::from_fn(BATCH, y.ncols(), |place, output| {
            let row = rows[place];
            (answers[(place, output)] - y[(row, output)]) * weights[(row, output)]
                / row_weights[row]
                / BATCH as f64
        });
        let rate = RATE * ((step + 1) as f64 / WARMING_STEPS).min(1.0) * (1.0 - step as f64 / steps as f64);
        for (layer, taken) in layers.iter_mut().zip(&taken).rev() {
            let inputs = taken.ncols() - 1;
            let pull = decay * inputs as f64 / draw.total_weight();
            let gradient = product(taken.transpose(), slopes.as_ref()) + &layer.weights * pull;
            slopes = product(slopes.as_ref(), layer.weights.subrows(0, inputs).transpose());
            faer::zip!(&mut slopes, taken.subcols(0, inputs))
                .for_each(|faer::unzip!(slope, tanh)| *slope *= 1.0 - tanh * tanh);
            layer.step(&gradient, step, rate)?;
        }
    }
    Ok(layers
        .iter()
        .flat_map(|layer| layer.weights.col_iter().flat_map(|unit| unit.iter().copied()))
        .collect())
}
