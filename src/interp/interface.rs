//! What a function expects of whoever starts it.

use super::State;
use super::frame::STACK_POINTER;
use super::place::Place;
use super::program::Declarations;
use super::state::MAX_WORKGROUP_THREADS;
use crate::ir::{Convention, Function, PreloadedValue, Property};
use crate::llvm_ir::{self, Prototype, Type, TypeKind};
use crate::target::calls::{FIRST_CHAIN_VGPR, is_callee_saved};
use crate::target::{File, PhysReg};

/// An input that hardware or the runtime provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Special {
    DispatchPacket,
    Queue,
    KernelArguments,
    HiddenArguments,
    Zero,
    Workgroup(usize),
    Thread(usize),
}

/// The key in `argumentInfo`, and the attribute by which a callable function does without the input.
const SPECIALS: [(PreloadedValue, &str, Special); 12] = [
    (PreloadedValue::DispatchPtr, "amdgpu-no-dispatch-ptr", Special::DispatchPacket),
    (PreloadedValue::QueuePtr, "amdgpu-no-queue-ptr", Special::Queue),
    (PreloadedValue::KernargSegmentPtr, "amdgpu-no-kernarg-segment-ptr", Special::KernelArguments),
    (PreloadedValue::ImplicitArgPtr, "amdgpu-no-implicitarg-ptr", Special::HiddenArguments),
    (PreloadedValue::DispatchId, "amdgpu-no-dispatch-id", Special::Zero),
    (PreloadedValue::LdsKernelId, "amdgpu-no-lds-kernel-id", Special::Zero),
    (PreloadedValue::WorkgroupIdX, "amdgpu-no-workgroup-id-x", Special::Workgroup(0)),
    (PreloadedValue::WorkgroupIdY, "amdgpu-no-workgroup-id-y", Special::Workgroup(1)),
    (PreloadedValue::WorkgroupIdZ, "amdgpu-no-workgroup-id-z", Special::Workgroup(2)),
    (PreloadedValue::WorkItemIdX, "amdgpu-no-workitem-id-x", Special::Thread(0)),
    (PreloadedValue::WorkItemIdY, "amdgpu-no-workitem-id-y", Special::Thread(1)),
    (PreloadedValue::WorkItemIdZ, "amdgpu-no-workitem-id-z", Special::Thread(2)),
];

/// Far more than any runtime accepts. It keeps a number in the input from sizing an allocation.
const MAX_KERNARG_BYTES: u64 = 1 << 16;

#[derive(Clone, Debug)]
pub(crate) enum Location {
    /// At this offset among the kernel's arguments.
    Kernarg(u64),
    /// One dword in each. The parts that a call passes on the stack are missing.
    Registers(Vec<PhysReg>),
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub ty: Type,
    pub location: Location,
    /// For `signext` and `zeroext`, whether the caller extends the sign.
    pub extension: Option<bool>,
    /// How many bytes a pointer promises.
    dereferenceable: u64,
    /// What a pointer is a multiple of.
    pub align: u64,
    /// No other pointer leads to what this one does.
    pub is_noalias: bool,
    pub is_nonnull: bool,
    /// It is `inreg`, so it is the same in all threads even where the SGPRs have run out.
    pub is_uniform: bool,
    /// See [`llvm_ir::Parameter::range`].
    pub range: Option<[i128; 2]>,
    /// What `nofpclass` rules out, as a mask of `V_CMP_CLASS`.
    pub excluded_classes: u32,
}

impl Parameter {
    /// Whether `dereferenceable` promises the byte at `address` to `thread`.
    pub(super) fn promises(&self, state: &State, thread: usize, address: u64) -> bool {
        let dword = |reg| state.registers.iter().find(|setting| setting.reg == reg)?.value(thread);
        let pointer = || match self.location {
            Location::Kernarg(offset) => {
                let bytes = state.kernarg.get(offset as usize..)?.get(..8)?;
                bytes.iter().try_rfold(0, |high, &byte| Some(high << 8 | u64::from(byte?)))
            }
            Location::Registers(ref registers) => {
                registers.iter().try_rfold(0, |high, &reg| Some(high << 32 | dword(reg)?))
            }
        };
        self.dereferenceable > 0
            && self.ty.size == 8
            && pointer().is_some_and(|start| address.wrapping_sub(start) < self.dereferenceable)
    }
}

pub(crate) struct Interface {
    pub convention: Convention,
    /// `None` without IR.
    pub parameters: Option<Vec<Parameter>>,
    /// The size of a kernel's explicit arguments, where it is known.
    pub kernarg_bytes: Option<u64>,
    /// Without a system in the triple, the sizes of the launch come before them.
    pub(super) has_kernarg_header: bool,
    /// What the offset of the hidden arguments is a multiple of.
    pub(super) hidden_alignment: usize,
    /// The live-in registers that a launch does not set up, in dwords.
    pub inputs: Vec<PhysReg>,
    /// The least and the most threads in a workgroup.
    pub thread_limits: (u32, u32),
    pub required_threads: Option<[u32; 3]>,
    /// The most workgroups along each axis.
    pub max_grid: [u32; 3],
    /// A stage of the graphics pipeline, whose waves may start with any threads.
    pub is_graphics: bool,
    pub(super) specials: Vec<(Special, PhysReg, u32)>,
    /// The LDS that a kernel declares.
    pub lds_bytes: u64,
}

