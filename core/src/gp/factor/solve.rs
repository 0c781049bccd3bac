//! The two triangular solves.

use super::entry::{ROW, SOLVED, SQUARES, SUM};
use super::{Entry, block, powers};
use crate::number::{Fast, Float, Lift, Number, Working};
use crate::vector::{Vector, always, item};

/// L⁻¹k, in the memory that k was in.
pub struct Solution<'a, T: Float> {
    pub(crate) entries: &'a mut [T::Entry],
    pub(crate) power: i32,
}

impl<'a, T: Float> Solution<'a, T> {
    /// Its dot product with each column of `rows`.
    #[inline(always)]
    pub(crate) fn dot<const COLUMNS: usize>(&self, rows: &[[T; COLUMNS]]) -> [T::Working; COLUMNS] {
        let mut totals = [T::Fast::NO_TOTAL; COLUMNS];
        let mut add = always(
            #[inline(always)]
            |entry: T::Fast, row: &[T; COLUMNS]| {
                for (total, &value) in totals.iter_mut().zip(row) {
                    Fast::add_product(total, entry, Lift::lift(value));
                }
            },
        );
        // An FPU takes four at a time, so that it never waits.
        let (fours, rest) = if T::Working::IS_FLOAT { rows.as_chunks::<4>() } else { (&[][..], rows) };
        for (entries, rows) in self.entries.as_chunks::<4>().0.iter().zip(fours) {
            let [a, b, c, d] = entries;
            let [a, b, c, d] = [a.value(0), b.value(0), c.value(0), d.value(0)];
            add(a, &rows[0]);
            add(b, &rows[1]);
            add(c, &rows[2]);
            add(d, &rows[3]);
        }
        for (entry, row) in self.entries.get(4 * fours.len()..).unwrap_or_default().iter().zip(rest) {
            add(entry.value(0), row);
        }
        let unit: T::Working = T::Entry::unit(self.power - SOLVED);
        <[T; COLUMNS]>::from_fn(
            COLUMNS,
            #[inline(always)]
            |column| unit * T::Fast::total(item(&totals, column % COLUMNS)).into(),
        )
    }

    /// Its entries as numbers.
    #[inline(always)]
    pub(crate) fn values(&self) -> impl Iterator<Item = T::Working> {
        self.entries.iter().map(|entry| entry.value(self.power - SOLVED))
    }

    /// The same, in place.
    pub(crate) fn into_floats(self) -> &'a mut [T] {
        for entry in &mut *self.entries {
            *entry = bytemuck::must_cast::<T, _>(entry.value::<T::Working>(self.power - SOLVED).float());
        }
        bytemuck::must_cast_slice_mut(self.entries)
    }
}

/// Solves for the covariances `k` of a point with this `variance`. Also gives the variance that is left, which
/// rounding may take below zero.
#[inline(always)]
pub(crate) fn solve<'a, T: Float>(
    factor: &[T::Entry],
    k: &'a mut [T],
    variance: T,
) -> (Solution<'a, T>, T::Working) {
    let (entries, power) = (bytemuck::must_cast_slice_mut(k), T::Entry::power(variance));
    let v = entries.as_chunks_mut().0;
    let squares = T::Entry::tuned_forward(factor, v, power).unwrap_or_else(|| forward::<T>(factor, v, power));
    let explained: T::Working = squares.value(2 * power - SQUARES);
    (Solution { entries, power }, T::Working::lift(variance) - explained)
}

/// Overwrites floats k with the entries of L⁻¹k, and gives the sum of their squares.
#[inline(never)]
fn forward<T: Float>(factor: &[T::Entry], v: &mut [[T::Entry; 4]], power: i32) -> T::Entry {
    let mut squares = T::Entry::ZERO;
    for number in 0..v.len() {
        let (Some((tiles, corner)), Some((solved, [target, ..]))) =
            (block(factor, number), v.split_at_mut_checked(number))
        else {
            break;
        };
        let start = |lane: usize| {
            let k = T::Fast::lift(bytemuck::must_cast(item(target, lane)));
            T::Entry::of(k, i32::from(item(&powers(corner), lane)) + power - SUM)
        };
        let [mut a, mut b, mut c, mut d] = [start(0), start(1), start(2), start(3)];
        for (column, &v) in tiles.as_flattened().iter().zip(solved.as_flattened()) {
            (a, b, c, d) =
                (a.plus(column[0], v), b.plus(column[1], v), c.plus(column[2], v), d.plus(column[3], v));
        }
        let a = a.over(corner[0]);
        let (b, c, d) = (b.plus(corner[1], a), c.plus(corner[2], a), d.plus(corner[3], a));
        let b = b.over(corner[4]);
        let (c, d) = (c.plus(corner[5], b), d.plus(corner[6], b));
        let c = c.over(corner[7]);
        let d = d.plus(corner[8], c).over(corner[9]);
        *target = [a, b, c, d];
        squares = squares.plus(a, a).plus(b, b).plus(c, c).plus(d, d);
    }
    squares
}

/// Overwrites v with L⁻ᵀv. That has no bound, so it stays in floats.
pub(crate) fn solve_transposed<T: Float>(factor: &[T::Entry], v: &mut [T]) {
    let v = v.as_chunks_mut::<4>().0;
    for number in (0..v.len()).rev() {
        let (Some((tiles, corner)), Some((pending, [target, ..]))) =
            (block(factor, number), v.split_at_mut_checked(number))
        else {
            break;
        };
        let (powers, [a, b, c, d]) = (powers(corner), target);
        // Solves one row, given what the later ones add to it, and gives the result in the units of its entries.
        let share = |value: &mut T, later: T::Fast, diagonal: T::Entry, power: i8| {
            let solved = (later + Lift::lift(*value)) * diagonal.reciprocal(power.into());
            *value = solved.float();
            solved * T::Entry::unit(i32::from(power) - ROW)
        };
        let entry = |word: T::Entry| word.value::<T::Fast>(0);
        let d = share(d, Number::of(0.0), corner[9], powers[3]);
        let c = share(c, d * entry(corner[8]), corner[7], powers[2]);
        let b = share(b, c * entry(corner[5]) + d * entry(corner[6]), corner[4], powers[1]);
        let shares = [
            share(
                a,
                b * entry(corner[1]) + c * entry(corner[2]) + d * entry(corner[3]),
                corner[0],
                powers[0],
            ),
            b,
            c,
            d,
        ];
        for (column, value) in tiles.as_flattened().iter().zip(pending.as_flattened_mut()) {
            let term = |lane: usize| item(&shares, lane) * item(column, lane).value(0);
            let (a, b, c, d) = (term(0), term(1), term(2), term(3));
            *value = ((a + b) + (c + d) + Lift::lift(*value)).float();
        }
    }
}
