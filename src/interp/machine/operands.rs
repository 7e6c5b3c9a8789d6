//! Resolves MIR operands to the interpreter's lanes and to constants.

use rustc_hash::FxHashMap;

use super::calling::preloaded_registers;
use super::frame::{Frame, has_epilogue};
use super::generic_values::{GenericValues, Typed, is_mask, value_type};
use super::place::{Place, Source};
use super::subject::{Declarations, Subject};
use super::thread_values::ThreadValues;
use super::wave_modes::WaveModes;
use crate::interp::calling::implied_flags;
use crate::interp::globals::{Globals, PROGRAM_COUNTER};
use crate::interp::interface::Special;
use crate::interp::{Interface, LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::ir::{
    Block, Function, IdVec, InstFlags, InstRef, LowLevelType, Operand, Reg, RegFlags, RegOperand, SymbolKind, VReg,
};
use crate::llvm_ir::{IrFence, IrModule};
use crate::semantics::Word;
use crate::target::{Bank, Flags, PhysReg, Role};

/// The read-only registers, with their 64-bit values.
const CONSTANT_REGISTERS: [(PhysReg, u64); 4] = [
    (PhysReg::special("src_shared_base"), LOCAL_APERTURE << 32),
    (PhysReg::special("src_shared_limit"), LOCAL_APERTURE << 32 | 0xffff_ffff),
    (PhysReg::special("src_private_base"), PRIVATE_APERTURE << 32),
    (PhysReg::special("src_private_limit"), PRIVATE_APERTURE << 32 | 0xffff_ffff),
];
const NULL: PhysReg = PhysReg::special("sgpr_null256");

/// The widest register, and so the widest spill.
const MAX_LANES: u32 = 64;

/// The state that is needed to decode the operands of one function.
pub(super) struct Operands<'d> {
    pub func: &'d Function,
    pub subject: Subject<'d>,
    /// The version of the function that has its attributes.
    pub declaration: &'d Function,
    /// The fast-math flags that the function's attributes give every instruction.
    pub implied_flags: InstFlags,
    pub values: ThreadValues,
    /// `None` unless the function is GlobalISel's generic MIR.
    pub generic: Option<GenericValues>,
    /// The preloaded registers of a generic function, each with a hidden copy that keeps its value for the intrinsics.
    pub entry_copies: Vec<(PhysReg, Place)>,
    /// How far a kernel's hidden arguments lie from the start of its arguments.
    pub hidden_arguments_offset: u64,
    pub vregs: IdVec<VReg, Place>,
    pub locals: Place,
    pub modes: WaveModes,
    /// A hidden register with the mask of live threads, those that are neither helpers nor killed. It stands in for the
    /// one that si-wqm will add.
    pub live_mask: Place,
    pub frame: Frame,
    pub has_epilogue: bool,
    pub globals: &'d mut Globals,
    /// How many bytes lie between the address that the last `S_GETPC_B64` gave and this instruction.
    pub bytes_since_getpc: u32,
    /// The register that the last `S_GETPC_B64` wrote, unless a relocation has been added to it since.
    pub getpc_result: Option<Reg>,
    /// Between `S_SET_GPR_IDX_ON` and `S_SET_GPR_IDX_OFF`, the mask of the operands that are indexed.
    pub index_mode: Option<i64>,
    pub has_trap_handler: bool,
    /// The launch gives the program the descriptor of its stack, so each access to the stack must go through that.
    pub knows_scratch_descriptor: bool,
    /// The register that holds the old EXEC while all threads are switched on. LLVM makes it the mask operand of
    /// `V_SET_INACTIVE`, but leaves the placeholder's `undef` flag on it, so we ignore that flag.
    pub saved_exec: Option<Reg>,
    ir: &'d dyn Declarations,
    spill_slots: FxHashMap<(u32, bool), Place>,
    /// The blocks without successors.
    dead_ends: Vec<Block>,
}

