//! Generates the input of a run: the launch, the arguments, and memory whose contents are generated on first access.

mod arguments;
mod launches;
mod pointers;
mod usage;
mod values;

use fastrand::Rng;

use arguments::{Arguments, Field, Purpose, edit_dword};
pub(super) use launches::LaunchSize;
pub(super) use pointers::Pointers;
use usage::Usage;
use values::{BOUNDARIES, Dictionary, MAIN_BOUNDARIES, boundary};
pub(super) use values::{Distribution, Number, Style, pick};

use crate::interp::{Address, Executable, Forcing, LaneUse, Outcome, PAGE_BYTES, Page, Recording, Region, Watcher};
use crate::interp::{RunSettings, Space, State, UnknownCall};
use crate::ir::Convention;
use crate::semantics::{Carries, Nondeterminism, low_bits};
use crate::target::Wave;

#[derive(Clone, Debug)]
pub(super) struct Input {
    pub state: State,
    /// How to generate the memory that `state` does not list. It is `None` for the user's own input, which has no other
    /// memory.
    pub memory: Option<Contents>,
    /// Whether pointer arguments without `noalias` may point into the same buffer.
    pub has_overlap: bool,
    /// Comparisons whose results are overridden. Hardware could not make such a run, so it adds to coverage but cannot
    /// refute AFTER.
    pub forcings: Vec<Forcing>,
    /// BEFORE is let read past its LDS variables. It promises nothing then, so this too only adds to coverage.
    pub overruns_lds: bool,
}

impl Input {
    /// Whether the run was bent to reach some block, so that a difference in it refutes nothing.
    pub fn is_forced(&self) -> bool {
        !self.forcings.is_empty() || self.overruns_lds
    }

    pub fn with_state(&self, state: State) -> Self {
        Self { state, forcings: self.forcings.clone(), ..*self }
    }

    pub fn waves(&self, wave: Wave) -> u64 {
        self.state.thread_count().div_ceil(wave.threads()).into()
    }
}

/// How to generate the memory that a state does not list.
#[derive(Clone, Copy, Debug)]
pub(super) struct Contents {
    /// The distribution for buffers that hold integers, such as indices or bounds. `data` is for all other memory.
    integers: Distribution,
    data: Distribution,
    /// Whether to use each buffer's inferred element type. Some inputs ignore it, in case we inferred it wrongly.
    is_typed: bool,
    pub seed: u64,
}

/// The choices from which [`Generator::generate`] makes an input.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    /// The distribution for integer arguments, which are often sizes. `floats` is for the other numeric arguments.
    pub integers: Distribution,
    pub floats: Distribution,
    pub memory: Distribution,
    pub pointers: Pointers,
    pub sweep: Option<Sweep>,
    /// `(n, trips)` sets the `n`th integer argument to `trips`, to make a loop run long. If there is no such argument,
    /// the buffers of integers get values of about that size instead.
    pub trip_count: Option<(usize, u32)>,
    /// The threads of each quad have the same arguments, except for floats.
    pub has_uniform_quads: bool,
}

impl Recipe {
    pub fn plain(integers: Style, data: Style) -> Self {
        let (integers, data) = (Distribution::pure(integers), Distribution::pure(data));
        Self {
            integers,
            floats: data,
            memory: data,
            pointers: Pointers::Apart,
            sweep: None,
            trip_count: None,
            has_uniform_quads: false,
        }
    }
}

/// One row of an orthogonal array, for pairwise testing. Over `size * size` rows, any two arguments take every pair of
/// `size` values.
#[derive(Clone, Copy)]
pub(super) struct Sweep {
    /// How many values each argument takes, which must be prime. The values are the boundaries of the argument's type,
    /// and then the neighbours of the function's constants.
    pub size: usize,
    pub row: usize,
    pub includes_integers: bool,
}

