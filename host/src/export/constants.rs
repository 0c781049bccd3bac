//! Writes a model's numbers as Rust.

use kriglet::number::Float;

use super::layout::{Arrays, Layout};
use super::template::render;
use super::{Export, Learning, blob};
use crate::catalogue::{Code, Style, literal};
use crate::gp::Batch;

fn joined(values: &[impl std::fmt::Debug]) -> String {
    values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(", ")
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    format!("[\n{}]", lines.into_iter().map(|line| format!("    {line},\n")).collect::<String>())
}

/// The statics of a layout's points and its factor, and its weights.
fn basis<T: Float>(layout: &Layout, prefix: &str) -> (String, Vec<[T; 2]>) {
    let Arrays { points, weights, factor } =
        layout.arrays::<T>().expect("a layout that agrees has its arrays");
    let mut listed = lines(points.chunks(layout.prior.width.max(1)).map(joined));
    let mut formats = String::new();
    if layout.is_fixed {
        let (groups, exponents) = layout.formats(&points);
        listed = format!("FORMATS.points({listed})");
        formats = format!(
            "const FORMATS: Formats = Formats {{ groups: &{groups:?}, exponents: {exponents:?} }};
/// Says that the points are stored as integers.
pub struct Integers;
impl kriglet::parts::Layout for Integers {{
    #[inline(always)]
    fn formats(&self) -> Formats<'_> {{
        FORMATS
    }}
}}
"
        );
    }
    let statics = format!(
        "{formats}// Two points to a line, with what the kernel keeps about them.
static {prefix}POINTS: [[{float}; 2]; {}] = {listed};
// The Cholesky factor, packed as `kriglet::factor` describes.
static {prefix}FACTOR: [{}; {}] = {};",
        points.len(),
        std::any::type_name::<T::Entry>(),
        factor.len(),
        lines(factor.chunks(8).map(joined)),
        float = layout.precision.inner(),
    );
    (statics, weights)
}

/// The model as it was trained.
pub fn trained<T: Float>(export: &Export) -> String {
    let (layout, float) = (&export.layout, export.precision().inner());
    let (code, pairs, (basis, weights)) =
        (&layout.prior.code, kriglet::factor::pairs(export.points()), basis::<T>(layout, ""));
    let stored = if layout.is_fixed { "Integers" } else { "()" };
    let weights = lines(weights.chunks(layout.prior.outputs).map(|pairs| format!("[{}]", joined(pairs))));
    let weights = if layout.is_fixed { format!("FORMATS.weights({weights})") } else { weights };
    let output = |(mean, (_, scale)): (&Code, &(_, f64))| {
        let mean = mean.render::<T>(Style::Constant).replace('\n', "\n    ");
        format!("Output {{ mean: {mean}, scale: {} }}", literal::<T>(*scale))
    };
    format!(
        "/// The type of [`KERNEL`].
pub type Kernel = {};
/// The type of [`NOISE`].
pub type Noise = {};
/// The type of each output's mean function.
pub type Mean = {};

/// The kernel.
pub static KERNEL: Kernel = {};
/// The standard deviation of a reading about the function.
pub static NOISE: Noise = {};
static MEANS: [Output<{float}, Mean>; OUTPUTS] = {};

/// The model as it was trained.
pub static TRAINED: Answers<Weights<{float}, OUTPUTS, {stored}>, {pairs}> =
    Answers(Posterior::from_parts(Model, {}, &POINTS, &FACTOR, Weights::new(&WEIGHTS, {stored})));

static WEIGHTS: [[[{float}; 2]; OUTPUTS]; {}] = {weights};
{basis}
",
        code.kernel.render_type::<T>(),
        code.noise.render_type::<T>(),
        code.means[0].render_type::<T>(),
        code.kernel.render::<T>(Style::Constant),
        code.noise.render::<T>(Style::Constant),
        lines(code.means.iter().zip(&layout.spec.outputs).map(output)),
        export.points(),
        export.points().div_ceil(2),
    )
}

/// The state that keeps learning, and what it starts from.
pub fn state<T: Float>(export: &Export, learning: Learning) -> String {
    let layout = &export.layout;
    let mut values = vec![
        ("state_fingerprint", format!("{:#010x}", blob::state_fingerprint(export))),
        ("state_pairs", kriglet::factor::pairs(export.state_points()).to_string()),
    ];
    match (learning, &layout.adapted) {
        (Learning::Window { drop, .. }, _) => {
            let readings = export.model.readings();
            let Batch { y, noise, .. } =
                Batch::new(&readings, &layout.prior.frame).expect("they are the model's own");
            let reading = |row: usize| {
                let x: Vec<f64> = readings.inputs().columns().iter().map(|column| column[row]).collect();
                let y: Vec<T> = y.row(row).iter().map(|&y| T::of(layout.precision.carried(y))).collect();
                format!("{:?}", (layout.input::<T>(&x).0, y, noise.as_ref().map(|noise| T::of(noise[row]))))
            };
            let shift: Vec<String> =
                layout.centres().map(|(column, _)| format!("by[{column}].into()")).collect();
            values.extend([
                ("width", layout.prior.width.to_string()),
                ("when_full", format!("{:?}", drop.when_full())),
                ("shift", format!("[{}]", shift.join(", "))),
                ("start_count", y.nrows().to_string()),
                ("start", lines((0..y.nrows()).map(reading))),
            ]);
        }
        (Learning::Adapt { forgetting }, adapted) => {
            let adapted = adapted.as_ref().expect("a layout that adapts has been rehearsed");
            let start = adapted.state(0..layout.prior.outputs).expect("the rehearsal started from it");
            let start: Vec<T> = start.into_iter().map(T::of).collect();
            values.extend([
                ("forgetting", literal::<T>(forgetting)),
                ("start_count", start.len().to_string()),
                ("start", lines(start.chunks(8).map(joined))),
                ("inducing", basis::<T>(&layout.inducing(adapted), "INDUCING_").0),
            ]);
        }
    }
    render(export, include_str!("templates/state.rs.in"), &values)
}
