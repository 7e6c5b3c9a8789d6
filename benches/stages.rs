//! What each stage costs inside the process, on one thread. `cargo bench --bench stages`.

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use mirlane::{CompileOptions, Module, Pass, TargetOptions};

const KERNEL: &str = include_str!("../mir-samples/uniform-copysign.mir");

fn parse() -> Module {
    Module::parse("uniform-copysign.mir", KERNEL, &TargetOptions::default()).expect("the sample parses")
}

fn stages(criterion: &mut Criterion) {
    // On the pool's own thread, no stage pays for waking another.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("no pool yet");
    let selected = parse();
    let mut fixed = parse();
    fixed.run_passes(Pass::DEFAULT).expect("the sample can be fixed");

    let mut group = criterion.benchmark_group("copysign");
    group.throughput(Throughput::Bytes(KERNEL.len() as u64));
    group.bench_function("parse", |bencher| bencher.iter(parse));
    group.bench_function("print", |bencher| bencher.iter(|| selected.to_string()));
    group.bench_function("check", |bencher| bencher.iter(|| selected.check()));
    group.bench_function("equiv", |bencher| bencher.iter(|| selected.equiv(&fixed, 0)));
    for &pass in Pass::DEFAULT {
        group.bench_function(pass.name(), |bencher| {
            bencher.iter_batched_ref(|| selected.clone(), |module| module.run_passes(&[pass]), BatchSize::SmallInput);
        });
    }
    group.bench_function("compile", |bencher| {
        let compile = |module: &mut Module| module.compile(&CompileOptions::default());
        bencher.iter_batched_ref(|| selected.clone(), compile, BatchSize::SmallInput);
    });
    group.finish();
}

criterion_group!(benches, stages);
criterion_main!(benches);
