//! Writes an export's files, without replacing any that are the user's own.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::emit::{GENERATED, c_library};
use crate::error::at;
use crate::{Refusal, Result, files};

/// A file that is ready to be written.
pub struct File {
    /// Its name within the export's folder.
    pub name: String,
    /// Its contents.
    pub bytes: Vec<u8>,
}

/// Whether an earlier export wrote this.
pub(super) fn is_generated(path: &Path) -> Result<bool> {
    /// An archive names its object after its symbols, and this is far past those.
    const START_BYTES: u64 = 64 << 10;
    // Reading a pipe or a device might never end, and neither is from an earlier export.
    if !path.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(START_BYTES).read_to_end(&mut start))
        .map_err(at(path))?;
    let is_marked = |opening: &&str| start.starts_with(format!("{opening}{GENERATED}").as_bytes());
    let has_member = || {
        start.windows(c_library::MEMBER_PREFIX.len()).any(|name| name == c_library::MEMBER_PREFIX.as_bytes())
    };
    Ok(["// ", "/* ", "# ", "{\"description\": \""].iter().any(is_marked)
        || start.starts_with(&kriglet::blob::MAGIC)
        || (start.starts_with(b"!<arch>") && has_member()))
}

/// Writes the files into a folder, unless that would replace a file that Kriglet did not write.
pub fn write(folder: &Path, files: &[File]) -> Result<Vec<PathBuf>> {
    let paths: Vec<PathBuf> = files.iter().map(|file| folder.join(&file.name)).collect();
    for path in paths.iter().filter(|path| path.exists()) {
        if !is_generated(path)? {
            return Err(Refusal::ForeignFile(path.clone()).into());
        }
    }
    for (path, file) in paths.iter().zip(files) {
        let parent = path.parent().unwrap_or(folder);
        std::fs::create_dir_all(parent).map_err(at(parent))?;
        files::write(path, &file.bytes)?;
    }
    Ok(paths)
}
