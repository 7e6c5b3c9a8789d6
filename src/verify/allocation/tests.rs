//! Allocations written out, each right one beside the wrong ones that are nearest to it.

use super::check;
use super::operands::must_stay;
use crate::ir::{Function, Operand};
use crate::syntax::parse_function_for;

/// `text` as an allocation of `before`: an instruction is the next kept one if it has that opcode.
fn as_allocation_of(before: &Function, flags: &str, text: &str) -> Function {
    let (written, mut after) = (parse_function_for(flags, text), before.clone());
    after.add_spill_slot(0, 4);
    for (&block, &source) in before.layout.iter().zip(&written.layout) {
        let mut kept = before.block_insts(block).filter(|inst| must_stay(*inst)).peekable();
        after.blocks[block].insts.clear();
        for inst in written.block_insts(source) {
            let (old, mut new) = (kept.next_if(|old| old.opcode() == inst.opcode()), inst.to_new());
            for (index, operand) in new.operands.iter_mut().enumerate() {
                if let Operand::Symbol(id) = *operand {
                    let text = after.add_text(written.text(written.symbol(id).text));
                    *operand = old
                        .map_or_else(|| after.add_symbol(written.symbol(id).kind, text), |old| old.operands()[index]);
                }
            }
            let id = old.map_or_else(|| after.add_inst(&new), |old| old.id);
            after.replace_inst(id, &new);
            after.blocks[block].insts.push(id);
        }
    }
    after
}

/// `right` must pass. With each `(old, new, message)` applied to it alone, it must fail with that message.
fn judge(flags: &str, before: &str, right: &str, mistakes: &[(&str, &str, &str)]) {
    let before = parse_function_for(flags, before);
    check(&before, &as_allocation_of(&before, flags, right)).unwrap();
    for &(old, new, message) in mistakes {
        assert!(right.contains(old), "{old}");
        let verdict = check(&before, &as_allocation_of(&before, flags, &right.replace(old, new)));
        let found = verdict.expect_err(new).to_string();
        assert!(found.contains(message), "{new}: {found}");
    }
}

#[test]
fn halves_are_followed_apart() {
    let before = "bb.0:
        liveins: $vgpr0
        %0:vgpr_32 = COPY $vgpr0
        %1:vgpr_16 = V_NOT_B16_t16_e32 %0.hi16, implicit $exec
        %2:vgpr_32 = REG_SEQUENCE %1, %subreg.lo16, %0.lo16, %subreg.hi16
        $vgpr1 = COPY %2
        SI_RETURN implicit $vgpr1";
    let right = "bb.0:
        $vgpr1_lo16 = V_NOT_B16_t16_e32 $vgpr0_hi16, implicit $exec
        $vgpr1_hi16 = V_MOV_B16_t16_e64 0, $vgpr0_lo16, 0, implicit $exec
        SI_RETURN implicit $vgpr1";
    let mistakes = [
        ("e32 $vgpr0_hi16", "e32 $vgpr0_lo16", "does not get what `$vgpr0_hi16` held"),
        ("$vgpr1_hi16 = V_MOV_B16_t16_e64 0, $vgpr0_lo16, 0", "$vgpr1 = V_MOV_B32_e32 $vgpr0", "lane 0 of `%1`"),
        ("$vgpr1_lo16 = V_NOT", "dead $vgpr1_lo16 = V_NOT", "lane 0 of `%1`"),
        ("e32 $vgpr0_hi16", "e32 undef $vgpr0_hi16", "does not get"),
        ("$vgpr1_lo16 = V_NOT", "$vgpr128_lo16 = V_NOT", "is not in the operand's class"),
        ("$vgpr1_lo16 = V_NOT", "%0:vgpr_16 = V_NOT", "is still virtual"),
        ("e64 0, $vgpr0_lo16", "e64 1, $vgpr0_lo16", "is no move"),
        ("SI_RETURN implicit $vgpr1", "SI_RETURN implicit $vgpr2", "this instruction changed"),
        ("SI_RETURN implicit $vgpr1", "", "is missing"),
    ];
    judge("", before, right, &mistakes);
}

