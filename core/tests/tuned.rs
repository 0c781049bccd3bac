//! Holds each tuned function to its stated error, against libm in double precision.

use std::f64::consts::{FRAC_2_PI, TAU};

use kriglet::number::{Digits, Lanes, Narrow, Number, Soft, Wide};

/// About a million floats, spread evenly over the bit patterns from `from` to `to`.
fn floats(from: f32, to: f32) -> impl Iterator<Item = f32> + Clone {
    let stride = ((to.to_bits() - from.to_bits()) as usize / 1_000_000) | 1;
    (from.to_bits()..=to.to_bits()).step_by(stride).map(f32::from_bits).chain([to])
}

fn both_signs(from: f32, to: f32) -> impl Iterator<Item = f32> {
    floats(from, to).flat_map(|x| [x, -x])
}

#[track_caller]
fn assert_within(
    bound: f64,
    inputs: impl Iterator<Item = f32>,
    tuned: impl Fn(f32) -> f32,
    exact: impl Fn(f64) -> f64,
) {
    for x in inputs {
        let exact = exact(x.into());
        let nearest = (exact as f32).abs();
        let ulps = (f64::from(tuned(x)) - exact).abs() / f64::from(nearest.next_up() - nearest);
        assert!(ulps <= bound, "{ulps} ulp at {x:e}");
    }
}

#[test]
fn sqrt_is_correctly_rounded() {
    assert_within(0.5, both_signs(0.0, f32::MAX), Number::sqrt, |x| libm::sqrt(x.abs()));
}

#[test]
fn exp2_neg_is_within_one_and_a_half_ulp() {
    assert_within(1.5, floats(0.0, 125.9).chain(floats(0.01, 4.0)), f32::exp2_neg, |x| libm::exp2(-x));
    assert_eq!(0f32.exp2_neg(), 1.0);
    assert!(floats(126.0, f32::INFINITY).all(|x| (0.0..=f32::MIN_POSITIVE).contains(&x.exp2_neg())));
    assert!(floats(128.0, f32::INFINITY).all(|x| x.exp2_neg() == 0.0));
}

#[test]
fn exp2_is_within_two_ulp() {
    assert_within(2.0, both_signs(0.0, 125.9).chain(floats(0.01, 127.99)), Number::exp2, libm::exp2);
    assert_eq!([128.0, f32::INFINITY, -200.0].map(Number::exp2), [f32::INFINITY, f32::INFINITY, 0.0]);
    assert!(Number::exp2(f32::NAN).is_nan());
}

#[test]
fn erfc_loses_only_what_the_square_of_its_argument_does() {
    for end in 1..=9u8 {
        let (from, to) = (f32::from(end - 1), f32::from(end));
        assert_within(6.0 + 3.0 * f64::from(to * to), both_signs(from, to), Number::erfc, libm::erfc);
    }
    assert_eq!([0.0, 12.0, 1e30, -1e30].map(<f32 as Number>::erfc), [1.0, 0.0, 0.0, 2.0]);
}

#[test]
fn exp2_in_double_precision_is_within_two_ulp() {
    for x in both_signs(1e-9, 1021.0).map(|x| f64::from(x) * 1.000_000_001) {
        assert!(Number::exp2(x).to_bits().abs_diff(libm::exp2(x).to_bits()) <= 2, "{x}");
    }
    assert_eq!([0.0, -1e9, 1e9].map(<f64 as Number>::exp2), [1.0, 0.0, f64::INFINITY]);
}

#[test]
fn log2_is_within_three_ulp() {
    assert_within(3.0, floats(f32::MIN_POSITIVE, f32::MAX).chain(floats(0.5, 2.0)), Number::log2, libm::log2);
    assert_eq!([0.0, -1.0, 1.0].map(<f32 as Number>::log2), [-126.0, -126.0, 0.0]);
}

#[test]
fn sine_and_cosine_are_within_four_ulp() {
    // Folded exactly, so that the reference is zero where it should be.
    let sine = |turns: f64| {
        let turns = turns - turns.round();
        libm::sin(TAU * if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns })
    };
    let inputs = || both_signs(1e-30, f32::MAX).chain(both_signs(0.01, 3.0));
    assert_within(4.0, inputs(), f32::sin_turns, sine);
    assert_within(4.0, inputs(), f32::cos_turns, |turns| sine(0.25 - (turns - turns.round()).abs()));
}

