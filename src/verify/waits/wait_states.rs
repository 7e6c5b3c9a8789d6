//! Counts CDNA's wait states. Hardware does not check some dependencies, so code must keep enough instructions between
//! the producer and the consumer. Each counts as one wait state, and `s_nop N` as N + 1.
//!
//! The numbers are those that llc keeps. What inline assembly does is unknown, so a search ends there.

use rustc_hash::FxHashMap;

use super::matrix::{self, Need, explicit_read, explicit_write};
use super::paths::{Direction, Paths, Seen};
use super::{Cause, MissingWait};
use crate::ir::{Inst, InstRef, RegOperand};
use crate::target::{Family, Flags, Hazards, PhysReg, Role, modifier, op};

/// A dependency that needs wait states.
struct Rule {
    /// The rule holds on the generations that have these.
    hazards: Hazards,
    states: u8,
    /// Whether the consumer, which is second, depends on the producer in this way.
    applies: fn(InstRef, InstRef) -> bool,
    message: &'static str,
}

const fn rule(states: u8, message: &'static str, applies: fn(InstRef, InstRef) -> bool) -> Rule {
    Rule { hazards: Hazards::WAIT_STATES, states, applies, message }
}

impl Rule {
    const fn since_cdna3(self) -> Self {
        Self { hazards: Hazards::VALU_CO_EXECUTION, ..self }
    }
}

/// No rule here needs more.
const MOST_STATES: u8 = 5;

