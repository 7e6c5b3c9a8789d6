//! The samples in `mir-samples/` show what the pass prints. These tests run what it makes of every opcode.

use super::run;
use crate::analysis::is_legal;
use crate::ir::Function;
use crate::source::Kind;
use crate::syntax::{parse_function, parse_function_for, print_function};
use crate::target::valu_forms::ValuForm;
use crate::target::{Flags, InstDesc, Isa, OperandType, PhysReg, Role, Wave, op};
use crate::validate::{Options, ProofStatus, Verdict, proof_of, validate};
use crate::verify::first_inexact_width;

const TARGETS: [(&str, Wave); 2] =
    [("-mcpu=gfx1150", Wave::W32), ("-mcpu=gfx1150 -mattr=-real-true16,+wavefrontsize64", Wave::W64)];

/// Fixes the function, and requires that it still does the same and that a second run changes nothing.
#[track_caller]
fn fixed(before: &Function) -> Function {
    let mut after = before.clone();
    run(&mut after).unwrap();
    let text = print_function(&after);
    match validate(before, &after, &Options { runs: Some(12), ..Options::without_proofs() }) {
        Verdict::Agreed => {}
        verdict => panic!("{}\n{}{text}", verdict.diagnostic().unwrap(), print_function(before)),
    }
    assert!(first_inexact_width(&after).is_none(), "{text}");
    for inst in after.all_insts().filter(|inst| !inst.is(Flags::COPY_LIKE)) {
        let is_encodable = !inst.desc().is_real() || is_legal(&after, inst.desc(), inst.operands());
        assert!(inst.desc().is_available() && is_encodable, "{}\n{text}", inst.opcode());
    }
    let mut again = after.clone();
    run(&mut again).unwrap();
    assert_eq!(print_function(&again), text);
    after
}

/// A body that gives `opcode` a divergent first source and `others` for the rest, and returns all that it makes.
fn exercise(desc: &InstDesc, wave: Wave, others: Option<i64>) -> String {
    let opcode = desc.opcode;
    let mut inputs = String::new();
    let (mut results, mut sources, mut returned) = (Vec::new(), Vec::new(), vec!["$vgpr0".to_owned()]);
    let mut outputs = "%flag:sreg_32 = S_CSELECT_B32 1, 0, implicit $scc\n$vgpr0 = COPY %flag\n".to_owned();
    for (index, spec) in desc.operands().iter().enumerate() {
        let class = spec.class(wave);
        let is_wide = class.is_some_and(|class| class.lanes() == 4) && !spec.is_thread_mask();
        let (name, first) = (format!("%{index}"), 2 * index + 2);
        let (class, reg) = match is_wide {
            true => ("sreg_64", format!("$vgpr{first}_vgpr{}", first + 1)),
            false => ("sreg_32", format!("$vgpr{first}")),
        };
        let mask = wave.mask_class();
        if index < desc.result_count() && spec.is_thread_mask() {
            results.push(format!("{name}:{mask}"));
            outputs += &format!("{reg} = V_CNDMASK_B32_e64 0, 0, 0, 1, {name}, implicit $exec\n");
            returned.push(reg);
        } else if index < desc.result_count() {
            results.push(format!("{name}:{class}"));
            outputs += &format!("{reg} = COPY {name}\n");
            returned.push(reg);
        } else if spec.ty == OperandType::Field {
            sources.push(
                match spec.role {
                    Role::Imm => "1078530011",
                    Role::Src0Mods | Role::Clamp => "1",
                    Role::Omod => "0",
                    _ => "-3",
                }
                .to_owned(),
            );
        } else if let Some(constant) = others.filter(|_| !sources.is_empty() && spec.takes_constants()) {
            sources.push(constant.to_string());
        } else if spec.is_thread_mask() {
            inputs += &format!("{name}:{mask} = V_CMP_LT_I32_e64 {reg}, 0, implicit $exec\n");
            sources.push(name);
        } else {
            inputs += &format!("{name}:{class} = COPY {reg}\n");
            sources.push(name);
        }
    }
    // A pseudo-opcode only clobbers SCC.
    if !desc.is_real() {
        outputs = outputs.replace("S_CSELECT_B32 1, 0, implicit $scc", "S_MOV_B32 0");
    }
    sources.extend(desc.implicit_defs().iter().map(|reg| format!("implicit-def {reg}")));
    sources.extend(desc.implicit_uses().iter().map(|reg| format!("implicit {reg}")));
    let live_ins = Vec::from_iter((0..12).map(|number| format!("$vgpr{number}"))).join(", ");
    format!(
        "bb.0:
           liveins: {live_ins}
           {inputs}
           %condition:sreg_32 = COPY $vgpr0
           S_CMP_LT_I32 %condition, 0, implicit-def $scc
           {}{}{opcode} {}
           {outputs}
           SI_RETURN implicit {}",
        results.join(", "),
        if results.is_empty() { "" } else { " = " },
        sources.join(", "),
        returned.join(", implicit "),
    )
}

