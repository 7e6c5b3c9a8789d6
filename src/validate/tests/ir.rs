//! Pairs of functions in LLVM IR whose verdict is known, and IR against machine code.

use super::*;
use crate::syntax::IrFile;

/// The verdict on the first function of each text, with few runs so that it is quick.
fn verdict(before: &str, after: &str) -> &'static str {
    verdict_after(12, before, after)
}

fn verdict_after(runs: u32, before: &str, after: &str) -> &'static str {
    let options = TargetOptions::default();
    let sources = [before, after].map(|text| std::sync::Arc::new(Source::new("test", text.into()).unwrap()));
    let irs = sources.clone().map(|it| IrFile::recognises(it.text()).then(|| IrFile::new(it, &options).unwrap()));
    let modules = sources.map(|source| parse(source, &options).module);
    let files = [0, 1].map(|side| irs[side].as_ref().map_or(File::Machine(&modules[side]), File::Ir));
    let verdict =
        validate_modules(files, Some("f"), &Options { runs: Some(runs), ..Options::without_proofs() }, |_| {})
            .remove(0)
            .verdict;
    verdict.diagnostic().inspect(|reason| println!("{reason}"));
    match verdict {
        Verdict::Agreed => "agreed",
        Verdict::Refuted(_) => "refuted",
        Verdict::Inconclusive(_) => "inconclusive",
    }
}

fn returning(ty: &str, body: &str) -> String {
    format!("define {ty} @f({ty} %a, {ty} %b, {ty} %c) {{\n{body}\nret {ty} %r\n}}")
}

/// A kernel of two waves, in which `%p` points to the thread's own dword of `%out`.
fn kernel(globals: &str, body: &str) -> String {
    format!(
        "{globals}
define amdgpu_kernel void @f(ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %in) \"amdgpu-flat-work-group-size\"=\"1,64\" {{
entry:
%id = call i32 @llvm.amdgcn.workitem.id.x()
%p = getelementptr i32, ptr addrspace(1) %out, i32 %id
{body}
ret void\n}}"
    )
}

#[test]
fn poison_may_be_removed_and_not_added() {
    let [plain, flagged] = ["add", "add nsw"].map(|add| returning("i32", &format!("%r = {add} i32 %a, %b")));
    assert_eq!([verdict(&flagged, &plain), verdict(&plain, &flagged)], ["agreed", "refuted"]);
}

#[test]
fn inputs_that_break_an_assumption_do_not_clear_a_wrong_change() {
    // Only a pointer that is 17 past a multiple of 64 is valid, and on others the two bytes are often equal.
    let load = |offset: u32, align: u32| {
        format!(
            "define i8 @f(ptr addrspace(1) %p) {{\n  %at = getelementptr i8, ptr addrspace(1) %p, i64 {offset}
              %byte = load i8, ptr addrspace(1) %at, align {align}\n  ret i8 %byte\n}}"
        )
    };
    assert_ne!(verdict(&load(47, 64), &load(46, 1)), "agreed");
    assert_eq!(verdict(&load(47, 64), &load(47, 1)), "agreed");
}

#[test]
fn floats_have_just_the_freedom_that_their_flags_give() {
    let split = |flag| returning("float", &format!("%m = fmul {flag} float %a, %b\n%r = fadd {flag} float %m, %c"));
    let fused = |a| returning("float", &format!("%r = call float @llvm.fma.f32(float {a}, float %b, float %c)"));
    assert_eq!(verdict(&split("contract"), &fused("%a")), "agreed");
    assert_eq!(verdict(&split(""), &fused("%a")), "refuted");
    assert_eq!(verdict(&split("contract"), &fused("%c")), "refuted");
}

#[test]
fn a_fused_double_may_differ_in_both_dwords_where_its_terms_cancel() {
    let storing = |value: &str| {
        let body = format!(
            "%from = getelementptr double, ptr addrspace(1) %in, i32 %id\n%a = load double, ptr addrspace(1) %from
             %square = fmul double %a, %a\n%minus = fneg double %square\n{value}
             %to = getelementptr double, ptr addrspace(1) %out, i32 %id\nstore double %r, ptr addrspace(1) %to"
        );
        kernel("", &body)
    };
    let split = storing("%m = fmul contract double %a, %a\n%r = fadd contract double %m, %minus");
    assert_eq!(
        verdict(&split, &storing("%r = call double @llvm.fma.f64(double %a, double %a, double %minus)")),
        "agreed"
    );
}

