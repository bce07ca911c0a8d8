//! Compiles C, C++ and LLVM IR to one WebAssembly module, by running clang.

use super::ProgramSpec;
use super::symbols::Symbols;
use crate::files;
use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

const INSTALL: &str = "on Debian or Ubuntu, install clang, lld, wasi-libc and \
    libclang-rt-dev-wasm32 (for C++, libc++-dev-wasm32 and libc++abi-dev-wasm32 too); \
    elsewhere, install wasi-sdk and name its clang with --cc or BELTSIM_CC";

/// With the stack below the globals, an overflow traps instead of overwriting them.
const STACK: &str = "-Wl,--stack-first,-z,stack-size=1048576";

/// wasi-libc has `clock`, `getrusage`, `signal`, `mmap` and `getpid` only on request, each part
/// under a macro and in a library of its own. A program that uses none of them gets no code of theirs.
const EMULATED: [&str; 4] = ["process-clocks", "signal", "mman", "getpid"];

pub fn is_source(path: &Path) -> bool {
    language(path).is_some()
}

fn language(path: &Path) -> Option<&'static str> {
    match files::extension(path).as_str() {
        "c" => Some("c"),
        "cc" | "cpp" | "cxx" => Some("c++"),
        "ll" => Some("ir"),
        _ => None,
    }
}

pub struct Clang<'a> {
    spec: &'a ProgramSpec,
    command: OsString,
}

impl Clang<'_> {
    pub fn new(spec: &ProgramSpec) -> Result<Clang<'_>> {
        let (name, start) = match &spec.compiler {
            Some(name) => (name.into(), spec.directory.as_deref()),
            None => (std::env::var_os("BELTSIM_CC").unwrap_or("clang".into()), None),
        };
        // A path must be absolute, since clang may run in another folder.
        let command = match Path::new(&name).components().count() {
            0 | 1 => name,
            _ => std::path::absolute(start.unwrap_or(Path::new(".")).join(name))?.into(),
        };
        Ok(Clang { spec, command })
    }

    pub fn version(&self) -> Result<String> {
        let text = self.run(Command::new(&self.command).arg("--version"))?;
        Ok(text.lines().next().unwrap_or_default().to_owned())
    }

    /// Linking is a step of its own, since how to link depends on what the sources define.
    pub fn build(&self) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
        let sources = &self.spec.sources;
        let objects: Vec<_> =
            (0..sources.len()).map(|index| folder.path().join(format!("{index}.o"))).collect();
        let compile = |(source, object): (&PathBuf, &PathBuf)| {
            self.compile(source, object)
                .with_context(|| format!("cannot compile {}", source.display()))?;
            files::read(object)
        };
        // Collected before the first error is taken, so that it is always the same one.
        let compiled: Vec<_> = sources.par_iter().zip(&objects).map(compile).collect();
        let mut symbols = Symbols::default();
        for object in compiled {
            symbols.add(&object?);
        }
        let module = folder.path().join("program.wasm");
        self.link(&objects, &symbols, &module).map_err(|error| {
            let by_source = |text: String, (object, source): (&PathBuf, &PathBuf)| {
                text.replace(&*object.to_string_lossy(), &source.to_string_lossy())
            };
            let why = objects.iter().zip(sources).fold(format!("{error:#}"), by_source);
            anyhow!("cannot link {}: {why}", self.spec.name)
        })?;
        files::read(&module)
    }

    fn command(&self) -> Result<Command> {
        let mut command = Command::new(&self.command);
        command.args(["--target=wasm32-wasi", "-Qunused-arguments"]);
        if let Some(directory) = &self.spec.directory {
            ensure!(directory.is_dir(), "{} is not a folder", directory.display());
            command.current_dir(directory);
        }
        Ok(command)
    }

    fn compile(&self, source: &Path, object: &Path) -> Result<()> {
        let language = language(source)
            .context("only C, C++ and LLVM IR files can be linked into one program")?;
        std::fs::metadata(source)?;
        let source = files::resolve(source)?;
        let mut command = self.command()?;
        command.args(["-c", "-O2", "-gline-tables-only"]);
        let emulate = |part: &str| format!("-D_WASI_EMULATED_{}", part.to_uppercase());
        command.args(EMULATED.map(|part| emulate(&part.replace('-', "_"))));
        if language == "c++" {
            command.arg("-fignore-exceptions");
        }
        // Calls that were inlined would not be counted.
        if let Some(measured) = &self.spec.measure {
            command.arg("-mllvm").arg(format!("-force-attribute={measured}:noinline"));
        }
        // `__FILE__` is part of the program's data, so it must not tell where the sources are.
        let hide = |folder: &Path| format!("-fmacro-prefix-map={}/=", folder.display());
        command.arg(hide(files::folder_of(&source)));
        for include in &self.spec.includes {
            let include = include
                .canonicalize()
                .with_context(|| format!("cannot include {}", include.display()))?;
            command.arg(hide(&include)).arg("-I").arg(include);
        }
        command.args(self.spec.defines.iter().map(|define| format!("-D{define}")));
        command.args(&self.spec.flags).args(["-x", language]).arg(source).arg("-o").arg(object);
        self.run(&mut command).map(drop)
    }

    fn link(&self, objects: &[PathBuf], symbols: &Symbols, module: &Path) -> Result<()> {
        let spec = self.spec;
        let mut command = self.command()?;
        command.args(objects).arg(STACK).arg("-o").arg(module);
        if spec.sources.iter().any(|source| language(source) == Some("c++")) {
            command.arg("--driver-mode=g++");
        }
        if symbols.need("__cxa_throw") || symbols.need("__cxa_rethrow") {
            let source = module.with_file_name("throw.cpp");
            files::write(&source, include_str!("throw.cpp"))?;
            command.arg(source);
        }
        let entry = spec.entry.as_deref().or(symbols.defines("_start").then_some("_start"));
        if let Some(entry) = entry {
            command.args(["-nostartfiles", "-Wl,--no-entry", "-Xlinker"]);
            command.arg(format!("--export={}", symbols.linked_name(entry)));
        } else if symbols.lack_main() {
            bail!("it defines neither main nor _start; name the function to run with --entry");
        }
        if symbols.need_library(&spec.opaque) {
            command.args(EMULATED.map(|part| format!("-lwasi-emulated-{part}")));
        } else if entry.is_some() {
            // With libc, the linker wraps the entry in calls of constructors and destructors.
            command.arg("-nostdlib");
        }
        if !spec.opaque.is_empty() {
            let list = module.with_extension("opaque");
            files::write(&list, spec.opaque.join("\n"))?;
            command.arg("-Xlinker").arg(format!("--allow-undefined-file={}", list.display()));
        }
        // Given -O when it links, clang would run any wasm-opt that it finds on the path.
        command.args(spec.flags.iter().filter(|flag| !flag.starts_with("-O")));
        self.run(&mut command).map(drop)
    }

    fn run(&self, command: &mut Command) -> Result<String> {
        let name = self.command.display();
        let output = command.output().with_context(|| format!("cannot run {name}; {INSTALL}"))?;
        if !output.status.success() {
            let errors = String::from_utf8_lossy(&output.stderr);
            // The linker repeats itself for every use of a missing symbol.
            let mut lines: Vec<_> = errors.lines().collect();
            lines.dedup();
            bail!("{name} failed\n{}{}", lines.join("\n"), advice(&errors));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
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
