//! The meaning of the ALU's operations, against an outside oracle: LLVM's constant folder.
//!
//! llc compiles each expression of `operations.txt` for the scalar unit and for the vector unit, and
//! `run` must compute what `opt` folds the same expression to.

use std::fmt::Write;

use rayon::prelude::*;
use serde_json::json;

use crate::common::{TempFile, mirlane, program};

const SAMPLES: usize = 64;
const OUTPUT: u64 = 0x1_0000;
const INPUT: u64 = 0x2_0000;

const PIPELINES: [[&str; 3]; 3] = [
    ["-mcpu=gfx1100", "-mattr=+real-true16", "-stop-before=si-fix-sgpr-copies"],
    ["-mcpu=gfx1100", "-mattr=-real-true16", "-stop-after=branch-relaxation"],
    ["-mcpu=gfx1150", "-mattr=-real-true16,+wavefrontsize64", "-stop-after=branch-relaxation"],
];

struct Expression {
    ty: &'static str,
    instructions: &'static str,
}

impl Expression {
    fn all() -> Vec<Self> {
        let lines = include_str!("operations.txt").lines().filter(|line| !line.starts_with('#'));
        let expand = |(types, instructions): (&'static str, _)| {
            let types = match types {
                "int" => vec!["i8", "i16", "i32", "i64", "<2 x i16>"],
                "real" => vec!["half", "float", "double", "<2 x half>"],
                _ => types.split(' ').collect(),
            };
            types.into_iter().map(move |ty| Self { ty, instructions })
        };
        lines.filter_map(|line| line.split_once(": ")).flat_map(expand).collect()
    }

