//! A whole program apart from the form of its code, which is SSA before the specializer and
//! conAsm after it.

mod check;

pub use check::{Flaw, Part};

use crate::ops::{Callee, Constant, Type};
use cranelift_entity::{PrimaryMap, entity_impl};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "function");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SignatureId(u32);
entity_impl!(SignatureId, "signature");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "g");

pub const PAGE_BYTES: u64 = 65536;

#[derive(Clone, Debug, PartialEq)]
pub struct Module<Code> {
    pub interface: Interface,
    pub bodies: PrimaryMap<FunctionId, Body<Code>>,
}

/// Everything but the bodies of the functions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interface {
    /// No two are equal, so an indirect call compares ids.
    pub signatures: PrimaryMap<SignatureId, Signature>,
    pub functions: PrimaryMap<FunctionId, Declaration>,
    pub memory: Memory,
    pub globals: PrimaryMap<GlobalId, Constant>,
    /// The targets of indirect calls. It never changes.
    pub table: Vec<Option<FunctionId>>,
    /// Other names for functions. An entry point is looked up here first.
    pub exports: Vec<(String, FunctionId)>,
    /// Runs before the entry point.
    pub start: Option<FunctionId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: Vec<Type>,
    pub results: Vec<Type>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    /// Unique in the module.
    pub name: String,
    pub signature: SignatureId,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body<Code> {
    Code(Code),
    /// Provided by the host. It takes no cycles.
    Import {
        module: String,
        name: String,
    },
    /// The host call that adds pages to the memory and returns the former count, or -1.
    MemoryGrow,
    /// Called but not defined. It takes no cycles, and its results depend on its name, its
    /// arguments and the opaque calls before it.
    Opaque,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub pages: u32,
    pub max_pages: Option<u32>,
    pub data: Vec<Segment>,
    /// What the program may copy into it, through the service `init`.
    pub passive: Vec<Arc<[u8]>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    pub address: u32,
    pub bytes: Arc<[u8]>,
}

impl Interface {
    pub fn signature_of(&self, function: FunctionId) -> &Signature {
        &self.signatures[self.functions[function].signature]
    }

    /// Nothing if the callee doesn't exist.
    pub fn callee_signature(&self, callee: Callee) -> Option<&Signature> {
        self.signatures.get(match callee {
            Callee::Direct(function) => self.functions.get(function)?.signature,
            Callee::Indirect(signature) => signature,
        })
    }

    /// The function exported under this name, or else the one so named.
    pub fn find(&self, name: &str) -> Option<FunctionId> {
        let exported = self.exports.iter().find(|(export, _)| export == name);
        let declared = || self.functions.iter().find(|(_, function)| function.name == name);
        exported.map(|&(_, id)| id).or_else(|| declared().map(|(id, _)| id))
    }
}

impl<Code> Body<Code> {
    pub fn code(&self) -> Option<&Code> {
        match self {
            Body::Code(code) => Some(code),
            _ => None,
        }
    }
}

impl<Code> Module<Code> {
    /// The functions that have code.
    pub fn code(&self) -> impl Iterator<Item = (FunctionId, &Code)> {
        self.bodies.iter().filter_map(|(id, body)| Some((id, body.code()?)))
    }

    /// The same module with each function's code in another form.
    pub fn map<New>(&self, mut convert: impl FnMut(FunctionId, &Code) -> New) -> Module<New> {
        let bodies = self.bodies.iter().map(|(id, body)| match body {
            Body::Code(code) => Body::Code(convert(id, code)),
            Body::Import { module, name } => {
                Body::Import { module: module.clone(), name: name.clone() }
            }
            Body::MemoryGrow => Body::MemoryGrow,
            Body::Opaque => Body::Opaque,
        });
        Module { interface: self.interface.clone(), bodies: bodies.collect() }
    }
}

/// The module from which programs import the simulator's own functions. A function that calls its
/// `caught` takes the fault [`Trap::Thrown`](crate::ops::Trap::Thrown) of any callee as a return of zeros.
pub const SERVICES: &str = "beltsim";