#[test]
fn a_loop_must_keep_what_its_next_round_reads() {
    let before = "bb.0:
        liveins: $sgpr0
        %0:sreg_32 = COPY $sgpr0
        %1:sreg_32 = S_MOV_B32 7
      bb.1:
        %2:sreg_32 = PHI %1, %bb.0, %4, %bb.1
        %3:sreg_32 = S_MUL_I32 %2, %0
        %4:sreg_32 = S_NOT_B32 %3, implicit-def $scc
        S_CBRANCH_SCC1 %bb.1, implicit $scc
      bb.2:
        S_ENDPGM 0";
    let right = "bb.0:
        $sgpr1 = S_MOV_B32 7
      bb.1:
        $sgpr2 = S_MUL_I32 $sgpr1, $sgpr0\n$sgpr3 = S_NOT_B32 $sgpr2, implicit-def $scc
        $sgpr1 = S_MOV_B32 $sgpr3
        S_CBRANCH_SCC1 %bb.1, implicit $scc
      bb.2:
        S_ENDPGM 0";
    let mistakes = [
        ("$sgpr2", "$sgpr0", "lost at `$sgpr0 = S_MUL_I32"),
        ("$sgpr1 = S_MOV_B32 $sgpr3", "", "lane 0 of `%4`"),
        ("S_MOV_B32 7", "S_MOV_B32 8", "the constant 0x7"),
        ("S_MOV_B32 $sgpr3", "S_OR_B32 $sgpr3, 0, implicit-def $scc", "is no move"),
    ];
    judge("", before, right, &mistakes);
}

#[test]
fn a_vector_move_reaches_only_the_active_threads() {
    let before = "bb.0:
        liveins: $vgpr0, $sgpr0, $sgpr1
        %0:vgpr_32 = COPY $vgpr0
        $exec_lo = S_AND_B32_term $exec_lo, $sgpr0, implicit-def $scc
        S_CBRANCH_EXECZ %bb.2, implicit $exec
      bb.1:
      bb.2:
        $exec_lo = S_OR_B32 $exec_lo, $sgpr1, implicit-def $scc
        $vgpr2 = COPY %0
        SI_RETURN implicit $vgpr2";
    let (narrow, save) = (
        "$exec_lo = S_AND_B32_term $exec_lo, $sgpr0, implicit-def $scc",
        "$vgpr1 = V_MOV_B32_e32 $vgpr0, implicit $exec",
    );
    let (widen, fetch) =
        ("$exec_lo = S_OR_B32 $exec_lo, $sgpr1, implicit-def $scc", "$vgpr2 = V_MOV_B32_e32 $vgpr1, implicit $exec");
    let right = format!(
        "bb.0:\n{save}\n{narrow}\nS_CBRANCH_EXECZ %bb.2, implicit $exec
         bb.1:
         bb.2:\n{widen}\n{fetch}\nSI_RETURN implicit $vgpr2"
    );
    let swapped = [(save, narrow), (widen, fetch)].map(|(a, b)| (format!("{a}\n{b}"), format!("{b}\n{a}")));
    let mistakes = [
        (&*swapped[0].0, &*swapped[0].1, "lost at `$vgpr1 = V_MOV"),
        (&*swapped[1].0, &*swapped[1].1, "lost at `$vgpr2 = V_MOV"),
        (
            fetch,
            &format!("$sgpr2 = S_MOV_B32 $exec_lo\n$exec_lo = S_MOV_B32 1\n{fetch}\n$exec_lo = S_MOV_B32 $sgpr2"),
            "what `$exec_lo",
        ),
    ];
    judge("", before, &right, &mistakes);
}

#[test]
fn the_copy_of_an_sgpr_stays_where_it_was() {
    let before = "bb.0:
        %0:sreg_32 = S_NOT_B32 0, implicit-def $scc
        %1:vgpr_32 = COPY %0
        $exec_lo = S_OR_B32 $exec_lo, 1, implicit-def $scc
        $vgpr0 = COPY %1
        SI_RETURN implicit $vgpr0";
    let (copy, widen) =
        ("$vgpr0 = V_MOV_B32_e32 $sgpr0, implicit $exec", "$exec_lo = S_OR_B32 $exec_lo, 1, implicit-def $scc");
    let right = format!("bb.0:\n$sgpr0 = S_NOT_B32 0, implicit-def $scc\n{copy}\n{widen}\nSI_RETURN implicit $vgpr0");
    judge("", before, &right, &[(&format!("{copy}\n{widen}"), &format!("{widen}\n{copy}"), "does not get")]);
}

