use super::*;
use crate::ir::Function;
use crate::source::Source;
use crate::syntax::{TargetOptions, parse};

/// The function `f` of a file that embeds `ir`.
fn function(ir: &str) -> Function {
    let text = format!("--- |\n  {}\n...\n---\nname: f\n", ir.replace('\n', "\n  "));
    parse(Source::new("test.mir", text).unwrap(), &TargetOptions::default()).module.functions.remove(0)
}

fn initializer(ir: &str) -> Result<Vec<String>, String> {
    let func = function(ir);
    let module = IrModule::of(&func);
    let global = module.global("g").map_err(|error| error.labels()[0].1.clone())?.unwrap();
    let show = |chunk: &Chunk| match &chunk.content {
        Content::Bytes(bytes) => format!("{}: {bytes:02x?}", chunk.offset),
        Content::Address { global, addend } => format!("{}: {global}+{addend}", chunk.offset),
        Content::Distance { to, from, addend, size } => format!("{}: {to}-{from}+{addend} in {size}", chunk.offset),
    };
    Ok(global.variable.as_ref().unwrap().initializer.iter().flatten().map(show).collect())
}

#[test]
fn kernel_arguments_lie_where_llc_puts_them() {
    let func = function(
        "%S = type { i8, i64, [3 x i16] }
         define amdgpu_kernel void @f(ptr addrspace(1) noalias captures(none) %o, i8 %c, <3 x i32> %v,
             ptr addrspace(4) byref(%S) align 16 %s, ptr addrspace(3) align 4 %l, <{ i8, i16 }> %p, %S %a,
             i1 \"key\"=\"value\" %b, half %0, fp128 %q) !reqd_work_group_size !0 {
           ret void
         }
         !0 = !{i32 32, i32 2, i32 1}",
    );
    let module = IrModule::of(&func);
    let prototype = module.prototype(&func).unwrap().unwrap();
    let layout = prototype.kernel_arguments();
    let places = Vec::from_iter(layout.arguments.iter().map(|argument| (argument.offset, argument.ty.size)));
    assert_eq!(places, [(0, 8), (8, 1), (16, 16), (32, 24), (56, 4), (60, 3), (64, 24), (88, 1), (90, 2), (96, 16)]);
    assert_eq!((layout.size, layout.align), (112, 16));
    assert!(prototype.parameters[0].has("noalias") && prototype.parameters[8].name.is_none());
    assert_eq!(module.attachment(&prototype, "reqd_work_group_size"), [32, 2, 1].map(Metadata::Integer));
}

#[test]
fn parameters_follow_any_return_type() {
    let func = function("define hidden fastcc noundef range(i32 0, 9) { i32, half } @f(i16 inreg %x, ...) {\n}");
    let module = IrModule::of(&func);
    let prototype = module.prototype(&func).unwrap().unwrap();
    assert!(matches!(&prototype.parameters[..], [only] if only.name == Some("x") && only.has("inreg")));
    assert_eq!(module.global("f").unwrap().unwrap().visibility, Visibility::Hidden);
}

#[test]
fn initializers_become_bytes_and_addresses() {
    let mixed = "@g = constant { ptr, half, <3 x i16>, float, <4 x i1>, [2 x i8] } { \
        ptr getelementptr inbounds ([4 x i32], ptr @t, i64 0, i64 2), half 0xH3C00, <3 x i16> splat (i16 -2), \
        float 0x3FB99999A0000000, <4 x i1> <i1 true, i1 false, i1 true, i1 true>, [2 x i8] c\"a\\22\" }, align 8";
    let expected = ["0: t+8", "8: [00, 3c]", "16: [fe, ff, fe, ff, fe, ff]", "24: [cd, cc, cc, 3d, 0d, 61, 22]"];
    assert_eq!(initializer(mixed).unwrap(), expected);
    assert_eq!(initializer("@g = constant float 0x7FF4000000000000").unwrap(), ["0: [00, 00, a0, 7f]"]);
}

#[test]
fn numbers_in_the_text_size_nothing() {
    assert_eq!(initializer("@g = global [4000000000000 x i8] zeroinitializer"), Ok(Vec::new()));
    assert!(initializer("@g = global <4000000000 x i8> splat (i8 1)").is_err());
    assert!(initializer("@g = global [4000000000000 x [4000000000000 x i8]] undef").unwrap_err().contains("large"));
}