impl Sweep {
    fn value(self, number: Number, column: usize, row: usize, dictionary: &Dictionary) -> u64 {
        let index = (row + column * (row / self.size + row + 1)) % self.size;
        index
            .checked_sub(BOUNDARIES)
            .map_or_else(|| boundary(number, index), |index| dictionary.neighbour(number, index))
    }
}

/// Generates inputs that suit a function's arguments, and runs BEFORE or AFTER on them.
pub(super) struct Generator {
    arguments: Arguments,
    /// For each field, the element type of the buffer that it points to.
    buffers: Vec<Purpose>,
    dictionary: Dictionary,
    recording: Recording,
}

impl Generator {
    pub fn new(program: &dyn Executable, constants: Vec<u64>, rng: &mut Rng) -> Self {
        let mut generator = Self {
            arguments: Arguments::new(program.interface()),
            buffers: Vec::new(),
            dictionary: Dictionary::new(constants),
            recording: program.summary().recording,
        };
        if generator.arguments.fields.iter().any(|field| !field.is_declared) {
            generator.find_pointers(program, rng);
        }
        generator.find_uses(program, rng);
        generator
    }

    /// Finds the pointers among untyped arguments. Each dword gets a distinct value, so the high half of an address
    /// that the function accesses tells us which dword it came from.
    fn find_pointers(&mut self, program: &dyn Executable, rng: &mut Rng) {
        for style in [Style::Typical, Style::Small, Style::Bits, Style::Boundaries] {
            let made = self.generate(program, Recipe::plain(style, style), LaunchSize::Few, rng);
            let mut state = State { kernarg: Vec::new(), registers: Vec::new(), ..made.state };
            let dwords = Vec::from_iter((1..=self.arguments.dwords.len() as u32).map(|number| number << 8));
            let threads = vec![dwords; state.thread_count() as usize];
            self.arguments.store(&mut state, &threads);
            let outcome = self.run(program, &Input { state, ..made }, Run::limited(trial_steps(program)));
            for (start, _) in outcome.memory.pages().filter(|(start, _)| start.space == Space::Global) {
                if let Some(low) = (((start.offset >> 32) + 0x80) as usize >> 8).checked_sub(2) {
                    self.arguments.join_into_pointer(low);
                }
            }
        }
    }

    /// Infers the types of untyped arguments and of buffer elements, by watching a few short runs.
    fn find_uses(&mut self, program: &dyn Executable, rng: &mut Rng) {
        let mut usage = Usage::new(&self.arguments, program.interface());
        for (integers, data) in
            [(Style::Small, Style::Small), (Style::Typical, Style::Typical), (Style::Typical, Style::Small)]
        {
            for max_size in [64, Distribution::MAX_SIZE] {
                let mut recipe = Recipe::plain(integers, data);
                recipe.integers.max_size = max_size;
                let mut input = self.generate(program, recipe, LaunchSize::Few, rng);
                (input.state.workgroup, input.state.grid) = ([0; 3], None);
                usage.start_run();
                self.run(program, &input, Run::watched(trial_steps(program), &mut usage));
            }
        }
        self.buffers = (0..self.arguments.fields.len()).map(|field| usage.of_buffer(field)).collect();
        let purposes = Vec::from_iter(self.arguments.fields.iter().map(|field| {
            match field.dwords[0].filter(|_| field.bits == 32).and_then(|at| usage.of_dword(at)) {
                Some(LaneUse::Descriptor(word)) if field.limits.range.is_none() => Purpose::Descriptor(word),
                Some(LaneUse::Integer) if !field.is_declared => Purpose::Number(Number::Integer(32)),
                _ => field.purpose,
            }
        }));
        self.arguments.fields.iter_mut().zip(purposes).for_each(|(field, purpose)| field.purpose = purpose);
    }

    /// How many arguments could be trip counts.
    pub fn integer_count(&self) -> usize {
        self.arguments.fields.iter().filter(|field| is_integer(field)).count()
    }

