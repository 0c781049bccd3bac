//! A query's covariances with the stored points, and their weighted sums.

use core::hint::black_box;
use core::mem::MaybeUninit;

use super::evidence::Sums;
use super::points::{Formats, GROUPS, Points, integer, load_with, words_of};
use crate::kernel::{Kernel, Point};
use crate::machine::Filling;
use crate::number::{Fast, Float, Lanes, Lift, Soft, Working};
use crate::vector::{Input, Shape, Vector, always, input, item, put};
use crate::{Error, Result};

/// A mean alone works through the covariances in runs of this many pairs.
pub(super) const RUN: usize = 32;

/// Σ weight · k for each output, over the covariances k of `query` with so many pairs of points. If they all fit in
/// `room`, it also gives them, up to a whole number of the factor's blocks.
#[inline(always)]
pub(super) fn covariances<'k, K, T, const OUTPUTS: usize>(
    kernel: &K,
    query: &Point<K>,
    (points, formats, pairs): (&Points<T>, &Formats, usize),
    weights: Option<&[[[T; 2]; OUTPUTS]]>,
    room: &'k mut [MaybeUninit<[T; 2]>],
) -> Result<(Sums<T, OUTPUTS>, &'k mut [[T; 2]])>
where
    T: Float,
    K: Kernel<Input: Input<Item = T>>,
{
    let width = K::Shape::width::<T>(query);
    let mut points = points.get(..pairs * width).ok_or(Error::Damaged)?;
    let mut weights = weights.map_or(Some(&[][..]), |weights| weights.get(..pairs)).ok_or(Error::Damaged)?;
    let (sums, mut kept) = if T::Working::IS_FLOAT && formats.groups.is_empty() {
        let (mut sums, mut left) = ([Lanes([T::ZERO; 2]); OUTPUTS], pairs);
        let (most, mut run) = (room.len(), Filling::new(room));
        loop {
            let count = left.min(most);
            in_lanes(
                kernel,
                query,
                points.split_off(..count * width).ok_or(Error::Damaged)?,
                count,
                &mut run,
            );
            add_products(&mut sums, run.filled(), weights.split_off(..count).unwrap_or_default());
            left -= count;
            if left == 0 || count == 0 {
                break;
            }
            run.restart();
        }
        (sums.map(|sum| Lift::lift(sum.total())), run)
    } else {
        let mut kept = Filling::new(room);
        (one_by_one(kernel, query, (points, formats, pairs), weights, &mut kept), kept)
    };
    kept.extend(0..pairs % 2, |_| [T::ZERO; 2]);
    Ok((sums, kept.finish()))
}

/// Two pairs at a time. The weights are hidden, or the compiler would unroll all of it and spend flash on each.
#[inline(always)]
fn add_products<T: Float, const OUTPUTS: usize>(
    sums: &mut [Lanes<T>; OUTPUTS],
    k: &[[T; 2]],
    weights: &[[[T; 2]; OUTPUTS]],
) {
    if weights.is_empty() {
        return;
    }
    let ((k, last_k), (weights, last_weights)) = (k.as_chunks(), black_box(weights).as_chunks());
    let product = |k: &[T; 2], weights: &[T; 2]| Lanes(*k) * Lanes(*weights);
    for ([first_k, second_k], [first, second]) in k.iter().zip(weights) {
        for ((sum, first), second) in sums.iter_mut().zip(first).zip(second) {
            *sum = *sum + (product(first_k, first) + product(second_k, second));
        }
    }
    if let ([k], [weights]) = (last_k, last_weights) {
        sums.iter_mut().zip(weights).for_each(|(sum, weights)| *sum = *sum + product(k, weights));
    }
}

/// The covariances on an FPU, two at a time.
#[inline(always)]
fn in_lanes<K: Kernel<Input: Input<Item = T>>, T: Float>(
    kernel: &K,
    query: &Point<K>,
    points: &Points<T>,
    pairs: usize,
    into: &mut Filling<'_, [T; 2]>,
) {
    let width = K::Shape::width::<T>(query);
    if width == 0 || kernel.is_delicate(query) {
        // A copy keeps `query` in registers for the usual path, and a hidden count keeps this loop small.
        let query = query.clone();
        into.extend(0..black_box(pairs), |pair| {
            let pair = points.get(pair * width..).unwrap_or_default();
            [one_lane(kernel, &query, pair, 0), one_lane(kernel, &query, pair, 1)]
        });
    } else {
        let both = K::Shape::map(query, &mut Lanes::<T>::lift);
        into.extend(
            points.chunks_exact(width),
            #[inline(always)]
            |pair| {
                let mut pair = pair.iter();
                let pair =
                    K::Shape::map(query, &mut |_: T| Lanes(pair.next().copied().unwrap_or([T::ZERO; 2])));
                kernel.pair::<Lanes<T>>(&both, &pair).0
            },
        );
    }
}

/// The sums in integers. Packing a covariance into a float takes time, so that is done only if there is room for it.
#[inline(always)]
fn one_by_one<K: Kernel<Input: Input<Item = T>>, T: Float, const OUTPUTS: usize>(
    kernel: &K,
    query: &Point<K>,
    (points, formats, pairs): (&Points<T>, &Formats, usize),
    weights: &[[[T; 2]; OUTPUTS]],
    kept: &mut Filling<'_, [T; 2]>,
) -> Sums<T, OUTPUTS> {
    let (exponents, width) = (exponents_to_hold::<K, T>(query, formats), K::Shape::width::<T>(query));
    let mut place = 0;
    let own = K::Shape::map(
        query,
        &mut always(
            #[inline(always)]
            |value: T| {
                place += 1;
                let Some(group) = formats.group(place - 1) else { return Lift::lift(value) };
                let units = Fast::<T>::units(Soft::<T::Digits>::lift(value), item(&exponents, group));
                T::Fast::fixed(units, item(&exponents, group))
            },
        ),
    );
    let read = always(
        #[inline(always)]
        |place, word| match formats.group(place) {
            Some(group) => T::Fast::fixed(integer(word), item(&formats.exponents, group)),
            None => formats.single(word),
        },
    );
    let (mut totals, mut floats, is_kept) = ([T::Fast::NO_TOTAL; OUTPUTS], [T::ZERO; 2], kept.has_room());
    // One point at a time, so that there is one copy of the kernel's code.
    for row in 0..2 * pairs {
        let Some(words) = words_of(points, width, row) else { break };
        let covariance: T::Fast = kernel.pair(&own, &load_with::<K, T, _>(query, words, read));
        if let Some(weights) = words_of(weights.as_flattened(), OUTPUTS, row) {
            for (output, total) in totals.iter_mut().enumerate() {
                Fast::add_product(total, formats.single(input(&weights, 2 * output)), covariance);
            }
        }
        if is_kept {
            floats = [floats[1], covariance.float()];
            kept.extend(0..row % 2, |_| floats);
        }
    }
    <[T; OUTPUTS]>::from_fn(
        OUTPUTS,
        #[inline(always)]
        |output| T::Fast::total(item(&totals, output % OUTPUTS)).into(),
    )
}

/// Each group's exponent, raised as far as a query beyond its format needs. So nothing saturates or wraps,
/// and a far query takes no longer than a near one.
#[inline(always)]
fn exponents_to_hold<K: Kernel, T: Float>(query: &Point<K, T>, formats: &Formats) -> [i32; GROUPS] {
    let (mut exponents, mut place) = (formats.exponents, 0);
    K::Shape::visit(
        query,
        #[inline(always)]
        |value: T| {
            if let Some(group) = formats.group(place) {
                let needed = Formats::exponent_for(value);
                let widest = item(&exponents, group).max(needed);
                put(&mut exponents, group, widest);
            }
            place += 1;
        },
    );
    exponents
}

/// Out of line, so that this seldom-used path takes no registers from the usual one.
#[inline(never)]
fn one_lane<K: Kernel<Input: Input<Item = T>>, T: Float>(
    kernel: &K,
    query: &Point<K>,
    pair: &Points<T>,
    lane: usize,
) -> T {
    let Some(words) = words_of(pair, K::Shape::width::<T>(query), lane) else { return T::ZERO };
    kernel.pair(query, &load_with::<K, T, T>(query, words, |_, word| word))
}
