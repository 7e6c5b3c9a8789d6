//! `blame` and `equiv` on llc's code for the chips other than GFX11.

use crate::common::{mirlane, program};

const IR: &str = "tests/cli/chips.ll";

#[test]
#[ignore = "needs llc-22"]
fn no_pass_is_blamed() {
    for chip in ["gfx90a", "gfx950", "gfx1030", "gfx1201"] {
        mirlane(["blame", IR, "--runs=8", "--mcpu", chip], "").exits(0);
    }
}

#[test]
#[ignore = "needs llc-22"]
fn a_wrong_change_to_final_code_is_refuted() {
    let changes = [
        ("gfx90a", "$sgpr32 = S_MOVK_I32 1024", "$sgpr32 = S_MOVK_I32 16"),
        ("gfx90a", "BUFFER_WBINVL1_VOL", "V_NOP_e32"),
        ("gfx942", "BUFFER_WBL2 17", "BUFFER_WBL2 1"),
        ("gfx1201", "$ttmp9", "$ttmp7"),
        ("gfx1201", "S_BARRIER_WAIT -1", "S_NOP 0"),
    ];
    for (chip, old, new) in changes {
        let mcpu = format!("-mcpu={chip}");
        let code = program("llc-22", [IR, &mcpu, "-stop-after=branch-relaxation", "-o", "-"], "").exits(0);
        let compare = |code: &str| mirlane(["equiv", IR, "-", "--runs=8", "--function=exchange", "--mcpu", chip], code);
        compare(&code).exits(0);
        compare(&code.replace(old, new)).exits(1);
    }
}
