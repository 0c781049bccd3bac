//! Targets that are learned on a logarithmic scale, and answered in their own units.

use super::{Form, Joint, Sloped};
use crate::number::{Dual, Float, Lift, Number, Working, polynomial};
use crate::vector::{input, item};
use crate::{Prediction, Range, Result, Slopes};

/// The scale that a GP sees a target on.
///
/// ```
/// use kriglet::{Prediction, form::TargetWarp};
///
/// // A GP learns `warp(y)`. An error of 0.01 on that scale is 1% of any reading well above the knee.
/// let ohms = TargetWarp::log(1.0_f32)?;
/// let answer = ohms.prediction(Prediction { mean: ohms.warp(5000.0), std: 0.01, latent_std: 0.0 })?;
/// assert!((answer.mean - 5000.0).abs() < 0.1 && (answer.std - 50.0).abs() < 0.1);
/// # Ok::<(), kriglet::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum TargetWarp<T> {
    /// The target as it is.
    Plain,
    /// asinh(y / `knee`): a logarithm that turns linear near zero, so that every reading has a place on it. Even noise
    /// on this scale is a share of the reading, with a floor.
    Log {
        /// The size of reading at which the floor and the share are equal.
        knee: T,
    },
}

/// The target at a place on the scale, and its slope there.
#[inline(always)]
fn value_and_slope<N: Number>(knee: N, place: N) -> [N; 2] {
    let (half, rising) = (N::of(0.5) * knee, (place.sign() * place).exp());
    let falling = rising.recip();
    [place.sign() * half * (rising - falling), half * (rising + falling)]
}

/// A mean, `std` and `latent_std` on a [logarithmic scale](TargetWarp::Log), in the target's own units.
///
/// The mean is the middle value, so that it needs no variance. Each standard deviation is the error about that, with
/// the long upper tail as a series: in full it would overflow a little way beyond the readings.
#[inline(always)]
pub fn from_log_scale<N: Number>(knee: N, [mean, std, latent_std]: [N; 3]) -> [N; 3] {
    let [value, slope] = value_and_slope(knee, mean);
    let about = |std: N| slope * std * polynomial!(std.square(); 1.0, 0.875, 0.4);
    [value, about(std), about(latent_std)]
}

impl<T: Float> TargetWarp<T> {
    /// Takes a positive knee.
    pub fn log(knee: T) -> Result<Self> {
        Range::Positive.check("knee", [knee])?;
        Ok(Self::Log { knee })
    }

    #[inline(always)]
    fn knee(self) -> Option<T::Working> {
        match self {
            Self::Plain => None,
            Self::Log { knee } => Some(Lift::lift(knee)),
        }
    }

    /// A reading's place on the scale.
    pub fn warp(self, y: T) -> T {
        let Some(knee) = self.knee().filter(|_| y.is_finite()) else { return y };
        let (y, one): (T::Working, T::Working) = (Lift::lift(y), Number::of(1.0));
        let size = y.abs() / knee;
        let root = size.if_less(Number::of(1e9), || (size.square() + one).sqrt(), || size);
        (y.sign() * (size + root).ln()).float()
    }

    /// The reading at a place on the scale.
    pub fn unwarp(self, place: T) -> T {
        self.knee().map_or(place, |knee| value_and_slope(knee, Lift::lift(place))[0].float())
    }

    /// A reading's `noise` as a length on the scale, at this place.
    pub fn warp_noise(self, place: T, noise: T) -> T {
        let Some(knee) = self.knee().filter(|_| noise.is_finite()) else { return noise };
        (<T::Working as Lift<T>>::lift(noise) / value_and_slope(knee, Lift::lift(place))[1]).float()
    }

    /// A prediction on the scale, in the target's own units.
    pub fn prediction(self, warped: Prediction<T>) -> Result<Prediction<T>> {
        let Some(knee) = self.knee() else { return Ok(warped) };
        let [mean, std, latent_std] =
            from_log_scale(knee, [warped.mean, warped.std, warped.latent_std].map(Lift::lift))
                .map(Working::float);
        Ok(Prediction { mean: mean.finite()?, std: std.finite()?, latent_std })
    }

