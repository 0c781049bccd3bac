//! A curve that lasts, plus an offset that drifts in time.

use super::Model;
use super::file::Contents;
use crate::expr::{Expr, Form, exact};
use crate::fit::{self, Drift, Fault, Options, WILD};
use crate::gp::{Batch, Prior, Spec};
use crate::table::{self, Dataset};
use crate::{Advice, Error, Note, Result, Special, limits};

/// A model keeps the latest so many rows, and its kernels are compared on fewer.
const KEPT_ROWS: usize = 2_000;
const CONTEST_ROWS: usize = 500;
/// A walk is an offset whose lifetime is so many times that of the readings.
const WALK: f64 = 1e3;
/// A short log cannot show that an offset never wanders further, nor that a curve stays smooth beyond it. A pull back to
/// zero, or a smoother kernel, must therefore be likelier by so many nats.
const CLEARLY: f64 = 4.0;
/// Readings cannot rule out a model that is less likely by only so many nats.
const AS_LIKELY: f64 = 2.0;
/// The most points that a chip holds the curve at, unless it is told.
const USUAL_POINTS: usize = 48;

impl Model {
    pub(super) fn fit_drifting(data: &Dataset, time: &str, options: &Options) -> Result<Self> {
        let data = &data.opting_for(&[]);
        let input = table::find(data.inputs.names(), time).map_err(Error::Input)?;
        let varies = |column: &usize| {
            data.inputs.columns()[*column].iter().any(|&x| x != data.inputs.columns()[*column][0])
        };
        let others = (0..data.inputs.names().len()).filter(|column| *column != input).filter(varies);
        let others: Vec<Expr> = others.map(|column| Expr::name(&data.inputs.names()[column])).collect();
        Special::Drifting.refuse(&[
            (
                !varies(&input) || !data.inputs.labels(input).is_empty(),
                "have a time that is text or never changes",
            ),
            (others.is_empty(), "have time as its only input; a window follows that"),
            (data.targets.names().len() > 1, "have several outputs, so fit one at a time"),
            (!options.monotone.is_empty() || options.unit.is_some(), "be monotone, or be a family's"),
        ])?;
        options.check()?;
        options.points.map_or(Ok(()), |points| limits::ADAPTED_POINTS.check(points))?;
        let (times, time) = (&data.inputs.columns()[input], &data.inputs.names()[input]);
        let mut rows: Vec<usize> = (0..times.len()).collect();
        rows.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        let span = times[rows[rows.len() - 1]] - times[rows[0]];
        let latest = |rows: &[usize], most: usize| data.select(&rows[rows.len().saturating_sub(most)..]);

        let with = |curve: &Expr, lifetime: Expr| {
            let offset =
                Expr::call("on", [Expr::call("matern12", [lifetime]), Expr::list([Expr::name(time)])]);
            let kernel =
                Form::Sum(vec![Expr::call("on", [curve.clone(), Expr::list(others.clone())]), offset]).into();
            Options { kernel: Some(kernel), points: None, drift: None, ..options.clone() }
        };
        let curves =
            options.kernel.clone().map_or(["matern52", "rbf"].map(Expr::name).into(), |own| vec![own]);
        let (lifetimes, mut faults) =
            ([Expr::number(WALK * span).pinned(), Expr::number(0.1 * span)], Vec::new());
        if !options.keep_all {
            faults = glitches(data, &mut rows, &with(&curves[0], lifetimes[0].clone()))?;
        }
        let (contest, mut tried) = (latest(&rows, CONTEST_ROWS), Vec::new());
        let likelihood = |model: &Self| model.summary().log_marginal_likelihood;
        for (place, curve) in curves.iter().enumerate() {
            for (pulled, lifetime) in lifetimes.iter().enumerate() {
                let model = Self::fit(&contest, &with(curve, lifetime.clone()))?;
                tried.push((
                    likelihood(&model) - CLEARLY * (place + pulled) as f64,
                    model,
                    curve.clone(),
                    lifetime,
                ));
            }
        }
        let (_, best, mut curve, lifetime) =
            tried.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a kernel");
        // Readings from a part of the range allow many length-scales, and the shortest has honest error bars for the rest.
        let is_for_more = options.kernel.is_none() && !options.ranges.is_empty();
        for share in [0.4, 0.55, 0.75].into_iter().filter(|_| is_for_more) {
            let lengths = argument(&best.terms().0, "lengthscale")
                .map(|lengths| lengths.map(&mut |length| share * length).pinned());
            let shorter = Expr::call(&curve.to_string(), lengths);
            if likelihood(&Self::fit(&contest, &with(&shorter, lifetime.clone()))?)
                > likelihood(&best) - AS_LIKELY
            {
                curve = shorter;
                break;
            }
        }
        let mut model = Self::fit(&latest(&rows, KEPT_ROWS), &with(&curve, lifetime.clone()))?;

        let (prior, mut x) = (
            Prior::new(&Spec::of_kernel(&model.terms().1), model.contents.frame())?,
            model.framed(&data.inputs.select(&rows[..2]))?,
        );
        let (used, apart) =
            (prior.frame.used.partition_point(|used| used.0 < input), span / rows.len() as f64);
        x[(1, used)] = x[(0, used)] + apart;
        let points = prior.points(&[], x.as_ref());
        let covariance = prior.cross(&[], &points, &points);
        let lifetime = (apart / (covariance[(0, 0)] / covariance[(0, 1)]).ln()).max(1e-3 * apart);
        let summary = model.summary_mut();
        summary.drift =
            Some(Drift { input, std: covariance[(0, 0)].sqrt(), lifetime, points: options.points });
        summary.note(
            (rows.len() > KEPT_ROWS)
                .then(|| format!("a model that drifts learns from the latest {KEPT_ROWS} rows")),
        );
        let named = |fault: &Fault| format!("left out a fault: {} reads {}", fault.place, exact(fault.value));
        summary.notes.extend(faults.iter().map(|fault| Note::advising(named(fault), Advice::KeepFaults)));
        summary.faults = faults;
        Ok(model)
    }

