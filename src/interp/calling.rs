//! The calling conventions of kernels, functions and shaders, and the [`Interface`] that follows from them.

use std::ops::Range;
use std::vec;

use super::interface::{Interface, Location, Parameter, Special};
use super::state::{MAX_WORKGROUP_THREADS, State};
use crate::ir::{Convention, InstFlags, PreloadedValue};
use crate::llvm_ir::{self, Prototype, Type, TypeKind};
use crate::target::calls::FIRST_CHAIN_VGPR;
use crate::target::{Features, File, Isa, PhysReg, Target};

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
pub(super) const MAX_KERNARG_BYTES: u64 = 1 << 16;

/// What the IR says of a function besides its types.
pub(super) trait Declared {
    fn convention(&self) -> Convention;

    /// Whether it has the calling convention `name`, such as `amdgpu_ps`.
    fn has_convention(&self, name: &str) -> bool;

    /// The value of the attribute `"key"="value"`.
    fn attribute(&self, key: &str) -> Option<&str>;
}

/// The fast-math flags that `target` and the attributes of `func` give each of its float operations.
pub(super) fn implied_flags(func: &dyn Declared, target: Target) -> InstFlags {
    let attributes = [
        ("no-nans-fp-math", InstFlags::NNAN),
        ("no-infs-fp-math", InstFlags::NINF),
        ("no-signed-zeros-fp-math", InstFlags::NSZ),
        ("approx-func-fp-math", InstFlags::AFN),
        (
            "unsafe-fp-math",
            InstFlags::REASSOC | InstFlags::CONTRACT | InstFlags::ARCP | InstFlags::NSZ | InstFlags::AFN,
        ),
    ];
    let stated = attributes.into_iter().filter(|(key, _)| func.attribute(key) == Some("true"));
    stated.map(|(_, flags)| flags).chain(target.contracts_floats.then_some(InstFlags::CONTRACT)).collect()
}

/// The preloaded inputs that no attribute of `func` declines.
pub(super) fn wanted_specials(func: &dyn Declared) -> impl Iterator<Item = (PreloadedValue, Special)> {
    let is_wanted = |attribute| func.convention() == Convention::Kernel || func.attribute(attribute).is_none();
    SPECIALS.into_iter().filter(move |&(_, attribute, _)| is_wanted(attribute)).map(|(key, _, what)| (key, what))
}

/// Whether `func` may ask for the id of its workgroup along `axis`. LLVM gives a kernel the first, whatever its
/// attributes say.
pub(super) fn wants_workgroup_id(func: &dyn Declared, axis: usize) -> bool {
    axis == 0 && func.convention() == Convention::Kernel
        || SPECIALS
            .iter()
            .any(|&(_, attribute, what)| what == Special::Workgroup(axis) && func.attribute(attribute).is_none())
}

/// Hands out the registers that pass arguments, in order.
#[derive(Clone)]
pub(super) struct ArgumentRegisters {
    sgprs: vec::IntoIter<PhysReg>,
    vgprs: vec::IntoIter<PhysReg>,
}

impl ArgumentRegisters {
    pub fn new(func: &dyn Declared, isa: &Isa, is_reserved: impl Fn(PhysReg) -> bool) -> Self {
        let is_chain = func.has_convention("amdgpu_cs_chain") || func.has_convention("amdgpu_cs_chain_preserve");
        let (sgprs, vgprs) = match func.convention() {
            Convention::Shader if is_chain => (0..isa.limits.sgprs, FIRST_CHAIN_VGPR..isa.limits.vgprs),
            Convention::Shader => (0..isa.limits.sgprs, 0..136),
            Convention::GraphicsCallable => (4..30, 0..32),
            // `$vgpr31` is kept for the thread's ids, even if the function does not read them.
            Convention::Callable | Convention::Kernel => (0..30, 0..31),
        };
        let free = |file: File, numbers: Range<u32>| {
            Vec::from_iter(numbers.map(|number| file.get(number)).filter(|&reg| !is_reserved(reg))).into_iter()
        };
        Self { sgprs: free(File::SGPR, sgprs), vgprs: free(File::VGPR, vgprs) }
    }

    /// The register for the next dword. `None` if it goes on the stack.
    pub fn next(&mut self, is_inreg: bool) -> Option<PhysReg> {
        is_inreg.then(|| self.sgprs.next()).flatten().or_else(|| self.vgprs.next())
    }
}