#[test]
fn nesting_is_bounded() {
    let deep = format!("@g = global {}i8{} undef", "[1 x ".repeat(10_000), "]".repeat(10_000));
    assert!(initializer(&deep).unwrap_err().contains("nested"));
    assert!(initializer("%t = type { %t }\n@g = global %t undef").unwrap_err().contains("nested"));
}

#[test]
fn named_types_cannot_multiply_without_end() {
    let doubled: String = (0..20).map(|level| format!("%t{} = type {{ %t{level}, %t{level} }}\n", level + 1)).collect();
    let with = |ty| initializer(&format!("%t0 = type {{}}\n{doubled}@g = global {ty} undef"));
    assert_eq!(with("%t10"), Ok(Vec::new()));
    assert!(with("%t20").unwrap_err().contains("large"));
    assert!(with("<1 x <1 x i8>>").unwrap_err().contains("nested"));
}

#[test]
fn a_malformed_address_space_is_an_error() {
    for ir in ["@g = addrspace(-1) global i8 0", "@g = addrspace global i8 0", "@g = global ptr addrspace(x) null"] {
        assert_eq!(initializer(ir).unwrap_err(), "expected an address space");
    }
}

#[test]
fn the_functions_of_a_file_share_one_index() {
    let text = "--- |\n  @g = global i8 0\n...\n---\nname: a\n...\n---\nname: b\n";
    let functions = parse(Source::new("test.mir", text.into()).unwrap(), &TargetOptions::default()).module.functions;
    assert!(IrModule::of(&functions[0]).global("g").unwrap().is_some());
    assert!(std::ptr::eq(functions[0].ir.index(), functions[1].ir.index()));
}

#[test]
fn an_lds_offset_table_holds_the_chosen_addresses() {
    let table = |range| {
        initializer(&format!(
            "@a = addrspace(3) global {{ i64, [4 x i32] }} poison, align 16, !absolute_symbol !0
             @g = addrspace(4) constant [3 x i32] [i32 ptrtoint (ptr addrspace(3) @a to i32), i32 poison, i32 ptrtoint \
                 (ptr addrspace(3) getelementptr inbounds ({{ i64, [4 x i32] }}, ptr addrspace(3) @a, i32 0, i32 1) to i32)]
             !0 = !{{{range}}}"
        ))
    };
    assert_eq!(table("i32 256, i32 257").unwrap(), ["0: [00, 01, 00, 00]", "8: [08, 01, 00, 00]"]);
    assert!(table("i32 256, i32 512").unwrap_err().contains("absolute_symbol"));
}

#[test]
fn casts_and_sums_are_folded() {
    let cases = [
        ("ptr addrspace(3) addrspacecast (ptr null to ptr addrspace(3))", "0: [ff, ff, ff, ff]"),
        (
            "i64 ptrtoint (ptr addrspace(3) inttoptr (i32 -1 to ptr addrspace(3)) to i64)",
            "0: [ff, ff, ff, ff, 00, 00, 00, 00]",
        ),
        ("i64 add nsw (i64 ptrtoint (ptr @t to i64), i64 5)", "0: t+5"),
        (
            "i16 trunc (i64 sub (i64 ptrtoint (ptr getelementptr (i8, ptr @t, i64 9) to i64), i64 ptrtoint (ptr @t to i64)) to i16)",
            "0: [09, 00]",
        ),
        ("i32 trunc (i64 sub (i64 ptrtoint (ptr @t to i64), i64 ptrtoint (ptr @g to i64)) to i32)", "0: t-g+0 in 4"),
        ("ptr no_cfi @t", "0: t+0"),
        ("ptr blockaddress(@t, %label)", "0: t+0"),
        ("<3 x i4> <i4 1, i4 -1, i4 3>", "0: [f1, 03]"),
        ("i130 -2", "0: [fe, ff, ff, ff, ff, ff, ff, ff, ff, ff, ff, ff, ff, ff, ff, ff, 03]"),
        ("x86_fp80 0xK4000C000000000000001", "0: [01, 00, 00, 00, 00, 00, 00, c0, 00, 40]"),
        (
            "fp128 0xL00000000000000014000900000000000",
            "0: [01, 00, 00, 00, 00, 00, 00, 00, 00, 00, 00, 00, 00, 90, 00, 40]",
        ),
    ];
    for (constant, expected) in cases {
        assert_eq!(initializer(&format!("@g = global {constant}")).unwrap(), [expected]);
    }
    assert!(initializer("@g = global ptr addrspacecast (ptr addrspace(3) null to ptr)").unwrap_err().contains("cast"));
    assert!(initializer("@g = global i32 ptrtoint (ptr @t to i32)").unwrap_err().contains("cast"));
}
