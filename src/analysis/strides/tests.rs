use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::analysis::{Bounds, bounds};
use crate::interp::{Address, Executed, Observer, Program, RunSettings, State, Subject};
use crate::passes::testing::{KERNEL, Kernel, parse};
use crate::semantics::BitVector;
use crate::target::Bank;

#[path = "../../../tests/generated/generator/mod.rs"]
mod generator;

/// How `%result` varies: by a stride, which is zero if it is uniform, or in no known way.
fn stride(kernel: Kernel, body: &str) -> Option<i64> {
    let func = kernel.function(body);
    let strides = Strides::new(&func, &DefUse::new(&func), &WorkItems::of(&func));
    let result = func.vregs.ids().find(|&vreg| func.show(vreg).to_string() == "%result").unwrap();
    if strides.uniformity.is_divergent(result) { strides.stride(&func, result) } else { Some(0) }
}

#[test]
fn an_aligned_index_over_a_multiple_of_the_wave_is_uniform() {
    let shifted = |index: &str| stride(KERNEL, &format!("{index} \n %result = V_LSHRREV_B32_e64 5, %i"));
    assert_eq!(shifted("%i = COPY %tid"), Some(0));
    assert_eq!(shifted("%i = V_LSHL_ADD_U32_e64 %n, 7, %tid"), Some(0));
    assert_eq!(shifted("%i = V_SUB_U32_e64 127, %tid, 0"), Some(0));
    assert_eq!(shifted("%i = V_LSHLREV_B32_e64 7, %tid"), Some(4));
    assert_eq!(shifted("%i = V_ADD_U32_e64 1, %tid, 0"), None);
    assert_eq!(shifted("%i = V_LSHL_ADD_U32_e64 %n, 4, %tid"), None);
}

#[test]
fn a_division_by_multiplying_is_recognised() {
    let divided = |by: u64| stride(KERNEL, &format!("%result = V_MUL_HI_U32_e64 %tid, {}", (1_u64 << 32).div_ceil(by)));
    assert_eq!([96, 48].map(divided), [Some(0), None]);
}

#[test]
fn rows_matter_where_the_workgroup_has_several() {
    let id = |shape, offset| stride(Kernel { shape, ..KERNEL }, &format!("%result = V_BFE_U32_e64 %tid, {offset}, 10"));
    assert_eq!([0, 10].map(|offset| id(Some([64, 2, 1]), offset)), [Some(1), Some(0)]);
    assert_eq!([0, 10, 11].map(|offset| id(Some([16, 8, 1]), offset)), [None, None, Some(0)]);
    assert_eq!([0, 10].map(|offset| id(Some([48, 2, 1]), offset)), [None, None]);
    assert_eq!(id(None, 0), None);
}

#[test]
fn a_loop_keeps_the_alignment_that_its_step_has() {
    let stepping = |step: u32| {
        let body = format!(
            "bb.1: \n %i = PHI %tid, %bb.0, %next, %bb.1 \n %next = V_ADD_U32_e64 %i, {step}, 0
             %result = V_LSHRREV_B32_e64 5, %i \n S_CMP_EQ_U32 %n, 0 \n S_CBRANCH_SCC1 %bb.1 \n bb.2:"
        );
        stride(KERNEL, &body)
    };
    assert_eq!([128, 16].map(stepping), [Some(0), None]);
}

/// Compares each result that the interpreter computes with what the analyses claim of it.
struct Referee<'a> {
    strides: &'a Strides,
    bounds: &'a Bounds,
    text: &'a str,
}

impl<'m> Observer<'m> for Referee<'_> {
    fn step(&mut self, step: &Executed<'_, 'm>) {
        let func = step.inst.func;
        let Some(vreg) = step.inst.result().and_then(|result| result.virtual_reg()).filter(|_| step.completes()) else {
            return;
        };
        let threads: Vec<_> =
            (0..func.target.wave.threads() as usize).filter(|&thread| step.present().has(thread)).collect();
        let lanes: Vec<_> = step.lanes(vreg.into()).collect();
        let context = || format!("{} in\n{}", func.show(vreg), self.text);
        if self.strides.uniformity.masks.is_mask(vreg) || func.class(vreg).bank() == Bank::Boolean {
            // A thread reads only its own bit of a mask.
            let bit = |&thread: &usize| step.value(*lanes.get(thread / 16)?, thread).bit(thread as u32 % 16).truth();
            let bits = Vec::from_iter(threads.iter().filter_map(bit));
            let is_even = bits.windows(2).all(|pair| pair[0] == pair[1]);
            return assert!(is_even || self.strides.uniformity.is_mixed_mask(vreg), "mixed: {}", context());
        }
        let divergent = self.strides.uniformity.divergent_lanes(vreg);
        for (_, &lane) in (0..).zip(&lanes).filter(|&(at, _)| !divergent.overlaps(LaneMask::lane(at))) {
            let values = Vec::from_iter(threads.iter().filter_map(|&thread| step.value(lane, thread).low(16).value()));
            assert!(values.windows(2).all(|pair| pair[0] == pair[1]), "{values:?} are not uniform: {}", context());
        }
        let number = |thread| {
            lanes.iter().try_rfold(0, |high, &lane| Some(high << 16 | step.value(lane, thread).low(16).value()?))
        };
        let numbers = Vec::from_iter(threads.iter().filter_map(|&thread| Some((thread as u64, number(thread)?))));
        if let Some(stride) = self.strides.stride(func, vreg) {
            let base = |&(thread, number): &(u64, u64)| {
                number.wrapping_sub(thread.wrapping_mul(stride as u64)) << (64 - 16 * lanes.len())
            };
            assert!(numbers.windows(2).all(|pair| base(&pair[0]) == base(&pair[1])), "not strided: {}", context());
        }
        if let (&[term], 2) = (self.strides.terms.of(vreg), lanes.len()) {
            let bound = self.bounds[term];
            let holds = |&(_, number): &(u64, u64)| {
                number <= bound.greatest.into() && number as u32 & !bound.possible_bits == 0
            };
            assert!(numbers.iter().all(holds), "not within {bound:?}: {}", context());
        }
    }
}

