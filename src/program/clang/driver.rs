//! Finds the user's clang, runs it, and says what to do when it fails.

use crate::ProgramSpec;
use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

const INSTALL: &str = "on Debian or Ubuntu, install clang, lld, wasi-libc and \
    libclang-rt-dev-wasm32 (for C++, libc++-dev-wasm32 and libc++abi-dev-wasm32 too); \
    elsewhere, install wasi-sdk and name its clang with --cc or BELTSIM_CC";

pub struct Driver<'a> {
    spec: &'a ProgramSpec,
    program: OsString,
    target: OnceLock<&'static str>,
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Driver<'_> {
    pub fn new(spec: &ProgramSpec) -> Result<Driver<'_>> {
        if let Some(directory) = &spec.directory {
            ensure!(directory.is_dir(), "{} is not a folder", directory.display());
        }
        let (name, start) = match &spec.compiler {
            Some(name) => (name.into(), spec.directory.as_deref()),
            None => (std::env::var_os("BELTSIM_CC").unwrap_or("clang".into()), None),
        };
        // A path must be absolute, since clang may run in another folder.
        let program = match Path::new(&name).components().count() {
            0 | 1 => name,
            _ => std::path::absolute(start.unwrap_or(Path::new(".")).join(name))?.into(),
        };
        Ok(Driver { spec, program, target: OnceLock::new() })
    }

    pub fn version(&self) -> Result<String> {
        let text = self.run(self.bare().arg("--version"))?.stdout;
        Ok(text.lines().next().unwrap_or_default().to_owned())
    }

    /// Clang, set to build for WASI.
    pub fn command(&self) -> Command {
        let mut command = self.bare();
        command.args([self.target.get_or_init(|| self.find_target()), "-Qunused-arguments"]);
        command
    }

    fn bare(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(self.spec.directory.as_deref().unwrap_or(Path::new(".")));
        command
    }

    /// WASI's target was renamed. Old installations have libraries only under the old name, and
    /// new ones only under the new.
    fn find_target(&self) -> &'static str {
        let (new, old) = ("--target=wasm32-wasip1", "--target=wasm32-wasi");
        let mut probe = self.bare();
        probe.args([new, "-print-file-name=crt1-command.o"]).args(&self.spec.flags);
        let found = self.run(&mut probe).is_ok_and(|found| found.stdout.contains("wasm32-wasip1"));
        if found { new } else { old }
    }

    pub fn run(&self, command: &mut Command) -> Result<Printed> {
        let name = self.program.display();
        let output = command.output().with_context(|| format!("cannot run {name}; {INSTALL}"))?;
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        if !output.status.success() {
            // The linker repeats itself for every use of a missing symbol.
            let mut lines: Vec<_> = stderr.lines().collect();
            lines.dedup();
            bail!("{name} failed\n{}{}", lines.join("\n"), advice(&stderr));
        }
        Ok(Printed { stdout, stderr })
    }
}

/// What to do about the first of the usual troubles that clang's errors show.
fn advice(errors: &str) -> String {
    let not_installed =
        ["crt1", "libclang_rt", "library -lc", "\"wasm-ld", "'stdio.h' file not found"];
    let troubles: [(&[&str], &str); 4] = [
        (&not_installed, INSTALL),
        (
            &["setjmp.h", "pthread.h"],
            "WebAssembly has no setjmp and no threads; build without them",
        ),
        (&["file not found"], "name the folder that has the header with -I"),
        (
            &["undefined symbol"],
            "add the file that defines it with --link, or make it opaque with --opaque",
        ),
    ];
    let found = troubles.iter().find(|(signs, _)| signs.iter().any(|sign| errors.contains(sign)));
    found.map_or_else(String::new, |(_, help)| format!("\nhelp: {help}"))
}
