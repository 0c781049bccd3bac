//! The table form, replayed on the host at places that its own check did not pick.

use kriglet::Prediction;
use kriglet_host::export::{Arithmetic, Chip, Export, Form, Options, Precision, TOLERANCE};
use kriglet_host::table::{Dataset, Rows};
use kriglet_host::{Model, fit};

use crate::entries::{fitted_kernels, readings_for};
use crate::support::{
    Folder, Random, assert_mentions, dataset, fit, fixed, measured, predict, rows, synthetic, transformed,
    with_kernel, with_noise,
};

const CHIPS: [Chip; 2] = [Chip::M4F, Chip::M0];

#[track_caller]
fn table(model: &Model, chip: Chip) -> Export<'_> {
    let options = Options { chip, form: Form::Table, ..Options::default() };
    Export::new(model, options).unwrap_or_else(|error| panic!("{}: {error}", model.kernel()))
}

/// Random floats out to `spans` beyond the readings, half of them close to a reading. The host answers at all of them.
fn scattered(model: &Model, spans: f64, count: usize) -> Rows {
    let (mut random, readings) = (Random::new(9), model.readings());
    let row = |step: usize| {
        let near = (random.uniform() * readings.inputs().len() as f64) as usize;
        let along = model.inputs().iter().zip(readings.inputs().columns()).map(|(input, column)| {
            let x = match step % 2 {
                _ if column.iter().all(|&x| x == 0.0 || x == 1.0) => column[near],
                0 => input.low + (input.high - input.low) * ((1.0 + 2.0 * spans) * random.uniform() - spans),
                _ => {
                    column[near]
                        + (input.high - input.low) * 1e-9f64.powf(random.uniform()) * (random.uniform() - 0.5)
                }
            };
            input.origin + f64::from((x - input.origin) as f32)
        });
        along.collect::<Vec<_>>()
    };
    let names = model.input_names();
    let all = (0..count).map(row).filter(|row| model.predict(&Rows::new(&names, &[row]).unwrap()).is_ok());
    Rows::new(&names, &all.collect::<Vec<_>>()).unwrap()
}

/// The chip's answers and the host's.
fn both(export: &Export, at: &Rows) -> Vec<[Vec<Prediction<f64>>; 2]> {
    let chip = export.replay(at).unwrap().into_iter().map(Result::unwrap);
    chip.zip(export.model().predict(at).unwrap()).map(|(chip, host)| [chip, host.outputs]).collect()
}

#[track_caller]
fn assert_agrees(export: &Export) {
    let at = scattered(export.model(), 1.0, 10_000);
    for (row, [chip, host]) in both(export, &at).iter().enumerate() {
        let (error, at) = (export.disagreement(chip, host), at.cells(row));
        assert!(error <= TOLERANCE, "{}: {error} at {:?}", export.model().kernel(), at.collect::<Vec<_>>());
        assert!(chip.iter().all(|answer| answer.latent_std <= answer.std));
    }
}

#[test]
fn real_curves_become_small_tables_by_default() {
    for (name, most_bytes) in
        [("chwirut1", 400), ("pontius", 400), ("hahn1", 1_000), ("uneven_noise", 1_000), ("eckerle4", 3_500)]
    {
        let model = fit(&measured(name), &fit::Options::default());
        for chip in CHIPS {
            let export = Export::new(&model, Options { chip, ..Options::default() }).unwrap();
            assert_eq!((export.form(), export.precision()), (Form::Table, Precision::Single), "{name}");
            assert_eq!(export.arithmetic() == Arithmetic::Integers, !chip.has_fpu());
            assert!(export.constant_bytes() <= most_bytes, "{name}: {}", export.constant_bytes());
            assert_agrees(&export);
        }
    }
}

