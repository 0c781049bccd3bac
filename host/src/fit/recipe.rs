//! The models that the search chooses among, and the steps between them.

use std::sync::Arc;

use super::features::{Jump, Peak, price_of_a_place};
use super::job::Job;
use super::{Character, Feature, climb};
use crate::Result;
use crate::catalogue::strongest_period;
use crate::expr::{Expr, exact};
use crate::gp::Learner;

/// How a length-scale, an amplitude or a noise depends on the input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Constant,
    /// Log-linear in all the inputs.
    Sloped,
    /// Through knots along one input.
    Curved(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trend {
    None,
    Plus,
    Times,
    /// A second, smoother kernel is added.
    Slow,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    base: &'static str,
    warp: Option<&'static str>,
    lengthscale: Shape,
    amplitude: Shape,
    pub noise: Shape,
    trend: Trend,
    /// The input and the period.
    cycle: Option<(usize, f64)>,
    pub jumps: Vec<Jump>,
    peaks: Vec<Peak>,
}

/// A change of one ingredient.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Base(&'static str),
    Warp(&'static str),
    Lengthscale(Shape),
    Amplitude(Shape),
    Noise(Shape),
    Trend(Trend),
    Cycle(usize, f64),
    Jumps(Vec<Jump>),
    Peaks(Vec<Peak>),
}

impl Step {
    /// Whether it changes so much that the values before it are a poor start.
    pub fn is_far(&self) -> bool {
        matches!(self, Self::Base("mlp") | Self::Jumps(_) | Self::Peaks(_))
    }
}

/// The steps that are worth a try on this data.
pub fn steps(job: &Job) -> Vec<Step> {
    let single = job.inputs.len() == 1;
    let shapes = || [Shape::Sloped].into_iter().chain(single.then_some(Shape::Curved(0)));
    let mut steps = vec![
        Step::Warp("kumaraswamy"),
        Step::Warp("log"),
        Step::Base("mlp"),
        Step::Base("rbf"),
        Step::Base("matern32"),
    ];
    steps.extend([
        Step::Base("matern12"),
        Step::Trend(Trend::Plus),
        Step::Trend(Trend::Times),
        Step::Trend(Trend::Slow),
    ]);
    steps.extend(shapes().map(Step::Amplitude).chain(shapes().map(Step::Lengthscale)));
    steps.extend(shapes().map(Step::Noise).filter(|_| job.options.noise.is_none()));
    for (input, axis) in job.inputs.iter().enumerate() {
        steps.extend(
            strongest_period(axis, &job.targets[0])
                .filter(|peak| peak.clear)
                .map(|peak| Step::Cycle(input, peak.period)),
        );
    }
    steps
}

/// The plain kernels under a noise that changes. A climb that kept the noise even has not met them.
pub fn with_sloped_noise(job: &Job) -> Vec<Recipe> {
    let noisy = Recipe { noise: Shape::Sloped, ..Recipe::default() };
    let kernels = [
        Step::Base("rbf"),
        Step::Base("matern32"),
        Step::Base("mlp"),
        Step::Warp("log"),
        Step::Warp("kumaraswamy"),
    ];
    kernels
        .iter()
        .filter(|_| job.options.noise.is_none() && job.inputs.len() == 1)
        .filter_map(|step| noisy.after(step))
        .collect()
}

/// The stationary baseline.
impl Default for Recipe {
    fn default() -> Self {
        Self {
            base: "matern52",
            warp: None,
            lengthscale: Shape::Constant,
            amplitude: Shape::Constant,
            noise: Shape::Constant,
            trend: Trend::None,
            cycle: None,
            jumps: vec![],
            peaks: vec![],
        }
    }
}

impl Recipe {
    /// The recipe after a step, unless that changes nothing or makes no sense.
    pub fn after(&self, step: &Step) -> Option<Self> {
        let before = self.clone();
        let next = match step.clone() {
            Step::Base(base) => Self { base, ..before },
            Step::Warp(warp) => Self { warp: Some(warp), ..before },
            Step::Lengthscale(lengthscale) => Self { lengthscale, ..before },
            Step::Amplitude(amplitude) => Self { amplitude, ..before },
            Step::Noise(noise) => Self { noise, ..before },
            Step::Trend(trend) => Self { trend, ..before },
            Step::Cycle(input, period) => Self { cycle: Some((input, period)), ..before },
            Step::Jumps(jumps) => Self { jumps, ..before },
            Step::Peaks(peaks) => Self { peaks, ..before },
        };
        (next != *self && (next.base != "mlp" || next.lengthscale == Shape::Constant)).then_some(next)
    }

    /// A network's values have little to do with another kernel's, and from those it settles in a poor place.
    pub fn can_start_from(&self, other: &Self) -> bool {
        self.base != "mlp" || other.base == "mlp"
    }

    pub fn kernel(&self, job: &Job) -> Expr {
        let mut kernel = match self.lengthscale {
            Shape::Constant => self.base.to_owned(),
            shape => format!("gibbs({}, base={})", field(job, shape), self.base),
        };
        if let Some(warp) = self.warp {
            kernel = format!("warped({kernel}, {warp})");
        }
        if self.amplitude != Shape::Constant {
            kernel = format!("scaled({kernel}, {})", amplitude(job, self.amplitude));
        }
        kernel = match self.trend {
            Trend::None => kernel,
            Trend::Plus => format!("{kernel} + linear(bias=0, offset=fixed({}))", middle(job)),
            Trend::Times => format!("{kernel} * linear(bias=fixed(1))"),
            Trend::Slow => format!("{kernel} + rational_quadratic"),
        };
        let features = self
            .jumps
            .iter()
            .map(|jump| jump_terms(job, jump))
            .chain(self.peaks.iter().map(|peak| peak_term(job, peak)));
        kernel = [kernel].into_iter().chain(features).collect::<Vec<_>>().join(" + ");
        if let Some((input, period)) = self.cycle {
            let (periodic, number) = (format!("periodic(period={})", exact(period)), job.frame.used[input].0);
            let drift = format!("rbf({})", exact(2.0 * job.inputs[input].span()));
            kernel = match job.inputs.len() {
                1 => format!("{kernel} + {periodic} * {drift}"),
                _ => format!("{kernel} + on({periodic} * {drift}, [{number}])"),
            };
        }
        kernel.parse().expect("recipes spell valid expressions")
    }

    pub fn noise(&self, job: &Job) -> Expr {
        job.options
            .noise()
            .unwrap_or_else(|| field(job, self.noise).parse().expect("recipes spell valid expressions"))
    }

    pub fn learner(&self, job: &Job) -> Result<Arc<Learner>> {
        job.learner(&job.options.spec(self.kernel(job), self.noise(job), job.targets.len()), true)
    }

    pub fn describe(&self, job: &Job) -> String {
        let varying = |what: &str, shape| match shape {
            Shape::Constant => None,
            Shape::Sloped => Some(format!("sloped {what}")),
            Shape::Curved(_) => Some(format!("curved {what}")),
        };
        let trend = match self.trend {
            Trend::None => None,
            Trend::Plus => Some("plus a trend".to_owned()),
            Trend::Times => Some("times a trend".to_owned()),
            Trend::Slow => Some("a second scale".to_owned()),
        };
        let cycle =
            self.cycle.map(|(input, _)| format!("a cycle in {}", job.frame.columns[job.frame.used[input].0]));
        let warp = self.warp.map(|warp| format!("{warp} warp"));
        let counted = |count: usize, noun: &str| match count {
            0 => None,
            1 => Some(format!("a {noun}")),
            _ => Some(format!("{count} {noun}s")),
        };
        let changes = [
            warp,
            varying("length-scale", self.lengthscale),
            varying("amplitude", self.amplitude),
            trend,
            cycle,
            counted(self.jumps.len(), "step"),
            counted(self.peaks.len(), "peak"),
            varying("noise", self.noise),
            job.frame.is_warped().then(|| "on a log scale".to_owned()),
        ];
        [self.base.to_owned()].into_iter().chain(changes.into_iter().flatten()).collect::<Vec<_>>().join(", ")
    }

    pub fn character(&self, job: &Job) -> Option<Character> {
        let is_only = |recipe: Self| *self == recipe && self.base != "mlp" && !job.frame.is_warped();
        let trending = Self { base: self.base, trend: Trend::Plus, ..Self::default() };
        is_only(Self::default())
            .then_some(Character::Baseline)
            .or(is_only(trending).then_some(Character::AboutATrend))
    }

    pub fn features(&self, job: &Job) -> Vec<Feature> {
        let column = |input: usize| job.frame.used[input].0;
        let steps = self
            .jumps
            .iter()
            .map(|&Jump { input, between, .. }| Feature::Step { input: column(input), between });
        let peaks = self
            .peaks
            .iter()
            .map(|&Peak { input, between, .. }| Feature::Peak { input: column(input), between });
        steps.chain(peaks).collect()
    }

    /// What was read off the data before the fit, as so many learned values.
    pub fn placed_values(&self, job: &Job) -> f64 {
        let places = (self.jumps.len() + 2 * self.peaks.len()) as f64;
        places * price_of_a_place(job.batch.len()) / climb::PRICE
            + job.frame.knees.iter().flatten().count() as f64
    }
}

/// A field must be positive, so this stands for its zero.
const NEXT_TO_NOTHING: f64 = 1e-4;

fn numbers(values: impl IntoIterator<Item = f64>) -> Expr {
    Expr::list(values.into_iter().map(Expr::number))
}

/// A level that changes across the gap. No reading says where in the gap it does, so there the mean is halfway, and a
/// second term makes the error bar half the jump.
fn jump_terms(job: &Job, &Jump { input, between: [from, to], size }: &Jump) -> String {
    // Rounding must not carry a reading's own setting into the gap.
    let edges = numbers([from + 0.02 * (to - from), to - 0.02 * (to - from)]);
    let term = |values: [f64; 3]| {
        let (variance, along) = (exact(size * size), job.frame.used[input].0);
        format!("fixed(scaled({variance}, steps({edges}, {}, along={along})))", numbers(values))
    };
    format!("{} + {}", term([NEXT_TO_NOTHING, 0.5, 1.0]), term([NEXT_TO_NOTHING, 0.5, NEXT_TO_NOTHING]))
}

/// A curve with its own length-scale, which fades out on each side of the stretch.
fn peak_term(job: &Job, &Peak { input, between: [from, to], size, .. }: &Peak) -> String {
    let width = to - from;
    let lengths = job
        .inputs
        .iter()
        .enumerate()
        .map(|(other, axis)| if other == input { width / 3.0 } else { axis.span() });
    format!(
        "scaled({} * matern52({}), fixed(knots({}, {}, along={})))",
        exact(size * size),
        numbers(lengths),
        numbers([from - width, from, to, to + width]),
        numbers([NEXT_TO_NOTHING, 1.0, 1.0, NEXT_TO_NOTHING]),
        job.frame.used[input].0
    )
}

fn middle(job: &Job) -> Expr {
    numbers(job.inputs.iter().map(|axis| axis.mean))
}

/// Under a long length-scale a sloped amplitude is the curve's own growth. Held flat from the last reading, it would
/// stop that with no widening of the error bars, so it is held only from half a span beyond.
fn amplitude(job: &Job, shape: Shape) -> String {
    let end =
        |side: f64| numbers(job.inputs.iter().map(|axis| axis.low.midpoint(axis.high) + side * axis.span()));
    match shape {
        Shape::Sloped => format!("held({}, from={}, to={})", field(job, shape), end(-1.0), end(1.0)),
        _ => field(job, shape),
    }
}

fn field(job: &Job, shape: Shape) -> String {
    match shape {
        Shape::Constant => "constant".into(),
        Shape::Sloped => "log_linear".into(),
        Shape::Curved(input) => {
            let count = (job.batch.len() / 12).clamp(4, 9);
            let at = job.inputs[input].places((0..count).map(|knot| knot as f64 / (count - 1) as f64));
            format!("knots(at=fixed({}), along={})", numbers(at), job.frame.used[input].0)
        }
    }
}
