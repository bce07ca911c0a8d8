//! The functions and data that object files define and use.

use crate::program::names::{self, NAMES_OF_MAIN};
use anyhow::{Result, bail};
use std::collections::BTreeMap;
use wasmparser::{
    FuncType, KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo, TypeRef,
};

#[derive(Clone, Default)]
pub struct Symbols {
    defined: BTreeMap<String, Shape>,
    used: BTreeMap<String, Shape>,
    /// Whether some text in it looks like a format for a `long double`.
    pub formats_long_double: bool,
}

#[derive(Clone)]
enum Shape {
    Function(FuncType),
    Data { bytes: u32 },
    Other,
}

impl Symbols {
    /// Of an object or an archive. One that is not WebAssembly, as under `-flto`, has none.
    pub fn of(file: &[u8]) -> Symbols {
        let mut symbols = Symbols::default();
        members(file).for_each(|object| _ = symbols.read(object));
        symbols
    }

    pub fn add(&mut self, other: &Symbols) {
        self.defined.extend(other.defined.clone());
        self.used.extend(other.used.clone());
        self.formats_long_double |= other.formats_long_double;
    }

    fn read(&mut self, object: &[u8]) -> wasmparser::Result<()> {
        let (mut types, mut functions, mut tags) = (Vec::new(), Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(object) {
            match payload? {
                Payload::TypeSection(section) => {
                    types = section.into_iter_err_on_gc_types().collect::<Result<_, _>>()?
                }
                Payload::ImportSection(section) => {
                    for import in section.into_imports().flatten() {
                        match import.ty {
                            TypeRef::Func(ty) => functions.push((Some(import.name), ty)),
                            TypeRef::Tag(_) => tags.push(import.name),
                            _ => {}
                        }
                    }
                }
                Payload::FunctionSection(section) => {
                    functions.extend(section.into_iter().flatten().map(|ty| (None, ty)))
                }
                Payload::DataSection(section) => {
                    self.formats_long_double |= section
                        .into_iter()
                        .flatten()
                        .any(|segment| formats_long_double(segment.data));
                }
                Payload::CustomSection(section) => {
                    let KnownCustom::Linking(linking) = section.as_known() else { continue };
                    let tables =
                        linking.into_iter().map_while(Result::ok).filter_map(|part| match part {
                            Linking::SymbolTable(table) => Some(table),
                            _ => None,
                        });
                    for symbol in tables.flatten().map_while(Result::ok) {
                        let (flags, name, shape) = match symbol {
                            SymbolInfo::Func { flags, index, name } => {
                                let Some(&(imported, ty)) = functions.get(index as usize) else {
                                    continue;
                                };
                                (
                                    flags,
                                    name.or(imported),
                                    types
                                        .get(ty as usize)
                                        .cloned()
                                        .map_or(Shape::Other, Shape::Function),
                                )
                            }
                            SymbolInfo::Data { flags, name, symbol } => (
                                flags,
                                Some(name),
                                Shape::Data { bytes: symbol.map_or(0, |data| data.size) },
                            ),
                            SymbolInfo::Event { flags, index, name } => {
                                (flags, name.or(tags.get(index as usize).copied()), Shape::Other)
                            }
                            _ => continue,
                        };
                        let set = if flags.contains(SymbolFlags::UNDEFINED) {
                            &mut self.used
                        } else {
                            &mut self.defined
                        };
                        set.extend(name.map(|name| (name.to_owned(), shape)));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn defines(&self, name: &str) -> bool {
        self.defined.contains_key(name)
    }

    pub fn defines_as(&self, function: &str) -> Option<&FuncType> {
        if let Shape::Function(ty) = self.defined.get(function)? { Some(ty) } else { None }
    }

    /// The type that it takes a function to have, which it does not define.
    pub fn calls(&self, function: &str) -> Option<&FuncType> {
        if let Shape::Function(ty) = self.used.get(function)? { Some(ty) } else { None }
    }

    pub fn size_of(&self, variable: &str) -> Option<u32> {
        if let Shape::Data { bytes } = self.defined.get(variable)? { Some(*bytes) } else { None }
    }

    /// Whether it is used and not defined.
    pub fn need(&self, name: &str) -> bool {
        self.used.contains_key(name) && !self.defines(name)
    }

    /// Whether something of C++ is used and not defined.
    pub fn need_cpp(&self) -> bool {
        self.used.keys().any(|name| name.starts_with("_Z") && self.need(name))
    }

    /// Whether it is known that there is no `main`.
    pub fn lack_main(&self) -> bool {
        !self.defined.is_empty() && self.main().is_none()
    }

    fn main(&self) -> Option<&'static str> {
        NAMES_OF_MAIN.into_iter().find(|&name| self.defines(name))
    }

    pub fn linked_name<'a>(&'a self, function: &'a str) -> Result<&'a str> {
        if let Some(main) = self.main().filter(|_| function == "main") {
            return Ok(main);
        }
        match names::select(function, self.defined.keys().map(|symbol| (&**symbol, &**symbol)))[..]
        {
            [symbol] => Ok(symbol),
            [] => Ok(function),
            _ if self.defines(function) => Ok(function),
            ref several => bail!(names::ambiguity(function, several.iter().copied())),
        }
    }

    pub fn need_library(&self, opaque: &[String]) -> bool {
        let is_provided = |name: &String| {
            opaque.contains(name) || name.trim_start_matches('_').starts_with("beltsim_")
        };
        self.defined.is_empty()
            || self.used.keys().any(|name| self.need(name) && !is_provided(name))
    }
}

/// The files in an archive, or else the file itself.
fn members(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    const HEADER_BYTES: usize = 60;
    const SIZE: std::ops::Range<usize> = 48..58;
    let archive = file.strip_prefix(b"!<arch>\n");
    let mut rest = archive.unwrap_or_default();
    let members = std::iter::from_fn(move || {
        let size: usize = str::from_utf8(rest.get(SIZE)?).ok()?.trim().parse().ok()?;
        let member = rest.get(HEADER_BYTES..HEADER_BYTES + size)?;
        rest = rest.get(HEADER_BYTES + size.next_multiple_of(2)..).unwrap_or_default();
        Some(member)
    });
    members.chain(archive.is_none().then_some(file))
}

fn formats_long_double(data: &[u8]) -> bool {
    data.split(|&byte| byte == b'%').skip(1).any(|format| {
        let mut rest = format.iter().skip_while(|byte| b"0123456789.*-+ #".contains(byte));
        rest.next() == Some(&b'L') && rest.next().is_some_and(|kind| b"aAeEfFgG".contains(kind))
    })
}
