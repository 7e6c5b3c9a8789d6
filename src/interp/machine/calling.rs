//! Works out a machine function's [`Interface`] from its calling convention, its function info and its IR.

use super::frame::STACK_POINTER;
use super::place::Place;
use super::subject::Declarations;
use crate::interp::interface::Special;
use crate::interp::state::MAX_WORKGROUP_THREADS;
use crate::interp::{Interface, Location, Parameter, State};
use crate::ir::{Convention, Function, PreloadedValue, Property};
use crate::llvm_ir::{self, Prototype, Type, TypeKind};
use crate::target::calls::FIRST_CHAIN_VGPR;
use crate::target::{File, PhysReg};

/// For each preloaded input: its key in `argumentInfo`, the attribute that says a function does not need it, and its
/// meaning.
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

/// This is far more than any runtime accepts. It stops a huge size in the input file from causing a huge allocation.
const MAX_KERNARG_BYTES: u64 = 1 << 16;

impl Interface {
    pub(super) fn of_machine_function(
        func: &Function,
        declaration: &Function,
        ir: &dyn Declarations,
        triple: Option<&str>,
    ) -> Self {
        let is_for = |system| triple.is_none_or(|triple| triple.contains(system));
        let convention = declaration.convention();
        let is_wanted = |attribute| convention == Convention::Kernel || declaration.attribute(attribute).is_none();
        let specials = SPECIALS.into_iter().filter(|&(_, attribute, _)| is_wanted(attribute));
        let specials =
            specials.filter_map(|(key, _, what)| declaration.info.argument(key).map(|it| (what, it.reg, it.mask)));
        let mut interface = Self {
            isa: func.isa(),
            convention,
            wave: func.target.wave,
            parameters: None,
            kernarg_bytes: declaration.info.explicit_kernarg_size.map(u64::from),
            has_kernarg_header: !["amdhsa", "amdpal", "mesa3d"].into_iter().any(is_for),
            hidden_alignment: if is_for("amdhsa") { 8 } else { 4 },
            inputs: Vec::new(),
            thread_limits: thread_limits(declaration).unwrap_or((1, MAX_WORKGROUP_THREADS)),
            required_threads: ir
                .required_threads(declaration)
                .filter(|&threads| State { threads, ..State::new(1) }.check().is_ok()),
            max_grid: max_grid(declaration).unwrap_or([u32::MAX; 3]),
            is_graphics: convention == Convention::Shader && !declaration.has_convention("amdgpu_cs"),
            specials: specials.clone().map(|(what, ..)| what).collect(),
            special_registers: specials.collect(),
            lds_bytes: declaration.info.lds_size.unwrap_or(0).into(),
        };
        if let Some(prototype) = ir.prototype(declaration) {
            interface.locate_parameters(&prototype, declaration);
        }
        interface.kernarg_bytes = interface.kernarg_bytes.map(|bytes| bytes.min(MAX_KERNARG_BYTES));
        interface.inputs = live_ins(func).into_iter().filter(|&reg| !interface.sets_up(reg)).collect();
        interface
    }

    fn sets_up(&self, reg: PhysReg) -> bool {
        let is_stack_pointer = Place::physical(reg) == STACK_POINTER && !self.is_entry();
        is_stack_pointer || reg.overlaps(PhysReg::EXEC) || self.is_special(reg)
    }

    fn is_special(&self, reg: PhysReg) -> bool {
        self.special_registers.iter().any(|(_, special, _)| special.overlaps(reg))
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
        let limits = self.isa.limits;
        let (sgprs, vgprs) = match self.convention {
            Convention::Shader if func.is_chain_function() => (0..limits.sgprs, FIRST_CHAIN_VGPR..limits.vgprs),
            Convention::Shader => (0..limits.sgprs, 0..136),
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

/// How many registers pass a value of this type. A vector's 16-bit elements go in pairs, and narrower ones take a
/// register each.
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

/// The live-in dwords, sorted. If the MIR lists none and does not track liveness, they are the registers that it reads
/// before writing them.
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
