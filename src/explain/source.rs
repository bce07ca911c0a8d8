//! From an operation's origin to its line of source, and that line's text.

use super::names::readable;
use crate::program::{DebugInfo, Format, bundled_source, is_source_text};
use crate::{Program, files};
use beltsim_machine::conasm::Origin;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

pub(super) use crate::program::Line;

pub struct Sources<'a> {
    program: &'a Program,
    origins: Origins<'a>,
    /// The lines of each file that was asked for; none if it could not be read.
    texts: RefCell<HashMap<String, Vec<String>>>,
}

enum Origins<'a> {
    Dwarf(DebugInfo<'a>),
    /// Lines of the program's own text, which has this name.
    Text(String),
    Unknown,
}

impl<'a> Sources<'a> {
    pub fn new(program: &'a Program) -> Sources<'a> {
        let origins = match (program.format(), program.wasm()) {
            (Format::GenAsm, _) => Origins::Text(program.path().display().to_string()),
            (_, wasm) => wasm.and_then(DebugInfo::of).map_or(Origins::Unknown, Origins::Dwarf),
        };
        Sources { program, origins, texts: RefCell::default() }
    }

    pub fn line(&self, origin: Option<Origin>) -> Option<Line<'_>> {
        match &self.origins {
            Origins::Dwarf(debug) => debug.line(origin?),
            Origins::Text(file) => Some(Line { file, number: origin?.0 }),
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
            && is_source_text(path)
            && folders.flat_map(Path::canonicalize).any(|folder| path.starts_with(folder))
    }
}
