//! The two triangular solves.

use super::{Entry, block, powers};
use crate::number::{Fast, Float, Lift, Number, Working};
use crate::vector::{Vector, always, inlined, item};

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
        let unit: T::Working = T::Entry::unit(self.power - T::Entry::SOLVED);
        <[T; COLUMNS]>::from_fn(
            COLUMNS,
            #[inline(always)]
            |column| unit * T::Fast::total(item(&totals, column % COLUMNS)).into(),
        )
    }

    /// Its entries as numbers.
    #[inline(always)]
    pub(crate) fn values(&self) -> impl Iterator<Item = T::Working> {
        self.entries.iter().map(|entry| entry.value(self.power - T::Entry::SOLVED))
    }

    /// The same, in place.
    pub(crate) fn into_floats(self) -> &'a mut [T] {
        for entry in &mut *self.entries {
            *entry =
                bytemuck::must_cast::<T, _>(entry.value::<T::Working>(self.power - T::Entry::SOLVED).float());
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
    let left = unexplained::<T, T::Entry>(factor, k, variance);
    (Solution { entries: bytemuck::must_cast_slice_mut(k), power: T::Entry::power(variance) }, left)
}

/// That variance alone, from a factor of any kind of entry.
#[inline(always)]
pub(crate) fn unexplained<T: Float, E: Entry<T>>(factor: &[E], k: &mut [T], variance: T) -> T::Working {
    let (v, power) = (bytemuck::must_cast_slice_mut(k).as_chunks_mut().0, E::power(variance));
    let squares = E::tuned_forward(factor, v, power).unwrap_or_else(|| forward::<T, E>(factor, v, power));
    T::Working::lift(variance) - squares.value(2 * power - E::SQUARES)
}

/// A step that runs only a few times for each row. In 64-bit integers it is long, so there it is a call.
#[inline(always)]
fn shared<T: Float, A, R>(step: &impl Fn(A) -> R, arguments: A) -> R {
    #[inline(never)]
    fn called<A, R>(step: &impl Fn(A) -> R, arguments: A) -> R {
        step(arguments)
    }
    if size_of::<T>() == 8 && !T::Working::IS_FLOAT { called(step, arguments) } else { step(arguments) }
}

/// Overwrites floats k with the entries of L⁻¹k, and gives the sum of their squares.
#[inline(never)]
fn forward<T: Float, E: Entry<T>>(factor: &[E], v: &mut [[E; 4]], power: i32) -> E {
    let mut squares = E::ZERO;
    for number in 0..v.len() {
        let (Some((tiles, corner)), Some((solved, [target, ..]))) =
            (block(factor, number), v.split_at_mut_checked(number))
        else {
            break;
        };
        let start =
            inlined!(|(k, own): (E, i32)| E::of(T::Fast::lift(bytemuck::must_cast(k)), own + power - E::SUM));
        let start = inlined!(|lane| shared::<T, _, _>(
            &start,
            (item(target, lane), item(&powers::<T, E>(corner), lane))
        ));
        let [mut a, mut b, mut c, mut d] = [start(0), start(1), start(2), start(3)];
        for (column, &v) in tiles.as_flattened().iter().zip(solved.as_flattened()) {
            (a, b, c, d) =
                (a.plus(column[0], v), b.plus(column[1], v), c.plus(column[2], v), d.plus(column[3], v));
        }
        let plus = inlined!(|(sum, a, b): (E, E, E)| sum.plus(a, b));
        let plus = inlined!(|sum, a, b| shared::<T, _, _>(&plus, (sum, a, b)));
        let over = inlined!(|(sum, diagonal): (E, E)| sum.over(diagonal));
        let over = inlined!(|sum, diagonal| shared::<T, _, _>(&over, (sum, diagonal)));
        let a = over(a, corner[0]);
        let (b, c, d) = (plus(b, corner[1], a), plus(c, corner[2], a), plus(d, corner[3], a));
        let b = over(b, corner[4]);
        let (c, d) = (plus(c, corner[5], b), plus(d, corner[6], b));
        let c = over(c, corner[7]);
        let d = over(plus(d, corner[8], c), corner[9]);
        *target = [a, b, c, d];
        squares = plus(plus(plus(plus(squares, a, a), b, b), c, c), d, d);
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
        let (powers, [a, b, c, d]) = (powers::<T, _>(corner), target);
        // Solves one row, given what the later ones add to it, and gives the result in the units of its entries.
        let share = |value: &mut T, later: T::Fast, diagonal: T::Entry, power: i32| {
            let solved = (later + Lift::lift(*value)) * diagonal.reciprocal(power);
            *value = solved.float();
            solved * T::Entry::unit(power)
        };
        let entry = |word: T::Entry| word.value::<T::Fast>(-T::Entry::ROW);
        let d = share(d, Number::of(0.0), corner[9], powers[3]);
        let c = share(c, d * entry(corner[8]), corner[7], powers[2]);
        let b = share(b, c * entry(corner[5]) + d * entry(corner[6]), corner[4], powers[1]);
        let later = b * entry(corner[1]) + c * entry(corner[2]) + d * entry(corner[3]);
        let shares = [share(a, later, corner[0], powers[0]), b, c, d];
        // With a power of their own, the four go into each column as entries.
        let power = T::Entry::power(T::Fast::dot(&shares, &shares).float());
        let [a, b, c, d] = shares.map(|share| T::Entry::of(share, power - T::Entry::SOLVED));
        for (column, value) in tiles.as_flattened().iter().zip(pending.as_flattened_mut()) {
            let sum =
                T::Entry::ZERO.plus(column[0], a).plus(column[1], b).plus(column[2], c).plus(column[3], d);
            *value = (sum.value::<T::Fast>(power - T::Entry::SUM) + Lift::lift(*value)).float();
        }
    }
}
