//! The page of a family of units.

use maud::html;

use super::chart::{Chart, GREY, PALETTE};
use super::page::{document, faults, guarantees, on_chips, section};
use crate::expr::rounded;
use crate::fit::Family;
use crate::{Model, Result};

pub fn page(model: &Model, Family { units, plan, .. }: &Family) -> Result<String> {
    let (readings, errors) = (model.readings(), model.leave_one_out()?);
    let (inputs, targets) = (readings.inputs.names(), readings.targets.names());
    let departures = |(output, (name, x)): (usize, (&String, &Vec<f64>))| {
        let errors: Vec<f64> = errors.iter().map(|row| row[output].0).collect();
        Chart::new(&format!("{} less the shared curve", targets[output]), name, &targets[output])
            .dots("", GREY, x, &errors)
    };
    let panels = (0..targets.len())
        .flat_map(|output| inputs.iter().zip(readings.inputs.columns()).map(move |input| (output, input)));
    let counts: Vec<f64> = (1..=plan.len()).map(|count| count as f64).collect();
    let (usual, largest): (Vec<f64>, Vec<f64>) =
        plan.iter().map(|own| (own.usual_std, own.largest_std)).unzip();
    let accuracy =
        Chart::new("What to expect of a unit", "readings of the unit", &format!("std of {}", targets[0]))
            .logarithmic(false, true)
            .line("usual", PALETTE[0], &counts, &usual)
            .line("largest", PALETTE[1], &counts, &largest);
    let body = html! {
        div.verdict {
            h2 { "A family of " (units) " units" }
            @if let Some(last) = plan.last() { p { "With " (plan.len()) " readings, a new unit's std is about " (rounded(last.usual_std, 2)) "." } }
        }
        (guarantees(model))
        (section("What to measure", "Measure each unit at the first few of these rows of the sweeps. Each line has the std to expect with it and those above it.", &[accuracy]))
        table {
            tr { th { "readings" } @for name in inputs.iter().chain(targets) { th { (name) } } th { "usual std" } th { "largest std" } }
            @for (count, own) in counts.iter().zip(plan) {
                tr {
                    td { (count) }
                    @for &value in own.inputs.iter().chain(&own.targets) { td { (rounded(value, 7)) } }
                    td { (rounded(own.usual_std, 2)) } td { (rounded(own.largest_std, 2)) }
                }
            }
        }
        (section("How the units differ", "Every reading of the sweeps, less the curve that the units share.", &panels.take(12).map(departures).collect::<Vec<_>>()))
        (faults(model))
        (on_chips(model))
        h2 { "The model" }
        p { "This is the kernel of one unit's own part." }
        pre { "kernel: " (model.kernel()) "\nnoise: " (model.noise()) }
        ul { @for note in &model.summary().notes { li { (note.text) } } }
    };
    Ok(document(&format!("{} from {}", targets.join(", "), inputs.join(", ")), body))
}
