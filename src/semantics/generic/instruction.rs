//! Intrinsics that are one machine instruction. This only routes their arguments, and the instruction's own meaning
//! does the rest.

use std::cell::Cell;

use smallvec::SmallVec;

use super::columns::Environment;
use super::element::{Element, ElementType, ValueType};
use crate::ir::InstFlags;
use crate::semantics::alu::{Alu, Rules, Workspace};
use crate::semantics::argument::Inputs;
use crate::semantics::batch::MAX_THREADS;
use crate::semantics::bit_vector::BitVector;
use crate::semantics::float::Value;
use crate::semantics::format::Format;
use crate::semantics::integer::Carries;
use crate::semantics::meaning::{Input, Layout, Meaning};
use crate::semantics::mode::Mode;
use crate::semantics::nondeterminism::Nondeterminism;
use crate::semantics::table::meaning_of_family;
use crate::semantics::types::Type;
use crate::semantics::word::Word;
use crate::target::Family;

pub(super) struct Instruction<'t> {
    family: Family,
    meaning: Meaning,
    arguments: &'t [ValueType],
    results: &'t [ValueType],
}

/// Where the sources and modifiers of the instruction are among the arguments of its intrinsic.
struct Routing {
    sources: [usize; 3],
    clamp: bool,
    /// The argument that the instruction reads as its condition.
    flag: Option<usize>,
}

impl<'t> Instruction<'t> {
    pub fn new(families: &[Family], arguments: &'t [ValueType], results: &'t [ValueType]) -> Option<Self> {
        let first = arguments.iter().find(|ty| ty.bits() > 1)?;
        let (family, meaning) = families.iter().find_map(|&family| {
            let meaning = meaning_of_family(family)?;
            let source = meaning.types.arguments[0];
            let is_bfloat = first.element == ElementType::Float(Format::BF16);
            let fits = match meaning.layout {
                Layout::Accumulated => first.bits() == 32,
                _ => {
                    first.bits() == source.bits() && !is_bfloat
                        || source.bits() < 32 && families.len() == 1 && first.bits() == 32
                }
            };
            fits.then_some((family, meaning))
        })?;
        let sources =
            meaning.inputs().filter_map(|input| if let Input::Source(index) = input { Some(index) } else { None });
        let has_sources = sources.max().is_some_and(|last| usize::from(last) < arguments.len());
        let has_modifiers = match family {
            Family::V_DIV_FMAS_F32 | Family::V_DIV_FMAS_F64 => arguments.len() == 4,
            Family::V_DOT4_I32_IU8 | Family::V_DOT8_I32_IU4 => matches!(arguments.len(), 4 | 6),
            _ => arguments.len() <= 4,
        };
        let has_results = results.len() == 1 + usize::from(writes_flag(family));
        let are_small = arguments.iter().chain(results).all(|ty| ty.bits() <= 64);
        (has_sources && has_modifiers && has_results && are_small).then_some(Self {
            family,
            meaning,
            arguments,
            results,
        })
    }

    /// Reads the immediate arguments. It may change the types in which the instruction reads its sources.
    fn route(&mut self, immediate: impl Fn(usize) -> u64) -> Routing {
        let is_set = |index| immediate(index) & 1 != 0;
        let plain = Routing { sources: [0, 1, 2], clamp: false, flag: None };
        match (self.family, self.arguments.len()) {
            (Family::V_DIV_SCALE_F32 | Family::V_DIV_SCALE_F64, _) => {
                Routing { sources: [usize::from(!is_set(2)), 1, 0], ..plain }
            }
            (Family::V_DIV_FMAS_F32 | Family::V_DIV_FMAS_F64, _) => Routing { flag: Some(3), ..plain },
            (Family::V_BITOP3_B16 | Family::V_BITOP3_B32, count) => {
                self.meaning = self.meaning.with_truth_table(immediate(count - 1) as u8);
                plain
            }
            // `sudot4` says before each factor whether it is signed. Both are in `sdot4`.
            (Family::V_DOT4_I32_IU8 | Family::V_DOT8_I32_IU4, count) => {
                for factor in (0..2).filter(|factor| count == 4 || is_set(2 * factor)) {
                    self.meaning.types.arguments[factor] = Type::Signed(32);
                }
                Routing {
                    sources: if count == 4 { plain.sources } else { [1, 3, 4] },
                    clamp: is_set(count - 1),
                    flag: None,
                }
            }
            (_, count) => Routing { clamp: count == 4 && is_set(3), ..plain },
        }
    }

