//! Families of units, on simulated pressure sensors with a span of 1,000 kPa.

use std::sync::LazyLock;

use kriglet_host::export::{self, Export};
use kriglet_host::fit::Options;
use kriglet_host::model::Defect;
use kriglet_host::table::{Dataset, Rows};
use kriglet_host::{Model, report};

use crate::support::{Folder, Random, assert_mentions, dataset, fit, predict};

struct Sensor([f64; 6]);

impl Sensor {
    fn new(random: &mut Random) -> Self {
        Self([0.02, 0.004, 0.01, 0.003, 0.001, 2e4].map(|spread| spread * random.normal()))
    }

    /// The raw pressure and temperature, with no noise.
    fn counts(&self, kpa: f64, celsius: f64) -> [f64; 2] {
        let (own, t, p) = (self.0, (celsius - 25.0) / 100.0, kpa / 1000.0);
        let span = 6e6 * (1.0 + own[0]) * (1.0 - (0.19 + own[1]) * t + 0.045 * t * t - 0.008 * t.powi(3));
        let zero = 4e6
            + 6e6 * (own[2] + (0.02 + own[3]) * t + 0.006 * t * t + 0.0015 * ((celsius + 5.0) / 18.0).tanh());
        [
            zero + span * (p - (0.012 + own[4]) * p * p + 0.002 * p.powi(3)),
            8e6 + own[5] + 2.4e6 * (t + 0.06 * t * t) + 8e3 * p,
        ]
    }

    fn sweep(
        &self,
        random: &mut Random,
        [pressures, temperatures]: [u32; 2],
        noise: f64,
    ) -> (Vec<[f64; 2]>, Vec<f64>) {
        let reading = |step: u32| {
            let kpa = 1000.0 * f64::from(step % pressures) / f64::from(pressures - 1);
            let [p, t] =
                self.counts(kpa, -40.0 + 165.0 * f64::from(step / pressures) / f64::from(temperatures - 1));
            ([p + noise * 600.0 * random.normal(), t + noise * 50.0 * random.normal()], kpa)
        };
        (0..pressures * temperatures).map(reading).unzip()
    }
}

/// Sweeps of so many units, in which one reading is a fault.
fn sweeps(units: u32) -> Dataset {
    let (mut random, mut x, mut y) = (Random::new(1), vec![], vec![]);
    for serial in 0..units {
        let (counts, kpa) = Sensor::new(&mut random).sweep(&mut random, [6, 10], 1.0);
        x.extend(counts.into_iter().map(|[p, t]| [p, t, f64::from(serial)]));
        y.extend(kpa);
    }
    y[33] += 40.0;
    dataset(&x, &y)
}

static FAMILY: LazyLock<Model> = LazyLock::new(|| {
    Model::from_json(&fit(&sweeps(6), &Options { unit: Some("x2".into()), ..Options::default() }).to_json())
        .unwrap()
});

#[test]
fn nine_readings_calibrate_a_unit_and_one_that_is_off_fails_it() {
    let (mut random, mut largest) = (Random::new(2), vec![]);
    assert_eq!(Vec::from_iter(FAMILY.summary().faults.iter().map(|fault| fault.value)), [640.0]);
    for wrong in 0..9 {
        let sensor = Sensor::new(&mut random);
        let ((x, mut y), (truth_x, truth)) =
            (sensor.sweep(&mut random, [3, 3], 1.0), sensor.sweep(&mut random, [13, 17], 0.0));
        let unit = FAMILY.like(&dataset(&x, &y), false).unwrap();
        let answers = predict(&unit, dataset(&truth_x, &truth).inputs());
        let errors = Vec::from_iter(
            answers.iter().zip(&truth).map(|(answer, truth)| ((answer.mean - truth).abs(), answer.std)),
        );
        assert!(errors.iter().all(|(error, std)| *std < 0.25 && *error < 3.0 * std), "{errors:?}");
        largest.push(errors.iter().map(|error| error.0).fold(0.0, f64::max));
        assert_eq!(unit.inspect(&[], 0).unwrap().defect, None);
        y[wrong] += 3.0;
        let defect = FAMILY.like(&dataset(&x, &y), false).unwrap().inspect(&[], 0).unwrap().defect;
        assert!(matches!(defect, Some(Defect::UnlikeTheFamily { .. })), "reading {wrong}: {defect:?}");
    }
    largest.sort_by(f64::total_cmp);
    assert!(largest[4] < 0.3, "{largest:?}");
}

#[test]
fn the_plan_gives_the_accuracy_that_it_promises() {
    let plan = &FAMILY.summary().family.as_ref().unwrap().plan;
    assert!(plan.iter().map(|own| -own.usual_std).is_sorted() && plan[8].largest_std < 0.3, "{plan:?}");
    let (x, y): (Vec<_>, Vec<_>) = plan[..6].iter().map(|own| (own.inputs.clone(), own.targets[0])).unzip();
    let stds = predict(&FAMILY.like(&dataset(&x, &y), false).unwrap(), FAMILY.readings().inputs());
    let usual = (stds.iter().map(|answer| answer.std.powi(2)).sum::<f64>() / stds.len() as f64).sqrt();
    assert!((usual / plan[5].usual_std - 1.0).abs() < 0.02, "{usual} {plan:?}");
    assert_mentions(report::page(&FAMILY).unwrap(), &["A family of 6 units", "What to measure"]);
}

#[test]
fn the_firmware_has_the_numbers_and_the_room_for_its_units_in_either_form() {
    let mut random = Random::new(3);
    let (x, y) = Sensor::new(&mut random).sweep(&mut random, [3, 3], 1.0);
    let unit = FAMILY.like(&dataset(&x, &y), false).unwrap();
    for form in [export::Form::Table, export::Form::Sum] {
        let options = export::Options { form, ..Default::default() };
        let (blob, module) = (
            export::blob(&unit, options.clone(), "").unwrap(),
            Export::new(&FAMILY, options).unwrap().rust(),
        );
        let room: usize = module
            .split("UNIT_MAX_BYTES: usize = ")
            .nth(1)
            .unwrap()
            .split(';')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        assert!(blob.note.is_none() && blob.error <= export::TOLERANCE && blob.file.bytes.len() <= room);
    }
}

#[test]
fn the_command_needs_three_units_and_takes_their_serial_numbers_as_labels() {
    let folder = Folder::new();
    let named = |units| {
        let data = sweeps(units);
        let inputs: Rows = data.inputs().clone().with_labels(2, &["SN-1", "SN-2", "SN-3"]).unwrap();
        folder.write_table("sweeps.csv", &Dataset::new(inputs, data.targets().clone(), None).unwrap())
    };
    assert_mentions(
        named(2).fail("kriglet fit sweeps.csv -o golden.json --unit x2"),
        &["at least 3 units", "names 2"],
    );
    assert_mentions(
        named(3).run("kriglet fit sweeps.csv -o golden.json --unit x2"),
        &["readings of a unit", "y from x0, x1\n"],
    );
}
