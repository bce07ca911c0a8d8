//! From an operation's origin to its line of source, and that line's text.

use super::names::readable;
use crate::program::{Format, bundled_source};
use crate::{Program, files};
use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use beltsim_machine::conasm::Origin;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use wasmparser::{Parser, Payload};

const SOURCE_EXTENSIONS: [&str; 12] =
    ["c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "inc", "inl", "rs", "zig"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line<'a> {
    pub file: &'a str,
    pub number: u32,
}

pub struct Sources<'a> {
    program: &'a Program,
    origins: Origins<'a>,
    /// The lines of each file that was asked for; none if it could not be read.
    texts: RefCell<HashMap<String, Vec<String>>>,
}

enum Origins<'a> {
    /// DWARF counts addresses from the start of the code section's contents.
    Dwarf {
        context: Context<EndianSlice<'a, LittleEndian>>,
        code_start: u64,
    },
    /// Lines of the program's own text, which has this name.
    Text(String),
    Unknown,
}

impl<'a> Sources<'a> {
    pub fn new(program: &'a Program) -> Sources<'a> {
        let origins = match (program.format(), program.wasm()) {
            (Format::GenAsm, _) => Origins::Text(program.path().display().to_string()),
            (_, wasm) => wasm.and_then(dwarf).unwrap_or(Origins::Unknown),
        };
        Sources { program, origins, texts: RefCell::default() }
    }

    pub fn line(&self, origin: Option<Origin>) -> Option<Line<'_>> {
        let Origin(origin) = origin?;
        match &self.origins {
            Origins::Dwarf { context, code_start } => {
                let address = u64::from(origin).checked_sub(*code_start)?;
                let location = context.find_location(address).ok()??;
                Some(Line { file: location.file?, number: location.line? })
            }
            Origins::Text(file) => Some(Line { file, number: origin }),
            Origins::Unknown => None,
        }
    }

    pub fn text(&self, line: Line) -> Option<String> {
        let mut texts = self.texts.borrow_mut();
        let lines = texts.entry(line.file.into()).or_insert_with(|| {
            self.read(line.file).unwrap_or_default().lines().map(String::from).collect()
        });
        let text = lines.get((line.number as usize).checked_sub(1)?)?;
        Some(readable(&text.replace('\t', "    ")))
    }

    fn read(&self, file: &str) -> Option<String> {
        if let Origins::Text(_) = self.origins {
            return self.program.text().map(String::from);
        }
        if self.program.spec().sources.is_empty() {
            return bundled_source(Path::new(file).file_name()?.to_str()?).map(String::from);
        }
        let path = Path::new(file).canonicalize().ok().filter(|path| self.may_read(path))?;
        Some(String::from_utf8_lossy(&files::read(&path).ok()?).into())
    }

    /// A module can name any file as its source, and pages get passed around. So only source files
    /// are read, and only under the working directory or a folder that the user named.
    fn may_read(&self, path: &Path) -> bool {
        let spec = self.program.spec();
        let folders = spec.sources.iter().map(|source| files::folder_of(source));
        let folders =
            folders.chain(spec.includes.iter().map(|path| &**path)).chain([Path::new(".")]);
        path.is_file()
            && SOURCE_EXTENSIONS.contains(&&*files::extension(path))
            && folders.flat_map(Path::canonicalize).any(|folder| path.starts_with(folder))
    }
}

impl Line<'_> {
    /// As in `fft.c:12`.
    pub fn short(&self) -> String {
        let name = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        format!("{}:{}", readable(name), self.number)
    }
}

/// Broken debug information counts as none, since the program runs without it.
fn dwarf(module: &[u8]) -> Option<Origins<'_>> {
    let (mut sections, mut code_start) = (HashMap::new(), 0);
    for payload in Parser::new(0).parse_all(module) {
        match payload.ok()? {
            Payload::CustomSection(section) => _ = sections.insert(section.name(), section.data()),
            start @ Payload::CodeSectionStart { .. } => code_start = start.as_section()?.1.start,
            _ => {}
        }
    }
    let dwarf = Dwarf::load(|id| {
        let bytes = sections.get(id.name()).copied().unwrap_or_default();
        Ok::<_, ()>(EndianSlice::new(bytes, LittleEndian))
    });
    Some(Origins::Dwarf { context: Context::from_dwarf(dwarf.ok()?).ok()?, code_start })
}
