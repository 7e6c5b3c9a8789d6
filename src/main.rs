//! The `mirlane` command.

/// The system's allocator spends a fifth of a run on page faults, and more on small blocks.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mirlane::cli::main()
}
