//! ALU instructions, generic instructions, and those that cross threads.

use std::array;

use super::wave::{Flag, Lane, Lanes, Wave, flag_of, join, simplified, split};
use crate::interp::machine::ops::{Compute, CrossThread, CrossThreadKind, Expression, FlagForm, Step};
use crate::interp::machine::place::{PHYSICAL_LANES, Place, Source};
use crate::interp::symbolic::Attempt;
use crate::semantics::generic::Term;
use crate::semantics::{BitVector, Carries, Count, Input, Inputs, IntType, Rules, Workspace};
use crate::symbolic::{Bit, Guard, SymBits, SymWord, Varies, uninterpreted};

/// The three sources, the old value of the destination, and the incoming flag.
struct Operands([SymWord; 4], Flag);

impl Inputs<SymWord> for Operands {
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [SymWord]) -> Option<()> {
        let index = if let Input::Source(index) = input { index.into() } else { 3 };
        column.fill(self.0[index].field(offset, width));
        Some(())
    }

    fn read_flags(&self, column: &mut [SymWord]) -> Option<()> {
        column.fill(self.1.part(0));
        Some(())
    }
}

pub(super) struct Results {
    lanes: Lanes,
    flag: Flag,
    /// The wave computes them once, whichever threads are active.
    is_scalar: bool,
}

impl Wave<'_, '_> {
    fn apply(&self, compute: &Compute, operands: &Operands) -> (SymWord, Flag) {
        let (mut workspace, mut values) = (Workspace::<SymWord, 1>::new(), [SymWord::ZERO]);
        let evaluated = compute.alu.eval(
            operands,
            Rules { mode: self.mode, carries: Carries::Bounded },
            &mut workspace,
            &mut values,
        );
        evaluated.expect("a word can stand for whatever a register holds");
        (values[0], workspace.flags()[0].part(0))
    }

    pub(super) fn evaluate(&mut self, compute: &Compute) -> Attempt<Results> {
        if compute.has_dpp() {
            return Err("DPP has no symbolic meaning".into());
        }
        let (sources, result) =
            ([compute.sources[0], compute.sources[1], compute.sources[2], compute.old], compute.result);
        let reads_own_bit = |form| form == FlagForm::Mask || form == FlagForm::Spread && result.per_thread;
        let has_scalar_output = result.lanes > 0 && !result.per_thread
            || compute
                .flag_out
                .is_some_and(|(place, form)| !place.per_thread && matches!(form, FlagForm::Bit | FlagForm::Spread));
        let is_scalar = has_scalar_output
            && !sources.iter().any(|source| source.is_per_thread())
            && !compute.flag_in.is_some_and(|(source, form)| source.is_per_thread() || reads_own_bit(form));
        let context = if is_scalar { self.path } else { self.guard() };
        let flag_in = match compute.flag_in {
            None => Flag::ZERO,
            Some((source, form)) if reads_own_bit(form) => simplified(self.mask(source, context)?, context),
            Some((source, FlagForm::Spread)) => self.read(source, context)?.low(self.threads()).is_nonzero().part(0),
            Some((source, _)) => self.read(source, context)?.part(0),
        };
        let mut inputs = [Lanes::default(); 4];
        for (lanes, source) in inputs.iter_mut().zip(sources) {
            *lanes = self.read_lanes(source, context)?;
        }
        let words = inputs.each_ref().map(join);
        let (mut value, mut flag) = self.apply(compute, &Operands(words, flag_in));
        if let Some(placement) = compute.alu.placement {
            let rest =
                if placement.keeps_rest { SymWord::UNDEFINED.with_field(0, 32, words[3]) } else { SymWord::UNDEFINED };
            value = rest.with_field(placement.offset, placement.bits, value);
        }
        let part_of = |index: usize| inputs.iter().find_map(|lanes| lanes[index].own).map(|(part, _)| part);
        let parts: [_; 4] = array::from_fn(|index| part_of(index).filter(|_| index < result.lanes as usize));
        if parts == [None; 4] || !compute.alu.is_bitwise() || 16 * result.lanes != compute.alu.result_bits() {
            let lanes = split(self.execution.sweep(value, result.lanes, context));
            if compute.alu.ports.flag_out.is_some() || compute.alu.ports.writes_exec {
                flag = self.execution.sweeper.sweep_flag(flag, context.bit());
                // This makes it an atom, so that guards can see what the logic on it does.
                Guard::of(flag.bits[0]);
            }
            return Ok(Results { lanes, flag, is_scalar });
        }

        // The same operation on the thread's own bits gives its own bit of the result.
        let own_bits = |lanes: &Lanes| {
            join(&array::from_fn(|at| {
                parts[at].map_or(lanes[at], |part| self.own_bit(&lanes[at], part).splat().into())
            }))
        };
        Guard::of(flag_in.bits[0]);
        let (own, _) = self.apply(compute, &Operands(inputs.each_ref().map(own_bits), flag_in));
        let mut lanes = split(value);
        for (index, part) in parts.into_iter().enumerate().filter_map(|(index, part)| Some((index, part?))) {
            let own = own.part(16 * index);
            lanes[index] = match is_scalar {
                true => Lane::ballot(simplified(own, self.path), part),
                false => Lane::with_own_bit(lanes[index].value, part, simplified(own, Guard::ALWAYS)),
            };
        }
        if is_scalar && compute.alu.ports.flag_out.is_some() && 16 * result.lanes == self.threads() {
            flag = self.is_nonzero(simplified(self.own_bit_of(&lanes), self.path));
        }
        Ok(Results { lanes, flag, is_scalar })
    }

