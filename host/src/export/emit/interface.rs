//! What every generated file says of a model's inputs and outputs, with the user's names made safe for code.

use kriglet::number::Ranked;

use super::GENERATED;
use crate::catalogue::Axis;
use crate::export::{Export, Footprint, Learning, Precision};
use crate::expr::exact;
use crate::model::{Input, Model};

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

/// A constant's name for each label of each category, with the value that stands for that label.
pub fn labels(model: &Model) -> Vec<(String, usize)> {
    let inputs = model.inputs().iter().zip(identifiers(model.inputs().iter().map(|input| &input.name)));
    let of_input = |(input, name): (&Input, String)| {
        identifiers(input.labels.iter())
            .into_iter()
            .map(move |label| format!("LABEL_{name}_{label}"))
            .zip(0..)
    };
    let (names, values): (Vec<String>, Vec<usize>) = inputs.flat_map(of_input).unzip();
    identifiers(names.iter()).into_iter().zip(values).collect()
}

/// A constant's name for each of a classifier's classes.
pub fn class_names(model: &Model) -> Vec<String> {
    let labels = model.classes().into_iter().flat_map(|classes| &classes.labels);
    identifiers(labels).into_iter().map(|label| format!("CLASS_{label}")).collect()
}

/// The [`kriglet::deployed::Ranges`]. An input that is ignored has room for anything.
pub fn ranks(export: &Export) -> Vec<[i64; 2]> {
    ranks_of(
        export,
        export.model().inputs().iter().map(|input| (!input.ignored).then_some([input.low, input.high])),
    )
}

/// The same for the readings that a model which learns starts from. The time of one that drifts is never new.
pub fn seen_ranks(export: &Export) -> Vec<[i64; 2]> {
    let (model, readings) = (export.model(), export.model().readings());
    let time = model
        .summary()
        .drift
        .map(|drift| drift.input)
        .filter(|_| export.options.learning == Some(Learning::Drift));
    let seen = |(column, values): (usize, &Vec<f64>)| {
        let Axis { low, high, .. } = Axis::new(values.clone());
        (!model.inputs()[column].ignored && time != Some(column)).then_some([low, high])
    };
    ranks_of(export, readings.inputs().columns().iter().enumerate().map(seen))
}

fn ranks_of(export: &Export, ranges: impl Iterator<Item = Option<[f64; 2]>>) -> Vec<[i64; 2]> {
    let rank = |passed: f64| match export.precision() {
        Precision::DoubleInterface => passed.rank(),
        _ => (passed as f32).rank().into(),
    };
    let most = if export.precision() == Precision::DoubleInterface { i64::MAX } else { i32::MAX.into() };
    let range = |(ends, origin): (Option<[f64; 2]>, &f64)| {
        ends.map_or([-most, most], |ends| ends.map(|end| rank(end - origin)))
    };
    ranges.zip(export.origins()).map(range).collect()
}

/// What the top of a generated file tells its reader.
pub fn preface(export: &Export, footprint: Option<&Footprint>) -> Vec<String> {
    let (model, mut lines) =
        (export.model(), vec![format!("{GENERATED} Export the model again to change it."), String::new()]);
    lines.push("Inputs, in order and in the data's units:".into());
    for (index, (input, origin)) in model.inputs().iter().zip(export.origins()).enumerate() {
        let usage = match () {
            () if input.ignored => "ignored".into(),
            () if !input.labels.is_empty() => {
                let labels = input
                    .labels
                    .iter()
                    .enumerate()
                    .map(|(value, label)| format!("{value} for \"{}\"", inert(label)));
                labels.collect::<Vec<_>>().join(", ")
            }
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
    if let Some(classes) = model.classes() {
        lines.push(format!("Classes of \"{}\":", inert(&classes.column)));
        lines.extend(
            classes
                .labels
                .iter()
                .enumerate()
                .map(|(index, label)| format!("  {index}  \"{}\"", inert(label))),
        );
    }
    lines.extend(model.guarantees().iter().map(|guarantee| format!("Guaranteed: {}.", inert(guarantee))));
    lines.extend([
        String::new(),
        format!("It is {}.", export.describe()),
        format!("The {}.", export.agreement()),
    ]);
    lines.extend(footprint.map(|footprint| format!("On an {}: {footprint}.", export.options.chip)));
    lines.extend(export.notes().iter().map(|note| format!("Note: {}.", inert(note))));
    lines
}