    /// The columns of the results for the `packed` arguments. `constant` gives the value of an immediate one.
    pub fn formula<V: Value>(
        mut self,
        mode: Mode,
        packed: &[V],
        constant: impl Fn(V) -> Option<u64>,
    ) -> Option<Vec<V>> {
        let has_immediates = Cell::new(true);
        let routing = self.route(|index| {
            let value = constant(packed[index]);
            has_immediates.set(has_immediates.get() && value.is_some());
            value.unwrap_or(0)
        });
        let alu = Alu::plain(self.family, self.meaning, routing.clamp, routing.flag.is_some(), self.results.len() == 2);
        let (mut workspace, mut value) = (Workspace::<V, 1>::new(), [V::constant(0)]);
        alu.eval(&Packed { packed, routing }, Rules { mode, carries: Carries::Bounded }, &mut workspace, &mut value)?;
        let (count, bits) = (self.results[0].count, self.results[0].element.bits());
        let flag = self.results.get(1).map(|_| workspace.flags()[0].bit(0));
        has_immediates.get().then(|| (0..count).map(|index| value[0].field(index * bits, bits)).chain(flag).collect())
    }

    pub fn eval(
        mut self,
        flags: InstFlags,
        environment: &Environment,
        arguments: &[&[Element]],
        results: &mut [Element],
    ) {
        let (threads, Some(first)) = (environment.threads, environment.active_threads().next()) else { return };
        let routing = self.route(|index| arguments[index][first].word().bits);
        let alu = Alu::plain(self.family, self.meaning, routing.clamp, routing.flag.is_some(), self.results.len() == 2);
        let operands = Operands { types: self.arguments, arguments, threads, routing };
        let (mut workspace, mut values) = (Workspace::new(), [Word::ZERO; MAX_THREADS]);
        let (rules, values) = (environment.rules, &mut values[..threads]);
        match environment.nondeterminism {
            Nondeterminism::None => alu.eval(&operands, rules, &mut workspace, values),
            freedom => alu.with_flags(flags).eval_freely(&operands, rules, freedom, &mut false, &mut workspace, values),
        };
        let result = self.results[0];
        for thread in environment.active_threads() {
            let mut columns =
                self.arguments.iter().zip(arguments).flat_map(|(ty, it)| it.chunks(threads).take(ty.columns()));
            let is_poison = columns.any(|column| column[thread].is_poison());
            let bits = result.element.bits();
            let mut parts: SmallVec<[Word; 4]> =
                (0..result.count).map(|index| values[thread].field(index * bits, bits)).collect();
            parts.extend(self.results.get(1).map(|_| workspace.flags()[thread].bit(0)));
            for (column, part) in parts.into_iter().enumerate() {
                results[column * threads + thread] = if is_poison { Element::POISON } else { part.into() };
            }
        }
    }
}

fn writes_flag(family: Family) -> bool {
    matches!(family, Family::V_DIV_SCALE_F32 | Family::V_DIV_SCALE_F64 | Family::V_MAD_U64_U32 | Family::V_MAD_I64_I32)
}

/// One thread's arguments, each as a register would hold it.
struct Packed<'p, V> {
    packed: &'p [V],
    routing: Routing,
}

impl<V: BitVector> Inputs<V> for Packed<'_, V> {
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [V]) -> Option<()> {
        let Input::Source(index) = input else { return None };
        column.fill(self.packed[self.routing.sources[usize::from(index)]].field(offset, width));
        Some(())
    }

    fn read_flags(&self, column: &mut [V]) -> Option<()> {
        column.fill(self.packed[self.routing.flag?].bit(0));
        Some(())
    }
}

struct Operands<'o> {
    types: &'o [ValueType],
    arguments: &'o [&'o [Element]],
    threads: usize,
    routing: Routing,
}

impl Operands<'_> {
    /// An argument as a register would hold it.
    fn packed(&self, argument: usize, thread: usize) -> Word {
        let ty = self.types[argument];
        let element = |index: u32| self.arguments[argument][index as usize * self.threads + thread].word();
        (0..ty.count)
            .fold(Word::ZERO, |low, index| low.with_field(index * ty.element.bits(), ty.element.bits(), element(index)))
    }
}

impl Inputs<Word> for Operands<'_> {
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [Word]) -> Option<()> {
        let Input::Source(index) = input else { return None };
        for (thread, word) in column.iter_mut().enumerate() {
            *word = self.packed(self.routing.sources[usize::from(index)], thread).field(offset, width);
        }
        Some(())
    }

    fn read_flags(&self, column: &mut [Word]) -> Option<()> {
        for (thread, word) in column.iter_mut().enumerate() {
            *word = self.packed(self.routing.flag?, thread).bit(0);
        }
        Some(())
    }
}
