//! Two or three inputs: products of B-splines, which need only one coefficient for each cell.

use super::arithmetic::Arithmetic;
use super::ring::Ring;
use super::shape::{Shape, Spot, each, run};
use crate::vector::item;

/// The coefficients lie in a grid whose last input varies fastest. Each word of the mean carries its own unit.
///
/// A piece of width h, between pieces of widths h₋₂, h₋₁ and h₁, h₂, has these six words after its place:
/// h/(h₋₁ + h), h/(h + h₁), h/(h₋₂ + h₋₁ + h), h₋₁/(h₋₁ + h + h₁), h/(h₋₁ + h + h₁) and h/(h + h₁ + h₂).
/// Pieces of no width make a kink or a step.
#[derive(Clone, Copy, Debug)]
pub struct Surface;

impl<const D: usize> Shape<D> for Surface {
    const PIECE_WORDS: usize = 8;
    const STRETCHES: bool = true;

    fn lengths(pieces: [usize; D]) -> [usize; 2] {
        let cells = |degree: usize| pieces.iter().fold(1, |cells: usize, n| cells.saturating_mul(n + degree));
        [cells(3), cells(2)]
    }

    /// The weight of each step from one coefficient to the next, by de Boor's recurrence. Weighing the steps and not
    /// the coefficients keeps rounding in proportion to how much the curve changes.
    #[inline(always)]
    fn basis<A: Arithmetic, N: Ring + From<A::Value>>(u: N, words: &[A::Word]) -> ([N; 3], [N; 2]) {
        let words: [A::Word; 6] = run(words, 2);
        let [before, after, far_before, lead, middle, far_after] = each(
            #[inline(always)]
            |index| N::from(A::value(item(&words, index))),
        );
        let v = N::ONE - u;
        let (back, on) = (before * v * v, after * u * u);
        (
            [far_before * v * back, on + (N::ONE - back - on) * (lead + middle * u), far_after * u * on],
            [back, on],
        )
    }

    #[inline(always)]
    fn mean<A: Arithmetic, N: Ring + From<A::Value>>(words: &[A::Word], at: &[Spot<[N; 3]>; D]) -> (N, i32) {
        // Two bits spare leave room for the steps.
        let unit = 2 + across(words, at, A::unit, largest);
        let mean = across(
            words,
            at,
            #[inline(always)]
            |word| N::from(A::in_unit(word, unit)),
            #[inline(always)]
            |[back, on, far_on], [c0, c1, c2, c3]| {
                c1 + ((c0 - c1) * back + (c2 - c1) * on + (c3 - c2) * far_on)
            },
        );
        (mean, unit)
    }

    #[inline(always)]
    fn level<N: Ring>(
        pairs: &[[i16; 2]],
        which: usize,
        at: &[Spot<[N; 2]>; D],
        read: impl Fn(i16) -> N,
    ) -> N {
        across(
            pairs,
            at,
            #[inline(always)]
            |pair| read(item(&pair, which)),
            #[inline(always)]
            |[back, on], [c0, c1, c2]| c1 + (c0 - c1) * back + (c2 - c1) * on,
        )
    }
}

#[inline(always)]
fn largest<B>(_: B, [a, b, c, d]: [i32; 4]) -> i32 {
    a.max(b).max(c.max(d))
}

/// Blends the `K` coefficients around a spot along each input in turn, starting with the last.
#[inline(always)]
fn across<W: bytemuck::Pod, B: Copy, N: Copy, const D: usize, const K: usize>(
    words: &[W],
    at: &[Spot<B>; D],
    read: impl Fn(W) -> N,
    blend: impl Fn(B, [N; K]) -> N,
) -> N {
    let [first, rows, columns] = [item(at, 0), item(at, D.wrapping_sub(2)), item(at, D - 1)];
    let (row_words, plane_rows) = (columns.pieces + K - 1, rows.pieces + K - 1);
    let plane = crate::vector::always(
        #[inline(always)]
        |plane: usize| {
            let corner = (plane * plane_rows + rows.piece) * row_words + columns.piece;
            let blended_rows = each(
                #[inline(always)]
                |row| {
                    let words: [W; K] = run(words, corner + row * row_words);
                    let values = each(
                        #[inline(always)]
                        |column| read(item(&words, column)),
                    );
                    blend(columns.basis, values)
                },
            );
            blend(rows.basis, blended_rows)
        },
    );
    // Planes go in a loop, which takes a quarter of the flash.
    if D == 2 {
        plane(0)
    } else {
        blend(first.basis, core::array::from_fn(|index| plane(first.piece + index)))
    }
}
