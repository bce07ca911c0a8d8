//! A user's program: built once, then specialized for any number of machines.

pub(crate) mod clang;
mod code;
mod debug;
mod folder;
mod input;
mod language;
mod measure;
pub(crate) mod names;
mod provenance;
mod saturation;
mod spec;
pub(crate) mod stack;
mod suite;

pub use code::SourceError;
pub(crate) use debug::{DebugInfo, Line};
pub(crate) use language::{Format, is_source, is_source_text, kind_of_source, takes_macros};
pub use provenance::Provenance;
pub(crate) use spec::one_or_more;
pub use spec::{Grant, ProgramSpec, Training};
pub use suite::{Kind, Workload, all_workloads, workloads};
pub(crate) use suite::{bundled_source, is_test};

use crate::files;
use anyhow::{Context, Result, bail, ensure};
use beltsim_machine::text::did_you_mean;
use beltsim_simulator::Folder;
use folder::Granted;
use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A program with its input, ready to be specialized and run. It can be shared between threads.
pub struct Program {
    spec: ProgramSpec,
    image: Image,
    stdin: Vec<u8>,
    inherited: Option<Arc<input::Inherited>>,
    folders: Vec<Granted>,
    warnings: String,
    headers: Vec<PathBuf>,
    code: code::Cache,
}

/// A program as the specializer or the verifier gets it: after clang, if that is needed.
#[derive(Clone)]
struct Image {
    format: Format,
    bytes: Cow<'static, [u8]>,
    /// What messages call it.
    path: PathBuf,
}

impl Program {
    /// Reads the program's files, and runs clang on those that need it.
    pub fn load(spec: &ProgramSpec) -> Result<Program> {
        let mut spec = spec.clone().named();
        spec.sources = spec
            .sources
            .iter()
            .map(|source| files::matches(source))
            .collect::<Result<Vec<_>>>()?
            .concat();
        if let Some(pattern) = &spec.each {
            bail!("no file matches {}", pattern.display());
        }
        spec.environment()?;
        let (mut warnings, mut headers) = Default::default();
        let image = match &spec.sources[..] {
            [] => bundled(&mut spec)?,
            [path] if !is_source(path) => read(path)?,
            [path, ..] => {
                let built = clang::build(&spec)?;
                (warnings, headers) = (built.warnings, built.headers);
                Image { format: Format::Wasm, bytes: built.module.into(), path: path.clone() }
            }
        };
        let program = Program {
            warnings,
            headers,
            image,
            stdin: spec.stdin.as_deref().map(files::read).transpose()?.unwrap_or_default(),
            inherited: None,
            folders: spec.dirs.iter().map(Granted::open).collect::<Result<_>>()?,
            code: code::Cache::default(),
            spec,
        };
        program.require_not_inlined()?;
        Ok(program)
    }

    /// The same program without its window, and with the training's input if there is one.
    fn rerun(&self, training: Option<&Training>) -> Result<Program> {
        let Training { args, stdin } = training.cloned().unwrap_or_default();
        let spec = ProgramSpec {
            args: args.unwrap_or(self.spec.args.clone()),
            skip: None,
            count: None,
            ..self.spec.clone()
        };
        Ok(Program {
            image: self.image.clone(),
            inherited: self.inherited.clone().filter(|_| stdin.is_none()),
            stdin: stdin.as_deref().map_or_else(|| Ok(self.stdin.clone()), files::read)?,
            folders: spec.dirs.iter().map(Granted::open).collect::<Result<_>>()?,
            warnings: String::new(),
            headers: Vec::new(),
            code: code::Cache::default(),
            spec,
        })
    }

    /// What clang and the linker said about the sources, or nothing.
    pub fn warnings(&self) -> &str {
        &self.warnings
    }

    /// The files and folders that building and running the program read.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        let ProgramSpec { sources, stdin, dirs, train, .. } = &self.spec;
        let inputs = stdin.iter().chain(train.iter().flat_map(|train| &train.stdin));
        sources.iter().chain(&self.headers).chain(inputs).chain(dirs.iter().map(|dir| &dir.host))
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn spec(&self) -> &ProgramSpec {
        &self.spec
    }