fn movable_opcodes(isa: &Isa) -> impl Iterator<Item = &InstDesc> {
    let is_plain = |desc: &&InstDesc| desc.is_available() && !desc.is(Flags::TERMINATOR | Flags::SIDE_EFFECTS);
    isa.descs().filter(is_plain).filter(|desc| ValuForm::of(desc).is_some())
}

#[track_caller]
fn assert_moves(flags: &str, body: &str) {
    let after = fixed(&parse_function_for(flags, body));
    assert!(after.all_insts().all(|inst| inst.opcode() != op::V_READFIRSTLANE_B32), "{body}");
}

#[test]
fn every_vector_form_computes_what_its_scalar_opcode_does() {
    for desc in movable_opcodes(Isa::DEFAULT) {
        for (flags, wave) in TARGETS {
            for others in [None, Some(20)] {
                assert_moves(flags, &exercise(desc, wave, others));
            }
        }
    }
}

/// This includes the splits of 64-bit operations.
#[test]
fn every_vector_form_is_proved_for_all_inputs() {
    let mut unproved = Vec::new();
    for desc in movable_opcodes(Isa::DEFAULT) {
        for ((flags, wave), others) in TARGETS.into_iter().zip([None, Some(20)]) {
            let before = parse_function_for(flags, &exercise(desc, wave, others));
            let mut after = before.clone();
            run(&mut after).unwrap();
            let status = proof_of(&before, &after);
            unproved
                .extend((status != ProofStatus::Proved).then(|| format!("{} in {wave:?}: {status:?}", desc.opcode)));
        }
    }
    assert_eq!(unproved, [""; 0]);
}

#[test]
fn other_generations_get_vector_forms_that_they_can_encode() {
    for flags in ["-mcpu=gfx90a", "-mcpu=gfx1201 -mattr=+real-true16"] {
        let target = parse_function_for(flags, "bb.0:").target;
        for desc in movable_opcodes(target.isa) {
            assert_moves(flags, &exercise(desc, target.wave, Some(1000).filter(|_| !desc.is(Flags::PSEUDO_SCALAR))));
        }
    }
}

#[test]
fn every_width_of_scalar_load_becomes_a_vector_load() {
    let loads = [
        ("gfx1201", "sreg_32_xm0_xexec = S_LOAD_I8_IMM %base, 3, 0"),
        ("gfx1201", "sreg_32_xm0_xexec = S_LOAD_U16_IMM %base, 6, 0"),
        ("gfx1201", "sgpr_96 = S_LOAD_DWORDX3_IMM %base, 8, 0"),
        ("gfx1030", "sgpr_256 = S_LOAD_DWORDX8_IMM %base, 2040, 0"),
        ("gfx942", "sreg_64_xexec = S_LOAD_DWORDX2_IMM %base, 8, 0"),
    ];
    for (chip, load) in loads {
        let body = format!(
            "bb.0:
               liveins: $vgpr0_vgpr1
               %base:sreg_64 = COPY $vgpr0_vgpr1
               %value:{load}
               $vgpr0 = COPY %value
               SI_RETURN implicit $vgpr0"
        );
        assert_moves(&format!("-mcpu={chip}"), &body);
    }
}

#[test]
fn agprs_are_reached_through_vgprs_and_a_lane_through_m0() {
    fixed(&parse_function_for(
        "-mcpu=gfx942",
        "bb.0:
           liveins: $vgpr0, $sgpr0, $sgpr1
           %uniform:agpr_32 = COPY $sgpr0
           %value:sreg_32 = COPY %uniform
           %lane:sreg_32 = S_AND_B32 $sgpr1, 63, implicit-def dead $scc
           %divergent:agpr_32 = COPY $vgpr0
           %scalar:sreg_32 = COPY %divergent
           %product:sreg_32 = S_MUL_I32 %scalar, %lane
           %sum:vgpr_32 = V_ADD_U32_e64 %divergent, %product, 0, implicit $exec
           %old:vgpr_32 = V_ACCVGPR_READ_B32_e64 %sum, implicit $exec
           $vgpr0 = V_WRITELANE_B32 %value, %lane, %old
           SI_RETURN implicit $vgpr0",
    ));
}

#[test]
fn bit_fields_are_right_at_every_kind_of_boundary() {
    for opcode in [op::S_BFE_U32, op::S_BFE_I32, op::S_BFE_U64, op::S_BFE_I64] {
        for (offset, width) in
            [(0, 0), (0, 8), (0, 32), (4, 28), (20, 20), (32, 32), (40, 8), (33, 40), (0, 64), (7, 127)]
        {
            fixed(&parse_function(&exercise(Isa::DEFAULT.desc(opcode), Wave::W32, Some(width << 16 | offset))));
        }
    }
}

