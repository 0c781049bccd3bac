//! Fills in the templates of generated files.

use super::{Export, Learning};

/// A template for this export. A line that starts with the tag of a mode is kept only in that mode, and each
/// `@key@` is replaced by its value: one of `values`, or one of those that all templates share.
pub fn render(export: &Export, template: &str, values: &[(&str, String)]) -> String {
    let (options, layout) = (&export.options, &export.layout);
    let modes = [
        ("@full@", !options.mean_only),
        ("@mean@", options.mean_only),
        ("@window@", matches!(options.learning, Some(Learning::Window { .. }))),
        ("@adapt@", matches!(options.learning, Some(Learning::Adapt { .. }))),
    ];
    let kept = template.lines().filter_map(|line| {
        let tagged = modes.iter().find_map(|&(tag, is_on)| Some((line.strip_prefix(tag)?, is_on)));
        tagged.map_or(Some(line), |(rest, is_on)| is_on.then_some(rest))
    });
    let [state_bytes, saved_bytes] = options.learning.map_or([0; 2], |learning| learning.bytes(layout));
    let most_pairs = kriglet::factor::pairs(export.points().max(export.state_points()));
    let shared = [
        ("name", options.name.clone()),
        ("NAME", options.name.to_uppercase()),
        ("io", layout.precision.interface().into()),
        ("inner", layout.precision.inner().into()),
        ("inputs", export.model.inputs().len().to_string()),
        ("used", layout.prior.frame.used.len().to_string()),
        ("outputs", layout.prior.outputs.to_string()),
        ("unit_points", export.unit_points().to_string()),
        ("sample_row", (layout.prior.width + 2 * most_pairs + 2).to_string()),
        ("size", export.state_points().to_string()),
        ("state_bytes", state_bytes.to_string()),
        ("saved_bytes", saved_bytes.to_string()),
    ];
    let text: String = kept.map(|line| line.to_owned() + "\n").collect();
    values.iter().chain(&shared).fold(text, |text, (key, value)| text.replace(&format!("@{key}@"), value))
}
