//! Stops a command from overwriting its own input, or one of its outputs with another.

use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::source::Diagnostic;

/// Refuses an output that is one of `inputs` or another output, under any name. Each output comes with its option.
pub(super) fn refuse(inputs: &[&Path], outputs: &[(&str, &Option<PathBuf>)]) -> Result<(), Diagnostic> {
    let files = outputs.iter().filter_map(|&(option, path)| Some((option, path.as_deref()?)));
    let files = Vec::from_iter(files.filter(|&(_, path)| path != Path::new("-")));
    for (at, &(option, path)) in files.iter().enumerate() {
        let refusal = |what: &str| {
            let message = format!("{option} {} would overwrite {what}", path.display());
            Err(Diagnostic::bad_input(message).with_help("name another file"))
        };
        let Some(file) = Identity::of(path) else { continue };
        if inputs.iter().any(|input| Identity::of(input).as_ref() == Some(&file)) && path.exists() {
            return refusal("the input");
        }
        if let Some((other, _)) = files[..at].iter().find(|(_, other)| Identity::of(other).as_ref() == Some(&file)) {
            return refusal(&format!("what {other} writes"));
        }
    }
    Ok(())
}

#[derive(PartialEq)]
enum Identity {
    Existing(Handle),
    /// Where a file that does not exist would be made.
    New(PathBuf),
}

impl Identity {
    /// `None` for a device or a pipe, which writing does not replace.
    fn of(path: &Path) -> Option<Self> {
        if path == Path::new("-") {
            return Handle::stdin().ok().map(Self::Existing);
        }
        match path.metadata() {
            Ok(metadata) => metadata.is_file().then(|| Handle::from_path(path).ok())?.map(Self::Existing),
            Err(_) => {
                let path = std::path::absolute(path).ok()?;
                Some(Self::New(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
            }
        }
    }
}
