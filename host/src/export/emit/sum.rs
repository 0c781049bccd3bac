//! Writes a kernel sum's numbers as Rust, with any state that keeps learning.

use kriglet::number::Float;

use super::fingerprint;
use super::interface::seen_ranks;
use super::rust::{columns, lines, number};
use super::template::render;
use crate::catalogue::{Code, Style, literal};
use crate::export::form::sum::{Arrays, Sum, with_float};
use crate::export::{Export, Learning, Precision};
use crate::gp::Batch;
use crate::spread::median;

pub fn constants(export: &Export, sum: &Sum) -> String {
    with_float!(sum, T => {
        let state = export.options.learning.map(|learning| state::<T>(export, sum, learning) + "\n");
        state.unwrap_or_default() + &trained::<T>(export, sum)
    })
}

fn joined(values: &[impl std::fmt::Debug]) -> String {
    values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(", ")
}

/// The statics of a sum's points and its factor, and its weights.
fn basis<T: Float>(sum: &Sum, prefix: &str) -> (String, Vec<[T; 2]>) {
    let Arrays { points, weights, factor } = sum.arrays::<T>().expect("a sum that agrees has its arrays");
    let mut listed = lines(points.chunks(sum.prior.width.max(1)).map(joined));
    let mut formats = String::new();
    if sum.is_fixed {
        let (groups, exponents) = sum.formats(&points);
        let encode = if sum.format.precision == Precision::Single { "points" } else { "wide_points" };
        listed = format!("FORMATS.{encode}({listed})");
        formats = format!(
            "const FORMATS: Formats = Formats {{ groups: &{groups:?}, exponents: {exponents:?} }};
/// Says that the points are stored as integers.
pub struct Integers;
impl kriglet::parts::Packing for Integers {{
    #[inline(always)]
    fn formats(&self) -> Formats<'_> {{
        FORMATS
    }}
}}
"
        );
    }
    let (count, factor) = (factor.len(), lines(factor.chunks(8).map(joined)));
    let factor = match sum.format.precision {
        Precision::Single => format!("static {prefix}FACTOR: [i32; {count}] = {factor};"),
        _ => format!(
            "#[allow(long_running_const_eval)]
static {prefix}FACTOR: [<f64 as kriglet::number::Float>::Entry; {count}] = kriglet::factor::for_this_chip({factor});"
        ),
    };
    let statics = format!(
        "{formats}// Two points to a line, with what the kernel keeps about them.
static {prefix}POINTS: [[{float}; 2]; {}] = {listed};
// The Cholesky factor, packed as `kriglet::factor` describes.
{factor}",
        points.len(),
        float = sum.format.precision.inner(),
    );
    (statics, weights)
}

/// The model as it was trained.
fn trained<T: Float>(export: &Export, sum: &Sum) -> String {
    let (code, (basis, weights)) = (&sum.prior.code, basis::<T>(sum, ""));
    let stored = if sum.is_fixed { "Integers" } else { "()" };
    let weights = lines(weights.chunks(sum.prior.outputs).map(|pairs| format!("[{}]", joined(pairs))));
    let weights = if sum.is_fixed && sum.format.precision == Precision::Single {
        format!("FORMATS.weights({weights})")
    } else {
        weights
    };
    let halved = if sum.is_halved { sum.halved_factor().expect("it has been replayed") } else { vec![] };
    let output = |(mean, (_, scale)): (&Code, &(_, f64))| {
        let mean = mean.render::<T>(Style::Constant).replace('\n', "\n    ");
        format!("Output {{ mean: {mean}, scale: {} }}", literal::<T>(*scale))
    };
    let values = [
        ("kernel_type", code.kernel.render_type::<T>()),
        ("noise_type", code.noise.render_type::<T>()),
        ("mean_type", code.means[0].render_type::<T>()),
        ("kernel", code.kernel.render::<T>(Style::Constant)),
        ("noise", code.noise.render::<T>(Style::Constant)),
        ("means", lines(code.means.iter().zip(&sum.spec.outputs).map(output))),
        ("columns", columns(sum.format.precision.inner(), sum.centres())),
        (
            "warps",
            lines(
                (0..sum.prior.outputs)
                    .map(|output| format!("TargetWarp::{:?}", sum.prior.frame.warp::<T>(output))),
            ),
        ),
        ("stored", stored.into()),
        ("points", sum.points().to_string()),
        ("weight_pairs", sum.points().div_ceil(2).to_string()),
        ("weights", weights),
        ("basis", basis),
        ("halved_count", halved.len().to_string()),
        ("halved_words", lines(halved.chunks(8).map(joined))),
    ];
    render(export, include_str!("templates/sum.rs.in"), &values)
}

