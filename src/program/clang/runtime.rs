//! beltsim's own headers and library, which lie in `runtime/` and are built with the user's clang.

use super::{Driver, Symbols};
use crate::files;
use crate::program::language::Language;
use anyhow::Result;
use std::path::{Path, PathBuf};

macro_rules! embedded {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../runtime/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "include/beltsim.h",
    "include/malloc.h",
    "include/setjmp.h",
    "include/stdio.h",
    "include/stdlib.h",
    "include/sys/stat.h",
    "include/unistd.h",
    "fallback/sys/wait.h",
    "prelude.h",
    "exceptions.cpp",
    "jumps.c",
    "posix.c"
];

pub const HEADER: &str = FILES[0].1;

/// One object of the library.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Posix,
    Jumps,
    Exceptions,
}

impl Part {
    pub const ALL: [Part; 3] = [Part::Posix, Part::Jumps, Part::Exceptions];

    fn source(self) -> &'static str {
        match self {
            Part::Posix => "posix.c",
            Part::Jumps => "jumps.c",
            Part::Exceptions => "exceptions.cpp",
        }
    }

    pub fn language(self) -> Language {
        if self == Part::Exceptions { Language::Cpp } else { Language::C }
    }

    pub fn is_needed(self, symbols: &Symbols) -> bool {
        let any = |names: &[&str]| names.iter().any(|name| symbols.need(name));
        match self {
            Part::Jumps => any(&["__wasm_longjmp", "__wasm_setjmp", "saveSetjmp", "__c_longjmp"]),
            Part::Exceptions => {
                any(&["__cxa_throw", "__cxa_rethrow", "__cxa_begin_catch", "__cpp_exception"])
            }
            Part::Posix => {
                let (_, source) =
                    FILES.iter().find(|(name, _)| *name == self.source()).expect("it is embedded");
                let definitions = source.lines().filter(|line| line.starts_with("WEAK "));
                definitions
                    .filter_map(|line| line.split('(').next()?.rsplit([' ', '*']).next())
                    .any(|name| symbols.need(name))
            }
        }
    }

    /// What the linker is given for it. `folder` is where the runtime is installed.
    pub fn build(self, driver: &Driver, folder: &Path, flags: &[String]) -> Result<PathBuf> {
        if self == Part::Exceptions && driver.has_exceptions() {
            return Ok("-lunwind".into());
        }
        let (source, object) =
            (folder.join(self.source()), folder.join(self.source()).with_extension("o"));
        let mut command = driver.command();
        command
            .args(flags)
            .args(["-O2", "-w", "-mexception-handling", "-c", "-o", "-"])
            .arg(&source);
        if self.language() == Language::Cpp {
            command.args(["-std=c++17", "-fno-rtti"]);
        }
        // Whole or not at all, since parallel builds may share the folder.
        files::write(&object, driver.run(&mut command)?.stdout)?;
        Ok(object)
    }
}

pub fn install(folder: &Path) -> Result<()> {
    for (name, text) in FILES {
        let path = folder.join(name);
        files::create_folder(files::folder_of(&path))?;
        if !std::fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            std::fs::write(&path, text)?;
        }
    }
    Ok(())
}

/// Changes with the runtime, so that a build never mixes the files of two releases.
pub fn version() -> String {
    let mut hasher = blake3::Hasher::new();
    FILES.iter().for_each(|(_, text)| _ = hasher.update(text.as_bytes()));
    files::short_hash(hasher.finalize())[..12].into()
}
