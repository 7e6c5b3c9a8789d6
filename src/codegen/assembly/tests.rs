use std::process::Command;

use super::inputs::Inputs;
use super::symbol::Symbol;
use super::*;
use crate::CompileOptions;
use crate::source::Source;
use crate::syntax::{self, TargetOptions, parse_function_for};

const TRUE16: &str = "-mcpu=gfx1150 -mattr=+real-true16";
const WHOLE_VGPRS: &str = "-mcpu=gfx1100 -mattr=-real-true16,+wavefrontsize64";

/// Pairs of lines: MIR, and then its assembly.
const FORMATS: [(&str, &str); 3] = [
    (TRUE16, include_str!("formats-true16.txt")),
    (TRUE16, include_str!("field-edges.txt")),
    (WHOLE_VGPRS, include_str!("formats-wave64.txt")),
];

fn pairs(table: &str) -> Vec<(&str, &str)> {
    let lines = Vec::from_iter(table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')));
    lines.chunks(2).map(|pair| (pair[0], pair[1].trim())).collect()
}

fn spelled(flags: &str, mir: &str) -> (String, u32) {
    let func = parse_function_for(flags, &format!("bb.0:\n{mir}"));
    func.all_insts().map(|inst| (assembly_of(inst), encoded_bytes(inst))).next().unwrap()
}

/// The assembly for a MIR file.
fn compiled(text: &str) -> Result<String, Diagnostic> {
    let mut parsed = syntax::parse(Source::new("test.mir", text.to_owned())?, &TargetOptions::default());
    assert!(parsed.errors.is_empty(), "{:?}", parsed.errors);
    parsed.module.compile(&CompileOptions::default()).map_err(|mut errors| errors.remove(0))
}

const CODE_OBJECT: &str = include_str!("code-object.mir");

#[test]
fn each_format_is_spelled() {
    for (flags, table) in FORMATS {
        for (mir, assembly) in pairs(table) {
            assert_eq!(spelled(flags, mir).0, assembly);
        }
    }
}

#[test]
fn what_the_target_lacks_is_refused() {
    let lacking = [
        "$sgpr0 = S_ADD_F32 $sgpr0, $sgpr1",
        "$vgpr0_lo16 = V_MOV_B16_t16_e32 0",
        "$vgpr0 = V_MOV_B32_e32 $agpr0",
        "$vgpr0 = V_MOV_B32_dpp $vgpr0, $vgpr1, 304, 15, 15, 0",
        "$vgpr0_vgpr1 = V_ADD_F64_e64 0, 4614256656552045848, 0, 0, 0, 0",
        "EXP 9, $vgpr0, $vgpr0, $vgpr0, $vgpr0, 0, 0, 15",
        "EXP 32, $vgpr0, $vgpr0, $vgpr0, $vgpr0, 0, 0, 15",
        "DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 65536, 0",
        "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4096, 0",
        "$vgpr0 = FLAT_LOAD_DWORD $vgpr0_vgpr1, -4, 0",
        "$sgpr0 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 1048576, 0",
    ];
    for mir in lacking {
        assert!(spelled(WHOLE_VGPRS, mir).0.starts_with("cannot encode"), "{mir}");
    }
}

#[test]
fn names_stay_names() {
    let spell = |name: &str| Symbol::new(name.as_bytes()).map(|symbol| symbol.to_string());
    assert_eq!(spell("table.1").unwrap(), "table.1");
    assert_eq!(["v12", "vcc", "a;b"].map(|name| spell(name).unwrap()), ["\"v12\"", "\"vcc\"", "\"a;b\""]);
    assert_eq!(["a\n.byte 0", ".LBB0_1", ""].map(spell), [None, None, None]);
}

#[test]
fn a_code_object_has_descriptors_globals_and_metadata() {
    insta::assert_snapshot!(compiled(CODE_OBJECT).unwrap());
}

#[test]
fn a_kernel_must_be_launchable_with_its_callees() {
    let frame = "stack:\n  - { id: 0, size: 200000, alignment: 4 }\n";
    let deep = CODE_OBJECT.replace("size: 100,", "size: 200000,");
    assert!(compiled(&deep).unwrap().contains(".amdhsa_private_segment_fixed_size 2000"));
    let deeper = deep.replace("name: middle\n", &format!("name: middle\n{frame}"));
    assert!(compiled(&deeper).unwrap_err().to_string().ends_with("bytes of stack, and a thread can have 262136"));

    let wide = CODE_OBJECT.replace("$vgpr35", "$vgpr199");
    assert!(compiled(&wide).unwrap().contains(".amdhsa_next_free_vgpr 200"));
    let refusal = compiled(&wide.replace("64,64", "1,1024")).unwrap_err().to_string();
    assert!(refusal.ends_with("200 VGPRs, and a workgroup of 1024 threads can have 192"), "{refusal}");
}

#[test]
fn a_kernel_spills_to_fit_its_largest_workgroup() {
    let loads =
        (0..200).map(|at| format!("    %{at}:vgpr_32 = SCRATCH_LOAD_DWORD_ST {at}, 0 :: (volatile load (s32))\n"));
    let stores = (0..200).map(|at| format!("    SCRATCH_STORE_DWORD_ST %{at}, 0, 0 :: (volatile store (s32))\n"));
    let body: String = loads.chain(stores).collect();
    let kernel =
        format!("name: k\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n  bb.0:\n{body}    S_ENDPGM 0\n");
    let assembly = compiled(&format!("---\n{kernel}...\n")).unwrap();
    let stated = |key| assembly.lines().find_map(|line| line.trim().strip_prefix(key)?.parse::<u32>().ok()).unwrap();
    assert!(stated(".amdhsa_next_free_vgpr ") <= 192 && stated(".vgpr_spill_count: ") >= 8);
}

const WHOLE_MODULE: &str = include_str!("whole-module.mir");

#[test]
fn what_only_the_host_and_the_linker_use_is_kept() {
    let assembly = compiled(WHOLE_MODULE).unwrap();
    insta::assert_snapshot!(String::from_iter(
        assembly.split_inclusive('\n').filter(|line| !line.contains(".amdhsa_"))
    ));
}

#[test]
fn hidden_arguments_follow_the_attributes_and_the_body() {
    let with_bytes =
        |bytes: &str| compiled(&WHOLE_MODULE.replace("bytes\"=\"0", &format!("bytes\"=\"{bytes}"))).unwrap();
    assert!(with_bytes("48").contains(".kernarg_segment_size: 48\n"));
    assert!(with_bytes("256").contains("hidden_dynamic_lds_size"));
    let fixed = WHOLE_MODULE.replace("bytes\"=\"0", "bytes\"=\"256").replace("[0 x i8]", "[4 x i8]");
    assert!(!compiled(&fixed).unwrap().contains("hidden_dynamic_lds_size"));
}

#[test]
fn what_cannot_be_kept_is_refused() {
    let refusal =
        |line: &str| compiled(&WHOLE_MODULE.replace("  @host", &format!("  {line}\n  @host"))).unwrap_err().to_string();

    assert_eq!(refusal("@odd = global i32 ptrtoint (ptr @host to i32)"), "cannot read this IR");
    assert!(refusal("@odd = global i8 0, section \"a\\0Ab\"").starts_with("assembly cannot spell the section"));
}

#[test]
fn a_distance_between_globals_needs_a_relocation_or_one_section() {
    let with = |ty: &str, to: &str, from: &str| {
        let distance = format!("i64 sub (i64 ptrtoint (ptr @{to} to i64), i64 ptrtoint (ptr @{from} to i64))");
        let globals =
            format!("@a = constant i8 1\n  @b = constant i8 2\n  @d = global {ty} trunc ({distance} to {ty})");
        compiled(&WHOLE_MODULE.replace("  @host", &format!("  {globals}\n  @host"))).map_err(|error| error.to_string())
    };
    assert!(with("i16", "b", "a").unwrap().contains("\t.short b-\"a\"+0\n"));
    assert!(with("i32", "b", "d").unwrap().contains("\t.long b-d+0\n"));
    assert_eq!(with("i16", "b", "d").unwrap_err(), "no relocation gives `@d` the distance from `@d` to `@b`");
    assert_eq!(with("i32", "d", "b").unwrap_err(), "no relocation gives `@d` the distance from `@b` to `@d`");
}

#[test]
fn recursion_makes_the_stack_dynamic() {
    let recursive = compiled(&CODE_OBJECT.replace("@leaf, csr", "@middle, csr")).unwrap();
    assert!(recursive.contains(".amdhsa_uses_dynamic_stack 1"));
}

#[test]
fn inputs_must_lie_where_hardware_puts_them() {
    let moved =
        CODE_OBJECT.replace("kernargSegmentPtr: { reg: '$sgpr0_sgpr1' }", "kernargSegmentPtr: { reg: '$sgpr2_sgpr3' }");
    assert_eq!(compiled(&moved).unwrap_err().to_string(), "hardware cannot put `kernargSegmentPtr` in $sgpr2_sgpr3");
}

#[test]
fn an_input_that_nothing_sets_is_refused() {
    let refusal = |live_ins| {
        let func = parse_function_for("", &format!("bb.0:\nliveins: {live_ins}\nS_ENDPGM 0"));
        Inputs::of(&func).require_live_ins(&func).err()
    };
    assert!(refusal("$vgpr0").is_none());
    assert!(refusal("$vgpr0, $sgpr0").unwrap().to_string().starts_with("$sgpr0 is live into this kernel"));
}

#[test]
fn occupancy_follows_the_register_file() {
    let occupancy =
        |flags, vgprs| Resources { vgprs, ..Resources::default() }.occupancy(&parse_function_for(flags, ""));
    assert_eq!([96, 97, 256].map(|vgprs| occupancy("-mcpu=gfx1100", vgprs)), [16, 12, 5]);
    assert_eq!([occupancy("-mcpu=gfx1102", 96), occupancy(WHOLE_VGPRS, 96)], [10, 8]);
}

/// What `program` prints for a file that holds `input`.
fn llvm(program: &str, flags: &str, input: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let output = Command::new(program).args(flags.split(' ')).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn encodings(flags: &str, assembly: &str) -> Vec<String> {
    let listing = llvm("llvm-mc-22", &format!("-triple=amdgcn-amd-amdhsa -show-encoding {flags}"), assembly);
    listing.lines().filter_map(|line| Some(line.split_once("; encoding: ")?.1.to_owned())).collect()
}

#[test]
#[ignore = "needs LLVM 22"]
fn each_format_assembles_to_llcs_bytes() {
    for (flags, table) in FORMATS {
        let (mir, assembly): (Vec<_>, Vec<_>) = pairs(table).into_iter().unzip();
        let document = format!("---\nname: f\nbody: |\n  bb.0:\n    {}\n...\n", mir.join("\n    "));
        let llc = format!("-x mir -mtriple=amdgcn-amd-amdhsa -start-after=branch-relaxation -o - {flags}");
        let ours = encodings(flags, &assembly.join("\n"));
        assert_eq!(ours, encodings(flags, &llvm("llc-22", &llc, &document)));
        for (mir, bytes) in mir.into_iter().zip(ours) {
            assert_eq!(spelled(flags, mir).1 as usize, bytes.split(',').count(), "{mir}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_code_object_assembles() {
    for module in [CODE_OBJECT, WHOLE_MODULE] {
        assert!(!encodings("-mcpu=gfx1100", &compiled(module).unwrap()).is_empty());
    }
}
