//! The command line: a file for each command, over the options and the output that they share.

mod args;
mod bless;
mod check;
mod compare;
mod explain;
mod flags;
mod guard;
mod info;
mod progress;
mod run;
mod specialize;
mod summary;
mod sweep;
mod terminal;
mod trace;
mod verify;

use crate::Ending;
use anyhow::Result;
use clap::{Parser, Subcommand};
use std::num::NonZeroUsize;
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  beltsim compare                          the bundled suite on the four belt presets
  beltsim run prog.c -m gold -- 1000       your program, with its argument
  beltsim sweep prog.c --vary belt=8..32:4 --vary slots.exu=1,2,4 -o out
  beltsim explain prog.c -o prog.html      where its cycles go, and what would help
  beltsim bless cycles.ron prog.c          then, in CI: beltsim check cycles.ron

Exit status: 0 success, 1 a check or a point failed, 2 bad usage or input, 124 the cycle limit,
134 a trap. Otherwise `run` passes on the program's own.";

/// The specializer and the engines loop instead of recursing, but their frames are large.
const THREAD_STACK_BYTES: usize = 16 << 20;

/// A specializer and cycle-accurate simulator for belt machines.
#[derive(Parser)]
#[command(name = "beltsim", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Run this many points or compilers at once [default: one for each processor]
    #[arg(short, long, global = true, value_name = "N", display_order = 900)]
    jobs: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Specialize(specialize::Specialize),
    Compare(compare::Compare),
    Sweep(sweep::SweepCommand),
    Merge(sweep::Merge),
    Bless(bless::Bless),
    Check(check::CheckCommand),
    Explain(explain::Explain),
    Trace(trace::TraceCommand),
    Verify(verify::Verify),
    Flags(flags::Flags),
    Machine(info::MachineCommand),
    /// List the bundled workloads, the presets and the keys of --set and --vary
    List,
    Completions(info::Completions),
    #[command(hide = true)]
    Task(sweep::Task),
}

/// The exit statuses that scripts rely on.
#[derive(Clone, Copy)]
enum Exit {
    Success,
    /// A check found a difference, or a point failed.
    Failure,
    BadInput,
    CycleLimit,
    Trap,
    /// What a shell reports of a process that `SIGPIPE` ended.
    ClosedPipe,
    Program(i32),
}

impl Exit {
    fn success_if(succeeded: bool) -> Exit {
        if succeeded { Exit::Success } else { Exit::Failure }
    }

    /// Says what stopped a run, if anything did.
    fn of_stop(ending: &Ending) -> Exit {
        match ending {
            Ending::Finished { .. } | Ending::TraceEnded | Ending::WindowEnded => Exit::Success,
            Ending::Trapped(..) => {
                terminal::tell_error(ending);
                Exit::Trap
            }
            Ending::CycleLimit(..) => {
                terminal::tell_error(format!("{ending}; --max-cycles sets it"));
                Exit::CycleLimit
            }
        }
    }
}

pub fn main() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| terminal::report(&error));
    ExitCode::from(match exit {
        Exit::Success => 0,
        Exit::Failure => 1,
        Exit::BadInput => 2,
        Exit::CycleLimit => 124,
        Exit::Trap => 134,
        Exit::ClosedPipe => 141,
        Exit::Program(status) => status as u8,
    })
}

fn dispatch(Cli { command, jobs }: Cli) -> Result<Exit> {
    // The commands for one point need threads only to wait for clang, and start them then.
    let is_one_point =
        matches!(command, Command::Run(_) | Command::Specialize(_) | Command::Verify(_));
    if jobs.is_some() || !is_one_point {
        let pool = rayon::ThreadPoolBuilder::new().stack_size(THREAD_STACK_BYTES);
        pool.num_threads(jobs.map_or(0, usize::from)).build_global()?;
    }
    match command {
        Command::Run(command) => command.run(),
        Command::Specialize(command) => command.run(),
        Command::Compare(command) => command.run(),
        Command::Sweep(command) => command.run(),
        Command::Merge(command) => command.run(),
        Command::Bless(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Trace(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Flags(command) => command.run(),
        Command::Machine(command) => command.run(),
        Command::List => info::list(),
        Command::Completions(command) => command.run(),
        Command::Task(command) => command.run(),
    }
}

/// This process's command line, as a shell would take it.
fn command_line() -> String {
    let args =
        std::env::args_os().skip(1).map(|arg| format!(" {}", quoted(&arg.to_string_lossy())));
    format!("beltsim{}", args.collect::<String>())
}

/// One word for a shell, in quotes only if it needs them.
fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "=,.:/_-+%@".contains(c);
    match !word.is_empty() && word.chars().all(plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
