use crate::passes::Pass;
use crate::passes::testing::{KERNEL, Outcome};

const LOAD: &str = "%v:vreg_128 = GLOBAL_LOAD_DWORDX4_SADDR %in, %own, 0, 0 :: (load (s128), addrspace 1)";

/// Repeats `step`, which takes `%s#` to `%s+`. In it `#` is the step's number, and `@` the bit offset of its element.
fn sum(count: u32, bits: u32, step: &str) -> Outcome {
    let numbered = |at: u32| {
        let dwords = step.replace("%a", &format!("%v.sub{}", at * bits / 32));
        let dwords = dwords.replace("%b", &format!("%v.sub{}", 2 + at * bits / 32));
        let offsets = dwords.replace('@', &(at * bits % 32).to_string()).replace('~', &(24 - at * 8 % 32).to_string());
        offsets.replace('#', &at.to_string()).replace('+', &(at + 1).to_string()) + "\n"
    };
    let steps: String = (0..count).map(numbered).collect();
    KERNEL.run(Pass::FormDotProducts, &format!("{LOAD}\n%s0 = COPY %n\n{steps}%result = COPY %s{count}"))
}

const MIXED: &str = "%x# = V_BFE_I32_e64 %a, @, 8 \n %y# = V_BFE_U32_e64 %b, @, 8";
const MAD: &str = "%s+ = V_MAD_I32_I24_e64 %x#, %y#, %s#, 0";

#[test]
fn signs_choose_the_opcode_and_its_modifiers() {
    for (left, right, bits, wanted) in [
        ("U", "U", 8, "V_DOT4_U32_U8 8, %v.sub0, 8, %v.sub2, 8, %n"),
        ("I", "U", 8, "V_DOT4_I32_IU8 9, %v.sub0, 8, %v.sub2, 8, %n"),
        ("I", "I", 8, "V_DOT4_I32_IU8 9, %v.sub0, 9, %v.sub2, 8, %n"),
        ("U", "U", 4, "V_DOT8_U32_U4 8, %v.sub0, 8, %v.sub2, 8, %n"),
        ("U", "I", 4, "V_DOT8_I32_IU4 8, %v.sub0, 9, %v.sub2, 8, %n"),
    ] {
        let step =
            format!("%x# = V_BFE_{left}32_e64 %a, @, {bits} \n %y# = V_BFE_{right}32_e64 %b, @, {bits} \n {MAD}");
        sum(32 / bits, bits, &step).has(1, wanted).has(0, "V_BFE");
    }
}

#[test]
fn a_sum_that_does_not_fill_its_last_instruction_is_masked() {
    sum(6, 8, &format!("{MIXED}\n{MAD}")).says("3 instructions in place of 18").has(2, "V_DOT4").has(1, "V_AND_B32");
}

#[test]
fn bytes_out_of_place_are_permuted() {
    let step = format!("%x# = V_BFE_I32_e64 %a, @, 8 \n %y# = V_BFE_U32_e64 %b, ~, 8 \n {MAD}");
    sum(4, 8, &step).has(1, "V_DOT4").has(1, "V_PERM_B32");
}

#[test]
fn an_extend_that_both_factors_share_counts_once() {
    let step = "%x# = V_BFE_I32_e64 %a, @, 8 \n %s+ = V_MAD_I32_I24_e64 %x#, %x#, %s#, 0";
    sum(4, 8, step).says("1 instruction in place of 8");
}

#[test]
fn what_has_other_users_is_not_saved() {
    let keep =
        |value| format!("GLOBAL_STORE_DWORD_SADDR %own, {value}, %out, 4, 0 :: (volatile store (s32), addrspace 1)");
    let (x, y) = (keep("%x#"), keep("%y#"));
    sum(4, 8, &format!("{MIXED}\n{MAD}\n{x}")).says("1 instruction in place of 8");
    sum(4, 8, &format!("{MIXED}\n{MAD}\n{x}\n{y}\n{}", keep("%s+"))).says("only 1 would die").has(0, "V_DOT");
}

