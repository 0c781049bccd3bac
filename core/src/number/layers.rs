//! The two steps of a network's layer. They are [`Number`]'s own, unless a number type wants to see them whole.

use core::f64::consts::LOG2_E;
use core::hint::black_box;

use super::Number;

/// What [`Number::tanh`] does.
#[inline(always)]
pub fn tanh<N: Number>(x: N) -> N {
    let (sign, one) = (x.sign(), N::of(1.0));
    let decay = (sign * x * N::of(2.0 * LOG2_E)).exp2_neg();
    sign * (one - decay) / (one + decay)
}

/// What [`Number::neuron`] does. It goes by fours, so that no product waits for the one before, and the hidden lengths
/// keep it a loop.
#[inline(always)]
pub fn neuron<W: Copy, N: Number>(
    weights: &mut &[W],
    lift: impl Fn(W) -> N,
    x: &[N],
    (bias, step): (N, Option<N>),
) -> Option<N> {
    let (mut total, (fours, rest)) = (N::of(0.0), black_box(x).as_chunks());
    for &[xa, xb, xc, xd] in fours {
        let (&[a, b, c, d], later) = weights.split_first_chunk()?;
        let (a, b, c, d) = (lift(a), lift(b), lift(c), lift(d));
        let (a, b, c, d) = (a * xa, b * xb, c * xc, d * xd);
        (total, *weights) = (total + (a + b) + (c + d), later);
    }
    for &x in black_box(rest) {
        total = total + lift(*weights.split_off_first()?) * x;
    }
    Some(bias + step.map_or(total, |step| step * total))
}
