//! The page of a classifier.

use maud::html;

use super::chart::{Chart, GREY, PALETTE};
use super::page::{document, heads, on_chips, section};
use crate::fit::Classes;
use crate::{Model, Result};

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// Each class's probability along one input, out to a span beyond its readings.
fn slice(model: &Model, classes: &Classes, along: usize) -> Result<Chart> {
    let input = &model.inputs()[along];
    let rows = model.slice(along, Some(input.low - input.span()), Some(input.high + input.span()), 240)?;
    // A warp in a kernel that was named may have no answer out there.
    let (rows, answers) = match model.classify(&rows) {
        Ok(answers) => (rows, answers),
        Err(_) => {
            model.slice(along, None, None, 240).and_then(|rows| Ok((rows.clone(), model.classify(&rows)?)))?
        }
    };
    let chart = Chart::new(&format!("Along {}", input.name), &input.name, "probability").span(
        "training range",
        input.low,
        input.high,
    );
    let line = |chart: Chart, ((class, label), colour): ((usize, &String), &&'static str)| {
        let shares: Vec<f64> = answers.iter().map(|answer| answer.probabilities[class]).collect();
        chart.line(label, colour, &rows.columns()[along], &shares)
    };
    Ok(classes.labels.iter().enumerate().zip(PALETTE.iter().cycle()).fold(chart, line))
}

pub fn page(model: &Model, classes: &Classes) -> Result<String> {
    const MOST_SLICES: usize = 12;
    let Classes { column, labels, trials, confusion, calibration } = classes;
    let (said, right): (Vec<f64>, Vec<f64>) = calibration.iter().map(|own| (own.said, own.right)).unzip();
    let reliability =
        Chart::new("Said against found", "probability of the likeliest class", "share that was right")
            .line("calibrated", GREY, &[0.0, 1.0], &[0.0, 1.0])
            .dots("held-out rows", PALETTE[0], &said, &right);
    let numeric = (0..model.inputs().len())
        .filter(|&input| !model.inputs()[input].ignored && model.inputs()[input].labels.is_empty());
    let slices =
        numeric.take(MOST_SLICES).map(|along| slice(model, classes, along)).collect::<Result<Vec<_>>>()?;
    let counts = confusion.iter().map(|row| row.iter().sum::<usize>());
    let guessing = 1.0 - counts.clone().max().unwrap_or(0) as f64 / counts.sum::<usize>() as f64;
    let body = html! {
        @for trial in trials.iter().filter(|trial| trial.chosen) {
            div.verdict {
                h2 { "Verdict: " (percent(trial.errors)) " of held-out rows are taken for another class" }
                p { "Always naming the commonest class would get " (percent(guessing)) " wrong." }
            }
        }
        h2 { "Confusion matrix" }
        p { "Each row is a true class, and each column is the class that its held-out rows were taken for." }
        table {
            tr { th { (column) } @for label in labels { th { (label) } } }
            @for (class, (label, row)) in labels.iter().zip(confusion).enumerate() {
                tr { td { (label) } @for (taken, count) in row.iter().enumerate() { td.chosen[taken == class] { (count) } } }
            }
        }
        (section("Calibration", "Of the rows that are given 80%, four in five should be right. A dot of few rows can stray by chance.", &[reliability]))
        table {
            (heads(&["said", "right", "rows"]))
            @for own in calibration { tr { td { (percent(own.said)) } td { (percent(own.right)) } td { (own.rows) } } }
        }
        (section("The probabilities", "Each slice holds the other inputs at their medians. Beyond the readings the classes become equally likely.", &slices))
        h2 { "Leaderboard" }
        p { "The models that were tested on held-out rows. The smallest that is as good as any of its kernel is kept." }
        table {
            (heads(&["kernel", "points", "held-out log loss", "errors"]))
            @for trial in trials {
                tr.chosen[trial.chosen] { td { (trial.kernel) } td { (trial.points) } td { (format!("{:.3}", trial.log_loss)) } td { (percent(trial.errors)) } }
            }
        }
        (on_chips(model))
        h2 { "The model" }
        pre { "kernel: " (model.kernel()) }
        ul { @for note in &model.summary().notes { li { (note.text) } } }
    };
    Ok(document(&format!("{column} from {}", model.input_names().join(", ")), body))
}
