//! Fields made of pieces along one input.

use super::Field;
use crate::number::Lift;
use crate::vector::{Input, check_index, input};
use crate::{Range, Result};

/// Constant between edges, along one input. An edge belongs to the piece above it.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Steps<E, V> {
    edges: E,
    values: V,
    along: usize,
}

impl<E: Input, V: Input<Item = E::Item>> Steps<E, V> {
    /// Takes increasing edges, and one positive value more than there are edges.
    pub fn new(edges: E, values: V, along: usize) -> Result<Self> {
        Range::Increasing.check("edges", &edges)?;
        Range::Positive.check("values", &values)?;
        Range::MatchingLength.require("values", values.count() == edges.count() + 1)?;
        Ok(Self { edges, values, along })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(edges: E, values: V, along: usize) -> Self {
        Self { edges, values, along }
    }
}

impl<X: Input, E: Input<Item = X::Item>, V: Input<Item = X::Item>> Field<X> for Steps<E, V> {
    #[inline(always)]
    fn at<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<N> {
        let (x, mut values) = (input::<N>(x, self.along), self.values.lifted::<N>());
        let first = values.next().unwrap_or(N::of(f64::NAN));
        Ok(self
            .edges
            .lifted()
            .zip(values)
            .fold(first, |below, (edge, above)| x.if_less(edge, || below, || above)))
    }

    fn is_constant_along(&self, input: usize) -> bool {
        input != self.along
    }

    fn check(&self, _: &'static str, _: Range) -> Result {
        check_index::<X>("along", self.along)
    }
}

/// Passes through a value at each knot along one input. Its logarithm is linear between the knots, and
/// it is flat beyond them.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Knots<V> {
    at: V,
    values: V,
    along: usize,
}

impl<V: Input> Knots<V> {
    /// Takes increasing knots, with a positive value for each.
    pub fn new(at: V, values: V, along: usize) -> Result<Self> {
        Range::Increasing.check("at", &at)?;
        Range::Positive.check("values", &values)?;
        Range::MatchingLength.require("values", values.count() == at.count() && at.count() > 0)?;
        Ok(Self { at, values, along })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(at: V, values: V, along: usize) -> Self {
        Self { at, values, along }
    }
}

impl<X: Input, V: Input<Item = X::Item>> Field<X> for Knots<V> {
    #[inline]
    fn at<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<N> {
        let x = input::<N>(x, self.along);
        let knots = || self.at.lifted::<N>().zip(self.values.lifted::<N>());
        let segments = knots().zip(knots().skip(1)).map(|((from, low), (to, high))| [from, to, low, high]);
        // Choosing the segment first leaves one logarithm to take, however many knots there are.
        let pick = |[from, to, low, high]: [N; 4], [start, end, first, last]: [N; 4]| {
            let either = |below: N, above: N| x.if_less(start, || below, || above);
            [either(from, start), either(to, end), either(low, first), either(high, last)]
        };
        Ok(match segments.reduce(pick) {
            Some([from, to, low, high]) => {
                let share = (x.clip(from, to) - from) / (to - from);
                low * (share * (high / low).log2()).exp2()
            }
            None => N::lift(input(&self.values, 0)),
        })
    }

    fn is_constant_along(&self, input: usize) -> bool {
        input != self.along
    }

    fn check(&self, _: &'static str, _: Range) -> Result {
        check_index::<X>("along", self.along)
    }
}