#[test]
fn only_unusual_scalar_operations_lack_a_vector_form() {
    let computes = |desc: &&InstDesc| {
        desc.is(Flags::SOP1 | Flags::SOP2 | Flags::SOPC)
            && !desc.is(Flags::TERMINATOR | Flags::SIDE_EFFECTS | Flags::CALL)
            && desc.is_real()
            && desc.has(Role::Src0)
            && desc.implicit_uses().iter().all(|&reg| reg != PhysReg::M0 && reg != PhysReg::EXEC)
    };
    let lacking = Isa::DEFAULT.descs().filter(computes).filter(|desc| ValuForm::of(desc).is_none());
    insta::assert_snapshot!(
        Vec::from_iter(lacking.map(|desc| desc.opcode.name())).join(" "),
        @"S_BITREPLICATE_B64_B32 S_CMOV_B32 S_CMOV_B64 S_QUADMASK_B32 S_QUADMASK_B64 S_RFE_B64 S_WQM_B32 S_WQM_B64"
    );
}

#[test]
fn a_divergent_value_read_as_a_mask_gives_each_thread_its_own_bit() {
    let cases = [
        ("", "sreg_32_xm0_xexec = COPY $vgpr0"),
        ("", "sreg_32_xm0_xexec = S_BREV_B32 %low"),
        (TARGETS[1].0, "sreg_64_xexec = COPY $vgpr0_vgpr1"),
        (TARGETS[1].0, "sreg_64_xexec = REG_SEQUENCE %low, %subreg.sub0, %low, %subreg.sub1"),
    ];
    for (flags, definition) in cases {
        let body = format!(
            "bb.0:
               liveins: $vgpr0_vgpr1
               %low:sreg_32 = COPY $vgpr0
               %mask:{definition}
               $vgpr0 = V_CNDMASK_B32_e64 0, 3, 0, 4, %mask, implicit $exec
               SI_RETURN implicit $vgpr0"
        );
        let after = fixed(&parse_function_for(flags, &body));
        assert!(after.all_insts().all(|inst| inst.opcode() != op::V_READFIRSTLANE_B32));
    }
}

#[test]
fn each_kind_of_copy_becomes_width_exact() {
    let definitions = [
        "vgpr_16 = COPY %wide.sub1",
        "vgpr_16 = COPY %pair.sub1_hi16",
        "vgpr_16 = EXTRACT_SUBREG %narrow, %subreg.lo16",
        "sreg_32 = EXTRACT_SUBREG %wide, %subreg.sub1_hi16",
        "sreg_32 = EXTRACT_SUBREG %pair, %subreg.hi16",
        "sreg_32 = INSERT_SUBREG %narrow, %narrow, %subreg.hi16",
        "sreg_64 = INSERT_SUBREG %pair, %narrow, %subreg.sub1",
        "vgpr_32 = SUBREG_TO_REG 0, %narrow, %subreg.lo16",
        "sreg_64 = COPY %half",
        "av_32 = COPY %narrow",
        "vreg_64 = REG_SEQUENCE %pair, %subreg.sub0, %narrow, %subreg.sub1",
    ];
    for definition in definitions {
        fixed(&parse_function(&format!(
            "bb.0:
               liveins: $vgpr0_vgpr1, $sgpr0_sgpr1
               %wide:vreg_64 = COPY $vgpr0_vgpr1
               %pair:sreg_64 = COPY $sgpr0_sgpr1
               %half:vgpr_16 = COPY %wide.hi16
               %narrow:sreg_32 = COPY %half
               %result:{definition}
               $vgpr0_vgpr1 = COPY %result
               SI_RETURN implicit $vgpr0_vgpr1"
        )));
    }
}

#[test]
fn inline_assembly_gets_the_bank_that_it_asks_for() {
    let mut func = parse_function(
        "bb.0:
           %v:vgpr_32 = COPY $vgpr0
           %s:sreg_32 = COPY %v
           %t:sreg_32 = S_MUL_I32 %s, %s
           INLINEASM &\"; $0 $1\", 1, 1835017, %t, 1245193, %t",
    );
    run(&mut func).unwrap();
    let asm = func.all_insts().last().unwrap();
    let classes = Vec::from_iter(asm.reads().map(|input| func.class(input.virtual_reg().unwrap()).name()));
    assert_eq!(classes, ["sreg_32_xm0", "vgpr_32"]);
}

