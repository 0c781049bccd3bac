//! `kriglet fit`.

use std::io::Write;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kriglet_host::budget::{Budget, Kept, OnChip, Size};
use kriglet_host::export;
use kriglet_host::expr::{Expr, rounded};
use kriglet_host::fit::{AVERAGED_INPUTS, Options, Progress, Score};
use kriglet_host::table::{Dataset, Dialect, Selection, Table};
use kriglet_host::{Advice, Model, Note, Result};
use serde_json::json;

use crate::arguments::Fit;
use crate::output::{self, Failure, Outcome};
use crate::wording;

pub fn fit(arguments: Fit, dialect: Dialect, out: &mut impl Write) -> Outcome {
    output::keep_inputs(
        &arguments.output,
        [&arguments.data].into_iter().chain(&arguments.like).map(AsRef::as_ref),
    )?;
    let (options, golden) = (options(&arguments)?, arguments.like.as_ref().map(Model::load).transpose()?);
    let table = Table::read(&arguments.data, dialect)?;
    let data = match &golden {
        Some(golden) => golden.unit_readings(&table, arguments.noise_column.as_deref())?,
        None => table.dataset(&Selection {
            x: arguments.x.clone(),
            y: arguments.y.clone(),
            noise: arguments.noise_column.clone(),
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
    let Kept { model, on_chip, trade } = kept?;

    let inspect = |_| model.inspect(&arguments.max_error, table.row_count() - data.complete_rows());
    let inspection = arguments.like.as_ref().map(inspect).transpose()?;
    let unit_error = inspection.as_ref().map(|inspection| inspection.largest_error);
    let rejected = inspection.and_then(|inspection| inspection.defect);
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
        result["notes"] = worded.into();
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
    } else if arguments.rust {
        write!(out, "use kriglet::{{field, kernel, mean, warp}};\n\n{}", model.constructor()?)
            .map_err(Failure::from)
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

fn cells(score: &Score) -> [String; 3] {
    [format!("{:.3}", score.nlpd), rounded(score.rmse, 4), format!("{:.0}%", 100.0 * score.coverage)]
}

/// Each line starts with the command that gives its model, which is this one with `--points` and these `flags`.
fn trade_table(trade: &[Size], flags: &str) -> Option<Vec<Vec<String>>> {
    let row = |&Size { points, estimate, ref held_out, chosen }: &Size| {
        let command =
            format!("{} {} --points {points}{flags}", if chosen { '*' } else { ' ' }, typed_command());
        let cost = estimate.map_or(["no export".into(), String::new()], |estimate| {
            [estimate.flash_bytes.to_string(), estimate.cycles.to_string()]
        });
        [&[command][..], &cost, &cells(held_out)].concat()
    };
    let heads = ["  command", "about bytes", "cycles", "held-out NLPD", "RMSE", "coverage"].map(String::from);
    (!trade.is_empty()).then(|| [heads.to_vec()].into_iter().chain(trade.iter().map(row)).collect())
}

/// This command, as a shell would take it.
fn typed_command() -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=,:+@".contains(c));
    let quoted = |word: std::ffi::OsString| match word.to_string_lossy() {
        word if is_plain(&word) => word.into_owned(),
        word => format!("'{}'", word.replace('\'', r"'\''")),
    };
    ["kriglet".into()]
        .into_iter()
        .chain(std::env::args_os().skip(1).map(quoted))
        .collect::<Vec<_>>()
        .join(" ")
}

fn describe(
    model: &Model,
    trade: Option<Vec<Vec<String>>>,
    unit_error: Option<f64>,
    out: &mut impl Write,
) -> Outcome {
    let (summary, heads) =
        (model.summary(), |heads: &[&str]| heads.iter().map(|&head| head.to_owned()).collect::<Vec<_>>());
    let mut tables = Vec::new();
    if !summary.leaderboard.is_empty() {
        let rows = summary.leaderboard.iter().map(|candidate| {
            let name = format!(
                "{} {}",
                if candidate.chosen {
                    '*'
                } else if candidate.stands_in {
                    '+'
                } else {
                    ' '
                },
                candidate.description
            );
            [
                &[name, format!("{:.1}", candidate.log_marginal_likelihood)][..],
                &cells(&candidate.held_out),
                &[candidate.bytes.to_string()],
            ]
            .concat()
        });
        tables.push(
            [heads(&["  model", "log likelihood", "held-out NLPD", "RMSE", "coverage", "bytes"])]
                .into_iter()
                .chain(rows)
                .collect::<Vec<_>>(),
        );
    }
    if !summary.sharing.is_empty() {
        let rows = summary.sharing.iter().map(|sharing| {
            let ([nlpd, rmse, _], [own_nlpd, own_rmse, _]) = (cells(&sharing.shared), cells(&sharing.alone));
            vec![
                sharing.output.clone(),
                nlpd,
                own_nlpd,
                format!("{:+.3}", sharing.shared.nlpd - sharing.alone.nlpd),
                rmse,
                own_rmse,
            ]
        });
        tables.push(
            [heads(&["output", "NLPD shared", "alone", "cost of sharing", "RMSE shared", "alone"])]
                .into_iter()
                .chain(rows)
                .collect(),
        );
    }
    if let Some((within, unlimited)) =
        summary.budget.as_ref().and_then(|spent| spent.held_out.zip(spent.unlimited))
    {
        let row = |name: &str, score| [&[name.to_owned()][..], &cells(score)].concat();
        let cost = [
            format!("{:+.3}", within.nlpd - unlimited.nlpd),
            format!("{:+.0}%", 100.0 * (within.rmse / unlimited.rmse - 1.0)),
            String::new(),
        ];
        let cost = [&["cost of the budget".to_owned()][..], &cost].concat();
        tables.push(vec![
            heads(&["", "held-out NLPD", "RMSE", "coverage"]),
            row("within the budget", &within),
            row("with no budget", &unlimited),
            cost,
        ]);
    }
    for table in tables.into_iter().chain(trade) {
        output::table(out, &table)?;
        writeln!(out)?;
    }
    let targets: Vec<&str> = model.outputs().iter().map(|output| output.name.as_str()).collect();
    writeln!(out, "predicts: {} from {}", targets.join(", "), model.input_names().join(", "))?;
    if model.members().len() > 1 {
        writeln!(
            out,
            "it averages {} models; a kernel sum holds the best single one, which is",
            model.members().len()
        )?;
    }
    writeln!(out, "kernel: {}\nnoise: {}", model.kernel(), model.noise())?;
    for output in model.outputs() {
        let several =
            (model.outputs().len() > 1).then(|| format!(", scale {}, for {}", output.scale, output.name));
        writeln!(out, "mean: {}{}", output.mean, several.unwrap_or_default())?;
        if let Some(knee) = output.knee {
            writeln!(out, "knee: {knee}, of the logarithmic scale that `{}` is learned on", output.name)?;
        }
    }
    let bound = if model.is_compressed() { "at least " } else { "" };
    writeln!(
        out,
        "log marginal likelihood: {bound}{:.4}, with {} rows and {} points",
        summary.log_marginal_likelihood,
        summary.rows,
        model.points()
    )?;
    if let Some(spent) = &summary.budget {
        let cycles = spent.cycles.map(|cycles| format!(" and at most {cycles} cycles"));
        writeln!(
            out,
            "takes {} bytes of flash{}, exported with {}",
            spent.flash_bytes,
            cycles.unwrap_or_default(),
            wording::target(&spent.chip, spent.mean_only)
        )?;
    }
    let coarsening = summary.budget.as_ref().and_then(|spent| spent.coarsening.as_ref());
    if let Some(coarsening) = coarsening.filter(|coarsening| !coarsening.is_none()) {
        writeln!(out, "to fit, the table's mean may be off by {}", coarsening.allowed())?;
    }
    unit_error
        .map_or(Ok(()), |error| Ok(writeln!(out, "largest leave-one-out error: {}", rounded(error, 4))?))
}