#[test]
fn arcsine_is_within_four_ulp_alone_and_in_lanes() {
    let alone = |x: f32| x.arcsine(1.0 - x.abs());
    assert_within(4.0, both_signs(1e-30, 1.0).chain(both_signs(0.25, 1.0)), alone, |x| {
        FRAC_2_PI * libm::asin(x)
    });
    for (x, other) in both_signs(0.01, 1.0).zip([0.1, 0.9, -0.6].into_iter().cycle()) {
        let pair = Lanes([x, other]);
        assert_eq!(pair.arcsine(Lanes::of(1.0) - pair.abs()).0, [alone(x), alone(other)]);
    }
}

/// The largest error of a function in integers, as a share of its result or of `floor` if that is larger.
#[track_caller]
fn assert_soft(
    bits: f64,
    floor: f64,
    inputs: impl Iterator<Item = f32>,
    soft: impl Fn(Soft) -> Soft,
    exact: impl Fn(f64) -> f64,
) {
    for x in inputs {
        let ((mantissa, exponent), exact) = (soft(Narrow::unpack(x)).parts(), exact(x.into()));
        let error = (libm::scalbn(mantissa.into(), exponent) - exact).abs() / exact.abs().max(floor);
        assert!(-error.log2() >= bits, "{} good bits at {x:e}", -error.log2());
    }
}

#[test]
fn the_primitives_in_integers_keep_their_bits() {
    let (all, one) = (|| both_signs(f32::MIN_POSITIVE, f32::MAX).chain(floats(1.0, 4.0)), Soft::of(1.0));
    assert_soft(26.0, 0.0, all(), Number::recip, f64::recip);
    assert_soft(26.0, 0.0, all(), Number::sqrt, |x| x.abs().sqrt());
    assert_soft(24.0, 0.0, all(), |x| (x * x + x * x).powi(3) / x.powi(5), |x| 8.0 * x);
    assert_soft(24.5, 0.0, both_signs(1e-20, 500.0).chain(floats(1.0, 2.0)), Number::exp2, libm::exp2);
    assert_soft(
        23.0,
        1e-300,
        floats(f32::MIN_POSITIVE, f32::MAX).chain(floats(0.5, 2.0)),
        Number::log2,
        libm::log2,
    );
    assert_soft(24.0, 1.0, both_signs(1e-9, 1e3), Number::sin_turns, |x| libm::sin(TAU * x));
    assert_soft(24.0, 1.0, both_signs(1e-9, 1e3), Number::cos_turns, |x| libm::cos(TAU * x));
    let inputs = both_signs(1e-30, 1.0).chain(both_signs(0.25, 1.0));
    assert_soft(24.0, 0.0, inputs, |x| x.arcsine(one - x.abs()), |x| FRAC_2_PI * libm::asin(x));
}

#[test]
fn a_float_comes_back_from_integers_as_it_was_and_only_then_overflows() {
    assert!(both_signs(f32::MIN_POSITIVE, f32::MAX).chain([0.0]).all(|x| <Narrow>::unpack(x).pack() == x));
    let (huge, zero) = (<Narrow>::unpack(f32::MAX), <Soft>::of(0.0));
    let results = [
        huge * huge,
        -huge - huge,
        (huge * huge).recip(),
        (huge * huge).sqrt() / huge,
        huge.exp2_neg(),
        zero.sqrt(),
        zero.exp2(),
    ];
    assert_eq!(results.map(Soft::pack), [f32::INFINITY, f32::NEG_INFINITY, 0.0, 1.0, 0.0, 0.0, 1.0]);
}

/// Doubles near those floats, with every bit in use.
fn doubles(floats: impl Iterator<Item = f32>) -> impl Iterator<Item = f64> {
    floats.step_by(7).map(|x| f64::from(x) * (1.0 - 1.234_567_890_123e-9 * f64::from(x.to_bits() % 97)))
}

