//! The two triangular solves.

use super::entry::{ROW, SOLVED, SQUARES, SUM};
use super::{Entry, block, powers};
use crate::number::{Float, Lift, Number, Working};

/// L⁻¹k, in the memory that k was in.
pub struct Solution<'a, T: Float> {
    pub(crate) entries: &'a mut [T::Entry],
    pub(crate) power: i32,
}

impl<'a, T: Float> Solution<'a, T> {
    /// Its dot product with each column of `rows`.
    #[inline(always)]
    pub(crate) fn dot<const COLUMNS: usize>(&self, rows: &[[T; COLUMNS]]) -> [T::Working; COLUMNS] {
        let mut sums = [T::Working::of(0.0); COLUMNS];
        for (entry, row) in self.entries.iter().zip(rows) {
            let entry: T::Working = entry.value(0);
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum = sum.accumulate(entry, Lift::lift(value)));
        }
        let unit: T::Working = T::Entry::unit(self.power - SOLVED);
        sums.map(|sum| sum * unit)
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
pub(crate) fn solve<'a, T: Float>(factor: &[T::Entry], k: &'a mut [T], variance: T) -> (Solution<'a, T>, T::Working) {
    let (entries, power) = (bytemuck::must_cast_slice_mut(k), T::Entry::power(variance));
    let explained: T::Working = forward::<T>(factor, entries, power).value(power - SQUARES);
    (Solution { entries, power }, T::Working::lift(variance) - explained * T::Entry::unit(power))
}

/// Overwrites floats k with the entries of L⁻¹k, and gives the sum of their squares.
#[inline(never)]
fn forward<T: Float>(mut factor: &[T::Entry], v: &mut [T::Entry], power: i32) -> T::Entry {
    let (v, mut squares) = (v.as_chunks_mut::<4>().0, T::Entry::ZERO);
    for number in 0..v.len() {
        let (Some((tiles, rest)), Some((solved, [target, ..]))) =
            (factor.split_at_checked(16 * number), v.split_at_mut_checked(number))
        else {
            break;
        };
        let Some((corner, rest)) = rest.split_first_chunk() else { break };
        factor = rest;
        let start = |lane: usize| {
            T::Entry::of(bytemuck::must_cast(target[lane]), i32::from(powers(corner)[lane]) + power - SUM)
        };
        let plus = |[a, b, c, d]: [T::Entry; 4], [la, lb, lc, ld]: [T::Entry; 4], v| {
            [a.plus(la, v), b.plus(lb, v), c.plus(lc, v), d.plus(ld, v)]
        };
        let mut sums = [start(0), start(1), start(2), start(3)];
        for (&[c0, c1, c2, c3], &[v0, v1, v2, v3]) in tiles.as_chunks().0.as_chunks().0.iter().zip(&*solved) {
            sums = plus(plus(plus(plus(sums, c0, v0), c1, v1), c2, v2), c3, v3);
        }
        let ([a, b, c, d], &[r0, l10, l20, l30, r1, l21, l31, r2, l32, r3, _]) = (sums, corner);
        let a = a.over(r0);
        let b = b.plus(l10, a).over(r1);
        let c = c.plus(l20, a).plus(l21, b).over(r2);
        let d = d.plus(l30, a).plus(l31, b).plus(l32, c).over(r3);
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
        // Each solved value, in the units of its row's entries.
        let mut shares = [T::Working::of(0.0); 4];
        for (lane, value) in target.iter_mut().enumerate().rev() {
            let (power, column) = (i32::from(powers(corner)[lane]), &corner[super::TILE_COLUMNS[lane] + lane..]);
            let below = column[1..].iter().zip(&shares[lane + 1..]);
            let sum = below.fold(Lift::lift(*value), |sum: T::Working, (entry, &share)| sum + share * entry.value(0));
            let solved = sum * column[0].reciprocal(power);
            (*value, shares[lane]) = (solved.float(), solved * T::Entry::unit(power - ROW));
        }
        for (column, value) in tiles.as_flattened().iter().zip(pending.as_flattened_mut()) {
            let term = |lane: usize| shares[lane] * column[lane].value(0);
            let (a, b, c, d) = (term(0), term(1), term(2), term(3));
            *value = ((a + b) + (c + d) + Lift::lift(*value)).float();
        }
    }
}
