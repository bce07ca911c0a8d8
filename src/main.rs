//! The `beltsim` command.

/// The specializer and Cranelift make many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    beltsim::cli::main()
}
