//! The `beltsim` command.

fn main() -> std::process::ExitCode {
    beltsim::cli::main()
}