#[test]
fn lds_variables_may_be_packed_but_not_overlaid() {
    let body = |a: &str, b: &str| {
        format!(
            "%a = getelementptr i32, ptr addrspace(3) {a}, i32 %id\n%b = getelementptr i32, ptr addrspace(3) {b}, i32 %id
             store i32 %id, ptr addrspace(3) %a\nstore i32 7, ptr addrspace(3) %b
             %v = load i32, ptr addrspace(3) %a\nstore i32 %v, ptr addrspace(1) %p"
        )
    };
    let apart = "@a = addrspace(3) global [64 x i32] poison\n@b = addrspace(3) global [64 x i32] poison";
    let packed = "@all = addrspace(3) global [128 x i32] poison, !absolute_symbol !0\n!0 = !{i32 0, i32 1}";
    let at =
        |offset| kernel(packed, &body(&format!("getelementptr (i8, ptr addrspace(3) @all, i32 {offset})"), "@all"));
    let before = kernel(apart, &body("@a", "@b"));
    assert_eq!([verdict(&before, &at(256)), verdict(&before, &at(0))], ["agreed", "refuted"]);
}

#[test]
fn the_address_of_a_stack_object_is_free() {
    let body = "%x = alloca i32, addrspace(5)\n%r = ptrtoint ptr addrspace(5) %x to i32";
    let moved = format!("%first = alloca [5 x i32], addrspace(5)\n{body}");
    assert_eq!(verdict(&returning("i32", body), &returning("i32", &moved)), "agreed");
}

#[test]
fn an_atomic_may_become_a_loop_that_is_as_strong() {
    let before = kernel("", "%v = atomicrmw add ptr addrspace(1) %p, i32 3 seq_cst");
    let looping = |ordering| {
        let body = format!(
            "%first = load i32, ptr addrspace(1) %p\nbr label %retry\nretry:
             %old = phi i32 [%first, %entry], [%found, %retry]\n%new = add i32 %old, 3
             %pair = cmpxchg ptr addrspace(1) %p, i32 %old, i32 %new {ordering} monotonic
             %found = extractvalue {{i32, i1}} %pair, 0\n%is_done = extractvalue {{i32, i1}} %pair, 1
             br i1 %is_done, label %done, label %retry\ndone:"
        );
        kernel("", &body)
    };
    assert_eq!([verdict(&before, &looping("seq_cst")), verdict(&before, &looping("monotonic"))], ["agreed", "refuted"]);
}

#[test]
fn an_atomic_that_changes_nothing_may_become_a_load() {
    let load = kernel("", "%v = load atomic i16, ptr addrspace(1) %p monotonic, align 2");
    let as_load = |(operation, operand): (&str, i16)| {
        verdict(&kernel("", &format!("%v = atomicrmw {operation} ptr addrspace(1) %p, i16 {operand} monotonic")), &load)
    };
    let idle = [("or", 0), ("and", -1), ("umax", 0), ("umin", -1), ("min", i16::MAX), ("max", i16::MIN)];
    assert_eq!(idle.map(as_load), ["agreed"; 6]);
    assert_eq!([("and", 0), ("min", i16::MAX - 1), ("max", i16::MAX)].map(as_load), ["refuted"; 3]);
}

#[test]
fn a_volatile_access_may_be_split_but_not_dropped() {
    let half = |offset| {
        format!(
            "%h{offset} = getelementptr i8, ptr addrspace(1) %p, i32 {offset}\nload volatile i16, ptr addrspace(1) %h{offset}\n"
        )
    };
    let before = kernel("", "%v = load volatile i32, ptr addrspace(1) %p");
    assert_eq!(verdict(&before, &kernel("", &(half(2) + &half(0)))), "agreed");
    assert_eq!(verdict(&before, &kernel("", &half(0))), "refuted");
}

