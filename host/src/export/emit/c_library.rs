//! The functions behind the C header, and the static library that holds them.

use std::io::Cursor;

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};

use super::template::render;
use crate::export::Export;
use crate::export::toolchain::PANIC;
use crate::{Error, Result};

/// Starts the name of the one object in an archive, by which an earlier export is known.
pub const MEMBER_PREFIX: &str = "kriglet-";

/// The root of the crate that is compiled for C.
pub fn bindings(export: &Export) -> String {
    let state = export.options.learning.map_or("", |_| include_str!("templates/state_bindings.rs.in"));
    let units = if export.has_units() { include_str!("templates/unit_bindings.rs.in") } else { "" };
    render(
        export,
        &[include_str!("templates/bindings.rs.in"), units, state].concat(),
        &[("panic", PANIC.into())],
    )
}

/// An archive of the model's object alone. A Rust static library would also bring its own `memcpy`,
/// soft-float and libm routines, which silently replace the firmware's.
pub fn archive(name: &str, object: &[u8]) -> Result<Vec<u8>> {
    let (member, mut bytes) = (
        NewArchiveMember::new(object, &DEFAULT_OBJECT_READER, format!("{MEMBER_PREFIX}{name}.o")),
        Cursor::new(Vec::new()),
    );
    write_archive_to_stream(&mut bytes, &[member], ArchiveKind::Gnu, false, None)
        .map_err(|error| Error::Tool(format!("the archive could not be made: {error}")))?;
    Ok(bytes.into_inner())
}
