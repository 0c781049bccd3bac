//! `kriglet run`.

use std::io::Write;
use std::time::Duration;

use kriglet::Prediction;
use kriglet_host::Model;
use kriglet_host::emulator::{self, Compared, Run};
use kriglet_host::export::{Export, Options, PROBABILITY_TOLERANCE, TOLERANCE};
use kriglet_host::expr::rounded;
use kriglet_host::fit::Classes;
use kriglet_host::table::{Dialect, Rows, Table};
use serde_json::{Value, json};

use crate::arguments;
use crate::output::{self, Outcome};
use crate::wording;

const USUAL_QUERIES: usize = 9;
const TIME_FOR_A_READING: Duration = Duration::from_millis(50);

pub fn run(arguments: arguments::Run, dialect: Dialect, out: &mut impl Write) -> Outcome {
    let model = Model::load(&arguments.model)?;
    let read = |path: &std::path::PathBuf| model.more_readings(&Table::read(path, dialect)?);
    let readings = arguments.observe.as_ref().map(read).transpose()?;
    let is_c_source = arguments.lang == arguments::Compiled::CSource;
    let export = Export::new(&model, Options { is_c_source, ..arguments.target.options() })?;
    let along = arguments.inverse.map(|name| model.monotone_input(&name)).transpose()?;
    let export = along.into_iter().try_fold(export, Export::for_inverse)?;
    let queries = match (&arguments.queries, &readings, along) {
        (Some(path), _, Some(along)) => model.inverse_queries(&Table::read(path, dialect)?, along)?,
        (Some(path), ..) => model.queries(&Table::read(path, dialect)?)?,
        (None, _, Some(along)) => emulator::usual_inverse_queries(&model, along, USUAL_QUERIES)?,
        (None, Some(readings), _) => emulator::queries_after(&export, readings, USUAL_QUERIES)?,
        (None, None, _) => emulator::usual_queries(export.model(), USUAL_QUERIES),
    };
    let (notes, count) = readings
        .as_ref()
        .map_or((&[][..], 0), |readings| (readings.inputs().notes(), readings.inputs().len()));
    output::note(notes.iter().chain(queries.notes()));
    output::note(export.notes().iter().map(wording::note));
    let timeout = arguments
        .timeout
        .map_or(emulator::TIMEOUT + TIME_FOR_A_READING * count as u32, Duration::from_secs_f64);
    let run = emulator::run_after(&export, readings.as_ref(), &queries, timeout)?;
    if let (Some(readings), Some(&row)) = (&readings, run.refused.first()) {
        let place = readings.inputs().describe(row);
        output::note([format!(
            "the chip refused {} of {count} readings, first at {place}: they lie too far from the model for its arithmetic, or outside the domain of a warp",
            run.refused.len()
        )]);
    }
    if let (Some(readings), Some(&row)) = (&readings, run.gaps.last()) {
        let place = readings.inputs().describe(row);
        output::note([format!("the window started afresh after a long gap in the inputs, last at {place}")]);
    }
    let printed = if arguments.json {
        output::json(out, &as_json(&export, &run))
    } else {
        describe(&export, &queries, &run, out)
    };
    run.check().map_err(Into::into).and(printed)
}

/// Each field is a number, or a list of them for several outputs.
fn answers_as_json(answers: &[Prediction<f64>]) -> Value {
    let field = |index: usize| match answers {
        [only] => json!(output::fields(only)[index]),
        several => several.iter().map(|answer| output::fields(answer)[index]).collect(),
    };
    json!({ "mean": field(0), "std": field(1), "latent_std": field(2) })
}

fn likeliest<'a>(classes: &'a Classes, probabilities: &[Prediction<f64>]) -> &'a str {
    let best = classes.labels.iter().zip(probabilities).rev().max_by(|a, b| a.1.mean.total_cmp(&b.1.mean));
    best.map_or("", |best| best.0)
}

fn probability_error(answer: &Compared) -> f64 {
    answer.error / TOLERANCE * PROBABILITY_TOLERANCE
}