#[test]
fn an_unknown_intrinsic_never_leads_to_a_refutation() {
    let unknown = |operand| returning("i32", &format!("%r = call i32 @llvm.amdgcn.novel(i32 {operand})"));
    assert_eq!(
        [verdict(&unknown("%a"), &unknown("%a")), verdict(&unknown("%a"), &unknown("%b"))],
        ["agreed", "inconclusive"]
    );
}

#[test]
fn ir_meets_machine_code_in_the_registers_of_the_calling_convention() {
    let parameters = "i8 signext %a, i32 inreg %b";
    let ir = format!("define i32 @f({parameters}) {{\n%w = sext i8 %a to i32\n%r = sub i32 %w, %b\nret i32 %r\n}}");
    let machine = |opcode| callable(parameters, &format!("$vgpr0 = {opcode} $vgpr0, $sgpr0, 0, implicit $exec"));
    assert_eq!([verdict(&ir, &machine("V_SUB_U32_e64")), verdict(&machine("V_SUB_U32_e64"), &ir)], ["agreed"; 2]);
    assert_eq!([verdict(&ir, &machine("V_ADD_U32_e64")), verdict(&machine("V_ADD_U32_e64"), &ir)], ["refuted"; 2]);
}

#[test]
fn machine_code_follows_its_ir_through_inline_assembly() {
    let ir = "define i32 @f(i32 %a, i32 %b) {
        %x = call i32 asm \"v_novel $0, $1\", \"=v,v\"(i32 %a)
        %sum = add i32 %b, 1
        %r = xor i32 %x, %sum
        store i32 %sum, ptr addrspace(3) inttoptr (i32 64 to ptr addrspace(3))
        ret i32 %r\n}";
    let machine = |operand, addend| {
        let body = format!(
            "INLINEASM &\"v_novel $0, $1\", 0, 1245194, def $vgpr2, 1245193, {operand}
             $vgpr1 = V_ADD_U32_e64 $vgpr1, {addend}, 0, implicit $exec
             $vgpr3 = V_MOV_B32_e32 64, implicit $exec
             DS_WRITE_B32_gfx9 $vgpr3, $vgpr1, 0, 0, implicit $exec
             $vgpr0 = V_XOR_B32_e64 $vgpr2, $vgpr1, implicit $exec"
        );
        verdict(ir, &callable("i32 %a, i32 %b", &body))
    };
    assert_eq!(
        [machine("$vgpr0", 1), machine("$vgpr0", 2), machine("$vgpr1", 1)],
        ["agreed", "refuted", "inconclusive"]
    );
}

#[test]
fn inline_assembly_must_get_its_operands_in_order() {
    let ir =
        "define i32 @f(i32 %a, i32 %b) {\n%r = call i32 asm \"v_novel\", \"=v,v,v\"(i32 %a, i32 %b)\nret i32 %r\n}";
    let machine = |first, second| {
        let body = format!("INLINEASM &v_novel, 0, 1245194, def $vgpr0, 1245193, {first}, 1245193, {second}");
        verdict(ir, &callable("i32 %a, i32 %b", &body))
    };
    assert_eq!([machine("$vgpr0", "$vgpr1"), machine("$vgpr1", "$vgpr0")], ["agreed", "inconclusive"]);
}

#[test]
fn an_image_access_must_get_its_opcode_its_dimension_and_its_coordinates_in_order() {
    let parameters = "<4 x i32> inreg %unused, <8 x i32> inreg %image, i32 %x, i32 %y";
    let ir = format!(
        "define float @f({parameters}) {{
           %r = call float @llvm.amdgcn.image.load.mip.1d.f32.i32(i32 1, i32 %x, i32 %y, <8 x i32> %image, i32 0, i32 0)
           ret float %r\n}}"
    );
    let machine = |opcode, address, dimension| {
        let image = "$sgpr16_sgpr17_sgpr18_sgpr19_sgpr20_sgpr21_sgpr22_sgpr23";
        let load =
            format!("$vgpr0 = {opcode}_V1_V2_nsa_gfx11 {address}, {image}, 1, {dimension}, -1, 0, 0, 0, 0, 0, 0");
        let body = format!("{load}, implicit $exec :: (load (s32), addrspace 8)");
        verdict(&ir, &callable(parameters, &body))
    };
    assert_eq!(machine("IMAGE_LOAD_MIP", "$vgpr0, $vgpr1", 0), "agreed");
    assert_eq!(machine("IMAGE_LOAD_MIP", "$vgpr1, $vgpr0", 0), "inconclusive");
    assert_eq!(machine("IMAGE_LOAD_MIP", "$vgpr0, $vgpr1", 1), "inconclusive");
    assert_eq!(machine("IMAGE_LOAD_MIP_PCK", "$vgpr0, $vgpr1", 0), "inconclusive");
}

