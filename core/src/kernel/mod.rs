//! Covariance functions. Any two with the same input combine with `+` and `*`.
//!
//! Constructors refuse parameters that would make a kernel invalid, so whatever can be built is symmetric
//! and positive semi-definite. The one exception says so in its name:
//! [`LocallyStationary::with_unchecked_envelope`].

mod angle;
pub mod base;
mod combine;
mod deep_net;
pub mod envelope;
mod fbm;
mod gibbs;
mod linear;
mod locally_stationary;
mod mlp;
mod multi_fidelity;
mod on;
mod periodic;
mod radial;
mod rational_quadratic;
mod scaled;
mod warped;

pub use combine::{Constant, Product, Sum};
pub use deep_net::{Activation, DeepNet, Erf, NeuralTangent, Relu, WideNet};
pub use fbm::Fbm;
pub use gibbs::{Gibbs, GibbsPerInput};
pub use linear::{Linear, Polynomial};
pub use locally_stationary::LocallyStationary;
pub use mlp::{Mlp, NeuralNet, factor_sigma};
pub use multi_fidelity::MultiFidelity;
pub use on::On;
pub use periodic::Periodic;
pub use radial::{Matern12, Matern32, Matern52, Radial, Rbf};
pub use rational_quadratic::RationalQuadratic;
pub use scaled::Scaled;
pub use warped::Warped;

use crate::Result;
use crate::number::{Float, Lift, Number, Working};
use crate::vector::{Input, Shape, Vector, always, each, input, sum};

/// The type of a kernel's parameters and inputs, such as `f32`.
pub type Scalar<K> = <<K as Kernel>::Input as Vector>::Item;
/// A kernel's input, as numbers of type `N`.
pub type Inputs<K, N> = <<K as Kernel>::Input as Vector>::With<N>;
/// What a kernel keeps about one point, as numbers of type `N`.
pub type Point<K, N = Scalar<K>> = <<K as Kernel>::Shape as Shape>::Of<N>;

/// A covariance function, split into its work for each point and its work for each pair of points.
///
/// A GP runs [`point`](Self::point) once for each reading and stores the result, so warps, fields and
/// networks cost one evaluation for each query, however many readings there are.
pub trait Kernel {
    /// The input, such as `[f32; 2]`.
    type Input: Input;
    /// The layout of a [`Point`].
    type Shape: Shape;

    /// All that depends on one input alone. Fails outside the kernel's domain.
    fn point<N: Lift<Scalar<Self>>>(&self, x: &Inputs<Self, N>) -> Result<Point<Self, N>>;

    /// The covariance of two points.
    fn pair<N: Lift<Scalar<Self>>>(&self, a: &Point<Self, N>, b: &Point<Self, N>) -> N;

    /// The variance of a point.
    #[inline]
    fn diagonal<N: Lift<Scalar<Self>>>(&self, a: &Point<Self, N>) -> N {
        self.pair(a, a)
    }

    /// Whether a pair with this point may need [`Number::refined`]. A GP then takes its points one at a time.
    #[inline(always)]
    fn is_delicate(&self, _a: &Point<Self>) -> bool {
        false
    }

    /// Whether moving both points the same way along this input changes nothing. A window asks before it shifts its
    /// origin, so a kernel that is not sure says no.
    fn is_stationary_along(&self, _input: usize) -> bool {
        false
    }

    /// k(x, y). Fails outside the domain, and where a value is not finite.
    fn covariance(&self, x: &Self::Input, y: &Self::Input) -> Result<Scalar<Self>> {
        let (a, b) = (finite_point(self, x.as_ref())?, finite_point(self, y.as_ref())?);
        self.pair::<Scalar<Self>>(&a, &b).finite()
    }

    /// Writes the covariances of all pairs of `inputs`. On failure `gram` is left as it was.
    #[cfg(feature = "nalgebra")]
    fn gram_into<const M: usize>(
        &self,
        inputs: &[Self::Input; M],
        gram: &mut nalgebra::SMatrix<Scalar<Self>, M, M>,
    ) -> Result {
        let points = inputs.each_ref().map(|x| finite_point(self, x.as_ref()));
        let entry = |a: &Result<Point<Self>>, b: &Result<Point<Self>>| {
            self.pair::<Scalar<Self>>(a.as_ref().map_err(|e| *e)?, b.as_ref().map_err(|e| *e)?).finite()
        };
        // Computing each entry twice is what spares a second matrix.
        points.iter().try_for_each(|a| points.iter().try_for_each(|b| entry(a, b).map(drop)))?;
        for (j, b) in points.iter().enumerate() {
            for (i, a) in points.iter().enumerate().skip(j) {
                let covariance = entry(a, b)?;
                for place in [j * M + i, i * M + j] {
                    crate::vector::put(gram.data.0.as_flattened_mut(), place, covariance);
                }
            }
        }
        Ok(())
    }

