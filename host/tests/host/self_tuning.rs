//! A GP that starts from nothing, and tuning within limits.

use kriglet::{Error, Goal, SelfTuning, Setup, Tuning};
use kriglet_host::emulator::{self, TIMEOUT};
use kriglet_host::export::{self, Chip, Export, Learning, Leaving, Precision};
use kriglet_host::fit::Options;
use kriglet_host::{Model, table::Dataset};

use crate::c_library::assert_in_c;
use crate::support::{
    Folder, Random, assert_mentions, fit, fixed, predict, repository, rows, synthetic, with_kernel,
};

fn taught<const D: usize>(data: &Dataset, bends: bool) -> SelfTuning<f32, D, 32> {
    let mut gp = SelfTuning::new(Setup { inputs: [[0.0, 1.0]; D], outputs: [[0.0, 1.0]], bends }).unwrap();
    for (row, &y) in data.targets().columns()[0].iter().enumerate() {
        gp.observe(&std::array::from_fn(|input| data.inputs().columns()[input][row] as f32), &[y as f32])
            .unwrap();
    }
    gp
}

fn settle<const D: usize>(gp: &mut SelfTuning<f32, D, 32>) {
    assert!((0..1000).any(|_| !gp.refine().unwrap()));
}

#[test]
fn from_length_scales_ten_times_wrong_it_reaches_the_hosts_fit() {
    for (seed, wrong) in (0..6).zip([0.1, 10.0].into_iter().cycle()) {
        let data =
            synthetic(32, 2, seed, |x| (900.0 + 50.0 * (7.0 * x[0]).sin() * (1.0 + (3.0 * x[1]).cos()), 8.0));
        let (host, mut gp) = (fit(&data, &with_kernel("matern52")), taught::<2>(&data, false));
        gp.set_lengthscale(0, [0.35 * wrong, 0.9 * wrong]).unwrap();
        settle(&mut gp);
        let own = gp.learned(0).unwrap();
        let centred = crate::support::transformed(&data, |_, x| x, |y| y - f64::from(own.mean));
        let same = fixed(
            &centred,
            &format!("{} * matern52({:?})", own.amplitude.powi(2), own.lengthscale),
            own.noise.into(),
        );
        let behind = host.summary().log_marginal_likelihood - same.summary().log_marginal_likelihood;
        assert!(behind < 0.1, "{behind} at seed {seed}: {own:?} against {}", host.kernel());
        let ([ours], exact) = (gp.predict(&[0.3, 0.6]).unwrap(), predict(&same, &rows(&[[0.3, 0.6]]))[0]);
        assert!(
            (f64::from(ours.mean - own.mean) - exact.mean).abs() + (f64::from(ours.std) - exact.std).abs()
                < 0.01 * exact.std
        );
    }
}

#[test]
fn it_learns_that_a_length_scale_shrinks_along_an_input() {
    let mut gp = taught::<1>(&synthetic(32, 1, 1, |x| ((1.3 * (2.4 * x[0]).exp()).sin(), 0.03)), true);
    settle(&mut gp);
    assert!((-3.4..-1.2).contains(&gp.learned(0).unwrap().bend[0]), "{:?}", gp.learned(0));
}

#[test]
fn a_call_that_fails_or_finds_nothing_changes_no_answer_and_saving_keeps_all() {
    let mut gp = taught::<1>(&synthetic(40, 1, 1, |x| ((5.0 * x[0]).sin(), 0.1)), true);
    let (mut steps_in_vain, at) = (0, [0.37]);
    for _ in 0..60 {
        let before = (gp.learned(0).unwrap(), gp.predict(&at));
        gp.refine().unwrap();
        steps_in_vain += usize::from(gp.learned(0).unwrap() == before.0);
        assert!(gp.learned(0).unwrap() != before.0 || gp.predict(&at) == before.1);
    }
    let (before, mut bytes) = (gp.predict(&at), vec![0; gp.save(7, 42).size()]);
    assert!(
        [(f32::NAN, 0.0), (0.5, f32::INFINITY), (0.5, 3e38), (1e9, 0.0)]
            .iter()
            .all(|&(x, y)| gp.observe(&[x], &[y]).is_err())
    );
    assert!(steps_in_vain > 20 && gp.predict(&at) == before && gp.readings().len() == 32);

    gp.save(7, 42).read(0, &mut bytes);
    let read = |at: usize, into: &mut [u8]| {
        bytes.get(at..at + into.len()).map(|own| into.copy_from_slice(own)).ok_or(())
    };
    let mut again = SelfTuning::<f32, 1, 32>::EMPTY;
    assert_eq!((again.predict(&at), again.restore(7, read)), (Err(Error::Damaged), Err(Error::Damaged)));
    again.start(gp.setup()).unwrap();
    assert!(
        again.restore(8, read).is_err() && again.restore(7, read) == Ok(42) && again.predict(&at) == before
    );
    let sample = std::fs::read(repository("tests/formats/v3/self_tuning.state")).unwrap();
    again.start(gp.setup()).unwrap();
    assert_eq!(
        again.restore(7, |at, into| sample
            .get(at..at + into.len())
            .map(|own| into.copy_from_slice(own))
            .ok_or(())),
        Ok(42)
    );
    assert!(
        again.readings() == gp.readings()
            && (again.predict(&at).unwrap()[0].mean - 1.85_f32.sin()).abs() < 0.1
    );
}

