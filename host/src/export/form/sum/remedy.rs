//! Rewrites a posterior so that single precision can hold it. None of these changes the model: each result
//! must still agree with the host's answers for the original.

use faer::Mat;
use kriglet::vector::dot;

use super::Sum;
use crate::export::agreement::{Probes, WITH_ROOM, stand_in_noise};
use crate::export::form::{Checked, ChipForm};
use crate::export::format::Format;
use crate::export::{Chip, Options, Precision};
use crate::expr::{Expr, Form};
use crate::gp::{Against, Prior, Spec, WeightedPoints, factor_and_inverse, lower_part, product};
use crate::{Model, Refusal, Result};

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
    /// Single precision holds the model as it is, but not after a step change in its readings.
    pub widened_for_steps: bool,
}

impl Remedy {
    pub(in crate::export) fn describe(self, kept: usize, points: usize) -> impl Iterator<Item = String> {
        let notes = [
            self.float_points.then(|| "the points span too many scales for one integer format, so they are stored as floats; a mean takes about twice as long".into()),
            self.trend_left.map(|_| "plain f32 was too coarse, so the trend is moved into the mean; that costs a multiplication for each input".into()),
            self.reduced_basis.then(|| format!("{kept} of the {points} points span the model, so only those are stored")),
            self.calmed_weights.then(|| "plain f32 was too coarse, so the weights are better conditioned; that costs nothing".into()),
        ];
        notes.into_iter().flatten()
    }
}

impl Sum {
    /// The model's own posterior, in single precision and unchecked.
    pub fn plain(model: &Model, options: &Options) -> Self {
        Self {
            spec: model.spec(),
            prior: model.posterior.prior.clone(),
            basis: model.posterior.basis.clone(),
            remedy: Remedy::default(),
            format: Format {
                precision: Precision::Single,
                chip: options.chip,
                mean_only: options.mean_only,
                origins: vec![0.0; model.inputs().len()],
            },
            is_fixed: false,
            is_halved: false,
            adapted: None,
            drifting: None,
        }
    }

    /// The same, with the noise that a model with none is exported with.
    fn with_some_noise(self, model: &Model) -> Result<Self> {
        let Some(noise) = stand_in_noise(&model.posterior) else { return Ok(self) };
        let spec = Spec { noise: Expr::number(noise), ..self.spec };
        Ok(Self { prior: Prior::new(&spec, self.prior.frame)?, spec, ..self })
    }

    /// With its factor in 16 bits, if that agrees too.
    pub fn halved(checked: Checked<Self>, probes: &Probes) -> Checked<Self> {
        let (format, form) = (&checked.form.format, Self { is_halved: true, ..checked.form.clone() });
        let is_worth_it = format.precision == Precision::Single && !format.mean_only && form.points() > 4;
        is_worth_it
            .then(|| error_of(&form, probes))
            .flatten()
            .map_or(checked, |error| Checked { form, error })
    }

    /// The first sum that agrees, from the cheapest up. Blobs depend on this order, through their fingerprint.
    pub fn cheapest(model: &Model, options: &Options, probes: &Probes) -> Result<Checked<Self>> {
        let (plain, &Options { chip, learning, precision: narrowest, .. }) =
            (Self::plain(model, options).with_some_noise(model)?, options);
        let in_precision =
            |precision| move |sum: Sum| Sum { format: Format { precision, ..sum.format }, ..sum };
        let once = || std::iter::once(plain.clone());
        // A model that goes on learning needs the whole of its prior.
        let without_trend = trend_shares(&plain)
            .into_iter()
            .filter(|_| learning.is_none())
            .filter_map(|share| take_trend_out(&plain, share).ok());
        let single = once()
            .chain(without_trend)
            .flat_map(with_calmer_weights)
            .chain(once().filter_map(|sum| reduce_basis(&sum)));
        let has_groups = plain.prior.groups.iter().any(Option::is_some);
        let fixed_first = |sum: Sum, can_be_fixed: bool| {
            let fixed = can_be_fixed.then(|| Sum { is_fixed: true, ..sum.clone() });
            let remedy = Remedy { float_points: can_be_fixed, ..sum.remedy };
            fixed.into_iter().chain([Sum { remedy, ..sum }])
        };
        let single = single.flat_map(|sum| fixed_first(sum, has_groups && !chip.has_fpu()));
        let double = |precision| {
            let sums = once().filter_map(|sum| reduce_basis(&sum)).chain(once()).map(in_precision(precision));
            sums.flat_map(|sum| fixed_first(sum, has_groups && chip != Chip::M7))
        };

        let first = |precision: Precision, sums: &mut dyn Iterator<Item = Sum>| {
            let found = (precision >= narrowest)
                .then(|| sums.filter_map(|sum| with_fewest_origins(sum, model, probes)).next())??;
            match learning {
                Some(learning) => learning.rehearse(model, found, probes, options.step),
                None => Some(found),
            }
        };
        let found = first(Precision::Single, &mut { single })
            .or_else(|| first(Precision::Double, &mut double(Precision::Double)))
            .or_else(|| first(Precision::DoubleInterface, &mut double(Precision::DoubleInterface)));
        found.ok_or_else(|| Refusal::NoSumAgrees.into())
    }
}