/// The state that keeps learning, and what it starts from.
fn state<T: Float>(export: &Export, sum: &Sum, learning: Learning) -> String {
    let [written, released] = fingerprint::of_state(export.model(), sum);
    let mut values = vec![("state_fingerprints", format!("[{written:#010x}, {released:#010x}]"))];
    let points = sum.prior.points(&[], sum.basis.x.as_ref());
    let (half, noise) = (0.5 * median(points.variance()).sqrt(), median(points.noise()));
    let io = export.precision().interface();
    values.extend([
        ("seen", format!("{:?}", seen_ranks(export))),
        ("ignorant", number(io, half / half.hypot(noise).max(f64::MIN_POSITIVE))),
    ]);
    let mut template = include_str!("templates/state_of_sum.rs.in");
    match (learning, &sum.adapted) {
        (Learning::Drift, _) => {
            let filter = sum.drifting.as_ref().expect("a sum that drifts has been rehearsed");
            let start: Vec<T> =
                filter.state().expect("the rehearsal started from it").into_iter().map(T::of).collect();
            template = include_str!("templates/state_drifting.rs.in");
            values.extend([
                ("drift_std", literal::<T>(filter.drift.std)),
                ("lifetime", literal::<T>(filter.drift.lifetime)),
                ("clock", filter.clock.to_string()),
                ("start_count", start.len().to_string()),
                ("start", lines(start.chunks(8).map(joined))),
                ("inducing", basis::<T>(&sum.inducing(&filter.x, &filter.factor), "INDUCING_").0),
            ]);
        }
        (Learning::SelfTuning { .. }, _) => {
            let corners = export.model.readings();
            let guesses = corners
                .targets()
                .columns()
                .iter()
                .map(|ends| ends.iter().map(|&end| T::of(end)).collect::<Vec<_>>());
            let bends = export.model.summary().blank.is_some_and(|blank| blank.bends);
            template = include_str!("templates/state_self_tuning.rs.in");
            values.extend([
                ("guesses", format!("{:?}", guesses.collect::<Vec<_>>())),
                ("bends", bends.to_string()),
            ]);
        }
        (Learning::Window { drop, .. }, _) => {
            let readings = export.model.readings();
            let Batch { y, noise, .. } =
                Batch::new(&readings, &sum.prior.frame).expect("they are the model's own");
            let reading = |row: usize| {
                let x: Vec<f64> = readings.inputs().columns().iter().map(|column| column[row]).collect();
                let warped = |(output, y): (usize, &Vec<f64>)| {
                    sum.prior.frame.warp(output).warp(T::of(sum.format.precision.carried(y[row])))
                };
                let y: Vec<T> = readings.targets().columns().iter().enumerate().map(warped).collect();
                format!("{:?}", (sum.input::<T>(&x).0, y, noise.as_ref().map(|noise| T::of(noise[row]))))
            };
            let shift: Vec<String> =
                sum.centres().map(|(column, _)| format!("by[{column}].into()")).collect();
            values.extend([
                ("when_full", format!("{:?}", drop.when_full())),
                ("shift", format!("[{}]", shift.join(", "))),
                ("start_count", y.nrows().to_string()),
                ("start", lines((0..y.nrows()).map(reading))),
            ]);
        }
        (Learning::Adapt { forgetting }, adapted) => {
            let adapted = adapted.as_ref().expect("a sum that adapts has been rehearsed");
            let start = adapted.state(0..sum.prior.outputs).expect("the rehearsal started from it");
            let start: Vec<T> = start.into_iter().map(T::of).collect();
            values.extend([
                ("forgetting", literal::<T>(forgetting)),
                ("start_count", start.len().to_string()),
                ("start", lines(start.chunks(8).map(joined))),
                ("inducing", basis::<T>(&sum.inducing(&adapted.x, &adapted.factor), "INDUCING_").0),
            ]);
        }
    }
    render(export, &[include_str!("templates/state.rs.in"), template].concat(), &values)
}
