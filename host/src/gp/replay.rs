//! A compiled prior as a core kernel again, so that the host can compute exactly what a chip will.

use std::marker::PhantomData;

use kriglet::field::Field;
use kriglet::kernel::Kernel;
use kriglet::mean::Mean;
use kriglet::number::{Float, Lift};
use kriglet::{Output, Result};

use super::Prior;
use crate::catalogue::List;

/// The kernel and the noise of a prior that has nothing to learn, and the mean of one of its outputs, in
/// the arithmetic of `T`. The programs hold the core's operations in the core's order, so the bits match.
#[derive(Clone, Copy)]
pub struct Replay<'a, T> {
    prior: &'a Prior,
    output: usize,
    float: PhantomData<T>,
}

impl<'a, T> Replay<'a, T> {
    pub fn new(prior: &'a Prior) -> Self {
        Self::of_output(prior, 0)
    }

    pub fn of_output(prior: &'a Prior, output: usize) -> Self {
        Self { prior, output, float: PhantomData }
    }
}

/// A [`Replay`] with the scale of its output.
pub struct ReplayedPrior<'a, T>(pub [Output<T, Replay<'a, T>>; 1]);

impl<'a, T: Float> kriglet::Prior for ReplayedPrior<'a, T> {
    type Float = T;
    type Input = List<T>;
    type Kernel = Replay<'a, T>;
    type Noise = Replay<'a, T>;
    type Mean = Replay<'a, T>;

    fn kernel(&self) -> &Self::Kernel {
        &self.0[0].mean
    }

    fn noise(&self) -> &Self::Noise {
        &self.0[0].mean
    }

    fn outputs(&self) -> &[Output<T, Self::Mean>; 1] {
        &self.0
    }
}

impl<T: Float> Kernel for Replay<'_, T> {
    type Input = List<T>;
    type Shape = List<T>;

    fn is_stationary_along(&self, input: usize) -> bool {
        self.prior.steady[input][0]
    }

    fn point<N: Lift<T>>(&self, x: &Vec<N>) -> Result<Vec<N>> {
        let mut values = self.prior.point.formula.run(&[], x);
        let guarded = values.split_off(values.len() - self.prior.guards.len());
        guarded
            .iter()
            .zip(&self.prior.guards)
            .try_for_each(|(value, &(range, error))| value.require(range, error).map(drop))?;
        values.truncate(self.prior.width);
        Ok(values)
    }

    fn pair<N: Lift<T>>(&self, a: &Vec<N>, b: &Vec<N>) -> N {
        self.prior.pair.formula.run(a, b)[0]
    }

    fn diagonal<N: Lift<T>>(&self, a: &Vec<N>) -> N {
        self.prior.diagonal.formula.run(a, &[])[0]
    }
}

impl<T: Float> Field<List<T>> for Replay<'_, T> {
    fn at<N: Lift<T>>(&self, x: &Vec<N>) -> Result<N> {
        Ok(self.prior.point.formula.run(&[], x)[self.prior.width + 1])
    }

    fn is_constant_along(&self, input: usize) -> bool {
        self.prior.steady[input][1]
    }
}

impl<T: Float> Mean<List<T>> for Replay<'_, T> {
    fn at<N: Lift<T>>(&self, x: &Vec<N>) -> N {
        self.prior.point.formula.run(&[], x)[self.prior.width + 2 + 2 * self.output]
    }

    fn is_constant_along(&self, input: usize) -> bool {
        self.prior.steady[input][2 + self.output]
    }
}
