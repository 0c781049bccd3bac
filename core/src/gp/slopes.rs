//! How a prediction changes with each input.

use super::points::load;
use super::posterior::{Scratch, Solved};
use super::{Evidence, Posterior, Prediction, Prior, factor};
use crate::Result;
use crate::field::Field;
use crate::kernel::{Kernel, Point, ShapeOf, lifted};
use crate::mean::Mean;
use crate::number::{Dual, Fast, Float, Lift, Number, Working, recip_or_zero};
use crate::vector::{AsInput, Shape, item, put};

/// A prediction with its gradients, in the output's units for each unit of an input. At a kink, such as a reading
/// under a Matérn-1/2, a slope is the average of its two sides.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Slopes<T, const D: usize> {
    /// The prediction itself.
    pub prediction: Prediction<T>,
    /// The gradient of its mean.
    pub mean: [T; D],
    /// The gradient of its `std`.
    pub std: [T; D],
    /// The gradient of its `latent_std`, or zeros where that is zero.
    pub latent_std: [T; D],
}

impl<T: Float, const D: usize> Slopes<T, D> {
    pub(crate) fn flat(prediction: Prediction<T>) -> Self {
        Self { prediction, mean: [T::ZERO; D], std: [T::ZERO; D], latent_std: [T::ZERO; D] }
    }

    /// Takes the slopes of the mean, `std` and `latent_std` along one input, if they are finite.
    #[inline(always)]
    pub(crate) fn set(&mut self, input: usize, slopes: [T; 3]) -> Result {
        for (gradient, slope) in [&mut self.mean, &mut self.std, &mut self.latent_std].into_iter().zip(slopes)
        {
            put(gradient, input, slope.finite()?);
        }
        Ok(())
    }
}

/// Room for the weights that [`Gp::with_weights`](super::Exact::with_weights) works out.
#[derive(Debug)]
pub struct WeightRoom<T, const CAPACITY: usize, const OUTPUTS: usize = 1>(Scratch<[T; OUTPUTS], CAPACITY>);

impl<T: Float, const CAPACITY: usize, const OUTPUTS: usize> WeightRoom<T, CAPACITY, OUTPUTS> {
    /// Empty room.
    #[allow(clippy::new_without_default, reason = "`Default` is not const")]
    pub const fn new() -> Self {
        Self(Scratch::new())
    }
}

type PointAndNoise<K, N> = (Point<K, N>, N);
type Sloped<T> = Dual<<T as Float>::Working>;

