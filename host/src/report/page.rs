//! The page itself.

use maud::{DOCTYPE, Html, html};

use super::chart::Chart;
use super::findings::Findings;
use crate::export::{self, Chip, Export};
use crate::expr::{exact, rounded};
use crate::fit::Score;
use crate::{Model, Result};

const STYLE: &str = "
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: white; max-width: 1120px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.7em; overflow-wrap: anywhere }
h2 { font-size: 1.25em; margin: 2em 0 0.2em }
p, li { max-width: 75ch }
.verdict { background: #eef6fb; border-left: 4px solid #0072b2; padding: 0.2em 1.2em }
.verdict h2 { margin-top: 0.7em }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)); gap: 1em }
svg { width: 100%; height: auto }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums }
th, td { padding: 0.25em 0.9em; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left }
.chosen { font-weight: 600; background: #eef6fb }
pre { background: #f6f6f6; padding: 0.8em; white-space: pre-wrap; overflow-wrap: anywhere; font-size: 0.85em }
";

pub(super) fn section(title: &str, explanation: &str, charts: &[Chart]) -> Html {
    html! {
        h2 { (title) }
        p { (explanation) }
        div.charts { @for chart in charts { (chart.svg()) } }
    }
}

pub(super) fn heads(names: &[&str]) -> Html {
    html! { tr { @for name in names { th { (name) } } } }
}

fn score(score: &Score) -> Html {
    html! { td { (format!("{:.3}", score.nlpd)) } td { (rounded(score.rmse, 4)) } td { (format!("{:.0}%", 100.0 * score.coverage)) } }
}

pub(super) fn faults(model: &Model) -> Html {
    let faults = &model.summary().faults;
    html! {
        @if !faults.is_empty() {
            h2 { "Faults" }
            p { "The fit left these readings out. If they are real, fit again with " code { "--keep-all" } "." }
            table {
                (heads(&["where", "output", "reading"]))
                @for fault in faults { tr { td { (fault.place) } td { (model.outputs()[fault.output].name) } td { (exact(fault.value)) } } }
            }
        }
    }
}

fn leaderboard(findings: &Findings) -> Result<Html> {
    let (model, summary) = (findings.model, findings.model.summary());
    let compared = [("this model", Some(model)), ("stationary baseline", findings.baseline.as_ref())];
    let scored = |(name, model): (&'static str, Option<&Model>)| {
        let model = model.filter(|_| summary.leaderboard.is_empty())?;
        Some(Findings::score(model).map(|score| (name, model.summary().log_marginal_likelihood, score)))
    };
    let compared = compared.into_iter().filter_map(scored).collect::<Result<Vec<_>>>()?;
    Ok(html! {
        h2 { "Leaderboard" }
        @if summary.leaderboard.is_empty() {
            p { "No search was run. These scores leave out one reading at a time, without fitting again." }
        } @else {
            p { "The models that were tested on held-out rows. A change was kept only on clear evidence, so the chosen model may not lead." }
        }
        table {
            (heads(&["model", "log likelihood", "held-out NLPD", "RMSE", "coverage", "bytes"][..if summary.leaderboard.is_empty() { 5 } else { 6 }]))
            @for candidate in &summary.leaderboard {
                tr.chosen[candidate.chosen] {
                    td { (candidate.description) } td { (format!("{:.1}", candidate.log_marginal_likelihood)) } (score(&candidate.held_out)) td { (candidate.bytes) }
                }
            }
            @for (name, log_likelihood, held_out) in compared {
                tr { td { (name) } td { (format!("{log_likelihood:.1}")) } (score(&held_out)) }
            }
        }
    })
}

fn regions(findings: &Findings) -> Html {
    let name = &findings.model.inputs()[findings.inputs[0]].name;
    html! {
        h2 { "Stationary fits, region by region" }
        @if findings.regions.is_empty() {
            p { "There are too few readings to fit regions on their own." }
        } @else {
            p { "A stationary Matérn fitted to each stretch alone. If the data were stationary, the rows would be alike. "
                "Noise is the surest of the three: a short stretch says little about a long length-scale." }
            table {
                (heads(&[name, "readings", "length-scale", "amplitude", "noise"]))
                @for region in &findings.regions {
                    tr {
                        td { (rounded(region.from, 5)) " to " (rounded(region.to, 5)) } td { (region.rows) }
                        @for value in [region.lengthscale, region.amplitude, region.noise] {
                            td { @if value.is_finite() { (rounded(value, 3)) } @else { "flat" } }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn on_chips(model: &Model) -> Html {
    let mean_only = model.summary().budget.as_ref().is_some_and(|spent| spent.mean_only);
    let coarsening = model.summary().budget.as_ref().and_then(|spent| spent.coarsening.as_ref());
    html! {
        h2 { "On the chip" }
        p { "What " code { "kriglet export" } " makes of this model. These are estimates, and " code { "kriglet run" } " measures them." }
        @if let Some(coarsening) = coarsening.filter(|coarsening| !coarsening.is_none()) {
            p { "To fit its budget, the table's mean may be off by " (coarsening.allowed()) ". The rest of this page shows the model itself." }
        }
        table {
            (heads(&["chip", "form", "bytes of flash", "cycles a prediction"]))
            @for chip in [Chip::M4F, Chip::M0] {
                tr {
                    td { (chip) }
                    @match Export::new(model, export::Options { chip, mean_only, ..Default::default() }) {
                        Ok(export) => { td { (export.describe()) } td { (export.estimate().flash_bytes) } td { (export.estimate().cycles) } }
                        Err(reason) => { td colspan="3" { (reason) } }
                    }
                }
            }
        }
    }
}

/// One HTML page, with no scripts and no links, that shows a model and the evidence for it. It makes some
/// further fits, on up to a thousand of the readings.
pub fn page(model: &Model) -> Result<String> {
    /// The inputs whose learned curves are drawn.
    const LEADING: usize = 3;
    crate::Special::Blank
        .refuse(&[(model.summary().blank.is_some(), "have a report, as there is nothing to show")])?;
    if let Some(classes) = model.classes() {
        return super::classes::page(model, classes);
    }
    if let Some(family) = &model.summary().family {
        return super::family::page(model, family);
    }
    let findings = Findings::new(model)?;
    let ((headline, sentences), inputs, summary) = (findings.verdict()?, &findings.inputs, model.summary());
    let title =
        format!("{} from {}", findings.readings.targets.names().join(", "), model.input_names().join(", "));
    let fit = match inputs.len() {
        1 => section("The fit", "The model beside a stationary Matérn-5/2.", &findings.fits(inputs, 0.0)?),
        _ => {
            let charts: Vec<Chart> =
                findings.predicted_against_actual()?.into_iter().chain(findings.fits(inputs, 0.0)?).collect();
            section(
                "The fit",
                "The model beside a stationary Matérn-5/2. Each slice holds the other inputs at their medians.",
                &charts,
            )
        }
    };
    let learned = inputs
        .iter()
        .take(LEADING)
        .map(|&input| findings.learned(input))
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect::<Vec<_>>();
    let body = html! {
        div.verdict { h2 { "Verdict: " (headline) } ul { @for sentence in &sentences { li { (sentence) } } } }
        (guarantees(model))
        (fit)
        (faults(model))
        (section("Residuals", "Each reading's error when it is left out. With honest error bars, 19 in 20 fall inside the band, evenly across the range.", &findings.residuals()))
        (regions(&findings))
        (section("What the model learned", "These are read from the covariance, so they count every part of the kernel. \
            Flat lines and a straight warp mean a stationary model.", &learned))
        (section("Samples", "Functions that the model finds plausible before and after the readings.", &findings.samples()?))
        (section("Covariance", "A stationary kernel has the same band all along the diagonal, and slices of one shape.", &findings.covariance()?))
        (section("Beyond the data", "One span further on each side. Trust the band there, not the mean.", &findings.fits(&inputs[..1], 1.0)?))
        @if findings.tradeoffs.len() > 1 {
            (section("Accuracy against bytes", "A kernel sum held at fewer points, as --points does. The last keeps every reading.", &findings.accuracy_against_bytes()))
            table {
                (heads(&["points", "bytes", "held-out NLPD", "RMSE", "coverage"]))
                @for tradeoff in &findings.tradeoffs { tr { td { (tradeoff.points) } td { (tradeoff.bytes) } (score(&tradeoff.held_out)) } }
            }
        }
        (leaderboard(&findings)?)
        (on_chips(model))
        h2 { "The model" }
        p { (summary.rows) " readings, held at " (model.points()) " points." }
        pre { "kernel: " (model.kernel()) "\nnoise: " (model.noise()) @for output in model.outputs() { "\nmean: " (output.mean) @if let Some(knee) = output.knee { "\nknee: " (knee) } } }
        @if model.members().len() > 1 {
            p { "That is the best single kernel, which the sections on what was learned and on the covariance show. The answers average these:" }
            pre { @for member in model.members() { (format!("{:.0}%", 100.0 * member.weight)) " kernel: " (member.kernel) "; noise: " (member.noise) "\n" } }
        }
        ul { @for note in summary.notes.iter().map(|note| &note.text).chain(&findings.failures) { li { (note) } } }
    };
    Ok(document(&title, body))
}

pub(super) fn guarantees(model: &Model) -> Html {
    let guarantees = model.guarantees();
    html! {
        @if !guarantees.is_empty() {
            h2 { "Guarantees" }
            p { "These hold for the mean at every input, on the host and on every chip. Random samples are not held to them." }
            ul { @for guarantee in guarantees { li { (guarantee) } } }
        }
    }
}

pub(super) fn document(title: &str, body: Html) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (Html::from_already_escaped_const(STYLE)) }
            }
            body { h1 { (title) } (body) }
        }
    };
    page.into_string()
}
