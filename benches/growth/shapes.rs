//! Functions that grow in one dimension, each chosen to hurt an algorithm that is not linear.

use std::fmt::Write;

/// Makes a MIR file, or a log, of about this many instructions.
pub type Shape = fn(usize) -> String;

pub const SHAPES: [(&str, Shape); 10] = [
    ("long chain", long_chain),
    ("half copies", half_copies),
    ("scalar branches", scalar_branches),
    ("nested loops", nested_loops),
    ("live nest", live_nest),
    ("nested ifs", nested_ifs),
    ("wide phi", wide_phi),
    ("many phis", many_phis),
    ("stores", stores),
    ("many functions", many_functions),
];

pub const LOG: (&str, Shape) = ("long log", long_log);

const EXEC_OPERANDS: &str = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";

/// `body` starts in bb.0 with the divergent `%own`, the uniform `%all` and `%v0`, and computes `result`.
fn function(name: &str, body: &str, result: &str) -> String {
    let lines = format!(
        "bb.0:
         liveins: $vgpr0_vgpr1, $vgpr2, $sgpr0
         %out:vreg_64 = COPY $vgpr0_vgpr1
         %own:vgpr_32 = COPY $vgpr2
         %all:sreg_32 = COPY $sgpr0
         %v0:sreg_32 = COPY %own
         {body}
         %result:vgpr_32 = COPY {result}
         GLOBAL_STORE_DWORD %out, %result, 0, 0, implicit $exec :: (store (s32), addrspace 1)
         SI_RETURN"
    );
    let header = format!("---\nname: {name}\ntracksRegLiveness: true\nbody: |\n");
    lines.lines().fold(header, |mut text, line| {
        _ = writeln!(text, "  {}", line.trim());
        text
    })
}

