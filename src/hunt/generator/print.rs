//! Prints a kernel's graph as LLVM IR.
//!
//! | In an operation's text | Stands for |
//! |---|---|
//! | `$r`, `$0` to `$3` | The result and the operands. `$r.a` makes a name for a temporary. |
//! | `$T`, `$t` | The result's type, plain and mangled |
//! | `$S`, `$s` | The same for the first operand |
//! | `$B` | The booleans of the result's shape |
//! | `$P`, `$R` | A global pointer, or a buffer resource, that the kernel takes for this operation alone |
//! | `$A`, `$L` | An array of `$T`: eight elements on the stack, or one for each thread in LDS |

use std::fmt::{self, Write};
use std::mem;

use rustc_hash::FxHashMap;

use super::graph::{KERNEL_NAME, Kernel, Kind, Value};
use super::types::Type;

const GLOBAL_POINTER: &str = "ptr addrspace(1) noalias";

struct Printer<'k> {
    kernel: &'k Kernel,
    /// The values that are available at this point.
    names: FxHashMap<Value, String>,
    /// How many names have been made.
    count: usize,
    block: String,
    body: String,
    parameters: Vec<String>,
    allocas: String,
    /// Variables and callees.
    globals: String,
}

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (names, parameters, body, allocas, globals) = Default::default();
        let mut printer =
            Printer { kernel: self, names, count: 0, block: "entry".into(), body, parameters, allocas, globals };
        self.live().ones().filter(|&value| !self.nodes[value].is_nested).for_each(|value| _ = printer.value(value));
        self.outputs.iter().for_each(|&value| printer.store(value));

        let Printer { body, parameters, allocas, globals, .. } = printer;
        writeln!(
            out,
            "target triple = \"amdgcn-amd-amdhsa\"\n\n{globals}define amdgpu_kernel void @{KERNEL_NAME}({}) #0 !reqd_work_group_size !0 {{",
            parameters.join(", ")
        )?;
        writeln!(out, "entry:\n{allocas}  %tid = call i32 @llvm.amdgcn.workitem.id.x()\n{body}  ret void\n}}\n")?;
        write!(out, "attributes #0 = {{ \"amdgpu-flat-work-group-size\"=\"{0},{0}\"", self.threads)?;
        if let Some(limit) = self.register_limit {
            write!(out, " \"amdgpu-num-sgpr\"=\"{limit}\" \"amdgpu-num-vgpr\"=\"{limit}\"")?;
        }
        writeln!(out, " }}\n\n!0 = !{{i32 {}, i32 1, i32 1}}", self.threads)
    }
}

