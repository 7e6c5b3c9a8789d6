//! Makes up whole inputs: the threads, the arguments, and memory that fills as it is touched.

use fastrand::Rng;

use super::values::{Dictionary, Flavour, Palette, pick};
use crate::interp::{Address, Location, Observer, Outcome, PAGE_BYTES, Page, Parameter, Program, Region, Setting};
use crate::interp::{Carries, Space, State, Surroundings, Word, low_bits};
use crate::syntax::llvm_ir::{TypeKind, address_space};
use crate::target::{PhysReg, Wave};

/// How far apart the threads' own pointers are.
const THREAD_STRIDE: u32 = 0x1000;

#[derive(Clone)]
pub(super) struct Input {
    pub state: State,
    /// With `seed`, this decides the memory that `state` does not list.
    pub memory: Palette,
    pub seed: u64,
}

impl Input {
    pub fn waves(&self, wave: Wave) -> u64 {
        self.state.thread_count().div_ceil(wave.threads()).into()
    }
}

/// What an input is made from.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub arguments: Palette,
    pub memory: Palette,
}

/// How many threads an input has. Few are cheap, and take few paths at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Crowd {
    Few,
    Wave,
    /// Some threads of a wave, and not the first.
    Scattered,
    Waves,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Kernarg(usize),
    Register(PhysReg),
}

/// What a dword of the arguments must look like.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Data,
    /// The high dword of a 64-bit integer, which is often a count or an index.
    HighDword,
    /// With its bits, and whether the caller extends its sign.
    Extended(u32, bool),
    PointerLow,
    PointerHigh,
    LocalPointer,
    PrivatePointer,
    BufferRecords,
    BufferFlags,
}

impl Purpose {
    fn is_data(self) -> bool {
        matches!(self, Self::Data | Self::HighDword)
    }
}

/// Knows a function's arguments, and runs any version of it on inputs made for them.
pub(super) struct Generator {
    dwords: Vec<(Home, Purpose)>,
    dictionary: Dictionary,
}

impl Generator {
    pub fn new(program: &Program, rng: &mut Rng) -> Self {
        let interface = &program.interface;
        let kernarg_bytes = interface.kernarg_bytes.filter(|_| interface.takes_kernarg()).unwrap_or(0);
        let homes = (0..kernarg_bytes as usize).step_by(4).map(Home::Kernarg);
        let homes = homes.chain(interface.inputs.iter().copied().map(Home::Register));
        let dwords = homes.map(|home| (home, Purpose::Data)).collect();
        let mut generator = Self { dwords, dictionary: Dictionary::new(program.func()) };
        match &interface.parameters {
            Some(parameters) if !parameters.is_empty() => {
                parameters.iter().for_each(|parameter| generator.declare(parameter))
            }
            _ => generator.find_pointers(program, rng),
        }
        generator
    }

    fn declare(&mut self, parameter: &Parameter) {
        use Purpose::*;
        let purposes: &[Purpose] = match (&parameter.ty.kind, parameter.extension) {
            (&TypeKind::Pointer(address_space::LDS), _) => &[LocalPointer],
            (&TypeKind::Pointer(address_space::SCRATCH), _) => &[PrivatePointer],
            (&TypeKind::Pointer(address_space::CONSTANT_32_BIT), _) => &[PointerLow],
            (&TypeKind::Pointer(_), _) if parameter.ty.size >= 16 => {
                &[PointerLow, PointerHigh, BufferRecords, BufferFlags]
            }
            (&TypeKind::Pointer(_), _) if parameter.ty.size == 8 => &[PointerLow, PointerHigh],
            (&TypeKind::Integer(bits @ 1..32), Some(is_signed)) => &[Extended(bits, is_signed)],
            (&TypeKind::Integer(64), _) => &[Data, HighDword],
            _ => &[],
        };
        for (index, &purpose) in purposes.iter().enumerate() {
            let at = match &parameter.location {
                Location::Kernarg(_) if matches!(purpose, Extended(..)) => None,
                Location::Kernarg(offset) => Some(*offset as usize / 4 + index),
                Location::Registers(registers) => self
                    .dwords
                    .iter()
                    .position(|&(home, _)| registers.get(index).is_some_and(|&reg| home == Home::Register(reg))),
            };
            at.and_then(|at| self.dwords.get_mut(at)).into_iter().for_each(|dword| dword.1 = purpose);
        }
    }