#[test]
#[ignore = "takes a minute"]
fn every_entry_has_a_table_that_agrees() {
    for (kernel, chip) in fitted_kernels().zip([Chip::M4F, Chip::Rv32].into_iter().cycle()) {
        let options = fit::Options { starts: Some(1), ..with_noise(&kernel, "0.1") };
        let model = fit(&readings_for(&kernel, 22), &options);
        if kernel == "neural_tangent(2, relu)" {
            // With two inputs it has a crease through each reading, at an angle that no grid can follow.
            let export = Export::new(&model, Options { chip, ..Options::default() }).unwrap();
            assert_mentions(export.notes().concat(), &["it is a kernel sum, because"]);
            assert_agrees(&table(&fit(&synthetic(22, 1, 5, |x| ((5.0 * x[0]).sin(), 0.1)), &options), chip));
        } else {
            assert_agrees(&table(&model, chip));
        }
    }
}

#[test]
fn many_decades_and_a_noise_of_a_millionth_are_held() {
    let decades: Vec<[f64; 1]> = (0..50).map(|step| [10f64.powf(f64::from(step) / 5.0 - 5.0)]).collect();
    let wide = dataset(&decades, &decades.iter().map(|x| x[0].ln().sin()).collect::<Vec<_>>());
    let diode = synthetic(45, 1, 1, |x| (1e-12 * (20.0 * x[0]).exp(), 1e-14 * (20.0 * x[0]).exp()));
    let quiet = synthetic(60, 1, 1, |x| ((5.0 * x[0]).sin(), 2e-6));
    let plane = synthetic(60, 2, 1, |x| ((2.0 * x[0]).sin() * x[1], 0.01));
    for model in [
        fixed(&wide, "gibbs(cone(1e-6, 0.8))", 0.05),
        fit(&wide, &with_noise("warped(rbf, log)", "0.01")),
        fit(
            &diode,
            &fit::Options {
                fixed: true,
                ..with_noise("scaled(rbf(1), log_linear(-27, 20))", "log_linear(-32.2, 20)")
            },
        ),
        fit(&quiet, &with_kernel("rbf")),
        fixed(&transformed(&plane, |_, x| 1e-15 * x, |y| 1e20 * y), "1e40 * rbf(1e-15)", 1e18),
        fit(&transformed(&plane, |input, x| [1.8e9 + 600.0 * x, x][input], |y| 1e9 + y), &with_kernel("rbf")),
    ] {
        CHIPS.into_iter().for_each(|chip| assert_agrees(&table(&model, chip)));
    }
}

#[test]
fn three_inputs_get_a_table_only_where_that_is_cheaper() {
    let smooth = |count| fixed(&synthetic(count, 3, 1, |x| (x[0] * x[1] + x[2], 0.2)), "rbf(4)", 0.2);
    let (many, few) = (smooth(200), smooth(12));
    let export = Export::new(&many, Options::default()).unwrap();
    assert_eq!(
        (export.form(), Export::new(&few, Options::default()).unwrap().form()),
        (Form::Table, Form::Sum)
    );
    assert_agrees(&export);
    assert_agrees(&table(&many, Chip::M0));
}

#[test]
fn several_outputs_and_an_ignored_input_are_held() {
    let data =
        transformed(&synthetic(40, 2, 1, |x| ((6.0 * x[1]).sin(), 0.05)), |input, x| [7.0, x][input], |y| y);
    let y = &data.targets().columns()[0];
    let targets =
        Rows::from_columns(&["a", "b"], vec![y.clone(), y.iter().map(|y| 5e3 - 900.0 * y).collect()])
            .unwrap();
    let model = fit(&Dataset::new(data.inputs().clone(), targets, None).unwrap(), &with_kernel("matern32"));
    for chip in CHIPS {
        assert_eq!(table(&model, chip).pieces().len(), 1);
        assert_agrees(&table(&model, chip));
    }
}

/// The largest step and the largest bend of the chip's mean among 2¹⁴ even steps along the first input, as shares of
/// the host's own.
fn roughness(export: &Export) -> [f64; 2] {
    let at = export.model().slice(0, Some(-0.5), Some(1.5), (1 << 14) + 1).unwrap();
    let answers = both(export, &at);
    let [chip, host] = [0, 1].map(|side| {
        let means: Vec<f64> = answers.iter().map(|both| both[side][0].mean).collect();
        let steps: Vec<f64> = means.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let bends = steps.chunks(16).map(|run| run.iter().sum::<f64>()).collect::<Vec<_>>();
        let largest = |values: &mut dyn Iterator<Item = f64>| {
            values.fold(0.0, |most: f64, value| most.max(value.abs()))
        };
        [largest(&mut steps.iter().copied()), largest(&mut bends.windows(2).map(|pair| pair[1] - pair[0]))]
    });
    [chip[0] / host[0], chip[1] / host[1]]
}