fn assert_claims_hold(text: &str, seed: u64) {
    let func = parse(text).functions.remove(0);
    let work_items = WorkItems::of(&func);
    let strides = Strides::new(&func, &DefUse::new(&func), &work_items);
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut state = State::new(1);
    state.threads = [0, 1, 2].map(|dimension| work_items.greatest_id(dimension) + 1);
    // Two pointers, and then numbers.
    let dwords = [0x10_0000, 0, 0x20_0000, 0].into_iter().chain((0..4).map(|_| rng.u32(..) >> rng.u32(..32)));
    state.kernarg = dwords.flat_map(u32::to_le_bytes).map(Some).collect();
    let memory = |address: Address| fastrand::Rng::with_seed(seed ^ address.offset).u32(..);
    let surroundings = RunSettings { unlisted_memory: Some(&memory), ..RunSettings::strict(1 << 20) };
    let mut referee = Referee { strides: &strides, bounds: &bounds(&strides.terms, &work_items), text };
    let outcome = Program::decode(Subject::from(&func)).unwrap().trace(&state, surroundings, Some(&mut referee));
    assert!(outcome.halt.is_none(), "{text}");
}

/// `A` and `B` stand for earlier values, `K` for a constant and `S` for a shift.
const INDEX_ARITHMETIC: &[&str] = &[
    "V_ADD_U32_e64 A, B, 0",
    "V_ADD_U32_e64 A, K, 0",
    "V_SUB_U32_e64 A, B, 0",
    "V_SUB_U32_e64 K, A, 0",
    "V_LSHL_ADD_U32_e64 %n, S, A",
    "V_LSHL_OR_B32_e64 A, S, B",
    "V_LSHLREV_B32_e64 S, A",
    "V_LSHRREV_B32_e64 S, A",
    "V_ASHRREV_I32_e64 S, A",
    "V_BFE_U32_e64 A, S, 5",
    "V_BFE_I32_e64 A, S, 3",
    "V_AND_B32_e64 A, K",
    "V_AND_B32_e64 A, B",
    "V_OR_B32_e64 A, K",
    "V_XOR_B32_e64 A, K",
    "V_XOR_B32_e64 A, B",
    "V_MUL_LO_U32_e64 A, K",
    "V_MAD_U32_U24_e64 A, K, B, 0",
    "V_MUL_HI_U32_e64 A, K",
    "V_MIN_U32_e64 A, K",
    "V_MAX_I32_e64 A, B",
    "V_ALIGNBIT_B32_fake16_e64 0, A, 0, B, 0, S, 0, 0",
    "V_MBCNT_LO_U32_B32_e64 -1, A",
];
const CONSTANTS: &[i32] =
    &[1, 3, 16, 31, 32, 48, 63, 64, 96, 171, 1023, -1, -32, -64, 44_739_243, 89_478_486, -1_431_655_765];
const SHAPES: &[[u32; 3]] =
    &[[128, 1, 1], [100, 1, 1], [20, 1, 1], [64, 2, 1], [32, 3, 1], [16, 8, 1], [48, 2, 1], [8, 5, 1]];

fn index_kernel() -> impl Strategy<Value = String> {
    let step = (select(INDEX_ARITHMETIC), 1..4_usize, 1..8_usize, select(CONSTANTS), 0..12);
    let features = select(&["-real-true16", "-real-true16,+wavefrontsize64"]);
    (prop::collection::vec(step, 1..24), select(SHAPES), features).prop_map(|(steps, shape, features)| {
        let mut body = "%0 = V_AND_B32_e64 1023, %tid \n %1 = V_BFE_U32_e64 %tid, 10, 10 \n %2 = COPY %0\n".to_owned();
        for (number, (form, a, b, constant, shift)) in (3_usize..).zip(&steps) {
            let [a, b] = [a, b].map(|back| format!(" %{}", number.saturating_sub(*back)));
            let form = form.replace(" A", &a).replace(" B", &b).replace(" K", &format!(" {constant}"));
            body += &format!("%{number} = {}\n", form.replace(" S", &format!(" {shift}")));
        }
        Kernel { features, shape: Some(shape), ..KERNEL }.text(&(body + "%result = COPY %0"))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn claims_about_index_arithmetic_hold_when_it_runs(text in index_kernel(), seed: u64) {
        assert_claims_hold(&text, seed);
    }

    #[test]
    fn claims_about_generated_kernels_hold_when_they_run(choices in prop::collection::vec(any::<u8>(), 0..300), seed: u64) {
        let text = generator::generate(&choices);
        prop_assume!(text.contains("reqd_work_group_size"));
        assert_claims_hold(&text, seed);
    }
}
