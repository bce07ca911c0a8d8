//! What the declarations of a module must satisfy, whatever the form of its code.

use super::{Body, FunctionId, Module, PAGE_BYTES, Signature};
use crate::ops::{Constant, Type};
use rustc_hash::FxHashSet;

const MAX_PAGES: u32 = 65536;
const MAX_TABLE_ENTRIES: usize = 10_000_000;
/// Of a signature's parameters, and of its results. WebAssembly has the same limit.
const MAX_ARITY: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Flaw {
    pub part: Part,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Whole,
    Function(FunctionId),
    Memory,
    Segment(usize),
    Table,
    Export(usize),
    Start,
}

fn require(holds: bool, part: Part, message: &str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw { part, message: message.into() }) }
}

impl<Code> Module<Code> {
    pub fn check_declarations(&self) -> Result<(), Flaw> {
        self.check_functions()?;
        self.check_references()?;
        self.check_data()
    }

    fn check_functions(&self) -> Result<(), Flaw> {
        let (signatures, functions) = (&self.interface.signatures, &self.interface.functions);
        require(functions.len() == self.bodies.len(), Part::Whole, "each function needs one body")?;
        let mut names = FxHashSet::default();
        for (id, function) in functions {
            let part = Part::Function(id);
            require(names.insert(&function.name), part, "two functions have this name")?;
            require(signatures.is_valid(function.signature), part, "its signature doesn't exist")?;
            let Signature { params, results } = &signatures[function.signature];
            let grows = matches!(self.bodies[id], Body::MemoryGrow);
            let fits = !grows || params == &[Type::I32] && results == params;
            require(fits, part, "a function that grows the memory has the signature `(w) -> w`")?;
        }
        let mut distinct = FxHashSet::default();
        for (id, signature) in signatures {
            require(distinct.insert(signature), Part::Whole, "two signatures are equal")?;
            if signature.params.len().max(signature.results.len()) > MAX_ARITY {
                let owner = functions.iter().find(|(_, function)| function.signature == id);
                return Err(Flaw {
                    part: owner.map_or(Part::Whole, |(owner, _)| Part::Function(owner)),
                    message: format!(
                        "a signature has at most {MAX_ARITY} parameters and as many results"
                    ),
                });
            }
        }
        Ok(())
    }

    fn check_references(&self) -> Result<(), Flaw> {
        let interface = &self.interface;
        let exists = |id, part| require(self.bodies.is_valid(id), part, "no such function exists");
        let short = interface.table.len() <= MAX_TABLE_ENTRIES;
        require(short, Part::Table, &format!("a table has at most {MAX_TABLE_ENTRIES} entries"))?;
        interface.table.iter().flatten().try_for_each(|&id| exists(id, Part::Table))?;
        let mut names = FxHashSet::default();
        for (n, (name, id)) in interface.exports.iter().enumerate() {
            exists(*id, Part::Export(n))?;
            require(names.insert(name), Part::Export(n), "two exports have this name")?;
        }
        interface.start.map_or(Ok(()), |start| {
            exists(start, Part::Start)?;
            let bare = *interface.signature_of(start) == Signature::default();
            require(bare, Part::Start, "the start function has no parameters and no results")
        })
    }

    fn check_data(&self) -> Result<(), Flaw> {
        let memory = &self.interface.memory;
        let most = memory.max_pages.unwrap_or(MAX_PAGES);
        let addressable = memory.pages.max(most) <= MAX_PAGES;
        require(addressable, Part::Memory, &format!("a memory has at most {MAX_PAGES} pages"))?;
        require(memory.pages <= most, Part::Memory, "the memory is larger than its maximum")?;
        for (n, segment) in memory.data.iter().enumerate() {
            let end = u64::from(segment.address) + segment.bytes.len() as u64;
            if end > u64::from(memory.pages) * PAGE_BYTES {
                let pages = end.div_ceil(PAGE_BYTES);
                let message =
                    format!("data lies past the end of the memory, which needs `memory {pages}`");
                return Err(Flaw { part: Part::Segment(n), message });
            }
        }
        let whole = |global: &Constant| global.ty.truncate(global.bits) == global.bits;
        require(self.interface.globals.values().all(whole), Part::Whole, "a global has stray bits")
    }
}