#[test]
fn constants_are_factors_too() {
    let step = "%x# = V_BFE_U32_e64 %a, @, 8 \n %s+ = V_LSHL_ADD_U32_e64 %x#, #, %s#";
    sum(4, 8, step).has(1, &format!("V_DOT4_U32_U8 8, %v.sub0, 8, {}, 8, %n", 0x0804_0201));
}

#[test]
fn a_narrow_step_is_read_through_only_if_it_cannot_overflow() {
    let step = |extend| {
        format!(
            "{MIXED} \n %p#:vgpr_16 = V_MUL_LO_U16_t16_e64 0, %x#.lo16, 0, %y#.lo16, 0
             %w# = V_CVT_{extend}_t16_e64 0, %p#, 0 \n %s+ = V_ADD_U32_e64 %s#, %w#, 0"
        )
    };
    sum(4, 8, &step("I32_I16")).has(1, "V_DOT4");
    sum(4, 8, &step("U32_U16")).has(0, "V_DOT4");
}

#[test]
fn near_misses_are_left() {
    for step in [
        format!("{MIXED} \n %s+ = V_MAD_U32_U24_e64 %x#, %y#, %s#, 0"),
        format!("{MIXED} \n %s+ = V_MAD_I32_I24_e64 %x#, %y#, %s#, 1"),
        format!("%x# = V_BFE_I32_e64 %a, #, 9 \n %y# = V_BFE_U32_e64 %b, @, 8 \n {MAD}"),
    ] {
        sum(4, 8, &step).has(0, "V_DOT");
    }
}

#[test]
fn predicated_products_mask_one_operand() {
    let products = format!("{MIXED} \n %c#:sreg_32_xm0_xexec = V_CMP_LT_U32_e64 %x#, %tid");
    let step = |otherwise| {
        format!(
            "{products} \n %p# = V_MUL_I32_I24_e64 %x#, %y#, 0
             %q# = V_CNDMASK_B32_e64 0, {otherwise}, 0, %p#, %c# \n %s+ = V_ADD_U32_e64 %q#, %s#, 0"
        )
    };
    sum(4, 8, &step(0)).has(1, "V_DOT4").has(1, "V_AND_B32");
    sum(4, 8, &step(1)).has(0, "V_DOT4");
    let step = format!(
        "{products} \n %p# = V_MAD_I32_I24_e64 %x#, %y#, %s#, 0 \n %s+ = V_CNDMASK_B32_e64 0, %s#, 0, %p#, %c#"
    );
    sum(4, 8, &step).has(1, "V_DOT4");
}

#[test]
fn masked_off_bytes_may_be_undefined() {
    let step = "%c#:sreg_32_xm0_xexec = V_CMP_LT_U32_e64 %tid, @
        %x# = V_BFE_I32_e64 %some, @, 8 \n %y# = V_BFE_I32_e64 %others, @, 8 \n %p# = V_MUL_I32_I24_e64 %x#, %y#, 0
        %q# = V_CNDMASK_B32_e64 0, 0, 0, %p#, %c# \n %s+ = V_ADD_U32_e64 %q#, %s#, 0\n";
    let numbered = |at: u32| {
        step.replace('@', &(8 * at).to_string()).replace('#', &at.to_string()).replace('+', &(at + 1).to_string())
    };
    // The threads from 24 on have neither operand, and must still get `%n`.
    let body = format!(
        "{LOAD} \n %s0 = COPY %n \n %none = IMPLICIT_DEF \n %any:sreg_32_xm0_xexec = V_CMP_LT_U32_e64 %tid, 24
         %some = V_CNDMASK_B32_e64 0, %none, 0, %v.sub0, %any \n %others = V_CNDMASK_B32_e64 0, %none, 0, %v.sub1, %any
         {} %result = COPY %s4",
        (0..4).map(numbered).collect::<String>()
    );
    KERNEL.run(Pass::FormDotProducts, &body).has(1, "V_DOT4");
}
