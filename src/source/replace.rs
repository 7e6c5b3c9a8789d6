//! Replaces a file's contents all at once.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Has `write` fill a new file beside `path`, and renames that, so that a failure leaves the old contents whole.
pub(crate) fn replace_file(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.is_some() {
        // Renaming would succeed even where the file itself may not be written.
        File::options().append(true).open(path)?;
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let draft = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(&path), |path| File::create_new(path))
        .map_err(|error| io::Error::from(error.kind()))?;
    write(draft.as_file())?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.persist(&path).map(drop).map_err(|failure| failure.error)
}
