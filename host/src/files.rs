//! Writes files whole or not at all.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::at;

/// Replaces the file in one step, so that a failure or an interrupt leaves the old one as it was. A link stays a
/// link, and its target is replaced. A device or a pipe is written to as it is.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return std::fs::File::options().write(true).open(path)?.write_all(bytes);
        }
        let mut file = atomic_write_file::AtomicWriteFile::open(behind_links(path)?)?;
        file.write_all(bytes).and_then(|()| file.commit())
    };
    write().map_err(at(path))
}

/// Where a chain of links ends, whether or not there is a file there yet.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => match path.is_symlink() {
            true => behind_links(&path.with_file_name("").join(path.read_link()?)),
            false => Ok(path.into()),
        },
        found => found,
    }
}
