//! Makes a [`Source`] from the contents of a file: decodes it, normalizes its line ends, and limits its size.

use std::io::Read;

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Diagnostic, Source};

/// The largest input, in bytes. It keeps every offset within 32 bits.
pub(crate) const MAX_SOURCE_BYTES: usize = 1 << 30;

impl Source {
    pub fn new(name: impl Into<String>, mut text: String) -> Result<Self, Diagnostic> {
        if memchr::memchr(b'\r', text.as_bytes()).is_some() {
            text = if text.contains('\n') { text.replace("\r\n", "\n") } else { text.replace('\r', "\n") };
        }
        Self::exactly(name.into(), text)
    }

    pub(super) fn exactly(name: String, text: String) -> Result<Self, Diagnostic> {
        if text.len() > MAX_SOURCE_BYTES {
            return Err(Diagnostic::bad_input(format!("{name} is larger than the limit of 1 GiB")));
        }
        Ok(Self::unchecked(name, text))
    }

    /// Reads UTF-8, or whatever a byte-order mark announces.
    pub fn decode(name: impl Into<String>, input: impl Read) -> Result<Self, Diagnostic> {
        let (name, mut text) = (name.into(), String::new());
        let decoder = DecodeReaderBytesBuilder::new().encoding(Some(UTF_8)).bom_override(true).build(input);
        // One byte past the limit is enough to refuse the input, even an endless one.
        let read = decoder.take(MAX_SOURCE_BYTES as u64 + 1).read_to_string(&mut text);
        read.map_err(|error| Diagnostic::unreadable(&name, &error))?;
        Self::new(name, text)
    }
}
