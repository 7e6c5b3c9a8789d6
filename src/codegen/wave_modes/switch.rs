//! Inserts the changes of EXEC that give each instruction its threads.
//!
//! Between blocks, EXEC holds the threads that control flow has chosen, with their helpers while those are needed. A run
//! of instructions that needs other threads saves EXEC before it, and restores it afterwards.

use super::helpers::Helpers;
use super::kills;
use super::strict::{StrictCode, StrictMode};
use crate::analysis::{Cfg, EFFECTS, is_live_out, scc_live_after};
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Block, Emitter, Function, IdSet, IdVec, Inst, InstRef, NewInst, Operand, VReg};
use crate::target::{Bank, Flags, PhysReg, Role, class, op};

/// The threads that run an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Threads {
    /// Those that control flow has chosen.
    Active,
    /// The active threads, without the helpers.
    Live,
    Strict(StrictMode),
}

pub(super) fn insert(func: &mut Function, cfg: &Cfg, helpers: &Helpers, strict: &StrictCode) {
    let (scc_live_after, has_kills) = (scc_live_after(func), func.all_insts().any(kills::is_kill));
    let (wave, entry) = (func.target.wave, func.layout[0]);
    let mut out = Emitter::new(func);
    let on_entry = out.copy(wave.mask_class(), wave.exec());
    let mut switcher = Switcher {
        out,
        helpers,
        strict,
        scc_live_after,
        is_scc_live: false,
        live: on_entry,
        detour: None,
        has_helpers: helpers.are_needed,
    };
    if helpers.are_needed {
        switcher.enable_quads();
    }

    // A kill makes a new live mask, so each join then needs a PHI. Copy propagation removes the needless ones.
    let mut live_out = IdVec::filled(cfg.block_count(), on_entry);
    let mut joins = Vec::new();
    for block in switcher.out.func.layout.clone() {
        let predecessors = &cfg.predecessors[block];
        if let [only] = *predecessors {
            switcher.live = live_out[only];
        } else if has_kills && block != entry {
            switcher.live = switcher.out.func.new_vreg(wave.mask_class());
            joins.push((block, switcher.live));
        }
        switcher.block(block, block == entry || predecessors.iter().any(|&from| helpers.at_end.contains(from)));
        live_out[block] = switcher.live;
    }
    for (join, live) in joins {
        let incoming = cfg.predecessors[join].iter().map(|&from| (live_out[from].into(), from));
        let phi = func.add_inst(&NewInst::phi(live, incoming));
        func.blocks[join].insts.insert(0, phi);
    }
}

struct Switcher<'a, 'f> {
    out: Emitter<'f>,
    helpers: &'a Helpers,
    strict: &'a StrictCode,
    scc_live_after: IdSet<Inst>,
    is_scc_live: bool,
    /// The mask of the threads that are neither helpers nor killed.
    live: VReg,
    /// The threads that EXEC holds in place of the active ones, and the saved mask of those.
    detour: Option<(Threads, VReg)>,
    /// Whether the active threads may include helpers.
    has_helpers: bool,
}

impl Switcher<'_, '_> {
    fn block(&mut self, block: Block, is_entered_with_helpers: bool) {
        let func = &*self.out.func;
        // The threads that wait at a join may have been put aside while there were helpers.
        let is_join = func.block_insts(block).any(|inst| matches!(inst.opcode(), op::SI_END_CF | op::SI_ELSE));
        self.has_helpers = self.helpers.are_needed && (is_entered_with_helpers || is_join);
        self.is_scc_live = func.blocks[block].live_ins.iter().any(|live_in| live_in.reg == PhysReg::SCC);
        let mut needs_helpers = self.helpers.at_start.contains(block);
        for id in func.blocks[block].insts.clone() {
            let inst = self.out.func.inst(id);
            self.out.origin = inst.text().origin;
            // The mask that is restored after a waterfall loop may have been saved while there were helpers.
            let restores_exec =
                !inst.is(Flags::TERMINATOR) && inst.result().is_some_and(|it| it.overlaps(PhysReg::EXEC));
            if depends_on_exec(inst) {
                let is_exact = inst.is(Flags::EXACT) && needs_helpers;
                let threads = if is_exact { Threads::Live } else { Threads::Active };
                self.switch_to(self.strict.mode(id).map_or(threads, Threads::Strict), needs_helpers);
            }
            if self.lower(id).is_none() {
                self.out.keep(id);
            }
            self.has_helpers |= self.helpers.are_needed && is_entered_with_helpers && restores_exec;
            needs_helpers &= !self.helpers.last_users.contains(id);
            self.is_scc_live = self.scc_live_after.contains(id);
        }
        if self.out.insts.last().is_some_and(|&last| !self.out.func.inst(last).is(Flags::TERMINATOR)) {
            self.is_scc_live = is_live_out(self.out.func, block, PhysReg::SCC);
            self.switch_to(Threads::Active, needs_helpers);
        }
        self.out.finish(block);
    }

