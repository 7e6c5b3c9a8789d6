use std::sync::Arc;

use fastrand::Rng;

use super::{KERNEL_NAME, Kernel, generate};
use crate::source::Source;
use crate::syntax::{IrFile, TargetOptions};
use crate::target::Wave;
use crate::validate::{File, Options, Verdict, validate_modules};

fn kernel(seed: u64) -> Kernel {
    generate(&mut Rng::with_seed(seed), Wave::W32, false)
}

#[test]
fn kernels_run_and_no_input_has_undefined_behaviour() {
    let options = Options { runs: Some(2), ..Options::without_proofs() };
    for seed in 0..40 {
        let text = kernel(seed).to_string();
        assert_eq!(text, kernel(seed).to_string());
        let file =
            IrFile::new(Arc::new(Source::new("k.ll", text.clone()).unwrap()), &TargetOptions::default()).unwrap();
        let found = validate_modules([File::Ir(&file); 2], Some(KERNEL_NAME), &options, |_| {}).remove(0);
        assert!(
            found.evidence.runs > 0 && !matches!(found.verdict, Verdict::Refuted(_)),
            "{:?}\n{text}",
            found.verdict
        );
        // The search for long loops also discards runs, which it cuts off early.
        assert!(found.evidence.discarded == 0 || text.contains(".loop:"), "{text}");
    }
}

#[test]
fn reduction_leaves_only_what_the_fault_needs() {
    let fails = |kernel: &Kernel| kernel.to_string().contains(".sat.");
    let is_saturating =
        |kernel: &Kernel| kernel.to_string().contains("add.sat.") && !kernel.to_string().contains("i.sat.");
    let kernels = Vec::from_iter((0..400).map(kernel).filter(is_saturating));
    assert!(kernels.len() > 5);
    for kernel in kernels {
        let reduced = kernel.reduced(fails);
        assert_eq!(
            reduced.live().count_ones(..) - 1,
            reduced.nodes[reduced.outputs[0]].operands.iter().collect::<std::collections::BTreeSet<_>>().len(),
            "{reduced}"
        );
        assert_eq!(Vec::from_iter(reduced.essential_operations(fails)), ["saturate"], "{reduced}");
    }
}
