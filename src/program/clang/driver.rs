//! Finds the user's clang, learns what its installation has, and runs it.

use super::advice::{self, INSTALL};
use crate::ProgramSpec;
use crate::program::language::Language;
use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

pub struct Driver<'a> {
    spec: &'a ProgramSpec,
    program: OsString,
    target: OnceLock<&'static str>,
    /// For C, and for C++.
    header_folders: [OnceLock<Vec<String>>; 2],
}

pub struct Printed {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Printed {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }
}

/// Each would add folders of the host's to the search.
const HOST_PATHS: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];
/// Some installations search these after WASI's own.
const HOST_HEADERS: [&str; 2] = ["/usr/include", "/usr/local/include"];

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
        Ok(Driver { spec, program, target: OnceLock::new(), header_folders: Default::default() })
    }

    pub fn version(&self) -> Result<String> {
        let text = self.run(self.bare().arg("--version"))?.text();
        Ok(text.lines().next().unwrap_or_default().to_owned())
    }

    /// Clang, set to build for WASI.
    pub fn command(&self) -> Command {
        let mut command = self.bare();
        command.args([self.target(), "-Qunused-arguments"]);
        command
    }

    pub fn name(&self) -> String {
        self.program.to_string_lossy().into()
    }

    /// The flag that names it.
    pub fn target(&self) -> &'static str {
        self.target.get_or_init(|| self.find_target())
    }

    /// Those that clang searches by itself, without the host's.
    pub fn header_folders(&self, language: Language) -> &[String] {
        self.header_folders[usize::from(language == Language::Cpp)].get_or_init(|| {
            let mut probe = self.command();
            probe.args(self.spec.toolchain_flags()).args([
                "-fwasm-exceptions",
                "-E",
                "-v",
                "-x",
                &language.to_string(),
                "-",
            ]);
            let said = self.run(&mut probe).map(|printed| printed.stderr).unwrap_or_default();
            let listed = said.lines().skip_while(|line| !line.starts_with("#include <")).skip(1);
            let folders = listed.map_while(|line| line.strip_prefix(' '));
            folders.filter(|folder| !HOST_HEADERS.contains(folder)).map(String::from).collect()
        })
    }

    /// Whether its C++ library can throw.
    pub fn has_exceptions(&self) -> bool {
        let mut probe = self.command();
        probe
            .args(self.spec.toolchain_flags())
            .args(["-fwasm-exceptions", "-print-file-name=libc++abi.a"]);
        let library =
            self.run(&mut probe).ok().and_then(|path| std::fs::read(path.text().trim()).ok());
        library.is_some_and(|library| super::Symbols::of(&library).defines("__cxa_throw"))
    }

    fn bare(&self) -> Command {
        let mut command = Command::new(&self.program);
        HOST_PATHS.iter().for_each(|variable| _ = command.env_remove(variable));
        command.current_dir(self.spec.directory.as_deref().unwrap_or(Path::new(".")));
        command
    }

    /// WASI's target was renamed. Old installations have libraries only under the old name, and
    /// new ones only under the new.
    fn find_target(&self) -> &'static str {
        let (new, old) = ("--target=wasm32-wasip1", "--target=wasm32-wasi");
        let mut probe = self.bare();
        probe.args([new, "-print-file-name=crt1-command.o"]).args(self.spec.toolchain_flags());
        let found = self.run(&mut probe).is_ok_and(|found| found.text().contains("wasm32-wasip1"));
        if found { new } else { old }
    }

    pub fn run(&self, command: &mut Command) -> Result<Printed> {
        let name = self.program.display();
        let output = command.output().with_context(|| format!("cannot run {name}; {INSTALL}"))?;
        let (stdout, stderr) =
            (output.stdout, String::from_utf8_lossy(&output.stderr).into_owned());
        // The old name is used only where the new one has no libraries.
        let stderr: String = stderr
            .split_inclusive('\n')
            .filter(|line| !line.contains("=wasm32-wasi' is deprecated"))
            .collect();
        if !output.status.success() {
            // The linker repeats itself for every use of a missing symbol.
            let mut lines: Vec<_> = stderr.lines().collect();
            lines.dedup();
            bail!(
                "{name} failed\n{}{}",
                lines.join("\n"),
                advice::on(&stderr).map(|help| format!("\nhelp: {help}")).unwrap_or_default()
            );
        }
        Ok(Printed { stdout, stderr })
    }
}