impl Interface {
    pub(super) fn new(func: &Function, facts: &Function, ir: &dyn Declarations, triple: Option<&str>) -> Self {
        let is_for = |system| triple.is_none_or(|triple| triple.contains(system));
        let convention = facts.convention();
        let is_wanted = |attribute| convention == Convention::Kernel || facts.attribute(attribute).is_none();
        let specials = SPECIALS.into_iter().filter(|&(_, attribute, _)| is_wanted(attribute));
        let specials = specials.filter_map(|(key, _, what)| facts.info.argument(key).map(|it| (what, it.reg, it.mask)));
        let mut interface = Self {
            convention,
            parameters: None,
            kernarg_bytes: facts.info.explicit_kernarg_size.map(u64::from),
            has_kernarg_header: !["amdhsa", "amdpal", "mesa3d"].into_iter().any(is_for),
            hidden_alignment: if is_for("amdhsa") { 8 } else { 4 },
            inputs: Vec::new(),
            thread_limits: thread_limits(facts).unwrap_or((1, MAX_WORKGROUP_THREADS)),
            required_threads: ir
                .required_threads(facts)
                .filter(|&threads| State { threads, ..State::new(1) }.check().is_ok()),
            max_grid: max_grid(facts).unwrap_or([u32::MAX; 3]),
            is_graphics: convention == Convention::Shader && !facts.has_convention("amdgpu_cs"),
            specials: specials.collect(),
            lds_bytes: facts.info.lds_size.unwrap_or(0).into(),
        };
        if let Some(prototype) = ir.prototype(facts) {
            interface.locate_parameters(&prototype, facts);
        }
        interface.kernarg_bytes = interface.kernarg_bytes.map(|bytes| bytes.min(MAX_KERNARG_BYTES));
        interface.inputs = live_ins(func).into_iter().filter(|&reg| !interface.sets_up(reg)).collect();
        interface
    }

    /// Whether hardware starts the function, with a stack of its own.
    pub fn is_entry(&self) -> bool {
        matches!(self.convention, Convention::Kernel | Convention::Shader)
    }

    /// Whether this is a kernel that says where it finds its arguments, if it reads any.
    pub fn takes_kernarg(&self) -> bool {
        self.convention == Convention::Kernel && !self.specials.is_empty()
    }

    /// Whether no code runs after the function's own.
    pub(super) fn ends_with_wave(&self) -> bool {
        self.convention == Convention::Kernel
    }

    /// Whether the function is told its threads' ids along `axis`.
    pub fn has_thread_id(&self, axis: usize) -> bool {
        self.specials.iter().any(|&(what, ..)| what == Special::Thread(axis))
    }

    pub fn has_workgroup_id(&self, axis: usize) -> bool {
        self.specials.iter().any(|&(what, ..)| what == Special::Workgroup(axis))
    }

    /// The size that the function demands of its workgroup, or else as near to one wave as it allows.
    pub fn usual_threads(&self, wave_threads: u32) -> [u32; 3] {
        let (least, most) = self.thread_limits;
        self.required_threads.unwrap_or([wave_threads.clamp(least, most), 1, 1])
    }

    /// Names an input that `state` leaves undefined.
    pub fn first_missing_input(&self, state: &State) -> Option<String> {
        if self.kernarg_bytes.is_some_and(|bytes| bytes > state.kernarg.len() as u64) {
            return Some(format!("the kernel's arguments from byte {} on", state.kernarg.len()));
        }
        let is_given =
            |reg: &PhysReg| is_callee_saved(*reg) || state.registers.iter().any(|setting| setting.reg.overlaps(*reg));
        self.inputs.iter().find(|reg| !is_given(reg)).map(|reg| format!("`{reg}`"))
    }

    fn sets_up(&self, reg: PhysReg) -> bool {
        let is_stack_pointer = Place::physical(reg) == STACK_POINTER && !self.is_entry();
        is_stack_pointer || reg.overlaps(PhysReg::EXEC) || self.is_special(reg)
    }

    fn is_special(&self, reg: PhysReg) -> bool {
        self.specials.iter().any(|(_, special, _)| special.overlaps(reg))
    }

