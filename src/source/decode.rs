//! Makes a [`Source`] from the contents of a file: decodes it, normalizes its line ends, and limits its size.

use super::contents::Contents;
use super::{Diagnostic, Source};

/// The largest input, in bytes. It keeps every offset within 32 bits.
pub(crate) const MAX_SOURCE_BYTES: usize = 1 << 30;

impl Source {
    pub fn new(name: impl Into<String>, text: String) -> Result<Self, Diagnostic> {
        Self::with_plain_line_ends(name.into(), text.into())
    }

    /// Reads UTF-8, or whatever a byte-order mark announces.
    pub fn decode(
        name: impl Into<String>,
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<Self, Diagnostic> {
        let name = name.into();
        require_size(&name, bytes.as_ref().len())?;
        Self::with_plain_line_ends(name, Contents::decode(bytes))
    }

    fn with_plain_line_ends(name: String, mut text: Contents) -> Result<Self, Diagnostic> {
        if memchr::memchr(b'\r', text.as_bytes()).is_some() {
            text = if text.contains('\n') { text.replace("\r\n", "\n") } else { text.replace('\r', "\n") }.into();
        }
        Self::exactly(name, text)
    }

    pub(super) fn exactly(name: String, text: Contents) -> Result<Self, Diagnostic> {
        require_size(&name, text.len())?;
        Ok(Self::unchecked(name, text))
    }
}

fn require_size(name: &str, bytes: usize) -> Result<(), Diagnostic> {
    match bytes {
        ..=MAX_SOURCE_BYTES => Ok(()),
        _ => Err(Diagnostic::bad_input(format!("{name} is larger than the limit of 1 GiB"))),
    }
}
