//! Walks the function, and gives each register its terms.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::alu;
use super::builder::{Builder, Dwords, dword_of};
use super::term::{Field, Node, Term, Terms};
use crate::analysis::{Cfg, DefUse, DivergentFlow, LaneTransfer};
use crate::ir::{Convention, Function, IdVec, InstRef, PreloadedValue, RegOperand, VReg};
use crate::target::{Flags, LaneMask, Role, op};

impl Terms {
    pub fn new(func: &Function, def_use: &DefUse, flow: &DivergentFlow) -> Self {
        let mut terms = Self {
            terms: IdVec::default(),
            dwords: IdVec::filled(func.vregs.len(), Dwords::new()),
            phi_inputs: FxHashMap::default(),
            operands: FxHashMap::default(),
        };
        let mut constants = FxHashMap::default();
        let cfg = Cfg::new(func);
        let insts = cfg.order.iter().flat_map(|&block| func.block_insts(block)).filter(|inst| !inst.is_debug());
        let id_copies = work_item_id_copies(func, &cfg);
        for inst in insts.clone() {
            let mut builder = Builder { terms: &mut terms, constants: &mut constants, def_use, flow, inst };
            builder.define_results(id_copies.iter().any(|copy| copy.id == inst.id));
        }
        for inst in insts.filter(|inst| inst.is_phi()) {
            Builder { terms: &mut terms, constants: &mut constants, def_use, flow, inst }.connect_phi();
        }
        terms
    }
}

/// The copies that read a kernel's work-item ids before anything can have replaced them.
fn work_item_id_copies<'f>(func: &'f Function, cfg: &Cfg) -> SmallVec<[InstRef<'f>; 1]> {
    let entry = cfg.order.first().filter(|&&entry| cfg.predecessors[entry].is_empty());
    let ids = func
        .info
        .argument(PreloadedValue::WorkItemIdX)
        .map(|ids| ids.reg)
        .filter(|_| func.convention() == Convention::Kernel);
    let Some((&entry, ids)) = entry.zip(ids) else { return SmallVec::new() };
    let copies_ids = |inst: &InstRef| {
        inst.opcode() == op::COPY
            && inst.reads().next().is_some_and(|source| source.physical_reg() == Some(ids))
            && inst.result().is_some_and(|result| func.lanes(result) == 2)
    };
    let intact = func.block_insts(entry).take_while(|inst| !inst.writes_phys(ids) && !inst.is(Flags::CALL));
    intact.filter(copies_ids).take(4).collect()
}

impl Builder<'_> {
    fn define_results(&mut self, copies_ids: bool) {
        let (inst, func) = (self.inst, self.inst.func);
        let mut understood = match LaneTransfer::of(inst) {
            _ if copies_ids => Some(smallvec![self.add(Node::WorkItemIds)]),
            Some(transfer) => self.transfer(transfer),
            None => alu::result_terms(self),
        };
        if understood.is_none() {
            self.record_operands();
        }
        for def in inst.defs() {
            let dwords = understood.take();
            let Some(vreg) = def.virtual_reg().filter(|&vreg| def.sub.is_whole() && self.is_tracked(vreg)) else {
                continue;
            };
            let count = func.class(vreg).lanes().div_ceil(2);
            let dwords = dwords.filter(|dwords| dwords.len() == count as usize);
            let dwords = dwords.unwrap_or_else(|| (0..count).map(|dword| self.unknown(vreg, dword)).collect());
            for (dword, &term) in (0..).zip(&dwords) {
                self.hold(term, dword_of(func, vreg, dword));
            }
            self.terms.dwords[vreg] = dwords;
        }
    }

    fn is_tracked(&self, vreg: VReg) -> bool {
        let class = self.inst.func.class(vreg);
        self.def_use.only_def(vreg).is_some() && (class.is_vgpr() || class.is_sgpr() && class.lanes() > 1)
    }

    /// A result that is no expression, though a narrow load still says how it was extended.
    fn unknown(&mut self, vreg: VReg, dword: u32) -> Term {
        let term = self.add(if self.inst.is_phi() { Node::Phi } else { Node::Opaque });
        self.hold(term, dword_of(self.inst.func, vreg, dword));
        let Some(load) = self.inst.desc().access().filter(|load| load.bytes < 4) else { return term };
        let loaded = Field { offset: 16 * load.lane.unwrap_or(0), bits: 8 * load.bytes, signed: load.is_signed };
        let value = self.field(term, loaded);
        match load.lane.filter(|_| self.inst.func.class(vreg).lanes() > 1) {
            None => value,
            Some(0) => {
                let kept = self.high_half(term);
                self.pack(value, kept)
            }
            Some(_) => self.pack(term, value),
        }
    }

    fn record_operands(&mut self) {
        let roles: &[Role] = match self.inst.is(Flags::VALU) {
            true => &[Role::Src0, Role::Src1, Role::Src2],
            false => &[Role::Vaddr, Role::Saddr, Role::Sbase, Role::Soffset, Role::Addr],
        };
        for &role in roles {
            let Some(operand) = self.inst.get(role) else { continue };
            let is_wide = operand.reg().is_some_and(|reg| self.inst.func.lanes(reg) > 2);
            let high = if is_wide { self.read(operand, 1) } else { Some(self.constant(0)) };
            if let Some((low, high)) = self.read(operand, 0).zip(high) {
                self.terms.operands.insert((self.inst.id, role), [low, high]);
            }
        }
    }

    fn connect_phi(&mut self) {
        let (inst, func) = (self.inst, self.inst.func);
        let Some(result) = inst.result().and_then(RegOperand::virtual_reg) else { return };
        for (dword, phi) in (0..).zip(Dwords::from(self.terms.of(result))) {
            if self.terms[phi] == Node::Phi && self.terms.maker(phi) == inst.id {
                let is_half = func.class(result).lanes() == 1;
                let input = |(_, input, _)| if is_half { self.half(input, 0) } else { self.read(input.into(), dword) };
                let inputs: Option<Vec<_>> = inst.incoming().map(input).collect();
                self.terms.phi_inputs.extend(inputs.map(|inputs| (phi, inputs)));
            }
        }
    }

    fn transfer(&mut self, transfer: LaneTransfer) -> Option<Dwords> {
        if self.inst.is_phi() && self.inst.incoming().nth(1).is_some() {
            return None;
        }
        let lanes = self.inst.func.lanes(transfer.result);
        let mut sources: SmallVec<[_; 8]> = smallvec![None; lanes as usize];
        for step in transfer.moves() {
            let first = step.from.checked_sub(step.source.sub.offset()).filter(|_| !step.converts)?;
            for lane in step.filled.iter() {
                *sources.get_mut(lane as usize)? = Some((step.source.as_use(), first + lane - step.to));
            }
        }
        let half = |builder: &mut Self, lane: u32| match sources[lane as usize] {
            Some((source, lane)) => builder.half(source, lane),
            None if transfer.zeroed().overlaps(LaneMask::lane(lane)) => Some(builder.constant(0)),
            None => Some(builder.add(Node::Undefined)),
        };
        let dword = |lane: u32| match sources[lane as usize..] {
            [_] => half(self, lane),
            [Some((source, first)), next, ..] if next == Some((source, first + 1)) => self.lane_pair(source, first),
            _ => {
                let (low, high) = (half(self, lane)?, half(self, lane + 1)?);
                Some(self.pack(low, high))
            }
        };
        (0..lanes).step_by(2).map(dword).collect()
    }
}