#[test]
fn the_mean_has_the_models_steps_and_kinks_and_no_others() {
    let data = |inputs| synthetic(30, inputs, 1, |x| ((6.0 * x[0]).sin() + f64::from(x[0] > 0.4), 0.05));
    for chip in CHIPS {
        for inputs in [1, 2] {
            // A step between pieces, or a kink, would be many times the model's own smooth change.
            let [step, bend] = roughness(&table(&fixed(&data(inputs), "rbf(0.3)", 0.1), chip));
            assert!(step < 1.2 && bend < 2.0, "{step} {bend}");

            let stepped = fixed(&data(inputs), "scaled(rbf(0.5), steps([0.4], [1, 3]))", 0.1);
            let export = table(&stepped, chip);
            assert_agrees(&export);
            let beside = [0.4f32.next_down(), 0.4].map(|x| vec![f64::from(x); inputs]);
            assert!(
                both(&export, &rows(&beside))
                    .iter()
                    .all(|[chip, host]| export.disagreement(chip, host) <= TOLERANCE)
            );
        }
        let rough = fixed(&data(1), "matern12(1)", 0.02);
        assert!((roughness(&table(&rough, chip))[1] - 1.0).abs() < 0.3);
        assert_agrees(&table(&rough, chip));
    }
}

#[test]
fn further_out_it_is_never_more_confident_than_the_host() {
    for (kernel, inputs) in [
        ("matern52(0.3)", 1),
        ("linear(1, 4) + rbf(0.3)", 1),
        ("polynomial(3, 1, 1)", 2),
        ("fbm(0.4)", 1),
        ("mlp(9, 1)", 2),
    ] {
        for offset in [0.0, 300.0] {
            let data =
                transformed(&synthetic(25, inputs, 1, |x| (3.0 * x[0], 0.1)), |_, x| x + offset, |y| y);
            let model = fixed(&data, if offset > 0.0 { "linear(1, 4, 300) + rbf(0.3)" } else { kernel }, 0.1);
            let out = [2.1, -1.1, 2.9, 7.0, -300.0, 1e4, -1e9]
                .map(|x| [vec![x + offset; inputs], [x + offset, offset][..inputs].into()]);
            for chip in CHIPS {
                for [chip, host] in both(&table(&model, chip), &rows(out.as_flattened())) {
                    let [chip, host] = [chip[0], host[0]];
                    assert!(
                        chip.std >= host.std && chip.latent_std >= host.latent_std,
                        "{kernel}: {chip:?} {host:?}"
                    );
                    assert!((chip.mean - host.mean).abs() < 4.0 * chip.std, "{kernel}: {chip:?} {host:?}");
                }
            }
        }
    }
}

#[test]
fn a_query_with_no_answer_is_refused_as_the_host_refuses_it() {
    let gauge = fixed(&synthetic(9, 1, 1, |x| (x[0], 0.01)), "warped(rbf(1), probit())", 0.1);
    let levels =
        fixed(&readings_for("multi_fidelity", 20), "multi_fidelity(rbf(0.3), rbf(1), 0.8, along=1)", 0.1);
    for (model, at) in [(gauge, rows(&[[0.0], [1.0], [-3e9]])), (levels, rows(&[[0.5, 0.5], [0.5, 2.0]]))] {
        for answer in table(&model, Chip::M0).replay(&at).unwrap() {
            assert!(matches!(answer, Err(kriglet::Error::OutsideDomain { .. })), "{answer:?}");
        }
    }
}

