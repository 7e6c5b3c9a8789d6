//! The operands of a [`TupleOp`], such as a matrix product.

use super::dpp::Dpp;
use crate::interp::ThreadMask;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::ir::InstRef;
use crate::semantics::{BitVector, TupleOp, TupleOperands};
use crate::target::Flags;

pub(in crate::interp::machine) struct Tuple {
    pub op: TupleOp,
    pub sources: Vec<Source>,
    pub results: Vec<Place>,
    dpp: Option<Dpp>,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Tuple> {
    let (op, positions) = inst.is(Flags::VALU).then(|| TupleOp::decode(inst))??;
    let sources = positions.into_iter().map(|index| operands.source_at(inst, index)).collect::<Option<_>>()?;
    let results = (0..inst.desc().result_count()).map(|index| operands.place_at(inst, index)).collect::<Option<_>>()?;
    let dpp = if inst.is(Flags::DPP) { Some(Dpp::decode(operands, inst)?) } else { None };
    Some(Tuple { dpp, ..Tuple::new(op, sources, results) })
}

impl Tuple {
    /// A constant among `sources` stands for each element of its operand.
    pub fn new(op: TupleOp, mut sources: Vec<Source>, results: Vec<Place>) -> Self {
        for (index, source) in sources.iter_mut().enumerate() {
            if let Source::Constant(word) = source {
                let bits = op.constant_bits(index);
                *word = (0..64).step_by(bits as usize).fold(*word, |all, at| all.with_field(at, bits, *word));
            }
        }
        Self { op, sources, results, dpp: None }
    }

