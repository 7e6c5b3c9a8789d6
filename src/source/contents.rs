//! The text of a source, which borrows from the file's bytes wherever those are already UTF-8.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

type Text<'b> = Cow<'b, str>;

self_cell::self_cell! {
    pub(super) struct Contents {
        owner: Box<dyn AsRef<[u8]> + Send + Sync>,
        #[covariant]
        dependent: Text,
    }
}

impl Contents {
    /// Reads UTF-8, or whatever a byte-order mark announces.
    pub fn decode(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self::new(Box::new(bytes), |bytes| encoding_rs::UTF_8.decode((**bytes).as_ref()).0)
    }
}

impl From<String> for Contents {
    fn from(text: String) -> Self {
        Self::new(Box::new([]), |_| Cow::Owned(text))
    }
}

impl Deref for Contents {
    type Target = str;

    fn deref(&self) -> &str {
        self.borrow_dependent()
    }
}

impl fmt::Debug for Contents {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(out)
    }
}
