//! What `kriglet fit` prints of a model.

use std::io::Write;

use kriglet_host::Model;
use kriglet_host::budget::Size;
use kriglet_host::expr::rounded;
use kriglet_host::fit::{Classes, Family, Score};

use crate::output::{self, Outcome};
use crate::wording;

fn cells(score: &Score) -> [String; 3] {
    [format!("{:.3}", score.nlpd), rounded(score.rmse, 4), format!("{:.0}%", 100.0 * score.coverage)]
}

/// Each line starts with the command that gives its model, which is this one with `--points` and these `flags`.
pub fn trade_table(trade: &[Size], flags: &str) -> Option<Vec<Vec<String>>> {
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

/// The models that were compared, and what the held-out rows were taken for.
fn class_tables(Classes { labels, trials, confusion, .. }: &Classes) -> [Vec<Vec<String>>; 2] {
    let trial = |own: &kriglet_host::fit::Trial| {
        let kernel = format!("{} {}", if own.chosen { '*' } else { ' ' }, own.kernel);
        vec![
            kernel,
            own.points.to_string(),
            format!("{:.3}", own.log_loss),
            format!("{:.1}%", 100.0 * own.errors),
        ]
    };
    let heads = ["  kernel", "points", "held-out log loss", "errors"].map(String::from).to_vec();
    let counts = |(label, row): (&String, &Vec<usize>)| {
        [label.clone()].into_iter().chain(row.iter().map(usize::to_string)).collect()
    };
    [
        [heads].into_iter().chain(trials.iter().map(trial)).collect(),
        [[&["taken for".into()], &labels[..]].concat()]
            .into_iter()
            .chain(labels.iter().zip(confusion).map(counts))
            .collect(),
    ]
}

/// Each line has one more setting to measure a unit at, and what to expect with it and those above it.
fn plan_table(model: &Model, family: &Family) -> Vec<Vec<String>> {
    let columns =
        model.input_names().into_iter().chain(model.outputs().iter().map(|output| output.name.clone()));
    let heads = ["readings of a unit".into()]
        .into_iter()
        .chain(columns)
        .chain(["usual std".into(), "largest std".into()]);
    let row = |(count, own): (usize, &kriglet_host::fit::Setting)| {
        let values = own.inputs.iter().chain(&own.targets).map(|&value| rounded(value, 7));
        [count.to_string()]
            .into_iter()
            .chain(values)
            .chain([own.usual_std, own.largest_std].map(|std| rounded(std, 2)))
            .collect()
    };
    [heads.collect()].into_iter().chain((1..).zip(&family.plan).map(row)).collect()
}

pub fn describe(
    model: &Model,
    trade: Option<Vec<Vec<String>>>,
    unit_error: Option<f64>,
    out: &mut impl Write,
) -> Outcome {
    let (summary, heads) =
        (model.summary(), |heads: &[&str]| heads.iter().map(|&head| head.to_owned()).collect::<Vec<_>>());
    let mut tables = Vec::from_iter(model.classes().into_iter().flat_map(class_tables));
    tables.extend(summary.family.iter().map(|family| plan_table(model, family)));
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
    match model.classes() {
        Some(Classes { column, .. }) => writeln!(
            out,
            "classifies: {column} from {}\nkernel: {}",
            model.input_names().join(", "),
            model.kernel()
        )?,
        None => describe_regression(model, out)?,
    }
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

fn describe_regression(model: &Model, out: &mut impl Write) -> Outcome {
    let summary = model.summary();
    let targets: Vec<&str> = model.outputs().iter().map(|output| output.name.as_str()).collect();
    writeln!(out, "predicts: {} from {}", targets.join(", "), model.input_names().join(", "))?;
    if summary.blank.is_some() {
        return Ok(writeln!(out, "it has no readings, and learns on the chip: export it with --window N")?);
    }
    if let Some(drift) = summary.drift {
        let (time, step) = (&model.inputs()[drift.input], |time: f64| {
            drift.std * (-2.0 * (-time / drift.lifetime).exp_m1()).sqrt()
        });
        let (span, moved) = (rounded(time.high - time.low, 3), rounded(step(time.high - time.low), 2));
        writeln!(
            out,
            "drift: the offset moves by about {moved} in {span} of {}; export with --adapt to follow it",
            time.name
        )?;
    }
    if model.members().len() > 1 && !model.monotone().is_empty() {
        writeln!(
            out,
            "it is made from an average of {} models, of which the best single one is",
            model.members().len()
        )?;
    } else if model.members().len() > 1 {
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
    let bound = if model.is_compressed() && summary.family.is_none() { "at least " } else { "" };
    writeln!(
        out,
        "log marginal likelihood: {bound}{:.4}, with {} rows and {} points",
        summary.log_marginal_likelihood,
        summary.rows,
        model.points()
    )?;
    Ok(model.guarantees().iter().try_for_each(|guarantee| writeln!(out, "guaranteed: {guarantee}"))?)
}
