//! The conformance suite: every kernel is symmetric and positive semi-definite, in `f32` and in `f64`.

use kriglet_host::Error;
use kriglet_host::catalogue::Kind;
use kriglet_host::gp::Kernel;
use nalgebra::DMatrix;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::entries::{ENTRIES, name};
use crate::support::{rows, seeded};

/// Rounding may move each entry by this many epsilons of the largest.
const ROUNDING: f64 = 64.0;

fn check(gram: &[Vec<f64>], epsilon: f64) -> Result<(), String> {
    let size = gram.len();
    let matrix = DMatrix::from_fn(size, size, |i, j| gram[i][j]);
    if !matrix.iter().all(|entry| entry.is_finite()) {
        return Err("not finite".into());
    }
    // Single precision has no digits left near its least normal number.
    let matrix = &matrix / matrix.amax().max(1e-30);
    if (&matrix - matrix.transpose()).amax() > epsilon {
        return Err("not symmetric".into());
    }
    let least = matrix.symmetric_eigenvalues().min();
    if least < -ROUNDING * epsilon * size as f64 {
        Err(format!("not positive semi-definite: {least:e}"))
    } else {
        Ok(())
    }
}

/// Fills in templates from a stream of numbers in [0, 1).
pub struct Filler<'a> {
    pub knobs: std::iter::Cycle<std::slice::Iter<'a, f64>>,
    pub inputs: usize,
}

impl Filler<'_> {
    fn knob(&mut self) -> f64 {
        *self.knobs.next().unwrap()
    }

    fn pick(&mut self, suits: impl Fn(Kind, &str) -> bool, depth: usize) -> String {
        let simple = |template: &str| depth > 0 || !template.contains("$K");
        let choices: Vec<_> = ENTRIES
            .iter()
            .filter(|&&(kind, template, _)| suits(kind, template) && simple(template))
            .collect();
        let template = choices[(self.knob() * choices.len() as f64) as usize].1;
        self.fill(template, depth.saturating_sub(1))
    }

    /// A kernel that takes any input: one entry, or entries within sums, products, warps and scalings.
    fn kernel(&mut self, depth: usize) -> String {
        match (self.knob() * if depth == 0 { 1.0 } else { 7.0 }) as u8 {
            0 | 1 => {
                self.pick(|kind, template| kind == Kind::Kernel && name(template) != "multi_fidelity", depth)
            }
            2 => self.fill("($K + $K)", depth - 1),
            3 => self.fill("$Z * $K * $K", depth - 1),
            4 => self.fill("scaled($K, $F)", depth - 1),
            5 => format!(
                "locally_stationary({}, {})",
                self.fill("$S", 0),
                self.pick(|kind, _| kind == Kind::Envelope, 0)
            ),
            _ => {
                let warp = self.pick(|kind, _| kind == Kind::Warp, 0);
                self.warped(
                    &if has_domain(&warp) { format!("extended({warp}, 0.05, 0.95)") } else { warp },
                    depth - 1,
                )
            }
        }
    }

    fn warped(&mut self, warp: &str, depth: usize) -> String {
        let features = if warp.contains("weights") { 2 } else { self.inputs };
        let outer = std::mem::replace(&mut self.inputs, features);
        let kernel = self.kernel(depth);
        self.inputs = outer;
        format!("warped({kernel}, {warp})")
    }

    fn several(&mut self, count: usize, template: &str) -> String {
        (0..count).map(|_| self.fill(template, 0)).collect::<Vec<_>>().join(", ")
    }

    pub fn fill(&mut self, template: &str, depth: usize) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (key, mut rest) = piece.split_at(1);
            let knob = self.knob();
            text += &match key {
                "P" => (0.05 * 400f64.powf(knob)).to_string(),
                "Z" => (if knob < 0.15 { 0.0 } else { 0.01 * 1000f64.powf(knob) }).to_string(),
                "R" => (4.0 * knob - 2.0).to_string(),
                "U" => (1.1 - knob).min(1.0).to_string(),
                "K" => self.kernel(depth),
                "S" => self.fill(
                    ["matern32($p)", "$P * periodic($p, $p) + rational_quadratic($p, $P)"]
                        [usize::from(knob > 0.5)],
                    0,
                ),
                "F" => self.pick(|kind, _| kind == Kind::Field, 0),
                "L" => self.several(self.inputs, "$P"),
                "M" => {
                    let roots: Vec<[f64; 2]> =
                        (0..=self.inputs).map(|_| [self.knob() - 0.5, self.knob() - 0.5]).collect();
                    let entry = |i: usize, j: usize| {
                        roots[i][0] * roots[j][0]
                            + roots[i][1] * roots[j][1]
                            + if i == j { 0.01 } else { 0.0 }
                    };
                    format!(
                        "{:?}",
                        (0..roots.len())
                            .map(|i| (0..roots.len()).map(|j| entry(i, j)).collect::<Vec<_>>())
                            .collect::<Vec<_>>()
                    )
                }
                "[" => {
                    let extra;
                    (extra, rest) = rest.strip_prefix("2d+").unwrap().split_once(']').unwrap();
                    self.several(2 * self.inputs + extra.parse::<usize>().unwrap(), "$R")
                }
                each => format!("[{}]", self.several(self.inputs, &format!("${}", each.to_uppercase()))),
            };
            text += rest;
        }
        text
    }
}

