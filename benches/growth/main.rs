//! How the whole process's time and memory grow from 20,000 instructions to 200,000.
//!
//! `cargo bench --bench growth [-- COMMAND...]`. It needs GNU time, for the peak memory.

mod shapes;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

const MIR_COMMANDS: &[&str] = &["opt", "check", "lanes", "asm"];
/// Those that read every dump of a log.
const LOG_COMMANDS: &[&str] = &["check", "blame"];
const SIZES: [usize; 2] = [20_000, 200_000];
const REPEATS: usize = 5;

struct Cost {
    seconds: f64,
    kilobytes: f64,
}

/// The cost of one run, or what it said if it failed.
fn run(command: &str, file: &Path) -> Result<Cost, String> {
    let start = Instant::now();
    let mut timed = Command::new("time");
    timed.args(["-f", "%M", "timeout", "60", env!("CARGO_BIN_EXE_mirlane"), command]).arg(file).stdout(Stdio::null());
    let output = timed.output().map_err(|error| format!("cannot run GNU time: {error}"))?;
    let seconds = start.elapsed().as_secs_f64();
    let report = String::from_utf8_lossy(&output.stderr);
    let peak = report.lines().last().and_then(|line| line.parse().ok()).filter(|_| output.status.success());
    let kilobytes = peak.ok_or_else(|| report.lines().next().unwrap_or_default().to_owned())?;
    Ok(Cost { seconds, kilobytes })
}

/// The fastest run on each file. The files take turns, so that a drift in the machine's speed reaches both.
fn measure(command: &str, files: &[PathBuf; 2]) -> Result<[Cost; 2], String> {
    let mut fastest = [run(command, &files[0])?, run(command, &files[1])?];
    for _ in 1..REPEATS {
        for (best, file) in fastest.iter_mut().zip(files) {
            let cost = run(command, file)?;
            if cost.seconds < best.seconds {
                *best = cost;
            }
        }
    }
    Ok(fastest)
}

fn main() -> std::io::Result<()> {
    let is_command = |word: &String| [MIR_COMMANDS, LOG_COMMANDS].concat().contains(&word.as_str());
    let chosen = Vec::from_iter(std::env::args().filter(is_command));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    println!("{:16} {:6} {:>9} {:>7} {:>7}", "shape", "", "large", "time", "memory");
    let inputs = shapes::SHAPES.map(|shape| (shape, MIR_COMMANDS)).into_iter().chain([(shapes::LOG, LOG_COMMANDS)]);
    for ((name, shape), commands) in inputs {
        let files = SIZES.map(|size| folder.join(format!("{}-{size}.mir", name.replace(' ', "-"))));
        for (file, size) in files.iter().zip(SIZES) {
            std::fs::write(file, shape(size))?;
        }
        for command in commands.iter().filter(|&command| chosen.is_empty() || chosen.iter().any(|it| it == command)) {
            match measure(command, &files) {
                Ok([small, large]) => println!(
                    "{name:16} {command:6} {:>6.0} ms {:>6.1}x {:>6.1}x",
                    large.seconds * 1000.0,
                    large.seconds / small.seconds,
                    large.kilobytes / small.kilobytes
                ),
                Err(reason) => println!("{name:16} {command:6} failed: {reason}"),
            }
        }
    }
    Ok(())
}
