//! Compiles C, C++ and LLVM IR to one WebAssembly module, by running clang.

mod advice;
mod driver;
mod flags;
mod ir;
mod old_c;
mod runtime;
mod symbols;

pub use driver::Driver;
pub use flags::ProjectFlags;
pub use runtime::HEADER;

use super::language::{Language, is_object};
use super::{ProgramSpec, names};
use crate::files;
use anyhow::{Context, Result, anyhow, bail};
use old_c::Mends;
use rayon::prelude::*;
use runtime::Part;
use std::path::{Path, PathBuf};
use std::process::Command;
use symbols::Symbols;

/// Prints the IR as it is before any optimisation.
const AS_IR: [&str; 6] = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"];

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
    /// For the objects, and for the runtime.
    folder: &'a Path,
    /// The symbols of the functions to measure.
    measured: Vec<String>,
    mends: Mends,
}

struct Object {
    path: PathBuf,
    symbols: Symbols,
    warnings: String,
    headers: Vec<PathBuf>,
}

/// Linking is a step of its own, since how to link depends on what the sources define.
pub fn build(spec: &ProgramSpec) -> Result<Built> {
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    runtime::install(folder.path())?;
    let mut build = Build {
        spec,
        driver: Driver::new(spec)?,
        folder: folder.path(),
        measured: Vec::new(),
        mends: Mends::default(),
    };
    build.measured = build.measured_symbols()?;
    let module = build.folder.join("program.wasm");
    loop {
        let objects = build.for_each_source(|index, source| build.compile(index, source))?;
        let by_source = |text: String| {
            objects.iter().zip(&spec.sources).fold(text, |text, (object, source)| {
                text.replace(&*object.path.to_string_lossy(), &source.to_string_lossy())
            })
        };
        let linked = build
            .link(&objects, &module)
            .map(by_source)
            .map_err(|error| by_source(format!("{error:#}")));
        let (Ok(said) | Err(said)) = &linked;
        if build
            .mends
            .learn(said, &objects.iter().map(|object| &object.symbols).collect::<Vec<_>>())
        {
            continue;
        }
        let linked = linked.map_err(|why| anyhow!("cannot link {}: {why}", spec.name))?;
        return Ok(Built {
            module: files::read(&module)?,
            warnings: objects.iter().map(|object| &*object.warnings).chain([&*linked]).collect(),
            headers: objects.into_iter().flat_map(|object| object.headers).collect(),
        });
    }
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
            if Language::of(source) == Some(Language::C) || is_object(source) {
                return Ok(Vec::new());
            }
            Ok(ir::defined_functions(
                &self.driver.run(self.front_end(source, &[])?.args(AS_IR))?.text(),
            ))
        })?;
        for name in &self.spec.measure {
            let all = defined.iter().flatten().map(|symbol| (symbol.clone(), &**symbol));
            symbols.extend(names::select(name, all));
        }
        Ok(symbols)
    }

    /// Clang with a source, and all the options that say what it means.
    fn front_end(&self, source: &Path, more: &[String]) -> Result<Command> {
        let language = Language::of(source).context(
            "only C, C++ and LLVM IR files, objects and archives can be linked into one program",
        )?;
        std::fs::metadata(source)?;
        let source = files::resolve(source)?;
        let mut command = self.driver.command();
        command.args(["-O2", "-gline-tables-only"]);
        command.args(flags::for_compiling(&self.driver, self.folder, language)).args(more);
        if language == Language::LlvmIr {
            ir::require_for_wasm32(&files::read_text(&source)?)?;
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

    fn compile(&self, index: usize, source: &Path) -> Result<Object> {
        if is_object(source) {
            let (path, symbols) =
                (std::path::absolute(source)?, Symbols::of(&files::read(source)?));
            return Ok(Object { path, symbols, warnings: String::new(), headers: Vec::new() });
        }
        let path = self.folder.join(format!("{index}.o"));
        let rule = path.with_extension("d");
        let mut more = self.mends.macros.get(&index).cloned().unwrap_or_default();
        // Calls that were inlined would not be counted.
        for symbol in self.measured.iter().filter(|symbol| !symbol.contains([':', ' ', ','])) {
            more.extend([
                "-mllvm".into(),
                format!("-force-remove-attribute={symbol}:alwaysinline"),
            ]);
            more.extend(["-mllvm".into(), format!("-force-attribute={symbol}:noinline")]);
        }
        // Only full debug information tells an inlined copy from one of a namesake.
        more.extend((!self.measured.is_empty()).then(|| "-g".into()));
        let mut command = self.front_end(source, &more)?;
        command.args(["-MMD", "-MF"]).arg(&rule);
        let mut warnings = String::new();
        if self.mends.shares_tentative && Language::of(source) == Some(Language::C) {
            let printed = self.driver.run(command.arg("-fcommon").args(AS_IR))?;
            files::write(&path.with_extension("ll"), ir::with_weak_for_common(&printed.text()))?;
            (warnings, command) =
                (printed.stderr, self.front_end(&path.with_extension("ll"), &more)?);
        }
        warnings += &self.driver.run(command.args(["-c", "-o"]).arg(&path))?.stderr;
        let start = self.spec.directory.as_deref().unwrap_or(Path::new("."));
        let headers = prerequisites(&std::fs::read_to_string(rule).unwrap_or_default())
            .map(|header| start.join(header));
        Ok(Object {
            symbols: Symbols::of(&files::read(&path)?),
            path,
            warnings,
            headers: headers.collect(),
        })
    }

    /// Gives the linker's warnings.
    fn link(&self, objects: &[Object], module: &Path) -> Result<String> {
        let (spec, mut symbols) = (self.spec, Symbols::default());
        objects.iter().for_each(|object| symbols.add(&object.symbols));
        let mut command = self.driver.command();
        command
            .args(objects.iter().map(|object| &object.path))
            .arg(flags::STACK)
            .arg("-o")
            .arg(module);
        if spec.sources.iter().any(|source| Language::of(source) == Some(Language::Cpp))
            || symbols.need_cpp()
        {
            command.args(["--driver-mode=g++", "-fwasm-exceptions"]);
        }
        for part in Part::ALL.into_iter().filter(|part| part.is_needed(&symbols)) {
            let mut flags = flags::for_compiling(&self.driver, self.folder, part.language());
            flags.extend(spec.toolchain_flags().cloned());
            command.arg(part.build(&self.driver, self.folder, &flags)?);
        }
        if !self.mends.adapters.is_empty() {
            files::write(&self.folder.join("adapters.c"), &self.mends.adapters)?;
            command.arg("-fno-builtin").arg(self.folder.join("adapters.c"));
        }
        let entry = spec.entry.as_deref().or(symbols.defines("_start").then_some("_start"));
        if let Some(entry) = entry {
            command.args(["-nostartfiles", "-Wl,--no-entry", "-Xlinker"]);
            command.arg(format!("--export={}", symbols.linked_name(entry)?));
        } else if symbols.lack_main() {
            bail!("it defines neither main nor _start; name the function to run with --entry");
        }
        if symbols.need_library(&spec.opaque) {
            command
                .args(flags::libraries())
                .args(symbols.formats_long_double.then_some(flags::LONG_DOUBLE));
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
