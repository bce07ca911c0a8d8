//! The functions and data that object files define and use.

use crate::program::names::{self, NAMES_OF_MAIN};
use anyhow::{Result, bail};
use std::collections::BTreeSet;
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo};

#[derive(Default)]
pub struct Symbols {
    defined: BTreeSet<String>,
    used: BTreeSet<String>,
}

impl Symbols {
    /// An object that is not WebAssembly, as under `-flto`, adds nothing.
    pub fn add(&mut self, object: &[u8]) {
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

    pub fn defines(&self, name: &str) -> bool {
        self.defined.contains(name)
    }

    /// Whether it is used and not defined.
    pub fn need(&self, name: &str) -> bool {
        self.used.contains(name) && !self.defines(name)
    }

    /// Whether it is known that there is no `main`.
    pub fn lack_main(&self) -> bool {
        !self.defined.is_empty() && self.main().is_none()
    }

    fn main(&self) -> Option<&'static str> {
        NAMES_OF_MAIN.into_iter().find(|&name| self.defined.contains(name))
    }

    pub fn linked_name<'a>(&'a self, function: &'a str) -> Result<&'a str> {
        if let Some(main) = self.main().filter(|_| function == "main") {
            return Ok(main);
        }
        match names::select(function, self.defined.iter().map(|symbol| (&**symbol, &**symbol)))[..]
        {
            [symbol] => Ok(symbol),
            [] => Ok(function),
            _ if self.defines(function) => Ok(function),
            ref several => bail!(names::ambiguity(function, several.iter().copied())),
        }
    }

    pub fn need_library(&self, opaque: &[String]) -> bool {
        self.defined.is_empty()
            || self.used.difference(&self.defined).any(|name| !opaque.contains(name))
    }
}
