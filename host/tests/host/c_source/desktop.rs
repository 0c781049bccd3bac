//! The C source on this machine, beside the core's own answers.

use std::fs::File;

use kriglet::Prediction;
use kriglet::deployed::c::Status;
use kriglet_host::export::{Chip, Export, Form, Options, Precision, TOLERANCE};
use kriglet_host::table::Rows;

use super::{SAMPLES, SANITIZERS, WARNINGS, sample, source, written};
use crate::c_library::program;
use crate::catalogue::model_of;
use crate::entries::fitted_kernels;
use crate::support::{Folder, Random, assert_mentions, fixed, succeed, synthetic};

/// For each query, the statuses and then each output's numbers, as `driver.c` prints them.
type Printed = Vec<Vec<Vec<f64>>>;

/// The readings, points among them, and then points far beyond them or not finite. The first two kinds must agree.
fn queries(export: &Export) -> (Vec<Vec<f64>>, usize) {
    let (model, mut random) = (export.model(), Random::new(3));
    let readings = model.readings();
    let reading =
        |row: usize| readings.inputs().columns().iter().map(|column| column[row]).collect::<Vec<_>>();
    let mut rows: Vec<Vec<f64>> = (0..readings.inputs().len()).map(reading).collect();
    for row in 0..rows.len() {
        let (input, range) = (row % model.inputs().len(), &model.inputs()[row % model.inputs().len()]);
        let is_level = readings.inputs().columns()[input].iter().all(|x| x.fract() == 0.0);
        let mut moved = reading(row);
        moved[input] =
            if is_level { moved[input] } else { range.low + random.uniform() * (range.high - range.low) };
        rows.push(moved);
    }
    let (promised, used) = (rows.len(), model.inputs().iter().position(|input| !input.ignored).unwrap());
    for far in [-0.7, 3.0, -40.0, 1e6, -1e30, f64::INFINITY, f64::NAN] {
        rows.push(reading(0));
        rows.last_mut().unwrap()[used] += far * (model.inputs()[used].high - model.inputs()[used].low);
    }
    (rows, promised)
}

