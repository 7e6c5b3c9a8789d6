//! The rows of `tables.txt`, as the build script lays them out.

use super::Opcode;
use super::desc::Support;

macro_rules! generated {
    ($include:ident, $file:literal) => {
        $include!(concat!(env!("OUT_DIR"), "/", $file))
    };
}

/// The rows of the opcode with index `i` are `ROWS[STARTS[i]..STARTS[i + 1]]`. All numbers are little-endian.
static STARTS: &[[u8; 4]] = generated!(include_bytes, "opcode_starts.bin").as_chunks().0;
/// A set of instruction sets, the offsets of the shape and of the mnemonic in [`LINES`], and the swapped opcode.
static ROWS: &[[[u8; 4]; 4]] = generated!(include_bytes, "opcode_rows.bin").as_chunks().0.as_chunks().0;
static LINES: &str = generated!(include_str, "opcode_text.txt");

pub(super) static SECTIONS: Sections = Sections {
    chips: generated!(include_str, "chips.txt"),
    classes: generated!(include_str, "classes.txt"),
    masks: generated!(include_str, "masks.txt"),
    subregs: generated!(include_str, "subregs.txt"),
};

/// The sections that are short enough to be read as text.
pub(super) struct Sections {
    pub chips: &'static str,
    pub classes: &'static str,
    pub masks: &'static str,
    pub subregs: &'static str,
}

/// What one instruction set's row says about an opcode.
#[derive(Clone, Copy)]
pub(super) struct OpcodeRow {
    pub shape: &'static str,
    pub support: Support,
    /// The opcode that LLVM pairs with this one, as it pairs V_SUBREV with V_SUB.
    pub swapped: Option<Opcode>,
}

/// The rows of `opcode` for all instruction sets.
fn rows_of(opcode: Opcode) -> impl Iterator<Item = [u32; 4]> {
    let start = |index: usize| STARTS.get(index).map(|&bytes| u32::from_le_bytes(bytes) as usize);
    let rows = start(opcode.index()).zip(start(opcode.index() + 1)).map_or(&[][..], |(start, end)| &ROWS[start..end]);
    rows.iter().map(|row| row.map(u32::from_le_bytes))
}

fn line(offset: u32) -> Option<&'static str> {
    LINES[offset as usize..].lines().next()
}

/// The row of `opcode` for the instruction set with the bit `isa`.
pub(super) fn opcode_row(opcode: Opcode, isa: u32) -> Option<OpcodeRow> {
    let [_, shape, mnemonic, swapped] = rows_of(opcode).find(|&[isas, ..]| isas & isa != 0)?;
    let swapped = u16::try_from(swapped).ok().map(Opcode::with_index);
    Some(OpcodeRow { shape: line(shape)?, support: Support::spelled(line(mnemonic)?), swapped })
}

/// The shapes that `opcode` has in any instruction set.
pub(super) fn shapes_of(opcode: Opcode) -> impl Iterator<Item = &'static str> {
    rows_of(opcode).filter_map(|[_, shape, ..]| line(shape))
}
