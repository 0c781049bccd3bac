//! One input: each piece has polynomials of its own, in powers of the distance from its middle.

use super::arithmetic::Arithmetic;
use super::ring::Ring;
use super::shape::{Shape, Spot, run};
use crate::vector::item;

/// For each piece, the mean has four coefficients, of which the last carries their unit, and the levels have three.
#[derive(Clone, Copy, Debug)]
pub struct Curve;

impl Shape<1> for Curve {
    const PIECE_WORDS: usize = 2;
    const STRETCHES: bool = false;

    fn lengths([pieces]: [usize; 1]) -> [usize; 2] {
        [pieces.saturating_mul(4), pieces.saturating_mul(3)]
    }

    #[inline(always)]
    fn basis<A: Arithmetic, N: Ring + From<A::Value>>(position: N, _: &[A::Word]) -> ([N; 3], [N; 2]) {
        ([position, N::ZERO, N::ZERO], [position, N::ZERO])
    }

    #[inline(always)]
    fn mean<A: Arithmetic, N: Ring + From<A::Value>>(
        words: &[A::Word],
        [at]: &[Spot<[N; 3]>; 1],
    ) -> (N, i32) {
        let ([c0, c1, c2, c3], [t, ..]) = (run(words, 4 * at.piece), at.basis);
        let c = |word| N::from(A::value(word));
        (c(c0) + (c(c1) + (c(c2) + c(c3) * t) * t) * t, A::unit(c3))
    }

    #[inline(always)]
    fn level<N: Ring>(
        pairs: &[[i16; 2]],
        which: usize,
        [at]: &[Spot<[N; 2]>; 1],
        read: impl Fn(i16) -> N,
    ) -> N {
        let ([t, _], start) = (at.basis, 3 * at.piece);
        let own = pairs.get(start..start.wrapping_add(3)).unwrap_or(&[[0; 2]; 3]);
        let c = |power: usize| read(own.get(power).map_or(0, |pair| item(pair, which)));
        c(0) + (c(1) + c(2) * t) * t
    }
}