impl Printer<'_> {
    fn line(&mut self, text: impl fmt::Display) {
        _ = writeln!(self.body, "  {text}");
    }

    fn start_block(&mut self, label: String) {
        _ = writeln!(self.body, "{label}:");
        self.block = label;
    }

    fn new_name(&mut self) -> String {
        self.count += 1;
        format!("v{}", self.count)
    }

    /// The name of `value`, which is computed here unless it is available.
    fn value(&mut self, value: Value) -> String {
        if let Some(name) = self.names.get(&value) {
            return name.clone();
        }
        let node = &self.kernel.nodes[value];
        let name = match &node.kind {
            Kind::Constant(text) => text.clone(),
            &Kind::Input { is_uniform } => self.input(node.ty, is_uniform),
            Kind::Operation { text, .. } => self.operation(text, node.ty, &node.operands),
            Kind::Branch => self.branch(node.ty, &node.operands),
            Kind::Loop => self.repeat(node.ty, &node.operands),
            Kind::Carried => return self.value(node.operands[0]),
            Kind::Call => self.call(node.ty, node.operands[0]),
        };
        self.names.insert(value, name.clone());
        name
    }

    /// Computes `value` in code that does not dominate what follows.
    fn scoped(&mut self, value: Value) -> String {
        let outer = self.names.clone();
        let name = self.value(value);
        self.names = outer;
        name
    }

    /// Gives the kernel a buffer of `ty`, and returns the address of the thread's element.
    fn element(&mut self, buffer: &str, ty: Type) -> String {
        self.parameters.push(format!("{GLOBAL_POINTER} %{buffer}"));
        self.line(format!("%{buffer}.p = getelementptr {ty}, ptr addrspace(1) %{buffer}, i32 %tid"));
        format!("ptr addrspace(1) %{buffer}.p")
    }

    fn input(&mut self, ty: Type, is_uniform: bool) -> String {
        let (name, wide) = (self.new_name(), ty.in_memory());
        if is_uniform {
            self.parameters.push(format!("{wide} %{name}"));
        } else {
            let address = self.element(&format!("{name}.in"), wide);
            self.line(format!("%{name} = load {wide}, {address}"));
        }
        if wide == ty {
            return format!("%{name}");
        }
        self.line(format!("%{name}.low = trunc {wide} %{name} to {ty}"));
        format!("%{name}.low")
    }

    fn store(&mut self, value: Value) {
        let (mut stored, ty) = (self.value(value), self.kernel.nodes[value].ty);
        let (name, wide) = (self.new_name(), ty.in_memory());
        if wide != ty {
            self.line(format!("%{name} = zext {ty} {stored} to {wide}"));
            stored = format!("%{name}");
        }
        let address = self.element(&format!("{name}.out"), wide);
        self.line(format!("store {wide} {stored}, {address}"));
    }

    fn operation(&mut self, text: &str, ty: Type, operands: &[Value]) -> String {
        let values = Vec::from_iter(operands.iter().map(|&operand| self.value(operand)));
        let (name, source) = (self.new_name(), operands.first().map_or(ty, |&first| self.kernel.nodes[first].ty));
        if text.contains("$P") {
            self.parameters.push(format!("{GLOBAL_POINTER} %{name}.buffer"));
        } else if text.contains("$R") {
            self.parameters.push(format!("ptr addrspace(8) noalias %{name}.buffer"));
        } else if text.contains("$A") {
            _ = writeln!(self.allocas, "  %{name}.buffer = alloca [8 x {ty}], addrspace(5)");
        } else if text.contains("$L") {
            let threads = self.kernel.threads;
            _ = writeln!(self.globals, "@{name} = internal addrspace(3) global [{threads} x {ty}] poison\n");
        }
        let filled = |part: &str| {
            let meaning = match part.as_bytes()[0] {
                b'r' => format!("%{name}"),
                b'T' => ty.to_string(),
                b't' => ty.mangled(),
                b'S' => source.to_string(),
                b's' => source.mangled(),
                b'B' => ty.with_bits(1).to_string(),
                b'P' | b'R' | b'A' => format!("%{name}.buffer"),
                b'L' => format!("@{name}"),
                digit => values[usize::from(digit - b'0')].clone(),
            };
            meaning + &part[1..]
        };
        for line in text.lines() {
            let mut parts = line.trim().split('$');
            self.line(String::from_iter(parts.next().map(str::to_owned).into_iter().chain(parts.map(filled))));
        }
        format!("%{name}")
    }

    fn branch(&mut self, ty: Type, operands: &[Value]) -> String {
        let (condition, name) = (self.value(operands[0]), self.new_name());
        let is_ready = |arm: Value| self.names.contains_key(&arm);
        // An arm with nothing to compute needs no block, but the two edges of a branch must differ.
        let labels = ["then", if is_ready(operands[2]) { "join" } else { "else" }].map(|arm| format!("{name}.{arm}"));
        self.line(format!("br i1 {condition}, label %{}, label %{}", labels[0], labels[1]));
        let (head, join) = (self.block.clone(), format!("{name}.join"));
        let incoming = [0, 1].map(|arm| {
            if labels[arm] == join {
                return format!("[ {}, %{head} ]", self.value(operands[1 + arm]));
            }
            self.start_block(labels[arm].clone());
            let value = self.scoped(operands[1 + arm]);
            self.line(format!("br label %{join}"));
            format!("[ {value}, %{} ]", self.block)
        });
        self.start_block(join);
        self.line(format!("%{name} = phi {ty} {}", incoming.join(", ")));
        format!("%{name}")
    }

    fn repeat(&mut self, ty: Type, operands: &[Value]) -> String {
        let (trips, first, name) = (self.value(operands[0]), self.value(operands[1]), self.new_name());
        self.line(format!("%{name}.last = and i32 {trips}, 3"));
        self.line(format!("br label %{name}.loop"));
        let preheader = self.block.clone();
        self.start_block(format!("{name}.loop"));

        // The PHIs name the last block of the body, so the body is printed first.
        let (before, outer) = (mem::take(&mut self.body), self.names.clone());
        self.names.insert(operands[1], format!("%{name}"));
        let next = self.value(operands[2]);
        self.names = outer;
        let (body, latch) = (mem::replace(&mut self.body, before), self.block.clone());
        self.line(format!("%{name}.trip = phi i32 [ 0, %{preheader} ], [ %{name}.next, %{latch} ]"));
        self.line(format!("%{name} = phi {ty} [ {first}, %{preheader} ], [ {next}, %{latch} ]"));
        self.body += &body;
        self.line(format!("%{name}.next = add i32 %{name}.trip, 1"));
        self.line(format!("%{name}.more = icmp ult i32 %{name}.trip, %{name}.last"));
        self.line(format!("br i1 %{name}.more, label %{name}.loop, label %{name}.exit"));
        self.start_block(format!("{name}.exit"));
        next
    }

    fn call(&mut self, ty: Type, result: Value) -> String {
        let nodes = &self.kernel.nodes;
        let (mut pending, mut passed) = (vec![result], Vec::new());
        while let Some(value) = pending.pop() {
            match nodes[value].kind {
                Kind::Constant(_) => {}
                _ if nodes[value].is_nested => pending.extend(&nodes[value].operands),
                _ => passed.extend((!passed.contains(&value)).then_some(value)),
            }
        }
        let typed = |value: Value, name: &str| format!("{} {name}", nodes[value].ty);
        let arguments = Vec::from_iter(passed.iter().map(|&value| typed(value, &self.value(value))));
        let own = Vec::from_iter(passed.iter().zip(0..).map(|(&value, number)| (value, format!("%a{number}"))));
        let parameters = Vec::from_iter(own.iter().map(|(value, name)| typed(*value, name)));

        let names = mem::replace(&mut self.names, own.into_iter().collect());
        let (body, block) = (mem::take(&mut self.body), mem::replace(&mut self.block, "entry".into()));
        let (returned, name) = (self.value(result), self.new_name());
        let header = format!("define internal {ty} @{name}({}) noinline", parameters.join(", "));
        _ = writeln!(self.globals, "{header} {{\nentry:\n{}  ret {ty} {returned}\n}}\n", self.body);
        (self.names, self.body, self.block) = (names, body, block);
        self.line(format!("%{name} = call {ty} @{name}({})", arguments.join(", ")));
        format!("%{name}")
    }
}
