//! Text that is built from many short pieces.
//!
//! A copy of a fixed length is an instruction or two, and one of any length is a call. So the buffer is
//! kept longer than its text, and a piece is written with padding that the next one overwrites.

use std::fmt;

use crate::target::Spelling;

#[derive(Default)]
pub(super) struct Buffer {
    bytes: Vec<u8>,
    len: usize,
}

impl Buffer {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn into_string(mut self) -> String {
        self.bytes.truncate(self.len);
        String::from_utf8(self.bytes).expect("each piece is text")
    }

    #[inline(always)]
    pub fn text(&mut self, text: &str) {
        self.padded(text.as_bytes(), text.len());
    }

    #[inline(always)]
    pub fn name(&mut self, Spelling { padded, len }: Spelling) {
        match padded.first_chunk::<32>() {
            Some(chunk) if len <= chunk.len() => self.padded(chunk, len),
            _ => self.padded(&padded[..len], len),
        }
    }

    pub fn number(&mut self, number: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(number));
    }

    /// Appends the first `len` of `bytes`.
    #[inline(always)]
    fn padded(&mut self, bytes: &[u8], len: usize) {
        let start = self.len;
        match self.bytes.get_mut(start..).and_then(|rest| rest.get_mut(..bytes.len())) {
            Some(room) => room.copy_from_slice(bytes),
            None => self.extend(bytes),
        }
        self.len = start + len;
    }

    /// It grows a page at a time, so that it touches no memory that the text will not need.
    #[cold]
    fn extend(&mut self, bytes: &[u8]) {
        self.bytes.truncate(self.len);
        self.bytes.extend_from_slice(bytes);
        self.bytes.resize(self.bytes.capacity().min(self.bytes.len() + 4096), 0);
    }
}

impl fmt::Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text(text);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Opcode;

    #[test]
    fn no_padding_shows() {
        let (mut buffer, mut expected) = (Buffer::default(), String::new());
        for (number, opcode) in (-20_i64..).zip(Opcode::all()) {
            buffer.number(number);
            buffer.name(opcode.spelling());
            buffer.text("é");
            expected += &format!("{number}{opcode}é");
        }
        assert_eq!(buffer.into_string(), expected);
    }
}
