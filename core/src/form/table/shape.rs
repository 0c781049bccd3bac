//! How a table's words make polynomials.

use super::arithmetic::Arithmetic;
use super::ring::Ring;
use crate::vector::unrolled;

/// Where a query falls along one input.
#[derive(Clone, Copy)]
pub struct Spot<B> {
    /// The piece that it is in.
    pub piece: usize,
    /// How many pieces that input has.
    pub pieces: usize,
    /// What the piece's polynomials need to know of its position.
    pub basis: B,
}

/// A cubic for the mean and a quadratic for each level, in each of `D` inputs.
pub trait Shape<const D: usize>: Copy + 'static {
    /// The words that each piece of an input has. The first two are its [`Place`](super::arithmetic::Place).
    const PIECE_WORDS: usize;
    /// Whether a position runs from 0 to 1 across its piece.
    const STRETCHES: bool;

    /// The words of one output's mean, and its pairs of levels, for these counts of pieces.
    fn lengths(pieces: [usize; D]) -> [usize; 2];

    /// What the cubics and the quadratics need to know of a position in a piece with these words.
    fn basis<A: Arithmetic, N: Ring + From<A::Value>>(position: N, words: &[A::Word]) -> ([N; 3], [N; 2]);

    /// The mean, and its unit.
    fn mean<A: Arithmetic, N: Ring + From<A::Value>>(words: &[A::Word], at: &[Spot<[N; 3]>; D]) -> (N, i32);

    /// The level that `read` picks from each pair.
    fn level<N: Ring>(pairs: &[[i16; 2]], at: &[Spot<[N; 2]>; D], read: impl Fn([i16; 2]) -> N) -> N;
}

/// An array from each item's index, as straight code at any `opt-level`.
#[inline(always)]
pub fn each<T: Copy, const N: usize>(mut item: impl FnMut(usize) -> T) -> [T; N] {
    let mut items = [item(0); N];
    unrolled(
        N,
        #[inline(always)]
        |index| {
            if let (1.., Some(slot)) = (index, items.get_mut(index)) {
                *slot = item(index);
            }
        },
    );
    items
}

/// `N` words from `start` on. A table's sizes are checked when it is made, so the zeros are never read.
#[inline(always)]
pub fn run<W: bytemuck::Pod, const N: usize>(words: &[W], start: usize) -> [W; N] {
    match words.get(start..).and_then(<[W]>::first_chunk) {
        Some(run) => *run,
        None => [W::zeroed(); N],
    }
}