#[test]
fn a_load_with_a_status_needs_its_result_set_to_zero() {
    let loading = |status: u32| {
        let body = format!(
            "%zero:vgpr_32 = V_MOV_B32_e32 0\n%status:vgpr_32 = V_MOV_B32_e32 {status}
             %old:vreg_64 = REG_SEQUENCE %zero, %subreg.sub0, %status, %subreg.sub1
             %new:vreg_64 = BUFFER_LOAD_DWORD_TFE_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 0, 0, implicit %old(tied-def 0)
             $vgpr0 = COPY %new.sub1"
        );
        callable("<4 x i32> inreg %buffer", &body)
    };
    let ir = "define i32 @f(<4 x i32> inreg %buffer) {
        %both = call { i32, i32 } @llvm.amdgcn.raw.buffer.load.sl_i32i32s(<4 x i32> %buffer, i32 0, i32 0, i32 0)
        %status = extractvalue { i32, i32 } %both, 1\n  ret i32 %status\n}";
    let unset = loading(0).replace("%status:vgpr_32 = V_MOV_B32_e32 0", "%status:vgpr_32 = IMPLICIT_DEF");
    for before in [ir, &loading(0)] {
        let agrees = |after: &str| verdict(before, after) == "agreed";
        assert_eq!([&loading(0), &loading(1), &unset].map(|after| agrees(after)), [true, false, false]);
    }
}

#[test]
fn a_derivative_needs_the_coordinates_of_helper_threads() {
    let parameters = "<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %u";
    let ir = format!(
        "define amdgpu_ps float @f({parameters}) {{\n  %v = fneg float %u
           %r = call float @llvm.amdgcn.image.sample.1d(i32 1, float %v, <8 x i32> %image, <4 x i32> %sampler, i1 0, i32 0, i32 0)
           ret float %r\n}}"
    );
    let machine = |first: &str| {
        let descriptors = "$sgpr0_sgpr1_sgpr2_sgpr3_sgpr4_sgpr5_sgpr6_sgpr7, $sgpr8_sgpr9_sgpr10_sgpr11";
        let body = indented(&format!(
            "bb.0:\nliveins: $vgpr0, {descriptors}\n$sgpr12 = S_MOV_B32 $exec_lo\n{first}
             $vgpr1 = V_XOR_B32_e32 -2147483648, $vgpr0, implicit $exec
             $exec_lo = S_AND_B32 $exec_lo, $sgpr12, implicit-def $scc
             $vgpr0 = IMAGE_SAMPLE_V1_V1_gfx11 $vgpr1, {descriptors}, 1, 0, 0, 0, 0, 0, 0, 0, 0, implicit $exec
             SI_RETURN_TO_EPILOG $vgpr0"
        ));
        let head = format!("--- |\n  define amdgpu_ps float @f({parameters}) {{\n    unreachable\n  }}\n...\n---\n");
        format!("{head}name: f\nmachineFunctionInfo: {{ mode: {{ ieee: false }} }}\nbody: |\n{body}")
    };
    assert_eq!(verdict(&ir, &machine("$exec_lo = S_WQM_B32 $exec_lo, implicit-def $scc")), "agreed");
    assert_ne!(verdict(&ir, &machine("")), "agreed");
}

#[test]
fn threads_may_have_descriptors_that_differ_in_any_one_dword() {
    let loading = |setup: &str, descriptor: &str| {
        format!(
            "define i32 @f(<4 x i32> %own) {{\n{setup}
               %r = call i32 @llvm.amdgcn.raw.buffer.load.i32(<4 x i32> {descriptor}, i32 0, i32 0, i32 0)\n  ret i32 %r\n}}"
        )
    };
    for dword in 0..3 {
        let sharing = format!(
            "%part = extractelement <4 x i32> %own, i32 {dword}
             %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %part)
             %mixed = insertelement <4 x i32> %own, i32 %first, i32 {dword}"
        );
        assert_eq!(verdict(&loading("", "%own"), &loading(&sharing, "%mixed")), "refuted", "{dword}");
    }
}

