//! Classifiers.

use kriglet_host::budget::Budget;
use kriglet_host::emulator::{self, TIMEOUT};
use kriglet_host::export::{self, Chip, Export, Form};
use kriglet_host::fit::Options;
use kriglet_host::table::{Dataset, Rows};
use kriglet_host::{Model, report};

use crate::support::{Folder, Random, assert_mentions, fit, rows, run_with_c_source};

const LABELS: [&str; 3] = ["none", "worn bearing", "<b>@name@"];

/// The true probabilities of three faults, which depend on the first two inputs.
fn truth(x: &[f64]) -> [f64; 3] {
    let odds = [0.0, 9.0 * (x[0] - 0.6), 30.0 * (x[1] - 0.5).powi(2) - 3.0].map(f64::exp);
    odds.map(|own| own / odds.iter().sum::<f64>())
}

fn faults(count: usize, inputs: usize, seed: u64) -> Dataset {
    let mut random = Random::new(seed);
    let x: Vec<Vec<f64>> = (0..count).map(|_| (0..inputs).map(|_| random.uniform()).collect()).collect();
    let draw = |x: &Vec<f64>| {
        let ([first, second, _], chance) = (truth(x), random.uniform());
        f64::from(chance > first) + f64::from(chance > first + second)
    };
    let classes = Rows::from_columns(&["fault"], vec![x.iter().map(draw).collect()]).unwrap();
    Dataset::new(rows(&x), classes.with_labels(0, &LABELS).unwrap(), None).unwrap()
}

#[test]
fn the_probabilities_are_near_the_true_ones_and_even_far_away() {
    let (model, fresh) = (fit(&faults(400, 4, 1), &Options::default()), faults(2000, 4, 2));
    let model = Model::from_json(&model.to_json()).unwrap();
    let (mut divergence, mut said, mut right) = (0.0, 0.0, 0.0);
    for (row, answer) in model.classify(fresh.inputs()).unwrap().into_iter().enumerate() {
        let truth = truth(&[0, 1].map(|input| fresh.inputs().columns()[input][row]));
        divergence += truth
            .iter()
            .zip(&answer.probabilities)
            .map(|(truth, own)| truth * (truth / own).ln())
            .sum::<f64>();
        (said, right) = (said + answer.probabilities[answer.likeliest], right + truth[answer.likeliest]);
    }
    assert!(
        divergence < 0.04 * 2000.0 && (said - right).abs() < 0.04 * 2000.0,
        "{divergence} {said} {right}"
    );
    for answer in model.classify(&rows(&[[2.1, 0.5, 0.5, 0.5], [0.9, 0.5, -1e30, 0.5]])).unwrap() {
        assert!(answer.outside && answer.probabilities.iter().all(|share| (share - 1.0 / 3.0).abs() < 1e-12));
    }
    let classes = model.classes().unwrap();
    assert!(classes.trials.iter().any(|trial| trial.kernel == "mlp"));
    assert_eq!(classes.confusion.concat().iter().sum::<usize>(), 400);
    let page = report::page(&model).unwrap();
    assert_mentions(&page, &["Confusion matrix", "Calibration", "&lt;b&gt;@name@"]);
    assert!(!page.contains("<b>"));
}

fn table(labels: [&str; 2]) -> String {
    let line = |row: usize| format!("{row},{}\n", labels[usize::from(row > 14)]);
    "volts,result\n".to_owned() + &(0..30).map(line).collect::<String>()
}

#[test]
fn text_and_truth_values_are_classes_and_numbers_are_when_told() {
    let folder = Folder::new();
    folder.write("at.csv", "volts\n2\n28\n");
    for (labels, option, header) in [
        (["pass", "fail"], "", "volts,class,p_fail,p_pass,outside"),
        (["True", "False"], "", "volts,class,p_False,p_True,outside"),
        (["none", "arc"], "", "volts,class,p_arc,p_none,outside"),
        (["10", "2"], "--classes", "volts,class,p_2,p_10,outside"),
    ] {
        folder
            .write("data.csv", table(labels) + "31,\n")
            .run(&format!("kriglet fit data.csv -o model.json {option}"));
        let (low, high) = (format!("\n2,{},", labels[0]), format!("\n28,{},", labels[1]));
        assert_mentions(folder.run("kriglet predict model.json at.csv"), &[header, &low, &high]);
    }
    assert_mentions(
        folder.fail("kriglet export model.json --lang c -o gp --window 8"),
        &["a classifier cannot keep learning"],
    );
    assert_mentions(
        folder.fail("kriglet export model.json --lang blob -o gp"),
        &["a classifier cannot be a blob"],
    );
    assert_mentions(
        folder.fail("kriglet fit data.csv -o unit.json --like model.json"),
        &["a classifier cannot"],
    );
}

