//! Compiles the expressions of a model into programs.

use kriglet::field::Field;
use kriglet::kernel::Kernel;
use kriglet::number::Number;
use kriglet::vector::sum;
use kriglet::{Error, Range};

use super::Frame;
use crate::Result;
use crate::catalogue::{self, Axis, Code, Sample, Scope, Unknown, Unknowns};
use crate::expr::Expr;
use crate::trace::{Op, Program, Trace, gradient, groups, record, take_guards};

/// A model's expressions: output j is meanⱼ + scaleⱼ · (GP + noise).
#[derive(Clone, Debug)]
pub struct Spec<N = f64> {
    pub kernel: Expr<N>,
    pub noise: Expr<N>,
    /// Each output's mean and scale.
    pub outputs: Vec<(Expr<N>, N)>,
}

impl Spec {
    pub fn of_kernel(kernel: &Expr) -> Self {
        Self { kernel: kernel.clone(), noise: Expr::number(0.0), outputs: vec![(Expr::name("zero"), 1.0)] }
    }
}

impl<N> Spec<N> {
    fn map<M>(&self, f: &mut impl FnMut(&N) -> M) -> Spec<M> {
        let (kernel, noise) = (self.kernel.map(f), self.noise.map(f));
        Spec {
            kernel,
            noise,
            outputs: self.outputs.iter().map(|(mean, scale)| (mean.map(f), f(scale))).collect(),
        }
    }
}

/// The Rust source of a model's parts.
#[derive(Clone, Debug)]
pub struct PriorCode {
    pub kernel: Code,
    pub noise: Code,
    pub means: Vec<Code>,
}

/// A model before it has seen readings. Its programs take the learned coordinates θ, if any, first.
#[derive(Clone, Debug)]
pub struct Prior {
    pub frame: Frame,
    pub code: PriorCode,
    /// The numbers that the kernel keeps for each point.
    pub width: usize,
    /// For each of those numbers, which distance or dot product it goes into.
    pub groups: Vec<Option<usize>>,
    pub outputs: usize,
    /// What the core says of each input: whether the kernel is stationary along it, and then whether the noise and
    /// each mean are constant.
    pub(super) steady: Vec<Vec<bool>>,
    /// From an input to the columns of [`Points`](super::Points), and then the guarded values.
    pub(super) point: Program,
    pub(super) guards: Vec<(Range, Error)>,
    /// From a uniform point and a varying one to their covariance.
    pub(super) pair: Program,
    /// From a uniform point to its variance.
    pub(super) diagonal: Program,
}

/// Where each output of a gradient program belongs among the variables that were asked for, and with which
/// sign. Leaving the sign to the sum saves a pass over each tile for every difference.
pub(super) struct Gradient {
    pub program: Program,
    pub targets: Vec<(usize, f64)>,
}

impl Gradient {
    fn new(uniform: &[Trace], varying: &[Trace], outputs: &[Trace]) -> Self {
        let (seeds, variables) = (Trace::inputs(outputs.len()), [uniform, varying].concat());
        let slopes =
            gradient(&outputs.iter().copied().zip(seeds.iter().copied()).collect::<Vec<_>>(), &variables);
        let signed = |(target, slope): (usize, Option<Trace>)| {
            Some(slope?.negated().map_or(((target, 1.0), slope?), |slope| ((target, -1.0), slope)))
        };
        let (targets, slopes): (Vec<_>, Vec<_>) = slopes.into_iter().enumerate().filter_map(signed).unzip();
        Self { program: Program::new(uniform, &[varying, &seeds].concat(), &slopes), targets }
    }
}

/// A prior with values to learn, and the programs for its gradients.
pub struct Learner {
    pub prior: Prior,
    pub unknowns: Vec<Unknown>,
    /// Whether the noise is among them.
    pub learns_noise: bool,
    /// What a learned noise is held above.
    pub least_noise: f64,
    /// The readings' worth of pull towards a larger noise.
    pub noise_lift: f64,
    pub(super) point: Gradient,
    pub(super) pair: Gradient,
    /// From θ to minus the log prior, and then its gradient.
    penalty: Program,
    /// From θ to each number of `resolved`, in order.
    values: Program,
    resolved: Spec<()>,
}

/// The traces of a model, while its graph is still being recorded.
struct Traced {
    prior: Prior,
    resolved: Spec<Trace>,
    x: Vec<Trace>,
    point: Vec<Trace>,
    sides: [Vec<Trace>; 2],
    pair: Trace,
}