    /// The covariances of all pairs of `inputs`.
    #[cfg(feature = "nalgebra")]
    fn gram<const M: usize>(
        &self,
        inputs: &[Self::Input; M],
    ) -> Result<nalgebra::SMatrix<Scalar<Self>, M, M>> {
        let mut gram =
            nalgebra::SMatrix::from_array_storage(nalgebra::ArrayStorage([[Number::of(0.0); M]; M]));
        self.gram_into(inputs, &mut gram).map(|()| gram)
    }
}

/// A kernel that depends only on x − y.
pub trait Stationary: Kernel {}

/// A point that is safe to pair: the tuned primitives do not all pass a NaN on.
#[inline(always)]
fn finite_point<K: Kernel + ?Sized>(kernel: &K, x: &[Scalar<K>]) -> Result<Point<K>> {
    // A sum is finite only if every term is, and one test is far cheaper than many.
    sum(each(&x)).finite()?;
    let point = kernel.point::<Scalar<K>>(&K::Input::collect(each(&x)))?;
    let mut total: Scalar<K> = Number::of(-0.0);
    K::Shape::visit(&point, |value| total = total + value);
    total.finite()?;
    Ok(point)
}

/// An input in the numbers that the chip computes in.
#[inline(always)]
pub(crate) fn working_input<X: Input<Item = T>, T: Float>(x: &[T]) -> X::With<T::Working> {
    X::from_fn(
        x.len(),
        #[inline(always)]
        |index| Lift::lift(input(&x, index)),
    )
}

/// A [`finite_point`] as a GP stores it, worked out in the numbers that the chip computes in.
#[inline(always)]
pub(crate) fn stored_point<K: Kernel<Input: Input<Item = T>>, T: Float>(
    kernel: &K,
    x: &[T],
) -> Result<Point<K>> {
    if T::Working::IS_FLOAT {
        return finite_point(kernel, x);
    }
    each(&x).try_for_each(|x| x.finite().map(drop))?;
    let (point, mut is_finite) = (kernel.point::<T::Working>(&working_input::<K::Input, T>(x))?, true);
    let point = K::Shape::map(
        &point,
        &mut always(
            #[inline(always)]
            |value: T::Working| {
                let value = value.float();
                is_finite &= value.is_finite();
                value
            },
        ),
    );
    is_finite.then_some(point).ok_or(crate::Error::NonFinite)
}

/// The pair step of a kernel that only changes the inputs of the kernel in its field `$inner`.
macro_rules! pairs_as {
    ($inner:ident) => {
        #[inline(always)]
        fn is_delicate(&self, a: &Point<K>) -> bool {
            self.$inner.is_delicate(a)
        }

        #[inline(always)]
        fn pair<N: Lift<X::Item>>(&self, a: &Point<K, N>, b: &Point<K, N>) -> N {
            self.$inner.pair(a, b)
        }

        #[inline(always)]
        fn diagonal<N: Lift<X::Item>>(&self, a: &Point<K, N>) -> N {
            self.$inner.diagonal(a)
        }
    };
}
use pairs_as;

/// Gives a kernel type the operators `+` and `*`, as in `operators!([X: Input] MyKernel<X>)`.
#[macro_export]
macro_rules! operators {
    ([$($generics:tt)*] $kernel:ty) => {
        $crate::operators!(Add::add -> Sum, [$($generics)*] $kernel);
        $crate::operators!(Mul::mul -> Product, [$($generics)*] $kernel);
    };
    ($operator:ident::$method:ident -> $result:ident, [$($generics:tt)*] $kernel:ty) => {
        impl<Other, $($generics)*> ::core::ops::$operator<Other> for $kernel
        where
            Self: $crate::Kernel,
            Other: $crate::Kernel<Input = <Self as $crate::Kernel>::Input>,
        {
            type Output = $crate::kernel::$result<Self, Other>;

            fn $method(self, other: Other) -> Self::Output {
                $crate::kernel::$result(self, other)
            }
        }
    };
}
