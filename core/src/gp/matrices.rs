//! Answers as nalgebra's fixed-size vectors and matrices, for a Kalman filter or a controller.

use nalgebra::{SMatrix, SVector};

use super::posterior::Scratch;
use super::sample::dot;
use super::{Evidence, Posterior, Prior, Slopes};
use crate::kernel::{Kernel, lifted};
use crate::machine::PerPoint;
use crate::number::{Float, Lift, Number, Working};
use crate::vector::{AsInput, input, item, put};
use crate::{Error, Result};

/// What a GP expects of the function at `M` inputs together. It leaves out the noise of new readings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JointPrediction<T: Float, const M: usize> {
    /// The mean at each input.
    pub mean: SVector<T, M>,
    /// The covariance of each pair. Its diagonal is the square of each `latent_std`.
    pub covariance: SMatrix<T, M, M>,
}

impl<T: Float, const D: usize> Slopes<T, D> {
    /// The gradient of the mean.
    pub fn mean_gradient(&self) -> SVector<T, D> {
        self.mean.into()
    }

    /// The gradient of `std`.
    pub fn std_gradient(&self) -> SVector<T, D> {
        self.std.into()
    }

    /// The gradient of `latent_std`.
    pub fn latent_std_gradient(&self) -> SVector<T, D> {
        self.latent_std.into()
    }
}

impl<T, P, E, const D: usize, const CAPACITY: usize, const OUTPUTS: usize>
    Posterior<'_, P, E, CAPACITY, OUTPUTS>
where
    T: Float,
    P: Prior<OUTPUTS, Float = T, Input = [T; D]>,
    E: Evidence<T, OUTPUTS>,
{
    /// The slopes of the means at `x`, with a row for each output and a column for each input.
    pub fn jacobian(&self, x: &impl AsInput<[T; D]>) -> Result<SMatrix<T, OUTPUTS, D>> {
        Ok(SMatrix::<T, D, OUTPUTS>::from(self.slopes_each(x)?.map(|slopes| slopes.mean)).transpose())
    }

    /// Like [`joint`](Self::joint), for one of several outputs.
    pub fn joint_for<const M: usize>(
        &self,
        output: usize,
        inputs: &[impl AsInput<[T; D]>; M],
    ) -> Result<JointPrediction<T, M>> {
        let scale = T::Working::lift(self.prior.outputs().get(output).ok_or(Error::NO_SUCH_OUTPUT)?.scale);
        let (mut mean, mut columns) = ([T::ZERO; M], [[T::ZERO; M]; M]);
        // For each input so far, its point and the part of its L⁻¹k that the readings explain.
        let mut earlier = [const { None }; M];
        for (index, ((x, mean), column)) in inputs.iter().zip(&mut mean).zip(&mut columns).enumerate() {
            let mut scratch = Scratch::<T, CAPACITY>::new();
            let solved = self.solve(x.values(), None, &mut scratch)?;
            *mean = solved.means.get(output).ok_or(Error::NO_SUCH_OUTPUT)?.float().finite()?;
            let (point, v) = (lifted::<P::Kernel, T::Working>(&solved.point), solved.v.into_floats());
            for (entry, (other, explained)) in column.iter_mut().zip(earlier.iter().flatten()) {
                let left = self.prior.kernel().pair::<T::Working>(&point, other)
                    - dot::<T>(v, PerPoint::as_ref(explained));
                *entry = (scale.square() * left).float().finite()?;
            }
            let variance = solved.variance.if_less(Number::of(0.0), || Number::of(0.0), || solved.variance);
            put(column, index, (scale.square() * variance).float().finite()?);

            self.evidence.keep_explained(v);
            let mut explained = PerPoint::<T, CAPACITY>::new(T::ZERO);
            explained.as_mut().iter_mut().zip(v).for_each(|(slot, value)| *slot = *value);
            put(&mut earlier, index, Some((point, explained)));
        }
        let covariance = SMatrix::from_fn(|i, j| input(&item(&columns, i.max(j)), i.min(j)));
        Ok(JointPrediction { mean: mean.into(), covariance })
    }
}

impl<T, P, E, const D: usize, const CAPACITY: usize> Posterior<'_, P, E, CAPACITY>
where
    T: Float,
    P: Prior<Float = T, Input = [T; D]>,
    E: Evidence<T, 1>,
{
    /// The means at `M` inputs with their covariance matrix, in O(M n (M + n)). It keeps M n numbers on the stack.
    pub fn joint<const M: usize>(&self, inputs: &[impl AsInput<[T; D]>; M]) -> Result<JointPrediction<T, M>> {
        self.joint_for(0, inputs)
    }
}
