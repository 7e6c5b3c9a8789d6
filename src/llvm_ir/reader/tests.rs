use crate::llvm_ir::*;
use crate::source::{Kind, Source};

fn with_module<T>(text: &str, look: impl FnOnce(&IrModule) -> T) -> T {
    look(&IrModule::new(&EmbeddedIr::whole(Source::new("test.ll", text.into()).unwrap().into())))
}

/// Why `lines`, the body of a function with a few parameters, are refused.
fn refusal(lines: &str) -> (Kind, String) {
    let text = format!("define void @f(i32 %x, i1 %c, ptr %p) {{\n{lines}\n}}");
    let error = with_module(&text, |module| module.function("f").unwrap_err());
    let (_, line, column) = error.location().unwrap();
    (error.kind(), format!("{}:{column}: {error}", line - 1))
}

const SAMPLE: &str = r#"
%pair = type { i32, <2 x half> }
@lds = internal addrspace(3) global [4 x %pair] poison, align 8
declare !dbg !0 i32 @llvm.read_register.i32(metadata) #1

define protected amdgpu_kernel void @f(ptr addrspace(1) noundef align 16 %out, i32, i128 %"a b") #0 !dbg !0 {
  %slot = alloca %pair, i32 2, align 16, addrspace(5)
    #dbg_declare(ptr addrspace(5) %slot, !0, !DIExpression(), !0)
  call i32 @llvm.read_register.i32(metadata !{!"exec_lo"}) nounwind
  switch i32 %2, label %cold [
    i32 -1, label %3
    i32 u0x10, label %cold ]
cold:
  %i = phi i32 [ 0, %1 ], [ 0, %1 ], [ %next, %cold ], !annotation !0
  %next = add nuw nsw i32 %i,
                          1
  %old = cmpxchg weak ptr addrspace(1) %out, i32 %i, i32 %0 syncscope("agent") release acquire
  %done = extractvalue { i32, i1 } %old, 1
  br i1 %done, label %3, label %cold
3:
  %v = load volatile <2 x half>, ptr addrspace(3) getelementptr inbounds ([4 x %pair], ptr addrspace(3) @lds, i32 0, i32 1, i32 1)
  %q = fdiv arcp afn <2 x half> %v, splat (half 0xH3C00), !fpmath !1
  %s = shufflevector <2 x half> %q, <2 x half> poison, <3 x i32> <i32 1, i32 poison, i32 0>
  %n = tail call noundef range(i32 0, 64) i32 @llvm.amdgcn.workitem.id.x() #1 [ "tag"(i128 -2) ], !range !2
  store atomic i32 %n, ptr addrspace(1) %out seq_cst, align 4, !nontemporal !{i32 1}
  ret void
}
attributes #0 = { nounwind "amdgpu-flat-work-group-size"="1,64" memory(argmem: readwrite) }
attributes #1 = { convergent }
!0 = !{}
!1 = !{float 2.500000e+00}
!2 = !{i32 0, i32 32}
"#;

#[test]
fn a_body_has_what_its_text_says() {
    with_module(SAMPLE, |module| {
        let body = module.function("f").unwrap().unwrap();
        assert_eq!(body.header.convention, "amdgpu_kernel");
        assert_eq!(body.header.attributes.get("amdgpu-flat-work-group-size"), Some("1,64"));
        assert_eq!(Vec::from_iter(body.blocks.iter().map(|(_, block)| block.name)), [None, Some("cold"), Some("3")]);
        let targets = body.successors(body.entry()).into_iter().map(|block| body.blocks[block].name.unwrap());
        assert_eq!(Vec::from_iter(targets), ["cold", "3", "cold"]);

        let named =
            |name| body.insts.iter().find(|(_, it)| it.result.and_then(|it| body.values[it].name) == Some(name));
        let inst = |name| named(name).unwrap().1;
        assert_eq!(inst("next").flags, InstFlags::NUW | InstFlags::NSW);
        assert_eq!((inst("q").flags, inst("q").metadata.fpmath), (InstFlags::ARCP | InstFlags::AFN, Some(2.5)));
        assert_eq!(&SAMPLE[inst("q").span.range()], "%q = fdiv arcp afn <2 x half> %v, splat (half 0xH3C00)");
        assert!(
            matches!(&inst("s").operation, Operation::ShuffleVector { mask, .. } if *mask == [Some(1), None, Some(0)])
        );

        let Operation::CmpXchg { access, failure, .. } = inst("old").operation else { panic!() };
        let atomic = access.atomic.unwrap();
        assert_eq!((atomic.ordering, failure), (AtomicOrdering::Release, AtomicOrdering::Acquire));
        assert_eq!((atomic.scope, access.align), (SyncScope::Agent, 4));

        let Operation::Call(call) = &inst("n").operation else { panic!() };
        assert_eq!((call.result_attributes.range(), &inst("n").metadata.range[..]), (Some([0, 64]), &[[0, 32]][..]));
        assert!(call.attributes.has("convergent"));
        let wide = &body.values[call.bundles[0].operands[0]].definition;
        assert!(matches!(wide, Definition::Constant(Constant::Bits(words)) if words[..] == [u64::MAX - 1, u64::MAX]));
    });
}

