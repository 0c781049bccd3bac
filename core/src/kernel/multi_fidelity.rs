//! Cheap readings that inform costly ones.

use super::{Kernel, Point};
use crate::number::{Lift, Number};
use crate::vector::{Input, One, Vector, check_index, check_length, each, input};
use crate::{Range, Result, operators};

/// ρ^(s+t) low + s t gap, for fidelity levels s and t that are 0 (low) or 1 (high).
///
/// The high-fidelity function is ρ times the low one, plus an independent gap.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct MultiFidelity<X: Input, L, G> {
    low: L,
    gap: G,
    rho: X::Item,
    along: usize,
}

impl<X: Input, L: Kernel, G: Kernel<Input = L::Input>> MultiFidelity<X, L, G> {
    /// Input `along` holds the level. `low` and `gap` see the other inputs, in order.
    pub fn new(low: L, gap: G, rho: X::Item, along: usize) -> Result<Self> {
        Range::Finite.check("rho", [rho])?;
        check_index::<X>("along", along)?;
        L::Input::LEN.map_or(Ok(()), |inputs| check_length::<X>("low", inputs + 1))?;
        Ok(Self { low, gap, rho, along })
    }

    /// For a `const` or a `static`. It trusts the values that [`new`](Self::new) would check.
    pub const fn unchecked(low: L, gap: G, rho: X::Item, along: usize) -> Self {
        Self { low, gap, rho, along }
    }
}

impl<X, L, G> Kernel for MultiFidelity<X, L, G>
where
    X: Input,
    L: Kernel<Input: Input<Item = X::Item>>,
    G: Kernel<Input = L::Input>,
{
    type Input = X;
    /// Each part's point, with its weight: ρˢ and s.
    type Shape = ((L::Shape, One), (G::Shape, One));

    fn least_variance(&self) -> Result<X::Item> {
        self.low.least_variance().and(self.gap.least_variance()).and(Ok(Number::of(0.0)))
    }

    #[inline(always)]
    fn point<N: Lift<X::Item>>(&self, x: &X::With<N>) -> Result<Point<Self, N>> {
        let level = input::<N>(x, self.along).in_domain("multi_fidelity", Range::ZeroOrOne)?;
        let others = each(x).enumerate().filter(|&(index, _)| index != self.along).map(|(_, x)| x);
        let others = L::Input::collect::<N>(others);
        let low_weight = level.if_less(N::of(0.5), || N::of(1.0), || N::lift(self.rho));
        Ok(((self.low.point(&others)?, low_weight), (self.gap.point(&others)?, level)))
    }

    fn is_delicate(&self, a: &Point<Self>) -> bool {
        self.low.is_delicate(&a.0.0) || self.gap.is_delicate(&a.1.0)
    }

    #[inline(always)]
    fn pair<N: Lift<X::Item>>(&self, (a_low, a_gap): &Point<Self, N>, (b_low, b_gap): &Point<Self, N>) -> N {
        a_low.1 * b_low.1 * self.low.pair(&a_low.0, &b_low.0)
            + a_gap.1 * b_gap.1 * self.gap.pair(&a_gap.0, &b_gap.0)
    }
}

operators!([X: Input, L, G] MultiFidelity<X, L, G>);
