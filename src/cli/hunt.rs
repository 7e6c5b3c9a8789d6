//! `mirlane hunt`

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::output::{self, Format};
use super::progress::Progress;
use super::{Outcome, Status, input, interrupt};
use crate::blame::Llc;
use crate::hunt::{Campaign, Corpus, Event, Finding, Folder};
use crate::report::{HuntReport, issue_text};
use crate::source::Diagnostic;
use crate::syntax::TargetOptions;
use crate::target::{Capability, Chip, Release, Target};
use crate::validate::{Options, ProofOptions};

const EXAMPLES: &str = "\
Examples:
  mirlane hunt --mcpu gfx1100,gfx1201 --time 1h --out hunt
  mirlane hunt --llc build/bin/llc --seed 500000 --count 5000 --known known.txt --out tonight
  mirlane hunt --corpus llvm/test/CodeGen/AMDGPU --out hunt -- -global-isel";

const DEFAULT_COUNT: u64 = 1000;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The folder for the findings. A run goes on from what is there, and reports all of it
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The chips, which take turns
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "gfx1100")]
    mcpu: Vec<String>,
    /// The seed of the first program
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many programs to try [default: 1000]
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Go on for this long instead, such as 90s, 30m or 8h
    #[arg(long, value_name = "TIME", value_parser = input::duration, conflicts_with = "count")]
    time: Option<Duration>,
    /// Mutate the functions of these .ll files, in place of generating kernels
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Faults that are not news, as lines of an earlier run's signatures.txt
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Only write each program to DIR/programs/SEED.ll. This needs no llc
    #[arg(long, conflicts_with_all = ["time", "known", "llc"])]
    generate_only: bool,
    /// How many random inputs to try on each program. The other searches scale with it
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    runs: u32,
    /// How hard the solver looks for an input that the runs missed, as in `equiv`. With 0 it does not
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=100))]
    effort: u32,
    /// The llc to run [default: llc or llc-N on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// For an llc that is not release 20, 21 or 22: what `tools/extract/run` writes for its build
    #[arg(long, value_name = "FILE")]
    tables: Option<PathBuf>,
    /// A run of llc that takes longer than this is listed as a hang
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = input::duration)]
    llc_timeout: Duration,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Flags for llc. The wave size, true16, -O and the selector vary unless these fix them
    #[arg(last = true, value_name = "LLC_FLAG")]
    flags: Vec<String>,
}

pub(super) fn run(args: Args) -> Outcome {
    let start = Instant::now();
    if args.flags.iter().any(|flag| flag.trim_start_matches('-').starts_with("mcpu")) {
        return Err(Diagnostic::bad_input("hunt chooses among chips, so give them before `--`, as --mcpu A,B"));
    }
    let count = args.count.unwrap_or(if args.time.is_some() { u64::MAX } else { DEFAULT_COUNT });
    let campaign = Campaign {
        chips: args.mcpu.iter().map(|name| chip(name)).collect::<Result<_, _>>()?,
        flags: args.flags.clone(),
        corpus: args.corpus.as_deref().map(corpus).transpose()?,
        tables: args.tables.as_deref().map(tables).transpose()?,
        seeds: args.seed..args.seed.saturating_add(count),
        deadline: args.time.and_then(|time| start.checked_add(time)),
        llc_timeout: args.llc_timeout,
        options: Options {
            runs: Some(args.runs),
            proof: ProofOptions { effort: args.effort, ..ProofOptions::default() },
            ..Options::default()
        },
    };
    let known = args.known.as_deref().map(input::read).transpose()?;
    let known = FxHashSet::from_iter(known.iter().flat_map(|file| file.text().lines()).map(str::trim));
    let mut folder = Folder::open(&args.out)?;
    if args.generate_only {
        let write = |seed| folder.write_file(&format!("programs/{seed}.ll"), &campaign.program(seed)?);
        return campaign.seeds.clone().try_for_each(write).map(|()| Status::Fine);
    }

    if count != 0 {
        interrupt::clean_up_on_signal();
        let llc = Llc::find(args.llc.as_deref())?;
        let (version, progress, done) = (llc.version()?, Progress::new("programs"), AtomicUsize::new(0));
        let notify = |Event { seed, new_signature }: Event| {
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            let expected = |time: Duration| (done as f64 * time.div_duration_f64(start.elapsed()).max(1.0)) as usize;
            progress.advance(args.time.map_or(count as usize, expected));
            if let Some(signature) = new_signature.filter(|signature| !known.contains(signature)) {
                progress.say(&format!("seed {seed}: {signature}"));
            }
        };
        let describe =
            |finding: &Finding| issue_text(finding, &version, |diagnostic| output::render(diagnostic, false));
        campaign.run(&llc, &mut folder, &describe, &notify)?;
    }
    let report = HuntReport { summary: folder.summary(), known: &known };
    let listed = args.out.join("signatures.txt");
    // If that is the file of known faults, what is new today would be known tomorrow without anyone having looked.
    if args.known.as_ref().is_none_or(|known| !same_file::is_same_file(known, &listed).unwrap_or(false)) {
        folder.write_file("signatures.txt", &report.signatures())?;
    }
    output::print(&match args.format {
        Format::Human => report.to_text(),
        Format::Json => format!("{:#}\n", report.to_json()),
    })?;
    Ok(report.kind().map_or(Status::Fine, Status::from))
}

fn chip(name: &str) -> Result<Chip, Diagnostic> {
    let chip = TargetOptions { cpu: Some(name.to_owned()), ..TargetOptions::default() }.checked_chip()?;
    chip.filter(|&chip| Target::new(chip).supports(Capability::Execute)).ok_or_else(|| {
        let supported = Target::chips_supporting(Capability::Execute);
        Diagnostic::unsupported(format!("mirlane cannot run code for {name}"))
            .with_help(format!("it can for {supported}"))
    })
}

fn tables(path: &Path) -> Result<(Release, PathBuf), Diagnostic> {
    Ok((Release::load(input::read(path)?)?, path.to_owned()))
}

fn corpus(path: &Path) -> Result<Corpus, Diagnostic> {
    let mut corpus = Corpus::default();
    for file in input::files_at(path, &["ll"]) {
        corpus.add(input::read(&file?)?);
    }
    if corpus.is_empty() {
        return Err(Diagnostic::bad_input(format!("{} has no function with arithmetic to mutate", path.display())));
    }
    Ok(corpus)
}