#[test]
fn malformed_ir_is_refused_where_it_goes_wrong() {
    let cases = [
        ("%y = add i32 %x, %z\nret void", "1:18: `%z` is not defined"),
        ("br label %nowhere", "1:10: `%nowhere` is not defined"),
        ("%y = add i64 %x, 1", "1:14: `%x` has the type `i32`, not `i64`"),
        ("%y = fadd i32 %x, %x", "1:11: expected a float or a vector of them, not `i32`"),
        ("%y = zext i32 %x to i16", "1:21: `zext` cannot turn `i32` into `i16`"),
        ("%y = fadd float 0.1, 1.0", "1:17: this is not a constant of the type `float`"),
        ("%y = and nsw i32 %x, 1", "1:10: `and` cannot have this flag"),
        ("%x = add i32 1, 1", "1:1: this name is already defined"),
        ("%y = frob i32 %x", "1:6: unknown instruction `frob`"),
        ("call void @g()", "1:11: `@g` is not defined"),
        ("ret i32 %x", "1:5: expected `void`, which the function returns"),
        ("store i32 0, ptr %p", "2:1: the block before this has no terminator, such as `br` or `ret`"),
        ("a:\nbr label %a", "2:1: nothing may branch to the entry block"),
        ("%y = add i32 %y, 1\nret void", "1:1: `%y` is not defined on every path to this use"),
        ("br label %b\nb:\n%y = phi i32 [0, %0]\nbr label %b", "3:1: this PHI has no value for `%b`"),
        (
            "br i1 %c, label %a, label %b\na:\n%y = add i32 %x, 1\nbr label %b\nb:\nstore i32 %y, ptr %p\nret void",
            "6:1: `%y` is not defined on every path to this use",
        ),
    ];
    for (lines, expected) in cases {
        assert_eq!(refusal(lines), (Kind::BadInput, expected.into()));
    }
}

#[test]
fn stray_text_and_repeated_names_at_the_top_level_are_refused() {
    let function = "define void @f() {\n  ret void\n}\n";
    let errors = |more: &str| {
        with_module(&format!("{function}{more}"), |module| {
            Vec::from_iter(module.errors().iter().map(|it| it.to_string()))
        })
    };
    assert_eq!(errors("ret void"), ["expected a definition or a declaration"]);
    assert_eq!(errors(function), ["`@f` is defined twice"]);
    assert_eq!(errors("@g = global [2 x i8] [i8 0,\ni8 1]\n  , align 4 ; (\n"), [""; 0]);
}

#[test]
fn valid_ir_that_is_not_supported_is_named() {
    let nested = format!("store i32 {}1{}, ptr %p", "add (i32 ".repeat(5000), ", i32 1)".repeat(5000));
    let cases = [
        ("invoke void @f() to label %a unwind label %b", "`invoke`"),
        ("%v = load <vscale x 4 x i32>, ptr %p", "scalable vector"),
        ("%v = load fp128, ptr %p", "`fp128`"),
        ("%v = load [4000000000 x {}], ptr %p", "16384 scalars"),
        ("%v = load i8000, ptr %p", "4096 bits"),
        (&nested, "nested"),
    ];
    for (lines, expected) in cases {
        let (kind, message) = refusal(lines);
        assert!(kind == Kind::Unsupported && message.contains(expected), "{message}");
    }
}

#[test]
fn damaged_ir_is_read_or_refused_at_a_line() {
    let words = Vec::from_iter(SAMPLE.split_inclusive([' ', '\n', '(', '<']));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut damaged = words.clone();
        damaged[rng.usize(..words.len())] = ["", "é", "0", words[rng.usize(..words.len())]][rng.usize(..4)];
        if let Err(error) = with_module(&damaged.concat(), |module| module.function("f").map(drop)) {
            assert!(error.location().is_some(), "{error}");
        }
    }
}