    pub(super) fn store(&mut self, compute: &Compute, Results { lanes, flag, is_scalar }: Results) {
        self.write_result(compute.result, &lanes, is_scalar);
        match compute.flag_out {
            None => {}
            Some((place, FlagForm::Dead)) => self.write_result(place, &Lanes::default(), true),
            Some((place, FlagForm::Mask)) => self.set_mask(place, flag & flag_of(self.active)),
            Some((place, FlagForm::Spread)) => self.write_result(place, &split(flag.splat()), is_scalar),
            Some((place, FlagForm::Bit)) => self.write_result(place, &split(flag.part(0)), is_scalar),
        }
        if compute.alu.ports.writes_exec {
            self.set_mask(self.exec_place(), flag & flag_of(self.active));
        }
    }

    pub(super) fn expression(&mut self, expression: &Expression) -> Attempt {
        let is_scalar =
            expression.is_scalar() && expression.inputs().all(|it| !it.is_mask && !it.source.is_per_thread());
        let (guard, term) = (self.guard(), |word| Term { word, is_poison: SymWord::ZERO });
        let (context, mut columns) = (if is_scalar { self.path } else { guard }, Vec::new());
        for step in &expression.steps {
            match step {
                Step::Read(input) if input.is_mask => {
                    columns.push(term(simplified(self.mask(input.source, context)?, context).part(0)));
                }
                Step::Read(input) => {
                    for (source, width) in input.columns() {
                        columns.push(term(self.read(source, context)?.low(width)));
                    }
                }
                Step::Constant(value) => {
                    columns.push(Term {
                        word: value.word().into(),
                        is_poison: SymWord::constant(value.is_poison().into()),
                    });
                }
                Step::Copy(from) => columns.extend_from_within(from.clone()),
                Step::Apply(application) => {
                    let arguments = Vec::from_iter(application.arguments.iter().map(|at| &columns[at.clone()]));
                    let (results, faults) =
                        self.execution.evaluate(&application.ordinary, self.mode, &arguments, context)?;
                    self.execution.require(guard, !faults, "AFTER may divide by zero");
                    let is_idle = !self.any(self.active);
                    self.execution.must_show(context & is_idle, !faults, "a wave without threads may divide by zero");
                    columns.extend(results);
                }
            }
        }
        for &(result, first) in &expression.results {
            for ((source, _), column) in result.columns().zip(&columns[first..]) {
                let (Source::Register(lanes), Source::Register(whole)) = (source, result.source) else { continue };
                let word = column.word.only_if(!column.is_poison.bits[0]);
                if result.is_mask {
                    let own = simplified(self.execution.sweeper.sweep_flag(word.part(0), context.bit()), Guard::ALWAYS);
                    let mask = self.mask_lanes(own & flag_of(self.active));
                    self.write_result(whole, &mask, true);
                } else if lanes.per_thread || lanes.first >= PHYSICAL_LANES {
                    let word = self.execution.sweep(word, lanes.lanes, context);
                    self.write_result(lanes, &split(word), is_scalar);
                } else {
                    return Err("a generic instruction writes a physical SGPR".into());
                }
            }
        }
        Ok(())
    }

