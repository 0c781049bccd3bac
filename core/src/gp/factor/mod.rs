//! The packed Cholesky factor L that serves prediction, learning and forgetting.
//!
//! Rows come in blocks of four. A block holds a run of four [entries](Entry) for each column left of its diagonal
//! tile, then that tile's ten words column by column, then a word with each row's power. A solve so
//! reads the factor once, in order, with four sums in registers and no division. The factor is stored and never
//! its inverse, which in 32 bits ruins the variance.

mod entry;
#[doc(hidden)]
pub mod halved;
mod published;
mod removal;
mod solve;

pub use entry::Entry;
pub use published::{for_this_chip, in_integers, pack_row};
pub(crate) use removal::Removal;
pub(crate) use solve::{Solution, solve, solve_transposed, unexplained};

use crate::number::{Float, Working};
use crate::vector::item;

/// A diagonal tile, and the word of powers.
const CORNER: usize = 11;

/// The number of blocks that hold this many points.
pub const fn blocks(points: usize) -> usize {
    points.div_ceil(4)
}

/// The number of words in a factor of this many blocks.
pub const fn len(blocks: usize) -> usize {
    blocks * (8 * blocks + CORNER - 8)
}

/// Where a block's column starts in its diagonal tile, less the rows above the diagonal.
const TILE_COLUMNS: [usize; 4] = [0, 3, 5, 6];

/// A block's four-by-four tiles left of the diagonal, and its corner.
type Block<'a, E> = (&'a [[[E; 4]; 4]], &'a [E; CORNER]);

#[inline(always)]
fn block<E>(factor: &[E], block: usize) -> Option<Block<'_, E>> {
    let (tiles, corner) = factor.get(len(block)..)?.get(..16 * block + CORNER)?.split_last_chunk()?;
    Some((tiles.as_chunks().0.as_chunks().0, corner))
}

#[inline(always)]
fn powers<T, E: Entry<T>>(corner: &[E; CORNER]) -> [i32; 4] {
    let [a, b, c, d]: [E::Power; 4] = *bytemuck::must_cast_ref(&corner[CORNER - 1]);
    [a.into(), b.into(), c.into(), d.into()]
}

/// What a row has besides its entries.
#[derive(Clone, Copy)]
pub(crate) struct Pivot<E> {
    pub diagonal: E,
    pub power: i32,
}

/// Shows `visit` each entry of a row with its place in `others`, which is at least as long as the row's block.
/// Gives the row's diagonal word and its power.
#[inline(always)]
fn walk<'a, T, E: Entry<T>>(
    factor: &'a mut [E],
    row: usize,
    others: &mut [E],
    visit: impl Fn(&mut E, &mut E),
) -> Option<(&'a mut E, &'a mut E::Power)> {
    let (number, lane) = (row / 4, row % 4);
    let (tiles, rest) = factor.get_mut(len(number)..)?.split_at_mut_checked(16 * number)?;
    let ((corner, powers), (left, near)) = (
        rest.first_chunk_mut::<CORNER>()?.split_at_mut(CORNER - 1),
        others.split_at_mut_checked(4 * number)?,
    );
    let tiles = tiles.as_chunks_mut::<4>().0.as_chunks_mut::<4>().0;
    for ([c0, c1, c2, c3], [o0, o1, o2, o3]) in tiles.iter_mut().zip(left.as_chunks_mut::<4>().0) {
        visit(c0.get_mut(lane)?, o0);
        visit(c1.get_mut(lane)?, o1);
        visit(c2.get_mut(lane)?, o2);
        visit(c3.get_mut(lane)?, o3);
    }
    for (start, other) in TILE_COLUMNS.iter().zip(near).take(lane) {
        visit(corner.get_mut(start + lane)?, other);
    }
    Some((
        corner.get_mut(item(&TILE_COLUMNS, lane) + lane)?,
        bytemuck::must_cast_slice_mut(powers).get_mut(lane)?,
    ))
}

/// Writes a row. `convert` makes each of its entries from one of `values`.
#[inline(always)]
pub(crate) fn set_row<T, E: Entry<T>>(
    factor: &mut [E],
    row: usize,
    values: &mut [E],
    convert: impl Fn(E) -> E,
    pivot: Pivot<E>,
) {
    if let Some((diagonal, power)) =
        walk::<T, E>(factor, row, values, |entry, value| *entry = convert(*value))
    {
        (*diagonal, *power) = (pivot.diagonal, E::stored_power(pivot.power));
    }
}

/// Takes the rows from number `rows` to the end of its block out of use. Their other entries then count for nothing,
/// unless they are floats that are not finite, so a block of those is zeroed whole before its first use.
pub(crate) fn truncate<T: Float>(factor: &mut [T::Entry], rows: usize) {
    let number = rows / 4;
    let Some(block) = factor.get_mut(len(number)..len(number + 1)) else { return };
    if rows.is_multiple_of(4) && size_of::<T>() > size_of::<i32>() && T::Working::IS_FLOAT {
        block.fill(Entry::ZERO);
    }
    if let Some(corner) = block.last_chunk_mut::<CORNER>() {
        for (lane, column) in (rows % 4..4).map(|lane| (lane, item(&TILE_COLUMNS, lane))) {
            corner.get_mut(column + lane).into_iter().for_each(|word| *word = Entry::ZERO);
            bytemuck::must_cast_slice_mut(&mut corner[CORNER - 1..])
                .get_mut(lane)
                .into_iter()
                .for_each(|power| *power = T::Entry::stored_power(0));
        }
    }
}

/// The reciprocals of the diagonal, which are zero in the rows that are out of use.
pub(crate) fn reciprocal_diagonal<T: Float>(factor: &[T::Entry]) -> impl Iterator<Item = T::Working> {
    (0..).map_while(|row: usize| {
        let (corner, lane) = (block(factor, row / 4)?.1, row % 4);
        Some(corner.get(item(&TILE_COLUMNS, lane) + lane)?.reciprocal(item(&powers::<T, _>(corner), lane)))
    })
}

/// The pivot of a new row, whose diagonal has this reciprocal.
#[inline(always)]
pub(crate) fn pivot<T: Float>(reciprocal: T::Working, power: i32) -> Pivot<T::Entry> {
    Pivot { diagonal: Entry::diagonal(reciprocal.float(), power), power }
}
