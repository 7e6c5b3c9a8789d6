//! A test helper that runs an optional pass on a small kernel, and checks the result with `check` and `equiv`.

use crate::ir::{Function, Module};
use crate::passes::Pass;
use crate::syntax::{TargetOptions, print_function};
use crate::validate::{Options, Verdict, validate};

/// A kernel whose body starts with `%tid`, the pointers `%in` and `%out`, `%n`, and `%own`, which is `16 * %tid`.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<'a> {
    pub chip: &'a str,
    pub features: &'a str,
    pub shape: Option<[u32; 3]>,
    /// The attributes of `%in`.
    pub input: &'a str,
}

pub(crate) const KERNEL: Kernel =
    Kernel { chip: "gfx1100", features: "+real-true16", shape: Some([128, 1, 1]), input: "" };

pub(crate) struct Outcome {
    pub remarks: String,
    pub mir: String,
}

impl Kernel<'_> {
    pub fn text(self, body: &str) -> String {
        let Self { chip, features, shape, input } = self;
        let (attachment, [x, y, z]) = shape.map_or(("", [1; 3]), |shape| ("!reqd_work_group_size !0", shape));
        let ids = if y * z > 1 { "workItemIDY: { reg: '$vgpr0', mask: 1047552 }" } else { "" };
        let argument = ":: (dereferenceable invariant load (s64), addrspace 4)";
        let lines: String = body.lines().map(|line| format!("    {}\n", completed(line.trim()))).collect();
        format!(
            r#"--- |
  define amdgpu_kernel void @test(ptr addrspace(1) {input} %in, ptr addrspace(1) %out, i32 %n) #0 {attachment} {{
    ret void
  }}
  attributes #0 = {{ "target-cpu"="{chip}" "target-features"="{features}" }}
  !0 = !{{i32 {x}, i32 {y}, i32 {z}}}
...
---
name: test
tracksRegLiveness: true
machineFunctionInfo:
  isEntryFunction: true
  argumentInfo:
    kernargSegmentPtr: {{ reg: '$sgpr4_sgpr5' }}
    workItemIDX: {{ reg: '$vgpr0', mask: 1023 }}
    {ids}
body: |
  bb.0:
    liveins: $vgpr0, $sgpr4_sgpr5
    %arguments:sgpr_64 = COPY $sgpr4_sgpr5
    %tid:vgpr_32 = COPY $vgpr0
    %in:sreg_64_xexec_xnull = S_LOAD_DWORDX2_IMM %arguments, 0, 0 {argument}
    %out:sreg_64_xexec_xnull = S_LOAD_DWORDX2_IMM %arguments, 8, 0 {argument}
    %n:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM %arguments, 16, 0 {argument}
    %own:vgpr_32 = V_LSHLREV_B32_e64 4, %tid, implicit $exec
{lines}    GLOBAL_STORE_DWORD_SADDR %own, %result, %out, 0, 0, implicit $exec :: (store (s32), addrspace 1)
    S_ENDPGM 0
"#
        )
    }

    /// `body` must define `%result`, which the kernel stores.
    pub fn function(self, body: &str) -> Function {
        parse(&self.text(body)).functions.remove(0)
    }

    #[track_caller]
    pub fn run(self, pass: Pass, body: &str) -> Outcome {
        let mut module = parse(&self.text(body));
        let before = module.functions[0].clone();
        module.run_passes(&[pass]).unwrap();
        let remarks = Vec::from_iter(module.take_notes().iter().map(ToString::to_string)).join("\n");
        let mir = print_function(&module.functions[0]);
        if mir != print_function(&before) {
            module.check_width_exact().unwrap();
            assert!(module.check().is_empty(), "{:?}\n{mir}", module.check()[0].to_string());
            let verdict = validate(&before, &module.functions[0], &Options { runs: Some(8), ..Options::default() });
            assert!(matches!(verdict, Verdict::Agreed), "{}\n{mir}", verdict.diagnostic().unwrap());
        }
        Outcome { remarks, mir }
    }
}

impl Outcome {
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.remarks.contains(words), "`{words}` is not among:\n{}\n{}", self.remarks, self.mir);
        self
    }

    #[track_caller]
    pub fn has(&self, count: usize, text: &str) -> &Self {
        assert_eq!(self.mir.matches(text).count(), count, "`{text}` in\n{}\n{}", self.mir, self.remarks);
        self
    }
}

pub(crate) fn parse(text: &str) -> Module {
    Module::parse("test.mir", text, &TargetOptions::default())
        .unwrap_or_else(|errors| panic!("{} at {:?}\n{text}", errors[0], errors[0].location()))
}

/// Adds what tests leave out: the class of a result that is a `vgpr_32`, and the opcode's implicit operands.
fn completed(line: &str) -> String {
    let (code, memory) =
        line.split_once(" ::").map_or((line, String::new()), |(code, rest)| (code, format!(" ::{rest}")));
    let (results, instruction) = code.split_once(" = ").map_or((String::new(), code), |(results, rest)| {
        let class = if results.contains([':', '$']) { "" } else { ":vgpr_32" };
        (format!("{results}{class} = "), rest)
    });
    let Some(opcode) = instruction.split(' ').next().and_then(crate::target::Opcode::named) else { return line.into() };
    let desc = crate::target::Isa::DEFAULT.desc(opcode);
    let defs = desc
        .implicit_defs()
        .iter()
        .filter(|_| !line.contains("implicit-def"))
        .map(|reg| format!(", implicit-def {reg}"));
    let implicit: String = defs.chain(desc.implicit_uses().iter().map(|reg| format!(", implicit {reg}"))).collect();
    format!("{results}{instruction}{implicit}{memory}")
}