fn error_of(sum: &Sum, probes: &Probes) -> Option<f64> {
    // A sum whose numbers overflow has no replay, and does not agree.
    probes.worst(&*sum.replay().ok()?, &sum.format, WITH_ROOM)
}

/// The sum if it agrees, with an origin declared only for the inputs that cannot do without.
fn with_fewest_origins(mut sum: Sum, model: &Model, probes: &Probes) -> Option<Checked<Sum>> {
    if let Some(error) = error_of(&sum, probes) {
        return Some(Checked { form: sum, error });
    }
    sum.format.origins = model.inputs().iter().map(|input| input.origin).collect();
    let far: Vec<usize> =
        (0..model.inputs().len()).filter(|&column| sum.format.origins[column] != 0.0).collect();
    let mut error = (!far.is_empty()).then(|| error_of(&sum, probes))??;
    for &column in &far {
        let origin = std::mem::take(&mut sum.format.origins[column]);
        match error_of(&sum, probes) {
            Some(without) => error = without,
            None => sum.format.origins[column] = origin,
        }
    }
    Some(Checked { form: sum, error })
}

fn gram(prior: &Prior, x: &Mat<f64>) -> Mat<f64> {
    let points = prior.points(&[], x.as_ref());
    prior.cross(&[], &points, &points)
}