    fn locate_parameters(&mut self, prototype: &Prototype, func: &Function) {
        let parameter = |declared: &llvm_ir::Parameter, ty: &Type, location| Parameter {
            ty: ty.clone(),
            location,
            dereferenceable: declared.dereferenceable,
            align: declared.align.filter(|_| declared.by_reference.is_none()).unwrap_or(1),
            is_noalias: declared.has("noalias") || declared.has("sret"),
            is_nonnull: declared.has("nonnull") || declared.dereferenceable > 0,
            is_uniform: declared.has("inreg"),
            range: declared.range,
            excluded_classes: declared.excluded_classes.split(' ').map(float_classes).fold(0, |all, more| all | more),
            extension: (declared.has("signext") || declared.has("zeroext")).then(|| declared.has("signext")),
        };
        if self.convention == Convention::Kernel {
            let layout = prototype.kernel_arguments();
            let located =
                layout.arguments.iter().map(|at| parameter(at.parameter, at.ty, Location::Kernarg(at.offset)));
            (self.parameters, self.kernarg_bytes) = (Some(located.collect()), Some(layout.size));
            return;
        }
        let first_sgpr = if self.convention == Convention::GraphicsCallable { 4 } else { 0 };
        let free = |file: File, numbers: std::ops::Range<u32>| {
            Vec::from_iter(numbers.map(|number| file.get(number)).filter(|&reg| !self.is_special(reg))).into_iter()
        };
        let (sgprs, vgprs) = match self.convention {
            Convention::Shader if func.is_chain_function() => (0..106, FIRST_CHAIN_VGPR..256),
            Convention::Shader => (0..106, 0..136),
            _ => (first_sgpr..30, 0..32),
        };
        let (mut sgprs, mut vgprs) = (free(File::SGPR, sgprs), free(File::VGPR, vgprs));
        let is_whole_wave = func.has_convention("amdgpu_gfx_whole_wave");
        let located = prototype.parameters.iter().enumerate().map(|(index, declared)| {
            // The first parameter of a whole-wave function is EXEC.
            let is_elsewhere = declared.has("byval") || is_whole_wave && index == 0;
            let count = if is_elsewhere { 0 } else { register_count(&declared.ty) };
            let next = || declared.has("inreg").then(|| sgprs.next()).flatten().or_else(|| vgprs.next());
            let registers = std::iter::from_fn(next).take(count as usize).collect();
            parameter(declared, &declared.ty, Location::Registers(registers))
        });
        self.parameters = Some(located.collect());
    }
}

/// Elements of 16 bits go in pairs, and narrower ones each take a register.
fn register_count(ty: &Type) -> u64 {
    match &ty.kind {
        TypeKind::Vector(count, element) if element.kind.bits() == Some(16) => count.div_ceil(2),
        TypeKind::Vector(count, element) | TypeKind::Array(count, element) => {
            count.saturating_mul(register_count(element))
        }
        TypeKind::Struct(fields) => fields.iter().take(64).map(|(_, field)| register_count(field).min(64)).sum(),
        _ => ty.kind.bits().unwrap_or(0).div_ceil(32),
    }
}

/// The bits of `V_CMP_CLASS`'s mask for a word of `nofpclass`.
fn float_classes(word: &str) -> u32 {
    const NAMES: [&str; 10] = ["snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf"];
    let is_named = |name: &str| word == "all" || name == word || name[1..] == *word;
    NAMES.into_iter().zip(0..).filter(|(name, _)| is_named(name)).map(|(_, bit)| 1 << bit).sum()
}

fn max_grid(func: &Function) -> Option<[u32; 3]> {
    let limits = func.attribute("amdgpu-max-num-workgroups")?.split(',').map(|limit| limit.trim().parse().ok());
    let limits: [u32; 3] = limits.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some(limits.map(|limit| if limit == 0 { u32::MAX } else { limit }))
}

fn thread_limits(func: &Function) -> Option<(u32, u32)> {
    let (least, most) = func.attribute("amdgpu-flat-work-group-size")?.split_once(',')?;
    let [least, most] = [least, most].map(|text| text.trim().parse::<u32>().ok());
    let most = most?.clamp(1, MAX_WORKGROUP_THREADS);
    Some((least?.clamp(1, most), most))
}

/// In order. MIR that does not track liveness is taken to want whatever it reads before it writes it.
fn live_ins(func: &Function) -> Vec<PhysReg> {
    let in_entry = func.layout.first().into_iter().flat_map(|&entry| &func.blocks[entry].live_ins);
    let mut listed: Vec<_> = in_entry.map(|live| live.reg).chain(func.live_ins.iter().map(|&(reg, _)| reg)).collect();
    if listed.is_empty() && func.property(Property::TracksLiveness) != Some(true) {
        let mut written = rustc_hash::FxHashSet::default();
        for inst in func.all_insts() {
            let reads = inst.reads().filter_map(|read| read.physical_reg()).flat_map(PhysReg::dwords);
            listed.extend(reads.filter(|reg| reg.place().is_some() && !written.contains(reg)));
            written.extend(inst.defs().filter_map(|def| def.physical_reg()).flat_map(PhysReg::dwords));
        }
    }
    let mut dwords: Vec<_> = listed.into_iter().flat_map(PhysReg::dwords).collect();
    dwords.retain(|&reg| Place::physical(reg).lanes != 0);
    dwords.sort();
    dwords.dedup();
    dwords
}
