//! The core's own tests. They need no std, and `tests/firmware` runs this same file on the chips.

use kriglet::kernel::{self, base, envelope};
use kriglet::number::{Float, Number};
use kriglet::{Adaptive, Error, Goal, Gp, Kernel, Prediction, Range, Result, Rule, Verdict, Watch, WhenFull};
use kriglet::{blob::Fault, field, mean, warp};
use nalgebra::Vector2;
use rand_xoshiro::{Xoshiro128PlusPlus, rand_core::SeedableRng};

macro_rules! checks {
    ($(fn $name:ident() $body:block)*) => {
        $(#[cfg_attr(test, test)] fn $name() $body)*

        /// Every check, with its name.
        #[cfg(not(test))]
        pub const ALL: &[(&str, fn())] = &[$((stringify!($name), $name)),*];
    };
}

#[track_caller]
fn assert_near<T: Float>(found: T, expected: f64, tolerance: f64) {
    assert!((found.into() - expected).abs() <= tolerance, "{found:?} is not {expected}");
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, name: &'static str, range: Range) {
    assert_eq!(result.err(), Some(Error::InvalidParameter { name, range }));
}

fn one_reading<T: Float + field::Field<[T; 1]>>(
    storage: &mut kriglet::storage![T, capacity = 1, inputs = 1],
    tolerance: f64,
) {
    let mut gp = Gp::new(kernel::Rbf::new([T::of(1.0)]).unwrap(), T::of(0.5), storage).unwrap();
    assert_near(gp.predict(&[T::ZERO]).unwrap().latent_std, 1.0, 0.0);
    gp.observe(&[T::ZERO], T::of(1.0)).unwrap();
    let answer = gp.predict(&[T::of(1.0)]).unwrap();
    assert_near(answer.mean, 0.485_224_527_770_106_7, tolerance);
    assert_near(answer.std, 0.977_597_282_659_299_5, tolerance);
    assert_near(answer.latent_std, 0.840_057_407_004_334_5, tolerance);
    assert_near(
        gp.log_marginal_likelihood(),
        -0.4 - 0.5 * libm::log(1.25 * core::f64::consts::TAU),
        tolerance,
    );
}

fn wave(step: u8) -> ([f32; 1], f32) {
    let x = f32::from(step) * 0.37 % 5.0;
    ([x], libm::sinf(x * x / 3.0))
}

#[track_caller]
fn assert_alike(found: Result<Prediction<f32>>, expected: Result<Prediction<f32>>) {
    let (found, expected) = (found.unwrap(), expected.unwrap());
    assert_near(found.mean, expected.mean.into(), 0.002 * f64::from(expected.std));
    assert_near(found.latent_std, expected.latent_std.into(), 0.002 * f64::from(expected.std));
}

/// Reads saved state from an image of it.
fn from(image: &[u8]) -> impl FnMut(usize, &mut [u8]) -> core::result::Result<(), ()> {
    |offset, into| image.get(offset..offset + into.len()).map(|bytes| into.copy_from_slice(bytes)).ok_or(())
}

type Nine = kriglet::storage![f32, capacity = 9, inputs = 1];

checks! {
    fn a_window_equals_a_fresh_fit_and_a_refused_reading_changes_nothing() {
        let (kernel, mut storage, mut other) = (kernel::Mlp::new([2.0], 1.0).unwrap(), Nine::new(), Nine::new());
        let mut window = Gp::new(kernel, 0.05, &mut storage).unwrap().when_full(WhenFull::DropOldest);
        (0..200).map(wave).for_each(|(x, y)| window.observe(&x, y).unwrap());
        let before = window.predict(&[1.0]);
        let outcomes = [window.observe(&[1.0], f32::NAN), window.observe(&[f32::NAN], 0.0), window.observe(&[1.0], 1e9), window.remove(9)];
        assert!(outcomes.iter().all(Result::is_err) && window.predict(&[1.0]) == before);
        window.remove(4).unwrap();
        let mut fresh = Gp::new(kernel, 0.05, &mut other).unwrap();
        fresh.observe_all((191..200).filter(|&step| step != 195).map(wave)).unwrap();
        assert!(window.readings().eq(fresh.readings()));
        assert_alike(window.predict(&[1.0]), fresh.predict(&[1.0]));
        assert_near(window.with_weights(&mut kriglet::WeightRoom::new()).mean(&[1.0]).unwrap(), fresh.mean(&[1.0]).unwrap().into(), 1e-4);
    }

    fn a_stuck_sensor_cannot_crowd_out_informative_readings() {
        let mut storage = Nine::new();
        let mut gp = Gp::new(kernel::Rbf::new([1.0]).unwrap(), 0.05, &mut storage).unwrap().when_full(WhenFull::DropLeastInformative);
        (0..8u8).for_each(|x| gp.observe(&[x.into()], 1.0).unwrap());
        (0..50).for_each(|_| gp.observe(&[3.0], 1.0).unwrap());
        assert!(gp.readings().map(|reading| reading.x[0]).eq([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 3.0]));
        gp.observe_with_noise(&[20.0], 1.0, 30.0).unwrap();
        assert_eq!(gp.least_informative(), Some(8));
    }

    fn the_origin_shifts_only_where_position_does_not_matter() {
        let in_time = kernel::On::new(kernel::Matern32::new([2.0]).unwrap() + kernel::Periodic::new([1.0], [3.0]).unwrap(), [0]).unwrap();
        let kernel = in_time + kernel::On::new(kernel::Linear::new(0.1, [1.0], [0.0]).unwrap(), [1]).unwrap();
        let mut storage = <kriglet::storage![f32, capacity = 6, inputs = 2]>::new();
        let mut gp = Gp::new(kernel, 0.1, &mut storage).unwrap();
        gp.observe_all((0..6).map(wave).map(|([x], y)| ([100.0 + x, y * y], y))).unwrap();
        let before = gp.predict(&[101.0, 0.5]);
        assert_eq!(gp.shift_origin(&[100.0, 1.0]), Err(Error::DependsOnPosition { input: 1 }));
        assert_eq!(gp.shift_origin(&[1e8, 0.0]), Err(Error::Imprecise { point: 0 }));
        assert_eq!(gp.predict(&[101.0, 0.5]), before);
        gp.shift_origin(&[100.0, 0.0]).unwrap();
        assert_alike(gp.predict(&[1.0, 0.5]), before);
        let (rbf, mut storage) = (kernel::Rbf::new([1.0]).unwrap(), Nine::new());
        assert!(Gp::new(rbf, field::LogLinear::new(0.0, [0.1]).unwrap(), &mut storage).unwrap().shift_origin(&[1.0]).is_err());
        assert!(Gp::with_mean(rbf, 0.1, mean::Linear::new(0.0, [0.1]).unwrap(), &mut storage).unwrap().shift_origin(&[1.0]).is_err());
    }

    fn the_slope_at_a_kink_is_the_average_of_its_sides() {
        let (mut storage, noise) = (Nine::new(), field::Knots::new([-1.0, 0.0, 1.0], [0.5, 0.5, 1.0], 0).unwrap());
        let mut gp = Gp::new(kernel::Matern12::new([1.0]).unwrap(), noise, &mut storage).unwrap();
        gp.observe(&[0.0], 1.25).unwrap();
        let (at_reading, beside) = (gp.posterior().slopes(&[0.0]).unwrap(), gp.posterior().slopes(&[2.0]).unwrap());
        assert_near(at_reading.mean[0], 0.0, 1e-6);
        assert_near(at_reading.latent_std[0], 0.0, 1e-6);
        // The noise is flat on one side, and rises by 0.5 ln 2 on the other.
        assert_near(at_reading.std[0], 0.5 * (0.25 * core::f64::consts::LN_2) / libm::sqrt(0.45), 1e-6);
        assert_near(beside.mean[0], -libm::exp(-2.0), 1e-6);
        assert_eq!(Ok(beside.prediction), gp.predict(&[2.0]));
    }

    fn a_watch_skips_a_glitch_and_follows_a_step() {
        let (mut storage, mut watch) = (Nine::new(), Watch::new(4.0, 3));
        let mut gp = Gp::new(kernel::Rbf::new([100.0]).unwrap(), 0.05, &mut storage).unwrap().when_full(WhenFull::DropOldest);
        let (normal, outlier) = (Ok(Verdict::Normal), Ok(Verdict::Outlier));
        let expected = [(0.0, normal), (0.05, normal), (2.0, outlier), (-2.0, outlier), (2.0, outlier), (0.0, normal),
            (1e9, outlier), (1e9, outlier), (1e9, Err(Error::Imprecise { point: 0 })), (f32::NAN, Err(Error::NonFinite)), (0.0, normal),
            (2.0, outlier), (2.0, outlier), (2.0, Ok(Verdict::Changed)), (2.05, normal)];
        for (y, verdict) in expected {
            assert_eq!(gp.observe_watched(&mut watch, &[0.0], &[y]), verdict);
        }
        assert_eq!(gp.len(), 2);
        assert_near(gp.mean(&[0.0]).unwrap(), 2.025, 0.01);
    }

    fn a_watch_recovers_from_a_step_far_beyond_the_prior() {
        let (mut storage, mut watch) = (Nine::new(), Watch::new(4.0, 3));
        let mut gp = Gp::new(kernel::Matern52::new([10.0]).unwrap(), 0.05, &mut storage).unwrap().when_full(WhenFull::DropOldest);
        let verdicts = (0..60u8).map(|step| gp.observe_watched(&mut watch, &[(step % 5 * 2).into()], &[40.0]).unwrap());
        assert_eq!(verdicts.filter(|&verdict| verdict == Verdict::Changed).count(), 1);
        assert_near(gp.mean(&[4.0]).unwrap(), 40.0, 0.1);
        assert_eq!(gp.observe_watched(&mut watch, &[4.0], &[45.0]), Ok(Verdict::Outlier));
    }

    fn decisions_have_their_closed_forms() {
        let answer = Prediction { mean: 1.0f32, std: 4.0, latent_std: 2.0 };
        assert_eq!((answer.surprise(-1.0), answer.bound(2.0)), (Ok(-0.5), 5.0));
        assert_near(answer.expected_improvement(Goal::Highest, 0.0), 1.395_593_1, 1e-6);
        assert_near(answer.expected_improvement(Goal::Lowest, 0.0), 0.395_593_1, 1e-6);
        let certain = Prediction { latent_std: 0.0, ..answer };
        assert_eq!([0.0, 1.0, 2.0].map(|best| certain.expected_improvement(Goal::Highest, best)), [1.0, 0.0, 0.0]);

        let mut storage = Nine::new();
        let mut gp = Gp::new(kernel::Rbf::new([0.2]).unwrap(), 0.01, &mut storage).unwrap();
        gp.observe_all([([0.0], 0.5), ([1.0], -0.5)]).unwrap();
        let (posterior, candidates) = (gp.posterior(), [[0.0], [1.0], [5.0]]);
        let choices = [(Goal::Highest, Rule::Bound(0.0)), (Goal::Lowest, Rule::Bound(0.0)), (Goal::Lowest, Rule::Bound(2.0)), (Goal::Highest, Rule::Improvement(0.5))];
        assert_eq!(choices.map(|(goal, rule)| posterior.choose(&candidates, goal, rule)), [0, 1, 2, 2].map(Ok));
        assert_refused(posterior.choose(&[], Goal::Lowest, Rule::Bound(1.0)), "candidates", Range::AtLeastOne);
        let (mut rng, mut wins) = (Xoshiro128PlusPlus::seed_from_u64(3), [0u8; 3]);
        (0..200).for_each(|_| wins[posterior.thompson(&candidates, Goal::Highest, &mut rng, &mut [0.0; 51]).unwrap()] += 1);
        // The unknown candidate beats 0.5 with a chance of 31%.
        assert!(wins[1] == 0 && (40..85).contains(&wins[2]), "{wins:?}");
    }

    fn saved_state_comes_back_whole_or_changes_nothing() {
        let (kernel, mut storage, mut other, mut image) = (kernel::Rbf::new([1.0]).unwrap(), Nine::new(), Nine::new(), [0xFF; 160]);
        let mut gp = Gp::new(kernel, 0.1, &mut storage).unwrap();
        gp.observe_all((0..6).map(wave)).unwrap();
        gp.observe_with_noise(&[4.0], 1.0, 0.7).unwrap();
        let saved = gp.save(7, u64::MAX - 1);
        let size: usize = image.chunks_mut(5).enumerate().map(|(index, chunk)| saved.read(5 * index, chunk)).sum();
        let (mut list, mut short) = (heapless::Vec::<u8, 160>::new(), heapless::Vec::<u8, 64>::new());
        assert_eq!((saved.append_to(&mut list), saved.append_to(&mut short)), (Ok(()), Err(Error::Full)));
        assert!(size == saved.size() && list == image[..size] && short.is_empty());

        let mut restored = Gp::new(kernel, 0.1, &mut other).unwrap();
        restored.observe(&[0.0], 3.0).unwrap();
        let before = restored.predict(&[1.0]);
        for byte in 0..size {
            let mut damaged = image;
            damaged[byte] ^= 4;
            assert!(matches!(restored.restore(7, from(&damaged)), Err(Error::Blob(_))));
        }
        let faults = [restored.restore(8, from(&image)), restored.restore(7, from(&image[..size - 1])), restored.restore(7, from(&[0xFF; 64]))];
        assert_eq!(faults, [Fault::Mismatched, Fault::Truncated, Fault::NotABlob].map(|fault| Err(Error::Blob(fault))));
        assert_eq!(restored.predict(&[1.0]), before);
        assert_eq!(restored.restore(7, from(&image)), Ok(u64::MAX - 1));
        assert_eq!(restored.predict(&[3.9]), gp.predict(&[3.9]));
    }

    fn saved_readings_that_a_new_prior_refuses_leave_its_own_in_place() {
        let (rbf, mut storage, mut image) = (kernel::Rbf::new([1.0]).unwrap(), Nine::new(), [0; 160]);
        let mut gp = Gp::new(rbf, 0.05, &mut storage).unwrap();
        gp.observe_all((1..6).map(wave).chain([([-1.0], 0.0)])).unwrap();
        gp.save(7, 0).read(0, &mut image);
        fn refusal(kernel: impl Kernel<Input = [f32; 1]>, image: &[u8]) -> Result<u64> {
            let mut storage = Nine::new();
            let mut gp = Gp::new(kernel, 0.05, &mut storage).unwrap();
            gp.observe(&[20.0], 1.0).unwrap();
            let before = gp.predict(&[19.5]);
            let outcome = gp.restore(7, from(image));
            assert!(gp.len() == 1 && gp.predict(&[19.5]) == before);
            outcome
        }
        let logarithmic = kernel::Warped::new(rbf, [warp::BoxCox::new(0.0).unwrap()]).unwrap();
        assert_eq!(refusal(logarithmic, &image), Err(Error::OutsideDomain { of: "box_cox", domain: Range::Positive }));
        let larger = kernel::Scaled::new(rbf, field::Steps::new([10.0], [100.0, 1.0], 0).unwrap()).unwrap();
        assert_eq!(refusal(larger, &image), Err(Error::Imprecise { point: 0 }));
    }

    fn a_clock_with_no_digits_left_for_its_phase_is_refused() {
        let mut storage = Nine::new();
        let mut gp = Gp::new(kernel::Periodic::new([1.0], [600.0]).unwrap(), 0.05, &mut storage).unwrap();
        gp.observe(&[86_400.0], 1.0).unwrap();
        // At every size from a month of seconds up, wherever in the period a step of its last bits lands.
        for clock in (0..2000u16).map(|step| 3e6 * libm::powf(1.01, step.into())).chain([1.7695e9]) {
            assert!(matches!(gp.observe(&[clock], 0.0), Err(Error::Imprecise { .. })), "{clock}");
        }
        assert!(matches!(gp.predict(&[1.7695e9]), Err(Error::Imprecise { .. })));
    }

    fn a_heavy_tail_is_right_or_refused_however_far() {
        let (narrow, wide) = (kernel::RationalQuadratic::new([1.0f32], 0.01).unwrap(), kernel::RationalQuadratic::new([1.0f64], 0.01).unwrap());
        let mut storage = Nine::new();
        let mut gp = Gp::new(narrow, 0.1, &mut storage).unwrap();
        gp.observe(&[0.0], 1.01).unwrap();
        assert_near(gp.mean(&[1e18]).unwrap(), wide.covariance(&[0.0], &[1e18]).unwrap(), 1e-5);
        assert_eq!(gp.predict(&[1e20]), Err(Error::NonFinite));
    }

    fn a_weight_of_zero_ignores_its_input_however_large() {
        let (rbf, mut storage) = (kernel::Rbf::new([1.0]).unwrap(), Nine::new());
        let gp = Gp::new(rbf, field::Quadratic::new(0.5, [0.0], [0.0]).unwrap(), &mut storage).unwrap();
        assert_near(gp.predict(&[1e37]).unwrap().std, libm::sqrt(1.25), 1e-6);
    }

    fn a_reading_where_the_prior_has_no_variance_cannot_be_wild() {
        let mut storage = Nine::new();
        let mut gp = Gp::new(kernel::Linear::new(0.0, [1.0], [0.0]).unwrap(), 0.1, &mut storage).unwrap();
        assert_eq!((gp.observe(&[0.0], 1e16), gp.observe(&[0.0], 1.0)), (Err(Error::Imprecise { point: 0 }), Ok(())));
    }

    fn a_window_withholds_its_answers_only_while_its_readings_contradict_each_other() {
        let mut storage = Nine::new();
        let mut gp = Gp::new(kernel::Rbf::new([100.0]).unwrap(), 0.01, &mut storage).unwrap().when_full(WhenFull::DropOldest);
        for step in 0..40u8 {
            gp.observe(&[step.into()], if step < 20 { 0.0 } else { 3.0 }).unwrap();
            assert_eq!(gp.predict(&[step.into()]).is_err(), (20..28).contains(&step), "{step}");
            assert!(gp.posterior().predict(&[step.into()]).is_ok());
        }
        assert_near(gp.mean(&[39.0]).unwrap(), 3.0, 0.01);
    }

    fn an_adaptive_gp_on_enough_points_is_the_exact_one_and_can_be_saved() {
        let (kernel, mut storage, mut other) = (kernel::Rbf::new([2.0]).unwrap(), Nine::new(), Nine::new());
        let (mut points, mut exact) = (Gp::new(kernel, 0.5, &mut storage).unwrap(), Gp::new(kernel, 0.5, &mut other).unwrap());
        (0..9u8).for_each(|x| points.observe_with_noise(&[0.6 * f32::from(x) - 1.0], 0.0, 0.01).unwrap());
        let (mut state, mut image) = ([[0.0; 2]; kriglet::adaptive_state(9, 1)], [0; 480]);
        let mut gp = Adaptive::new(points.inducing(), 1.0, &mut state).unwrap();
        (0..9).map(wave).for_each(|(x, y)| gp.observe(&x, y).and(exact.observe(&x, y)).unwrap());
        let before = gp.predict(&[1.3]);
        assert!(gp.observe(&[1.0], f32::NAN).is_err() && gp.observe(&[1.0], 1e20).is_err() && gp.predict(&[1.3]) == before);
        assert_alike(before, exact.predict(&[1.3]));
        let (ours, theirs) = (gp.posterior().slopes(&[1.3]).unwrap(), exact.posterior().slopes(&[1.3]).unwrap());
        assert_near(ours.mean[0], theirs.mean[0].into(), 1e-3);
        assert_near(ours.std[0], theirs.std[0].into(), 1e-3);
        let [ours, theirs] = [gp.posterior().joint(&[[1.3], [2.9]]), exact.posterior().joint(&[[1.3], [2.9]])].map(Result::unwrap);
        ours.covariance.iter().zip(&theirs.covariance).for_each(|(&ours, &theirs)| assert_near(ours, theirs.into(), 1e-3));
        gp.save(1, 2).read(0, &mut image);
        gp.clear();
        assert_eq!(exact.restore(1, from(&image)), Err(Error::Blob(Fault::Mismatched)));
        assert_eq!((gp.restore(1, from(&image)), gp.predict(&[1.3])), (Ok(2), before));
    }

    fn plain_numbers_serve_as_a_variance_and_a_mean() {
        let mut storage = <kriglet::storage![f32, capacity = 2]>::new();
        let gp = Gp::with_mean(5.0 + 4.0 * kernel::Matern52::new([2.0]).unwrap(), 4.0, 20.0, &mut storage).unwrap();
        assert_eq!(gp.predict(&[1.0]), Ok(Prediction { mean: 20.0, std: 5.0, latent_std: 3.0 }));
        let (rbf, mut storage) = (kernel::Rbf::new([1.0]).unwrap(), Nine::new());
        assert_refused(Gp::with_mean(rbf, 0.1, f32::NAN, &mut storage), "mean", Range::Finite);
        assert_refused(Gp::new(-1.0 * (-1.0 * rbf), 0.1, &mut storage), "variance", Range::NonNegative);
        assert_refused(kernel::Scaled::new(-1.0 * rbf, 2.0).unwrap().covariance(&[0.0], &[0.0]), "variance", Range::NonNegative);
        assert_eq!((4.0 * kernel::Rbf::new([1.0f64]).unwrap()).covariance(&[0.0], &[0.0]), Ok(4.0));
    }

    fn storage_takes_its_size_from_the_kernel() {
        type Wide = kernel::Sum<kernel::Periodic<[f32; 2]>, kernel::Mlp<[f32; 2]>>;
        type Memory = kriglet::storage![kernel = Wide, capacity = 5, outputs = 3];
        assert_eq!(size_of::<Memory>(), kriglet::parts::storage_bytes::<f32>(5, 2, 3, 8));
        assert_eq!(size_of::<kriglet::storage![f64, capacity = 6, inputs = 1, outputs = 3]>(), kriglet::parts::storage_bytes::<f64>(6, 1, 3, 3));
        let kernel: Wide = kernel::Periodic::new([1.0; 2], [3.0; 2]).unwrap() + kernel::Mlp::new([1.0; 2], 1.0).unwrap();
        let prior = kriglet::Parts { kernel, noise: 0.02, outputs: [1.0, 10.0, 100.0].map(|scale| kriglet::Output { mean: 0.0, scale }) };
        let (mut storage, mut copy) = (Memory::new(), Memory::new());
        let mut gp = Gp::with_prior(prior, &mut storage).unwrap();
        (0..5).map(wave).for_each(|([x], y)| gp.observe_each(&[x, y], &[y, 10.0 * y, 100.0 * y], None).unwrap());
        copy.copy_from(&storage);
        let (([x], y), gp) = (wave(4), Gp::resume(prior, &mut copy));
        assert_near(gp.posterior().mean_each(&[x, y]).unwrap()[2], 100.0 * f64::from(y), 0.5);
        assert_eq!(gp.readings().last().map(|reading| reading.x), Some([x, y]));
    }

    fn a_noise_too_small_for_the_float_type_is_refused_at_once() {
        let (kernel, mut storage) = (2500.0 * kernel::Gibbs::new(1.0).unwrap(), Nine::new());
        assert!(matches!(Gp::new(kernel, 0.05, &mut storage), Err(Error::NoiseTooSmall { remedy }) if remedy.contains("f64")));
        assert!(Gp::new(kernel, 0.38, &mut storage).is_err());
        Gp::new(kernel, 0.39, &mut storage).unwrap().observe(&[0.0], 30.0).unwrap();
        let mut storage = <kriglet::storage![f64, capacity = 1]>::new();
        Gp::new(2500.0 * kernel::Gibbs::new(1.0).unwrap(), 0.05, &mut storage).unwrap().observe(&[0.0], 30.0).unwrap();
    }

    fn vectors_go_in_and_matrices_come_out() {
        let (kernel, mut storage) = (kernel::Rbf::new([1.0, 2.0]).unwrap(), <kriglet::storage![f32, capacity = 3]>::new());
        let mut gp = Gp::new(kernel, 0.5, &mut storage).unwrap();
        gp.observe(&Vector2::new(0.0, 0.0), 1.0).unwrap();
        let inputs = [Vector2::new(1.0, 0.0), Vector2::new(0.0, 2.0), Vector2::new(-1.0, 2.0)];
        assert_eq!(gp.predict(&inputs[2]), gp.predict(&[-1.0, 2.0]));
        let (joint, gram) = (gp.posterior().joint(&inputs).unwrap(), kernel.gram(&inputs).unwrap());
        let k = [-0.5, -0.5, -1.0].map(libm::exp);
        for (i, j) in (0..9).map(|entry| (entry / 3, entry % 3)) {
            assert_near(joint.mean[i], k[i] / 1.25, 1e-6);
            assert_near(joint.covariance[(i, j)], f64::from(gram[(i, j)]) - k[i] * k[j] / 1.25, 1e-6);
        }
        let gradient = gp.posterior().slopes(&inputs[2]).unwrap().mean_gradient();
        assert_near(gradient.x, k[2] / 1.25, 1e-6);
        assert_near(gradient.y, -0.5 * k[2] / 1.25, 1e-6);
        assert_eq!(gp.posterior().jacobian(&inputs[2]), Ok(gradient.transpose()));
    }

    fn one_reading_has_its_closed_form() {
        one_reading::<f32>(&mut kriglet::Storage::new(), 5e-7);
        one_reading::<f64>(&mut kriglet::Storage::new(), 1e-15);
    }

    fn single_precision_agrees_with_double_at_every_size() {
        let mut narrow = <kriglet::storage![f32, capacity = 21, inputs = 1, width = 5]>::new();
        let mut wide = <kriglet::storage![f64, capacity = 21, inputs = 1, width = 5]>::new();
        fn kernel<T: Float>() -> impl Kernel<Input = [T; 1]> {
            let lengthscale = field::LogLinear::new(T::of(0.5), [T::of(-0.3)]).unwrap();
            kernel::Gibbs::with_base(lengthscale, base::Matern52).unwrap() + kernel::Mlp::new([T::of(9.0)], T::of(1.0)).unwrap()
        }
        let mut single = Gp::new(kernel::<f32>(), 0.05, &mut narrow).unwrap();
        let mut double = Gp::new(kernel::<f64>(), 0.05, &mut wide).unwrap();
        for ([x], y) in (0..21).map(wave) {
            single.observe(&[x], y).unwrap();
            double.observe(&[x.into()], y.into()).unwrap();
            for query in [-1.0, 2.2, 4.9] {
                let (ours, exact) = (single.predict(&[query]).unwrap(), double.predict(&[query.into()]).unwrap());
                assert_near(ours.mean, exact.mean, 0.002 * exact.std);
                assert_near(ours.latent_std, exact.latent_std, 0.002 * exact.std);
                assert_eq!(single.mean(&[query]), Ok(ours.mean));
            }
        }
    }

    fn a_failed_call_leaves_the_gp_as_it_was() {
        let mut storage = <kriglet::storage![f32, capacity = 10, inputs = 1]>::new();
        let mut gp = Gp::new(kernel::Matern32::new([1.0]).unwrap(), 0.1, &mut storage).unwrap();
        gp.observe_all((1..6).map(wave)).unwrap();
        gp.observe_with_noise(&[-200.0], 0.0, 0.0).unwrap();
        let before = (gp.predict(&[1.0]), gp.log_marginal_likelihood(), gp.len());
        let outcomes = [
            gp.observe(&[f32::NAN], 0.0),
            gp.observe(&[0.0], f32::INFINITY),
            gp.observe(&[0.0], 1e30),
            gp.observe_with_noise(&[-200.0], 1.0, 0.0),
            gp.observe_with_noise(&[-200.0], 1.0, 1e-3),
            gp.observe(&[1.0], 1e6),
            gp.observe_all((6..11).map(wave)),
        ];
        let errors = [Error::NonFinite, Error::NonFinite, Error::NonFinite, Error::NotPositiveDefinite { point: 6 },
            Error::Imprecise { point: 6 }, Error::Imprecise { point: 6 }, Error::Full];
        assert_eq!(outcomes, errors.map(Err));
        assert_eq!((gp.predict(&[1.0]), gp.log_marginal_likelihood(), gp.len()), before);
        gp.observe_all((6..10).map(wave)).unwrap();
        assert_eq!(gp.len(), gp.capacity());
    }

    fn readings_one_by_one_equal_readings_at_once_in_used_storage() {
        let mut storage = <kriglet::storage![f32, capacity = 16, inputs = 1]>::new();
        let mut gp = Gp::new(kernel::Rbf::new([0.3]).unwrap(), 0.3, &mut storage).unwrap();
        gp.observe_all((20..36).map(wave)).unwrap();
        let mut gp = Gp::new(kernel::Rbf::new([0.7]).unwrap(), 0.1, &mut storage).unwrap();
        (0..9).map(wave).for_each(|(x, y)| gp.observe(&x, y).unwrap());
        let one_by_one = gp.predict(&[2.0]);
        gp.clear();
        gp.observe_all((0..9).map(wave)).unwrap();
        assert_eq!(gp.predict(&[2.0]), one_by_one);
    }

    fn no_input_gives_a_nan() {
        fn probe<K: Kernel<Input = [f32; 1]>>(kernel: K) {
            let kernel_repeats = core::any::type_name::<K>().contains("Periodic");
            let mut storage = <kriglet::storage![f32, capacity = 3, inputs = 1, width = 8]>::new();
            let mut gp = Gp::new(kernel, 0.1, &mut storage).unwrap();
            gp.observe_all((0..3).map(wave)).unwrap();
            assert_eq!(gp.predict(&[f32::NAN]), Err(Error::NonFinite));
            for x in [0.0, 1e-44, 1e-20, 1e9, -1e19, 1e30, f32::MAX, f32::NEG_INFINITY] {
                match gp.predict(&[x]) {
                    Ok(answer) => assert!((answer.mean + answer.latent_std).is_finite() && answer.std >= 0.1),
                    Err(Error::Imprecise { .. }) => assert!(x.abs() >= 1e9 && kernel_repeats),
                    Err(error) => assert!(error == Error::NonFinite && x.abs() > 1e18),
                }
            }
        }
        probe(kernel::Matern52::new([1.0]).unwrap());
        probe(kernel::Fbm::new(0.3).unwrap());
        probe(kernel::Mlp::new([1.0], 0.0).unwrap());
        probe(kernel::Periodic::new([1.0], [0.7]).unwrap());
        probe(kernel::RationalQuadratic::new([1.0], 0.1).unwrap());
        probe(kernel::NeuralTangent::new([kernel::Relu; 2], 2.0, 0.0).unwrap());
        probe(kernel::Gibbs::new(field::LogLinear::new(0.0, [1.0]).unwrap()).unwrap());
    }

    fn far_from_the_readings_the_prior_returns() {
        let mut storage = <kriglet::storage![f32, capacity = 5, inputs = 1]>::new();
        let kernel = kernel::Constant::new(4.0).unwrap() * kernel::Matern52::new([1.0]).unwrap();
        let noise = field::Steps::new([100.0], [0.1, 1.5], 0).unwrap();
        let mut gp = Gp::with_mean(kernel, noise, mean::Linear::new(3.0, [0.5]).unwrap(), &mut storage).unwrap();
        gp.observe_all((0..5).map(wave)).unwrap();
        assert_eq!(gp.predict(&[1e6]), Ok(kriglet::Prediction { mean: 500_003.0, std: 2.5, latent_std: 2.0 }));
    }

    fn invalid_parameters_are_named() {
        assert_refused(kernel::Rbf::new([1.0, 0.0]), "lengthscale", Range::Positive);
        assert_refused(kernel::Rbf::new([f32::NAN]), "lengthscale", Range::Positive);
        assert_refused(kernel::Fbm::<[f32; 1]>::new(1.01), "hurst", Range::UpToOne);
        assert_refused(kernel::Polynomial::new(2, -1.0, [1.0]), "bias", Range::NonNegative);
        assert_refused(kernel::Gibbs::<[f32; 1], _>::new(-1.0), "lengthscale", Range::Positive);
        assert_refused(kernel::GibbsPerInput::<[f32; 3], _, _>::new([1.0; 2], base::Rbf), "lengthscale", Range::MatchingLength);
        assert_refused(kernel::On::<[f32; 2], _, _>::new(kernel::Rbf::new([1.0f32]).unwrap(), [2]), "inputs", Range::InputIndex);
        assert_refused(field::Knots::new([1.0, 1.0], [1.0, 2.0], 0), "at", Range::Increasing);
        assert_refused(envelope::Gaussian::new(-0.1), "rate", Range::NonNegative);
        assert_refused(kernel::LocallyStationary::rbf_gaussian(kernel::Rbf::new([0.1, 1.0]).unwrap(), -0.51), "rate", Range::WithinRbf);
        assert_refused(kernel::NeuralNet::<f32, 1, 2>::from_sigma(nalgebra::Matrix2::new(1.0, 2.0, 2.0, 1.0)), "sigma", Range::SemiDefinite);
        assert!(size_of::<Error>() <= 3 * size_of::<usize>());
    }

    fn a_point_outside_a_warp_names_it() {
        let kernel = kernel::Warped::new(kernel::Rbf::new([1.0; 2]).unwrap(), ([warp::BoxCox::new(0.5).unwrap()], [warp::Probit])).unwrap();
        let at = |x| kernel.covariance(&x, &[1.0f32, 0.5]);
        assert_eq!(at([0.0, 0.5]), Err(Error::OutsideDomain { of: "box_cox", domain: Range::Positive }));
        assert_eq!(at([1.0, 1.0]), Err(Error::OutsideDomain { of: "probit", domain: Range::OpenUnit }));
        assert_near(at([4.0, 0.841_344_8]).unwrap(), libm::exp(-2.5), 1e-6);
    }

    fn closures_serve_as_fields_warps_and_envelopes() {
        let gibbs = kernel::Gibbs::new(|x: &[f32; 1]| 1.0 + x[0]).unwrap();
        assert_near(gibbs.covariance(&[0.0], &[1.0]).unwrap(), libm::sqrt(0.8) * libm::exp(-0.2), 1e-6);
        assert_refused(gibbs.covariance(&[-2.0], &[1.0]), "field", Range::Positive);
        let rbf = kernel::Rbf::new([1.0]).unwrap();
        let warped = kernel::Warped::new(rbf, |x: &[f32; 2]| [x[0] - x[1]]).unwrap();
        assert_near(warped.covariance(&[3.0, 1.0], &[1.0, 0.0]).unwrap(), libm::exp(-0.5), 1e-6);
        let enveloped = kernel::LocallyStationary::with_unchecked_envelope(rbf, |s: &[f32; 1]| Number::exp(s[0]));
        let mut storage = <kriglet::storage![f32, capacity = 1, inputs = 1]>::new();
        let mut gp = Gp::new(enveloped, 1.0, &mut storage).unwrap();
        gp.observe(&[0.0], 2.0).unwrap();
        assert_near(gp.mean(&[1.0]).unwrap(), libm::exp(0.5), 1e-6);
    }

    fn a_whole_sigma_matches_its_diagonal() {
        let whole = kernel::NeuralNet::<f32, 1, 2>::from_sigma(nalgebra::Matrix2::new(2.0, 0.0, 0.0, 0.5)).unwrap();
        let inputs = [[-1.0], [0.0], [30.0]];
        let (gram, diagonal) = (whole.gram(&inputs).unwrap(), kernel::Mlp::neural_net([0.5], 2.0).unwrap().gram(&inputs).unwrap());
        gram.iter().zip(&diagonal).for_each(|(&whole, &diagonal)| assert_near(whole, diagonal.into(), 1e-6));
        assert_near(gram[(1, 1)], core::f64::consts::FRAC_2_PI * libm::asin(0.8), 1e-6);
    }

    fn a_saturated_arcsine_keeps_its_digits() {
        let (narrow, wide) = (kernel::Mlp::new([1.0f32], 1.0).unwrap(), kernel::Mlp::new([1.0f64], 1.0).unwrap());
        assert_near(narrow.covariance(&[9e3], &[1e4]).unwrap(), wide.covariance(&[9e3], &[1e4]).unwrap(), 2e-7);
    }

    fn samples_pass_through_exact_readings_and_need_their_scratch() {
        let mut storage = <kriglet::storage![f32, capacity = 2, inputs = 1]>::new();
        let mut gp = Gp::new(kernel::Rbf::new([1.0]).unwrap(), 0.0, &mut storage).unwrap();
        gp.observe(&[0.0], 3.0).unwrap();
        let (mut rng, mut scratch, mut values) = (Xoshiro128PlusPlus::seed_from_u64(7), [0.0; 32], [0.0; 3]);
        let (inputs, needed) = ([[2.0], [0.0], [2.0]], gp.posterior().sample_scratch(3));
        assert_eq!(gp.posterior().sample(&inputs, &mut rng, &mut scratch[..needed - 1], &mut values), Err(Error::Full));
        gp.posterior().sample(&inputs, &mut rng, &mut scratch[..needed], &mut values).unwrap();
        assert_near(values[1], 3.0, 0.01);
        assert_near(values[2], values[0].into(), 0.01);
    }
}
