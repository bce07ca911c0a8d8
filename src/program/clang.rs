//! Compiles C, C++ and LLVM IR to one WebAssembly module, by running clang.

use super::ProgramSpec;
use crate::files;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo};

const INSTALL: &str = "on Debian or Ubuntu, install clang, lld, wasi-libc and \
    libclang-rt-dev-wasm32 (for C++, libc++-dev-wasm32 and libc++abi-dev-wasm32 too); \
    elsewhere, install wasi-sdk and name its clang with --cc or BELTSIM_CC";

/// With the stack below the globals, an overflow traps instead of overwriting them.
const STACK: &str = "-Wl,--stack-first,-z,stack-size=1048576";

/// Clang renames `main` by its parameters.
pub const NAMES_OF_MAIN: [&str; 4] = ["__main_argc_argv", "__main_void", "__original_main", "main"];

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
        let mut symbols = Symbols::default();
        let mut objects = Vec::new();
        for (index, source) in self.spec.sources.iter().enumerate() {
            let object = folder.path().join(format!("{index}.o"));
            self.compile(source, &object)
                .with_context(|| format!("cannot compile {}", source.display()))?;
            symbols.add(&files::read(&object)?);
            objects.push(object);
        }
        let module = folder.path().join("program.wasm");
        self.link(&objects, &symbols, &module)
            .with_context(|| format!("cannot link {}", self.spec.name))?;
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
        if language == "c++" {
            command.arg("-fno-exceptions");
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
        let own_start = symbols.defined.contains("_start");
        if let Some(entry) = spec.entry.as_deref().or(own_start.then_some("_start")) {
            let entry = symbols.linked_name(entry);
            command.args(["-nostartfiles", "-Wl,--no-entry", "-Xlinker"]);
            command.arg(format!("--export={entry}"));
            // With libc, the linker wraps the entry in calls of constructors and destructors.
            if !symbols.need_library(&spec.opaque) {
                command.arg("-nostdlib");
            }
        } else if !symbols.defined.is_empty() && symbols.main().is_none() {
            bail!("it defines neither main nor _start; name the function to run with --entry");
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

fn advice(errors: &str) -> String {
    let missing = ["crt1", "libclang_rt", "library -lc", "\"wasm-ld", "'stdio.h' file not found"];
    if missing.iter().any(|sign| errors.contains(sign)) {
        format!("\nhelp: {INSTALL}")
    } else if errors.contains("undefined symbol") {
        "\nhelp: add the file that defines it with --link, or make it opaque with --opaque".into()
    } else {
        String::new()
    }
}

/// The functions and data that the object files define and use.
#[derive(Default)]
struct Symbols {
    defined: BTreeSet<String>,
    used: BTreeSet<String>,
}

impl Symbols {
    /// An object that is not WebAssembly, as under `-flto`, adds nothing.
    fn add(&mut self, object: &[u8]) {
        let mut imports = Vec::new();
        for payload in Parser::new(0).parse_all(object).map_while(Result::ok) {
            match payload {
                Payload::ImportSection(section) => imports.extend(
                    section
                        .into_imports()
                        .flatten()
                        .filter(|import| matches!(import.ty, wasmparser::TypeRef::Func(_)))
                        .map(|import| import.name),
                ),
                Payload::CustomSection(section) => {
                    let KnownCustom::Linking(linking) = section.as_known() else { continue };
                    for part in linking.into_iter().map_while(Result::ok) {
                        let Linking::SymbolTable(table) = part else { continue };
                        table.into_iter().flatten().for_each(|symbol| self.note(symbol, &imports));
                    }
                }
                _ => {}
            }
        }
    }

    fn note(&mut self, symbol: SymbolInfo, imports: &[&str]) {
        let (flags, name) = match symbol {
            SymbolInfo::Func { flags, index, name } => {
                (flags, name.or(imports.get(index as usize).copied()))
            }
            SymbolInfo::Data { flags, name, .. } => (flags, Some(name)),
            _ => return,
        };
        let undefined = flags.contains(SymbolFlags::UNDEFINED);
        let set = if undefined { &mut self.used } else { &mut self.defined };
        set.extend(name.map(str::to_owned));
    }

    fn main(&self) -> Option<&'static str> {
        NAMES_OF_MAIN.into_iter().find(|&name| self.defined.contains(name))
    }

    fn linked_name<'a>(&self, function: &'a str) -> &'a str {
        self.main().filter(|_| function == "main").unwrap_or(function)
    }

    fn need_library(&self, opaque: &[String]) -> bool {
        self.defined.is_empty()
            || self.used.difference(&self.defined).any(|name| !opaque.contains(name))
    }
}
