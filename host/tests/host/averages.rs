//! Averages of models, and short tables.

use kriglet_host::export::{self, Chip, Export, Form};
use kriglet_host::{Model, fit::Options};

use crate::support::{
    Folder, Random, assert_chip_predicts, assert_mentions, dataset, fit, measured, predict, rows, score,
    sum_on, synthetic,
};

fn truth(x: &[f64]) -> (f64, f64) {
    ((4.0 * x[0]).sin(), 0.05)
}

#[test]
fn a_table_holds_the_average_and_a_kernel_sum_its_best_kernel() {
    let model = fit(&synthetic(15, 1, 1, truth), &Options::default());
    assert!(model.members().len() > 1);
    assert!((model.members().iter().map(|member| member.weight).sum::<f64>() - 1.0).abs() < 1e-9);
    for chip in [Chip::M4F, Chip::M0] {
        assert_chip_predicts(&model, export::Options { chip, ..Default::default() });
    }
    let (one, at) = (model.clone().with_one_kernel(), rows(&[[0.3], [1.4]]));
    assert_ne!(predict(&one, &at), predict(&model, &at));
    assert_eq!(predict(&Model::from_json(&model.to_json()).unwrap(), &at), predict(&model, &at));
    assert_eq!(
        predict(&fit(&model.readings(), &Options { one_kernel: true, ..Options::default() }), &at),
        predict(&one, &at)
    );

    let sum = Export::new(&model, sum_on(Chip::M4F)).unwrap();
    assert_eq!((sum.form(), predict(sum.model(), &at)), (Form::Sum, predict(&one, &at)));
    assert_mentions(crate::wording::note(&sum.notes()[0]), &["predict --form sum"]);
}

#[test]
fn many_inputs_and_rust_get_one_kernel() {
    assert!(fit(&synthetic(20, 3, 1, truth), &Options::default()).members().is_empty());
    let folder = Folder::new();
    folder.write_table("data.csv", &synthetic(15, 1, 1, truth)).run("kriglet fit data.csv -o average.json");
    folder.run("kriglet fit data.csv -o one.json --rust");
    assert_eq!(
        folder.run("kriglet predict one.json data.csv"),
        folder.run("kriglet predict average.json data.csv --form sum")
    );
    folder.run("kriglet report average.json -o report.html");
    assert_mentions(folder.read("report.html"), &["cannot decide between"]);
}

#[test]
fn nine_rows_keep_their_noise() {
    let model = fit(&measured("cases/nine_rows"), &Options::default());
    let noises = predict(&model, model.readings().inputs())
        .into_iter()
        .map(|answer| (answer.std.powi(2) - answer.latent_std.powi(2)).sqrt());
    noises.for_each(|noise| assert!((0.035..0.12).contains(&noise), "{noise}"));
}

#[test]
fn seven_even_rows_seldom_cover_badly() {
    let (fresh, x) =
        (synthetic(400, 1, 99, truth), (0..7).map(|row| [f64::from(row) / 6.0]).collect::<Vec<_>>());
    let covers_badly = |&seed: &u64| {
        let mut random = Random::new(seed);
        let y: Vec<f64> = x.iter().map(|x| truth(x).0 + 0.05 * random.normal()).collect();
        score(&fit(&dataset(&x, &y), &Options::default()), &fresh).coverage < 0.7
    };
    assert!((0..20).filter(covers_badly).count() <= 1);
}

#[test]
fn an_average_that_no_table_can_hold_is_saved_as_one_kernel() {
    // One span beyond these thirty decades, the answers overflow a float.
    let rows = (0..30)
        .map(|row| format!("{row},{:e}\n", 10f64.powi(row - 15) * (0.98 + 0.01 * f64::from(row * 7 % 5))));
    let folder = Folder::new();
    folder
        .write("data.csv", format!("x,y\n{}", rows.collect::<String>()))
        .run("kriglet fit data.csv -o model.json");
    assert_chip_predicts(&Model::load(folder.path("model.json")).unwrap(), export::Options::default());
}
