//! Random MIR as instruction selection might leave it: valid, in SSA, and before the copy fixer.
//!
//! Any bytes give a program, and fewer or smaller bytes give a simpler one, so proptest can shrink
//! a failure and libFuzzer can steer. A program never faults, always ends, and has no data race. It
//! branches on the scalar unit only on uniform values, but any other SGPR may differ per thread.

mod choices;
mod control;
mod idioms;
mod recipe;
mod values;

use std::fmt::Write;

use choices::Choices;
use values::{Bank, Kind, Value, Wanted, Width};

/// The bytes of output and of input that belong to each thread of a kernel.
pub const THREAD_BYTES: u32 = 256;
const RETURNED_DWORDS: u32 = 8;

/// A MIR file with one function, whose IR attributes name its target.
pub fn generate(bytes: &[u8]) -> String {
    let mut choices = Choices::new(bytes);
    let setting = Setting::choose(&mut choices);
    let mut generator = Generator::new(choices, setting);
    generator.prologue();
    while !generator.choices.is_spent() {
        generator.statement();
    }
    generator.epilogue();
    generator.print()
}

#[derive(Clone, Copy)]
struct Setting {
    gfx1150: bool,
    true16: bool,
    wave64: bool,
    /// A kernel stores its results. Any other function returns them.
    is_kernel: bool,
    threads: u32,
}

impl Setting {
    fn choose(choices: &mut Choices) -> Self {
        Self {
            gfx1150: choices.one_in(2),
            true16: !choices.one_in(3),
            wave64: choices.one_in(3),
            is_kernel: !choices.one_in(4),
            threads: choices.pick(&[32, 64, 40, 96]),
        }
    }

    fn by_wave<T>(self, wave32: T, wave64: T) -> T {
        if self.wave64 { wave64 } else { wave32 }
    }

    fn class(self, kind: Kind) -> &'static str {
        match (kind.bank, kind.width) {
            (_, Width::Mask) => self.by_wave("sreg_32_xm0_xexec", "sreg_64_xexec"),
            (Bank::Scalar, Width::Half | Width::Dword) => "sreg_32",
            (Bank::Scalar, Width::Double) => "sreg_64",
            (Bank::Vector, Width::Half) if self.true16 => "vgpr_16",
            (Bank::Vector, Width::Half | Width::Dword) => "vgpr_32",
            (Bank::Vector, Width::Double) => "vreg_64",
        }
    }
}

#[derive(Default)]
struct Block {
    successors: Vec<usize>,
    phis: Vec<String>,
    lines: Vec<String>,
}

struct Generator<'a> {
    choices: Choices<'a>,
    setting: Setting,
    blocks: Vec<Block>,
    /// The blocks that have been started, with the current one last.
    layout: Vec<usize>,
    /// The values whose definitions dominate the current block.
    values: Vec<Value>,
    names: u32,
    /// How many regions enclose the current block.
    depth: u32,
    /// Stores made, or dwords returned.
    outputs: u32,
}

impl<'a> Generator<'a> {
    fn new(choices: Choices<'a>, setting: Setting) -> Self {
        let (blocks, layout) = (vec![Block::default()], vec![0]);
        Self { choices, setting, blocks, layout, values: Vec::new(), names: 0, depth: 0, outputs: 0 }
    }