    pub(crate) fn format(&self) -> Format {
        self.image.format
    }

    /// The file that messages name, or a bundled workload's name.
    pub(crate) fn path(&self) -> &Path {
        &self.image.path
    }

    /// The binary module, if the program is one or was compiled to one.
    pub fn wasm(&self) -> Option<&[u8]> {
        (self.image.format == Format::Wasm).then_some(&self.image.bytes)
    }

    /// The text, if the program is genAsm, conAsm or WebAssembly text.
    pub fn text(&self) -> Option<&str> {
        self.image.text().ok().filter(|_| self.image.format != Format::Wasm)
    }

    /// The contents of the file that the spec names as standard input, or nothing.
    pub fn stdin(&self) -> &[u8] {
        &self.stdin
    }

    /// Gives each run the process's standard input, unless the spec names a file.
    pub fn inherit_stdin(&mut self) {
        self.inherited = self.spec.stdin.is_none().then(Default::default);
    }

    /// The standard input of one run.
    pub(crate) fn input(&self) -> Box<dyn Read + '_> {
        match &self.inherited {
            Some(inherited) => Box::new(inherited.replay()),
            None => Box::new(self.stdin()),
        }
    }

    pub(crate) fn folders(&self) -> Vec<(String, &dyn Folder)> {
        self.folders.iter().map(|folder| (folder.guest.clone(), folder as &dyn Folder)).collect()
    }

    /// Writes the program under this stem, as a spec that needs no compiler and loads from any
    /// working directory.
    pub(crate) fn save(&self, stem: &Path) -> Result<ProgramSpec> {
        let image = stem.with_extension(self.image.format.to_string());
        let stdin = stem.with_extension("in");
        files::write(&image, &self.image.bytes)?;
        files::write(&stdin, &self.stdin)?;
        let mut spec =
            ProgramSpec { sources: vec![image], stdin: Some(stdin), ..self.spec.clone() };
        for path in spec.paths_mut() {
            *path = std::path::absolute(&path)?;
        }
        Ok(spec)
    }
}

impl Image {
    fn text(&self) -> Result<&str> {
        files::text(&self.bytes, &self.path)
    }
}

/// The arguments of the saturation test are its generator's, so they leave the spec.
fn bundled(spec: &mut ProgramSpec) -> Result<Image> {
    let name = spec.workload.clone().unwrap_or_else(|| spec.name.clone());
    ensure!(!name.is_empty(), "a program needs `sources`, or the `name` of a bundled workload");
    ensure!(
        suite::group(&name).is_none(),
        "`{name}` is a group of workloads, and this command takes one program"
    );
    let (format, bytes) = match suite::find(&name) {
        Some(saturation::NAME) => {
            let text = saturation::generate(&std::mem::take(&mut spec.args))?;
            (Format::GenAsm, text.into_bytes().into())
        }
        _ => (Format::Wasm, suite::module(&name).with_context(|| unknown(&name))?.into()),
    };
    Ok(Image { format, bytes, path: name.into() })
}

fn unknown(name: &str) -> String {
    let hint = did_you_mean(name, suite::names());
    format!("`{name}` is neither a file nor a workload that `beltsim list` shows{hint}")
}

fn read(path: &Path) -> Result<Image> {
    let extension = files::extension(path);
    let Some(format) = extension.parse().ok().or(is_module(path).then_some(Format::Wasm)) else {
        let name = path.display();
        match &*extension {
            "" if !path.exists() => bail!(unknown(&name.to_string())),
            "ron" => bail!("{name} is no program: name a study with --study, a machine with -m"),
            "rs" | "zig" => bail!("compile {name} to a .wasm file first"),
            _ => {
                bail!("{name} is not a .c, .cpp, .ll, .o, .a, .wasm, .wat, .genasm or .conasm file")
            }
        }
    };
    Ok(Image { format, bytes: files::read(path)?.into(), path: path.into() })
}

/// Build systems such as CMake give a module no extension.
fn is_module(path: &Path) -> bool {
    let mut magic = [0; 4];
    let mut read = || std::fs::File::open(path)?.read_exact(&mut magic);
    path.is_file() && read().is_ok() && magic == *b"\0asm"
}
