//! A factor as the host writes it into an export or a blob, which is the same for every chip.

use super::{CORNER, Entry, Pivot, TILE_COLUMNS, len, set_row};
use crate::number::{Float, Lift, Wide};

/// For the host: writes one row of a factor that starts as zeros. `row` ends with the diagonal, and `scratch` has
/// room for a whole number of blocks.
#[doc(hidden)]
pub fn pack_row<T: Float>(factor: &mut [T::Published], row: &[f64], scratch: &mut [T::Published]) {
    let Some((diagonal, entries)) = row.split_last() else { return };
    let variance = row.iter().map(|entry| entry * entry).sum::<f64>();
    let power = T::Published::power(T::of(variance));
    for (slot, &entry) in scratch.iter_mut().zip(entries) {
        *slot = Entry::of(T::Fast::lift(T::of(-entry)), power - T::Published::ROW);
    }
    let pivot = Pivot { diagonal: Entry::diagonal(T::of(diagonal.recip()), power), power };
    set_row::<T, _>(factor, entries.len(), scratch, |entry| entry, pivot);
}

/// For generated code: a factor of `f64`, in the entries that this chip solves with.
#[doc(hidden)]
#[allow(clippy::expect_used, reason = "it runs only at compile time")]
pub const fn for_this_chip<const LEN: usize>(mut factor: [f64; LEN]) -> [<f64 as Float>::Entry; LEN] {
    if cfg!(kriglet_no_double_fpu) {
        in_integers(&mut factor);
    }
    *bytemuck::must_cast_slice(&factor).first_chunk().expect("it has as many entries")
}

/// Puts the bits of an integer entry in place of each `f64`.
#[doc(hidden)]
#[allow(clippy::indexing_slicing, reason = "it runs only at compile time and on the host")]
pub const fn in_integers(factor: &mut [f64]) {
    /// The place of an entry, whose column is at most its row.
    const fn place(row: usize, column: usize) -> usize {
        let start = len(row / 4) + row % 4;
        if column < row & !3 { start + 4 * column } else { start + 4 * (row & !3) + TILE_COLUMNS[column % 4] }
    }
    let mut row = 0;
    while len(row / 4) < factor.len() && factor[place(row, row)] != 0.0 {
        let reciprocal = factor[place(row, row)];
        let (mut variance, mut column) = (1.0 / (reciprocal * reciprocal), 0);
        while column < row {
            let entry = factor[place(row, column)];
            (variance, column) = (variance + entry * entry, column + 1);
        }
        let power = Wide::power_of(variance);
        let unit = f64::from_bits(((1023 + 63 - power) as u64) << 52);
        while column > 0 {
            column -= 1;
            let entry = &mut factor[place(row, column)];
            *entry = f64::from_bits((*entry * unit) as i64 as u64);
        }
        // A float leaves the bits of the shift clear.
        let (mantissa, exponent) = Wide::float_parts(reciprocal);
        factor[place(row, row)] = f64::from_bits((mantissa + ((exponent + power + 63) & 63) as i64) as u64);
        let powers = &mut factor[len(row / 4) + 4 * (row & !3) + CORNER - 1];
        *powers = f64::from_bits(powers.to_bits() | (power as u16 as u64) << (16 * (row % 4)));
        row += 1;
    }
}