/// The sum, and then versions of it with smaller weights.
///
/// Weights are mostly noise over σ², in directions where K is far below σ². Those add almost nothing to the
/// mean, but all their rounding. K(K + τσ²)⁻¹ removes them and keeps the rest.
pub fn with_calmer_weights(sum: Sum) -> impl Iterator<Item = Sum> {
    let original = sum.clone();
    let calmer = [1e-3, 1e-2].into_iter().filter_map(move |share| {
        let (prior, WeightedPoints { x, weights, .. }) = (&original.prior, &original.basis);
        let (points, mut shifted) = (prior.points(&[], x.as_ref()), gram(prior, x));
        let floor: Vec<f64> = points.noise().iter().map(|noise| share * noise * noise).collect();
        (0..x.nrows()).for_each(|i| shifted[(i, i)] += floor[i]);
        let inverse = factor_and_inverse(shifted).ok()?.1;
        let pushed =
            Mat::from_fn(weights.nrows(), weights.ncols(), |row, output| floor[row] * weights[(row, output)]);
        let weights =
            weights - product(inverse.transpose(), product(inverse.as_ref(), pushed.as_ref()).as_ref());
        let remedy = Remedy { calmed_weights: true, ..original.remedy };
        Some(Sum { basis: WeightedPoints { weights, ..original.basis.clone() }, remedy, ..original.clone() })
    });
    std::iter::once(sum).chain(calmer)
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

fn prior_of(terms: Vec<Expr>, like: &Sum) -> Result<Prior> {
    Prior::new(
        &Spec { kernel: Form::Sum([terms, vec![Expr::number(0.0)]].concat()).into(), ..like.spec.clone() },
        like.prior.frame.clone(),
    )
}

/// The shares of a dominant trend that are worth leaving in the kernel. Once the readings pin a trend down,
/// its prior variance hardly moves the error bars, so long as it stays well above the rest.
fn trend_shares(sum: &Sum) -> Vec<f64> {
    let (trend, rest) = split_trend(&sum.spec.kernel);
    let largest = |terms| {
        let points = prior_of(terms, sum).map(|prior| prior.points(&[], sum.basis.x.as_ref()));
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

/// The sum with only `share` of its trend in the kernel. The mean function takes over the rest of what the
/// trend gave, so the posterior mean is exactly as it was.
pub fn take_trend_out(sum: &Sum, share: f64) -> Result<Sum> {
    let ((trend, mut terms), WeightedPoints { x, weights, factor }) =
        (split_trend(&sum.spec.kernel), &sum.basis);
    let plane = prior_of(trend.clone(), sum)?;
    terms.extend(trend.into_iter().map(|term| Form::Product(vec![Expr::number(share), term]).into()));
    let moved = |at: &Mat<f64>| {
        product(
            plane.cross(&[], &plane.points(&[], at.as_ref()), &plane.points(&[], x.as_ref())).as_ref(),
            weights.as_ref(),
        ) * (1.0 - share)
    };
    let origin: Vec<f64> = sum.prior.frame.used.iter().map(|used| used.1).collect();
    let output = |(plane, &(_, scale)): ((f64, Vec<f64>), &(Expr, f64))| {
        let intercept = Expr::number(plane.0 - dot::<f64>(&plane.1, &origin));
        (Expr::call("linear", [intercept, Expr::list(plane.1.into_iter().map(Expr::number))]), scale)
    };
    let outputs = mean_planes(sum, moved).into_iter().zip(&sum.spec.outputs).map(output).collect();
    let spec = Spec { kernel: Form::Sum(terms).into(), noise: sum.spec.noise.clone(), outputs };
    let factor = lower_part(factor.as_ref());
    let factor =
        factor_and_inverse(product(factor.as_ref(), factor.transpose()) - gram(&plane, x) * (1.0 - share))?.0;
    let (prior, remedy) =
        (Prior::new(&spec, sum.prior.frame.clone())?, Remedy { trend_left: Some(share), ..sum.remedy });
    Ok(Sum { spec, prior, basis: WeightedPoints { factor, ..sum.basis.clone() }, remedy, ..sum.clone() })
}

/// The intercept and the slopes, on the inputs less their origins, of each output's mean plus a plane that
/// `added` gives in the kernel's units.
pub fn mean_planes(sum: &Sum, added: impl Fn(&Mat<f64>) -> Mat<f64>) -> Vec<(f64, Vec<f64>)> {
    let x = &sum.basis.x;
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
    let (points, added) = (sum.prior.points(&[], corners.as_ref()), added(&corners));
    let plane = |output: usize| {
        let height = |corner: usize| {
            points.mean(output)[corner] + points.scale(output)[corner] * added[(corner, output)]
        };
        (
            height(0),
            steps.iter().enumerate().map(|(input, step)| (height(input + 1) - height(0)) / step).collect(),
        )
    };
    (0..sum.prior.outputs).map(plane).collect()
}

/// The same posterior on the points that a pivoted Cholesky factorisation K ≈ PPᵀ picks, if they are far
/// fewer. Smooth data with little noise, which is what f32 cannot hold, needs only a handful.
fn reduce_basis(sum: &Sum) -> Option<Sum> {
    const UNEXPLAINED: f64 = 1e-5;
    let WeightedPoints { x, weights, factor } = &sum.basis;
    let (rows, mut whole) =
        sum.prior.pivots(&[], x.as_ref(), 3 * x.nrows() / 4 + 1, UNEXPLAINED, Against::Noise).ok()?;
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
    let basis = WeightedPoints {
        x: Mat::from_fn(rows.len(), x.ncols(), |row, input| x[(rows[row], input)]),
        weights,
        factor,
    };
    Some(Sum { basis, remedy: Remedy { reduced_basis: true, ..sum.remedy }, ..sum.clone() })
}