impl Interface {
    /// An interface without parameters or preloaded inputs. Without a `triple`, the code is taken to be for HSA.
    pub(super) fn new(
        func: &dyn Declared,
        target: Target,
        triple: Option<&str>,
        required_threads: Option<[u32; 3]>,
    ) -> Self {
        let is_for = |system| triple.is_none_or(|triple| triple.contains(system));
        let convention = func.convention();
        let is_mesa_shader = convention == Convention::Shader && triple.is_some_and(|it| it.contains("mesa3d"));
        let sets_up_flat_scratch = convention == Convention::Shader
            && target.flat_scratch
            && !target.chip.has(Features::ARCHITECTED_FLAT_SCRATCH)
            && !is_for("amdpal")
            && !["amdgpu_cs_chain", "amdgpu_cs_chain_preserve"].iter().any(|name| func.has_convention(name));
        let leading_pointers = u32::from(is_mesa_shader) + u32::from(sets_up_flat_scratch);
        let mut max_grid = max_grid(func).unwrap_or([u32::MAX; 3]);
        // One register holds the ids along both of these axes.
        if target.chip.has(Features::ARCHITECTED_SGPRS) {
            max_grid[1..].iter_mut().for_each(|most| *most = u32::from(u16::MAX).min(*most));
        }
        Self {
            isa: target.isa,
            convention,
            wave: target.wave,
            has_buffer_scratch: target.has_buffer_scratch(),
            has_trap_handler: is_for("amdhsa"),
            parameters: None,
            hidden_parameters: Vec::new(),
            kernarg_bytes: None,
            has_kernarg_header: !["amdhsa", "amdpal", "mesa3d"].into_iter().any(is_for),
            leading_sgprs: (leading_pointers != 0).then(|| File::SGPR.tuple(0, 2 * leading_pointers)),
            hidden_alignment: if is_for("amdhsa") { 8 } else { 4 },
            inputs: Vec::new(),
            thread_limits: thread_limits(func).unwrap_or((1, MAX_WORKGROUP_THREADS)),
            required_threads: required_threads.filter(|&threads| State { threads, ..State::new(1) }.check().is_ok()),
            max_grid,
            is_graphics: convention == Convention::Shader && !func.has_convention("amdgpu_cs"),
            skips_unused_inputs: false,
            specials: Vec::new(),
            special_registers: Vec::new(),
            lds_bytes: 0,
        }
    }

    /// `is_passed` says whether the parameter at a position gets registers. A pixel shader's unused inputs get none.
    pub(super) fn locate_parameters(
        &mut self,
        prototype: &Prototype,
        func: &dyn Declared,
        mut registers: ArgumentRegisters,
        is_passed: impl Fn(usize) -> bool,
    ) {
        let parameter = |declared: &llvm_ir::Parameter, ty: &Type, location| Parameter {
            ty: ty.clone(),
            location,
            dereferenceable: declared.dereferenceable,
            align: declared.align.filter(|_| declared.by_reference.is_none()).unwrap_or(1),
            is_noalias: declared.has("noalias") || declared.has("sret"),
            is_nonnull: declared.has("nonnull") || declared.dereferenceable > 0,
            is_uniform: declared.has("inreg"),
            range: declared.range,
            excluded_classes: float_classes(declared.excluded_classes),
            extension: (declared.has("signext") || declared.has("zeroext")).then(|| declared.has("signext")),
        };
        if self.convention == Convention::Kernel {
            let layout = prototype.kernel_arguments();
            let count = layout.arguments.iter().take_while(|at| !at.parameter.has("amdgpu-hidden-argument")).count();
            let (explicit, hidden) = layout.arguments.split_at(count);
            let size =
                explicit.last().map_or(0, |last| last.offset.saturating_add(last.ty.size)).min(MAX_KERNARG_BYTES);
            let located = explicit.iter().map(|at| parameter(at.parameter, at.ty, Location::Kernarg(at.offset)));
            (self.parameters, self.kernarg_bytes) = (Some(located.collect()), Some(size));
            let start = size.next_multiple_of(self.hidden_alignment as u64);
            self.hidden_parameters = hidden.iter().map(|at| start + (at.offset - hidden[0].offset)).collect();
            return;
        }
        let is_whole_wave = func.has_convention("amdgpu_gfx_whole_wave");
        let located = prototype.parameters.iter().enumerate().map(|(index, declared)| {
            // The first parameter of a whole-wave function is EXEC.
            let is_elsewhere = declared.has("byval") || is_whole_wave && index == 0 || !is_passed(index);
            let count = if is_elsewhere { 0 } else { register_count(&declared.ty) };
            let next = || registers.next(declared.has("inreg"));
            let registers = std::iter::from_fn(next).take(count as usize).collect();
            parameter(declared, &declared.ty, Location::Registers(registers))
        });
        self.parameters = Some(located.collect());
    }
}

/// How many registers pass a value of this type. A vector's 16-bit elements go in pairs, and narrower ones take a
/// register each.
pub(super) fn register_count(ty: &Type) -> u64 {
    match &ty.kind {
        TypeKind::Vector(count, element) if element.kind.bits() == Some(16) => count.div_ceil(2),
        TypeKind::Vector(count, element) | TypeKind::Array(count, element) => {
            count.saturating_mul(register_count(element))
        }
        TypeKind::Struct(fields) => fields.iter().take(64).map(|(_, field)| register_count(field).min(64)).sum(),
        _ => ty.kind.bits().unwrap_or(0).div_ceil(32),
    }
}

/// The bits of `V_CMP_CLASS`'s mask for the words of `nofpclass`.
pub(super) fn float_classes(words: &str) -> u32 {
    const NAMES: [&str; 10] = ["snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf"];
    let is_named = |name: &str| words.split(' ').any(|word| word == "all" || name == word || name[1..] == *word);
    NAMES.into_iter().zip(0..).filter(|(name, _)| is_named(name)).map(|(_, bit)| 1 << bit).sum()
}

fn max_grid(func: &dyn Declared) -> Option<[u32; 3]> {
    let limits = func.attribute("amdgpu-max-num-workgroups")?.split(',').map(|limit| limit.trim().parse().ok());
    let limits: [u32; 3] = limits.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some(limits.map(|limit| if limit == 0 { u32::MAX } else { limit }))
}

fn thread_limits(func: &dyn Declared) -> Option<(u32, u32)> {
    let (least, most) = func.attribute("amdgpu-flat-work-group-size")?.split_once(',')?;
    let [least, most] = [least, most].map(|text| text.trim().parse::<u32>().ok());
    let most = most?.clamp(1, MAX_WORKGROUP_THREADS);
    Some((least?.clamp(1, most), most))
}
