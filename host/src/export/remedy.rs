//! Rewrites a posterior so that single precision can hold it. None of these changes the model: each result
//! must still agree with the host's answers for the original.

use faer::Mat;
use kriglet::vector::dot;

use super::Options;
use super::agreement::{Probes, WITH_ROOM};
use super::layout::{Layout, Precision};
use crate::expr::{Expr, Form};
use crate::gp::{Inducing, Prior, Spec, factor_and_inverse, lower_part, product};
use crate::{Error, Model, Result};

/// What was done to a posterior to make it agree.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Remedy {
    /// The weights were shrunk along the directions in which they only cancel each other.
    pub calmed_weights: bool,
    /// A linear trend was moved into the mean, and this share of it was left in the kernel.
    pub trend_left: Option<f64>,
    /// The posterior was restated on the fewest points that span it.
    pub reduced_basis: bool,
    /// No integer format could hold the points, so a chip with no FPU gets them as floats.
    pub float_points: bool,
}

impl Remedy {
    pub(super) fn describe(self, kept: usize, points: usize) -> impl Iterator<Item = String> {
        let notes = [
            self.float_points.then(|| "the points span too many scales for one integer format, so they are stored as floats; a mean takes about twice as long".into()),
            self.trend_left.map(|_| "plain f32 was too coarse, so the trend is moved into the mean; that costs a multiplication for each input".into()),
            self.reduced_basis.then(|| format!("{kept} of the {points} points span the model, so only those are stored")),
            self.calmed_weights.then(|| "plain f32 was too coarse, so the weights are better conditioned; that costs nothing".into()),
        ];
        notes.into_iter().flatten()
    }
}

/// The first layout that agrees, from the cheapest up.
pub fn cheapest(model: &Model, &Options { mean_only, chip, learning, .. }: &Options) -> Result<Layout> {
    let probes = Probes::new(model)?;
    let plain = Layout {
        spec: model.spec(),
        prior: model.posterior.prior.clone(),
        basis: model.posterior.basis.clone(),
        mean_only,
        precision: Precision::Single,
        has_fpu: chip.has_fpu(),
        is_fixed: false,
        adapted: None,
        declared: vec![0.0; model.inputs().len()],
        remedy: Remedy::default(),
        error: 0.0,
        checks: probes.few(4, false).cloned().collect(),
        varied: probes.few(16, false).chain(probes.few(8, true)).map(|probe| probe.row.clone()).collect(),
    };
    let in_precision = |precision| move |layout: Layout| Layout { precision, ..layout };
    let once = || std::iter::once(plain.clone());
    // A model that goes on learning needs the whole of its prior.
    let without_trend = trend_shares(&plain)
        .into_iter()
        .filter(|_| learning.is_none())
        .filter_map(|share| take_trend_out(&plain, share).ok());
    let single = once()
        .chain(without_trend)
        .flat_map(with_calmer_weights)
        .chain(once().filter_map(|layout| reduce_basis(&layout)));
    let can_be_fixed = !chip.has_fpu() && plain.prior.groups.iter().any(Option::is_some);
    let single = single.flat_map(|layout| {
        let fixed = can_be_fixed.then(|| Layout { is_fixed: true, ..layout.clone() });
        let remedy = Remedy { float_points: can_be_fixed, ..layout.remedy };
        fixed.into_iter().chain([Layout { remedy, ..layout }])
    });
    let double = |precision| {
        once().filter_map(|layout| reduce_basis(&layout)).chain(once()).map(in_precision(precision))
    };

    let first = |layouts: &mut dyn Iterator<Item = Layout>| {
        let layout = layouts.filter_map(|layout| with_fewest_origins(layout, model, &probes)).next()?;
        learning.map_or(Some(layout.clone()), |learning| learning.rehearse(model, layout, &probes))
    };
    let found = first(&mut { single })
        .or_else(|| first(&mut double(Precision::Double)))
        .or_else(|| first(&mut double(Precision::DoubleInterface)));
    found.ok_or_else(|| {
        Error::Export("no layout agrees with the host, even in f64: the noise is too small for this kernel; fit it with a larger --noise".into())
    })
}

pub fn checked(layout: &Layout, probes: &Probes) -> Option<f64> {
    probes.worst(&*layout.replay().ok()?, layout.precision, layout.mean_only, WITH_ROOM)
}

