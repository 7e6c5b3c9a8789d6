//! Small functions of IR, and what each of four threads gets from them.

use std::sync::Arc;

use super::IrProgram;
use crate::interp::{Executable, NumberType, RegisterValue, RunSettings, State};
use crate::llvm_ir::{EmbeddedIr, IrModule};
use crate::source::Source;
use crate::target::Target;

/// Runs `body`, in which `%id` is the thread's number, and gives `%r` in hex for each thread, or why the run stopped.
fn run_with(others: &str, body: &str) -> String {
    let text = format!("define i32 @f(i32 %id) {{\nentry:\n{body}\nret i32 %r\n}}\n{others}");
    let ir = EmbeddedIr::whole(Arc::new(Source::new("test.ll", text).unwrap()));
    let program = &IrProgram::decode(&IrModule::new(&ir), "f", Target::default(), None).unwrap();
    let state = State { registers: vec![RegisterValue::new("$vgpr0", &[0, 1, 2, 3]).unwrap()], ..State::new(4) };
    let outcome = program.run(&state, RunSettings::strict(1000), None);
    if let Some(halt) = outcome.halt {
        return format!("{:?} at line {}: {}", halt.cause, halt.site.unwrap().line() - 2, halt.message);
    }
    let show =
        |word| u32::from_str_radix(&NumberType::Hex(32).show(word), 16).map_or("?".into(), |it| format!("{it:x}"));
    Vec::from_iter(outcome.returned[0].values.iter().map(|word| show(word.unwrap()))).join(" ")
}

fn run(body: &str) -> String {
    run_with("", body)
}

#[test]
fn threads_meet_again_after_a_loop_and_at_the_end_of_each_trip() {
    // Thread n makes n + 1 trips, and the odd ones take a detour on each. Every trip shifts in who is at the header.
    let body = "br label %head
        head:\n%trip = phi i32 [0, %entry], [%next, %more], [%next, %detour]
        %seen = phi i32 [0, %entry], [%all, %more], [%all, %detour]
        %here = call i32 @llvm.amdgcn.ballot.i32(i1 true)\n%up = shl i32 %seen, 4\n%all = or i32 %up, %here
        %next = add i32 %trip, 1\n%last = icmp eq i32 %trip, %id\nbr i1 %last, label %done, label %more
        done:\n%end = call i32 @llvm.amdgcn.ballot.i32(i1 true)\n%high = shl i32 %all, 4\n%r = or i32 %high, %end
        br label %exit
        more:\n%odd = trunc i32 %id to i1\nbr i1 %odd, label %detour, label %head
        detour:\nbr label %head\nexit:";
    assert_eq!(run(body), "ff fef fecf fec8f");
}

#[test]
fn phis_take_their_values_at_once() {
    let body =
        "br label %loop\nloop:\n%r = phi i32 [1, %entry], [%other, %loop]\n%other = phi i32 [2, %entry], [%r, %loop]
        %n = phi i32 [0, %entry], [%m, %loop]\n%m = add i32 %n, 1\n%go = icmp ult i32 %n, %id
        br i1 %go, label %loop, label %exit\nexit:";
    assert_eq!(run(body), "1 2 1 2");
}

#[test]
fn calls_may_recurse_and_differ_between_threads() {
    let others = "define i32 @sum(i32 %n) {\nswitch i32 %n, label %more [i32 0, label %none]\nnone:\nret i32 0
        more:\n%less = sub i32 %n, 1\n%rest = call i32 @sum(i32 %less)\n%r = add i32 %rest, %n\nret i32 %r\n}
define i32 @nine(i32 %n) {\nret i32 9\n}";
    let body = "%is_one = icmp eq i32 %id, 1\n%f = select i1 %is_one, ptr @nine, ptr @sum\n%r = call i32 %f(i32 %id)";
    assert_eq!(run_with(others, body), "0 9 3 6");
}

#[test]
fn poison_survives_memory_and_undefined_bits_can_be_masked() {
    let body = |value| {
        format!(
            "%p = alloca i32, addrspace(5)\nstore i32 {value}, ptr addrspace(5) %p
             %v = load i32, ptr addrspace(5) %p\n%r = and i32 %v, 0"
        )
    };
    assert_eq!([run(&body("poison")), run(&body("undef"))], ["? ? ? ?", "0 0 0 0"]);
}

#[test]
fn memory_has_the_layout_of_its_type() {
    let body = "%p = alloca {i8, <4 x i4>, i32}, addrspace(5)\n%flat = addrspacecast ptr addrspace(5) %p to ptr
        call void @llvm.memset.p0.i32(ptr %flat, i8 85, i32 8, i1 false)
        store {i8, <4 x i4>} {i8 1, <4 x i4> <i4 2, i4 3, i4 4, i4 6>}, ptr %flat
        %at = getelementptr i8, ptr addrspace(5) %p, i32 %id\n%byte = load i8, ptr addrspace(5) %at
        %r = zext i8 %byte to i32";
    assert_eq!(run(body), "1 55 32 64");
}

#[test]
fn whole_wave_mode_computes_in_inactive_threads() {
    let body = "%all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %id, i32 7)
        %next = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %all, i32 257, i32 15, i32 15, i1 false)
        %r = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %next)";
    assert_eq!(run(body), "1 2 3 7");
    assert_eq!(run("%r = call i32 @llvm.amdgcn.readlane.i32(i32 %id, i32 4)"), "? ? ? ?");
}

#[test]
fn undefined_behaviour_is_a_fault_at_its_line() {
    let on_stack = |offset| {
        format!(
            "%p = alloca i64, addrspace(5)\n%q = getelementptr i8, ptr addrspace(5) %p, i32 {offset}\n%r = load i32, ptr addrspace(5) %q"
        )
    };
    for (body, expected) in [
        ("%r = udiv i32 1, %id".into(), "Fault at line 1: this divides by zero"),
        (
            "%r = shl i32 1, 32\n%c = trunc i32 %r to i1\nbr i1 %c, label %a, label %a\na:".into(),
            "line 3: this condition is poison",
        ),
        (on_stack(8), "is outside every stack object"),
        (on_stack(2), "is not aligned to 4 bytes"),
        (
            "%r = call i32 @llvm.amdgcn.novel()".into(),
            "Unsupported at line 1: mirlane cannot execute the intrinsic `llvm.amdgcn.novel`",
        ),
    ] {
        assert!(run(&body).contains(expected), "{}", run(&body));
    }
}

#[test]
fn a_wave_reduces_floats() {
    let body = "%x = uitofp i32 %id to float\n%sum = call float @llvm.amdgcn.wave.reduce.fsub.f32(float %x, i32 0)
        %r = bitcast float %sum to i32";
    assert_eq!(run(body), "c0c00000 c0c00000 c0c00000 c0c00000");
}

#[test]
fn float_arithmetic_is_refused_once_halves_saturate() {
    let body =
        "call void @llvm.amdgcn.s.setreg(i32 1473, i32 1)\n%x = uitofp i32 %id to half\n%r = fptoui half %x to i32";
    let stop = run(body);
    assert!(stop.starts_with("Unsupported at line 2") && stop.contains("FP16_OVFL"), "{stop}");
}
