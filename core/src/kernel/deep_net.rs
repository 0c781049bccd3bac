//! Deep networks of infinite width: their prior, and their neural tangent kernel.

use core::f64::consts::{FRAC_1_PI, FRAC_2_PI};
use core::marker::PhantomData;

use super::angle::{Angle, Direction, direction, normaliser};
use super::{Kernel, Point};
use crate::number::{Lift, Number};
use crate::vector::{Input, Vector, dot, each, sum};
use crate::{Range, Result, operators};

/// The covariance Σ of a wide network's output, after one step for each hidden layer.
pub type DeepNet<X, L> = WideNet<X, L, false>;
/// The neural tangent kernel Θ: what a wide network learns by gradient descent.
pub type NeuralTangent<X, L> = WideNet<X, L, true>;

/// Starts from Θ = Σ = bias + weight x·y/d. Each hidden layer, with (u, v) normal with covariance Σ, sets
/// Σ ← bias + weight E[φ(u) φ(v)] and Θ ← Σ + weight E[φ′(u) φ′(v)] Θ.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct WideNet<X: Input, L, const TANGENT: bool> {
    layers: L,
    weight: X::Item,
    bias: X::Item,
    input: PhantomData<X>,
}

impl<X: Input, L: Vector<Item: Activation>, const TANGENT: bool> WideNet<X, L, TANGENT> {
    /// Takes the hidden layers, as in `[Relu; 3]`, and two variances that must not be negative.
    pub fn new(layers: L, weight: X::Item, bias: X::Item) -> Result<Self> {
        Range::AtLeastOne.require("depth", layers.count() >= 1)?;
        Range::NonNegative.check("weight", [weight])?;
        Range::NonNegative.check("bias", [bias])?;
        Ok(Self::unchecked(layers, weight, bias))
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(layers: L, weight: X::Item, bias: X::Item) -> Self {
        Self { layers, weight, bias, input: PhantomData }
    }
}

impl<X: Input, L: Vector<Item: Activation>, const TANGENT: bool> Kernel for WideNet<X, L, TANGENT> {
    type Input = X;
    /// The first layer's direction and weighted input, then each layer's `√E[φ²]` and the next normaliser.
    type Shape = ((Direction<X>, X), (L, L));

    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Point<Self, N>> {
        let (weight, bias, floor) = (N::lift(self.weight), N::lift(self.bias), N::of(L::Item::FLOOR));
        let inputs = sum(each::<N>(x).map(|_| N::of(1.0)));
        let weighted = X::collect(each(x).map(|x: N| x * (weight / inputs).sqrt()));
        let mut variance = bias + dot(&weighted, &weighted);
        let sizes = L::collect(self.layers.as_ref().iter().map(|_| {
            let power = L::Item::power(variance);
            variance = bias + weight * power;
            power.sqrt()
        }));
        let factors =
            L::collect(each(&sizes).map(|size: N| normaliser(bias + weight * size.square(), floor)));
        Ok(((direction::<X, N>(bias, &weighted, floor)?, weighted), (sizes, factors)))
    }

    #[inline(always)]
    fn is_delicate(&self, _: &Point<Self>) -> bool {
        true
    }

    fn pair<N: Lift<X::Item>>(&self, (a, a_layers): &Point<Self, N>, (b, b_layers): &Point<Self, N>) -> N {
        let (weight, bias, floor) = (N::lift(self.weight), N::lift(self.bias), N::of(L::Item::FLOOR));
        let mut angle = Angle::between::<X>(&a.0, &b.0, floor);
        let mut factors = a.0.1 * b.0.1;
        let mut sigma = bias + dot(&a.1, &b.1);
        let mut theta = sigma;
        let (a_layers, b_layers) =
            (each(&a_layers.0).zip(each(&a_layers.1)), each(&b_layers.0).zip(each(&b_layers.1)));
        for ((a_size, a_factor), (b_size, b_factor)) in a_layers.zip(b_layers) {
            let [value, shortfall, slope]: [N; 3] = L::Item::moments(angle, a_size * b_size, factors);
            sigma = bias + weight * value;
            theta = sigma + weight * slope * theta;
            factors = a_factor * b_factor;
            angle = Angle::new(sigma * factors, || {
                floor * (a_factor.square() + b_factor.square())
                    + bias * (a_factor - b_factor).square()
                    + weight
                        * ((a_size * a_factor - b_size * b_factor).square()
                            + N::of(2.0) * factors * shortfall)
            });
        }
        if TANGENT { theta } else { sigma }
    }
}

operators!([X: Input, L, const TANGENT: bool] WideNet<X, L, TANGENT>);

/// The nonlinearity φ of a wide network: [`Relu`] or [`Erf`].
pub trait Activation {
    /// What the activation adds to a variance before it takes an angle.
    const FLOOR: f64;

    /// E[φ(u)²] for u with this variance.
    fn power<N: Number>(variance: N) -> N;

    /// E[φ(u) φ(v)], its shortfall from `sizes` = √(E[φ(u)²] E[φ(v)²]), and E[φ′(u) φ′(v)].
    fn moments<N: Number>(angle: Angle<N>, sizes: N, normalisers: N) -> [N; 3];
}

/// max(u, 0): piecewise linear functions that keep growing beyond the data.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Relu;

impl Activation for Relu {
    const FLOOR: f64 = 0.0;

    #[inline(always)]
    fn power<N: Number>(variance: N) -> N {
        N::of(0.5) * variance
    }

    #[inline(always)]
    fn moments<N: Number>(angle: Angle<N>, sizes: N, _: N) -> [N; 3] {
        let (zero, half, one) = (N::of(0.0), N::of(0.5), N::of(1.0));
        // θ/π, through the half angle so that a small θ keeps its digits.
        let half_sine = (half * angle.gap).sqrt();
        let acute = half_sine.arcsine(one - half_sine);
        let theta = angle.cos.if_less(zero, || one - acute, || acute);
        let one_minus_cos = angle.cos.if_less(zero, || one - angle.cos, || angle.gap);
        let shortfall = sizes * (one_minus_cos - (angle.sin() * N::of(FRAC_1_PI) - theta * angle.cos));
        [sizes - shortfall, shortfall, half * (one - theta)]
    }
}

/// The error function: smooth functions that level off beyond the data.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Erf;

impl Activation for Erf {
    const FLOOR: f64 = 0.5;

    #[inline(always)]
    fn power<N: Number>(variance: N) -> N {
        let inverse = (N::of(Self::FLOOR) + variance).recip();
        (variance * inverse).arcsine(N::of(Self::FLOOR) * inverse)
    }

    #[inline(always)]
    fn moments<N: Number>(angle: Angle<N>, sizes: N, normalisers: N) -> [N; 3] {
        let value = angle.arcsine();
        [value, sizes - value, N::of(FRAC_2_PI) * normalisers * angle.sin().recip()]
    }
}