fn ask(folder: &Folder, export: &Export, compiler: &str, rows: &[Vec<f64>]) -> Printed {
    let real = if export.precision() == Precision::DoubleInterface { "double" } else { "float" };
    let full = if export.options().mean_only { "" } else { "-DERROR_BARS" };
    let passed = |row: &Vec<f64>| {
        row.iter().zip(export.origins()).map(|(x, origin)| format!("{:e} ", x - origin)).collect()
    };
    folder
        .write("driver.c", include_str!("driver.c"))
        .write("rows", rows.iter().map(passed).collect::<Vec<String>>().concat());
    folder
        .run(&format!("{compiler} -std=c99 {WARNINGS} -DREAL={real} {full} driver.c model.c -lm -o driver"));
    let printed = succeed(folder.command("sh -c ./driver").stdin(File::open(folder.path("rows")).unwrap()));
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn predictions(export: &Export, printed: &[Vec<f64>]) -> Vec<Prediction<f64>> {
    let prediction = |own: &Vec<f64>| match export.options().mean_only {
        true => Prediction { mean: own[0], std: 0.0, latent_std: 0.0 },
        false => Prediction { mean: own[1], std: own[2], latent_std: own[3] },
    };
    printed[1..].iter().map(prediction).collect()
}

/// With every check that the compilers have: the bits and statuses of the host's replay, and agreement when fused.
fn check(export: &Export, what: &str) -> (Vec<Vec<f64>>, Printed) {
    let (folder, model, (rows, promised)) = (written(export), export.model(), queries(export));
    for compiler in ["g++", "clang++"] {
        folder.run(&format!("{compiler} -x c++ -std=c++11 {WARNINGS} -fsyntax-only model.c"));
    }
    let names = model.readings().inputs().names().to_vec();
    let plain = ask(&folder, export, &format!("gcc -O0 {SANITIZERS}"), &rows);
    for (row, printed) in rows.iter().zip(&plain) {
        let replayed = match row.iter().all(|x| x.is_finite()) {
            true => export.replay(&Rows::new(&names, &[row]).unwrap()).unwrap().remove(0),
            false => Err(kriglet::Error::NonFinite),
        };
        let status = printed[0][usize::from(!export.options().mean_only)] as i32;
        let Ok(replayed) =
            replayed.map_err(|error| assert_eq!(status, Status::from(error) as i32, "{what} at {row:?}"))
        else {
            continue;
        };
        let is_outside =
            row.iter().zip(model.inputs()).any(|(x, input)| !(input.low..=input.high).contains(x));
        let answers = predictions(export, printed);
        assert_eq!(status, i32::from(is_outside), "{what} at {row:?}");
        assert!(
            printed[1..].iter().zip(&answers).all(|(own, answer)| own[0] == answer.mean),
            "{what} at {row:?}"
        );
        // Doubles take their exponential from the C library.
        let is_near =
            export.precision() != Precision::Single && export.disagreement(&answers, &replayed) < 1e-3;
        assert!(answers == replayed || is_near, "{what} at {row:?}: {answers:?} is not {replayed:?}");
    }
    // This flag overrides the file's own request not to fuse.
    let fma = if cfg!(target_arch = "x86_64") { "-mfma" } else { "" };
    let fused = ask(&folder, export, &format!("clang -O1 -ffp-contract=fast {fma}"), &rows[..promised]);
    for (printed, host) in
        fused.iter().zip(model.predict(&Rows::new(&names, &rows[..promised]).unwrap()).unwrap())
    {
        let error = export.disagreement(&predictions(export, printed), &host.outputs);
        assert!(error <= TOLERANCE, "{what}, fused: {error}");
    }
    (rows[..promised].to_vec(), plain)
}

#[test]
#[ignore = "needs GCC and Clang"]
fn every_entry_gives_the_bits_of_the_core_and_the_slopes_of_the_host() {
    for kernel in fitted_kernels() {
        let model = model_of(&kernel);
        let (rows, printed) = check(&Export::new(&model, source(Form::Sum, Chip::M4F)).unwrap(), &kernel);
        let inputs = if kernel.starts_with("multi_fidelity") { 0..1 } else { 0..2 };
        for ((row, printed), input) in rows.iter().zip(&printed).skip(rows.len() / 2).zip(inputs.cycle()) {
            const STEP: f64 = 1e-6;
            let moved =
                [-STEP, STEP].map(|step| [0, 1].map(|own| row[own] + if own == input { step } else { 0.0 }));
            let [below, above] = crate::support::predict(&model, &crate::support::rows(&moved))[..] else {
                panic!()
            };
            let rises = [above.mean - below.mean, above.std - below.std, above.latent_std - below.latent_std];
            for (which, expected) in rises.map(|rise| rise / (2.0 * STEP)).into_iter().enumerate() {
                let found = printed[1][4 + 2 * which + input];
                assert!(
                    (found - expected).abs() < 0.02 * expected.abs().max(1.0),
                    "{kernel}: {found} is not {expected}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs GCC and Clang"]
fn every_primitive_agrees_in_doubles() {
    let kernel =
        "periodic(1, 2) + mlp(1, 1) + rational_quadratic(1, 2) + warped(gibbs(log_linear(0, 0.1)), probit())";
    let model = fixed(&synthetic(15, 1, 1, |x| (x[0], 0.01)), kernel, 0.01);
    let options = Options { precision: Precision::DoubleInterface, ..source(Form::Sum, Chip::M0) };
    check(&Export::new(&model, options).unwrap(), kernel);
}

/// The same model as a Rust module prints its slopes, and then both make the same choices.
#[test]
#[ignore = "needs GCC and Clang, and builds a program with cargo"]
fn each_form_answers_slopes_and_chooses_as_the_core_does() {
    let (rust, mut main, mut expected) = (Folder::new(), String::new(), Vec::new());
    for (index, sample) in SAMPLES.iter().enumerate() {
        let export = sample.export();
        let (rows, printed) = check(&export, sample.name);
        written(&export).run(&format!("gcc -std=c99 -O2 {WARNINGS} -c model.c"));
        if export.options().mean_only {
            continue;
        }
        let passed =
            |row: &Vec<f64>| row.iter().zip(export.origins()).map(|(x, origin)| x - origin).collect();
        let rows: Vec<Vec<f64>> = rows.iter().map(passed).collect();
        rust.write(&format!("src/m{index}.rs"), export.rust());
        let listed = if sample.model.outputs().len() == 1 { "[all]" } else { "all" };
        main += &format!(
            "#[path = \"m{index}.rs\"] mod m{index};
            for x in {rows:?} {{
                let all = m{index}::TRAINED.slopes(&x).unwrap();
                println!(\"{{:?}}\", {listed}.map(|own| [own.mean, own.std, own.latent_std].concat()));
            }}\n"
        );
        expected.push((sample, rows.len(), printed));
    }
    let printed = rust.run_rust(&format!("fn main() {{ {main} }}"));
    let mut lines = printed.lines().map(|line| serde_json::from_str::<Vec<Vec<f64>>>(line).unwrap());
    for (sample, count, printed) in expected {
        let spans: Vec<f64> = sample.model.inputs().iter().map(|input| input.high - input.low).collect();
        for (ours, theirs) in printed.iter().zip(lines.by_ref().take(count)) {
            for (ours, theirs) in ours[1..].iter().zip(theirs) {
                for ((found, wanted), span) in ours[4..].iter().zip(theirs).zip(spans.iter().cycle()) {
                    let is_near = (found - wanted).abs() <= 1e-3 * wanted.abs() + 0.05 * ours[2] / span;
                    assert!(is_near, "{}: a slope of {found} is not {wanted}", sample.name);
                }
            }
        }
    }
    assert_eq!(lines.count(), 0);
}

#[test]
#[ignore = "needs GCC, and builds a program with cargo"]
fn it_picks_the_candidates_that_the_core_picks() {
    const GRID: &str = "0.1, 0.2, 0.3, 0.9, 0.35, 0.9, 0.36, 0.91, 0.8, 0.1, 1.4, 1.5, -0.5, 0.5, 0.4, 1.0";
    for name in ["a sum", "a surface in integers", "a sum in doubles"] {
        let (export, folder) = (sample(name).export(), written(&sample(name).export()));
        let picks = folder.write("src/model.rs", export.rust()).run_rust(&format!(
            "mod model;
            use kriglet::{{Goal, Rule}};
            fn main() {{
                let (grid, mut bits) = ([{GRID}].as_chunks::<2>().0, 1u32);
                for (step, goal) in (0..40u8).zip([Goal::Highest, Goal::Lowest].into_iter().cycle()) {{
                    let random = || {{ bits = bits.wrapping_mul(1664525).wrapping_add(1013904223); bits }};
                    let drawn = model::TRAINED.thompson(grid, 0, goal, random, &mut [0.0; model::scratch(8)]);
                    let [bound, gain] = [Rule::Bound(f32::from(step) / 8.0), Rule::Improvement(f32::from(step) / 16.0)]
                        .map(|rule| model::TRAINED.choose(grid, 0, goal, rule).unwrap());
                    println!(\"{{bound}} {{gain}} {{}}\", drawn.unwrap());
                }}
            }}"
        ));
        let real = if export.precision() == Precision::Single { "float" } else { "double" };
        let main = format!(
            r#"#include <stdio.h>
            #include "model.h"
            static uint32_t random_bits(void *bits) {{ return *(uint32_t *)bits = *(uint32_t *)bits * 1664525 + 1013904223; }}
            int main(void) {{
                static const float grid[] = {{{GRID}}};
                static {real} scratch[MODEL_SCRATCH(8)];
                uint32_t bits = 1;
                for (int step = 0; step < 40; step++) {{
                    const model_candidates among = {{grid, 8, step % 2 ? MODEL_LOWEST : MODEL_HIGHEST, 0}};
                    printf("%d %d %d\n", model_choose(&among, MODEL_BOUND, step / 8.0f),
                        model_choose(&among, MODEL_IMPROVEMENT, step / 16.0f), model_thompson(&among, random_bits, &bits, scratch));
                }}
            }}"#
        );
        folder.write("main.c", main).run(&format!("gcc {SANITIZERS} main.c model.c -lm -o main"));
        assert_eq!(folder.run("sh -c ./main"), picks, "{name}");
    }
}

/// Runs a program that fails unless each of the `checks` is true.
#[track_caller]
pub fn assert_holds(folder: &Folder, sources: &str, preamble: &str, checks: &[String]) {
    let report =
        "#include <stdio.h>\nvoid meter_emit(uint32_t check) { fprintf(stderr, \"check %u\\n\", check); }";
    folder.write("main.c", program(&format!("{report}\n{preamble}"), checks));
    folder.run(&format!("gcc {SANITIZERS} main.c {sources} -lm -o main"));
    folder.run("sh -c ./main");
}

#[test]
#[ignore = "needs GCC"]
fn bad_arguments_get_a_status_and_change_nothing() {
    let checks = [
        "model_mean(0, &mean) == -1 && model_mean(x, 0) == -1 && model_predict(0, &out) == -1 && model_predict(x, 0) == -1",
        "model_mean((float[]){NAN}, &mean) == -1 && model_mean((float[]){2}, &mean) == -2 && mean == 7",
        "model_slopes(x, 0) == -1 && model_slopes((float[]){2}, &slopes) == -2 && slopes.prediction.std == 0",
        "model_predict(x, &out) == 0 && model_mean(x, x) == 0 && x[0] == out.mean",
        "model_surprise(&out, out.mean) == 0 && fabsf(model_surprise(&out, out.mean - 2 * out.std) + 2) < 1e-3f",
        "isinf(model_surprise(&out, NAN)) && isinf(model_surprise(0, 1))",
        "model_choose(0, MODEL_BOUND, 2) == -1 && model_choose(&among, 5, 2) == -1 && model_choose(&among, 0, NAN) == -1",
        "model_choose(&(model_candidates){x, 0, 0, 0}, 0, 2) == -1 && model_choose(&(model_candidates){x, 1, 0, 1}, 0, 2) == -1",
        "model_choose(&among, MODEL_BOUND, 2) == 0 && model_thompson(&among, 0, 0, x) == -1",
        "model_unit_open(0, x, 4) == -1 && model_unit_open(&unit, 0, 99) == -5 && model_unit_mean(&unit, x, &mean) == -3",
    ];
    let preamble =
        "#include \"model.h\"\nfloat x[] = {0.5f}, mean = 7; model_prediction out; model_gradients slopes;
        model_unit unit; model_candidates among = {x, 1, MODEL_LOWEST, 0};";
    for form in [Form::Table, Form::Sum] {
        let export = Export::new(&sample("a curve with a domain").model, source(form, Chip::M4F)).unwrap();
        assert_holds(&written(&export), "model.c", preamble, &checks.map(String::from));
    }
}

#[test]
#[ignore = "needs GCC and Clang"]
fn fast_math_stops_the_build_and_a_changed_constant_fails_the_self_test() {
    for (name, array) in [("a curve in integers", "LEVELS_0["), ("a sum", "WEIGHTS[")] {
        let folder = written(&sample(name).export());
        for flags in
            ["gcc -ffast-math", "clang -Ofast", "gcc -ffinite-math-only", "gcc -funsafe-math-optimizations"]
        {
            assert_mentions(folder.fail(&format!("{flags} -c model.c")), &["-ffast-math"]);
        }
        let source = folder.read("model.c");
        let (before, after) = source.split_at(source.find(array).unwrap());
        folder.write("model.c", before.to_owned() + &after.replacen("\n    ", "\n    9 + ", 1));
        assert_holds(&folder, "model.c", "#include \"model.h\"", &["model_self_test() == -1".into()]);
    }
}
