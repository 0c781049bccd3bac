//! `kriglet export`.

use std::io::Write;

use kriglet_host::export::{self, Export, Options, TOLERANCE};
use kriglet_host::{Error, Model};

use crate::arguments::{self, Language};
use crate::output::{self, Outcome};

pub fn export(arguments: arguments::Export, out: &mut impl Write) -> Outcome {
    let (model, options) =
        (Model::load(&arguments.model)?, Options { name: arguments.name, ..arguments.target.options() });
    let (files, error, size) = if let Language::Blob = arguments.lang {
        let (file, error) = export::blob(&model, options, &arguments.label)?;
        let size =
            format!("{} bytes, to be placed on a multiple of {}", file.bytes.len(), kriglet::blob::ALIGNMENT);
        (vec![file], error, size)
    } else {
        let export = Export::new(&model, options)?;
        output::note(export.notes());
        let (files, footprint) = match (arguments.lang, export.compile()) {
            (Language::Rust, Err(Error::Tool(reason))) => {
                output::note([format!("its size was not measured: {reason}")]);
                (vec![export.rust_file(None)], None)
            }
            (Language::Rust, Ok(object)) => {
                (vec![export.rust_file(Some(&object.footprint))], Some(object.footprint))
            }
            (_, object) => {
                object.and_then(|object| Ok((export.c_files(&object)?.into(), Some(object.footprint))))?
            }
        };
        let footprint = footprint.map(|footprint| format!("; on an {}, {footprint}", export.options().chip));
        (
            files,
            export.error(),
            format!("{} points in {}{}", export.points(), export.arithmetic(), footprint.unwrap_or_default()),
        )
    };
    for path in export::write(&arguments.output, &files)? {
        writeln!(out, "wrote {}", path.display())?;
    }
    Ok(writeln!(
        out,
        "{size}\nlargest error against the host: {:.1}% of its std, where {}% is allowed",
        100.0 * error,
        100.0 * TOLERANCE
    )?)
}
