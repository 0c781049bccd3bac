//! Writes a model as a Rust module.

use super::interface::{class_names, identifiers, labels, preface, ranks};
use super::template::render;
use super::{fingerprint, grid, sum, table};
use crate::catalogue::literal;
use crate::export::agreement::Probe;
use crate::export::{Export, Footprint};

pub fn module(export: &Export, footprint: Option<&Footprint>) -> String {
    let preface: String = preface(export, footprint)
        .iter()
        .map(|line| format!("// {line}").trim_end().to_owned() + "\n")
        .collect();
    let table =
        export.chosen.table().map(table::constants).or_else(|| export.chosen.grid().map(grid::constants));
    let parts = [Some(interface(export)), table, export.chosen.sum().map(|own| sum::constants(export, own))];
    let body = parts.into_iter().flatten().collect::<Vec<_>>().join("\n");
    let body = body.replace('\n', "\n    ").replace("\n    \n", "\n\n");
    format!(
        "{preface}
#[allow(unused_imports)]
pub use generated::*;

#[rustfmt::skip]
#[allow(dead_code, unused_imports, clippy::all, clippy::pedantic)]
mod generated {{
    use kriglet::deployed::{{self, Column, Deployed, Outputs as _}};
    use kriglet::form::{{Calibrated, TargetWarp, table}};
    use kriglet::{{Output, Posterior, Prediction, Prior, Result, blob, evidence::Weights, parts::Formats}};
    use kriglet::{{field, kernel, mean, warp}};

    {}
}}
",
        body.trim_end()
    )
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}

/// An array with an item or a few on each line.
pub fn lines(lines: impl IntoIterator<Item = String>) -> String {
    format!("[\n{}]", lines.into_iter().map(|line| format!("    {line},\n")).collect::<String>())
}

/// A value of the `float` type that is named.
pub fn number(float: &str, value: f64) -> String {
    let text = if float == "f64" { literal::<f64>(value) } else { literal::<f32>(value) };
    text.replace("inf", &format!("{float}::INFINITY"))
}

/// The [`kriglet::deployed::Column`]s of a form that computes in `float`, from each one's index and centre.
pub fn columns(float: &str, used: impl Iterator<Item = (usize, f64)>) -> String {
    lines(
        used.map(|(index, centre)| format!("Column {{ index: {index}, centre: {} }}", number(float, centre))),
    )
}

/// The functions that firmware calls.
fn interface(export: &Export) -> String {
    let (model, io) = (export.model(), export.precision().interface());
    let passed = |column: usize, value: f64| number(io, value - export.origins()[column]);
    let names = |names: Vec<&String>| list(names.into_iter().map(|name| format!("{name:?}")));
    let ranges =
        list(model.inputs().iter().enumerate().map(|(column, input)| {
            format!("[{}, {}]", passed(column, input.low), passed(column, input.high))
        }));
    let declared = identifiers(model.inputs().iter().map(|input| &input.name))
        .into_iter()
        .zip(export.origins())
        .filter(|&(_, &origin)| origin != 0.0);
    let origins: String = declared
        .map(|(name, origin)| {
            format!(
                "/// Take this off the input before passing it.\npub const ORIGIN_{name}: f64 = {origin:?};\n"
            )
        })
        .collect();
    let label = |(name, value): (String, usize)| {
        format!("/// Pass this for its label.\npub const {name}: {io} = {value}.0;\n")
    };
    let pair = |pair: [f64; 2]| list(pair.map(|bound| number(io, bound)));
    let class = |(place, name): (usize, String)| {
        format!("/// The place of this class.\npub const {name}: usize = {place};\n")
    };
    let check = |probe: &Probe| {
        let x = list(probe.row.iter().enumerate().map(|(column, &x)| passed(column, x)));
        format!("({x}, {})", list(export.accepted(probe).into_iter().map(|bounds| list(bounds.map(pair)))))
    };
    let mut values = vec![
        ("each", if model.outputs().len() == 1 { "T" } else { "[T; OUTPUTS]" }.into()),
        ("ranges", ranges),
        ("ranks", format!("{:?}", ranks(export))),
        ("origins", origins),
        ("labels", labels(model).into_iter().map(label).collect()),
        ("class_places", class_names(model).into_iter().enumerate().map(class).collect()),
        ("extents", lines(export.extents().into_iter().map(pair))),
        (
            "bounds",
            export
                .bounds()
                .map_or("None".into(), |bounds| format!("Some(&{})", list(bounds.into_iter().map(pair)))),
        ),
        ("has_deviations", (!export.options.mean_only).to_string()),
        ("check_count", export.checks.len().to_string()),
        ("checks", lines(export.checks.iter().map(check))),
    ];
    let word = |word: u32| format!("{word:#010x}");
    values.extend(
        export.chosen.sum().map(|sum| ("sum_fingerprints", list(fingerprint::of_sum(model, sum).map(word)))),
    );
    if let Some(table) = export.chosen.table() {
        values.extend([
            ("shape", table::shape(table).into()),
            ("table_fingerprint", word(fingerprint::of_table(model, &table.format))),
            ("checksum", word(kriglet::blob::checksum(&table.arrays.bytes().concat()))),
        ]);
    }
    let units = if export.has_units() { include_str!("templates/unit.rs.in") } else { "" };
    let text = render(export, &[include_str!("templates/module.rs.in"), units].concat(), &values);
    let classes = model.classes().map_or(String::new(), |classes| {
        format!(
            "/// The label of each class.\npub const LABELS: [&str; CLASSES] = {};\n",
            names(classes.labels.iter().collect())
        )
    });
    // The user's names go in last, and at once, so that nothing in them is taken for a key.
    let (inputs, outputs) = (
        names(model.inputs().iter().map(|input| &input.name).collect()),
        names(model.outputs().iter().map(|output| &output.name).collect()),
    );
    format!(
        "/// The names of the inputs, in order.\npub const INPUT_NAMES: [&str; INPUTS] = {inputs};\n\
         /// The names of the outputs, in order.\npub const OUTPUT_NAMES: [&str; OUTPUTS] = {outputs};\n{classes}{text}"
    )
}
