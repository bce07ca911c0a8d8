//! What kind of program a file holds, by its extension.

use crate::files;
use std::path::Path;
use strum::{Display, EnumString};

/// What the specializer or the verifier reads.
#[derive(Clone, Copy, PartialEq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Format {
    Wasm,
    Wat,
    GenAsm,
    ConAsm,
}

/// What clang reads, named as for its option `-x`.
#[derive(Clone, Copy, PartialEq, Display)]
pub(crate) enum Language {
    #[strum(to_string = "c")]
    C,
    #[strum(to_string = "c++")]
    Cpp,
    #[strum(to_string = "ir")]
    LlvmIr,
}

impl Format {
    /// What messages call such a file.
    pub fn kind(self) -> &'static str {
        match self {
            Format::Wasm => "a WebAssembly module",
            Format::Wat => "WebAssembly text",
            Format::GenAsm => "a genAsm program",
            Format::ConAsm => "a conAsm program",
        }
    }
}

impl Language {
    pub fn of(path: &Path) -> Option<Language> {
        match files::extension(path).as_str() {
            // As for every compiler, a capital C means C++.
            "c" if path.extension()? == "c" => Some(Language::C),
            "c" | "cc" | "cpp" | "cxx" | "c++" => Some(Language::Cpp),
            "ll" => Some(Language::LlvmIr),
            _ => None,
        }
    }
}

/// An object or an archive.
pub fn is_object(path: &Path) -> bool {
    ["o", "obj", "a"].contains(&&*files::extension(path))
}

/// Whether clang must compile or link the file.
pub fn is_source(path: &Path) -> bool {
    Language::of(path).is_some() || is_object(path)
}

pub fn takes_macros(path: &Path) -> bool {
    matches!(Language::of(path), Some(Language::C | Language::Cpp))
}

/// Whether people write programs, or parts of them, in such a file.
pub fn is_source_text(path: &Path) -> bool {
    let others = ["h", "hh", "hpp", "hxx", "h++", "inc", "inl", "def", "tcc", "rs", "zig"];
    Language::of(path).is_some() || others.contains(&&*files::extension(path))
}

/// What messages call the file, if it is a program or a part of one.
pub fn kind_of_source(path: &Path) -> Option<&'static str> {
    match files::extension(path).as_str() {
        _ if is_object(path) => Some("compiled code"),
        _ if is_source_text(path) => Some("a source file"),
        extension => extension.parse().ok().map(Format::kind),
    }
}