impl<T, P, E, const D: usize, const CAPACITY: usize, const OUTPUTS: usize>
    Posterior<'_, P, E, CAPACITY, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
    E: Evidence<T, OUTPUTS>,
{
    /// Each output's prediction at `x` with its gradients, in O(n² + n D²).
    pub fn slopes_each(&self, x: &impl AsInput<[T; D]>) -> Result<[Slopes<T, D>; OUTPUTS]> {
        let (x, mut scratch) = (x.values(), Scratch::<T, CAPACITY>::new());
        let Solved { point, v, variance, means, .. } = self.solve(x, None, &mut scratch)?;
        let deviations = self.deviations(x, variance)?;
        let mut answers = self.scaled(means, deviations)?.map(Slopes::flat);

        // The mean is k·weights and the variance is k(x, x) − k·shares, so only k is left to differentiate.
        let shares = v.into_floats();
        self.evidence.keep_explained(shares);
        factor::solve_transposed(self.factor, shares);
        let mut room = WeightRoom::new();
        let weights = self.evidence.weights().unwrap_or_else(|| self.solve_weights(&mut room));

        let (zero, one) = (T::Working::of(0.0), T::Working::of(1.0));
        for input in 0..D {
            let along = |direction: T::Working| -> [Sloped<T>; D] {
                let slope = |index| if index == input { direction } else { zero };
                core::array::from_fn(|index| Dual {
                    value: Lift::lift(crate::vector::input(&x, index)),
                    slope: slope(index),
                })
            };
            let (query, noise) = self.sloped_point(&point, [along(one), along(-one)])?;
            let (sums, explained) = self.sloped_sums(&point, &query, weights, shares);
            let half_variance =
                self.prior.kernel().diagonal::<Sloped<T>>(&query).slope * Number::of(0.5) - explained;
            let std = (half_variance + noise.value * noise.slope) * recip_or_zero(deviations[0]);
            let latent_std = half_variance * recip_or_zero(deviations[1]);
            for ((answer, sum), output) in answers.iter_mut().zip(sums).zip(self.prior.outputs()) {
                let (scale, trend): (T::Working, Sloped<T>) =
                    (Lift::lift(output.scale), output.mean.at(&along(one)));
                let slopes = [trend.slope + scale * sum, scale * std, scale * latent_std];
                answer.set(input, slopes.map(Working::float))?;
            }
        }
        Ok(answers)
    }

    /// The slopes of k·weights for each output, and of k·shares.
    #[inline(never)]
    fn sloped_sums(
        &self,
        point: &Point<P::Kernel>,
        query: &Point<P::Kernel, Sloped<T>>,
        weights: &[[[T; 2]; OUTPUTS]],
        shares: &[T],
    ) -> ([T::Working; OUTPUTS], T::Working) {
        let (formats, (mut sums, mut explained)) =
            (self.evidence.formats(), ([T::Fast::NO_TOTAL; OUTPUTS], T::Fast::NO_TOTAL));
        let query =
            ShapeOf::<P::Kernel>::map(query, &mut |Dual { value, slope }: Sloped<T>| Dual::<T::Fast> {
                value: value.into(),
                slope: slope.into(),
            });
        for (row, &share) in shares.iter().enumerate().take(self.len) {
            let stored = ShapeOf::<P::Kernel>::map(
                &load::<P::Kernel, T>(point, self.points, &formats, row),
                &mut Dual::<T::Fast>::constant,
            );
            let slope = self.prior.kernel().pair::<Dual<T::Fast>>(&query, &stored).slope;
            Fast::add_product(&mut explained, slope, Lift::lift(share));
            for (sum, pair) in sums.iter_mut().zip(weights.get(row / 2).unwrap_or(&[[T::ZERO; 2]; OUTPUTS])) {
                Fast::add_product(sum, slope, formats.single(item(pair, row % 2)));
            }
        }
        (sums.map(|sum| T::Fast::total(sum).into()), T::Fast::total(explained).into())
    }

    /// The point and the noise, each with the average of its slopes on the two `sides` of the input.
    fn sloped_point(
        &self,
        point: &Point<P::Kernel>,
        sides: [[Sloped<T>; D]; 2],
    ) -> Result<PointAndNoise<P::Kernel, Sloped<T>>> {
        let mut query = lifted::<P::Kernel, Sloped<T>>(point);
        let mut noise = Sloped::<T>::of(0.0);
        for (x, share) in sides.iter().zip([T::Working::of(0.5), Number::of(-0.5)]) {
            let one_sided = self.prior.kernel().point::<Sloped<T>>(x)?;
            query = ShapeOf::<P::Kernel>::zip(&query, &one_sided, &mut |sum: Sloped<T>, side: Sloped<T>| {
                Dual { slope: sum.slope + share * side.slope, ..sum }
            });
            let side: Sloped<T> = self.prior.noise().at(x)?;
            let value = if share > Number::of(0.0) { side.value } else { noise.value };
            noise = Dual { value, slope: noise.slope + share * side.slope };
        }
        Ok((query, noise))
    }
}

impl<T, P, E, const CAPACITY: usize, const OUTPUTS: usize> Posterior<'_, P, E, CAPACITY, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T>,
    E: Evidence<T, OUTPUTS>,
{
    /// Works out each point's weight in the mean, for a posterior that does not store them.
    pub(super) fn solve_weights<'w>(
        &self,
        WeightRoom(room): &'w mut WeightRoom<T, CAPACITY, OUTPUTS>,
    ) -> &'w [[[T; 2]; OUTPUTS]] {
        let solve = |output: usize, weights: &mut [T]| {
            let weights = weights.get_mut(..4 * factor::blocks(self.len)).unwrap_or_default();
            self.evidence.whitened(output, weights);
            factor::solve_transposed(self.factor, weights);
        };
        let room = room.filled(CAPACITY, [T::ZERO; OUTPUTS]).as_flattened_mut();
        // The weights of several outputs are interleaved, so each output is solved elsewhere and then copied in.
        if OUTPUTS == 1 {
            solve(0, room);
        }
        let into: &mut [[[T; 2]; OUTPUTS]] = room.as_chunks_mut().0.as_chunks_mut().0;
        for output in (0..OUTPUTS).filter(|_| OUTPUTS > 1) {
            let mut scratch = Scratch::<T, CAPACITY>::new();
            let weights = scratch.filled(self.len, T::ZERO);
            solve(output, weights);
            into.iter_mut().zip(weights.as_chunks().0).for_each(|(pairs, pair)| put(pairs, output, *pair));
        }
        into
    }
}

impl<T, P, E, const D: usize, const CAPACITY: usize> Posterior<'_, P, E, CAPACITY>
where
    T: Float,
    P: Prior<Float = T, Input = [T; D]>,
    E: Evidence<T, 1>,
{
    /// The prediction at `x` with its gradients, in O(n² + n D²).
    pub fn slopes(&self, x: &impl AsInput<[T; D]>) -> Result<Slopes<T, D>> {
        self.slopes_each(x).map(|[answer]| answer)
    }
}