#[test]
fn one_class_or_a_lone_label_is_named_and_nothing_is_written() {
    let folder = Folder::new();
    let complaint = |text: String| folder.write("data.csv", text).fail("kriglet fit data.csv -o model.json");
    assert_mentions(complaint(table(["pass", "PASS"])), &["`result` is `pass` in every row"]);
    assert_mentions(
        complaint(table(["pass", "fail"]) + "7,fial\n"),
        &["line 32", "no other row has `fial`", "--y"],
    );
    assert!(!folder.path("model.json").exists());
}

#[test]
#[ignore = "needs the chips' targets"]
fn a_budget_takes_a_smaller_kernel_if_the_best_cannot_fit() {
    let reading = |row: u32, input: u32| {
        f64::from((31 * row * row + 17 * input * input + 7 * row * input) % 151) / 151.0
            + f64::from(row) / 150.0
    };
    let x: Vec<Vec<f64>> = (0..150).map(|row| (0..30).map(|input| reading(row, input)).collect()).collect();
    let classes = (0..150).map(|row| f64::from(row >= 75)).collect();
    let classes = Rows::from_columns(&["fault"], vec![classes]).unwrap().with_labels(0, &LABELS[..2]);
    let data = Dataset::new(rows(&x), classes.unwrap(), None).unwrap();
    assert_mentions(fit(&data, &Options::default()).kernel(), &["mlp"]);

    let budget = Budget { flash_bytes: Some(8192), ..Budget::default() };
    let model = budget.fit(&data, &Options::default()).unwrap();
    let export = Export::new(&model, export::Options::default()).unwrap();
    assert!(export.compile().unwrap().footprint.flash_bytes <= 8192);
}

#[test]
#[ignore = "needs QEMU and GCC"]
fn chips_give_the_probabilities_in_each_form_and_within_a_budget() {
    let budget = Budget { flash_bytes: Some(2900), ..Budget::default() };
    let (small, flat) = (
        budget.fit(&faults(200, 4, 1), &Options::default()).unwrap(),
        fit(&faults(120, 2, 1), &Options::default()),
    );
    for (model, chip, form, is_c_source) in [
        (&small, Chip::M4F, Form::Sum, false),
        (&small, Chip::M4F, Form::Sum, true),
        (&flat, Chip::M0, Form::Table, false),
    ] {
        let export = Export::new(model, export::Options { chip, is_c_source, ..Default::default() }).unwrap();
        let along =
            Vec::from_iter((0..40).map(|step| vec![f64::from(step) / 14.0 - 0.9; model.inputs().len()]));
        let run = emulator::run(&export, &rows(&along), TIMEOUT).unwrap();
        let pairs = run.answers.iter().flat_map(|answer| answer.chip.iter().zip(&answer.host));
        assert!(
            pairs.clone().count() == 120
                && pairs.clone().all(|(chip, host)| (chip.mean - host.mean).abs() < 0.01)
        );
        assert!(
            export.form() == form
                && (is_c_source || form == Form::Table || run.footprint.flash_bytes <= 2900)
        );
    }

    let export = Export::new(&flat, export::Options { is_c_source: true, ..Default::default() }).unwrap();
    let main = "int main(void) { model_classified out; const float x[] = {0.95f, 0.5f}, bad[] = {NAN, 0.5f};
        assert(model_classify(bad, &out) < 0 && model_classify(x, NULL) < 0 && model_classify(x, &out) == 0);
        return out.likeliest != MODEL_CLASS_WORN_BEARING || out.probabilities[MODEL_CLASS_NONE] > 0.2f; }";
    run_with_c_source(&export, main);
    let module = Export::new(&flat, export::Options::default()).unwrap().rust();
    let main = "fn main() { let answer = model::classify(&[0.95, 0.5]).unwrap();
        assert!(answer.likeliest == model::CLASS_WORN_BEARING && model::self_test()); print!(\"{:?}\", model::LABELS) }";
    assert_eq!(Folder::new().run_rust(&format!("mod model {{ {module} }} {main}")), format!("{LABELS:?}"));
}