#[test]
fn a_typed_buffer_load_must_get_its_format() {
    let parameters = "<4 x i32> inreg %buffer, i32 %x";
    let ir = format!(
        "define float @f({parameters}) {{
           %r = call float @llvm.amdgcn.raw.tbuffer.load.f32(<4 x i32> %buffer, i32 %x, i32 0, i32 22, i32 0)
           ret float %r\n}}"
    );
    let machine = |opcode, format| {
        let load = format!("$vgpr0 = {opcode}_OFFEN $vgpr0, $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, {format}0, 0");
        verdict(&ir, &callable(parameters, &format!("{load}, implicit $exec :: (load (s32), addrspace 8)")))
    };
    assert_eq!(machine("TBUFFER_LOAD_FORMAT_X", "22, "), "agreed");
    assert_eq!(machine("TBUFFER_LOAD_FORMAT_X", "20, "), "inconclusive");
    assert_eq!(machine("BUFFER_LOAD_FORMAT_X", ""), "inconclusive");
}

#[test]
fn an_export_must_get_its_target_and_its_channels_in_order() {
    let ir = "define void @f(float %a, float %b) {
        call void @llvm.amdgcn.exp.f32(i32 1, i32 3, float %a, float %b, float poison, float poison, i1 true, i1 false)
        ret void\n}";
    let machine = |start: &str| {
        let body = format!("{start}, undef $vgpr0, undef $vgpr0, 0, 0, 3, implicit $exec");
        verdict(ir, &callable("float %a, float %b", &body))
    };
    assert_eq!(machine("EXP_DONE 1, $vgpr0, $vgpr1"), "agreed");
    for wrong in ["EXP_DONE 1, $vgpr1, $vgpr0", "EXP_DONE 2, $vgpr0, $vgpr1", "EXP 1, $vgpr0, $vgpr1"] {
        assert_eq!(machine(wrong), "inconclusive", "{wrong}");
    }
}

#[test]
fn a_long_sum_of_products_may_be_fused_throughout() {
    let summing = |step: &str| {
        let body = format!(
            "br label %loop\nloop:
             %i = phi i32 [0, %entry], [%next, %loop]\n%sum = phi float [0.0, %entry], [%new, %loop]
             %at = add i32 %i, %id\n%from = getelementptr float, ptr addrspace(1) %in, i32 %at
             %a = load float, ptr addrspace(1) %from\n{step}
             %next = add i32 %i, 1\n%more = icmp ult i32 %next, 200\nbr i1 %more, label %loop, label %done
             done:\nstore float %new, ptr addrspace(1) %p"
        );
        kernel("", &body)
    };
    let split = summing("%m = fmul contract float %a, %a\n%new = fadd contract float %m, %sum");
    assert_eq!(verdict(&split, &summing("%new = call float @llvm.fma.f32(float %a, float %a, float %sum)")), "agreed");
}

#[test]
fn a_killed_thread_has_no_more_effects() {
    let shader = |first: &str, second: &str| {
        format!(
            "define amdgpu_ps void @f(ptr addrspace(1) %p, i32 %a) {{
             %keeps = icmp ult i32 %a, 9\n{first}\n{second}\nret void\n}}"
        )
    };
    let (kill, store) = ("call void @llvm.amdgcn.kill(i1 %keeps)", "store i32 %a, ptr addrspace(1) %p");
    let before = shader(kill, store);
    assert_eq!([verdict(&before, &before), verdict(&before, &shader(store, kill))], ["agreed", "refuted"]);
}

