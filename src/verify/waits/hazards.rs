//! Finds the instruction sequences that RDNA3 gets wrong. RDNA4 has two of them too.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::paths::{Direction, Paths, Point, Seen};
use super::{Cause, MissingWait};
use crate::ir::{Inst, InstRef, RegOperand};
use crate::target::{Dependency, Features, Flags, Hazards, PhysReg, Role, Wave, op};

const PRODUCTS: Flags = Flags::WMMA.union(Flags::SWMMAC);

pub(super) fn check(paths: &Paths, found: &mut Vec<MissingWait>) {
    let (target, hazards) = (paths.func.target, paths.func.isa().hazards);
    let (mut masks_seen, mut seen) = (Seen::default(), FxHashMap::default());
    for (point, inst) in paths.insts().filter(|(_, inst)| inst.is(Flags::VALU)) {
        let mut consumer = Consumer { paths, point, inst, seen: &mut seen, found };
        if inst.opcode().is_permlane() && hazards.contains(Hazards::PERMLANE_AFTER_CMPX) {
            consumer.after_cmpx();
        }
        if inst.is(PRODUCTS) && hazards.contains(Hazards::WMMA_AFTER_WMMA) {
            consumer.after_wmma();
        }
        if target.chip.has(Features::VALU_TRANS_USE_HAZARD) {
            consumer.after_transcendental();
        }
        if target.wave == Wave::W64 && hazards.contains(Hazards::PARTIAL_FORWARDING) {
            consumer.across_exec_write();
        }
        if target.wave == Wave::W64 && hazards.contains(Hazards::MASK_OVERWRITE) {
            follow_masks(paths, point, inst, &mut masks_seen, found);
        }
    }
}

pub(super) fn awaits(inst: InstRef, write: Dependency) -> bool {
    inst.opcode() == op::S_WAITCNT_DEPCTR && write.is_drained_by(inst.field(Role::Simm16))
}

fn completes_vgpr_writes(inst: InstRef) -> bool {
    inst.is(Flags::VMEM | Flags::DS | Flags::EXPORT | Flags::LDSDIR) || awaits(inst, Dependency::ValuWritesVgpr)
}

/// A VALU instruction, from which the search goes backwards for a producer.
struct Consumer<'a, 'f> {
    paths: &'a Paths<'f>,
    point: Point,
    inst: InstRef<'f>,
    /// The visited states, shared between consumers with the same sources, since they would find the same producers.
    seen: &'a mut FxHashMap<(Cause, Sources), Seen<Passed>>,
    found: &'a mut Vec<MissingWait>,
}

/// The distinct VGPRs that a consumer reads.
type Sources = SmallVec<[VgprSource; 4]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct VgprSource {
    /// The position among the consumer's operands.
    index: usize,
    reg: PhysReg,
}

/// A summary of the instructions that the search has passed since it left the consumer.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Passed {
    valus: u8,
    transcendentals: u8,
    /// One bit for each of the consumer's sources that they write.
    written: u32,
    exec_write: bool,
}

/// The result of looking at one more instruction.
enum Outcome {
    GoOn(Passed),
    Safe,
    /// The instruction is the producer for this operand.
    Hazard(Option<usize>),
}

impl Consumer<'_, '_> {
    fn look_back(&mut self, cause: Cause, step: impl Fn(InstRef, Passed) -> Outcome) {
        let (consumer, seen) = (self.inst.id, self.seen.entry((cause, self.sources())).or_default());
        let found = &mut *self.found;
        self.paths.follow(self.point, Direction::Backward, Passed::default(), seen, |inst, state| {
            match step(inst, state) {
                Outcome::GoOn(state) => return Some(state),
                Outcome::Safe => {}
                Outcome::Hazard(operand) => found.push(MissingWait { producer: inst.id, consumer, operand, cause }),
            }
            None
        });
    }

    fn sources(&self) -> Sources {
        let mut sources = Sources::new();
        for (index, operand) in self.inst.regs().take_while(|&(index, _)| self.inst.spec(index).is_some()) {
            let reg = operand.physical_reg().filter(|reg| operand.reads() && reg.is_vector());
            sources.extend(
                reg.filter(|&reg| sources.iter().all(|source| source.reg != reg)).map(|reg| VgprSource { index, reg }),
            );
        }
        sources
    }

    fn after_cmpx(&mut self) {
        self.look_back(Cause::PermlaneAfterCmpx, |inst, passed| match inst.opcode() {
            op::V_NOP_e32 | op::V_NOP_e64 => Outcome::GoOn(passed),
            _ if !inst.is(Flags::VALU) => Outcome::GoOn(passed),
            _ if inst.writes_phys(PhysReg::EXEC) => Outcome::Hazard(None),
            _ => Outcome::Safe,
        });
    }