const RULES: &[Rule] = &[
    rule(5, "a memory access reads an SGPR too soon after the VALU wrote it", |first, second| {
        let is_read = |reg| second.reads_phys(reg);
        second.is(Flags::VMEM) && valu_results(first).any(|reg| !reg.is_vector() && is_read(reg))
    }),
    rule(2, "DPP reads a VGPR too soon after the VALU wrote it", |first, second| {
        second.is(Flags::DPP) && reads_vgpr_of(first, second)
    }),
    rule(5, "DPP comes too soon after the VALU wrote EXEC", |first, second| {
        second.is(Flags::DPP) && valu_sets_exec(first)
    }),
    rule(4, "`v_div_fmas` reads VCC too soon after the VALU wrote it", |first, second| {
        matches!(second.opcode().family(), Family::V_DIV_FMAS_F32 | Family::V_DIV_FMAS_F64)
            && valu_results(first).any(|reg| reg.overlaps(PhysReg::VCC))
    }),
    rule(4, "a lane is selected by an SGPR too soon after the VALU wrote it", |first, second| {
        matches!(second.opcode(), op::V_READLANE_B32 | op::V_WRITELANE_B32)
            && valu_writes(first, second.reg(Role::Src1))
    }),
    rule(2, "a hardware register is accessed too soon after `s_setreg`", |first, second| {
        const ID: i64 = 0x3f;
        sets_hardware_register(first)
            && (sets_hardware_register(second) || second.opcode().family() == Family::S_GETREG_B32)
            && first.field(Role::Simm16) & ID == second.field(Role::Simm16) & ID
    }),
    rule(1, "M0 is used too soon after the SALU wrote it", |first, second| {
        first.is(Flags::SALU) && first.writes_phys(PhysReg::M0) && reads_m0_early(second)
    }),
    rule(1, STORE_DATA, overwrites_store_data),
    rule(2, STORE_DATA, overwrites_store_data).since_cdna3(),
    rule(4, "a matrix product comes too soon after the VALU wrote EXEC", |first, second| {
        is_product(second) && valu_sets_exec(first)
    }),
    rule(2, "a matrix product reads a register too soon after the VALU wrote it", |first, second| {
        is_product(second) && !is_product(first) && !first.is(Flags::DOT) && reads_vgpr_of(first, second)
    }),
    rule(2, "a fused multiply-add of doubles comes too soon after a matrix product of doubles", |first, second| {
        first.is(Flags::DGEMM) && matches!(second.opcode().family(), Family::V_FMA_F64 | Family::V_FMAC_F64)
    }),
    rule(3, "the result of a dot product is used too soon", |first, second| {
        let Some(result) = valu_results(first).next().filter(|_| first.is(Flags::DOT)) else { return false };
        let is_read = |role| second.reg(role).is_some_and(|source| source.overlaps(result));
        // The same opcode may go on accumulating at once.
        match first.opcode() == second.opcode() {
            true => is_read(Role::Src0) || is_read(Role::Src1),
            false => {
                matrix::uses_vgprs(second) && explicit_read(second, result).or(explicit_write(second, result)).is_some()
            }
        }
    }),
    rule(2, "a permlane reads a VGPR too soon after the VALU wrote it", |first, second| {
        second.opcode().is_permlane() && reads_vgpr_of(first, second)
    }),
    rule(4, "a permlane comes too soon after the VALU wrote EXEC", |first, second| {
        second.opcode().is_permlane() && valu_sets_exec(first)
    }),
    rule(1, "a transcendental result is read too soon", |first, second| {
        first.is(Flags::TRANS) && second.is(Flags::VALU) && !second.is(Flags::TRANS) && reads_vgpr_of(first, second)
    })
    .since_cdna3(),
    rule(1, "a VGPR is used too soon after a write of part of it", |first, second| {
        let touches = |reg| second.reads_phys(reg) || second.writes_phys(reg);
        second.is(Flags::VALU) && valu_results(first).next().is_some_and(touches) && writes_part_of_dword(first)
    })
    .since_cdna3(),
    rule(2, "the VALU reads an SGPR too soon after it wrote it", |first, second| {
        let is_read =
            |reg: PhysReg| explicit_read(second, reg).is_some() || reg.overlaps(PhysReg::VCC) && second.reads_phys(reg);
        second.is(Flags::VALU) && valu_results(first).any(|reg| !reg.is_vector() && is_read(reg))
    })
    .since_cdna3(),
    rule(1, "a lane of a VGPR is read too soon after the VALU wrote it", |first, second| {
        matches!(second.opcode(), op::V_READLANE_B32 | op::V_READFIRSTLANE_B32)
            && valu_writes(first, second.reg(Role::Src0))
    })
    .since_cdna3(),
    rule(4, "a single lane is accessed too soon after the VALU wrote EXEC", |first, second| {
        matches!(second.opcode(), op::V_READLANE_B32 | op::V_READFIRSTLANE_B32 | op::V_WRITELANE_B32)
            && valu_sets_exec(first)
    })
    .since_cdna3(),
];

const STORE_DATA: &str = "the data of a wide store is overwritten too soon";

/// Reports each consumer once, with the producer for which it lacks the most wait states.
pub(super) fn check(paths: &Paths, found: &mut Vec<MissingWait>) {
    let hazards = paths.func.isa().hazards;
    let mut worst = FxHashMap::<Inst, (u8, MissingWait)>::default();
    for (point, producer) in paths.insts() {
        let product = matrix::Product::of(producer);
        let reach = product.map_or(MOST_STATES, |product| product.most_states().max(MOST_STATES));
        paths.follow(point, Direction::Forward, 0, &mut Seen::default(), |consumer, present: u8| {
            let applies = |rule: &&Rule| {
                rule.states > present && hazards.contains(rule.hazards) && (rule.applies)(producer, consumer)
            };
            let needs = RULES.iter().filter(applies).map(|rule| Need {
                states: rule.states,
                operand: None,
                message: rule.message,
            });
            let needs = needs.chain(product.and_then(|product| product.need_of(consumer)));
            if let Some(Need { states, operand, message }) = needs.max_by_key(|need| need.states)
                && states > present
                && worst.get(&consumer.id).is_none_or(|&(lacking, _)| lacking < states - present)
            {
                let cause = Cause::WaitStates { message, needed: states, present };
                let missing = MissingWait { producer: producer.id, consumer: consumer.id, operand, cause };
                worst.insert(consumer.id, (states - present, missing));
            }
            let is_over = consumer.is_inline_asm()
                || consumer.is(Flags::CALL)
                || product.is_some_and(|product| product.is_replaced_by(consumer));
            Some(present + states_of(consumer)).filter(|&present| present < reach && !is_over)
        });
    }
    found.extend(worst.into_values().map(|(_, missing)| missing));
}

