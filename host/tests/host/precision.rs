//! Single precision gives the right answer or none: by hand in the core, and through an export.

use kriglet::kernel::{Constant, Linear, Matern32, Mlp, Polynomial, Rbf};
use kriglet::number::Float;
use kriglet::{Error, Gp, Kernel};
use kriglet_host::export::{Chip, Export, Precision, TOLERANCE, disagreement};
use kriglet_host::{Model, fit};
use proptest::prelude::*;

use crate::support::{
    Random, assert_chip_predicts, fit, fixed, measured, seeded, sum_on, synthetic, transformed, widened,
    with_kernel,
};

/// How many of the readings `f32` accepted. It must agree with `f64` on those.
fn accepted(
    narrow: impl Kernel<Input = [f32; 1]>,
    wide: impl Kernel<Input = [f64; 1]>,
    noise: f32,
    readings: &[(f32, f32)],
) -> Result<usize, TestCaseError> {
    let mut narrow_storage = <kriglet::storage![f32, capacity = 100, inputs = 1]>::new();
    let mut wide_storage = <kriglet::storage![f64, capacity = 100, inputs = 1]>::new();
    let mut single = match Gp::new(narrow, noise, &mut narrow_storage) {
        Err(Error::NoiseTooSmall { .. }) => return Ok(0),
        single => single?,
    };
    let mut double = Gp::new(wide, f64::from(noise), &mut wide_storage)?;
    for &(x, y) in readings {
        match single.observe(&[x], y) {
            Ok(()) => double.observe(&[x.into()], y.into())?,
            Err(error) => prop_assert!(
                matches!(error, Error::Imprecise { .. } | Error::NotPositiveDefinite { .. }),
                "{error}"
            ),
        }
    }
    for x in readings.iter().flat_map(|&(x, _)| [x, x + 0.013, 2.0 * x - readings[0].0]) {
        let error = disagreement(&widened(single.predict(&[x])), &double.predict(&[x.into()])?, false);
        prop_assert!(error <= TOLERANCE, "{error} std at {x} with {} readings", single.len());
    }
    Ok(single.len())
}

fn rbf<T: Float>(lengthscale: f32) -> Rbf<[T; 1]> {
    Rbf::new([T::of(lengthscale.into())]).unwrap()
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_gp_by_hand_is_right_or_refuses(
        (kind, count, seed) in (0..5, 2..=100usize, any::<u64>()),
        noise in (-4.5..-1.0f32).prop_map(|power| 10f32.powf(power)),
        scale in (-1.0..1.0f32).prop_map(|power| 10f32.powf(power)),
        offset in prop_oneof![3 => Just(0.0f32), 1 => Just(30.0), 1 => Just(1e4)],
        misfit in prop_oneof![Just(1.0f32), Just(30.0)],
    ) {
        let mut random = Random::new(seed);
        let mut reading = || {
            let x = 3.0 * random.uniform() as f32;
            (x + offset, (x / scale).sin() + misfit * noise * random.normal() as f32)
        };
        let (readings, wide): (Vec<_>, _) = ((0..count).map(|_| reading()).collect(), f64::from(scale));
        let taken = match kind {
            0 => accepted(rbf(scale), rbf(scale), noise, &readings),
            1 => accepted(Matern32::new([scale])?, Matern32::new([wide])?, noise, &readings),
            2 => accepted(Mlp::new([scale], 1.0)?, Mlp::new([wide], 1.0)?, noise, &readings),
            3 => accepted(Polynomial::new(2, 1.0, [scale])?, Polynomial::new(2, 1.0, [wide])?, noise, &readings),
            _ => accepted(rbf(scale) + Linear::new(1.0, [1.0], [0.0])?, rbf(scale) + Linear::new(1.0, [1.0], [0.0])?, noise, &readings),
        }?;
        // Readings that suit a kernel of variance 1 are never refused at a noise of 2%.
        let is_easy = kind < 2 && noise >= 0.02 && offset < 1e3 && misfit == 1.0;
        prop_assert!(taken == count || !is_easy, "{taken} of {count}");
    }
}

#[test]
fn a_gp_by_hand_takes_every_reading_at_a_noise_of_one_percent() {
    let mut random = Random::new(3);
    let readings: Vec<(f32, f32)> = (0..100u8)
        .map(|step| f32::from(step) / 10.0)
        .map(|x| (x, 50.0 * x.sin() + 0.5 * random.normal() as f32))
        .collect();
    assert_eq!(
        accepted(
            Constant::new(2500.0).unwrap() * rbf(1.0),
            Constant::new(2500.0).unwrap() * rbf(1.0),
            0.5,
            &readings
        )
        .unwrap(),
        100
    );
}

/// The export, once its answers have been compared with those of `predict`.
fn export(model: &Model) -> Export<'_> {
    assert_chip_predicts(model, sum_on(Chip::M4F));
    Export::new(model, sum_on(Chip::M4F)).unwrap()
}

#[test]
fn copper_stays_in_single_precision() {
    assert_eq!(export(&fit(&measured("hahn1"), &with_kernel("gibbs"))).precision(), Precision::Single);
}

#[test]
fn each_remedy_is_taken_where_it_is_the_cheapest_that_works() {
    let wave =
        |noise: f64, slope: f64| synthetic(150, 1, 2, move |x| ((4.0 * x[0]).sin() + slope * x[0], noise));
    let plain = fixed(&wave(0.1, 0.0), "rbf(0.3)", 0.1);
    assert!(export(&plain).notes().is_empty());

    let cancelling = fixed(&wave(0.03, 0.0), "rbf(0.3)", 0.01);
    assert!(
        export(&cancelling).remedy().calmed_weights && export(&cancelling).precision() == Precision::Single
    );

    let steep = fixed(&wave(0.2, 300.0), "linear(1e5, 1e5) + rbf(0.3)", 0.2);
    assert!(export(&steep).remedy().trend_left.is_some() && export(&steep).precision() == Precision::Single);

    let quiet = fixed(&wave(1e-4, 0.0), "rbf(0.3)", 1e-4);
    let quiet = export(&quiet);
    assert!(quiet.precision() == Precision::Double && quiet.remedy().reduced_basis && quiet.points() < 30);
    crate::support::assert_mentions(quiet.notes().join("\n"), &["exported in f64", "of the 150 points"]);

    let offset = fit(&transformed(&wave(0.1, 0.0), |_, x| x, |y| y + 1e9), &with_kernel("rbf"));
    assert_eq!(export(&offset).precision(), Precision::DoubleInterface);
}

#[test]
fn an_origin_is_declared_only_for_an_input_that_needs_one() {
    let data = synthetic(60, 2, 4, |x| ((6.0 * x[0]).sin() + (6.0 * x[1]).sin(), 0.1));
    let model = fit(
        &transformed(&data, |input, x| [1.8e9 + 600.0 * x, 1000.0 + 20.0 * x][input], |y| y),
        &fit::Options { starts: Some(1), ..with_kernel("warped(matern52, log)") },
    );
    let export = export(&model);
    assert_eq!(export.precision(), Precision::Single, "{} {}", model.kernel(), model.noise());
    assert!((export.origins()[0] - 1.8e9).abs() < 600.0 && export.origins()[1] == 0.0);
}