/// The layout if it agrees, with an origin declared only for the inputs that cannot do without.
fn with_fewest_origins(mut layout: Layout, model: &Model, probes: &Probes) -> Option<Layout> {
    if let Some(error) = checked(&layout, probes) {
        return Some(Layout { error, ..layout });
    }
    layout.declared = model.inputs().iter().map(|input| input.origin).collect();
    let far: Vec<usize> =
        (0..layout.declared.len()).filter(|&column| layout.declared[column] != 0.0).collect();
    layout.error = (!far.is_empty()).then(|| checked(&layout, probes))??;
    for &column in &far {
        let origin = std::mem::take(&mut layout.declared[column]);
        match checked(&layout, probes) {
            Some(error) => layout.error = error,
            None => layout.declared[column] = origin,
        }
    }
    Some(layout)
}

fn gram(prior: &Prior, x: &Mat<f64>) -> Mat<f64> {
    let points = prior.points(&[], x.as_ref());
    prior.cross(&[], &points, &points)
}

/// The layout, and then versions of it with smaller weights.
///
/// Weights are mostly noise over σ², in directions where K is far below σ². Those add almost nothing to the
/// mean, but all their rounding. K(K + τσ²)⁻¹ removes them and keeps the rest.
pub fn with_calmer_weights(layout: Layout) -> impl Iterator<Item = Layout> {
    let original = layout.clone();
    let calmer = [1e-3, 1e-2].into_iter().filter_map(move |share| {
        let (prior, Inducing { x, weights, .. }) = (&original.prior, &original.basis);
        let (points, mut shifted) = (prior.points(&[], x.as_ref()), gram(prior, x));
        let floor: Vec<f64> = points.noise().iter().map(|noise| share * noise * noise).collect();
        (0..x.nrows()).for_each(|i| shifted[(i, i)] += floor[i]);
        let inverse = factor_and_inverse(shifted).ok()?.1;
        let pushed =
            Mat::from_fn(weights.nrows(), weights.ncols(), |row, output| floor[row] * weights[(row, output)]);
        let weights =
            weights - product(inverse.transpose(), product(inverse.as_ref(), pushed.as_ref()).as_ref());
        let remedy = Remedy { calmed_weights: true, ..original.remedy };
        Some(Layout { basis: Inducing { weights, ..original.basis.clone() }, remedy, ..original.clone() })
    });
    std::iter::once(layout).chain(calmer)
}

/// The terms of a sum that are a plane, and the others.
fn split_trend(kernel: &Expr) -> (Vec<Expr>, Vec<Expr>) {
    let operands = |expr: &Expr, of_sum: bool| match (&expr.form, of_sum) {
        (Form::Sum(operands), true) | (Form::Product(operands), false) => operands.clone(),
        _ => vec![expr.clone()],
    };
    operands(kernel, true).into_iter().partition(|term| {
        let mut kernels =
            operands(term, false).into_iter().filter(|factor| !matches!(factor.form, Form::Number(_)));
        kernels.next().is_none_or(|kernel| kernel.as_call().is_some_and(|(name, _)| name == "linear"))
            && kernels.next().is_none()
    })
}

fn prior_of(terms: Vec<Expr>, like: &Layout) -> Result<Prior> {
    Prior::new(
        &Spec { kernel: Form::Sum([terms, vec![Expr::number(0.0)]].concat()).into(), ..like.spec.clone() },
        like.prior.frame.clone(),
    )
}

/// The shares of a dominant trend that are worth leaving in the kernel. Once the readings pin a trend down,
/// its prior variance hardly moves the error bars, so long as it stays well above the rest.
fn trend_shares(layout: &Layout) -> Vec<f64> {
    let (trend, rest) = split_trend(&layout.spec.kernel);
    let largest = |terms| {
        let points = prior_of(terms, layout).map(|prior| prior.points(&[], layout.basis.x.as_ref()));
        points.map_or(f64::NAN, |points| {
            points
                .variance()
                .iter()
                .zip(points.noise())
                .map(|(variance, noise)| variance + noise * noise)
                .fold(0.0, f64::max)
        })
    };
    let ratio = largest(rest) / largest(trend);
    [1e3, 1e2, 1e1].into_iter().map(|times| times * ratio).filter(|&share| share < 0.5).collect()
}

