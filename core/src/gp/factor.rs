//! The packed Cholesky factor L that serves prediction, appending and fitting.
//!
//! Rows come in blocks of four. A block holds a run of four values for each column left of its diagonal
//! tile, and then that tile's ten values column by column, with reciprocals on the diagonal. A solve so
//! reads the factor once, in order, with four sums in registers and no division. Rows past the last reading
//! are zero. The factor is stored and never its inverse, which in `f32` ruins the variance.

use crate::number::Float;

const DIAGONAL_TILE: usize = 10;

/// The number of blocks that hold this many points.
pub const fn blocks(points: usize) -> usize {
    points.div_ceil(4)
}

/// The number of pairs of points in those blocks. Points and weights are stored in pairs.
pub const fn pairs(points: usize) -> usize {
    2 * blocks(points)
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
pub(crate) fn solve<T: Float>(factor: &[T], v: &mut [T]) -> T {
    let (v, mut norm) = (v.as_chunks_mut::<4>().0, T::ZERO);
    for row in 0..v.len() {
        let (Some((tiles, &[r0, l10, l20, l30, r1, l21, l31, r2, l32, r3])), Some((solved, [target, ..]))) =
            (block(factor, row), v.split_at_mut_checked(row))
        else {
            break;
        };
        // All four products come first, so that no subtraction waits for the FPU.
        let less = |[a, b, c, d]: [T; 4], [la, lb, lc, ld]: [T; 4], v: T| {
            let [la, lb, lc, ld] = [la * v, lb * v, lc * v, ld * v];
            [a - la, b - lb, c - lc, d - ld]
        };
        let mut rest = *target;
        for (&[c0, c1, c2, c3], &[v0, v1, v2, v3]) in tiles.iter().zip(&*solved) {
            rest = less(less(less(less(rest, c0, v0), c1, v1), c2, v2), c3, v3);
        }
        let [a, b, c, d] = rest;
        let a = a * r0;
        let b = (b - l10 * a) * r1;
        let c = (c - l20 * a - l21 * b) * r2;
        let d = (d - l30 * a - l31 * b - l32 * c) * r3;
        *target = [a, b, c, d];
        norm = norm + ((a * a + b * b) + (c * c + d * d));
    }
    norm
}

/// Overwrites v with L⁻ᵀv.
pub(crate) fn solve_transposed<T: Float>(factor: &[T], v: &mut [T]) {
    let v = v.as_chunks_mut::<4>().0;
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
        let share = |[la, lb, lc, ld]: [T; 4]| {
            let [la, lb, lc, ld] = [la * a, lb * b, lc * c, ld * d];
            (la + lb, lc + ld)
        };
        for (&[c0, c1, c2, c3], [v0, v1, v2, v3]) in tiles.iter().zip(pending) {
            let [s0, s1, s2, s3] = [share(c0), share(c1), share(c2), share(c3)];
            let [s0, s1, s2, s3] = [s0.0 + s0.1, s1.0 + s1.1, s2.0 + s2.1, s3.0 + s3.1];
            (*v0, *v1, *v2, *v3) = (*v0 - s0, *v1 - s1, *v2 - s2, *v3 - s3);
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
