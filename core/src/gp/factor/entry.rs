//! The arithmetic of the factor: 32-bit integers beside `f32`, and plain `f64` beside `f64`.
//!
//! No entry of a row exceeds the root of that row's variance, and no entry of L⁻¹k exceeds the root of the
//! query's. Each therefore has a *power*: the exponent of the power of two just above that root. Scaled by it,
//! integers need no ranges from the model, hold more digits than `f32`, and are faster even with an FPU.

use crate::number::wide::{add_high, add_high_roughly, high};
use crate::number::{Fast, Number, Soft, Working};

/// An entry of a row is in units of 2^(power − `ROW`).
pub(super) const ROW: i32 = 31;
/// An entry of L⁻¹k is in units of 2^(power − `SOLVED`), which leaves a bit for rounding to spill into.
pub(super) const SOLVED: i32 = 30;
/// A sum of products of the two is in units of 2^(both powers − `SUM`).
pub(super) const SUM: i32 = ROW + SOLVED - 32;
/// A sum of squares of L⁻¹k is in units of 2^(twice its power − `SQUARES`).
pub(super) const SQUARES: i32 = 2 * SOLVED - 32;

/// With this, every unit above is a normal `f32`.
const LEAST_POWER: i32 = -48;

/// A word of the factor of a GP in `T`. Floats ignore every power and exponent.
pub trait Entry<T>: bytemuck::Pod + core::fmt::Debug + Send + Sync {
    /// Zero, for `const` storage. On the diagonal it marks a row that is not in use.
    const ZERO: Self;

    /// Any variance below this is lost in rounding.
    const LEAST_VARIANCE: f64;

    /// The power of a row or a query with this variance.
    fn power(variance: T) -> i32;
    /// A value in units of 2^`exponent`. One that is too large saturates.
    fn of<N: Fast<T>>(value: N, exponent: i32) -> Self;
    /// The value of so many units of 2^`exponent`.
    fn value<N: Working<T>>(self, exponent: i32) -> N;
    /// 2^`exponent`.
    fn unit<N: Working<T>>(exponent: i32) -> N;
    /// The diagonal word of a row, from the reciprocal of its diagonal.
    fn diagonal(reciprocal: T, power: i32) -> Self;
    /// That reciprocal again.
    fn reciprocal<N: Working<T>>(self, power: i32) -> N;

    /// self + a·b.
    fn plus(self, a: Self, b: Self) -> Self;
    /// The forward solve, where the chip has a routine of its own for it.
    #[inline(always)]
    fn tuned_forward(_factor: &[Self], _v: &mut [[Self; 4]], _power: i32) -> Option<Self> {
        None
    }
    /// What a sum comes to in L⁻¹k, in a row with this diagonal word.
    fn over(self, diagonal: Self) -> Self;
    /// An entry of L⁻¹k as an entry of a row with the same power. Those are stored negated, so that a solve adds.
    fn in_row(self) -> Self;
    /// Rotates `carry` into a diagonal word, and gives the cosine and the sine, in units of 2^−`ROW`.
    fn absorb(&mut self, carry: Self) -> [Self; 2];
    /// Applies that rotation to an entry of a later row, and to that row's carry.
    fn rotate(&mut self, carry: &mut Self, turn: [Self; 2]);
}

/// The low bits of a diagonal word are a shift. The whole word is the mantissa of the reciprocal.
const SHIFT: i32 = 31;

#[inline(always)]
fn diagonal_word((mantissa, exponent): (i32, i32)) -> i32 {
    let shift = (exponent + 31).clamp(0, SHIFT);
    ((mantissa.saturating_add(16) - shift) & !SHIFT) + shift
}

impl<T: Copy + From<f32> + Into<f32>> Entry<T> for i32 {
    const ZERO: Self = 0;
    const LEAST_VARIANCE: f64 = 1e-33;

    #[inline(always)]
    fn power(variance: T) -> i32 {
        // About 3% more, so that rounding cannot take a row's length to 1.
        ((((variance.into().abs().to_bits() + (1 << 18)) >> 23) as i32 - 125) >> 1).max(LEAST_POWER)
    }

    #[inline(always)]
    fn of<N: Fast<T>>(value: N, exponent: i32) -> Self {
        value.units(exponent)
    }