/// The layout with only `share` of its trend in the kernel. The mean function takes over the rest of what the
/// trend gave, so the posterior mean is exactly as it was.
pub fn take_trend_out(layout: &Layout, share: f64) -> Result<Layout> {
    let ((trend, mut terms), Inducing { x, weights, factor }) =
        (split_trend(&layout.spec.kernel), &layout.basis);
    let plane = prior_of(trend.clone(), layout)?;
    terms.extend(trend.into_iter().map(|term| Form::Product(vec![Expr::number(share), term]).into()));
    let moved = |at: &Mat<f64>| {
        product(
            plane.cross(&[], &plane.points(&[], at.as_ref()), &plane.points(&[], x.as_ref())).as_ref(),
            weights.as_ref(),
        ) * (1.0 - share)
    };
    let origin: Vec<f64> = layout.prior.frame.used.iter().map(|used| used.1).collect();
    let output = |(plane, &(_, scale)): ((f64, Vec<f64>), &(Expr, f64))| {
        let intercept = Expr::number(plane.0 - dot::<f64>(&plane.1, &origin));
        (Expr::call("linear", [intercept, Expr::list(plane.1.into_iter().map(Expr::number))]), scale)
    };
    let outputs = mean_planes(layout, moved).into_iter().zip(&layout.spec.outputs).map(output).collect();
    let spec = Spec { kernel: Form::Sum(terms).into(), noise: layout.spec.noise.clone(), outputs };
    let factor = lower_part(factor.as_ref());
    let factor =
        factor_and_inverse(product(factor.as_ref(), factor.transpose()) - gram(&plane, x) * (1.0 - share))?.0;
    let (prior, remedy) =
        (Prior::new(&spec, layout.prior.frame.clone())?, Remedy { trend_left: Some(share), ..layout.remedy });
    Ok(Layout { spec, prior, basis: Inducing { factor, ..layout.basis.clone() }, remedy, ..layout.clone() })
}

/// The intercept and the slopes, on the inputs less their origins, of each output's mean plus a plane that
/// `added` gives in the kernel's units.
pub fn mean_planes(layout: &Layout, added: impl Fn(&Mat<f64>) -> Mat<f64>) -> Vec<(f64, Vec<f64>)> {
    let x = &layout.basis.x;
    let steps: Vec<f64> = x
        .col_iter()
        .map(|column| column.norm_max())
        .map(|size| if size > 0.0 { size } else { 1.0 })
        .collect();
    let corners =
        Mat::from_fn(
            1 + x.ncols(),
            x.ncols(),
            |corner, input| if corner == input + 1 { steps[input] } else { 0.0 },
        );
    let (points, added) = (layout.prior.points(&[], corners.as_ref()), added(&corners));
    let plane = |output: usize| {
        let height = |corner: usize| {
            points.mean(output)[corner] + points.scale(output)[corner] * added[(corner, output)]
        };
        (
            height(0),
            steps.iter().enumerate().map(|(input, step)| (height(input + 1) - height(0)) / step).collect(),
        )
    };
    (0..layout.prior.outputs).map(plane).collect()
}

/// The same posterior on the points that a pivoted Cholesky factorisation K ≈ PPᵀ picks, if they are far
/// fewer. Smooth data with little noise, which is what f32 cannot hold, needs only a handful.
fn reduce_basis(layout: &Layout) -> Option<Layout> {
    const UNEXPLAINED: f64 = 1e-5;
    let Inducing { x, weights, factor } = &layout.basis;
    let (rows, mut whole) = layout.prior.pivots(&[], x.as_ref(), 3 * x.nrows() / 4 + 1, UNEXPLAINED).ok()?;
    if rows.len() > 3 * x.nrows() / 4 {
        return None;
    }
    let own =
        Mat::from_fn(
            rows.len(),
            rows.len(),
            |row, column| if column <= row { whole[(rows[row], column)] } else { 0.0 },
        );
    let mut weights = product(whole.transpose(), weights.as_ref());
    own.transpose().solve_upper_triangular_in_place(&mut weights);
    factor.solve_lower_triangular_in_place(&mut whole);
    let root = factor_and_inverse(product(whole.transpose(), whole.as_ref())).ok()?.1;
    let factor =
        product(own.as_ref(), factor_and_inverse(product(root.transpose(), root.as_ref())).ok()?.0.as_ref());
    let basis = Inducing {
        x: Mat::from_fn(rows.len(), x.ncols(), |row, input| x[(rows[row], input)]),
        weights,
        factor,
    };
    Some(Layout { basis, remedy: Remedy { reduced_basis: true, ..layout.remedy }, ..layout.clone() })
}
