//! Data-parallel primitives: an ALU operation takes its first source from another thread of its row of 16.

use crate::interp::ThreadMask;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::Source;
use crate::interp::machine::wavefront::Wavefront;
use crate::ir::InstRef;
use crate::semantics::Word;
use crate::target::{Role, modifier};

const ROW: usize = 16;

pub(super) struct Dpp {
    /// For each thread of a row, the one that it reads, unless that lies outside the row.
    pattern: [Option<u8>; ROW],
    row_mask: i64,
    bank_mask: i64,
    /// Whether a thread whose source is inactive or outside the row reads zero. Otherwise it keeps its old value.
    zero_fills: bool,
    reads_inactive: bool,
    pub old: Source,
}

#[derive(PartialEq, Eq)]
enum Route {
    From(usize),
    Zero,
    Keep,
}

impl Dpp {
    /// `None` for a control that GFX11 lacks.
    pub fn decode(operands: &mut Operands, inst: InstRef) -> Option<Self> {
        if let Some(selectors) = inst.get(Role::Dpp8).and_then(|selectors| selectors.imm()) {
            return Some(Self {
                pattern: std::array::from_fn(|thread| {
                    Some(thread as u8 & 8 | (selectors >> (3 * (thread % 8))) as u8 & 7)
                }),
                row_mask: !0,
                bank_mask: !0,
                zero_fills: true,
                reads_inactive: inst.field(Role::FetchInactive) == modifier::DPP8_FETCHES_INACTIVE,
                old: Source::UNDEFINED,
            });
        }
        let control = inst.get(Role::DppCtrl)?.imm()?;
        let amount = control & 15;
        let source = |thread: i64| match control {
            0x000..=0x0ff => Some(thread & !3 | control >> (2 * (thread & 3)) & 3),
            0x101..=0x10f => Some(thread + amount),
            0x111..=0x11f => Some(thread - amount),
            0x121..=0x12f => Some((thread - amount) & 15),
            0x140 => Some(thread ^ 15),
            0x141 => Some(thread ^ 7),
            0x150..=0x15f => Some(amount),
            0x160..=0x16f => Some(thread ^ amount),
            _ => None,
        };
        source(0)?;
        let tied = (0..inst.operands().len()).find(|&index| inst.tied_def(index) == Some(0));
        let old = inst.desc().index_of(Role::Old).or(tied);
        Some(Self {
            pattern: std::array::from_fn(|thread| {
                source(thread as i64).filter(|other| (0..16).contains(other)).map(|other| other as u8)
            }),
            row_mask: inst.field(Role::RowMask),
            bank_mask: inst.field(Role::BankMask),
            zero_fills: inst.field(Role::BoundCtrl) != 0,
            reads_inactive: false,
            old: old.map_or(Some(Source::UNDEFINED), |index| operands.source_at(inst, index))?,
        })
    }

    /// The active threads that write a result. The others keep their old values.
    pub fn routed(&self, active: ThreadMask) -> ThreadMask {
        ThreadMask(active.ballot(|thread| (self.route(thread, active) != Route::Keep).into()).bits)
    }

    /// What `thread` gets for `source`.
    pub fn read(&self, wave: &Wavefront, source: Source, thread: usize, active: ThreadMask) -> Word {
        match self.route(thread, active) {
            Route::From(other) => wave.read(source, other),
            Route::Zero | Route::Keep => Word::ZERO,
        }
    }

    fn route(&self, thread: usize, active: ThreadMask) -> Route {
        let (row, within) = (thread / ROW, thread % ROW);
        let is_enabled = (self.row_mask >> row) & (self.bank_mask >> (within / 4)) & 1 != 0;
        match self.pattern[within].map(|other| row * ROW + usize::from(other)) {
            Some(other) if is_enabled && (active.has(other) || self.reads_inactive) => Route::From(other),
            _ if is_enabled && self.zero_fills => Route::Zero,
            _ => Route::Keep,
        }
    }
}