    /// Leaves a uniform scalar and a divergent vector of each width, so that no choice comes up empty.
    fn prologue(&mut self) {
        if self.setting.is_kernel {
            let (shift, load) = (THREAD_BYTES.ilog2(), ":: (dereferenceable invariant load (s64), addrspace 4)");
            self.emit(&format!(
                "%arguments:sgpr_64 = COPY $sgpr4_sgpr5
                 %tid:vgpr_32 = COPY $vgpr0
                 %out:sreg_64_xexec_xnull = S_LOAD_DWORDX2_IMM %arguments, 0, 0 {load}
                 %in:sreg_64_xexec_xnull = S_LOAD_DWORDX2_IMM %arguments, 8, 0 {load}
                 %a:sreg_64_xexec = S_LOAD_DWORDX2_IMM %arguments, 16, 0 {load}
                 %b:sreg_64_xexec = S_LOAD_DWORDX2_IMM %arguments, 24, 0 {load}
                 %own:vgpr_32 = V_LSHLREV_B32_e64 {shift}, %tid
                 %c:vreg_64 = GLOBAL_LOAD_DWORDX2_SADDR %in, %own, 0, 0 :: (load (s64), addrspace 1)
                 %d:vreg_64 = GLOBAL_LOAD_DWORDX2_SADDR %in, %own, 8, 0 :: (load (s64), addrspace 1)"
            ));
        } else {
            self.emit(
                "%a:sreg_64 = COPY $sgpr0_sgpr1
                 %b:sreg_64 = COPY $sgpr2_sgpr3
                 %c:vreg_64 = COPY $vgpr0_vgpr1
                 %d:vreg_64 = COPY $vgpr2_vgpr3",
            );
        }
        self.emit("{=s64} = COPY %a \n {=s32} = COPY %b.sub0 \n {=s32} = COPY %a.sub1 \n {=s16} = COPY %b.sub1");
        self.emit("{=mask} = V_CMP_LT_U32_e64 %a.sub0, %b.sub0");
        self.emit_divergent("{=v64} = COPY %c \n {=v32} = COPY %d.sub0 \n {=v16} = COPY %d.sub1");
        self.emit_divergent("{=mask} = V_CMP_LT_U32_e64 %c.sub0, %d.sub0");
        self.values.iter_mut().for_each(|value| value.is_used = true);
    }

    fn statement(&mut self) {
        let can_nest = self.depth < 3;
        match self.choices.below(40) {
            31 if self.setting.is_kernel => self.guarded_load(),
            32 if self.setting.is_kernel => self.wave_index(),
            33 => self.dot_product(),
            34 | 35 if can_nest => self.uniform_if(),
            36 | 37 if can_nest => self.divergent_if(),
            38 if can_nest => self.uniform_loop(),
            39 if can_nest => self.divergent_loop(),
            _ => self.any_recipe(),
        }
    }

    /// Every run has at least one result.
    fn epilogue(&mut self) {
        let result = self.choose(Wanted::any(Width::Dword));
        self.observe(&result);
        self.observe_unused(0);
        if self.setting.is_kernel {
            self.emit("S_ENDPGM 0");
        } else {
            let mut registers = Vec::new();
            for dword in 0..self.outputs {
                self.emit(&format!("$vgpr{dword} = COPY %result{dword}"));
                registers.push(format!("implicit $vgpr{dword}"));
            }
            self.emit(&format!("SI_RETURN {}", registers.join(", ")));
        }
    }

    /// Makes most of the values from `first` on that nothing reads visible. The others stay dead.
    fn observe_unused(&mut self, first: usize) {
        if self.setting.is_kernel || self.depth == 0 {
            for value in self.values.split_off(first) {
                if !value.is_used && !self.choices.one_in(8) {
                    self.observe(&value);
                }
            }
        }
    }

    fn observe(&mut self, value: &Value) {
        let name = &value.name;
        let data = match value.kind.width {
            Width::Mask => self.temporary("vgpr_32", &format!("V_CNDMASK_B32_e64 0, 0, 0, 1, {name}")),
            width => self.temporary(self.setting.class(Kind::vector(width)), &format!("COPY {name}")),
        };
        if self.setting.is_kernel {
            let (size, bits) = match value.kind.width {
                Width::Half if self.setting.true16 => ("SHORT_SADDR_t16", 16),
                Width::Half => ("SHORT_SADDR", 16),
                Width::Dword | Width::Mask => ("DWORD_SADDR", 32),
                Width::Double => ("DWORDX2_SADDR", 64),
            };
            let offset = self.outputs * 8 % THREAD_BYTES;
            self.outputs += 1;
            self.emit(&format!(
                "GLOBAL_STORE_{size} %own, {data}, %out, {offset}, 0 :: (store (s{bits}), addrspace 1)"
            ));
        } else {
            for index in if value.kind.width == Width::Double { &[".sub0", ".sub1"][..] } else { &[""] } {
                if self.outputs < RETURNED_DWORDS {
                    self.emit(&format!("%result{}:vgpr_32 = COPY {data}{index}", self.outputs));
                    self.outputs += 1;
                }
            }
        }
    }