fn states_of(inst: InstRef) -> u8 {
    // Hardware reads four bits of the count.
    if inst.opcode() == op::S_NOP { (inst.field(Role::Simm16) & 0xf) as u8 + 1 } else { 1 }
}

fn is_product(inst: InstRef) -> bool {
    inst.desc().matrix_unit().is_some()
}

/// The registers that `inst` writes, if it runs on the VALU. A tuple that is named only for liveness does not count.
fn valu_results(inst: InstRef<'_>) -> impl Iterator<Item = PhysReg> {
    let defs = inst.regs().filter(move |(_, operand)| inst.is(Flags::VALU) && operand.is_def());
    defs.filter_map(move |(index, def)| {
        def.physical_reg().filter(|reg| inst.spec(index).is_some() || reg.place().is_none())
    })
}

fn valu_writes(inst: InstRef, operand: Option<RegOperand>) -> bool {
    operand.is_some_and(|operand| valu_results(inst).any(|reg| operand.overlaps(reg)))
}

fn valu_sets_exec(inst: InstRef) -> bool {
    valu_results(inst).any(|reg| reg.overlaps(PhysReg::EXEC))
}

fn reads_vgpr_of(producer: InstRef, consumer: InstRef) -> bool {
    valu_results(producer).any(|reg| reg.is_vector() && explicit_read(consumer, reg).is_some())
}

fn sets_hardware_register(inst: InstRef) -> bool {
    matches!(inst.opcode().family(), Family::S_SETREG_B32 | Family::S_SETREG_IMM32_B32)
}

fn reads_m0_early(inst: InstRef) -> bool {
    use Family::*;
    let uses_gds = inst.is(Flags::DS) && (inst.desc().is_always_gds() || inst.field(Role::Gds) != 0);
    let by_family = matches!(
        inst.opcode().family(),
        S_MOVRELS_B32
            | S_MOVRELS_B64
            | S_MOVRELD_B32
            | S_MOVRELD_B64
            | DS_READ_ADDTID_B32
            | DS_WRITE_ADDTID_B32
            | S_SENDMSG
            | S_SENDMSGHALT
            | S_TTRACEDATA
    );
    inst.desc().loads_to_lds() || uses_gds || by_family
}

/// A store of more than 64 bits reads its data late, unless it is a buffer access with an offset in an SGPR.
fn overwrites_store_data(store: InstRef, writer: InstRef) -> bool {
    let is_late = store.is(Flags::STORES)
        && store.is(Flags::FLAT | Flags::MUBUF | Flags::MTBUF)
        && store.reg(Role::Soffset).is_none();
    is_late && valu_writes(writer, store.reg(Role::Vdata).filter(|&data| store.func.lanes(data) > 4))
}

/// Whether the result must be shifted into place, which happens too late for it to be forwarded.
fn writes_part_of_dword(inst: InstRef) -> bool {
    const WHOLE_DWORD: i64 = 6;
    let selects = inst.desc().has(Role::OpSel) && !inst.is(Flags::VOP3P);
    match inst.desc().byte_conversion() {
        _ if inst.is(Flags::SDWA) => inst.desc().has(Role::DstSel) && inst.field(Role::DstSel) != WHOLE_DWORD,
        _ if selects && inst.field(Role::Src0Mods) & modifier::DST_OP_SEL != 0 => true,
        Some(8) => selects && inst.field(Role::Src2Mods) & modifier::OP_SEL != 0,
        bits => bits.is_some(),
    }
}
