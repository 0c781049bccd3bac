//! A kernel on some of the inputs.

use core::marker::PhantomData;

use super::{Kernel, Point};
use crate::number::Lift;
use crate::vector::{Input, Vector, check_index, check_length, each, input};
use crate::{Result, operators};

/// A kernel that sees only the chosen inputs, so that each input can have a kernel of its own.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct On<X, K, I> {
    kernel: K,
    inputs: I,
    input: PhantomData<X>,
}

impl<X: Input, K: Kernel, I: Vector<Item = usize>> On<X, K, I> {
    /// Takes the index, from 0, of each input that `kernel` sees.
    pub fn new(kernel: K, inputs: I) -> Result<Self> {
        check_length::<K::Input>("inputs", inputs.count())?;
        each(&inputs).try_for_each(|index| check_index::<X>("inputs", index))?;
        Ok(Self::unchecked(kernel, inputs))
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(kernel: K, inputs: I) -> Self {
        Self { kernel, inputs, input: PhantomData }
    }
}

impl<X: Input, K: Kernel<Input: Input<Item = X::Item>>, I: Vector<Item = usize>> Kernel for On<X, K, I> {
    type Input = X;
    type Shape = K::Shape;

    fn is_stationary_along(&self, input: usize) -> bool {
        each(&self.inputs)
            .enumerate()
            .all(|(own, index)| index != input || self.kernel.is_stationary_along(own))
    }

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Point<K, N>> {
        self.kernel.point(&K::Input::collect::<N>(each(&self.inputs).map(|index| input(x, index))))
    }

    super::pairs_as!(kernel);
}

operators!([X, K, I] On<X, K, I>);