    fn slopes<const D: usize>(self, warped: Slopes<T, D>) -> Result<Slopes<T, D>> {
        let Some(knee) = self.knee() else { return Ok(warped) };
        let (mut slopes, at) = (Slopes::flat(self.prediction(warped.prediction)?), warped.prediction);
        for along in 0..D {
            let sloped = [(at.mean, warped.mean), (at.std, warped.std), (at.latent_std, warped.latent_std)]
                .map(|(value, gradient)| Dual::<T::Working> {
                    value: Lift::lift(value),
                    slope: Lift::lift(input(&gradient, along)),
                });
            slopes.set(
                along,
                from_log_scale(Dual::constant(knee), sloped).map(|answer| answer.slope.float()),
            )?;
        }
        Ok(slopes)
    }

    /// A reading of each output, and its own noise in the units of the first, as a GP on these `warps` takes them.
    #[inline(always)]
    pub fn reading<const OUTPUTS: usize>(
        warps: &[Self; OUTPUTS],
        mut y: [T; OUTPUTS],
        noise: Option<T>,
    ) -> ([T; OUTPUTS], Option<T>) {
        y.iter_mut().zip(warps).for_each(|(y, warp)| *y = warp.warp(*y));
        (y, noise.map(|noise| item(warps, 0).warp_noise(item(&y, 0), noise)))
    }
}

/// A form that has learned warped targets, with its answers in their own units.
#[derive(Clone, Copy, Debug)]
pub struct Unwarped<'a, F, T, const OUTPUTS: usize> {
    /// The form.
    pub form: F,
    /// The warp of each output.
    pub warps: &'a [TargetWarp<T>; OUTPUTS],
}

impl<F, T: Float, const OUTPUTS: usize> Unwarped<'_, F, T, OUTPUTS> {
    #[inline(always)]
    fn each<A: Copy>(
        &self,
        mut answers: [A; OUTPUTS],
        unwarp: impl Fn(TargetWarp<T>, A) -> Result<A>,
    ) -> Result<[A; OUTPUTS]> {
        for (answer, &warp) in answers.iter_mut().zip(self.warps) {
            *answer = unwarp(warp, *answer)?;
        }
        Ok(answers)
    }
}

impl<F: Form<D, OUTPUTS, Float = T>, T: Float, const D: usize, const OUTPUTS: usize> Form<D, OUTPUTS>
    for Unwarped<'_, F, T, OUTPUTS>
{
    type Float = T;

    #[inline(always)]
    fn means(&self, x: &[T; D]) -> Result<[T; OUTPUTS]> {
        self.each(self.form.means(x)?, |warp, mean| warp.unwarp(mean).finite())
    }

    #[inline(always)]
    fn predictions(&self, x: &[T; D]) -> Result<[Prediction<T>; OUTPUTS]> {
        self.each(self.form.predictions(x)?, TargetWarp::prediction)
    }
}

impl<F: Sloped<D, OUTPUTS, Float = T>, T: Float, const D: usize, const OUTPUTS: usize> Sloped<D, OUTPUTS>
    for Unwarped<'_, F, T, OUTPUTS>
{
    #[inline(always)]
    fn gradients(&self, x: &[T; D]) -> Result<[Slopes<T, D>; OUTPUTS]> {
        self.each(self.form.gradients(x)?, TargetWarp::slopes)
    }
}

impl<F: Joint<D, OUTPUTS, Float = T>, T: Float, const D: usize, const OUTPUTS: usize> Joint<D, OUTPUTS>
    for Unwarped<'_, F, T, OUTPUTS>
{
    #[inline(always)]
    fn random_function<'s>(
        &self,
        output: usize,
        inputs: impl ExactSizeIterator<Item = [T; D]>,
        random: impl FnMut() -> u32,
        scratch: &'s mut [T],
    ) -> Result<&'s mut [T]> {
        let values = self.form.random_function(output, inputs, random, scratch)?;
        for value in &mut *values {
            *value = item(self.warps, output).unwarp(*value).finite()?;
        }
        Ok(values)
    }
}
