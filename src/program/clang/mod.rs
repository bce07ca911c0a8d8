//! Compiles C, C++ and LLVM IR to one WebAssembly module, by running clang.

mod driver;
mod ir;
mod symbols;

pub use driver::Driver;

use super::language::Language;
use super::{ProgramSpec, names};
use crate::files;
use anyhow::{Context, Result, anyhow, bail};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::process::Command;
use symbols::Symbols;

/// With the stack below the globals, an overflow traps instead of overwriting them.
const STACK: &str = "-Wl,--stack-first,-z,stack-size=1048576";

/// wasi-libc has `clock`, `getrusage`, `signal`, `mmap` and `getpid` only on request, each part
/// under a macro and in a library of its own. A program that uses none of them gets no code of theirs.
const EMULATED: [&str; 4] = ["process-clocks", "signal", "mman", "getpid"];

pub struct Built {
    pub module: Vec<u8>,
    /// What clang and the linker said.
    pub warnings: String,
    /// The files that the sources included.
    pub headers: Vec<PathBuf>,
}

struct Build<'a> {
    spec: &'a ProgramSpec,
    driver: Driver<'a>,
    folder: &'a Path,
}

struct Object {
    path: PathBuf,
    warnings: String,
    headers: Vec<PathBuf>,
}

/// Linking is a step of its own, since how to link depends on what the sources define.
pub fn build(spec: &ProgramSpec) -> Result<Built> {
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let build = Build { spec, driver: Driver::new(spec)?, folder: folder.path() };
    let measured = build.measured_symbols()?;
    let objects = build.for_each_source(|index, source| build.compile(index, source, &measured))?;
    let mut symbols = Symbols::default();
    for object in &objects {
        symbols.add(&files::read(&object.path)?);
    }
    let by_source = |text: String| {
        objects.iter().zip(&spec.sources).fold(text, |text, (object, source)| {
            text.replace(&*object.path.to_string_lossy(), &source.to_string_lossy())
        })
    };
    let module = build.folder.join("program.wasm");
    let linked = build.link(&objects, &symbols, &module).map_err(|error| {
        anyhow!("cannot link {}: {}", spec.name, by_source(format!("{error:#}")))
    })?;
    let compiled: String = objects.iter().map(|object| &*object.warnings).collect();
    Ok(Built {
        module: files::read(&module)?,
        warnings: compiled + &by_source(linked),
        headers: objects.into_iter().flat_map(|object| object.headers).collect(),
    })
}

impl Build<'_> {
    fn for_each_source<T: Send>(
        &self,
        work: impl Fn(usize, &Path) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let one = |(index, source): (usize, &PathBuf)| {
            work(index, source).with_context(|| format!("cannot compile {}", source.display()))
        };
        // Collected before the first error is taken, so that it is always the same one.
        self.spec.sources.par_iter().enumerate().map(one).collect::<Vec<_>>().into_iter().collect()
    }

    /// The symbols of the functions to measure. In C they are the names themselves.
    fn measured_symbols(&self) -> Result<Vec<String>> {
        let mut symbols = self.spec.measure.clone();
        if symbols.is_empty() {
            return Ok(symbols);
        }
        let defined = self.for_each_source(|_, source| {
            if Language::of(source) == Some(Language::C) {
                return Ok(Vec::new());
            }
            let mut command = self.front_end(source)?;
            command.args(["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"]);
            Ok(ir::defined_functions(&self.driver.run(&mut command)?.stdout))
        })?;
        for name in &self.spec.measure {
            let all = defined.iter().flatten().map(|symbol| (symbol.clone(), &**symbol));
            symbols.extend(names::select(name, all));
        }
        Ok(symbols)
    }

    /// Clang with a source, and all the options that say what it means.
    fn front_end(&self, source: &Path) -> Result<Command> {
        let language = Language::of(source)
            .context("only C, C++ and LLVM IR files can be linked into one program")?;
        std::fs::metadata(source)?;
        let source = files::resolve(source)?;
        let mut command = self.driver.command();
        command.args(["-O2", "-gline-tables-only"]);
        let emulate = |part: &str| format!("-D_WASI_EMULATED_{}", part.to_uppercase());
        command.args(EMULATED.map(|part| emulate(&part.replace('-', "_"))));
        match language {
            Language::C => {}
            Language::Cpp => _ = command.arg("-fignore-exceptions"),
            Language::LlvmIr => {
                ir::require_for_wasm32(&files::read_text(&source)?)?;
                command.arg("-Wno-override-module");
            }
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
        command.args(&self.spec.flags).args(["-x", &language.to_string()]).arg(source);
        Ok(command)
    }

    fn compile(&self, index: usize, source: &Path, measured: &[String]) -> Result<Object> {
        let path = self.folder.join(format!("{index}.o"));
        let rule = path.with_extension("d");
        let mut command = self.front_end(source)?;
        command.args(["-c", "-MMD", "-MF"]).arg(&rule).arg("-o").arg(&path);
        // Calls that were inlined would not be counted.
        for symbol in measured.iter().filter(|symbol| !symbol.contains([':', ' ', ','])) {
            command.arg("-mllvm").arg(format!("-force-remove-attribute={symbol}:alwaysinline"));
            command.arg("-mllvm").arg(format!("-force-attribute={symbol}:noinline"));
        }
        if !measured.is_empty() {
            // Only full debug information tells an inlined copy from one of a namesake.
            command.arg("-g");
        }
        let warnings = self.driver.run(&mut command)?.stderr;
        let start = self.spec.directory.as_deref().unwrap_or(Path::new("."));
        let headers = prerequisites(&std::fs::read_to_string(rule).unwrap_or_default());
        Ok(Object { path, warnings, headers: headers.map(|header| start.join(header)).collect() })
    }

    /// Gives the linker's warnings.
    fn link(&self, objects: &[Object], symbols: &Symbols, module: &Path) -> Result<String> {
        let spec = self.spec;
        let mut command = self.driver.command();
        command.args(objects.iter().map(|object| &object.path)).arg(STACK).arg("-o").arg(module);
        if spec.sources.iter().any(|source| Language::of(source) == Some(Language::Cpp)) {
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
            command.arg(format!("--export={}", symbols.linked_name(entry)?));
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
        Ok(self.driver.run(&mut command)?.stderr)
    }
}

/// The files after the target of a rule for `make`, as `-MMD` writes it.
fn prerequisites(rule: &str) -> impl Iterator<Item = String> + use<> {
    let rule =
        rule.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    let files: Vec<_> = rule.split_whitespace().map(|file| file.replace('\0', " ")).collect();
    files.into_iter().skip(1)
}