fn has_domain(warp: &str) -> bool {
    ["box_cox", "log", "beta_cdf", "kumaraswamy", "probit"].contains(&name(warp))
}

/// Points that are ordinary, at or near the origin, far apart, repeated, and nearly repeated.
fn points() -> impl Strategy<Value = Vec<Vec<f64>>> {
    let scale = prop_oneof![4 => Just(3.0), 1 => Just(0.0), 1 => Just(1e-6), 1 => Just(1e3)];
    (1..=4usize).prop_flat_map(move |inputs| {
        let point = (prop::collection::vec(-1.0..1.0f64, inputs), scale.clone())
            .prop_map(|(x, scale)| x.iter().map(|x| x * scale).collect());
        prop::collection::vec(point, 1..9).prop_map(|mut points: Vec<Vec<f64>>| {
            points.extend([points[0].clone(), points[0].iter().map(|x| x * 1.0001).collect()]);
            points
        })
    })
}

fn conforms(kernel: &str, points: &[Vec<f64>]) -> Result<(), TestCaseError> {
    let points = rows(points);
    let built = Kernel::new(&kernel.parse().unwrap(), &points)
        .map_err(|error| TestCaseError::fail(format!("{error}")))?;
    let widen =
        |gram: Vec<Vec<f32>>| gram.into_iter().map(|row| row.into_iter().map(f64::from).collect()).collect();
    let grams = [
        ("tiles", built.gram(&points), f64::EPSILON),
        ("f64", built.gram_in(&points), f64::EPSILON),
        ("f32", built.gram_in(&points).map(widen), f32::EPSILON.into()),
    ];
    for (path, gram, epsilon) in grams {
        let can_overflow = ["log_linear", "exponentials", "gaussian", "polynomial", "box_cox", "*", "scaled"]
            .iter()
            .any(|growth| kernel.contains(growth));
        match gram {
            Ok(gram) => check(&gram, epsilon)
                .map_err(|fault| TestCaseError::fail(format!("{kernel} in {path}: {fault}")))?,
            Err(Error::Row { cause: kriglet::Error::NonFinite, .. }) if can_overflow => {}
            Err(Error::Row { cause: kriglet::Error::Imprecise { .. }, .. })
                if path == "f32" && kernel.contains("periodic") => {}
            Err(error) => return Err(TestCaseError::fail(format!("{kernel} in {path}: {error}"))),
        }
    }
    Ok(())
}

