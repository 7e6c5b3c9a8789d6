//! The kernel descriptor, from which hardware sets a wave up.

use rustc_hash::FxHashMap;

use super::Resources;
use super::arguments::Arguments;
use super::resources::Total;
use super::symbol::unspellable;
use crate::ir::{Convention, Function};
use crate::source::{Diagnostic, Kind};
use crate::syntax::llvm_ir::IrModule;
use crate::target::{File, PhysReg, Wave};

/// Inputs that hardware loads one after another: the key in `argumentInfo`, and the directive.
const USER_SGPRS: [(&str, &str); 5] = [
    ("dispatchPtr", "user_sgpr_dispatch_ptr"),
    ("queuePtr", "user_sgpr_queue_ptr"),
    ("kernargSegmentPtr", "user_sgpr_kernarg_segment_ptr"),
    ("dispatchID", "user_sgpr_dispatch_id"),
    ("privateSegmentSize", "user_sgpr_private_segment_size"),
];

/// These follow the user SGPRs, after any padding.
const SYSTEM_SGPRS: [(&str, &str); 4] = [
    ("workGroupIDX", "system_sgpr_workgroup_id_x"),
    ("workGroupIDY", "system_sgpr_workgroup_id_y"),
    ("workGroupIDZ", "system_sgpr_workgroup_id_z"),
    ("workGroupInfo", "system_sgpr_workgroup_info"),
];

const MAX_USER_SGPRS: u32 = 16;
const MAX_LDS_BYTES: u32 = 64 << 10;

/// The entries of `argumentInfo`.
type Inputs<'a> = FxHashMap<&'a str, PhysReg>;

pub(super) struct Kernel<'a> {
    pub func: &'a Function,
    pub arguments: Arguments,
    /// With the callees, and with the registers that hardware fills.
    pub resources: Resources,
    pub has_dynamic_stack: bool,
    inputs: Inputs<'a>,
    user_sgprs: u32,
}

impl<'a> Kernel<'a> {
    pub fn new(func: &'a Function, module: &IrModule, total: Total) -> Result<Self, Diagnostic> {
        let Total { mut resources, has_dynamic_stack } = total;
        if resources.lds_bytes > MAX_LDS_BYTES {
            return Err(func.diagnostic(Kind::Unsupported, "this kernel needs more than the 64 KiB of LDS"));
        }
        // `.amdhsa_kernel` reads a quoted name, but not the escapes in it.
        if func.name.contains(['"', '\\']) {
            return Err(unspellable(func, &func.name));
        }
        let inputs = Inputs::from_iter(func.argument_registers().map(|(name, reg, _)| (name, reg)));
        let (user_sgprs, all_sgprs) =
            count_sgprs(&inputs).map_err(|problem| func.diagnostic(Kind::Unsupported, problem))?;
        resources.sgprs = resources.sgprs.max(all_sgprs);
        resources.count(File::VGPR.get(0));
        Ok(Self { func, arguments: Arguments::of(func, module)?, resources, has_dynamic_stack, inputs, user_sgprs })
    }

    /// Each `.amdhsa_` directive with its value.
    pub fn directives(&self) -> Vec<(&'static str, u64)> {
        let (func, used, mode) = (self.func, &self.resources, self.func.float_mode());
        let has = |input| self.inputs.contains_key(input);
        let enabled = |&(input, directive)| (directive, has(input).into());
        let denormals = |inputs: bool, outputs: bool| u64::from(inputs) | u64::from(outputs) << 1;
        let mut directives = vec![
            ("group_segment_fixed_size", used.lds_bytes.into()),
            ("private_segment_fixed_size", used.scratch_bytes.into()),
            ("kernarg_size", self.arguments.size),
            ("user_sgpr_count", self.user_sgprs.into()),
        ];
        directives.extend(USER_SGPRS.iter().chain(&SYSTEM_SGPRS).map(enabled));
        directives.extend([
            ("system_vgpr_workitem_id", if has("workItemIDZ") { 2 } else { has("workItemIDY").into() }),
            ("wavefront_size32", (func.target.wave == Wave::W32).into()),
            ("uses_dynamic_stack", self.has_dynamic_stack.into()),
            ("enable_private_segment", (used.scratch_bytes > 0 || self.has_dynamic_stack).into()),
            ("next_free_vgpr", used.vgprs.into()),
            ("next_free_sgpr", used.sgprs.into()),
            ("reserve_vcc", used.uses_vcc.into()),
            ("float_round_mode_32", 0),
            ("float_round_mode_16_64", 0),
            ("float_denorm_mode_32", denormals(mode.f32_input_denormals, mode.f32_output_denormals)),
            ("float_denorm_mode_16_64", denormals(mode.f16_f64_input_denormals, mode.f16_f64_output_denormals)),
            ("dx10_clamp", mode.dx10_clamp.into()),
            ("ieee_mode", mode.ieee.into()),
            ("workgroup_processor_mode", (!func.target.cu_mode).into()),
            ("memory_ordered", 1),
            ("forward_progress", 1),
            // How many cache lines to fetch before the wave starts.
            ("inst_pref_size", used.code_bytes.div_ceil(128).min(63).into()),
        ]);
        directives
    }
}

/// How many SGPRs count as user SGPRs, and how many hardware fills in all.
///
/// Selection pads the user SGPRs on chips that need sixteen inputs. MIR records that only by where
/// it puts the system SGPRs.
fn count_sgprs(inputs: &Inputs) -> Result<(u32, u32), String> {
    let among = |table: &'static [(&str, &str)]| table.iter().filter_map(|&(name, _)| Some((name, *inputs.get(name)?)));
    let place = |next: u32, (name, reg): (&str, PhysReg)| match reg.place() {
        Some((File::SGPR, first)) if first == next => Ok(next + reg.lanes() / 2),
        _ => Err(format!("hardware cannot put `{name}` in {reg}")),
    };
    let loaded = among(&USER_SGPRS).try_fold(0, place)?;
    let first_system = among(&SYSTEM_SGPRS).next().and_then(|(_, reg)| reg.place());
    let user = first_system.map_or(loaded, |(_, first)| first.clamp(loaded, MAX_USER_SGPRS));
    Ok((user, among(&SYSTEM_SGPRS).try_fold(user, place)?))
}

/// Warns of a kernel that expects a value in a register which its descriptor leaves unset.
pub(super) fn unset_input(func: &Function) -> Option<Diagnostic> {
    let entry = *func.layout.first().filter(|_| func.convention() == Convention::Kernel)?;
    // Hardware always sets the first work-item id.
    let set = Vec::from_iter(func.argument_registers().map(|(_, reg, _)| reg).chain([File::VGPR.get(0)]));
    let mut expected = func.blocks[entry].live_ins.iter().flat_map(|live_in| live_in.reg.dwords());
    let unset = expected.find(|&reg| reg.place().is_some() && !set.iter().any(|input| input.contains(reg)))?;
    let message = format!("{unset} is live into this kernel, but `argumentInfo` puts nothing there");
    Some(func.diagnostic(Kind::Warning, message))
}