    /// The condition that the thread's number is the low bits of `selector`, which must be a constant.
    fn is_thread(&mut self, selector: Source) -> Attempt<Guard> {
        let number =
            self.read(selector, self.path)?.low(self.threads().ilog2()).value().filter(|_| !selector.is_per_thread());
        let number = number.ok_or("a register says which thread is read or written")?;
        let bits = self.execution.launch.lane.iter().enumerate();
        Ok(bits.fold(Guard::ALWAYS, |all, (at, &bit)| all & if number >> at & 1 != 0 { bit } else { !bit }))
    }

    pub(super) fn cross_thread(&mut self, operation: &CrossThread) -> Attempt {
        let (&CrossThread { kind, result, sources: [a, b, c, _], .. }, guard) = (operation, self.guard());
        let lanes = |place: Place| place.each_lane().zip(0..);
        match kind {
            CrossThreadKind::Ballot => {
                let own = self.mask(a, guard)? & flag_of(self.active);
                self.write_result(result, &self.mask_lanes(own), true);
            }
            CrossThreadKind::ReadFirst if !a.is_per_thread() => {
                self.copy(lanes(result).map(|(to, at)| (to, a.slice(at, 1))))?
            }
            CrossThreadKind::ReadFirst => {
                let value = self.read_lanes(a, guard)?;
                for (to, lane) in result.each_lane().zip(value) {
                    let scope = if to.per_thread { guard } else { self.path };
                    self.in_first_thread(lane).into_iter().for_each(|(guard, lane)| self.set(to, guard & scope, lane));
                }
            }
            CrossThreadKind::Read => {
                let there = self.path & self.is_thread(b)?;
                let value = self.read_lanes(a, there)?;
                if !join(&value).is_uniform() {
                    return Err("reading another thread's value has no symbolic meaning".into());
                }
                self.write_result(result, &value, true);
            }
            CrossThreadKind::Write if !a.is_per_thread() && result.per_thread => {
                let (there, value) = (self.path & self.is_thread(b)?, self.read_lanes(a, self.path)?);
                for (to, at) in lanes(result).filter(|_| c != result.into()) {
                    self.cases(c.slice(at, 1), self.path)?
                        .into_iter()
                        .for_each(|(guard, lane)| self.set(to, guard, lane));
                }
                self.set_lanes(result, there, &value);
            }
            CrossThreadKind::CountBelow(first) if !operation.has_dpp() => {
                let number = SymWord::defined(&Vec::from_iter(self.execution.launch.lane.iter().map(|bit| bit.bit())));
                let is_below =
                    |at| SymWord::constant(at + u64::from(first)).is_less(number, IntType::unsigned(8)).bits[0];
                let earlier = self.read(a, guard)?.low(32) & SymWord::defined(&Vec::from_iter((0..32).map(is_below)));
                let count = SymWord::defined(&earlier.bits).count(Count::Ones);
                let sum = self.read(b, guard)?.wrapping_add(count).only_if(earlier.is_defined());
                self.write(result, &split(sum));
            }
            CrossThreadKind::Gather(routing) if !routing.reads_inactive && result.lanes <= 2 => {
                self.exchange("gather", routing.key(), result, [a, b])?
            }
            CrossThreadKind::Swizzle(pattern) if result.lanes <= 2 => {
                self.exchange("swizzle", pattern.into(), result, [a, Source::ZERO])?
            }
            _ => return Err("this cross-thread operation has no symbolic meaning".into()),
        }
        Ok(())
    }

    /// An operation whose dword depends only on which threads are active, and on what those have in `sources`.
    fn exchange(&mut self, name: &'static str, number: u64, result: Place, sources: [Source; 2]) -> Attempt {
        let (guard, mut arguments) = (self.guard(), vec![self.active.bit()]);
        for source in sources {
            let dword: SymBits<32> = self.read(source, guard)?.part(0);
            arguments.extend(dword.bits.into_iter().chain(dword.known));
        }
        let bits = uninterpreted(name, number, &arguments, 64, Varies::Always);
        let is_defined = arguments[33..65].iter().chain(&arguments[97..]).all(|&known| known == Bit::TRUE);
        let known = array::from_fn(|at| if is_defined { Bit::TRUE } else { bits[32 + at] });
        self.write(result, &split(SymBits::<32>::new(array::from_fn(|at| bits[at]), known).part(0)));
        Ok(())
    }
}
