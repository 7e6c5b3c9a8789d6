//! The registers that hardware fills before a kernel starts.

use crate::ir::{ArgumentRegister, Function, PreloadedValue};
use crate::source::{Diagnostic, Kind};
use crate::target::{File, PhysReg};

/// Inputs that hardware loads one after another: the key in `argumentInfo`, and the directive.
const USER_SGPRS: [(PreloadedValue, &str); 5] = [
    (PreloadedValue::DispatchPtr, "user_sgpr_dispatch_ptr"),
    (PreloadedValue::QueuePtr, "user_sgpr_queue_ptr"),
    (PreloadedValue::KernargSegmentPtr, "user_sgpr_kernarg_segment_ptr"),
    (PreloadedValue::DispatchId, "user_sgpr_dispatch_id"),
    (PreloadedValue::PrivateSegmentSize, "user_sgpr_private_segment_size"),
];

/// These follow the user SGPRs, after any padding.
const SYSTEM_SGPRS: [(PreloadedValue, &str); 4] = [
    (PreloadedValue::WorkgroupIdX, "system_sgpr_workgroup_id_x"),
    (PreloadedValue::WorkgroupIdY, "system_sgpr_workgroup_id_y"),
    (PreloadedValue::WorkgroupIdZ, "system_sgpr_workgroup_id_z"),
    (PreloadedValue::WorkgroupInfo, "system_sgpr_workgroup_info"),
];

const MAX_USER_SGPRS: u32 = 16;

/// The entries of `argumentInfo`.
pub(super) struct Inputs(Vec<ArgumentRegister>);

impl Inputs {
    pub fn of(func: &Function) -> Self {
        Self(func.info.arguments.clone().unwrap_or_default())
    }

    fn get(&self, name: PreloadedValue) -> Option<PhysReg> {
        self.0.iter().find(|input| input.value == name).map(|input| input.reg)
    }

    pub fn has(&self, name: PreloadedValue) -> bool {
        self.get(name).is_some()
    }

    /// The last dimension for which hardware must give each thread its id, counted from zero.
    pub fn last_work_item_dimension(&self) -> u32 {
        PreloadedValue::WORK_ITEM_IDS.iter().rposition(|&id| self.has(id)).unwrap_or(0) as u32
    }

    /// The directive for each SGPR input, and whether the kernel has that input.
    pub fn sgpr_directives(&self) -> impl Iterator<Item = (&'static str, bool)> {
        USER_SGPRS.iter().chain(&SYSTEM_SGPRS).map(|&(name, directive)| (directive, self.has(name)))
    }

    /// How many SGPRs count as user SGPRs, and how many hardware fills in all.
    ///
    /// Selection pads the user SGPRs on chips that need sixteen inputs. MIR records that only by where
    /// it puts the system SGPRs.
    pub fn count_sgprs(&self) -> Result<(u32, u32), String> {
        let among = |table: &'static [(PreloadedValue, &str)]| {
            table.iter().filter_map(|&(name, _)| Some((name, self.get(name)?)))
        };
        let place = |next: u32, (name, reg): (PreloadedValue, PhysReg)| match reg.place() {
            Some((File::SGPR, first)) if first == next => Ok(next + reg.lanes() / 2),
            _ => Err(format!("hardware cannot put `{}` in {reg}", name.key())),
        };
        let loaded = among(&USER_SGPRS).try_fold(0, place)?;
        let first_system = among(&SYSTEM_SGPRS).next().and_then(|(_, reg)| reg.place());
        let user = first_system.map_or(loaded, |(_, first)| first.clamp(loaded, MAX_USER_SGPRS));
        Ok((user, among(&SYSTEM_SGPRS).try_fold(user, place)?))
    }

    /// Refuses a kernel that expects a value in a register which its descriptor would leave unset.
    pub fn require_live_ins(&self, func: &Function) -> Result<(), Diagnostic> {
        // Hardware always sets the first work-item id.
        let is_set = |reg| reg == File::VGPR.get(0) || self.0.iter().any(|input| input.reg.contains(reg));
        let live_ins = func.layout.iter().take(1).flat_map(|&entry| &func.blocks[entry].live_ins);
        let mut expected = live_ins.flat_map(|live_in| live_in.reg.dwords());
        let Some(unset) = expected.find(|&reg| reg.place().is_some() && !is_set(reg)) else { return Ok(()) };
        let message = format!("{unset} is live into this kernel, but `argumentInfo` puts nothing there");
        Err(func.diagnostic(Kind::Unsupported, message))
    }
}