    fn print(&self) -> String {
        let mut text = self.header();
        for &id in &self.layout {
            let block = &self.blocks[id];
            writeln!(text, "  bb.{id}:").unwrap();
            if !block.successors.is_empty() {
                let successors = Vec::from_iter(block.successors.iter().map(|id| format!("%bb.{id}")));
                writeln!(text, "    successors: {}", successors.join(", ")).unwrap();
            }
            if id == 0 {
                let callable = "$sgpr0_sgpr1, $sgpr2_sgpr3, $vgpr0_vgpr1, $vgpr2_vgpr3";
                let inputs = if self.setting.is_kernel { "$vgpr0, $sgpr4_sgpr5" } else { callable };
                writeln!(text, "    liveins: {inputs}").unwrap();
            }
            block.phis.iter().chain(&block.lines).for_each(|line| writeln!(text, "    {line}").unwrap());
        }
        text + "...\n"
    }

    fn header(&self) -> String {
        let Setting { gfx1150, true16, is_kernel, threads, .. } = self.setting;
        let (chip, sign) = (if gfx1150 { "gfx1150" } else { "gfx1100" }, if true16 { '+' } else { '-' });
        let wave = self.setting.by_wave(32, 64);
        let target = format!(r#""target-cpu"="{chip}" "target-features"="{sign}real-true16,+wavefrontsize{wave}""#);
        let (definition, info) = if is_kernel {
            let kernel = format!(
                r#"define amdgpu_kernel void @f(ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %in, i64 %a, i64 %b) #0 !reqd_work_group_size !0 {{
    ret void
  }}
  attributes #0 = {{ {target} "amdgpu-flat-work-group-size"="{threads},{threads}" "amdgpu-no-implicitarg-ptr" }}
  !0 = !{{i32 {threads}, i32 1, i32 1}}"#
            );
            (kernel, KERNEL_INFO)
        } else {
            let function = format!(
                "define <{RETURNED_DWORDS} x i32> @f(i64 inreg %a, i64 inreg %b, i64 %c, i64 %d) #0 {{
    ret <{RETURNED_DWORDS} x i32> poison
  }}
  attributes #0 = {{ {target} }}"
            );
            (function, FUNCTION_INFO)
        };
        format!(
            "--- |\n  target triple = \"amdgcn-amd-amdhsa\"\n  {definition}\n...\n\
             ---\nname: f\ntracksRegLiveness: true\nstack:\n  - {{ id: 0, size: 8, alignment: 8 }}\n\
             machineFunctionInfo:{info}\nbody: |\n"
        )
    }
}

/// The LDS has [`THREAD_BYTES`] for each of 96 threads.
const KERNEL_INFO: &str = "
  explicitKernArgSize: 32
  maxKernArgAlign: 8
  ldsSize: 24576
  isEntryFunction: true
  argumentInfo:
    dispatchPtr: { reg: '$sgpr0_sgpr1' }
    queuePtr: { reg: '$sgpr2_sgpr3' }
    kernargSegmentPtr: { reg: '$sgpr4_sgpr5' }
    dispatchID: { reg: '$sgpr6_sgpr7' }
    workGroupIDX: { reg: '$sgpr13' }
    workGroupIDY: { reg: '$sgpr14' }
    workGroupIDZ: { reg: '$sgpr15' }
    workItemIDX: { reg: '$vgpr0' }";

const FUNCTION_INFO: &str = "
  frameOffsetReg: '$sgpr33'
  stackPtrOffsetReg: '$sgpr32'";
