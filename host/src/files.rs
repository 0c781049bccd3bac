//! Writes files whole or not at all.

use std::io::Write;
use std::path::Path;

use crate::Result;
use crate::error::at;

/// Replaces the file in one step, so that a failure or an interrupt leaves the old one as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = atomic_write_file::AtomicWriteFile::open(path).map_err(at(path))?;
    file.write_all(bytes).and_then(|()| file.commit()).map_err(at(path))
}