    /// Without types, give each dword a value of its own and see which turn up in addresses.
    fn find_pointers(&mut self, program: &Program, rng: &mut Rng) {
        const STEP_LIMIT: u64 = 1 << 12;
        for flavour in [Flavour::Halves, Flavour::Small, Flavour::Bits, Flavour::Edges] {
            let mut state = threads(program, Crowd::Few, rng);
            self.fill(&mut state, |index, _, _| (index as u32 + 1) << 8);
            let input = Input { state, memory: Palette { flavour, is_pure: false }, seed: rng.u64(..) };
            let outcome = self.run(program, &input, Run::limited(STEP_LIMIT + program.step_count() as u64));
            for (start, _) in outcome.memory.pages().filter(|(start, _)| start.space == Space::Global) {
                let high = ((start.offset >> 32) + 0x80) as usize >> 8;
                if let Some([low, high]) = high.checked_sub(2).and_then(|low| self.dwords.get_mut(low..high)) {
                    (low.1, high.1) = (Purpose::PointerLow, Purpose::PointerHigh);
                }
            }
        }
    }

    pub fn generate(&self, program: &Program, recipe: Recipe, crowd: Crowd, rng: &mut Rng) -> Input {
        let mut state = threads(program, crowd, rng);
        // Some buffers end at a multiple of 4 GiB, so that a lost carry shows.
        let low = if rng.u8(..4) == 0 { 0xffff_ffc0 } else { rng.u32(1..0x100) << 20 };
        // Pointers never overlap: the compiler may have been told so.
        self.fill(&mut state, |index, purpose, thread| match purpose {
            Purpose::HighDword if recipe.arguments.flavour == Flavour::Small || rng.u8(..3) == 0 => 0,
            Purpose::Data | Purpose::HighDword => recipe.arguments.draw(rng, &self.dictionary),
            Purpose::Extended(bits, is_signed) => {
                let value = Word::defined(recipe.arguments.draw(rng, &self.dictionary).into());
                (if is_signed { value.sign_extended(bits) } else { value.low(bits) }).bits as u32
            }
            Purpose::PointerLow => low.wrapping_add(thread * THREAD_STRIDE),
            Purpose::PointerHigh => (index as u32 % 0xfff + 1) << 4,
            Purpose::LocalPointer => ((index as u32 + 1) << 23) + thread * THREAD_STRIDE,
            Purpose::PrivatePointer => (index as u32 % 15 + 1) << 12,
            Purpose::BufferRecords => pick(rng, &[u32::MAX, 1 << 20, 64]),
            Purpose::BufferFlags => 0x3100_4fac,
        });
        Input { state, memory: recipe.memory, seed: rng.u64(..) }
    }

    /// Asks `value` about each dword, with its position and purpose, for each thread that has its own.
    fn fill(&self, state: &mut State, mut value: impl FnMut(usize, Purpose, u32) -> u32) {
        for (index, &(home, purpose)) in self.dwords.iter().enumerate() {
            match home {
                Home::Kernarg(_) => state.kernarg.extend(value(index, purpose, 0).to_le_bytes().map(Some)),
                Home::Register(reg) => {
                    let threads = if reg.is_vector() { state.thread_count() } else { 1 };
                    let mask = if reg == PhysReg::SCC { 1 } else { u64::MAX };
                    let values = (0..threads).map(|thread| u64::from(value(index, purpose, thread)) & mask).collect();
                    state.registers.push(Setting { reg, values });
                }
            }
        }
    }

    pub fn draw(&self, palette: Palette, rng: &mut Rng) -> u32 {
        palette.draw(rng, &self.dictionary)
    }

    /// Calls `edit` on each dword of the arguments and of the listed memory, saying whether it is plain data.
    pub fn edit(&self, state: &mut State, mut edit: impl FnMut(&mut u32, bool)) {
        fn edit_bytes(bytes: &mut [Option<u8>], edit: impl FnOnce(&mut u32)) {
            let mut dword = bytes.iter().rev().fold(0, |dword, byte| dword << 8 | u32::from(byte.unwrap_or(0)));
            edit(&mut dword);
            bytes.iter_mut().zip(dword.to_le_bytes()).for_each(|(byte, new)| *byte = Some(new));
        }
        for (bytes, &(_, purpose)) in state.kernarg.chunks_mut(4).zip(&self.dwords) {
            edit_bytes(bytes, |dword| edit(dword, purpose.is_data()));
        }
        let in_registers = self.dwords.iter().filter(|(home, _)| matches!(home, Home::Register(_)));
        let settings = state.registers.iter_mut().filter(|setting| !setting.reg.overlaps(PhysReg::EXEC));
        for (setting, &(_, purpose)) in settings.zip(in_registers).filter(|(setting, _)| setting.reg != PhysReg::SCC) {
            for value in &mut setting.values {
                let mut dword = *value as u32;
                edit(&mut dword, purpose.is_data());
                *value = dword.into();
            }
        }
        for bytes in state.memory.iter_mut().flat_map(|region| region.bytes.chunks_mut(4)) {
            edit_bytes(bytes, |dword| edit(dword, true));
        }
    }