#[test]
fn a_tolerance_gives_a_smaller_table_whose_std_covers_it() {
    for (inputs, tolerance) in [(1, 0.02), (2, 0.05)] {
        let model = fit(
            &synthetic(150, inputs, 1, |x| ((7.0 * x[0]).sin() * x[inputs - 1], 1e-3)),
            &with_kernel("matern52"),
        );
        let coarse =
            Export::new(&model, Options { tolerance: vec![tolerance], ..Options::default() }).unwrap();
        assert!(
            3 * coarse.constant_bytes() < 2 * table(&model, Chip::M4F).constant_bytes(),
            "{}",
            coarse.describe()
        );
        for [chip, host] in both(&coarse, &scattered(&model, 1.0, 3_000)) {
            let [chip, host] = [chip[0], host[0]];
            assert!(
                (chip.mean - host.mean).abs() <= tolerance.max(TOLERANCE * host.std),
                "{chip:?} {host:?}"
            );
            assert!(
                chip.latent_std >= tolerance && chip.std >= (1.0 - TOLERANCE) * host.std.hypot(tolerance)
            );
        }
    }
}

#[test]
fn what_cannot_be_a_table_is_refused_with_the_cause() {
    let folder = Folder::new();
    for (name, inputs) in [("one", 1), ("four", 4)] {
        fixed(&synthetic(20, inputs, 1, |x| (x[0], 0.1)), "rbf(1)", 0.1).save(folder.path(name)).unwrap();
    }
    for (options, words) in [
        ("four --form table", "4 inputs"),
        ("four --tolerance 1", "--tolerance is for a table"),
        ("one --tolerance 1 --form sum", "--form sum"),
        ("one --form table --window 8", "keeps learning"),
        ("one --tolerance 1,2", "one for each"),
    ] {
        assert_mentions(folder.fail(&format!("kriglet export --lang rust -o out {options}")), &[words]);
    }
}

#[test]
#[ignore = "builds a program with cargo"]
fn slopes_and_choices_come_from_the_table() {
    let (folder, mut main, mut expected) = (Folder::new(), String::new(), Vec::new());
    for (inputs, chip) in [(1, Chip::M4F), (1, Chip::M0), (2, Chip::M4F), (2, Chip::Rv32), (3, Chip::M0)] {
        let data = synthetic(40, inputs, 1, |x| (300.0 * (2.0 * x[0] + x[inputs - 1]).sin(), 10.0));
        let model = fixed(&transformed(&data, |_, x| 50.0 * x, |y| y), "1e5 * rbf(60)", 10.0);
        let name = format!("{chip}_{inputs}");
        folder.write(&format!("src/{name}.rs"), table(&model, chip).rust());
        for x in [20.0, 80.0] {
            let [low, high] = [-0.01, 0.01]
                .map(|step| predict(&model, &rows(&[[&[x + step], &[20.0; 2][..inputs - 1]].concat()]))[0]);
            expected.push(
                [high.mean - low.mean, high.std - low.std, high.latent_std - low.latent_std, 0.02 * low.std]
                    .map(|rise| rise / 0.02),
            );
            main += &format!(
                "{{ let mut x = [20.0; {inputs}]; x[0] = {x:?}; let s = {name}::TRAINED.slopes(&x).unwrap(); println!(\"{{}} {{}} {{}}\", s.mean[0], s.std[0], s.latent_std[0]); }}\n"
            );
        }
        main += &format!(
            "let among = [[0.0; {inputs}], [25.0; {inputs}], [50.0; {inputs}]];
            assert!({name}::self_test() && {name}::TRAINED.choose(&among, 0, Goal::Highest, Rule::Bound(1.0)) == Ok(1));
            assert_eq!({name}::TRAINED.thompson(&among, 0, Goal::Highest, || 1 << 31, &mut [0.0; {name}::scratch(3)]), Ok(1));\n"
        );
    }
    let modules = "mod m4f_1; mod m0_1; mod m4f_2; mod rv32_2; mod m0_3; use kriglet::{Goal, Rule};";
    let printed = folder.run_rust(&format!("{modules} fn main() {{ {main} }}"));
    assert_eq!(printed.lines().count(), expected.len());
    for (line, [slopes @ .., std]) in printed.lines().zip(expected) {
        // An error of 5% of std across a piece that is some tenth of the range wide.
        let is_near =
            |(found, slope): (&str, f64)| (found.parse::<f64>().unwrap() - slope).abs() < 0.01 * std;
        assert!(line.split(' ').zip(slopes).all(is_near), "{line} against {slopes:?}");
    }
}
