//! The arithmetic of the factor: integers as wide as the GP's floats, or plain `f64` where a chip has that.
//!
//! No entry of a row exceeds the root of that row's variance, and no entry of L⁻¹k exceeds the root of the
//! query's. Each therefore has a *power*: the exponent of the power of two just above that root. Scaled by it,
//! integers need no ranges from the model, hold more digits than `f32`, and are faster even with an FPU.

use crate::number::{Digits, Fast, Float, Lift, Mantissa, Number, Soft, Working};
use crate::vector::always;

/// A word of the factor of a GP in `T`. Floats ignore every power and exponent.
pub trait Entry<T>: bytemuck::Pod + core::fmt::Debug + Send + Sync {
    /// A row's power, of which four fill a word.
    type Power: bytemuck::Pod + Into<i32>;

    /// Zero, for `const` storage. On the diagonal it marks a row that is not in use.
    const ZERO: Self;

    /// An entry of a row is in units of 2^(power − `ROW`).
    const ROW: i32 = 8 * size_of::<Self>() as i32 - 1;
    /// An entry of L⁻¹k is in units of 2^(power − `SOLVED`), which leaves a bit for rounding to spill into.
    const SOLVED: i32 = Self::ROW - 1;
    /// A sum of products of the two is in units of 2^(both powers − `SUM`).
    const SUM: i32 = Self::SOLVED - 1;
    /// A sum of squares of L⁻¹k is in units of 2^(twice its power − `SQUARES`).
    const SQUARES: i32 = Self::SUM - 1;
    /// Any variance below this is lost in rounding.
    const LEAST_VARIANCE: f64;

    /// The power of a row or a query with this variance.
    fn power(variance: T) -> i32;
    /// A power as it is stored.
    fn stored_power(power: i32) -> Self::Power;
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
#[inline(always)]
fn diagonal_word<M: Mantissa>((mantissa, exponent): (M, i32)) -> M {
    let shift = M::from((exponent + M::BITS - 1).clamp(0, M::BITS - 1));
    ((mantissa.plus_at_most(M::from(M::BITS / 2)) - shift) & !M::from(M::BITS - 1)) + shift
}

#[inline(always)]
fn shift_in<M: Mantissa>(diagonal: M) -> i32 {
    diagonal.into() as i32 & (M::BITS - 1)
}

impl<M: Mantissa, T: Float<Digits: Digits<Mantissa = M>>> Entry<T> for M {
    type Power = M::Quarter;

    const ZERO: Self = Mantissa::ZERO;
    const LEAST_VARIANCE: f64 = T::Digits::LEAST_VARIANCE;

    #[inline(always)]
    fn power(variance: T) -> i32 {
        T::Digits::power(From::from(variance))
    }

    #[inline(always)]
    fn stored_power(power: i32) -> M::Quarter {
        M::quarter(power)
    }

    #[inline(always)]
    fn of<N: Fast<T>>(value: N, exponent: i32) -> Self {
        M::truncated(value.units(exponent))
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
        let (mantissa, exponent) = Soft::<T::Digits>::lift(reciprocal.abs()).parts();
        if mantissa == Mantissa::ZERO { mantissa } else { diagonal_word((mantissa, exponent + power)) }
    }

    #[inline(always)]
    fn reciprocal<N: Working<T>>(self, power: i32) -> N {
        N::scaled(self & !M::ONE, shift_in(self) - (M::BITS - 1) - power)
    }

    #[inline(always)]
    fn plus(self, a: Self, b: Self) -> Self {
        T::Digits::add_high_roughly(self, a, b)
    }

    #[cfg(kriglet_dsp)]
    #[inline(always)]
    fn tuned_forward(factor: &[Self], v: &mut [[Self; 4]], power: i32) -> Option<Self> {
        use bytemuck::{try_cast_slice, try_cast_slice_mut};
        let unit = (M::BITS == 32).then(|| f32::scaled(1, <Self as Entry<T>>::SUM - power))?;
        Some(crate::machine::forward(try_cast_slice(factor).ok()?, try_cast_slice_mut(v).ok()?, unit).into())
    }

    #[inline(always)]
    fn over(self, diagonal: Self) -> Self {
        T::Digits::add_high(Mantissa::ZERO, self << shift_in(diagonal), diagonal) << 2
    }

    #[inline(always)]
    fn in_row(self) -> Self {
        (self << 1).negated()
    }

    fn absorb(&mut self, carry: Self) -> [Self; 2] {
        let (row, add_high, high) = (M::BITS - 1, T::Digits::add_high, T::Digits::high);
        let reciprocal: Soft<T::Digits> = Entry::<T>::reciprocal(*self, 0);
        let tangent = Soft::new(carry.negated(), -row) * reciprocal;
        let cosine = (Soft::of(1.0) + tangent.square()).sqrt().recip();
        *self = diagonal_word((reciprocal * cosine).parts());
        let [cos, sin] = [cosine.in_units(-row), (tangent * cosine).in_units(-row)];
        // Any departure of cos² + sin² from 1 would pile up in the rows below, so take it out.
        let lacking = ((M::ONE << (row - 1)) - add_high(add_high(Mantissa::ZERO, cos, cos), sin, sin)) << 1;
        [cos.plus_at_most(high(cos, lacking)), sin.plus_at_most(high(sin, lacking)).max(M::MAX.negated())]
    }

    #[inline(always)]
    fn rotate(&mut self, carry: &mut Self, [cos, sin]: [Self; 2]) {
        let add_high = T::Digits::add_high;
        let turned = always(
            #[inline(always)]
            |a, [b, sin]: [M; 2]| add_high(add_high(Mantissa::ZERO, cos, a), sin, b) << 1,
        );
        (*self, *carry) = (turned(*self, [*carry, sin]), turned(*carry, [*self, sin.negated()]));
    }
}

impl<T: Float + From<f64>> Entry<T> for f64 {
    type Power = i16;

    const ZERO: Self = 0.0;
    const LEAST_VARIANCE: f64 = 1e-300;

    #[inline(always)]
    fn power(_: T) -> i32 {
        0
    }

    #[inline(always)]
    fn stored_power(_: i32) -> i16 {
        0
    }

    #[inline(always)]
    fn of<N: Fast<T>>(value: N, _: i32) -> Self {
        value.float().into()
    }

    #[inline(always)]
    fn value<N: Working<T>>(self, _: i32) -> N {
        N::lift(self.into())
    }

    #[inline(always)]
    fn unit<N: Working<T>>(_: i32) -> N {
        N::of(1.0)
    }

    #[inline(always)]
    fn diagonal(reciprocal: T, _: i32) -> Self {
        reciprocal.into()
    }

    #[inline(always)]
    fn reciprocal<N: Working<T>>(self, _: i32) -> N {
        N::lift(self.into())
    }

    #[inline]
    fn plus(self, a: Self, b: Self) -> Self {
        let lift = |value: f64| T::Fast::lift(value.into());
        (lift(self) + lift(a) * lift(b)).float().into()
    }

    #[inline]
    fn over(self, diagonal: Self) -> Self {
        (T::Working::lift(self.into()) * Lift::lift(diagonal.into())).float().into()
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
