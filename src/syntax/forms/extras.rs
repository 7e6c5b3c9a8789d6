//! The YAML keys and live-ins that a fragment lacks, and that llc or a run of the function needs.

use super::fragment::Fragment;
use super::infer::{self, Entry};
use super::surroundings::Extras;
use crate::ir::{Convention, Function, InstRef};
use crate::syntax::embedded::attribute;
use crate::target::{Features, File, Flags, PhysReg, Target, op};

/// All that is known of one function.
pub(super) struct Evidence<'a> {
    pub func: &'a Function,
    pub fragment: &'a Fragment<'a>,
    pub convention: Convention,
    pub entry: Entry,
    pub target: Target,
    /// Its attributes, if the log has the IR module.
    pub attributes: Option<&'a str>,
}

impl Evidence<'_> {
    pub fn extras(&self) -> Extras {
        let (func, mut extras) = (self.func, Extras { isa: Some(self.target.isa), ..Extras::default() });
        if self.fragment.properties.is_none() && !self.fragment.states("tracksRegLiveness") {
            let lists_live_ins = func.layout.iter().any(|&block| !func.blocks[block].live_ins.is_empty());
            let live_ins = Vec::from_iter(infer::entry_live_ins(func).iter().map(PhysReg::to_string));
            if !lists_live_ins && !live_ins.is_empty() {
                extras.entry_live_ins = format!("    liveins: {}\n", live_ins.join(", "));
            }
            if lists_live_ins || func.layout.len() == 1 {
                extras.keys += "tracksRegLiveness: true\n";
            }
        }
        if !self.fragment.states("frameInfo") && self.has(Flags::CALL) {
            extras.keys += "frameInfo:\n  adjustsStack: true\n  hasCalls: true\n";
        }
        let info = [self.reserved_registers(), self.mode(), self.entry_point()].concat();
        if !self.fragment.states("machineFunctionInfo") && !info.is_empty() {
            extras.keys += &format!("machineFunctionInfo:\n  {}\n", info.join("\n  "));
        }
        extras
    }

    fn has(&self, flags: Flags) -> bool {
        self.func.all_insts().any(|inst| inst.is(flags))
    }

    fn attribute(&self, key: &str) -> Option<&str> {
        attribute(self.attributes?, key)
    }

    /// Code may read these without a live-in: the stack's registers, and the VGPRs that hold spilled SGPRs.
    fn reserved_registers(&self) -> Vec<String> {
        let func = self.func;
        let has_stack = self.convention != Convention::Kernel || self.has(Flags::CALL);
        let is_read = |reg| func.all_insts().any(|inst| inst.reads().any(|read| read.physical_reg() == Some(reg)));
        let stack = [("stackPtrOffsetReg", File::SGPR.get(32)), ("frameOffsetReg", File::SGPR.get(33))];
        let stack =
            stack.into_iter().filter(|&(_, reg)| has_stack && self.fragment.properties.is_some() && is_read(reg));
        let mut lines = Vec::from_iter(stack.map(|(key, reg)| format!("{key}: '{reg}'")));

        let is_callable = !matches!(self.convention, Convention::Kernel | Convention::Shader);
        if is_callable && self.target.has_buffer_scratch() {
            lines.push(format!("scratchRSrcReg: '{}'", File::SGPR.tuple(0, 4)));
        }

        let is_spill = |inst: &InstRef| match inst.opcode() {
            op::V_WRITELANE_B32 => self.fragment.properties.is_some_and(|properties| properties.contains("NoVRegs")),
            opcode => opcode == op::SI_SPILL_S32_TO_VGPR,
        };
        let writes = func.all_insts().filter(is_spill);
        let mut spill_vgprs =
            Vec::from_iter(writes.filter_map(|inst| Some(format!("'{}'", inst.result()?.physical_reg()?))));
        spill_vgprs.sort_unstable();
        spill_vgprs.dedup();
        lines.extend((!spill_vgprs.is_empty()).then(|| format!("wwmReservedRegs: [ {} ]", spill_vgprs.join(", "))));
        lines
    }

    fn mode(&self) -> Vec<String> {
        let is_ieee =
            self.attribute("amdgpu-ieee").map_or(self.convention != Convention::Shader, |value| value == "true");
        let for_all = self.attribute("denormal-fp-math");
        let keeps_denormals = |mode: Option<&str>, index| {
            let mut halves = mode.unwrap_or("ieee").split(',');
            halves.clone().nth(index).or(halves.next()) != Some("preserve-sign")
        };
        let for_f32 = self.attribute("denormal-fp-math-f32").or(for_all);
        let settings = [
            ("ieee", is_ieee),
            ("dx10-clamp", self.attribute("amdgpu-dx10-clamp") != Some("false")),
            ("fp32-output-denormals", keeps_denormals(for_f32, 0)),
            ("fp32-input-denormals", keeps_denormals(for_f32, 1)),
            ("fp64-fp16-output-denormals", keeps_denormals(for_all, 0)),
            ("fp64-fp16-input-denormals", keeps_denormals(for_all, 1)),
        ];
        let off = Vec::from_iter(settings.iter().filter(|setting| !setting.1).map(|(key, _)| format!("{key}: false")));
        Vec::from_iter((!off.is_empty()).then(|| format!("mode: {{ {} }}", off.join(", "))))
    }

    fn entry_point(&self) -> Vec<String> {
        if !matches!(self.convention, Convention::Kernel | Convention::Shader) {
            return Vec::new();
        }
        let mut lines = vec!["isEntryFunction: true".to_owned()];
        let stated_lds = self.attribute("amdgpu-lds-size").and_then(|range| range.split(',').next());
        let all_lds = self.has(Flags::DS).then(|| self.target.isa.limits.lds_bytes.to_string());
        lines.extend(stated_lds.or(all_lds.as_deref()).map(|size| format!("ldsSize: {size}")));
        if self.convention == Convention::Kernel {
            let size = self.entry.kernarg.map_or(0, |(_, size)| size);
            lines.extend([format!("explicitKernArgSize: {size}"), "maxKernArgAlign: 8".into(), "argumentInfo:".into()]);
            let wants = |input: &str| self.attributes.map(|all| !all.contains(&format!("\"amdgpu-no-{input}\"")));
            let inputs = self.entry.kernel_inputs(self.target, wants);
            lines.extend(inputs.iter().map(|(name, reg)| format!("  {name}: {{ reg: '{reg}' }}")));
            lines.extend(['X', 'Y', 'Z'].into_iter().zip(0..).map(|(axis, at)| {
                match self.target.chip.has(Features::PACKED_TID) {
                    true => format!("  workItemID{axis}: {{ reg: '$vgpr0', mask: {} }}", 1023 << (10 * at)),
                    false => format!("  workItemID{axis}: {{ reg: '$vgpr{at}' }}"),
                }
            }));
        }
        lines
    }
}