    /// The values of [`Sweep::size`] to use, in order.
    pub fn sweep_sizes(&self) -> [usize; 3] {
        let all = BOUNDARIES + self.dictionary.neighbour_count().min(1000);
        let is_prime = |number: &usize| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor));
        [MAIN_BOUNDARIES, BOUNDARIES, (all..).find(is_prime).unwrap_or(all)]
    }

    /// How many numeric arguments are divergent, and how many are uniform.
    pub fn number_counts(&self) -> (usize, usize) {
        let numbers = self.arguments.fields.iter().filter(|field| matches!(field.purpose, Purpose::Number(_)));
        let per_thread = numbers.clone().filter(|field| self.arguments.is_per_thread(field)).count();
        (per_thread, numbers.count() - per_thread)
    }

    pub fn generate(&self, program: &dyn Executable, recipe: Recipe, launch_size: LaunchSize, rng: &mut Rng) -> Input {
        let (fields, seed) = (&self.arguments.fields, rng.u64(..));
        let mut state = launches::launch(program, launch_size, rng);
        let targets =
            pointers::targets(fields, recipe.pointers, program.interface().convention == Convention::Kernel, rng);
        let has_own = fields.iter().any(|field| self.arguments.is_per_thread(field));
        let count = if has_own { state.thread_count() } else { 1 };
        let long_field = recipe.trip_count.and_then(|(number, trips)| {
            Some(((0..fields.len()).filter(|&index| is_integer(&fields[index])).nth(number)?, trips))
        });
        let dwords_of = |thread: u32| {
            // The bits that no field covers are garbage.
            let mut dwords = Vec::from_iter(self.arguments.dwords.iter().map(|_| rng.u32(..)));
            let mut column = 0;
            for (index, field) in fields.iter().enumerate() {
                let is_own = self.arguments.is_per_thread(field);
                column += usize::from(matches!(field.purpose, Purpose::Number(_)));
                let value = match (field.purpose, long_field, recipe.sweep) {
                    _ if thread != 0 && !is_own => continue,
                    (Purpose::Pointer(_), ..) => targets[index].of_thread(thread),
                    (Purpose::Descriptor(word), ..) => {
                        let number = (index as u64).wrapping_sub(word.into());
                        let descriptor = match is_own {
                            true => pointers::descriptor_of_thread(number, seed, thread),
                            false => pointers::descriptor(number, seed),
                        };
                        descriptor[word as usize].into()
                    }
                    (_, Some((long, trips)), _) if long == index => (trips + thread % 2).into(),
                    (Purpose::Number(number), _, Some(sweep)) if sweep.includes_integers || !is_integer(field) => {
                        let row = if is_own { sweep.row * count as usize + thread as usize } else { sweep.row };
                        let guess =
                            Some(recipe.floats.guess).filter(|guess| number == Number::Unknown && guess.bits() == 32);
                        sweep.value(guess.unwrap_or(number), column - 1, row, &self.dictionary)
                    }
                    (Purpose::Number(number), ..) => self.draw_argument(number, recipe, rng),
                };
                field.write(&mut dwords, field.nearest_allowed(value & low_bits(field.bits)));
            }
            dwords
        };
        let mut threads = Vec::from_iter((0..count).map(dwords_of));
        if recipe.has_uniform_quads {
            let shared = fields.iter().filter(|field| !matches!(field.purpose, Purpose::Number(Number::Float(_))));
            for &at in shared.flat_map(|field| field.dwords.iter().flatten()) {
                (0..threads.len()).for_each(|thread| threads[thread][at] = threads[thread & !3][at]);
            }
        }
        self.arguments.store(&mut state, &threads);
        let integers = match recipe.trip_count {
            Some((_, trips)) if long_field.is_none() => {
                Distribution { max_size: 2 * trips, ..Distribution::pure(Style::Typical) }
            }
            _ if matches!(recipe.memory.style, Style::Typical | Style::Positive) => recipe.integers,
            // Unusual floats test nothing if unusual indices or bounds keep the loops from running or from ending.
            _ if self.has_integer_and_other_buffers() && rng.u8(..4) != 0 => recipe.integers,
            _ => recipe.memory,
        };
        let memory =
            Contents { integers, data: recipe.memory, is_typed: recipe.memory.is_pure || rng.u8(..4) != 0, seed };
        Input {
            state,
            memory: Some(memory),
            has_overlap: recipe.pointers == Pointers::Overlapping,
            forcings: Vec::new(),
            overruns_lds: false,
        }
    }

    fn has_integer_and_other_buffers(&self) -> bool {
        let holds_integers = |buffer: &Purpose| matches!(buffer, Purpose::Number(Number::Integer(_)));
        let pointers = self.arguments.fields.iter().zip(&self.buffers);
        let mut buffers = pointers.filter(|(field, _)| matches!(field.purpose, Purpose::Pointer(_))).map(|(_, it)| it);
        buffers.clone().any(holds_integers) && !buffers.all(holds_integers)
    }

    fn draw_argument(&self, number: Number, recipe: Recipe, rng: &mut Rng) -> u64 {
        let is_size = matches!(recipe.integers.style, Style::Typical | Style::Positive | Style::Small);
        match number {
            // An integer may well carry the bits of floats.
            Number::Integer(32) if !is_size && rng.bool() => {
                recipe.integers.draw(Number::Unknown, rng, &self.dictionary)
            }
            Number::Integer(_) => recipe.integers.draw(number, rng, &self.dictionary),
            _ => recipe.floats.draw(number, rng, &self.dictionary),
        }
    }

    pub fn draw(&self, distribution: Distribution, rng: &mut Rng) -> u32 {
        distribution.draw(Number::Unknown, rng, &self.dictionary) as u32
    }

    /// Gives the workgroup another place in the grid.
    pub fn move_workgroup(&self, program: &dyn Executable, state: &mut State, rng: &mut Rng) {
        launches::place_in_grid(program.interface(), state, rng);
    }

    /// Whether the function's attributes allow an input that has been edited.
    pub fn admits(&self, input: &Input) -> bool {
        input.memory.is_none() || self.arguments.admit(&input.state)
    }

    /// Calls `edit` on each dword of the arguments. Its second argument is false for part of a pointer or a descriptor.
    pub fn edit_arguments(&self, state: &mut State, edit: impl FnMut(&mut u32, bool)) {
        self.arguments.edit(state, edit);
    }

    /// Like [`Self::edit_arguments`], but goes on to the memory that `state` lists.
    pub fn edit(&self, state: &mut State, mut edit: impl FnMut(&mut u32, bool)) {
        self.arguments.edit(state, &mut edit);
        for bytes in state.memory.iter_mut().flat_map(|region| region.bytes.chunks_mut(4)) {
            edit_dword(bytes, |dword| edit(dword, true));
        }
    }

    /// The initial contents of unlisted memory. They depend only on `contents` and the address, so BEFORE and AFTER
    /// find the same memory in whatever order they touch it.
    fn dword_at(&self, contents: &Contents, address: Address) -> u32 {
        let (space, owner) = match address.space {
            Space::Global => (0, pointers::owner(address.offset)),
            Space::Local => (1, None),
            Space::Private(thread) => (2 + u64::from(thread), None),
        };
        let number = match owner.and_then(|field| self.buffers.get(field)) {
            Some(Purpose::Descriptor(_)) => {
                let number = 0x800 + address.offset / 16 % 0x400 + 7 * (address.offset >> 36);
                return pointers::descriptor(number, contents.seed)[address.offset as usize / 4 % 4];
            }
            Some(&Purpose::Number(number)) if contents.is_typed => number,
            _ => Number::Unknown,
        };
        let distribution = if matches!(number, Number::Integer(_)) { contents.integers } else { contents.data };
        let number = if number == Number::Unknown { distribution.guess } else { number };
        let within = if number.bits() == 64 { address.offset % 8 } else { 0 };
        let mixed = Rng::with_seed(contents.seed ^ (address.offset - within)).u64(..).wrapping_add(space << 32);
        (distribution.fill(number, &mut Rng::with_seed(mixed), &self.dictionary) >> (8 * within)) as u32
    }

    /// Calls `work` with the interpreter's settings for a run on `input`.
    pub fn with_settings<T>(&self, input: &Input, run: &Run, work: impl FnOnce(RunSettings) -> T) -> T {
        let unlisted = input.memory.as_ref().map(|contents| |address| self.dword_at(contents, address));
        work(RunSettings {
            step_limit: run.step_limit,
            unlisted_memory: unlisted.as_ref().map(|unlisted| unlisted as &dyn Fn(Address) -> u32),
            salt: Some(run.salt),
            carries: run.carries,
            nondeterminism: run.nondeterminism,
            keeps_helpers: run.keeps_helpers,
            recording: self.recording,
            forcings: &input.forcings,
            may_overrun_lds: input.overruns_lds,
            unknown_calls: run.unknown_calls,
        })
    }

    pub fn run<'m>(&self, program: &dyn Executable<'m>, input: &Input, mut run: Run<'_, 'm>) -> Outcome<'m> {
        let watcher = run.watcher.take();
        self.with_settings(input, &run, |settings| program.run(&input.state, settings, watcher))
    }

    /// Calls `work` with a function that gives the initial contents of any page.
    pub fn with_initial_memory<T>(
        &self,
        program: &dyn Executable,
        input: &Input,
        work: impl FnOnce(&dyn Fn(Address) -> Page) -> T,
    ) -> T {
        self.with_settings(input, &Run::limited(0), |settings| work(&*program.initial_memory(&input.state, settings)))
    }

    /// A copy of `input` whose state lists the initial value of each dword that was touched in `pages`, and no other
    /// memory. Those values can then be edited, or written to a witness file.
    pub fn with_touched_memory<'p>(
        &self,
        program: &dyn Executable,
        input: &Input,
        pages: impl Iterator<Item = (Address, &'p Page)>,
    ) -> Input {
        if input.memory.is_none() {
            return input.clone();
        }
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
        input.with_state(State { memory, ..input.state.clone() })
    }
}

