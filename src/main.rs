//! The `mirlane` command.

fn main() -> std::process::ExitCode {
    mirlane::cli::main()
}