/// The largest error of a function in 64 bits, in epsilons of its result or of `floor` if that is larger.
#[track_caller]
fn assert_wide(
    epsilons: f64,
    floor: f64,
    inputs: impl Iterator<Item = f64>,
    wide: impl Fn(Soft<Wide>) -> Soft<Wide>,
    exact: impl Fn(f64) -> f64,
) {
    for x in inputs {
        let error = (wide(Wide::unpack(x)).pack() - exact(x)).abs() / exact(x).abs().max(floor);
        assert!(error <= epsilons * f64::EPSILON, "{} epsilons at {x:e}", error / f64::EPSILON);
    }
}

#[test]
fn the_primitives_in_wide_integers_are_as_good_as_doubles() {
    let all =
        || doubles(both_signs(f32::MIN_POSITIVE, f32::MAX).chain(floats(1.0, 4.0))).chain([1e-300, 1e300]);
    let edges = || [1.0f64, 2.0, 4.0].into_iter().flat_map(|x| [x.next_down(), x, x.next_up()]);
    assert_wide(0.0, 0.0, all().chain(edges()), |x| x, |x| x);
    assert_wide(1.0, 0.0, all().chain(edges()), Number::recip, f64::recip);
    assert_wide(1.0, 0.0, all().chain(edges()), Number::sqrt, |x| x.abs().sqrt());
    assert_wide(1.0, 0.0, all(), |x| (x * x + x * x).powi(3) / x.powi(5), |x| 8.0 * x);
    assert_wide(1.0, 0.0, doubles(both_signs(1e-25, 1e3).chain(floats(1.0, 2.0))), Number::exp2, libm::exp2);
    assert_wide(2.0, 1e-300, all().chain(edges()).map(f64::abs), Number::log2, libm::log2);
    let turns = || doubles(both_signs(1e-9, 1e20).chain(floats(0.1, 1.0)));
    assert_wide(4.0, 1.0, turns(), Number::sin_turns, Number::sin_turns);
    assert_wide(4.0, 1.0, turns(), Number::cos_turns, Number::cos_turns);
    let sines = doubles(both_signs(1e-30, 1.0).chain(both_signs(0.25, 1.0))).chain([0.5, 1.0]);
    assert_wide(3.0, 0.0, sines, |x| x.arcsine(Soft::of(1.0) - x.abs()), |x| FRAC_2_PI * libm::asin(x));
    assert_wide(4.0, 1e-3, doubles(both_signs(1e-9, 1e9)).chain([0.0]), Number::erfc, libm::erfc);
    assert_wide(64.0, 0.0, doubles(floats(1.0, 8.0)), Number::erfc, libm::erfc);

    let (huge, zero) = (Wide::unpack(f64::MAX), Soft::<Wide>::of(0.0));
    let results =
        [huge * huge, -huge - huge, (huge * huge).recip(), huge.exp2_neg(), zero.sqrt(), zero.exp2()];
    assert_eq!(results.map(Soft::pack), [f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.0, 0.0, 1.0]);
}

#[test]
fn a_wide_distance_keeps_its_digits_far_from_the_origin() {
    for count in 1..70 {
        let [up, down] = [1.0, -1.0].map(|sign| vec![Wide::unpack(sign * 2f64.next_down()); count]);
        let found =
            [Soft::squared_distance(&up, &down), Soft::squared_distance(&down, &up), Soft::dot(&up, &down)];
        for (found, exact) in found.into_iter().zip([16.0, 16.0, -4.0]) {
            assert!(
                (found.pack() / (exact * count as f64) - 1.0).abs() < 4.0 * f64::EPSILON,
                "{count} inputs"
            );
        }
    }
    for (count, apart) in
        [2, 3, 4, 9, 40].into_iter().flat_map(|count| [0.0, 1e-9, 1.0, -3e3].map(|apart| (count, apart)))
    {
        let a: Vec<f64> = (0..count).map(|index| 1023.9 - 7.3 * f64::from(index)).collect();
        let b: Vec<f64> = a.iter().map(|a| a + apart).collect();
        let [wide_a, wide_b] =
            [&a, &b].map(|list| list.iter().copied().map(Wide::unpack).collect::<Vec<_>>());
        let found = [Soft::squared_distance(&wide_a, &wide_b), Soft::dot(&wide_a, &wide_b)].map(Soft::pack);
        for (found, exact) in found.into_iter().zip([f64::squared_distance(&a, &b), f64::dot(&a, &b)]) {
            assert!((found - exact).abs() <= 4.0 * f64::EPSILON * exact.abs(), "{found} for {exact}");
        }
    }
}
