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
mod gibbs_per_input;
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
pub use gibbs::Gibbs;
pub use gibbs_per_input::GibbsPerInput;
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
use crate::vector::{AsInput, Input, Shape, Vector, each, inlined, input, sum};

/// The type of a kernel's parameters and inputs, such as `f32`.
pub type Scalar<K> = <<K as Kernel>::Input as Vector>::Item;
/// A kernel's input, as numbers of type `N`.
pub type Inputs<K, N> = <<K as Kernel>::Input as Vector>::With<N>;
/// The layout of what a kernel keeps about one point.
pub(crate) type ShapeOf<K> = <K as Kernel>::Shape;
/// What a kernel keeps about one point, as numbers of type `N`.
pub type Point<K, N = Scalar<K>> = <<K as Kernel>::Shape as Shape>::Of<N>;
/// Room for a [`Point`] in a [`Storage`](crate::Storage).
pub type Words<K> = <<K as Kernel>::Shape as Shape>::Words<Scalar<K>>;

/// A covariance function, split into its work for each point and its work for each pair of points.
///
/// A GP runs [`point`](Self::point) once for each reading and stores the result, so warps, fields and
/// networks cost one evaluation for each query, however many readings there are.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel",
    label = "not a kernel",
    note = "a constructor gives a `Result`, so it needs `?` or `.unwrap()` after it",
    note = "a plain number goes on the left of a kernel, as in `4.0 * kernel`"
)]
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
    fn is_delicate(&self, _a: &Point<Self>) -> bool {
        false
    }

    /// Whether moving both points the same way along this input changes nothing. A window asks before it shifts its
    /// origin, and the host asks the same question here. A kernel that is not sure says no.
    fn is_stationary_along(&self, _input: usize) -> bool {
        false
    }

    /// A variance that no input falls below, so that a GP can refuse too small a noise at once. Zero is always safe.
    ///
    /// It fails if a plain number that was joined on with `*` or `+` is not a variance, because operators cannot fail.
    fn least_variance(&self) -> Result<Scalar<Self>> {
        Ok(Number::of(0.0))
    }

    /// k(x, y). Fails outside the domain, and where a value is not finite.
    fn covariance(
        &self,
        x: &impl AsInput<Self::Input>,
        y: &impl AsInput<Self::Input>,
    ) -> Result<Scalar<Self>> {
        self.least_variance()?;
        let (a, b) = (finite_point(self, x.values())?, finite_point(self, y.values())?);
        self.pair::<Scalar<Self>>(&a, &b).finite()
    }

    /// Writes the covariances of all pairs of `inputs`. On failure `gram` is left as it was.
    #[cfg(feature = "nalgebra")]
    fn gram_into<const M: usize>(
        &self,
        inputs: &[impl AsInput<Self::Input>; M],
        gram: &mut nalgebra::SMatrix<Scalar<Self>, M, M>,
    ) -> Result {
        self.least_variance()?;
        let points = inputs.each_ref().map(|x| finite_point(self, x.values()));
        points.iter().try_for_each(|point| point.clone().map(drop))?;
        // Each entry is worked out twice, first only to check it. That spares a second matrix.
        let entries = || {
            let points = points.iter().flatten().enumerate();
            points
                .clone()
                .flat_map(move |(j, b)| points.clone().skip(j).map(move |(i, a)| (i, j, self.pair(a, b))))
        };
        entries().try_for_each(|(.., entry): (_, _, Scalar<Self>)| entry.finite().map(drop))?;
        for (i, j, entry) in entries() {
            crate::vector::put(gram.as_mut_slice(), j * M + i, entry);
            crate::vector::put(gram.as_mut_slice(), i * M + j, entry);
        }
        Ok(())
    }

    /// The covariances of all pairs of `inputs`.
    #[cfg(feature = "nalgebra")]
    fn gram<const M: usize>(
        &self,
        inputs: &[impl AsInput<Self::Input>; M],
    ) -> Result<nalgebra::SMatrix<Scalar<Self>, M, M>>
    where
        Scalar<Self>: 'static,
    {
        let mut gram = nalgebra::SMatrix::from([[Number::of(0.0); M]; M]);
        self.gram_into(inputs, &mut gram).map(|()| gram)
    }
}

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

/// A point in another number type.
#[inline(always)]
pub(crate) fn lifted<K: Kernel, N: Lift<Scalar<K>>>(point: &Point<K>) -> Point<K, N> {
    K::Shape::map(point, &mut N::lift)
}

/// An input in the numbers that the chip computes in.
#[inline(always)]
pub(crate) fn working_input<X: Input<Item = T>, T: Float>(x: &[T]) -> X::With<T::Working> {
    X::from_fn(x.len(), inlined!(|index| Lift::lift(input(&x, index))))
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
    let mut store = inlined!(|value: T::Working| {
        let value = value.float();
        is_finite &= value.is_finite();
        value
    });
    let point = K::Shape::map(&point, &mut store);
    is_finite.then_some(point).ok_or(crate::Error::NonFinite)
}

/// The pair step of a kernel that only changes the inputs of the kernel in its field `$inner`.
macro_rules! pairs_as {
    ($inner:ident) => {
        fn least_variance(&self) -> Result<X::Item> {
            self.$inner.least_variance()
        }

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
///
/// On the right they take any kernel with the same input. On the left they also take a variance, as in `4.0 * kernel`.
/// That is an `f32` even for an `f64` kernel, because with a choice of two types Rust would make every literal an `f64`.
/// [`Constant`] takes an `f64`.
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

        impl<$($generics)*> ::core::ops::$operator<$kernel> for f32
        where
            $kernel: $crate::Kernel,
        {
            type Output =
                $crate::kernel::$result<$crate::kernel::Constant<<$kernel as $crate::Kernel>::Input>, $kernel>;

            fn $method(self, kernel: $kernel) -> Self::Output {
                let variance = $crate::number::Number::of(self.into());
                $crate::kernel::$result($crate::kernel::Constant::unchecked(variance), kernel)
            }
        }
    };
}