#[test]
fn only_a_block_that_is_proved_dead_may_be_deleted_unseen() {
    let guarded = |condition| {
        let body = format!(
            "{condition}\nbr i1 %rare, label %then, label %join\nthen:\n%d = add i32 %a, 1\nret i32 %d\njoin:\n%r = add i32 %b, 0"
        );
        verdict(&returning("i32", &body), &returning("i32", "%r = add i32 %b, 0"))
    };
    assert_eq!(guarded("%m = call i32 @llvm.smin.i32(i32 %a, i32 1)\n%rare = icmp sgt i32 %m, 64"), "agreed");
    let greatest = "%o = or i32 %a, 65\n%m = call i32 @llvm.umax.i32(i32 %o, i32 %c)\n%rare = icmp ult i32 %m, 2";
    assert_eq!(guarded(greatest), "agreed");
    assert_ne!(
        guarded("%m = mul i32 %a, 987654321\n%h = mul i32 %m, %m\n%rare = icmp eq i32 %h, 1234567881"),
        "agreed"
    );
}

#[test]
fn a_forced_block_is_not_cleared_by_one_input_that_hides_its_fault() {
    let masking = |mask: u32| {
        format!(
            "define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %a, i32 %b, i32 %c) {{
               %m = mul i32 %a, 987654321\n%h = mul i32 %m, %m\n%rare = icmp eq i32 %h, 1234567881
               %less = icmp ult i32 %b, %c\n%z = zext i1 %less to i32\nstore i32 %z, ptr addrspace(1) %p
               br i1 %rare, label %then, label %join
             then:\n%d = and i32 %b, {mask}\nstore i32 %d, ptr addrspace(1) %p\nret void
             join:\nret void\n}}"
        )
    };
    assert_eq!([0, 255].map(|mask| verdict(&masking(0), &masking(mask))), ["agreed", "inconclusive"]);
}

#[test]
fn a_block_that_can_only_overrun_lds_is_still_compared() {
    let reading = |operation: &str| {
        format!(
            "@s = internal addrspace(3) global [2 x i32] poison
             define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %n) {{
               store i32 %n, ptr addrspace(3) @s
               store i32 %n, ptr addrspace(1) %out
               %far = icmp ugt i32 %n, 5
               br i1 %far, label %past, label %end
             past:
               %beyond = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @s, i32 9)
               %first = load i32, ptr addrspace(3) @s
               %r = {operation}
               store i32 %r, ptr addrspace(1) %out
               br label %end
             end:
               ret void
             }}"
        )
    };
    assert_eq!(verdict(&reading("add i32 %first, %first"), &reading("shl i32 %first, 1")), "agreed");
    assert_eq!(verdict(&reading("add i32 %first, %first"), &reading("or i32 %first, 1")), "inconclusive");
}

#[test]
fn a_message_must_get_its_opcode_and_its_number() {
    let ir = "define i32 @f() {\n%r = call i32 @llvm.amdgcn.s.sendmsg.rtn.i32(i32 128)\nret i32 %r\n}";
    let machine = |inst| verdict(ir, &callable("", &format!("$sgpr4 = {inst}\n$vgpr0 = COPY $sgpr4")));
    assert_eq!(
        ["S_SENDMSG_RTN_B32 128", "S_SENDMSG_RTN_B32 129", "S_GETREG_B32 128"].map(machine),
        ["agreed", "inconclusive", "inconclusive"]
    );
}

#[test]
fn a_ray_must_get_its_operands_in_order() {
    let parameters = "<4 x i32> inreg %tree, i32 %node, float %extent, <3 x float> %v";
    let ir = format!(
        "define i32 @f({parameters}) {{
           %hit = call <4 x i32> @llvm.amdgcn.image.bvh.intersect.ray(i32 %node, float %extent, <3 x float> %v,
             <3 x float> %v, <3 x float> %v, <4 x i32> %tree)
           %r = extractelement <4 x i32> %hit, i32 0\nret i32 %r\n}}"
    );
    let machine = |first| {
        let (vectors, tree) = (["$vgpr2_vgpr3_vgpr4"; 3].join(", "), "$sgpr0_sgpr1_sgpr2_sgpr3");
        let body = format!(
            "$vgpr0_vgpr1_vgpr2_vgpr3 = IMAGE_BVH_INTERSECT_RAY_nsa_gfx11 {first}, {vectors}, {tree}, 0, implicit $exec"
        );
        verdict(&ir, &callable(parameters, &body))
    };
    assert_eq!(["$vgpr0, $vgpr1", "$vgpr1, $vgpr0"].map(machine), ["agreed", "inconclusive"]);
}