impl<'d> Operands<'d> {
    pub fn new(
        subject: Subject<'d>,
        ir: &'d dyn Declarations,
        interface: &Interface,
        globals: &'d mut Globals,
        first_lane: u32,
    ) -> Self {
        let func = subject.func;
        let mut operands = Self {
            func,
            subject,
            declaration: subject.declaration(),
            implied_flags: implied_flags(subject.declaration(), func.target),
            values: ThreadValues::new(subject),
            generic: GenericValues::new(func),
            entry_copies: Vec::new(),
            hidden_arguments_offset: interface.hidden_arguments_offset(0),
            vregs: IdVec::default(),
            modes: WaveModes::new(func, subject.declaration()),
            live_mask: Place::NOWHERE,
            locals: Place { first: first_lane, lanes: 0, per_thread: true },
            frame: Frame::new(subject, interface),
            has_epilogue: has_epilogue(subject),
            globals,
            bytes_since_getpc: 0,
            getpc_result: None,
            index_mode: None,
            has_trap_handler: interface.has_trap_handler,
            knows_scratch_descriptor: interface.specials.contains(&Special::ScratchDescriptor),
            saved_exec: None,
            ir,
            spill_slots: FxHashMap::default(),
            dead_ends: func.layout.iter().copied().filter(|&block| func.successors(block).next().is_none()).collect(),
        };
        for (vreg, data) in func.vregs.iter() {
            let storage = operands.generic.as_ref().and_then(|generic| generic.storage(func, vreg));
            let place = match data.class.bank() {
                _ if let Some((lanes, per_thread)) = storage => operands.temporary(lanes, per_thread),
                // A `vreg_1` stores a whole mask in each thread, of which only that thread's own bit counts.
                Bank::Boolean => operands.temporary(operands.exec().lanes, true),
                Bank::Sgpr => operands.temporary(data.class.lanes(), operands.values.sgprs.contains(vreg)),
                _ => operands.temporary(data.class.lanes(), true),
            };
            operands.vregs.push(place);
        }
        if operands.modes.has_live_mask {
            operands.live_mask = operands.temporary(operands.exec().lanes, false);
        }
        for argument in preloaded_registers(func, subject.declaration()) {
            if operands.generic.is_some() && operands.on_entry(argument.reg) == Place::NOWHERE {
                let copy = operands.temporary(argument.reg.lanes(), argument.reg.is_vector());
                operands.entry_copies.push((argument.reg, copy));
            }
        }
        operands
    }

    /// The hidden copy of a preloaded register.
    pub fn on_entry(&self, reg: PhysReg) -> Place {
        self.entry_copies.iter().find(|(copied, _)| *copied == reg).map_or(Place::NOWHERE, |&(_, copy)| copy)
    }

    /// Register operand `index` of a generic instruction. A register without a type counts as an integer of its width.
    pub fn typed(&self, inst: InstRef, index: usize) -> Option<Typed> {
        let operand = inst.operands().get(index)?.reg()?;
        let source = if operand.is_def() { self.place(inst, operand).into() } else { self.read(inst, operand) };
        let ty = self.func.low_level_type(operand.reg).filter(|_| operand.sub.is_whole());
        let is_mask = ty.and(operand.virtual_reg()).is_some_and(|vreg| is_mask(self.func, vreg));
        Some(Typed {
            source,
            ty: value_type(ty.unwrap_or(LowLevelType::scalar(16 * self.func.lanes(operand))))?,
            is_mask,
        })
    }

