//! How a table's words make polynomials.

use super::arithmetic::Arithmetic;
use super::ring::Ring;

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
    /// The words that each piece of an input has. The first two are its place: an origin and a scale.
    const PIECE_WORDS: usize;
    /// Whether a position runs from 0 to 1 across its piece.
    const STRETCHES: bool;

    /// The words of one output's mean, and its pairs of levels, for these counts of pieces.
    fn lengths(pieces: [usize; D]) -> [usize; 2];

    /// What the cubics and the quadratics need to know of a position in a piece with these words.
    fn basis<A: Arithmetic, N: Ring + From<A::Value>>(position: N, words: &[A::Word]) -> ([N; 3], [N; 2]);

    /// The mean, and its unit.
    fn mean<A: Arithmetic, N: Ring + From<A::Value>>(words: &[A::Word], at: &[Spot<[N; 3]>; D]) -> (N, i32);

    /// The level of `std` or of `latent_std`, by its place in each pair.
    fn level<N: Ring>(pairs: &[[i16; 2]], which: usize, at: &[Spot<[N; 2]>; D], read: impl Fn(i16) -> N)
    -> N;
}

/// An array of up to six from each item's index. At `opt-level = "s"`, `from_fn` and even `[item; N]` stay loops.
#[inline(always)]
pub fn each<T: Copy, const N: usize>(mut item: impl FnMut(usize) -> T) -> [T; N] {
    const { assert!(0 < N && N <= 6) };
    let first = item(0);
    macro_rules! all {
        ($($index:literal)*) => { [first, $(if $index < N { item($index) } else { first }),*] };
    }
    match all!(1 2 3 4 5).first_chunk() {
        Some(items) => *items,
        None => [first; N],
    }
}

/// `N` words from `start` on. A table's sizes are checked when it is made, so the zeros are never read.
#[inline(always)]
pub fn run<W: bytemuck::Pod, const N: usize>(words: &[W], start: usize) -> [W; N] {
    if let Some(Ok(run)) = words.get(start..start.wrapping_add(N)).map(<[W; N]>::try_from) {
        return run;
    }
    core::hint::cold_path();
    each(|_| W::zeroed())
}