fn as_json(export: &Export, run: &Run) -> Value {
    let prediction = |answer: &Compared| {
        if let Some(classes) = export.model().classes() {
            let of = |answers| json!({ "class": likeliest(classes, answers), "probabilities": Vec::from_iter(answers.iter().map(|own| own.mean)) });
            let mut fields = of(&answer.chip);
            (fields["outside"], fields["host"], fields["error"]) =
                (answer.outside.into(), of(&answer.host), probability_error(answer).into());
            return fields;
        }
        let mut fields = answers_as_json(&answer.chip);
        (fields["outside"], fields["host"], fields["error"]) =
            (answer.outside.into(), answers_as_json(&answer.host), answer.error.into());
        fields
    };
    json!({
        "chip": export.options().chip,
        "float": export.precision().inner(),
        "arithmetic": export.arithmetic(),
        "form": export.form(),
        "pieces": export.pieces(),
        "estimate": export.estimate(),
        "points": export.points(),
        "predictions": run.answers.iter().map(prediction).collect::<Value>(),
        "flash_bytes": run.footprint.flash_bytes,
        "constant_bytes": export.constant_bytes(),
        "ram_bytes": run.footprint.ram_bytes,
        "stack_bytes": run.stack_bytes,
        "worst_stack_bytes": run.footprint.stack_bytes,
        "instructions": run.cost.instructions,
        "cycles": run.cost.cycles,
        "worst_cycles": run.cost.worst_cycles,
        "state_bytes": export.state_bytes(),
        "reading": run.reading_cost,
        "refining": run.refining_cost,
        "learned": run.learned,
        "refused": run.refused,
    })
}

fn describe(export: &Export, queries: &Rows, run: &Run, out: &mut impl Write) -> Outcome {
    let columns = if export.options().mean_only { 2 } else { 4 };
    let names =
        output::answer_names(export.model(), &["chip mean", "host mean", "chip std", "host std"][..columns]);
    let row = |(row, answer): (usize, &Compared)| {
        let values = answer.chip.iter().zip(&answer.host).flat_map(|(chip, host)| {
            [rounded(chip.mean, 7), rounded(host.mean, 7), rounded(chip.std, 4), rounded(host.std, 4)]
                .into_iter()
                .take(columns)
        });
        queries.cells(row).chain(values).chain([format!("{:.2}%", 100.0 * answer.error)]).collect()
    };
    let table: Vec<Vec<String>> = match export.model().classes() {
        Some(classes) => {
            let heads = ["chip class", "host class", "chip p", "host p", "largest error"].map(String::from);
            let row = |(row, answer): (usize, &Compared)| {
                let both = [&answer.chip, &answer.host];
                let greatest = both.map(|own| own.iter().map(|own| own.mean).fold(0.0, f64::max));
                let numbers = greatest
                    .into_iter()
                    .chain([probability_error(answer)])
                    .map(|value| format!("{value:.4}"));
                queries
                    .cells(row)
                    .chain(both.map(|own| likeliest(classes, own).to_owned()))
                    .chain(numbers)
                    .collect()
            };
            [[queries.names(), &heads].concat()]
                .into_iter()
                .chain(run.answers.iter().enumerate().map(row))
                .collect()
        }
        None => [[queries.names(), &names, &["error/std".into()]].concat()]
            .into_iter()
            .chain(run.answers.iter().enumerate().map(row))
            .collect(),
    };
    output::table(out, &table)?;
    let Run { footprint, cost, .. } = run;
    writeln!(out, "\n{} on an emulated {}", export.describe(), export.options().chip)?;
    let code = footprint.flash_bytes.saturating_sub(export.constant_bytes());
    let code = export.options().learning.map_or(format!(", of which {code} are code"), |_| String::new());
    writeln!(out, "flash         {} bytes{code}", footprint.flash_bytes)?;
    writeln!(out, "static RAM    {} bytes", footprint.ram_bytes)?;
    writeln!(out, "stack         {} bytes, and at worst {}", run.stack_bytes, footprint.stack_bytes)?;
    if let Some(cost) = run.reading_cost {
        writeln!(out, "a reading     {} instructions, about {} cycles", cost.instructions, cost.cycles)?;
    }
    if let Some(cost) = run.refining_cost {
        writeln!(
            out,
            "refining      {} instructions, about {} cycles a step",
            cost.instructions, cost.cycles
        )?;
    }
    for (output, learned) in export.model().outputs().iter().zip(&run.learned) {
        let values: Vec<String> = learned.iter().map(|&value| rounded(value, 3)).collect();
        let (lengths, bends) = values[3..].split_at(export.model().inputs().len());
        let (name, [lengths, bends]) = (&output.name, [lengths, bends].map(|own| own.join(", ")));
        writeln!(
            out,
            "learned       {name}: amplitude {}, noise {}, length-scales {lengths}, bends {bends}",
            values[1], values[2]
        )?;
    }
    writeln!(out, "instructions  {} per prediction", cost.instructions)?;
    Ok(writeln!(
        out,
        "cycles        about {}, and at worst {} (modelled, with no wait states)",
        cost.cycles, cost.worst_cycles
    )?)
}
