//! Makes a [`Source`] from the contents of a file: decodes it, normalizes its line ends, and limits its size.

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
    pub fn decode(name: impl Into<String>, bytes: Vec<u8>) -> Result<Self, Diagnostic> {
        let text = match encoding_rs::Encoding::for_bom(&bytes) {
            Some((encoding, _)) => encoding.decode(&bytes).0.into_owned(),
            None => {
                String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
            }
        };
        Self::new(name, text)
    }
}
