//! A factor in 16 bits, which serves an export's predictions where it agrees with the host.
//!
//! It takes half the flash, and a core with the DSP extension multiplies two entries at once. Its first word is a
//! float that sets the scale. Then each block of four rows has a tile for each earlier block, and a corner. A tile
//! has, for each pair of columns, the four rows' pairs of entries. The corner has the reciprocals of the four diagonals,
//! and then the six entries below them in pairs, column by column. Entries are negated, so that a solve adds.

use crate::number::{Float, Lift, Number, Working};

/// The longest row is this many units long.
const ROW: f64 = 32767.0;
/// The root of the query's variance is this many units of L⁻¹k, which leaves room for rounding to spill into.
const SOLVED: f64 = 32000.0;
/// The share of the query's variance in one unit of the sum of squares.
pub const PER_SQUARE: f64 = 1.0 / (SOLVED * SOLVED);
/// A reciprocal is short of its place by so many bits, so that it fits a word.
pub const RECIPROCAL_SHIFT: i32 = 9;

/// The number of words in a factor of this many blocks.
pub const fn len(blocks: usize) -> usize {
    1 + blocks * (4 * blocks + 3)
}

/// For the host: the [`len`] words of a factor with so many `rows`. `entry` takes a row and a column. There are none
/// if a diagonal is too small beside the longest row.
pub fn pack(rows: usize, entry: impl Fn(usize, usize) -> f64 + Copy) -> Option<impl Iterator<Item = i32>> {
    let length = |row: usize| libm::sqrt((0..=row).map(|column| entry(row, column).square()).sum());
    let unit = (0..rows).map(length).fold(0.0, f64::max) / ROW;
    let reciprocal = move |row: usize| match row < rows {
        true => libm::round(libm::ldexp(unit / entry(row, row), 48 - RECIPROCAL_SHIFT)),
        false => 0.0,
    };
    let half =
        move |(row, column)| if row < rows { libm::round(-entry(row, column) / unit) as i32 } else { 0 };
    let pair = move |[low, high]: [(usize, usize); 2]| half(low) & 0xFFFF | half(high) << 16;
    let block = move |top: usize| {
        let tiles = (0..top)
            .step_by(2)
            .flat_map(move |left| (top..top + 4).map(move |row| [(row, left), (row, left + 1)]));
        let below = [[(1, 0), (2, 0)], [(3, 0), (2, 1)], [(3, 1), (3, 2)]];
        let below = below.map(|places| places.map(|(row, column)| (top + row, top + column)));
        tiles.map(pair).chain((top..top + 4).map(move |row| reciprocal(row) as i32)).chain(below.map(pair))
    };
    let scale = (SOLVED / unit) as f32;
    let fits = scale.is_normal() && (0..rows).all(|row| reciprocal(row) < i32::MAX.into());
    fits.then(|| [scale.to_bits() as i32].into_iter().chain((0..rows).step_by(4).flat_map(block)))
}

/// k(x, x) − ‖L⁻¹k‖², for the covariances `k` of a point with this `variance`. It overwrites them.
#[inline(always)]
pub(crate) fn unexplained<T: Float>(factor: &[i32], k: &mut [T], variance: T) -> T::Working {
    let variance = T::Working::lift(variance);
    let Some((&scale, blocks)) = factor.split_first() else { return variance };
    let scale: T::Working = Lift::lift(bytemuck::try_cast(scale).unwrap_or(T::ZERO));
    let per_unit = scale / (variance + Number::of(1e-33)).sqrt();
    let squares = forward::<T>(blocks, bytemuck::must_cast_slice_mut(k), per_unit);
    variance - variance * (T::Working::scaled(squares, 0) * Number::of(PER_SQUARE))
}

/// The same bits as the portable one gives.
#[cfg(kriglet_dsp)]
#[inline(always)]
fn forward<T: Float>(factor: &[i32], words: &mut [i32], per_unit: T::Working) -> i32 {
    crate::machine::forward_halved(
        factor,
        words.as_chunks_mut().0,
        crate::deployed::converted(per_unit.float()),
    )
}

/// Gives the sum of the squares of L⁻¹k. Its entries go in pairs into the words that k has been read from.
#[cfg(not(kriglet_dsp))]
#[inline(never)]
fn forward<T: Float>(mut factor: &[i32], words: &mut [i32], per_unit: T::Working) -> i32 {
    use crate::number::{Fast, products::add_high};
    use crate::vector::{inlined, item};

    let (mut squares, per_unit): (_, T::Fast) = (0, per_unit.into());
    for number in 0..words.len() / 4 {
        let (Some(tiles), Some(&k)) = (factor.split_off(..8 * number), words.as_chunks::<4>().0.get(number))
        else {
            break;
        };
        let Some((corner, later)) = factor.split_first_chunk::<7>() else { break };
        let pairs: &mut [[i16; 2]] = bytemuck::must_cast_slice_mut(words);
        let Some((solved, [first, second, ..])) = pairs.split_at_mut_checked(2 * number) else { break };
        factor = later;

        let start = inlined!(|lane: usize| {
            (T::Fast::lift(bytemuck::try_cast(item(&k, lane)).unwrap_or(T::ZERO)) * per_unit).units(0) as i32
        });
        let mut sums = [start(0), start(1), start(2), start(3)];
        for (rows, &[left, right]) in
            bytemuck::must_cast_slice::<_, [i16; 2]>(tiles).as_chunks::<4>().0.iter().zip(&*solved)
        {
            let plus = inlined!(|row: usize| {
                let [a, b] = item(rows, row);
                item(&sums, row)
                    .wrapping_add(i32::from(a) * i32::from(left))
                    .wrapping_add(i32::from(b) * i32::from(right))
            });
            sums = [plus(0), plus(1), plus(2), plus(3)];
        }
        let below: &[i16] = bytemuck::must_cast_slice(&corner[4..]);
        let plus = inlined!(|sum: i32, v: i32, place: usize| {
            let entry = i32::from(below.get(place).copied().unwrap_or(0));
            sum.wrapping_add((v >> 16) * entry).wrapping_add(((v & 0xFFFF) * entry) >> 16)
        });
        let over = inlined!(|sum: i32, row: usize| add_high(0, sum, item(corner, row)) << RECIPROCAL_SHIFT);
        let a = over(sums[0], 0);
        let b = over(plus(sums[1], a, 0), 1);
        let c = over(plus(plus(sums[2], a, 1), b, 3), 2);
        let d = over(plus(plus(plus(sums[3], a, 2), b, 4), c, 5), 3);
        squares = add_high(add_high(add_high(add_high(squares, a, a), b, b), c, c), d, d);
        let half = inlined!(|v: i32| (v.wrapping_add(0x8000) >> 16) as i16);
        (*first, *second) = ([half(a), half(b)], [half(c), half(d)]);
    }
    squares
}