    #[inline(always)]
    fn value<N: Working<T>>(self, exponent: i32) -> N {
        N::scaled(self, exponent)
    }

    #[inline(always)]
    fn unit<N: Working<T>>(exponent: i32) -> N {
        N::scaled(1, exponent)
    }

    #[inline(always)]
    fn diagonal(reciprocal: T, power: i32) -> Self {
        let (mantissa, exponent) = Soft::unpack(reciprocal.into().abs()).parts();
        if mantissa == 0 { 0 } else { diagonal_word((mantissa, exponent + power)) }
    }

    #[inline(always)]
    fn reciprocal<N: Working<T>>(self, power: i32) -> N {
        N::scaled(self & !1, (self & SHIFT) - 31 - power)
    }

    #[inline(always)]
    fn plus(self, a: Self, b: Self) -> Self {
        add_high_roughly(self, a, b)
    }

    #[cfg(kriglet_dsp)]
    #[inline(always)]
    fn tuned_forward(factor: &[Self], v: &mut [[Self; 4]], power: i32) -> Option<Self> {
        Some(crate::machine::forward(factor, v, <f32 as Working<f32>>::scaled(1, SUM - power)))
    }

    #[inline(always)]
    fn over(self, diagonal: Self) -> Self {
        add_high(0, self << (diagonal & SHIFT), diagonal) << 2
    }

    #[inline(always)]
    fn in_row(self) -> Self {
        self.wrapping_mul(-2)
    }

    fn absorb(&mut self, carry: Self) -> [Self; 2] {
        let reciprocal: Soft = Entry::<T>::reciprocal(*self, 0);
        let tangent = Soft::new(carry.wrapping_neg(), -ROW) * reciprocal;
        let cosine = (Soft::of(1.0) + tangent.square()).sqrt().recip();
        *self = diagonal_word((reciprocal * cosine).parts());
        let [cos, sin] = [cosine.in_units(-ROW), (tangent * cosine).in_units(-ROW)];
        // Any departure of cos² + sin² from 1 would pile up in the rows below, so take it out.
        let lacking = ((1 << 30) - add_high(add_high(0, cos, cos), sin, sin)) << 1;
        [cos.saturating_add(high(cos, lacking)), sin.saturating_add(high(sin, lacking)).max(-i32::MAX)]
    }

    #[inline(always)]
    fn rotate(&mut self, carry: &mut Self, [cos, sin]: [Self; 2]) {
        let turned = |a, b, sin| add_high(add_high(0, cos, a), sin, b) << 1;
        (*self, *carry) = (turned(*self, *carry, sin), turned(*carry, *self, -sin));
    }
}

impl Entry<f64> for f64 {
    const ZERO: Self = 0.0;
    const LEAST_VARIANCE: f64 = 1e-300;

    #[inline(always)]
    fn power(_: f64) -> i32 {
        0
    }

    #[inline(always)]
    fn of<N: Fast<f64>>(value: N, _: i32) -> Self {
        value.float()
    }

    #[inline(always)]
    fn value<N: Working<f64>>(self, _: i32) -> N {
        N::lift(self)
    }

    #[inline(always)]
    fn unit<N: Working<f64>>(_: i32) -> N {
        N::of(1.0)
    }

    #[inline(always)]
    fn diagonal(reciprocal: f64, _: i32) -> Self {
        reciprocal
    }

    #[inline(always)]
    fn reciprocal<N: Working<f64>>(self, _: i32) -> N {
        N::lift(self)
    }

    #[inline(always)]
    fn plus(self, a: Self, b: Self) -> Self {
        self + a * b
    }

    #[inline(always)]
    fn over(self, diagonal: Self) -> Self {
        self * diagonal
    }

    #[inline(always)]
    fn in_row(self) -> Self {
        -self
    }

    fn absorb(&mut self, carry: Self) -> [Self; 2] {
        let tangent = -carry * *self;
        let cosine = Number::sqrt(1.0 + tangent * tangent).recip();
        *self *= cosine;
        [cosine, tangent * cosine]
    }

    #[inline(always)]
    fn rotate(&mut self, carry: &mut Self, [cos, sin]: [Self; 2]) {
        (*self, *carry) = (cos * *self + sin * *carry, cos * *carry - sin * *self);
    }
}