    /// The fences in the function's IR.
    pub fn fences(&self) -> Vec<IrFence<'d>> {
        let definition = self.subject.definition();
        IrModule::of(definition).fences(definition).collect()
    }

    /// Whether `inst` is the last call or terminator of a block without successors. Hand-written MIR without IR often
    /// just stops, so it does not count.
    pub fn is_dead_end(&self, inst: InstRef) -> bool {
        let func = self.func;
        let is_last_call = |&block: &Block| {
            let last = func.block_insts(block).rfind(|inst| inst.is(Flags::CALL | Flags::TERMINATOR));
            last.is_some_and(|last| last.id == inst.id)
        };
        self.declaration.signature.is_some() && self.dead_ends.iter().any(is_last_call)
    }

    pub fn temporary(&mut self, lanes: u32, per_thread: bool) -> Place {
        // Round up, so that every register starts at an even lane and the halves of a dword stay together.
        let first = self.locals.first + self.locals.lanes;
        self.locals.lanes += lanes.next_multiple_of(2);
        Place { first, lanes, per_thread }
    }

    pub fn exec(&self) -> Place {
        Place::physical(self.func.target.wave.exec())
    }

    pub fn vcc(&self) -> Place {
        Place::physical(self.func.target.wave.vcc())
    }

    /// Where `inst` writes SCC. Before the copy fixer, SCC may have a value for each thread.
    pub fn scc_result(&self, inst: InstRef) -> Place {
        Place { per_thread: self.values.scc_writers.contains(inst.id), ..Place::physical(PhysReg::SCC) }
    }

    /// Where `inst` reads SCC.
    pub fn scc_source(&self, inst: InstRef) -> Source {
        let place = Place { per_thread: self.values.scc_readers.contains(inst.id), ..Place::physical(PhysReg::SCC) };
        implicit_source(inst, PhysReg::SCC, place)
    }

    pub fn vcc_source(&self, inst: InstRef) -> Source {
        implicit_source(inst, PhysReg::VCC, self.vcc())
    }

    /// The lanes that a register operand names, whatever its flags.
    pub fn place(&self, inst: InstRef, operand: RegOperand) -> Place {
        match operand.reg {
            Reg::Physical(PhysReg::SCC) => self.scc_result(inst),
            Reg::Physical(reg) if NULL.overlaps(reg) => Place::NOWHERE,
            // LLVM names `$vcc` in implicit operands even in wave32, where it means `$vcc_lo`.
            Reg::Physical(PhysReg::VCC) if operand.is(RegFlags::IMPLICIT) => self.vcc(),
            _ => place_of(&self.vregs, operand),
        }
    }

    pub fn place_at(&self, inst: InstRef, index: usize) -> Option<Place> {
        Some(self.place(inst, inst.operands().get(index)?.reg()?))
    }

    pub fn read(&self, inst: InstRef, operand: RegOperand) -> Source {
        match operand.reg {
            _ if operand.is_use() && operand.is(RegFlags::UNDEF) && Some(operand.reg) != self.saved_exec => {
                Source::UNDEFINED
            }
            Reg::Physical(PhysReg::SCC) => self.scc_source(inst),
            Reg::Physical(reg) if NULL.overlaps(reg) => Source::ZERO,
            Reg::Physical(reg) => constant_register(reg).unwrap_or_else(|| self.place(inst, operand).into()),
            Reg::Virtual(_) => self.place(inst, operand).into(),
        }
    }

    /// What `operand` reads. `None` if it is not a value, as a block is not, or if it is a symbol that we cannot
    /// resolve.
    pub fn source(&mut self, inst: InstRef, operand: Operand) -> Option<Source> {
        match operand {
            Operand::Reg(reg) => Some(self.read(inst, reg)),
            Operand::Imm(value) => Some(Source::Constant(Word::defined(value as u64))),
            Operand::Symbol(symbol) => match self.func.symbol(symbol).kind {
                SymbolKind::Stack { id, fixed } => Some(self.frame_address(id, fixed).into()),
                SymbolKind::Global { .. } => {
                    self.relocation(operand).map(|value| Source::Constant(Word::defined(value)))
                }
                SymbolKind::RegMask | SymbolKind::Other => None,
            },
            Operand::Block(_) | Operand::SubReg(_) => None,
        }
    }

    pub fn source_at(&mut self, inst: InstRef, index: usize) -> Option<Source> {
        self.source(inst, *inst.operands().get(index)?)
    }

    pub fn source_of(&mut self, inst: InstRef, role: Role) -> Option<Source> {
        self.source(inst, inst.get(role)?)
    }

    /// Zero where the opcode has no such operand.
    pub fn source_or_zero(&mut self, inst: InstRef, role: Role) -> Option<Source> {
        inst.get(role).map_or(Some(Source::ZERO), |operand| self.source(inst, operand))
    }

    /// The lanes of a spill slot. Until the frame is laid out, we treat a slot as one more register.
    pub fn spill_slot(&mut self, slot: Operand, per_thread: bool) -> Option<Place> {
        let Operand::Symbol(symbol) = slot else { return None };
        let SymbolKind::Stack { id, fixed } = self.func.symbol(symbol).kind else { return None };
        let place = self.spill_slots.get(&(id, fixed)).copied().unwrap_or_else(|| self.temporary(MAX_LANES, true));
        self.spill_slots.insert((id, fixed), place);
        Some(Place { per_thread, ..place })
    }

    /// A hidden register that is set to the stack object's address when the function is entered.
    fn frame_address(&mut self, id: u32, fixed: bool) -> Place {
        self.frame.address_of(id, fixed).unwrap_or_else(|| {
            let place = self.temporary(2, false);
            self.frame.keep_address(id, fixed, place);
            place
        })
    }

    /// The address of a global symbol operand, and the text of its target flags.
    pub fn symbol_address(&mut self, operand: Operand) -> Option<(u64, &'d str)> {
        let Operand::Symbol(symbol) = operand else { return None };
        let SymbolKind::Global { name, offset, target_flags } = self.func.symbol(symbol).kind else { return None };
        let (name, flags) = (self.func.text(name), self.func.text(target_flags));
        let address = self.globals.address(self.ir, name, flags.contains("gotprel"))?;
        Some((address.wrapping_add_signed(offset), flags))
    }

    /// What the linker would put in the literal, which is the instruction's second dword.
    fn relocation(&mut self, operand: Operand) -> Option<u64> {
        let (address, flags) = self.symbol_address(operand)?;
        let literal = PROGRAM_COUNTER + u64::from(self.bytes_since_getpc) + 4;
        let value = if flags.contains("rel") { address.wrapping_sub(literal) } else { address };
        Some(if flags.contains("32-hi") { value >> 32 } else { value })
    }
}

pub(super) fn place_of(vregs: &IdVec<VReg, Place>, operand: RegOperand) -> Place {
    match operand.reg {
        Reg::Virtual(vreg) => vregs[vreg].slice(operand.sub.offset(), operand.sub.lanes_of(vregs[vreg].lanes)),
        Reg::Physical(reg) => Place::physical(reg),
    }
}

fn implicit_source(inst: InstRef, reg: PhysReg, place: Place) -> Source {
    let is_undef = |(_, read): (_, RegOperand)| {
        read.overlaps(reg) && read.flags.contains(RegFlags::UNDEF | RegFlags::IMPLICIT) && read.is_use()
    };
    if inst.regs().any(is_undef) { Source::UNDEFINED } else { place.into() }
}

fn constant_register(reg: PhysReg) -> Option<Source> {
    let (whole, value) = CONSTANT_REGISTERS.into_iter().find(|(whole, _)| whole.contains(reg))?;
    let offset = reg.lane_range().start - whole.lane_range().start;
    Some(Source::Constant(Word::defined(value)).slice(offset as u32, reg.lanes()))
}