    fn after_wmma(&mut self) {
        let consumer = self.inst;
        // A sparse product's third source is the index of its first factor.
        let factors = &[Role::Src0, Role::Src1, Role::Src2][..if consumer.is(Flags::SWMMAC) { 3 } else { 2 }];
        self.look_back(Cause::WmmaAfterWmma, |inst, passed| {
            let is_written = |&role: &Role| {
                consumer.reg(role).and_then(RegOperand::physical_reg).is_some_and(|factor| inst.writes_phys(factor))
            };
            match factors.iter().find(|role| inst.is(PRODUCTS) && is_written(role)) {
                Some(&role) => Outcome::Hazard(consumer.desc().index_of(role)),
                None if inst.is(Flags::VALU) => Outcome::Safe,
                None => Outcome::GoOn(passed),
            }
        });
    }

    fn after_transcendental(&mut self) {
        let sources = self.sources();
        self.look_back(Cause::TranscendentalUse, |inst, passed| {
            if passed.valus > 5 || passed.transcendentals > 1 || completes_vgpr_writes(inst) {
                return Outcome::Safe;
            }
            let valus = passed.valus + u8::from(inst.is(Flags::VALU));
            let transcendentals = passed.transcendentals + u8::from(inst.is(Flags::TRANS));
            match sources.iter().find(|source| inst.is(Flags::TRANS) && inst.writes_phys(source.reg)) {
                Some(source) => Outcome::Hazard(Some(source.index)),
                None => Outcome::GoOn(Passed { valus, transcendentals, ..passed }),
            }
        });
    }

    /// Searches backwards for the last write of one source, then a write of EXEC, then the last write of another
    /// source. The count of VALU instructions restarts at the first of these.
    fn across_exec_write(&mut self) {
        let sources = self.sources();
        if sources.len() < 2 {
            return;
        }
        self.look_back(Cause::PartialForwarding, |inst, passed| {
            if completes_vgpr_writes(inst) || passed.valus > if passed.written == 0 { 4 } else { 2 } {
                return Outcome::Safe;
            }
            if !inst.is(Flags::VALU) {
                let exec_write = passed.exec_write || passed.written != 0 && inst.writes_phys(PhysReg::EXEC);
                return Outcome::GoOn(Passed { exec_write, ..passed });
            }
            let is_new = |&bit: &usize| passed.written & 1 << bit == 0 && inst.writes_phys(sources[bit].reg);
            let mut new = (0..sources.len()).filter(is_new).peekable();
            match new.peek() {
                Some(&bit) if passed.exec_write => Outcome::Hazard(Some(sources[bit].index)),
                first => {
                    let valus = if first.is_some() && passed.written == 0 { 0 } else { passed.valus + 1 };
                    Outcome::GoOn(Passed {
                        written: new.fold(passed.written, |set, bit| set | 1 << bit),
                        valus,
                        ..passed
                    })
                }
            }
        });
    }
}

/// One dword of a thread mask that has been read, and the instruction that has overwritten it since, if any has.
type Mask = (PhysReg, Option<(Inst, Dependency)>);

fn mask_read_by(inst: InstRef) -> Option<PhysReg> {
    let desc = Some(inst.desc()).filter(|desc| desc.is(Flags::VALU))?;
    match desc.index_of(Role::Src2).filter(|&index| desc.operands()[index].is_thread_mask()) {
        Some(_) => inst.reg(Role::Src2)?.physical_reg().filter(|&mask| mask != PhysReg::EXEC),
        None => desc.implicit_uses().contains(&PhysReg::VCC).then_some(PhysReg::VCC),
    }
}

fn follow_masks(paths: &Paths, point: Point, reader: InstRef, seen: &mut Seen<Mask>, found: &mut Vec<MissingWait>) {
    for half in mask_read_by(reader).into_iter().flat_map(PhysReg::dwords) {
        paths.follow(point, Direction::Forward, (half, None), seen, |inst, (half, overwritten)| {
            let Some((producer, write)) = overwritten else {
                return match inst.writes_phys(half) {
                    true => Some((half, Some((inst.id, kind_of_write(inst, half)?)))),
                    // Stop at another read of the same mask, since that read has a search of its own.
                    false => mask_read_by(inst).is_none_or(|mask| !mask.contains(half)).then_some((half, None)),
                };
            };
            // The hardware does make a SALU read wait for a VALU write, so only VALU readers matter after one.
            let readers = if write == Dependency::SaluWritesSgpr { Flags::VALU | Flags::SALU } else { Flags::VALU };
            let read = inst.regs().find(|(_, operand)| inst.is(readers) && operand.reads() && operand.overlaps(half));
            if let Some((index, _)) = read.filter(|_| !inst.is(Flags::CALL)) {
                let cause = Cause::MaskOverwrite(write);
                found.push(MissingWait { producer, consumer: inst.id, operand: Some(index), cause });
            }
            (read.is_none() && !awaits(inst, write) && !inst.writes_phys(half)).then_some((half, overwritten))
        });
    }
}

fn kind_of_write(inst: InstRef, reg: PhysReg) -> Option<Dependency> {
    match (inst.is(Flags::SALU), inst.is(Flags::VALU)) {
        (true, _) => Some(Dependency::SaluWritesSgpr),
        (_, true) if PhysReg::VCC.contains(reg) => Some(Dependency::ValuWritesVcc),
        (_, true) => Some(Dependency::ValuWritesSgpr),
        _ => None,
    }
}
