//! Exports as plain C source.

mod blobs;
mod builds;
mod chips;
mod desktop;
mod reading;

use std::sync::LazyLock;

use kriglet_host::Model;
use kriglet_host::export::{Chip, Export, Form, Options, Precision};
use kriglet_host::fit;
use kriglet_host::table::{Dataset, Rows};

use crate::support::{Folder, fit, fixed, measured, synthetic, transformed, with_kernel};

const WARNINGS: &str = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla -Werror";
const SANITIZERS: &str = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all";

fn source(form: Form, chip: Chip) -> Options {
    Options { form, chip, is_c_source: true, ..Options::default() }
}

/// A folder with the export's two files.
fn written(export: &Export) -> Folder {
    let folder = Folder::new();
    export.c_source().unwrap().into_iter().for_each(|file| _ = folder.write(&file.name, file.bytes));
    folder
}

/// Models and options that between them take every line of the fixed C.
struct Sample {
    name: &'static str,
    model: Model,
    options: Options,
}

impl Sample {
    fn export(&self) -> Export<'_> {
        Export::new(&self.model, self.options.clone())
            .unwrap_or_else(|error| panic!("{}: {error}", self.name))
    }
}

/// An input that never changes, a timestamp, and two outputs of which one spans decades.
fn awkward() -> Model {
    let data = synthetic(30, 3, 1, |x| ((4.0 * x[1]).sin() + x[2], 0.1));
    let data = transformed(&data, |input, x| [7.0, 1.7e9 + 4096.0 * x, x][input], |y| y);
    let y = &data.targets().columns()[0];
    let targets =
        Rows::from_columns(&["a", "b"], vec![y.clone(), y.iter().map(|y| (3.0 * y).exp()).collect()]);
    let data = Dataset::new(data.inputs().clone(), targets.unwrap(), None).unwrap();
    fit(&data, &fit::Options { knees: vec![10.0, 0.01], ..with_kernel("matern52") })
}

/// A fitted network, whose layers are tables.
fn network(noise: f64, truth: fn(&[f64]) -> f64) -> Model {
    let options =
        fit::Options { points: Some(8), starts: Some(1), ..with_kernel("warped(rbf, net([8, 6], 1))") };
    fit(&synthetic(120, 3, 1, |x| (truth(x), noise)), &options)
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    use {Chip::*, Form::*};
    let wavy = |count, inputs, noise| {
        let data = synthetic(count, inputs, 1, |x| ((4.0 * x[0]).sin() + x[inputs - 1], noise));
        fixed(&data, if inputs == 3 { "rbf(2)" } else { "matern52(0.6)" }, noise)
    };
    let copper = fit(&measured("hahn1").select(&(0..40).collect::<Vec<_>>()), &fit::Options::default());
    let (wide, mean_only) = (
        |options| Options { precision: Precision::Double, ..options },
        |options| Options { mean_only: true, ..options },
    );
    let in_doubles = |options| Options { precision: Precision::DoubleInterface, ..options };
    let gauge = fixed(&synthetic(9, 1, 1, |x| (x[0], 0.01)), "warped(rbf(1), probit())", 0.1);
    let smooth = network(0.003, |x| x[0].exp() * (1.0 + x[1]) + (3.0 * x[2] + 2.0 * x[0]).sin());
    let samples = [
        ("a curve", copper.clone(), source(Auto, M4F)),
        ("a curve in integers", copper.clone(), source(Auto, M0)),
        ("a curve of the mean", copper.clone(), mean_only(source(Auto, M0))),
        ("a curve in doubles", copper, in_doubles(source(Auto, M4F))),
        ("a curve with a domain", gauge, source(Table, M4F)),
        ("a surface", awkward(), source(Table, M4F)),
        ("a surface in integers", wavy(30, 2, 0.1), source(Table, M0)),
        ("a volume", wavy(12, 3, 0.5), source(Table, M4F)),
        ("a volume in integers", wavy(12, 3, 0.5), source(Table, M3)),
        ("a sum", wavy(70, 2, 0.01), source(Sum, M4F)),
        ("a sum in 16 bits", wavy(37, 4, 0.2), source(Sum, M0)),
        ("a sum of two outputs", awkward(), source(Sum, M4F)),
        ("a sum of the mean", awkward(), mean_only(source(Sum, M4F))),
        ("a sum in doubles", wavy(21, 2, 0.01), wide(source(Sum, M4F))),
        ("a constant", fixed(&synthetic(6, 1, 1, |_| (1.0, 0.1)), "2", 0.1), source(Sum, M4F)),
        ("a network in 16 bits", smooth, source(Sum, M4F)),
        ("a network", network(0.2, |x| (3.0 * x[0]).sin() + x[1] * x[2]), source(Sum, M4F)),
    ];
    samples.map(|(name, model, options)| Sample { name, model, options }).into()
});

fn sample(name: &str) -> &'static Sample {
    SAMPLES.iter().find(|sample| sample.name == name).unwrap()
}