#[test]
fn an_intrinsic_that_needs_a_uniform_operand_may_read_it_from_any_thread() {
    let ir = "define i32 @f(i32 %a) {\n%r = call i32 @llvm.amdgcn.s.quadmask.i32(i32 %a)\nret i32 %r\n}";
    let machine = |read, opcode| {
        let body = format!("%a:sreg_32 = {read} $vgpr0\n%r:sreg_32 = {opcode} %a, implicit-def $scc\n$vgpr0 = COPY %r");
        callable("i32 %a", &body)
    };
    for before in [ir, &machine("COPY", "S_QUADMASK_B32")] {
        let after = |opcode| verdict_after(200, before, &machine("V_READFIRSTLANE_B32", opcode));
        assert_eq!(["S_QUADMASK_B32", "S_WQM_B32"].map(after), ["agreed", "refuted"]);
    }
}

#[test]
fn a_store_that_helper_threads_may_make_refutes_nothing() {
    let ir = "define amdgpu_vs void @f(ptr addrspace(1) %p, i32 %a) {
        %w = call i32 @llvm.amdgcn.wqm.i32(i32 %a)\nstore i32 %w, ptr addrspace(1) %p\nret void\n}";
    let machine = |stored| {
        let body = format!("%w:vgpr_32 = WQM {stored}, implicit $exec\nGLOBAL_STORE_DWORD $vgpr0_vgpr1, %w, 0, 0");
        let shader = callable("ptr addrspace(1) %p, i32 %a", &body).replace("define i32", "define amdgpu_vs void");
        verdict(ir, &shader.replace("SI_RETURN implicit $vgpr0", "S_ENDPGM 0"))
    };
    assert_eq!(["$vgpr2", "$vgpr0"].map(machine), ["agreed", "refuted"]);
}

#[test]
fn a_function_may_write_to_an_inactive_thread_only_if_its_ir_does() {
    let writing = "%r = call i32 @llvm.amdgcn.writelane.i32(i32 1, i32 5, i32 %a)";
    let final_code = |ir: &str| {
        let body = "$vgpr0 = V_WRITELANE_B32 1, 5, $vgpr0";
        callable("i32 %a", body)
            .replace("unreachable", &format!("{ir}\n    ret i32 %r"))
            .replace("SI_RETURN implicit $vgpr0", "S_SETPC_B64_return undef $sgpr30_sgpr31, implicit $vgpr0")
    };
    let source = format!("define i32 @f(i32 %a) {{\n{writing}\nret i32 %r\n}}");
    assert_eq!(verdict(&source, &final_code(writing)), "agreed");
    assert_eq!(verdict(&source, &final_code("%r = add i32 %a, 0")), "refuted");
}

#[test]
fn a_scalar_buffer_load_may_become_a_vector_load() {
    let loading = |call: &str| {
        format!("define i8 @f(<4 x i32> inreg %buffer, i32 %at) {{\n%r = call i8 @llvm.amdgcn.{call}\nret i8 %r\n}}")
    };
    let scalar = loading("s.buffer.load.i8(<4 x i32> %buffer, i32 %at, i32 0)");
    let vector = |base: u32| loading(&format!("raw.buffer.load.i8(<4 x i32> %buffer, i32 %at, i32 {base}, i32 0)"));
    assert_eq!([0, 1].map(|base| verdict_after(256, &scalar, &vector(base))), ["agreed", "refuted"]);
}

#[test]
fn a_shader_may_have_an_argument_in_the_register_of_the_stack_pointer() {
    let parameters = "<32 x i32> inreg %first, i32 inreg %last, ptr addrspace(1) %p";
    let ir = format!("define amdgpu_cs void @f({parameters}) {{\nstore i32 %last, ptr addrspace(1) %p\nret void\n}}");
    let machine = callable(parameters, "$vgpr2 = COPY $sgpr32\nGLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0")
        .replace("define i32", "define amdgpu_cs void")
        .replace("$sgpr3\n", "$sgpr32\n")
        .replace("SI_RETURN implicit $vgpr0", "S_ENDPGM 0");
    assert_eq!(verdict(&ir, &machine), "agreed");
}
