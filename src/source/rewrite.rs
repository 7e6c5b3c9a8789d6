//! Text made from another source, such as plain MIR from a dump. Its spans map back to the original.

use std::sync::Arc;

use super::diagnostic::abridged;
use super::text::Origin;
use super::{Diagnostic, Source};

/// Builds a source from pieces of another and from new text.
pub(crate) struct Rewrite {
    text: String,
    origin: Origin,
}

impl Rewrite {
    pub fn of(source: &Arc<Source>) -> Self {
        let origin = Origin { source: Arc::clone(source), pieces: Vec::new(), notes: source.notes().to_vec() };
        Self { text: String::new(), origin }
    }

    /// Appends `piece`, a slice of the old source's text.
    pub fn keep(&mut self, piece: &str) -> &mut Self {
        self.origin.pieces.push((self.text.len() as u32, self.origin.source.span_of(piece)));
        self.add(piece)
    }

    pub fn add(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    /// Records a choice or a guess that the user should hear of.
    pub fn note(&mut self, note: String) {
        self.origin.notes.push(abridged(note));
    }

    pub fn finish(self) -> Result<Arc<Source>, Diagnostic> {
        let source = Source::exactly(self.origin.source.name.clone(), self.text.into())?;
        Ok(Arc::new(Source { origin: Some(self.origin), ..source }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_survive_two_rewrites() {
        let file = Arc::new(Source::new("file", "one\n> two three\n".to_owned()).unwrap());
        let mut unquoted = Rewrite::of(&file);
        unquoted.keep(&file.text()[6..]);
        let unquoted = unquoted.finish().unwrap();
        let mut swapped = Rewrite::of(&unquoted);
        swapped.add("[").keep(&unquoted.text()[4..9]).add(", ").keep(&unquoted.text()[..3]).add("]");
        let swapped = swapped.finish().unwrap();

        assert_eq!(swapped.text(), "[three, two]");
        let place =
            |word| swapped.line_and_column(swapped.span_of(&swapped.text()[swapped.text().find(word).unwrap()..]));
        assert_eq!([place("three"), place("two"), place("wo"), place("]")], [(2, 7), (2, 3), (2, 4), (2, 6)]);
    }
}
