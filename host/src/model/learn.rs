//! Makes a model: from readings by a fit, and from the contents of its file.

use super::file::Contents;
use super::{Input, Member, Model, Output, monotone, sound, unit};
use crate::Result;
use crate::catalogue::Axis;
use crate::expr::Expr;
use crate::gp::{Average, Batch, Posterior, Prior, Spec, WeightedPoints};
use crate::table::Dataset;
use crate::{fit, limits};

/// A compressed model keeps a sample of this many readings, for reports and for checking exports.
const KEPT_READINGS: usize = 2_000;

impl Model {
    /// Learns a model from readings. Unless the options name a kernel or keep every row, wild readings are left out.
    pub fn fit(data: &Dataset, options: &fit::Options) -> Result<Self> {
        if data.has_classes() {
            let tried = Self::classifiers(data, options)?;
            return Self::classifier(&tried, tried.best_within(usize::MAX));
        }
        Self::fit_unshaped(data, options)?.made_monotone(&options.monotone)
    }

    /// The GP of a model of numbers, before it is made monotone.
    pub(crate) fn fit_unshaped(data: &Dataset, options: &fit::Options) -> Result<Self> {
        if let Some(time) = &options.drift {
            return Self::fit_drifting(data, time, options);
        }
        let Some(column) = &options.unit else {
            options.monotone.first().map_or(Ok(()), |_| monotone::check(data, &options.monotone))?;
            return Self::fit_and(data, options, |_, _| ());
        };
        options.check_ranges(data)?;
        let (fitted, data) =
            fit::fit_family(data, column, options).map_err(|error| data.inputs.locate(error))?;
        options.monotone.first().map_or(Ok(()), |_| monotone::check(&data, &options.monotone))?;
        let model = Self::of(fitted, &data, options)?;
        model.check_bounds().map(|()| model)
    }

    /// The same for one unit's readings. `keep` is shown each fit with the readings that it learned from, and the last is the model's.
    pub(crate) fn fit_and<'a>(
        data: &Dataset,
        options: &'a fit::Options,
        keep: impl Fn(&Dataset, Option<fit::Lesson<'a>>),
    ) -> Result<Self> {
        options.bounds_for(data.targets.names().len())?;
        options.check_ranges(data)?;
        let mut model = sound::fit(data, options, |data| {
            let (fitted, lesson) = fit::fit(data, options).map_err(|error| data.inputs.locate(error))?;
            keep(data, lesson);
            Self::of(fitted, data, options)
        })?;
        if options.kernel.is_none() {
            let note = model.wildest_reading()?;
            model.contents.fit.note(note);
        }
        model.check_bounds().map(|()| model)
    }

    /// Learns from every one of the readings.
    pub(super) fn learn(data: &Dataset, options: &fit::Options) -> Result<Self> {
        Self::of(fit::fit(data, options).map_err(|error| data.inputs.locate(error))?.0, data, options)
    }

    /// The model that was fitted to these readings.
    pub(crate) fn of(fitted: fit::Fitted, data: &Dataset, options: &fit::Options) -> Result<Self> {
        let fit::Fitted { spec, frame, jitter, inducing, mut average, summary } = fitted;
        let input = |(number, (name, column)): (usize, (&String, &Vec<f64>))| {
            let (Axis { low, high, .. }, used) =
                (Axis::new(column.clone()), frame.used.iter().find(|used| used.0 == number));
            let [low, high] = options.range_of(name, [low, high]);
            Input {
                name: name.clone(),
                low,
                high,
                ignored: used.is_none(),
                origin: used.map_or(0.0, |used| used.1),
                labels: data.inputs.labels(number).to_vec(),
            }
        };
        let bounds = options.bounds_for(spec.outputs.len())?;
        let output = |(number, (name, (mean, scale))): (usize, (&String, (Expr, f64)))| Output {
            name: name.clone(),
            mean,
            scale,
            knee: frame.knee(number),
            bounds: bounds[number],
        };
        // A table can give each output the error bars of its own rows, which one factor cannot.
        let can_be_a_table =
            !options.one_kernel && inducing.is_none() && frame.used.len() <= fit::AVERAGED_INPUTS;
        if average.is_empty() && data.gaps() > 0 && can_be_a_table {
            average.push((1.0, spec.clone()));
        }
        let member = |(weight, Spec { kernel, noise, outputs })| Member { weight, kernel, noise, outputs };
        let kept = inducing.as_ref().map(|_| {
            // The last rows are what a window starts from.
            let last = data.inputs.len().saturating_sub(limits::WINDOW.most);
            let mut sample = fit::subset_with_extremes(&data.inputs, KEPT_READINGS, options.seed);
            sample.extend(
                (0..spec.outputs.len()).filter_map(|output| data.rows_with(output..output + 1).pop()),
            );
            sample.sort_unstable();
            sample.dedup();
            data.select(
                &sample
                    .into_iter()
                    .filter(|&row| row < last)
                    .chain(last..data.inputs.len())
                    .collect::<Vec<_>>(),
            )
        });
        let contents = Contents {
            inputs: data.inputs.names().iter().zip(data.inputs.columns()).enumerate().map(input).collect(),
            outputs: data.targets.names().iter().zip(spec.outputs).enumerate().map(output).collect(),
            kernel: spec.kernel,
            noise: spec.noise,
            jitter,
            average: average.into_iter().map(member).collect(),
            readings: kept.as_ref().unwrap_or(data).into(),
            inducing: inducing.as_ref().map(Into::into),
            golden: None,
            grid: None,
            fit: summary,
        };
        Self::build(contents, true).map_err(|error| data.inputs.locate(error))
    }