    fn element(&self) -> &'static str {
        self.ty.trim_start_matches("<2 x ").trim_end_matches('>')
    }

    fn element_bits(&self) -> u32 {
        match self.element() {
            "i8" => 8,
            "i16" | "half" => 16,
            "i32" | "float" => 32,
            _ => 64,
        }
    }

    /// `@op`, on bits held in `i64`s. It turns any NaN into one number, since payloads are unspecified.
    fn function(&self) -> String {
        let (is_vector, bits) = (self.ty != self.element(), self.element_bits());
        let (bits, conditions) = if is_vector { (2 * bits, "<2 x i1>") } else { (bits, "i1") };
        let (narrow, widen) = if bits == 64 { ("bitcast", "bitcast") } else { ("trunc", "zext") };
        let mut steps = Vec::new();
        for name in ["a", "b", "c"] {
            steps.push(format!("%{name}.bits = {narrow} i64 %{name}.in to i{bits}"));
            steps.push(format!("%{name} = bitcast i{bits} %{name}.bits to T"));
        }
        let (earlier, last) = self.instructions.rsplit_once("; ").unwrap_or(("", self.instructions));
        steps.extend(earlier.split("; ").map(String::from));
        if self.element().starts_with('i') {
            steps.push(format!("%result = {last}"));
        } else {
            steps.push(format!("%any = {last} \n %nan = fcmp uno T %any, %any"));
            steps.push(format!("%result = select {conditions} %nan, T splat (77.0), T %any"));
        }
        steps.push(format!("%bits = bitcast T %result to i{bits} \n %out = {widen} i{bits} %bits to i64"));
        let constant = if is_vector { format!("splat ({} ", self.element()) } else { String::new() };
        let body = steps.iter().map(|step| match step.split_once("splat (") {
            Some((before, rest)) if !is_vector => format!("{before}{}\n", rest.replacen(')', "", 1)),
            _ => step.replace("splat (", &constant) + "\n",
        });
        let body = String::from_iter(body).replace('T', self.ty);
        format!("define internal i64 @op(i64 %a.in, i64 %b.in, i64 %c.in) alwaysinline {{\n{body}ret i64 %out\n}}\n")
    }

    /// Zeros, extremes and their neighbours as both integers and floats, among random bits.
    fn inputs(&self) -> Vec<[u64; 3]> {
        let (mut rng, bits) = (fastrand::Rng::with_seed(1), self.element_bits());
        let mut element = || {
            let leading = rng.u64(..64) << (bits - 6);
            let pattern = [rng.u64(..), leading, leading.wrapping_sub(1), rng.u64(..16), !rng.u64(..16)];
            pattern[rng.usize(..pattern.len())] & u64::MAX >> (64 - bits)
        };
        (0..SAMPLES).map(|_| [(); 3].map(|()| element() | element().checked_shl(bits).unwrap_or(0))).collect()
    }

    /// `None` where the result is poison.
    fn folded(&self, inputs: &[[u64; 3]]) -> Vec<Option<u64>> {
        let mut module = self.function();
        for (index, input) in inputs.iter().enumerate() {
            let [a, b, c] = input.map(|bits| bits as i64);
            let call = format!("call i64 @op(i64 {a}, i64 {b}, i64 {c})");
            writeln!(module, "define i64 @case{index}() {{ %r = {call} \n ret i64 %r }}").unwrap();
        }
        let args = ["-S", "-mtriple=amdgcn-amd-amdhsa", "-passes=always-inline,instcombine<no-verify-fixpoint>"];
        let folded = program("opt-22", args, &module).exits(0);
        let results = folded.lines().filter_map(|line| line.strip_prefix("  ret i64 "));
        results.map(|result| result.parse::<i64>().ok().map(|bits| bits as u64)).collect()
    }

    /// One thread walks through the inputs. Its index makes the second kernel's values divergent.
    fn kernels(&self) -> String {
        let kernel = |(name, first)| {
            format!(
                "define amdgpu_kernel void @{name}(ptr addrspace(1) noalias %out, ptr addrspace(4) noalias %in) {{
                 entry: %thread = call i32 @llvm.amdgcn.workitem.id.x()
                   br label %loop
                 loop: %round = phi i32 [0, %entry], [%next, %loop]
                   %index = add i32 %round, {first}
                   %from = getelementptr [3 x i64], ptr addrspace(4) %in, i32 %index
                   %all = load [3 x i64], ptr addrspace(4) %from
                   %a = extractvalue [3 x i64] %all, 0
                   %b = extractvalue [3 x i64] %all, 1
                   %c = extractvalue [3 x i64] %all, 2
                   %result = call i64 @op(i64 %a, i64 %b, i64 %c)
                   %to = getelementptr i64, ptr addrspace(1) %out, i32 %index
                   store i64 %result, ptr addrspace(1) %to
                   %next = add i32 %round, 1
                   %more = icmp ult i32 %next, {SAMPLES}
                   br i1 %more, label %loop, label %end
                 end: ret void
                 }}\n"
            )
        };
        self.function() + &[("scalar", "0"), ("vector", "%thread")].map(kernel).concat()
    }

    fn disagreements(&self) -> Vec<String> {
        let inputs = self.inputs();
        let expected = self.folded(&inputs);
        if expected.iter().flatten().count() < SAMPLES / 2 {
            return vec![format!("{} {} does not fold", self.ty, self.instructions)];
        }
        let mut found = Vec::new();
        for pipeline in PIPELINES {
            let args = ["-mtriple=amdgcn-amd-amdhsa", "-o", "-"].into_iter().chain(pipeline);
            let mir = program("llc-22", args, &self.kernels()).exits(0);
            for kernel in ["scalar", "vector"] {
                let mut cases = inputs.iter().zip(&expected).zip(execute(&mir, kernel, &inputs));
                let wrong = cases.find(|((_, expected), actual)| expected.is_some_and(|bits| hex([bits]) != *actual));
                found.extend(
                    wrong.map(|case| format!("{} {} {kernel} {pipeline:?}: {case:x?}", self.ty, self.instructions)),
                );
            }
        }
        found
    }
}

fn hex(words: impl IntoIterator<Item = u64>) -> String {
    words.into_iter().map(|word| format!("{:016x}", word.swap_bytes())).collect()
}

/// Each result, as the hex of its bytes.
fn execute(mir: &str, kernel: &str, inputs: &[[u64; 3]]) -> Vec<String> {
    let state = json!({
        "threads": 1,
        "kernarg": hex([OUTPUT, INPUT]),
        "memory": [{"address": OUTPUT, "hex": hex([0; SAMPLES])}, {"address": INPUT, "hex": hex(inputs.concat())}],
    });
    let file = TempFile::holding(state.to_string());
    let args = ["run", "-", "--function", kernel, "--format", "json", "--state", &file.path];
    let result = mirlane(args, mir).json(0);
    let output = result["memory"][0]["hex"].as_str().unwrap();
    (0..SAMPLES).map(|index| output[16 * index..][..16].to_owned()).collect()
}

#[test]
#[ignore = "needs llc-22 and opt-22"]
fn run_computes_what_llvm_folds() {
    let disagreements: Vec<_> = Expression::all().par_iter().flat_map(Expression::disagreements).collect();
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