#[test]
fn a_scalar_branch_on_a_vgpr_needs_a_promise_that_it_is_uniform() {
    let fixed = |label: &str, ir_label: &str, mark: &str| {
        let text = format!(
            "--- |\n  define void @f(i1 inreg %c) {{\n  {ir_label}\n    br i1 %c, label %end, label %end{mark}\n  \
             end:\n    ret void\n  }}\n  !0 = !{{}}\n...\n---\nname: f\nbody: |\n  bb.0{label}:
    %s:sreg_32 = COPY $vgpr0
    S_CMP_EQ_U32 %s, 0, implicit-def $scc
    S_CBRANCH_SCC1 %bb.1, implicit $scc\n  bb.1.end:\n    SI_RETURN\n...\n"
        );
        let source = crate::source::Source::new("test.mir", text).unwrap();
        let mut func = crate::syntax::parse(source, &Default::default()).module.functions.remove(0);
        run(&mut func).map(|()| func.notes.len()).map_err(|refusal| refusal.kind())
    };
    for (label, ir_label) in [(".top", "top:"), (" (%ir-block.0)", ""), (" (%ir-block.\"a b\")", "\"a b\":")] {
        assert_eq!(fixed(label, ir_label, ", !amdgpu.uniform !0"), Ok(0), "{label}");
        assert_eq!(fixed(label, ir_label, ""), Err(Kind::Unsupported), "{label}");
    }
    assert_eq!(fixed("", "", ", !amdgpu.uniform !0"), Err(Kind::Unsupported));
}

#[test]
fn without_ir_a_scalar_branch_on_an_argument_is_checked_when_it_runs() {
    let body = "bb.0:
           liveins: $vgpr0
           %s:sreg_32 = COPY $vgpr0
           %one:sreg_32 = S_MOV_B32 1
           S_CMP_LT_I32 %s, 0, implicit-def $scc
           S_CBRANCH_SCC1 %bb.2, implicit $scc
         bb.1:
           %two:sreg_32 = S_MOV_B32 2
         bb.2:
           %r:sreg_32 = PHI %one, %bb.0, %two, %bb.1
           $vgpr0 = COPY %r
           SI_RETURN implicit $vgpr0";
    let mut kernel = parse_function(body);
    kernel.info.is_entry_function = true;
    assert_eq!(run(&mut kernel).unwrap_err().kind(), Kind::Unsupported);
    for (flags, _) in TARGETS {
        let (before, mut after) = (parse_function_for(flags, body), parse_function_for(flags, body));
        run(&mut after).unwrap();
        // Every run agrees, and none that BEFORE allows gets to the trap.
        let reason = validate(&before, &after, &Options::without_proofs()).diagnostic().unwrap().to_string();
        assert!(reason.contains("lines of AFTER were not exercised"), "{reason}");
        assert_eq!(after.all_insts().filter(|inst| inst.opcode() == op::SIMULATED_TRAP).count(), 1);
    }
}

#[test]
fn only_a_uniform_value_may_go_to_a_physical_sgpr() {
    let writes = [
        "$m0 = COPY %v",
        "$sgpr4 = COPY %v",
        "$sgpr4 = COPY %s",
        "$m0 = S_ADD_I32 %s, 1, implicit-def dead $scc",
        "SI_INIT_M0 %s, implicit-def $m0",
    ];
    for write in writes {
        let fixed = |input: &str| {
            let mut func = parse_function(&format!("bb.0:\n%v:vgpr_32 = COPY {input}\n%s:sreg_32 = COPY %v\n{write}"));
            run(&mut func).map_err(|refusal| refusal.kind())
        };
        assert_eq!(fixed("$sgpr0"), Ok(()), "{write}");
        assert_eq!(fixed("$vgpr0"), Err(Kind::Unsupported), "{write}");
    }
}

#[test]
fn what_cannot_be_fixed_is_refused() {
    let cases = [
        ("%s:sreg_32 = COPY $vgpr0\n %s:sreg_32 = COPY $vgpr1", Kind::Unsupported),
        ("%s:sreg_32 = COPY $vgpr0\n S_CMP_EQ_U32 %s, 0, implicit-def $scc\n bb.1:\n liveins: $scc", Kind::Unsupported),
        (
            "%s:sreg_32 = COPY $vgpr0\n S_CMP_EQ_U32 %s, 0, implicit-def $scc\n $sgpr0 = S_CSELECT_B32 1, 2, implicit $scc",
            Kind::Unsupported,
        ),
        ("%m:sreg_64 = V_CMP_EQ_U32_e64 $vgpr0, 0, implicit $exec", Kind::BadInput),
        ("%v:vgpr_32 = COPY $vgpr0\n %s:sreg_32 = COPY %v.sub1", Kind::BadInput),
    ];
    for (body, kind) in cases {
        assert_eq!(run(&mut parse_function(&format!("bb.0:\n{body}"))).unwrap_err().kind(), kind, "{body}");
    }
}
