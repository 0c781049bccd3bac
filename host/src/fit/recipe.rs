//! The models that the search chooses among, and the steps between them.

use super::job::Job;
use crate::catalogue::strongest_period;
use crate::expr::{Expr, exact};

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    base: &'static str,
    warp: Option<&'static str>,
    lengthscale: Shape,
    amplitude: Shape,
    pub noise: Shape,
    trend: Trend,
    /// The input and the period.
    cycle: Option<(usize, f64)>,
}

/// A change of one ingredient.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Base(&'static str),
    Warp(&'static str),
    Lengthscale(Shape),
    Amplitude(Shape),
    Noise(Shape),
    Trend(Trend),
    Cycle(usize, f64),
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

impl Recipe {
    pub const BASELINE: Self = Self {
        base: "matern52",
        warp: None,
        lengthscale: Shape::Constant,
        amplitude: Shape::Constant,
        noise: Shape::Constant,
        trend: Trend::None,
        cycle: None,
    };

    /// The recipe after a step, unless that changes nothing or makes no sense.
    pub fn after(self, step: Step) -> Option<Self> {
        let next = match step {
            Step::Base(base) => Self { base, ..self },
            Step::Warp(warp) => Self { warp: Some(warp), ..self },
            Step::Lengthscale(lengthscale) => Self { lengthscale, ..self },
            Step::Amplitude(amplitude) => Self { amplitude, ..self },
            Step::Noise(noise) => Self { noise, ..self },
            Step::Trend(trend) => Self { trend, ..self },
            Step::Cycle(input, period) => Self { cycle: Some((input, period)), ..self },
        };
        (next != self && (next.base != "mlp" || next.lengthscale == Shape::Constant)).then_some(next)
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
            kernel = format!("scaled({kernel}, {})", field(job, self.amplitude));
        }
        kernel = match self.trend {
            Trend::None => kernel,
            Trend::Plus => format!("{kernel} + linear(bias=0, offset=fixed({}))", middle(job)),
            Trend::Times => format!("{kernel} * linear(bias=fixed(1))"),
            Trend::Slow => format!("{kernel} + rational_quadratic"),
        };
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
        let changes = [
            warp,
            varying("length-scale", self.lengthscale),
            varying("amplitude", self.amplitude),
            trend,
            cycle,
            varying("noise", self.noise),
        ];
        [self.base.to_owned()].into_iter().chain(changes.into_iter().flatten()).collect::<Vec<_>>().join(", ")
    }
}

fn middle(job: &Job) -> Expr {
    Expr::list(job.inputs.iter().map(|axis| Expr::number(axis.mean)))
}

fn field(job: &Job, shape: Shape) -> String {
    match shape {
        Shape::Constant => "constant".into(),
        Shape::Sloped => "log_linear".into(),
        Shape::Curved(input) => {
            let count = (job.batch.len() / 12).clamp(4, 9);
            let at = job.inputs[input].places((0..count).map(|knot| knot as f64 / (count - 1) as f64));
            format!(
                "knots(at=fixed({}), along={})",
                Expr::list(at.into_iter().map(Expr::number)),
                job.frame.used[input].0
            )
        }
    }
}
