//! How correlation falls with distance: the bases of [`Radial`](super::Radial) and [`Gibbs`](super::Gibbs).

use core::f64::consts::{LN_2, LOG2_E};

use crate::number::Number;
use crate::vector::inlined;

/// A correlation as a function of r, the distance in length-scales, that is valid in every dimension.
pub trait Base {
    /// The factor from r to the argument s of [`at`](Self::at). Points are stored with it applied.
    const SCALE: f64;

    /// The correlation at s, given s² and a way to get s itself.
    fn at<N: Number>(squared: N, distance: impl FnOnce() -> N) -> N;

    /// The same, from s² alone.
    #[inline(always)]
    fn at_squared<N: Number>(squared: N) -> N {
        Self::at(squared, inlined!(|| squared.sqrt()))
    }
}

/// exp(−r²/2).
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Rbf;

impl Base for Rbf {
    /// √(log₂(e)/2).
    const SCALE: f64 = 0.849_321_800_288_019_1;

    #[inline(always)]
    fn at<N: Number>(squared: N, _: impl FnOnce() -> N) -> N {
        squared.exp2_neg()
    }
}

/// exp(−r).
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Matern12;

impl Base for Matern12 {
    const SCALE: f64 = LOG2_E;

    #[inline(always)]
    fn at<N: Number>(_: N, distance: impl FnOnce() -> N) -> N {
        distance().exp2_neg()
    }
}

/// (1 + √3 r) exp(−√3 r).
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Matern32;

impl Base for Matern32 {
    const SCALE: f64 = 1.732_050_807_568_877_2 * LOG2_E;

    #[inline(always)]
    fn at<N: Number>(_: N, distance: impl FnOnce() -> N) -> N {
        let s = distance();
        (N::of(1.0) + s * N::of(LN_2)) * s.exp2_neg()
    }
}

/// (1 + √5 r + 5r²/3) exp(−√5 r).
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Matern52;

impl Base for Matern52 {
    const SCALE: f64 = 2.236_067_977_499_79 * LOG2_E;

    #[inline(always)]
    fn at<N: Number>(_: N, distance: impl FnOnce() -> N) -> N {
        let s = distance();
        (N::of(1.0) + s * (N::of(LN_2) + s * N::of(LN_2 * LN_2 / 3.0))) * s.exp2_neg()
    }
}