#[test]
fn arms_may_share_a_vgpr_but_not_an_sgpr() {
    let function = |[s, x, t, a, threads, b]: [&str; 6], entry: &str, join: &str| {
        format!(
            "bb.0:
               liveins: $vgpr0, $sgpr0, $sgpr1, $sgpr2
               {entry}
               $exec_lo = S_AND_B32_term $exec_lo, $sgpr0, implicit-def $scc
               S_CBRANCH_EXECZ %bb.2, implicit $exec
             bb.1:
               {t} = S_BREV_B32 1
               {a} = V_ADD_U32_e32 {t}, {x}, implicit $exec
             bb.2:
               {}
               {threads} = S_OR_SAVEEXEC_B32 $sgpr1, implicit-def $exec, implicit-def $scc, implicit $exec
               $exec_lo = S_XOR_B32_term $exec_lo, {threads}, implicit-def $scc
               S_CBRANCH_EXECZ %bb.4, implicit $exec
             bb.3:
               {b} = V_SUB_U32_e32 {s}, {x}, implicit $exec
             bb.4:
               {join}
               SI_RETURN implicit $vgpr0",
            if join.is_empty() { "" } else { "%f:vgpr_32 = PHI undef %u:vgpr_32, %bb.0, %a, %bb.1" }
        )
    };
    let names = ["%s", "%x", "%t:sreg_32", "%a:vgpr_32", "%m:sreg_32", "%b:vgpr_32"];
    let entry = "%s:sreg_32 = COPY $sgpr2\n%x:vgpr_32 = COPY $vgpr0";
    let before = function(names, entry, "%r:vgpr_32 = PHI %f, %bb.2, %b, %bb.3\n$vgpr0 = COPY %r");
    let right = function(["$sgpr2", "$vgpr0", "$sgpr3", "$vgpr0", "$sgpr4", "$vgpr0"], "", "");
    judge("", &before, &right, &[("$sgpr3", "$sgpr2", "lost at `$sgpr2 = S_BREV_B32")]);
}

#[test]
fn spills_must_survive_the_call() {
    let call = "$sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu";
    let before = format!(
        "bb.0:
         liveins: $vgpr0, $sgpr0
         %0:vgpr_32 = COPY $vgpr0
         %1:sreg_32 = COPY $sgpr0
         {call}
         $vgpr0 = V_ADD_U32_e32 %1, %0, implicit $exec
         SI_RETURN implicit $vgpr0"
    );
    let right = format!(
        "bb.0:
         SCRATCH_STORE_DWORD_SADDR $vgpr0, %stack.0, 0, 0, implicit $exec, implicit $flat_scr
         $vgpr40 = V_WRITELANE_B32 $sgpr0, 3, $vgpr40
         {call}
         $sgpr1 = V_READLANE_B32 $vgpr40, 3
         $vgpr1 = SCRATCH_LOAD_DWORD_SADDR %stack.0, 0, 0, implicit $exec, implicit $flat_scr
         $vgpr0 = V_ADD_U32_e32 $sgpr1, $vgpr1, implicit $exec
         SI_RETURN implicit $vgpr0"
    );
    let mistakes = [
        ("$vgpr40", "$vgpr39", "lost at `$sgpr30_sgpr31 = SI_CALL"),
        ("$vgpr40, 3\n", "$vgpr40, 4\n", "what `$sgpr0_lo16` held"),
        ("$vgpr0, %stack.0", "$vgpr1, %stack.0", "what `$vgpr0_lo16` held"),
        ("%stack.0, 0", "%stack.0, 4", "outside the stack objects"),
    ];
    judge("", &before, &right, &mistakes);
}

#[test]
fn registers_must_be_encodable_and_must_not_overlap() {
    let before = "bb.0:
        %0:vgpr_32 = V_FMAC_F32_e32 1, undef %8:vgpr_32, undef %9:vgpr_32, implicit $mode, implicit $exec
        %1:sreg_32 = S_BREV_B32 1
        early-clobber %2:vreg_64, %3:sreg_64 = V_MAD_U64_U32_gfx11_e64 %0, %1, 0, 0, implicit $exec";
    let right = "bb.0:
        $vgpr0 = V_FMAC_F32_e32 1, undef $vgpr7, undef $vgpr0, implicit $mode, implicit $exec
        $sgpr0 = S_BREV_B32 1
        early-clobber $vgpr1_vgpr2, $sgpr2_sgpr3 = V_MAD_U64_U32_gfx11_e64 $vgpr0, $sgpr0, 0, 0, implicit $exec";
    let mistakes = [
        ("undef $vgpr0", "undef $vgpr1", "is not the result that it is tied to"),
        ("$vgpr1_vgpr2", "$vgpr0_vgpr1", "is written before a source in it is read"),
        ("$vgpr1_vgpr2", "$vgpr255_vgpr256", "is no register of this chip"),
        ("$sgpr2_sgpr3", "$sgpr0_sgpr1", "gets the mask of the first 32 threads"),
    ];
    judge("-mattr=+wavefrontsize64", before, right, &mistakes);
}
