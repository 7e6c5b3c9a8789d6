//! The operands of WMMA.

use crate::interp::ThreadMask;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::matrix::multiply;
use crate::ir::InstRef;
use crate::semantics::MatrixProduct;
use crate::target::{OperandType, Role};

pub(in crate::interp::machine) struct Wmma {
    pub product: MatrixProduct,
    pub factors: [Source; 2],
    pub addend: Source,
    pub result: Place,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Wmma> {
    let product = MatrixProduct::decode(inst)?;
    // LLVM encodes a constant addend by its size alone, so only these values mean the same to it as to hardware.
    let is_plain = |value| value == 0 || product.has_wide_sums() && OperandType::I32.is_inline(value);
    if inst.get(Role::Src2)?.imm().is_some_and(|value| !is_plain(value)) {
        return None;
    }
    Some(Wmma {
        product,
        factors: [operands.source_of(inst, Role::Src0)?, operands.source_of(inst, Role::Src1)?],
        addend: operands.source_of(inst, Role::Src2)?,
        result: operands.place_at(inst, 0)?,
    })
}

impl Wmma {
    pub(super) fn execute(&self, wave: &mut Wavefront, active: ThreadMask) {
        let factors = |source: usize, thread, chunk: u32| wave.read(self.factors[source].slice(4 * chunk, 4), thread);
        let addend = |dword: usize| match self.addend {
            Source::Register(place) => place.slice(2 * dword as u32, 2).into(),
            constant => constant,
        };
        let addends = |dword, thread| wave.read(addend(dword), thread);
        for (words, dword) in multiply(&self.product, wave.size, active, factors, addends).iter().zip(0..) {
            wave.write_with(self.result.slice(2 * dword, 2), active, false, |thread| words[thread]);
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