    /// The kernel of the curve that lasts, and that of the offset.
    fn terms(&self) -> (Expr, Expr) {
        let Form::Sum(terms) = &self.kernel().form else { unreachable!("a model that drifts has a sum") };
        let (offset, curve) = terms.split_last().expect("a sum has terms");
        (if let [only] = curve { only.clone() } else { Form::Sum(curve.to_vec()).into() }, offset.clone())
    }

    /// The curve alone, with the offset as it was at the last reading, at points across the inputs' ranges.
    pub(crate) fn lasting_curve(&self, drift: Drift) -> Result<Self> {
        let contents = Contents { kernel: self.terms().0, jitter: None, ..self.contents.clone() };
        let prior = Prior::new(&contents.spec(), contents.frame())?;
        let (mut batch, time) = (
            Batch::new(&self.readings(), &prior.frame)?,
            prior.frame.used.partition_point(|used| used.0 < drift.input),
        );
        let mut at_the_end = batch.x.clone();
        at_the_end.col_mut(time).fill(batch.x[(batch.len() - 1, time)]);
        batch.y += self.posterior.means(at_the_end.as_ref()) - self.posterior.means(batch.x.as_ref());
        let ranges = Vec::from_iter(
            prior.frame.used.iter().map(|used| &self.inputs()[used.0]).map(|input| [input.low, input.high]),
        );
        let z = fit::covering(
            &prior,
            &ranges,
            drift.points.unwrap_or(USUAL_POINTS),
            if drift.points.is_some() { 1e-6 } else { 0.01 },
        )?;
        Self::build(
            Contents {
                inducing: Some((&fit::condition(&prior, &[], &batch, z, None)?.0).into()),
                ..contents
            },
            false,
        )
    }
}

/// The first argument with this name, however deep.
fn argument(expr: &Expr, name: &str) -> Option<Expr> {
    match &expr.form {
        Form::Call(_, arguments) => arguments.iter().find_map(|(key, value)| {
            if key.as_deref() == Some(name) { Some(value.clone()) } else { argument(value, name) }
        }),
        Form::Sum(parts) | Form::Product(parts) => parts.iter().find_map(|part| argument(part, name)),
        _ => None,
    }
}

/// Takes the wild readings out of the latest `rows`, and gives them. One also makes its neighbours look wrong, but less so.
fn glitches(data: &Dataset, rows: &mut Vec<usize>, options: &Options) -> Result<Vec<Fault>> {
    const MOST_ROUNDS: usize = 5;
    let mut faults = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let first = rows.len().saturating_sub(KEPT_ROWS);
        let learned = Model::learn(&data.select(&rows[rows.len().saturating_sub(CONTEST_ROWS)..]), options)?;
        let errors = learned.on(&data.select(&rows[first..]))?.leave_one_out()?;
        let distances: Vec<f64> = errors.iter().map(|errors| (errors[0].0 / errors[0].1).abs()).collect();
        // Many glitches widen the error bars that they are judged by, which the median error shows.
        let usual = (1.5 * crate::spread::median(&distances)).clamp(0.3, 1.0);
        let limit = (WILD * usual).max(0.5 * distances.iter().copied().fold(0.0, f64::max));
        let wild: Vec<usize> = rows[first..]
            .iter()
            .zip(&distances)
            .filter(|(_, distance)| **distance > limit)
            .map(|(&row, _)| row)
            .collect();
        if wild.is_empty() || 10 * (faults.len() + wild.len()) > rows.len() {
            break;
        }
        rows.retain(|row| !wild.contains(row));
        faults.extend(wild.into_iter().map(|row| Fault {
            place: data.inputs.describe(row),
            inputs: data.inputs.columns().iter().map(|column| column[row]).collect(),
            output: 0,
            value: data.targets.columns()[0][row],
        }));
    }
    Ok(faults)
}
