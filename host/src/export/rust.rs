//! Writes a model as a Rust module.

use super::layout::with_float;
use super::template::render;
use super::{Export, Footprint, GENERATED, Precision, TOLERANCE, blob, constants};
use crate::catalogue::literal;
use crate::expr::exact;

/// Text that cannot end a comment, continue it onto the next line, or reorder it, in Rust or in C.
pub fn inert(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '*' | '?' => format!("\\x{:02x}", c as u32),
        '"' | '\'' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    text.chars().map(escape).collect()
}

/// A different upper-case identifier for each name.
pub fn identifiers<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut taken: Vec<String> = Vec::new();
    for (index, name) in names.enumerate() {
        let words: Vec<&str> =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut identifier =
            if words.is_empty() { format!("X{index}") } else { words.join("_").to_uppercase() };
        while taken.contains(&identifier) {
            identifier = format!("{identifier}_{index}");
        }
        taken.push(identifier);
    }
    taken
}

/// What the top of a generated file tells its reader.
pub fn preface(export: &Export, footprint: Option<&Footprint>) -> Vec<String> {
    let (model, mut lines) =
        (export.model(), vec![format!("{GENERATED} Export the model again to change it."), String::new()]);
    lines.push("Inputs, in order and in the data's units:".into());
    for (index, (input, origin)) in model.inputs().iter().zip(export.origins()).enumerate() {
        let usage = match () {
            () if input.ignored => "ignored".into(),
            () if *origin != 0.0 => format!(
                "trained from {} to {}; pass it less {}",
                exact(input.low),
                exact(input.high),
                exact(*origin)
            ),
            () => format!("trained from {} to {}", exact(input.low), exact(input.high)),
        };
        lines.push(format!("  {index}  \"{}\": {usage}", inert(&input.name)));
    }
    lines.push("Outputs:".into());
    lines.extend(
        model
            .outputs()
            .iter()
            .enumerate()
            .map(|(index, output)| format!("  {index}  \"{}\"", inert(&output.name))),
    );
    lines.extend([String::new(), format!("{} points in {}.", export.points(), export.arithmetic())]);
    lines.push(format!(
        "Largest error against the host: {:.1}% of its std, where {}% is allowed.",
        100.0 * export.error(),
        100.0 * TOLERANCE
    ));
    lines.extend(footprint.map(|footprint| format!("On an {}: {footprint}.", export.options.chip)));
    lines.extend(export.notes().iter().map(|note| format!("Note: {}.", inert(note))));
    lines
}

pub fn module(export: &Export, footprint: Option<&Footprint>) -> String {
    let preface: String = preface(export, footprint)
        .iter()
        .map(|line| format!("// {line}").trim_end().to_owned() + "\n")
        .collect();
    let constants = with_float!(export.layout, T => {
        let state = export.options.learning.map(|learning| constants::state::<T>(export, learning) + "\n");
        state.unwrap_or_default() + &constants::trained::<T>(export)
    });
    let body = [interface(export), constants].join("\n").replace('\n', "\n    ").replace("\n    \n", "\n\n");
    format!(
        "{preface}
#[allow(unused_imports)]
pub use generated::*;

#[rustfmt::skip]
#[allow(dead_code, unused_imports, clippy::all, clippy::pedantic)]
mod generated {{
    use kriglet::evidence::{{Evidence, Weights}};
    use kriglet::{{Goal, Output, Posterior, Prediction, Prior, Result, Rule, Slopes}};
    use kriglet::{{field, kernel, mean, number::Number, parts::Formats, warp}};

    {}
}}
",
        body.trim_end()
    )
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}

/// The functions that firmware calls.
fn interface(export: &Export) -> String {
    let (model, layout, precision) = (export.model(), &export.layout, export.precision());
    let (io, inner, outputs) = (precision.interface(), precision.inner(), model.outputs().len());
    let io_literal = |value: f64| {
        if precision == Precision::DoubleInterface { literal::<f64>(value) } else { literal::<f32>(value) }
    };
    let passed = |column: usize, value: f64| io_literal(value - export.origins()[column]);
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
    let rank = if precision == Precision::DoubleInterface { "i64" } else { "i32" };
    let ranks = list(model.inputs().iter().enumerate().map(|(column, input)| match input.ignored {
        true => format!("[{rank}::MIN, {rank}::MAX]"),
        false => format!("[rank(RANGES[{column}][0]), rank(RANGES[{column}][1])]"),
    }));
    let widen = if io == inner { "" } else { " as f64" };
    let centred = list(layout.centres().map(|(column, centre)| match centre {
        0.0 => format!("x[{column}]{widen}"),
        _ => format!("x[{column}]{widen} - {}", with_float!(layout, T => literal::<T>(centre))),
    }));
    let place = |column| layout.centres().position(|(used, _)| used == column);
    let uncentred = list(
        (0..model.inputs().len())
            .map(|column| place(column).map_or("0.0".into(), |used| format!("used[{used}]"))),
    );
    let (each, first) = if outputs == 1 { ("T", "[0]") } else { ("[T; OUTPUTS]", "") };
    let narrow = if io == inner { "Ok(value)" } else { "(value as f32).finite()" };
    let checks: String = layout
        .checks
        .iter()
        .map(|probe| {
            let x = list(probe.row.iter().enumerate().map(|(column, &x)| passed(column, x)));
            let answers = list(
                probe.host.iter().map(|host| list([host.mean, host.std, host.latent_std].map(io_literal))),
            );
            format!("    ({x}, {answers}),\n")
        })
        .collect();

    let values = [
        ("uncentred", uncentred),
        ("listed", if outputs == 1 { "[each]" } else { "each" }.into()),
        ("each", each.into()),
        ("first", first.into()),
        ("ranges", ranges),
        ("origins", origins),
        ("ranks", ranks),
        ("rank", rank.into()),
        ("centred", centred),
        ("narrow", narrow.into()),
        ("check_count", layout.checks.len().to_string()),
        ("checks", checks),
        ("tolerance", TOLERANCE.to_string()),
        ("fingerprint", format!("{:#010x}", blob::fingerprint(export))),
    ];
    let text = render(export, include_str!("templates/module.rs.in"), &values);
    // The user's names go in last, and at once, so that nothing in them is taken for a key.
    let (inputs, outputs) = (
        names(model.inputs().iter().map(|input| &input.name).collect()),
        names(model.outputs().iter().map(|output| &output.name).collect()),
    );
    format!(
        "/// The names of the inputs, in order.\npub const INPUT_NAMES: [&str; INPUTS] = {inputs};\n\
         /// The names of the outputs, in order.\npub const OUTPUT_NAMES: [&str; OUTPUTS] = {outputs};\n{text}"
    )
}