    /// A note on the reading that the others explain least, if that looks like a fault.
    fn wildest_reading(&self) -> Result<Option<String>> {
        let distance = |errors: &Vec<(f64, f64)>| {
            errors.iter().map(|(error, std)| (error / std).abs()).fold(0.0, f64::max)
        };
        let distances: Vec<f64> = self.leave_one_out()?.iter().map(distance).collect();
        let row = crate::spread::least(distances.iter().map(|distance| -distance));
        Ok((distances[row] > fit::WILD).then(|| {
            format!(
                "the reading at {} is {:.0} standard deviations from what the others predict; if it is a fault, remove it and fit again",
                self.readings().inputs.values(row),
                distances[row]
            )
        }))
    }

    /// Conditions the model. A `fresh` one also gets its likelihood and its jitter filled in.
    pub(super) fn build(mut contents: Contents, fresh: bool) -> Result<Self> {
        let golden = contents
            .golden
            .as_ref()
            .map(|golden| Self::build(golden.model.clone(), false).map(Box::new))
            .transpose()?;
        let prior = Prior::new(&contents.spec(), contents.frame())?;
        let posterior = match &contents.inducing {
            Some(inducing) => Posterior::compressed(&prior, &[], WeightedPoints::from(inducing))?,
            None => {
                let mut batch = Batch::new(&contents.dataset()?, &prior.frame)?;
                let log_stretch = prior.frame.log_stretch(&batch.y);
                let beneath = golden
                    .as_deref()
                    .filter(|_| contents.golden.as_ref().is_some_and(|golden| golden.on_top));
                if let Some(golden) = beneath {
                    batch.y -= golden.departures(&batch.x)?;
                }
                let (posterior, log_likelihood, jitter) =
                    Posterior::exact(&prior, &[], &batch, contents.jitter)?;
                if fresh {
                    (contents.jitter, contents.fit.log_marginal_likelihood) =
                        (Some(jitter), log_likelihood + log_stretch);
                    let note = format!(
                        "{jitter:e} of each reading's prior variance was added as jitter, to factor the covariance"
                    );
                    contents.fit.note((jitter > 0.0).then_some(note));
                }
                match beneath {
                    Some(golden) => Posterior::compressed(
                        &prior,
                        &[],
                        unit::stacked(&posterior.basis, &golden.posterior.basis),
                    )?,
                    None => posterior,
                }
            }
        };
        let mut average = None;
        for member in &contents.average {
            let batch = Batch::new(&contents.dataset()?, &prior.frame)?;
            average.get_or_insert_with(Average::default).add(
                member.weight,
                &Prior::new(&member.spec(), contents.frame())?,
                &[],
                &batch,
            )?;
        }
        Ok(Self { contents, posterior, average, golden })
    }

    /// The exact model of other readings, with this one's kernel, noise and scaling.
    pub(crate) fn on(&self, readings: &Dataset) -> Result<Self> {
        let (readings, original) = (readings.into(), self.contents.clone());
        Self::build(
            Contents { readings, jitter: None, average: vec![], inducing: None, golden: None, ..original },
            true,
        )
    }
}
