//! Fills in the templates of generated files.

use kriglet::deployed::c::unit_words;
use kriglet::parts::sample_row;

use super::blob;
use super::interface::labels;
use crate::export::{Arithmetic, Export, Learning, Precision};

/// A template for this export. A line that starts with tags is kept only where each `@mode@` is on and each `@no-mode@`
/// is off. Each `@key@` is replaced by its value: one of `values`, or one of those that all templates share.
pub fn render(export: &Export, template: &str, values: &[(&str, String)]) -> String {
    let (options, model, table, sum) =
        (&export.options, export.model(), export.chosen.table(), export.chosen.sum());
    let modes = [
        ("full", !options.mean_only),
        ("source", options.is_c_source),
        ("whole", export.is_whole),
        ("doubles", export.precision() != Precision::Single),
        ("table", table.is_some()),
        ("grid", export.chosen.grid().is_some()),
        ("classes", model.classes().is_some()),
        ("bounded", model.is_bounded()),
        ("curve", table.is_some_and(|table| table.columns.len() == 1)),
        ("volume", table.is_some_and(|table| table.columns.len() == 3)),
        ("integers", export.arithmetic() == Arithmetic::Integers),
        ("single", sum.is_some_and(|sum| sum.format.precision == Precision::Single)),
        ("sum", sum.is_some()),
        ("halved", sum.is_some_and(|sum| sum.is_halved)),
        ("warped", model.posterior.prior.frame.is_warped()),
        ("window", matches!(options.learning, Some(Learning::Window { .. }))),
        ("drift", options.learning == Some(Learning::Drift)),
        ("tuning", matches!(options.learning, Some(Learning::SelfTuning { .. }))),
        ("adapt", matches!(options.learning, Some(Learning::Adapt { .. }))),
    ];
    let tags: Vec<(String, bool)> = modes
        .iter()
        .flat_map(|&(mode, is_on)| [(format!("@{mode}@"), is_on), (format!("@no-{mode}@"), !is_on)])
        .collect();
    let kept = template.lines().filter_map(|mut line| {
        while let Some((rest, holds)) =
            tags.iter().find_map(|(tag, holds)| Some((line.strip_prefix(tag)?, holds)))
        {
            line = holds.then_some(rest)?;
        }
        Some(line)
    });
    let outputs = model.outputs().len();
    let (prefix, suffix) =
        (options.name.to_uppercase(), if export.precision().interface() == "f32" { "f" } else { "" });
    let define = |(name, value): (String, usize)| format!("#define {prefix}_{name} ({value}.0{suffix})\n");
    let mut shared = vec![
        ("defined_labels", labels(model).into_iter().map(define).collect()),
        ("name", options.name.clone()),
        ("NAME", options.name.to_uppercase()),
        ("io", export.precision().interface().into()),
        ("inputs", model.inputs().len().to_string()),
        ("used", model.used_inputs().to_string()),
        ("outputs", outputs.to_string()),
        ("handed", if outputs == 1 { "Single" } else { "Several" }.into()),
        ("unit_bytes", blob::most_bytes(export).to_string()),
        ("unit_words", unit_words(model.used_inputs(), outputs).to_string()),
    ];
    if let Some(sum) = sum {
        let [state_bytes, saved_bytes] = options.learning.map_or([0; 2], |learning| learning.bytes(sum));
        shared.extend([
            ("inner", sum.format.precision.inner().into()),
            ("unit_points", blob::most_points(model).to_string()),
            ("sample_row", sample_row(sum.prior.width, sum.points().max(export.state_points())).to_string()),
            ("size", export.state_points().to_string()),
            ("state_bytes", state_bytes.to_string()),
            ("saved_bytes", saved_bytes.to_string()),
        ]);
    }
    let text: String = kept.map(|line| line.to_owned() + "\n").collect();
    values.iter().chain(&shared).fold(text, |text, (key, value)| text.replace(&format!("@{key}@"), value))
}