#[test]
fn tuning_reaches_a_limit_and_seldom_passes_it() {
    let (mut broken, mut left) = (0, 0.0);
    for mut random in (0..10).map(Random::new) {
        // The second output is flat and then steep, and the best that it allows is a merit of 0.
        let edge = (0.9 + 0.3 * random.uniform()) as f32;
        let trial =
            |[a, b]: [f32; 2]| [a + b - 2.0 * (a - b).powi(2) - edge - 0.2, 50.0 * (a + b - edge).max(0.0)];
        let mut gp = SelfTuning::<f32, 2, 30, 2>::new(Setup {
            inputs: [[0.0, 1.0]; 2],
            outputs: [[0.0, 1.0]; 2],
            bends: true,
        })
        .unwrap();
        let tuning = Tuning {
            goal: Goal::Highest,
            limits: [[f32::NEG_INFINITY, f32::INFINITY], [f32::NEG_INFINITY, 10.0]],
            start: [0.3, 0.05],
        };
        assert!(gp.ask(&tuning) == Ok(tuning.start) && gp.best(&tuning) == Ok(None));
        assert!(
            gp.ask(&Tuning { start: [2.0, 0.0], ..tuning }).is_err()
                && gp.ask(&Tuning { limits: [[1.0, 0.0]; 2], ..tuning }).is_err()
        );
        for _ in 0..30 {
            let x = gp.ask(&tuning).unwrap();
            broken += usize::from(trial(x)[1] > 10.0);
            gp.tell(&x, &trial(x).map(|y| y + 0.01 * random.normal() as f32)).unwrap();
        }
        left -= trial(gp.best(&tuning).unwrap().unwrap().x)[0] / 10.0;
    }
    assert!(broken < 15 && (0.0..0.06).contains(&left), "{broken} {left}");
}

#[test]
fn the_command_starts_from_ranges_or_from_a_header() {
    let folder = Folder::new();
    folder.write("names.csv", "volts;ohms\r\n").write("at.csv", "volts\n1\n");
    folder.run("kriglet fit -o ranges.json --range volts=-5:5 --range ohms=100:300");
    folder.run("kriglet fit names.csv -o header.json --range volts=-5:5 --range ohms=100:300");
    assert_eq!(folder.read("ranges.json"), folder.read("header.json"));
    assert_mentions(folder.run("kriglet predict ranges.json at.csv"), &["\n1,200,50.0"]);
    assert_mentions(folder.fail("kriglet fit names.csv -o model.json"), &["no rows", "--range"]);
    assert_mentions(
        folder.fail("kriglet fit names.csv -o model.json --range ohms=0:1"),
        &["--range volts=LOW:HIGH"],
    );
    assert_mentions(folder.fail("kriglet export ranges.json --lang c -o gp"), &["--window"]);
}

#[test]
#[ignore = "needs QEMU and arm-none-eabi-gcc"]
fn chips_learn_their_own_values_and_tune_from_c() {
    let ranges = vec![("x0".into(), [0.0, 1.0]), ("x1".into(), [0.0, 1.0])];
    let model =
        Model::blank(&["x0".into(), "x1".into()], &["y".into()], &Options { ranges, ..Options::default() })
            .unwrap();
    let data = synthetic(20, 2, 1, |x| (300.0 * (4.0 * x[0]).sin() + 50.0 * x[1], 10.0));
    for (chip, precision) in [(Chip::M3, Precision::Single), (Chip::M7, Precision::Double)] {
        let learning = Some(Learning::Window { size: 16, drop: Leaving::Oldest });
        let export =
            Export::new(&model, export::Options { chip, precision, learning, ..Default::default() }).unwrap();
        let run =
            emulator::run_after(&export, Some(&data), &rows(&[[0.4, 0.5], [1.9, 0.5]]), TIMEOUT).unwrap();
        run.check().unwrap();
        let (inside, lengths) = (&run.answers[0], &run.learned[0][3..5]);
        assert!(
            (inside.chip[0].mean - 325.0).abs() < 30.0 && 3.0 * lengths[0] < lengths[1],
            "{:?} {:?}",
            run.answers,
            run.learned
        );
        assert!(!inside.outside && run.answers[1].outside && run.stack_bytes <= run.footprint.stack_bytes);
    }

    let folder = Folder::new();
    folder.run("kriglet fit -o model.json --range gain=0:4 --y merit,heat");
    folder.run("kriglet export model.json --lang c -o . --window 20");
    let preamble = "model_state state; model_best best; float x;
        const model_tuning tuning = {MODEL_HIGHEST, {{-INFINITY, INFINITY}, {-INFINITY, 9}}, {0.5f}};
        int safe_trials(int count) { return count == 0 || (model_state_ask(&state, &tuning, &x) == 0 && x * x <= 9
            && model_state_tell(&state, &x, (float[]){x, x * x}) == 0 && safe_trials(count - 1)); }";
    let checks = [
        "model_state_ask(&state, &tuning, &x) == -6 && model_state_init(&state) == 0",
        "model_state_best(&state, &tuning, &best) == 1 && safe_trials(20)",
        "model_state_best(&state, &tuning, &best) == 0 && best.x[0] > 2.7f && fabsf(best.expected[0].mean - best.x[0]) < 0.05f",
    ];
    assert_in_c(&folder, preamble, &checks);
}
