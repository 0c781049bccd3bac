//! The packed Cholesky factor L that serves prediction, appending and fitting.
//!
//! Rows come in blocks of four. A block holds a run of four values for each column left of its diagonal
//! tile, and then that tile's ten values column by column, with reciprocals on the diagonal. A solve so
//! reads the factor once, in order, with four sums in registers and no division. Rows past the last reading
//! are zero. The factor is stored and never its inverse, which in `f32` ruins the variance.

use crate::number::{Float, Lanes, Lift};

const DIAGONAL_TILE: usize = 10;

/// The number of blocks that hold this many points.
pub const fn blocks(points: usize) -> usize {
    points.div_ceil(4)
}

/// The number of values in a factor of this many blocks.
pub const fn len(blocks: usize) -> usize {
    2 * blocks * (4 * blocks + 1)
}

/// Where the entry at `row` and `column` ≤ `row` is kept.
pub const fn index(row: usize, column: usize) -> usize {
    let (block, lane) = (row / 4, row % 4);
    match column.checked_sub(4 * block) {
        None => len(block) + 4 * column + lane,
        Some(within) => len(block) + 16 * block + within * (7 - within) / 2 + lane,
    }
}

/// A block's four-by-four tiles left of the diagonal, and its diagonal tile.
type Block<'a, T> = (&'a [[[T; 4]; 4]], &'a [T; DIAGONAL_TILE]);

#[inline(always)]
fn block<T>(factor: &[T], block: usize) -> Option<Block<'_, T>> {
    let (tiles, rest) = factor.get(len(block)..)?.split_at_checked(16 * block)?;
    Some((tiles.as_chunks().0.as_chunks().0, rest.first_chunk()?))
}

/// Overwrites v with L⁻¹v, and returns its squared norm.
#[inline(never)]
pub(crate) fn solve<T: Float>(factor: &[T], v: &mut [[T; 4]]) -> T {
    let mut norm = T::ZERO;
    for row in 0..v.len() {
        let (Some((tiles, &[r0, l10, l20, l30, r1, l21, l31, r2, l32, r3])), Some((solved, [target, ..]))) =
            (block(factor, row), v.split_at_mut_checked(row))
        else {
            break;
        };
        let mut rest = Lanes(*target);
        for (&[c0, c1, c2, c3], &[v0, v1, v2, v3]) in tiles.iter().zip(&*solved) {
            rest = rest - Lanes(c0) * Lanes::lift(v0) - Lanes(c1) * Lanes::lift(v1);
            rest = rest - Lanes(c2) * Lanes::lift(v2) - Lanes(c3) * Lanes::lift(v3);
        }
        let [a, b, c, d] = rest.0;
        let a = a * r0;
        let b = (b - l10 * a) * r1;
        let c = (c - l20 * a - l21 * b) * r2;
        let d = (d - l30 * a - l31 * b - l32 * c) * r3;
        *target = [a, b, c, d];
        norm = norm + (Lanes(*target) * Lanes(*target)).total();
    }
    norm
}

/// Overwrites v with L⁻ᵀv.
pub(crate) fn solve_transposed<T: Float>(factor: &[T], v: &mut [[T; 4]]) {
    for row in (0..v.len()).rev() {
        let (Some((tiles, &[r0, l10, l20, l30, r1, l21, l31, r2, l32, r3])), Some((pending, [target, ..]))) =
            (block(factor, row), v.split_at_mut_checked(row))
        else {
            break;
        };
        let [a, b, c, d] = *target;
        let d = d * r3;
        let c = (c - l32 * d) * r2;
        let b = (b - l21 * c - l31 * d) * r1;
        let a = (a - l10 * b - l20 * c - l30 * d) * r0;
        *target = [a, b, c, d];
        let share = |column: [T; 4]| (Lanes(column) * Lanes([a, b, c, d])).total();
        for (&[c0, c1, c2, c3], pending) in tiles.iter().zip(pending) {
            *pending = (Lanes(*pending) - Lanes([share(c0), share(c1), share(c2), share(c3)])).0;
        }
    }
}

/// Writes a row: its entries left of the diagonal, then the reciprocal of the diagonal.
pub(crate) fn set_row<T: Float>(
    factor: &mut [T],
    row: usize,
    entries: impl Iterator<Item = T>,
    reciprocal: T,
) {
    let mut set = |column, value| {
        if let Some(slot) = factor.get_mut(index(row, column)) {
            *slot = value;
        }
    };
    (0..row).zip(entries).for_each(|(column, value)| set(column, value));
    set(row, reciprocal);
}

/// The reciprocals of the first `rows` diagonal entries.
pub(crate) fn reciprocal_diagonal<T: Float>(factor: &[T], rows: usize) -> impl Iterator<Item = T> {
    (0..rows).filter_map(|row| factor.get(index(row, row)).copied())
}
