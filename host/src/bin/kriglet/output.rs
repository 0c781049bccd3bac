//! What the commands share in printing and failing.

use std::io::{self, Write};
use std::path::Path;

use kriglet::Prediction;
use kriglet_host::model::Defect;
use kriglet_host::{Error, Model, files};
use same_file::Handle;

pub type Outcome = Result<(), Failure>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}", crate::wording::error(.0))]
    Library(#[from] Error),
    #[error("standard output: {0}")]
    Printing(#[from] io::Error),
    #[error("bad unit: {0}")]
    BadUnit(Defect),
}

pub fn note(notes: impl IntoIterator<Item = impl AsRef<str>>) {
    notes.into_iter().for_each(|note| _ = writeln!(io::stderr(), "note: {}", note.as_ref()));
}

/// Whether a path stands for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// Writes a file, or standard output for `-`.
pub fn save(path: &Path, bytes: &[u8], out: &mut impl Write) -> Outcome {
    if is_standard(path) { Ok(out.write_all(bytes)?) } else { Ok(files::write(path, bytes)?) }
}

/// Refuses an output that is one of the inputs, under any name or as standard input.
pub fn keep_inputs<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<(), Error> {
    // Only a file can be lost, and opening a pipe to ask would wait for its other end.
    let open = |path: &Path| path.is_file().then(|| Handle::from_path(path));
    let input = |path: &Path| if is_standard(path) { Some(Handle::stdin()) } else { open(path) };
    let Some(Ok(written)) = open(output).filter(|_| !is_standard(output)) else { return Ok(()) };
    match inputs.into_iter().filter_map(input).any(|read| read.is_ok_and(|read| read == written)) {
        true => Err(Error::Input(format!(
            "{} is an input of this command; choose another output",
            output.display()
        ))),
        false => Ok(()),
    }
}

pub fn json(out: &mut impl Write, value: &serde_json::Value) -> Outcome {
    Ok(writeln!(out, "{value:#}")?)
}

/// The names of the columns of answers. With several outputs each starts with its output's name.
pub fn answer_names(model: &Model, fields: &[&str]) -> Vec<String> {
    let prefix = |name: &str| if model.outputs().len() == 1 { String::new() } else { format!("{name}_") };
    model
        .outputs()
        .iter()
        .flat_map(|output| fields.iter().map(|field| prefix(&output.name) + field))
        .collect()
}

pub fn fields(answer: &Prediction<f64>) -> [f64; 3] {
    [answer.mean, answer.std, answer.latent_std]
}

/// Columns of text, each as wide as it needs. The first is on the left, and the others on the right.
pub fn table(out: &mut impl Write, rows: &[Vec<String>]) -> Outcome {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    for row in rows {
        let cell = |(column, (cell, &width)): (usize, (&String, &usize))| {
            if column == 0 { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        };
        writeln!(
            out,
            "{}",
            row.iter().zip(&widths).enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end()
        )?;
    }
    Ok(())
}
