//! Stack frames and calls, compiled and then executed.

use serde_json::{Value, json};

use crate::common::{TempFile, document, mirlane};

const FRAMES: &str = include_str!("frames.mir");

/// The dwords that two threads of the kernel store at address 4096.
fn stored(mir: &str, wave: &str) -> Value {
    let memory = json!([{"address": 4096, "hex": "00".repeat(8)}]);
    let state = TempFile::holding(json!({"threads": 2, "memory": memory}).to_string());
    let args = ["run", "-", wave, "--function=kernel", "--format=json", "--state", &state.path];
    mirlane(args, mir).json(0)["memory"][0]["hex"].clone()
}

#[test]
fn values_survive_large_realigned_frames_and_calls() {
    // For thread t: t + 1000 from the stack, 7 because SCC survived, and 20000 + 300 + t kept across the call.
    let expected = String::from_iter([21307_u32, 21309].map(|sum| format!("{:08x}", sum.swap_bytes())));
    for wave in ["--mattr=+wavefrontsize32", "--mattr=+wavefrontsize64"] {
        let compiled = mirlane(["asm", "-", wave, "--emit=mir"], FRAMES).exits(0);
        assert!(!compiled.contains(" %stack."));
        assert_eq!(stored(FRAMES, wave), expected);
        assert_eq!(stored(&compiled, wave), expected);
    }
}

#[test]
fn more_sgprs_are_saved_than_a_wave_has_threads() {
    let numbers = || (35..106).filter(|number| matches!(number, ..40 | 48..56 | 64..72 | 80..88 | 96..));
    let writes =
        String::from_iter(numbers().map(|number| format!("  $sgpr{number} = S_GETREG_B32 1, implicit $mode\n")));
    let assembly = mirlane(["asm", "-"], &document("f", &format!("bb.0:\n{writes}  SI_RETURN"))).exits(0);
    for (position, number) in numbers().enumerate() {
        assert!(assembly.contains(&format!("v_writelane_b32 v0, s{number}, {}\n", position % 32)));
        assert!(assembly.contains(&format!("v_readlane_b32 s{number}, v0, {}\n", position % 32)));
    }
}

#[test]
fn a_frame_that_cannot_be_laid_out_is_unsupported() {
    let mir = "---\nname: f\nstack:\n  - { id: 0, size: 4000000000 }\nbody: |\n  bb.0:\n    SI_RETURN\n...\n";
    assert_eq!(mirlane(["asm", "-"], mir).says("too much scratch").exits(3), "");
}