    pub(super) fn execute(&self, wave: &mut Wavefront, active: ThreadMask) {
        let width = |source: &Source| match source {
            Source::Register(place) => 16 * place.lanes,
            Source::Constant(_) => 16 * self.results[0].lanes,
        };
        let read = |index: usize, offset: u32, thread| match (self.sources[index], &self.dpp) {
            (source, Some(dpp)) if index == 0 => dpp.read(wave, source, thread, active),
            (Source::Register(place), _) => wave.read(place.slice(offset / 16, 4), thread),
            (Source::Constant(word), _) => word,
        };
        let operands = TupleOperands::new(wave.size.threads(), active.0, self.sources.iter().map(width), read);
        let computed = self.op.eval(&operands, wave.rules.mode);
        let routed = self.dpp.as_ref().map_or(active, |dpp| dpp.routed(active));
        let dwords = self.results.iter().flat_map(|place| (0..place.lanes).step_by(2).map(|lane| place.slice(lane, 2)));
        for (dword, index) in dwords.zip(0..) {
            let words = active.pack(|thread| match &self.dpp {
                Some(dpp) if !routed.has(thread) => wave.read(dpp.old.slice(2 * index, 2), thread),
                _ => computed.field(thread, 32 * index, 32),
            });
            wave.write_each(dword, active, &words[..active.count()]);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::interp::machine::tests::{WAVE64, run_on};

    /// Runs `opcode` on `A` and `B` whose dwords are all `%a` and `%b`, and gives one dword of `D` in each thread.
    fn product(opcode: &str, setup: &str, operands: &str, dword: u32) -> Vec<String> {
        let (flags, threads, sums) = if opcode.ends_with("w64") { (WAVE64, 64, 4) } else { ("", 32, 8) };
        let factors = if opcode.contains("IU4") { 2 } else { 8 >> u32::from(opcode.contains("IU8")) };
        let tuple = |name: &str, dwords: u32| {
            let parts = Vec::from_iter((0..dwords).map(|index| format!("%{name}, %subreg.sub{index}")));
            format!("%all_{name}:vreg_{} = REG_SEQUENCE {}\n", 32 * dwords, parts.join(", "))
        };
        let tuples = [tuple("a", factors), tuple("b", factors), tuple("c", sums)].concat();
        let body = format!(
            "{setup}\n{tuples}early-clobber %d:vreg_{} = V_WMMA_{opcode} {operands}, implicit $exec
             %r:vgpr_32 = COPY %d.sub{dword}\nS_ENDPGM 0, implicit %r",
            32 * sums
        );
        run_on(flags, threads, "", &body).unwrap()
    }

    fn constants(values: [u32; 3]) -> String {
        let moves = ["a", "b", "c"].into_iter().zip(values);
        moves.map(|(name, value)| format!("%{name}:vgpr_32 = V_MOV_B32_e32 {value}, implicit $exec\n")).collect()
    }

    #[test]
    fn each_thread_gets_its_own_rows_and_column() {
        // Four elements of row i are i + 1, and the same four of column j are j.
        let setup = "%b:vgpr_32 = V_AND_B32_e64 %id, 15, implicit $exec
            %a:vgpr_32 = V_ADD_U32_e64 %b, 1, 0, implicit $exec\n%c:vgpr_32 = COPY %id";
        for (wave, groups) in [("w32", 2), ("w64", 4)] {
            let opcode = format!("I32_16X16X16_IU8_twoaddr_{wave}");
            let found = product(&opcode, setup, "8, %all_a, 8, %all_b, 8, %all_c, 0, 0, 0", 3);
            let element = |thread| 4 * (3 * groups + thread / 16 + 1) * (thread % 16) + thread;
            assert_eq!(found, Vec::from_iter((0..16 * groups).map(|thread| format!("{:x}", element(thread)))));
        }
    }

    #[test]
    fn types_and_modifiers() {
        // Each pair of factors is (1, 2) in A and (3, 0.5) in B, so the sixteen products add up to 32.
        let (halves, brain_halves) = ([0x4000_3c00, 0x3800_4200], [0x4000_3f80, 0x3f00_4040]);
        let cases = [
            ("F32_16X16X16_F16_twoaddr_w32", halves, 0x3f80_0000, [8, 8, 8], "0, 0", "42040000"),
            ("F32_16X16X16_F16_threeaddr_w64", halves, 0x3f80_0000, [9, 8, 8], "0, 0", "c1700000"),
            ("F32_16X16X16_BF16_threeaddr_w32", brain_halves, 0x3f80_0000, [8, 10, 11], "0, 0", "41700000"),
            ("F16_16X16X16_F16_twoaddr_w32", halves, 0x4000_3c00, [8, 8, 8], "0, 0, 0, 0", "????5020"),
            ("F16_16X16X16_F16_threeaddr_w32", halves, 0x4000_3c00, [8, 8, 12], "0, 0, 0, 0", "5040????"),
            ("F16_16X16X16_F16_TIED_twoaddr_w64", halves, 0x4000_3c00, [8, 8, 12], "0, 0, 0, 0", "50403c00"),
            ("BF16_16X16X16_BF16_TIED_twoaddr_w32", brain_halves, 0x1234_3f80, [8, 8, 8], "0, 0, 0, 0", "12344204"),
            ("I32_16X16X16_IU8_twoaddr_w32", [0xff, 2], 0, [8, 8, 8], "0, 0, 0", "7f8"),
            ("I32_16X16X16_IU8_twoaddr_w32", [0xff, 2], 0, [9, 8, 8], "0, 0, 0", "fffffff8"),
            ("I32_16X16X16_IU4_threeaddr_w32", [0xf0, 0xe0], 1, [8, 9, 8], "0, 0, 0", "ffffffc5"),
            ("I32_16X16X16_IU4_twoaddr_w64", [1, 1], 0x7fff_ffff, [8, 8, 8], "0, 0, 0", "80000001"),
            ("I32_16X16X16_IU4_twoaddr_w64", [1, 1], 0x7fff_ffff, [8, 8, 8], "-1, 0, 0", "7fffffff"),
        ];
        for (opcode, [a, b], c, [of_a, of_b, of_c], fields, expected) in cases {
            let operands = format!("{of_a}, %all_a, {of_b}, %all_b, {of_c}, %all_c, {fields}");
            assert_eq!(product(opcode, &constants([a, b, c]), &operands, 1)[17], expected, "{opcode} {operands}");
        }
    }

    #[test]
    fn an_undefined_factor_spoils_its_row() {
        let setup = "%one:sreg_32 = V_CMP_EQ_U32_e64 %id, 17, implicit $exec\n%none:vgpr_32 = IMPLICIT_DEF
            %a:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, %none, %one, implicit $exec
            %b:vgpr_32 = COPY %id\n%c:vgpr_32 = COPY %id";
        let row =
            |dword| product("I32_16X16X16_IU8_threeaddr_w32", setup, "8, %all_a, 8, %all_b, 8, 5, 0, 0, 0", dword);
        assert_eq!(row(0), [["5"; 16], ["????????"; 16]].concat());
        assert_eq!(row(1), ["5"; 32]);
    }
}
