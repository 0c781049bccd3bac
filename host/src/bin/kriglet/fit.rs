//! `kriglet fit`.

use std::io::Write;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kriglet_host::budget::{Budget, Kept, OnChip};
use kriglet_host::export;
use kriglet_host::expr::Expr;
use kriglet_host::fit::{AVERAGED_INPUTS, Direction, Options, Progress};
use kriglet_host::model::Inspection;
use kriglet_host::table::{Dataset, Dialect, Selection, Table};
use kriglet_host::{Advice, Error, Model, Note, Refusal, Result, Special};
use serde_json::json;

use crate::arguments::Fit;
use crate::findings::{describe, trade_table};
use crate::output::{self, Failure, Outcome};
use crate::wording;

pub fn fit(arguments: Fit, dialect: Dialect, out: &mut impl Write) -> Outcome {
    output::keep_inputs(&arguments.output, arguments.data.iter().chain(&arguments.like).map(AsRef::as_ref))?;
    let (options, golden) = (options(&arguments)?, arguments.like.as_ref().map(Model::load).transpose()?);
    let table = match arguments.data.as_ref().map(|path| Table::read(path, dialect)).transpose()? {
        Some(table) if table.row_count() > 0 || arguments.range.is_empty() => table,
        header => return start_from_nothing(&arguments, header.as_ref().map(Table::names), &options, out),
    };
    let data = match &golden {
        Some(golden) => golden.unit_readings(&table, arguments.noise_column.as_deref())?,
        None => table.dataset(&Selection {
            x: arguments.x.clone(),
            y: arguments.y.clone(),
            noise: arguments.noise_column.clone(),
            classes: arguments.classes,
            unit: arguments.unit.clone(),
        })?,
    };
    let kept = match golden {
        Some(golden) => {
            golden.like(&data, arguments.on_top).map(|model| Kept::whole(model, &target(&arguments)))
        }
        None => learn(&arguments, &data, options),
    };
    // A warning that the budget is far too small comes before all else.
    let notes = kept.as_ref().map_or(&[][..], |kept| &kept.model.summary().notes);
    let is_warning = |note: &Note| matches!(note.advice, Some(Advice::RaiseBudget { .. }));
    let worded: Vec<String> = notes.iter().map(wording::note).collect();
    let (warning, others) = worded.split_at(usize::from(notes.first().is_some_and(is_warning)));
    [warning, data.inputs().notes(), others].into_iter().for_each(output::note);
    let kept = kept?;
    let inspect = |_| kept.model.inspect(&arguments.max_error, table.row_count() - data.complete_rows());
    let inspection = arguments.like.as_ref().map(inspect).transpose()?;
    finish(&arguments, kept, inspection, out)
}

/// The columns are those of a `header`, or else those that have a range. The last is the target, unless that is named.
fn start_from_nothing(
    arguments: &Fit,
    header: Option<&[String]>,
    options: &Options,
    out: &mut impl Write,
) -> Outcome {
    if arguments.flash.is_some()
        || arguments.cycles.is_some()
        || arguments.classes
        || arguments.noise_column.is_some()
    {
        let what = "take a budget, classes or a column of noise";
        return Err(Error::from(Refusal::NotFor { model: Special::Blank, what }).into());
    }
    let mut columns =
        header.map_or_else(|| arguments.range.iter().map(|range| range.0.clone()).collect(), <[_]>::to_vec);
    columns.retain(|column| !arguments.y.contains(column) && !arguments.x.contains(column));
    let y = if arguments.y.is_empty() { Vec::from_iter(columns.pop()) } else { arguments.y.clone() };
    let model = Model::blank(if arguments.x.is_empty() { &columns } else { &arguments.x }, &y, options)?;
    finish(arguments, Kept::whole(model, &target(arguments)), None, out)
}

