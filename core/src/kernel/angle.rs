//! The angle between two inputs of a wide network layer, which all the network kernels start from.

use crate::Result;
use crate::number::Number;
use crate::vector::{One, Shape, Vector, dot, inlined, sum_over, times};

/// A layer's input u = (√bias, weighted x), times 1/√(floor + u·u), and then that factor.
pub(super) type Direction<X> = ((One, X), One);

/// Above this cosine, 1 − cos has lost too many digits for the arcsine's steep end.
pub(super) const NEARLY_PARALLEL: f64 = 0.995;

#[inline(always)]
pub(super) fn direction<X: Vector, N: Number>(
    bias: N,
    weighted: &X::With<N>,
    floor: N,
) -> Result<Unit<X, N>> {
    let factor = normaliser((bias + dot(weighted, weighted)).finite()?, floor);
    Ok(((bias.sqrt() * factor, times::<X, N>(weighted, factor)), factor))
}

/// 1/√(floor + variance), which stays finite at zero.
#[inline(always)]
pub(super) fn normaliser<N: Number>(variance: N, floor: N) -> N {
    (floor + variance + N::of(1e-37)).sqrt().recip()
}

type Unit<X, N> = <Direction<X> as Shape>::Of<N>;

#[inline(always)]
fn cosine<X: Vector, N: Number>(((a_bias, a), _): &Unit<X, N>, ((b_bias, b), _): &Unit<X, N>) -> N {
    *a_bias * *b_bias + dot(a, b)
}

/// 2 (1 − |cos|) with no cancelling, for a cosine of this `sign`.
#[inline(always)]
fn squared_chord<X: Vector, N: Number>(
    ((a_bias, a), a_factor): &Unit<X, N>,
    ((b_bias, b), b_factor): &Unit<X, N>,
    sign: N,
    floor: N,
) -> N {
    let chord = sum_over(a.as_ref(), b.as_ref(), inlined!(|a: N, b: N| (a - sign * b).square()));
    chord + (*a_bias - sign * *b_bias).square() + floor * (a_factor.square() + b_factor.square())
}

#[inline(always)]
fn gap<N: Number>(cos: N, twice_the_gap: impl FnOnce() -> N) -> N {
    (N::of(1.0) - cos.abs()).refined(N::of(1.0 - NEARLY_PARALLEL), inlined!(|| N::of(0.5) * twice_the_gap()))
}

/// (2/π) asin of the cosine between two directions.
#[inline(always)]
pub(super) fn arcsine_between<X: Vector, N: Number>(a: &Unit<X, N>, b: &Unit<X, N>, floor: N) -> N {
    let cos = cosine::<X, N>(a, b);
    cos.arcsine_with(inlined!(|| gap(cos, inlined!(|| squared_chord::<X, N>(a, b, cos.sign(), floor)))))
}

/// A cosine, with 1 − |cos| to full relative precision. The type is public only because
/// [`Activation`](super::Activation) mentions it.
#[derive(Clone, Copy)]
pub struct Angle<N> {
    pub(super) cos: N,
    pub(super) gap: N,
}

impl<N: Number> Angle<N> {
    /// `twice_the_gap` works 2 (1 − |cos|) out without cancelling, and is called only where that is needed.
    #[inline(always)]
    pub(super) fn new(cos: N, twice_the_gap: impl FnOnce() -> N) -> Self {
        Self { cos, gap: gap(cos, twice_the_gap) }
    }

    #[inline(always)]
    pub(super) fn between<X: Vector>(a: &Unit<X, N>, b: &Unit<X, N>, floor: N) -> Self {
        let cos = cosine::<X, N>(a, b);
        Self::new(cos, inlined!(|| squared_chord::<X, N>(a, b, cos.sign(), floor)))
    }

    /// (2/π) asin of the cosine.
    #[inline(always)]
    pub(super) fn arcsine(self) -> N {
        self.cos.arcsine(self.gap)
    }

    #[inline(always)]
    pub(super) fn sin(self) -> N {
        (self.gap * (N::of(2.0) - self.gap)).sqrt()
    }
}
