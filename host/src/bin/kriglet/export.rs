//! `kriglet export`.

use std::io::Write;

use kriglet_host::export::{self, Export, Object, Options};
use kriglet_host::{Error, Model};

use crate::arguments::{self, Language};
use crate::output::{self, Outcome};
use crate::wording;

pub fn export(arguments: arguments::Export, out: &mut impl Write) -> Outcome {
    let (model, is_c_source) = (Model::load(&arguments.model)?, matches!(arguments.lang, Language::CSource));
    let options = Options { name: arguments.name, is_c_source, ..arguments.target.options() };
    let (files, summary) = if let Language::Blob = arguments.lang {
        let blob = export::blob(&model, options, &arguments.label)?;
        output::note(blob.note.iter().map(wording::note));
        let (bytes, alignment) = (blob.file.bytes.len(), kriglet::blob::ALIGNMENT);
        let size = format!("{}: {bytes} bytes, to be placed on a multiple of {alignment}", blob.description);
        (vec![blob.file], format!("{size}\n{}", blob.agreement))
    } else {
        let export = Export::new(&model, options)?;
        output::note(export.notes().iter().map(wording::note));
        let (files, footprint) = match arguments.lang {
            Language::CSource => {
                let sources = export.c_source()?.into_iter();
                (sources.chain(export.build_files(&arguments.output)?).collect(), None)
            }
            Language::Rust => match export.compile() {
                Err(Error::Tool(reason)) => {
                    output::note([format!("its size was not measured: {reason}")]);
                    (vec![export.rust_file(None)], None)
                }
                object => object.map(|Object { footprint, .. }| {
                    (vec![export.rust_file(Some(&footprint))], Some(footprint))
                })?,
            },
            _ => export
                .compile()
                .and_then(|object| Ok((export.c_files(&object)?.into(), Some(object.footprint))))?,
        };
        let (chip, estimate) = (export.options().chip, export.estimate());
        let size = footprint
            .map_or(format!("about {} bytes of flash", estimate.flash_bytes), |size| size.to_string());
        // A learner's cycles depend on its kind of state, which the estimate does not know.
        let cost = match export.options().learning {
            Some(_) => format!("on an {chip}: {size}; `kriglet run` measures the cycles"),
            None => format!("on an {chip}: about {} cycles a prediction, {size}", estimate.cycles),
        };
        (files, format!("{}\n{cost}\n{}", export.describe(), export.agreement()))
    };
    for path in export::write(&arguments.output, &files)? {
        writeln!(out, "wrote {}", path.display())?;
    }
    Ok(writeln!(out, "{summary}")?)
}