fn for_all(cases: u32, test: impl Fn(Filler, Vec<Vec<f64>>) -> Result<(), TestCaseError>) {
    let outcome = TestRunner::new(seeded(cases))
        .run(&(prop::collection::vec(0.0..1.0f64, 61), points()), |(knobs, points)| {
            test(Filler { knobs: knobs.iter().cycle(), inputs: points[0].len() }, points)
        });
    outcome.unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn every_entry_conforms_alone() {
    for &(kind, template, _) in &*ENTRIES {
        for_all(100, |mut filler, mut points| {
            if name(template) == "multi_fidelity" {
                points.iter_mut().for_each(|point| point.insert(0, f64::from(point[0] > 0.0)));
            } else if has_domain(template) {
                points.iter_mut().flatten().for_each(|x| *x = (0.5 + x.tanh() / 2.0).clamp(1e-6, 1.0 - 1e-6));
            }
            let entry = filler.fill(template, 0);
            let kernel = match kind {
                Kind::Kernel => entry,
                Kind::Envelope => format!("locally_stationary({}, {entry})", filler.fill("$S", 0)),
                Kind::Field => format!("scaled(gibbs({entry}), {entry})"),
                Kind::Warp => filler.warped(&entry, 0),
            };
            conforms(&kernel, &points)
        });
    }
}

#[test]
fn random_compositions_conform() {
    for_all(1500, |mut filler, points| conforms(&filler.kernel(3), &points));
}

#[test]
fn the_suite_rejects_the_formulas_that_are_often_misprinted() {
    fn rejects<const D: usize>(
        points: &[[f64; D]],
        fault: &str,
        formula: impl Fn(&[f64; D], &[f64; D]) -> f64,
    ) {
        let gram: Vec<Vec<f64>> =
            points.iter().map(|x| points.iter().map(|y| formula(x, y)).collect()).collect();
        assert!(check(&gram, f32::EPSILON.into()).is_err_and(|found| found.contains(fault)), "{gram:?}");
    }
    let line: Vec<[f64; 1]> = (0..41).map(|step| [f64::from(step) / 10.0 - 2.0]).collect();
    let grid: Vec<[f64; 2]> =
        (0..25).map(|step| [f64::from(step / 5) * 0.4, f64::from(step % 5) * 0.4]).collect();
    let (indefinite, rbf) = ("not positive", |x: f64, y: f64| (-(x - y).powi(2) / 2.0).exp());
    let apart = |x: &[f64; 2], y: &[f64; 2]| (x[0] - y[0]).hypot(x[1] - y[1]);

    // The MLP kernel without the square root and the + 1.
    rejects(&line, "not finite", |&[x], &[y]| ((0.5 + x * y) / ((0.5 + x * x) * (0.5 + y * y))).asin());
    // The neural-network kernel with a sine for the arcsine.
    rejects(&line, indefinite, |&[x], &[y]| {
        (2.0 * (1.0 + x * y) / ((3.0 + 2.0 * x * x) * (3.0 + 2.0 * y * y)).sqrt()).sin()
    });
    // Locally stationary with "any non-negative envelope".
    rejects(&line, indefinite, |&[x], &[y]| (1.0 + (3.0 * (x + y)).sin()) * rbf(x, y));
    rejects(&line, indefinite, |&[x], &[y]| (-(x + y).powi(2)).exp() * rbf(x, y));
    // Gibbs's kernel with the prefactor for one input, in two.
    rejects(&[[0.0, 0.0], [1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0]], indefinite, |x, y| {
        let [a, b] = [x, y].map(|at| if *at == [0.0; 2] { 2.0f64 } else { 1.0 });
        (2.0 * a * b / (a * a + b * b)).sqrt() * (-apart(x, y).powi(2) / (a * a + b * b)).exp()
    });
    // Periodic in the Euclidean distance.
    rejects(&grid, indefinite, |x, y| (-2.0 * (std::f64::consts::PI * apart(x, y)).sin().powi(2)).exp());
    // fbm beyond H = 1, and a polynomial with a negative bias.
    rejects(&line, indefinite, |&[x], &[y]| x.abs().powi(3) + y.abs().powi(3) - (x - y).abs().powi(3));
    rejects(&line, indefinite, |&[x], &[y]| (x * y - 1.0).powi(2));
    rejects(&line, "not symmetric", |&[x], &[y]| rbf(x, y + 0.01));
}