fn trace(spec: &Spec, frame: Frame, scope: &Scope, targets: &[Axis]) -> Result<Traced> {
    let spec = spec.map(&mut |&value| Trace::of(value));
    let (kernel, noise) = (catalogue::kernel(&spec.kernel, scope)?, catalogue::noise(&spec.noise, scope)?);
    let output = |(index, (mean, scale)): (usize, &(Expr<Trace>, Trace))| {
        let own = Scope {
            target: targets.get(index).cloned().map_or(scope.target.clone(), Into::into),
            ..scope.clone()
        };
        let learned = scope.learning && index > 0;
        Ok((
            catalogue::mean(mean, &own)?,
            if learned { catalogue::output_scale(scope, own.target.std / scope.target.std) } else { *scale },
        ))
    };
    let outputs: Vec<_> = spec.outputs.iter().enumerate().map(output).collect::<Result<_>>()?;

    take_guards();
    let x = Trace::inputs(scope.inputs());
    let mut point = kernel.value.point(&x)?;
    let width = point.len();
    point.extend([kernel.value.diagonal(&point.clone()), noise.value.0(&x)?]);
    for (mean, scale) in &outputs {
        point.extend([mean.value.0(&x)?, *scale]);
    }
    let (guards, theta) = (take_guards(), &scope.unknowns.borrow().traces);
    let guarded: Vec<Trace> = point.iter().copied().chain(guards.iter().map(|guard| guard.value)).collect();
    let sides = [[theta.clone(), Trace::inputs(width)].concat(), Trace::inputs(width)];
    let left = sides[0][theta.len()..].to_vec();
    let pair = kernel.value.pair(&left, &sides[1]);
    let steady = |input| {
        let fields = [&noise.value].into_iter().chain(outputs.iter().map(|(mean, _)| &mean.value));
        let fields = fields.map(|field| field.is_constant_along(input));
        [kernel.value.is_stationary_along(input)].into_iter().chain(fields).collect()
    };
    let prior = Prior {
        frame,
        code: PriorCode {
            kernel: kernel.code,
            noise: noise.code,
            means: outputs.iter().map(|(mean, _)| mean.code.clone()).collect(),
        },
        width,
        outputs: outputs.len(),
        groups: groups(&sides[1]),
        steady: (0..x.len()).map(steady).collect(),
        point: Program::new(theta, &x, &guarded),
        guards: guards.iter().map(|guard| (guard.range, guard.error)).collect(),
        pair: Program::new(&sides[0], &sides[1], &[pair]),
        diagonal: Program::new(&sides[0], &[], &[kernel.value.diagonal(&left)]),
    };
    let outputs = outputs.into_iter().map(|(mean, scale)| (mean.expr, scale)).collect();
    Ok(Traced {
        prior,
        resolved: Spec { kernel: kernel.expr, noise: noise.expr, outputs },
        x,
        point,
        sides,
        pair,
    })
}

impl Prior {
    /// Takes every value as it is typed.
    pub fn new(spec: &Spec, frame: Frame) -> Result<Self> {
        record(|| {
            let scope = Scope::new(&frame.columns, &frame.used, None, Unknowns::new(false, 0));
            Ok(trace(spec, frame, &scope, &[])?.prior)
        })
    }

    /// Which branch each formula takes at an input, for a prior that has nothing to learn.
    pub fn branches(&self, x: &[f64]) -> Vec<bool> {
        self.point.formula.branches(&[], x)
    }

    /// The primitives that are run once for a query, and those that are run for each stored point.
    pub fn work(&self) -> [Vec<Op>; 2] {
        [&self.point, &self.pair]
            .map(|program| program.work().filter(|work| work.1).map(|work| work.0).collect())
    }
}

impl Learner {
    /// With `learning`, learns every value that is not pinned. `inputs` and `targets` are a sample of the data.
    pub fn new(
        spec: &Spec,
        frame: &Frame,
        inputs: &[Axis],
        targets: &[Axis],
        unknowns: Unknowns,
        learning: bool,
    ) -> Result<Self> {
        record(|| {
            let sample = Sample { inputs: inputs.to_vec(), target: targets[0].clone() };
            let scope = Scope::new(&frame.columns, &frame.used, learning.then_some(sample), unknowns);
            let Traced { prior, resolved, x, point, sides, pair } =
                trace(spec, frame.clone(), &scope, targets)?;
            let unknowns = scope.unknowns.borrow();
            let (theta, mut values) = (&unknowns.traces, Vec::new());
            let resolved = resolved.map(&mut |&value| values.push(value));
            let penalty: Trace = sum(unknowns.penalties.iter().copied());
            let slopes = gradient(&[(penalty, Trace::of(1.0))], theta)
                .into_iter()
                .map(|slope| slope.unwrap_or(Trace::of(0.0)));
            let noise_slopes = gradient(&[(point[prior.width + 1], Trace::of(1.0))], theta);
            Ok(Self {
                least_noise: 0.0,
                noise_lift: 0.0,
                learns_noise: noise_slopes.iter().any(Option::is_some),
                prior,
                unknowns: unknowns.list.clone(),
                point: Gradient::new(theta, &x, &point),
                pair: Gradient::new(&sides[0], &sides[1], &[pair]),
                penalty: Program::new(theta, &[], &[penalty].into_iter().chain(slopes).collect::<Vec<_>>()),
                values: Program::new(theta, &[], &values),
                resolved,
            })
        })
    }

    /// The coordinates of the typed or the usual values.
    pub fn start(&self) -> Vec<f64> {
        self.unknowns.iter().map(|unknown| unknown.start).collect()
    }

    /// Minus the log prior at θ, less its constant. Its gradient is added to `gradient`.
    pub fn penalty(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let values = self.penalty.formula.run(theta, &[]);
        crate::trace::add_into(gradient, &values[1..]);
        values[0]
    }

    /// The model at θ, with every value and wrapper spelled out.
    pub fn resolve(&self, theta: &[f64]) -> Spec {
        let mut values = self.values.formula.run(theta, &[]).into_iter();
        self.resolved.map(&mut |()| values.next().expect("the values were listed from the same expressions"))
    }
}