fn repeat(count: usize, piece: impl FnMut(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

fn chain(name: &str, size: usize) -> String {
    let body = repeat(size, |i| format!("%v{}:sreg_32 = S_MUL_I32 %v{i}, %all\n", i + 1));
    function(name, &body, &format!("%v{size}"))
}

fn long_chain(size: usize) -> String {
    chain("f", size)
}

fn many_functions(size: usize) -> String {
    repeat(size / 25, |i| chain(&format!("f{i}"), 18))
}

/// As `llc -print-changed` prints a module, and then five versions of each of its functions.
fn long_log(size: usize) -> String {
    const PASSES: [&str; 5] = ["amdgpu-isel", "si-fold-operands", "machine-cse", "greedy", "branch-relaxation"];
    let dumps = |function| {
        repeat(PASSES.len(), |version| {
            format!(
                "*** IR Dump After Pass ({}) on f{function} ***
# Machine code for function f{function}: NoPHIs, TracksLiveness, NoVRegs
bb.0:
  liveins: $vgpr0
  S_WAITCNT 0
  $vgpr0 = V_NOT_B32_e32 $vgpr0, implicit $exec
  S_NOP {version}
  SI_RETURN implicit $vgpr0
# End machine code for function f{function}.\n",
                PASSES[version]
            )
        })
    };
    let count = size / (4 * PASSES.len());
    let module = repeat(count, |function| format!("define i32 @f{function}(i32 %x) #0 {{\n  ret i32 %x\n}}\n"));
    format!("; ModuleID = 'log'\n{module}attributes #0 = {{ \"target-cpu\"=\"gfx1100\" }}\n{}", repeat(count, dumps))
}

fn half_copies(size: usize) -> String {
    let body = repeat(size / 2, |i| {
        format!(
            "%h{i}:vgpr_16 = COPY %v{i}.hi16
             %v{}:vgpr_32 = REG_SEQUENCE %h{i}, %subreg.lo16, %v{i}.lo16, %subreg.hi16\n",
            i + 1
        )
    });
    function("f", &body, &format!("%v{}", size / 2))
}

fn stores(size: usize) -> String {
    let body = repeat(size / 3, |i| {
        format!(
            "%l{i}:vgpr_32 = GLOBAL_LOAD_DWORD %out, {0}, 0, implicit $exec :: (load (s32), addrspace 1)
             %v{1}:vgpr_32 = V_XOR_B32_e64 %l{i}, %v{i}, implicit $exec
             GLOBAL_STORE_DWORD %out, %v{1}, {0}, 0, implicit $exec :: (store (s32), addrspace 1)\n",
            i % 256 * 8,
            i + 1
        )
    });
    function("f", &body, &format!("%v{}", size / 3))
}

fn scalar_branches(size: usize) -> String {
    let body = repeat(size / 4, |i| {
        let (before, arm, join, next) = (2 * i, 2 * i + 1, 2 * i + 2, i + 1);
        format!(
            "S_BITCMP1_B32 %all, {}, implicit-def $scc
             S_CBRANCH_SCC1 %bb.{join}, implicit $scc
             bb.{arm}:
             %w{i}:sreg_32 = S_MUL_I32 %v{i}, 7
             bb.{join}:
             %v{next}:sreg_32 = PHI %v{i}, %bb.{before}, %w{i}, %bb.{arm}\n",
            i % 32
        )
    });
    function("f", &body, &format!("%v{}", size / 4))
}

/// Each loop carries the one value, so few registers are live however deep the nest is.
fn nested_loops(size: usize) -> String {
    loop_nest(size / 4, |block, _| format!("%v{block}:sreg_32 = S_MUL_I32 %v{}, 3\n", block - 1))
}

/// Each loop keeps a value of its own live through those within it, so nearly all are spilled.
///
/// A level has forty instructions, since no more than about 20,000 long branches can cross one place.
fn live_nest(size: usize) -> String {
    const STEPS: usize = 36;
    loop_nest(size / 40, |block, header| {
        let step = |i| format!("%s{block}x{}:sreg_32 = S_MUL_I32 %s{block}x{i}, %all\n", i + 1);
        let (first, steps) = (format!("%s{block}x0:sreg_32 = COPY %v{}\n", block - 1), repeat(STEPS - 1, step));
        format!("{first}{steps}%v{block}:sreg_32 = S_MUL_I32 %s{block}x{}, %v{header}\n", STEPS - 1)
    })
}

/// `work` is given the numbers of a latch and of its header. Block `N` defines `%vN`.
fn loop_nest(depth: usize, work: impl Fn(usize, usize) -> String) -> String {
    let latch = |level: usize| 2 * depth - level;
    let headers =
        repeat(depth, |i| format!("bb.{0}:\n%v{0}:sreg_32 = PHI %v{i}, %bb.{i}, %v{1}, %bb.{1}\n", i + 1, latch(i)));
    let latches = repeat(depth, |i| {
        let (header, block) = (depth - i, depth + 1 + i);
        format!(
            "bb.{block}:
             {}S_CMP_EQ_U32 %all, {}, implicit-def $scc
             S_CBRANCH_SCC1 %bb.{header}, implicit $scc\n",
            work(block, header),
            99 + header,
        )
    });
    function("f", &format!("{headers}{latches}bb.{}:\n", 2 * depth + 1), &format!("%v{}", 2 * depth))
}

/// Divergent branches, nested sixteen deep and then again, since each level holds a saved EXEC.
fn nested_ifs(size: usize) -> String {
    const DEPTH: usize = 16;
    let nests = size / (5 * DEPTH);
    let body = repeat(nests, |nest| {
        let first = 2 * DEPTH * nest;
        let down = repeat(DEPTH, |level| {
            let (block, next, join) = (first + level, first + level + 1, first + 2 * DEPTH - level);
            format!(
                "%c{block}:sreg_32 = V_CMP_GT_U32_e64 %v{block}, {level}, implicit $exec
                 %m{block}:sreg_32 = SI_IF %c{block}, %bb.{join}, {EXEC_OPERANDS}
                 bb.{next}:
                 %v{next}:sreg_32 = S_MUL_I32 %v{block}, 5\n"
            )
        });
        let up = repeat(DEPTH, |level| {
            let (branch, inner, join) = (first + DEPTH - 1 - level, first + DEPTH + level, first + DEPTH + level + 1);
            format!(
                "bb.{join}:
                 %v{join}:sreg_32 = PHI %v{branch}, %bb.{branch}, %v{inner}, %bb.{inner}
                 SI_END_CF %m{branch}, {EXEC_OPERANDS}\n"
            )
        });
        down + &up
    });
    function("f", &body, &format!("%v{}", 2 * DEPTH * nests))
}

fn wide_phi(size: usize) -> String {
    let arms = size / 3;
    let tests = repeat(arms, |i| {
        format!(
            "bb.{0}:
             %v{0}:sreg_32 = S_MUL_I32 %v{i}, 3
             S_CMP_EQ_U32 %all, {i}, implicit-def $scc
             S_CBRANCH_SCC1 %bb.{1}, implicit $scc\n",
            i + 1,
            arms + 1
        )
    });
    let inputs = repeat(arms, |i| format!("%v{0}, %bb.{0}, ", i + 1));
    function("f", &format!("{tests}bb.{}:\n%met:sreg_32 = PHI {inputs}\n", arms + 1), "%met")
}

/// One loop that carries many values. All are live at once, and a thread's scratch holds at most 65,534.
fn many_phis(size: usize) -> String {
    let count = size / 4;
    let phis = repeat(count, |i| format!("%p{i}:sreg_32 = PHI %v0, %bb.0, %r{i}, %bb.1\n"));
    let steps =
        repeat(count, |i| format!("%q{i}:sreg_32 = S_MUL_I32 %p{i}, %all\n%r{i}:sreg_32 = S_MUL_I32 %q{i}, {i}\n"));
    let product = repeat(count, |i| format!("%v{}:sreg_32 = S_MUL_I32 %v{i}, %r{i}\n", i + 1));
    let repeats = "S_CMP_EQ_U32 %all, 7, implicit-def $scc\nS_CBRANCH_SCC1 %bb.1, implicit $scc\n";
    function("f", &format!("bb.1:\n{phis}{steps}{repeats}bb.2:\n{product}"), &format!("%v{count}"))
}