fn is_integer(field: &Field) -> bool {
    matches!(field.purpose, Purpose::Number(Number::Integer(2..)))
}

/// A step limit that is enough to get once through the function and a few times round its loops.
fn trial_steps(program: &dyn Executable) -> u64 {
    (1 << 11) + 4 * program.summary().steps
}

/// How to run an input.
pub(super) struct Run<'o, 'm> {
    pub step_limit: u64,
    pub salt: u64,
    pub carries: Carries,
    pub nondeterminism: Nondeterminism,
    pub keeps_helpers: bool,
    pub unknown_calls: &'o [Vec<UnknownCall>],
    pub watcher: Option<&'o mut dyn Watcher<'m>>,
}

impl<'o, 'm> Run<'o, 'm> {
    pub fn limited(step_limit: u64) -> Self {
        let (carries, nondeterminism) = (Carries::Bounded, Nondeterminism::None);
        Self { step_limit, salt: 0, carries, nondeterminism, keeps_helpers: false, unknown_calls: &[], watcher: None }
    }

    /// A run that goes as `earlier` did.
    pub fn repeating(earlier: &'o Outcome) -> Self {
        Self { unknown_calls: &earlier.unknown_calls, ..Self::limited(earlier.steps) }
    }

    pub fn watched(step_limit: u64, watcher: &'o mut dyn Watcher<'m>) -> Self {
        Self { watcher: Some(watcher), ..Self::limited(step_limit) }
    }
}
