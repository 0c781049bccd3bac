//! What a GP believes before any reading.

use crate::field::Field;
use crate::kernel::{Kernel, Scalar};
use crate::mean::{self, Mean};
use crate::number::Float;
use crate::vector::Input;

/// One of the outputs that share a kernel and a factor: mean + scale · f(x).
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Output<T, M> {
    /// The prior mean, in the output's units.
    pub mean: M,
    /// The output's units for each unit of the kernel and the noise.
    pub scale: T,
}

/// A kernel, a noise and the outputs. [`Parts`] holds them by value, and an export keeps them in flash.
pub trait Prior<const OUTPUTS: usize = 1> {
    /// `f32` or `f64`.
    type Float: Float;
    /// The input, such as `[f32; 2]`.
    type Input: Input<Item = Self::Float>;
    /// The type of the kernel.
    type Kernel: Kernel<Input = Self::Input>;
    /// The type of the noise.
    type Noise: Field<Self::Input>;
    /// The type of each output's mean function.
    type Mean: Mean<Self::Input>;

    /// The kernel.
    fn kernel(&self) -> &Self::Kernel;
    /// The standard deviation of a reading about the function.
    fn noise(&self) -> &Self::Noise;
    /// Each output's mean function and scale.
    fn outputs(&self) -> &[Output<Self::Float, Self::Mean>; OUTPUTS];

    /// Whether the kernel, the noise and every mean are the same everywhere along this input, so that moving its origin
    /// changes no answer.
    fn is_stationary_along(&self, input: usize) -> bool {
        self.kernel().is_stationary_along(input)
            && self.noise().is_constant_along(input)
            && self.outputs().iter().all(|output| output.mean.is_constant_along(input))
    }
}

/// A [`Prior`] put together by hand.
#[derive(Clone, Copy, Debug)]
pub struct Parts<K: Kernel, F = Scalar<K>, M = mean::Zero, const OUTPUTS: usize = 1> {
    /// The kernel.
    pub kernel: K,
    /// The standard deviation of a reading about the function: a number of 0 or more, or any field.
    pub noise: F,
    /// Each output's mean function and scale.
    pub outputs: [Output<Scalar<K>, M>; OUTPUTS],
}

impl<K, F, M, const OUTPUTS: usize> Prior<OUTPUTS> for Parts<K, F, M, OUTPUTS>
where
    K: Kernel<Input: Input<Item: Float>>,
    F: Field<K::Input>,
    M: Mean<K::Input>,
{
    type Float = Scalar<K>;
    type Input = K::Input;
    type Kernel = K;
    type Noise = F;
    type Mean = M;

    fn kernel(&self) -> &K {
        &self.kernel
    }

    fn noise(&self) -> &F {
        &self.noise
    }

    fn outputs(&self) -> &[Output<Scalar<K>, M>; OUTPUTS] {
        &self.outputs
    }
}

/// The items of a [`Prior`] that has the kernel and the noise of its field, which is a `$prior`.
macro_rules! same_kernel_and_noise {
    ($prior:ident, |$this:ident| $inner:expr) => {
        type Float = $prior::Float;
        type Input = $prior::Input;
        type Kernel = $prior::Kernel;
        type Noise = $prior::Noise;

        fn kernel(&$this) -> &Self::Kernel {
            $prior::kernel($inner)
        }

        fn noise(&$this) -> &Self::Noise {
            $prior::noise($inner)
        }
    };
}
pub(super) use same_kernel_and_noise;

impl<P: Prior<OUTPUTS>, const OUTPUTS: usize> Prior<OUTPUTS> for &P {
    same_kernel_and_noise!(P, |self| self);
    type Mean = P::Mean;

    fn outputs(&self) -> &[Output<P::Float, P::Mean>; OUTPUTS] {
        P::outputs(self)
    }
}
