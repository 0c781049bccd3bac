//! Outputs that some rows lack, and inputs that are text.

use kriglet_host::export::{self, Chip, Export};
use kriglet_host::fit::Options;
use kriglet_host::table::{Dataset, Dialect, Rows, Selection, Table};
use kriglet_host::{Model, report};

use crate::support::{Folder, assert_chip_predicts, assert_mentions, case, fit, sum_on, with_kernel};

fn read(text: &str, y: &[&str]) -> Dataset {
    let selection = Selection { y: y.iter().map(|&name| name.into()).collect(), ..Selection::default() };
    Table::parse(text.as_bytes(), "data.csv", Dialect::default()).unwrap().dataset(&selection).unwrap()
}

#[test]
fn a_row_that_lacks_one_output_serves_the_other() {
    let (data, at) = (read(&case("missing_output"), &["a", "b"]), Rows::new(&["x"], &[[5.427]]).unwrap());
    let model = Model::from_json(&fit(&data, &Options::default()).to_json()).unwrap();
    let [a, b] = model.predict(&at).unwrap()[0].outputs[..] else { unreachable!() };
    assert!((a.mean + 0.755).abs() < 0.03 && a.std < 0.04, "{a:?}");
    assert!((b.mean - 5.427f64.cos()).abs() < 2.0 * b.std && b.std > 3.0 * a.std, "{b:?}");
    assert_chip_predicts(&model, export::Options::default());
    assert_mentions(report::page(&model).unwrap(), &["30 of the rows lack b"]);

    // One factor serves both outputs of a kernel sum, so only their means have all their own rows.
    for model in
        [model.with_one_kernel(), fit(&data, &Options { points: Some(16), ..with_kernel("matern52") })]
    {
        let [a, b] = model.predict(&at).unwrap()[0].outputs[..] else { unreachable!() };
        assert!(
            (a.mean + 0.755).abs() < 0.03 && (b.mean - 5.427f64.cos()).abs() < 2.0 * b.std,
            "{a:?} {b:?}"
        );
        assert_chip_predicts(&model, sum_on(Chip::M4F));
    }
}

#[test]
fn text_that_helps_is_an_input_with_named_constants() {
    let folder = Folder::new();
    folder.write("data.csv", case("category")).run("kriglet fit data.csv -o model.json");
    let printed =
        folder.write("at.csv", "x,gain\n10,HIGH\n10,low\n").run("kriglet predict model.json at.csv");
    for (line, (label, truth)) in printed.lines().skip(1).zip([("high", 40.0), ("low", 10.0)]) {
        let cells: Vec<&str> = line.split(',').collect();
        let [mean, std] = [2, 3].map(|column| cells[column].parse::<f64>().unwrap());
        assert!(cells[0] == label && (mean - truth).abs() < 0.15 && std < 0.1, "{line}");
    }
    assert_mentions(
        folder.write("at.csv", "x,gain\n1,top\n").fail("kriglet predict model.json at.csv"),
        &["line 2", "`low`, `mid`, `high`"],
    );

    let model = Model::load(folder.path("model.json")).unwrap();
    assert_chip_predicts(&model, export::Options::default());
    assert_mentions(
        Export::new(&model, export::Options::default()).unwrap().rust(),
        &["pub const LABEL_GAIN_HIGH: f32 = 2.0;"],
    );
    assert_mentions(report::page(&model).unwrap(), &["gain is a category"]);
}

#[test]
fn text_that_does_not_help_changes_nothing() {
    let plain = case("wrapping_angle").lines().take(31).map(|line| format!("{line}\n")).collect::<String>();
    let with_text = |(row, line): (usize, &str)| {
        format!("{},{line}\n", if row == 0 { "operator" } else { ["A", "B", "C"][row * row % 7 % 3] })
    };
    let [plain, with_text] = [plain.clone(), plain.lines().enumerate().map(with_text).collect()]
        .map(|text| fit(&read(&text, &[]), &Options::default()));
    assert_eq!(
        (with_text.input_names(), with_text.kernel().to_string()),
        (plain.input_names(), plain.kernel().to_string())
    );
    assert_mentions(with_text.summary().notes.join(" "), &["`operator` holds text, and is left out"]);
}

#[test]
#[ignore = "needs QEMU"]
fn a_category_runs_on_the_chip_and_has_constants_in_c() {
    let folder = Folder::new();
    folder.write("data.csv", case("category")).run("kriglet fit data.csv -o model.json");
    assert_mentions(folder.run("kriglet run model.json data.csv"), &["high"]);
    folder.run("kriglet export model.json --lang c -o gp");
    assert_mentions(folder.read("gp/model.h"), &["#define MODEL_LABEL_GAIN_MID (1.0f)"]);
}