    fn switch_to(&mut self, threads: Threads, needs_helpers: bool) {
        let (isa, wave) = (self.out.isa(), self.out.func.target.wave);
        let drops_helpers = self.has_helpers && !needs_helpers;
        if let Some((_, saved)) = self.detour.take_if(|&mut (current, _)| current != threads || drops_helpers) {
            self.out.emit(MaskOps::set_exec(isa, wave, saved));
        }
        if drops_helpers {
            let narrow = NewInst::alu(isa, MaskOps::of(wave).and, [wave.exec().into(), self.live.into()]);
            self.keeping_scc(|this| this.out.emit(narrow.defining(wave.exec()).clobbering(PhysReg::SCC)));
            self.has_helpers = false;
        }
        if self.detour.is_none() && threads != Threads::Active {
            self.detour = Some((threads, self.keeping_scc(|this| this.enter(threads))));
        }
    }

    /// Makes EXEC hold `threads`, and returns its earlier value.
    fn enter(&mut self, threads: Threads) -> VReg {
        let (isa, wave) = (self.out.isa(), self.out.func.target.wave);
        match threads {
            Threads::Strict(StrictMode::WholeWave) => {
                self.out.define(wave.mask_class(), MaskOps::enable_all(isa, wave))
            }
            Threads::Strict(StrictMode::WholeQuads) => {
                let saved = self.out.copy(wave.mask_class(), wave.exec());
                self.enable_quads();
                saved
            }
            Threads::Live | Threads::Active => {
                let opcode = wave.pick(op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64);
                self.out
                    .define(wave.mask_class(), NewInst::alu(isa, opcode, [self.live.into()]).clobbering(PhysReg::SCC))
            }
        }
    }

    fn enable_quads(&mut self) {
        let wave = self.out.func.target.wave;
        let quads = NewInst::alu(self.out.isa(), MaskOps::of(wave).whole_quads, [wave.exec().into()]);
        self.out.emit(quads.defining(wave.exec()).clobbering(PhysReg::SCC));
    }

    /// Runs `emit`, whose code clobbers SCC, and saves SCC around that code if it is live.
    fn keeping_scc<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let (isa, ops) = (self.out.isa(), MaskOps::of_width(2));
        let saved = self.is_scc_live.then(|| self.out.define(class::SREG_32_XM0_XEXEC, ops.scc_to_mask(isa)));
        let outcome = emit(self);
        if let Some(saved) = saved {
            self.out.emit(ops.test(isa, saved));
        }
        outcome
    }

    /// Emits the replacement for `id`, if it is one of the pseudo-instructions that this pass lowers.
    fn lower(&mut self, id: Inst) -> Option<()> {
        let inst = self.out.func.inst(id);
        let new = match (inst.opcode(), self.detour) {
            _ if kills::is_kill(inst) => {
                self.live = self.keeping_scc(|this| kills::lower(&mut this.out, id, this.live, this.has_helpers))?;
                return Some(());
            }
            (op::SI_PS_LIVE | op::SI_LIVE_MASK, _) => NewInst::copy(inst.result()?, self.live),
            (op::V_SET_INACTIVE_B32, Some((_, active))) => NewInst::recast(inst, op::V_CNDMASK_B32_e64)
                .with(Role::Src0, inst.get(Role::Src1)?)
                .with(Role::Src0Mods, inst.field(Role::Src1Mods))
                .with(Role::Src1, inst.get(Role::Src0)?)
                .with(Role::Src1Mods, inst.field(Role::Src0Mods))
                .with(Role::Src2, active),
            (op::V_SET_INACTIVE_B32, None) => NewInst::recast(inst, op::V_MOV_B32_e32),
            (opcode, _) if opcode.is_mode_copy() => NewInst::copy(inst.result()?, inst.operands().get(1)?.reg()?),
            _ => return None,
        };
        // `V_SET_INACTIVE` may have two scalar sources, which leave the constant bus no room for the mask.
        let new = match new.desc.index_of(Role::Src1).map(|index| new.operands[index]) {
            Some(source) if source.reg().is_none_or(|reg| self.out.func.bank(reg.reg) == Bank::Sgpr) => {
                let result = new.operands[0].reg()?;
                self.out.emit(NewInst::alu(self.out.isa(), op::V_MOV_B32_e32, [source]).defining(result));
                new.with(Role::Src1, Operand::from(result.as_use()))
            }
            _ => new,
        };
        self.out.emit(new);
        Some(())
    }
}

/// Whether it matters which threads are active when `inst` runs.
fn depends_on_exec(inst: InstRef) -> bool {
    match inst.opcode() {
        op::PHI | op::IMPLICIT_DEF | op::SI_END_CF => false,
        op::SI_IF_BREAK | op::INLINEASM => true,
        _ => {
            inst.is(EFFECTS | Flags::VALU)
                || inst.regs().any(|(_, reg)| reg.overlaps(PhysReg::EXEC) || inst.func.bank(reg.reg) == Bank::Vgpr)
        }
    }
}