    pub fn run<'m>(&self, program: &Program<'m>, input: &Input, run: Run<'_, 'm>) -> Outcome<'m> {
        let unlisted = |address| input.memory.at(input.seed, address, &self.dictionary);
        let surroundings = Surroundings {
            step_limit: run.step_limit,
            unlisted_memory: Some(&unlisted),
            salt: Some(run.salt),
            carries: run.carries,
        };
        program.run(&input.state, surroundings, run.observer)
    }

    /// Calls `work` with what says how any page starts out.
    pub fn with_initial_memory<T>(
        &self,
        program: &Program,
        input: &Input,
        work: impl FnOnce(&dyn Fn(Address) -> Page) -> T,
    ) -> T {
        let unlisted = |address| input.memory.at(input.seed, address, &self.dictionary);
        let surroundings = Surroundings { unlisted_memory: Some(&unlisted), ..Surroundings::strict(0) };
        work(&program.initial_memory(&input.state, surroundings))
    }

    /// The same input, listing just the dwords of memory that these pages say were touched.
    pub fn listing<'p>(
        &self,
        program: &Program,
        input: &Input,
        pages: impl Iterator<Item = (Address, &'p Page)>,
    ) -> Input {
        let mut touched: Vec<_> =
            pages.map(|(start, page)| (start, page.touched & page.inputs)).filter(|page| page.1 != 0).collect();
        touched.sort();
        let mut memory: Vec<Region> = Vec::new();
        self.with_initial_memory(program, input, |initial| {
            for same_page in touched.chunk_by(|one, other| one.0 == other.0) {
                let (start, mask) = (same_page[0].0, same_page.iter().fold(0, |all, page| all | page.1));
                let page = initial(start);
                for index in
                    (0..PAGE_BYTES).filter(|index| mask >> (index & !3) & 0xf != 0 && page.inputs >> index & 1 != 0)
                {
                    let (at, byte) = (start.plus(index), Some(page.byte(index as usize).bits as u8));
                    match memory.last_mut() {
                        Some(region) if region.last().plus(1) == at => region.bytes.push(byte),
                        _ => memory.push(Region { start: at, bytes: vec![byte] }),
                    }
                }
            }
        });
        Input { state: State { memory, ..input.state.clone() }, ..*input }
    }
}

/// How to run an input.
pub(super) struct Run<'o, 'm> {
    pub step_limit: u64,
    pub salt: u64,
    pub carries: Carries,
    pub observer: Option<&'o mut dyn Observer<'m>>,
}

impl<'o, 'm> Run<'o, 'm> {
    pub fn limited(step_limit: u64) -> Self {
        Self { step_limit, salt: 0, carries: Carries::Bounded, observer: None }
    }

    pub fn watched(step_limit: u64, observer: &'o mut dyn Observer<'m>) -> Self {
        Self { observer: Some(observer), ..Self::limited(step_limit) }
    }
}

/// A state with threads and nothing else. Hardware starts a kernel's waves full, but a call may have any EXEC.
fn threads(program: &Program, crowd: Crowd, rng: &mut Rng) -> State {
    let (interface, wave) = (&program.interface, program.func().target.wave);
    let size = wave.threads();
    let (least, most) = if interface.is_entry() { interface.thread_limits } else { (1, size) };
    let count = match crowd {
        Crowd::Few => rng.u32(2..=4),
        Crowd::Scattered if interface.is_entry() => rng.u32(1..size),
        Crowd::Wave | Crowd::Scattered => size,
        Crowd::Waves => rng.u32(size + 1..=2 * size),
    };
    let count = count.clamp(least, most);
    let is_flat = count % 4 != 0 || rng.u8(..4) != 0 || !interface.has_thread_ids_beyond_x();
    let shape = if is_flat { [count, 1, 1] } else { [count / 4, 2, 2] };
    let mut state = State {
        threads: interface.required_threads.filter(|_| interface.is_entry()).unwrap_or(shape),
        ..State::new(1)
    };
    if rng.bool() {
        state.workgroup = [rng.u32(..8), rng.u32(..3), rng.u32(..2)];
    }
    if crowd == Crowd::Scattered && !interface.is_entry() {
        let exec = (rng.u64(..) & rng.u64(..) & low_bits(size) | 1 << rng.u32(1..size)) & !1;
        state.registers.push(Setting { reg: wave.exec(), values: vec![exec] });
    }
    state
}