/// Saves the model, unless it is a unit that has failed, and says what was found.
fn finish(
    arguments: &Fit,
    Kept { model, on_chip, trade }: Kept,
    inspection: Option<Inspection>,
    out: &mut impl Write,
) -> Outcome {
    let unit_error = inspection.as_ref().map(|inspection| inspection.largest_error);
    let rejected = inspection.and_then(|inspection| inspection.defect);
    // A model that cannot be written as asked is refused before anything is saved.
    let constructor = arguments.rust.then(|| model.constructor()).transpose()?;
    if rejected.is_none() {
        output::save(&arguments.output, model.to_json().as_bytes(), out)?;
    }
    // With the model itself on standard output, what is said about it goes beside the notes.
    let mut errors_stream = std::io::stderr();
    let out: &mut &mut dyn Write =
        &mut if output::is_standard(&arguments.output) { &mut errors_stream } else { out };
    let printed = if arguments.json {
        let mut result = json!(model.summary());
        result["kernel"] = model.kernel().to_string().into();
        result["noise"] = model.noise().to_string().into();
        (result["inputs"], result["outputs"]) = (json!(model.inputs()), json!(model.outputs()));
        result["average"] = json!(model.members());
        (result["points"], result["jitter"]) = (model.points().into(), model.jitter().into());
        result["notes"] = model.summary().notes.iter().map(wording::note).collect();
        result["guarantees"] = json!(model.guarantees());
        result["trade"] = json!(trade);
        result["on_chip"] = match on_chip {
            Ok(OnChip { form, estimate, .. }) => {
                json!({ "chip": arguments.chip, "form": form, "estimate": estimate })
            }
            Err(reason) => json!({ "chip": arguments.chip, "error": wording::error(&reason) }),
        };
        if let Some(error) = unit_error {
            result["unit"] = json!({ "largest_leave_one_out_error": error, "passed": rejected.is_none() });
        }
        output::json(out, &result)
    } else if let Some(constructor) = constructor {
        write!(out, "use kriglet::{{field, kernel, mean, warp}};\n\n{constructor}").map_err(Failure::from)
    } else {
        let cost = on_chip.map_or_else(
            |reason| format!("it cannot be exported, because {}", wording::error(&reason)),
            |on_chip| on_chip.description,
        );
        let is_sum_asked = arguments.form == export::Form::Sum || model.used_inputs() > AVERAGED_INPUTS;
        describe(&model, trade_table(&trade, if is_sum_asked { "" } else { " --form sum" }), unit_error, out)
            .and_then(|()| Ok(writeln!(out, "on an {}: {cost}", arguments.chip)?))
    };
    rejected.map_or(printed, |fault| Err(Failure::BadUnit(fault)))
}

fn target(&Fit { chip, mean_only, form, .. }: &Fit) -> export::Options {
    export::Options { chip, mean_only, form, ..Default::default() }
}

fn options(arguments: &Fit) -> Result<Options> {
    let parse = |text: &Option<String>| text.as_deref().map(str::parse::<Expr>).transpose();
    let (kernel, noise, mean) =
        (parse(&arguments.kernel)?, parse(&arguments.noise)?, parse(&arguments.mean)?);
    let &Fit { fixed, starts, seed, folds, points, keep_all, .. } = arguments;
    let (one_kernel, knees) = (arguments.rust || arguments.form == export::Form::Sum, arguments.knee.clone());
    let named = |names: &Vec<String>, direction| names.clone().into_iter().map(move |name| (name, direction));
    Ok(Options {
        kernel,
        noise,
        mean,
        fixed,
        starts,
        seed,
        folds,
        points,
        keep_all,
        one_kernel,
        knees,
        monotone: named(&arguments.increasing, Direction::Increasing)
            .chain(named(&arguments.decreasing, Direction::Decreasing))
            .collect(),
        bounds: arguments.bounds.clone(),
        unit: arguments.unit.clone(),
        ranges: arguments.range.clone(),
        drift: arguments.drift.clone(),
        ..Options::default()
    })
}

fn learn(arguments: &Fit, data: &Dataset, options: Options) -> Result<Kept> {
    // It draws only on a terminal.
    let style = ProgressStyle::with_template("{elapsed:>4} {bar:30} {pos}/{len} fits  {wide_msg}")
        .expect("the template is valid");
    let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    let show = move |progress: Progress| match progress {
        Progress::Planned(fits) => bar.inc_length(fits as u64),
        Progress::Done(model) => {
            bar.set_message(model.to_owned());
            bar.inc(1);
        }
    };
    let options = Options { progress: Some(Arc::new(show)), ..options };
    match (arguments.flash, arguments.cycles) {
        // A kernel for the core alone is used on all the readings that it is given.
        (None, None) if arguments.rust => Ok(Kept::whole(Model::fit(data, &options)?, &target(arguments))),
        (None, None) => Kept::fit(data, &options, &target(arguments)),
        (flash_bytes, cycles) => Budget {
            flash_bytes,
            cycles,
            chip: arguments.chip,
            mean_only: arguments.mean_only,
            form: arguments.form,
        }
        .fit(data, &options)
        .map(|model| Kept::whole(model, &target(arguments))),
    }
}
