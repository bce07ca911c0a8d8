//! What the machine can do: its types, its operations and their meaning.

mod action;
mod meaning;
mod memory;
mod slots;
mod table;
mod typing;
mod value;

pub use action::{Action, Callee};
pub use memory::{Access, Address, Base, Storage, Width};
pub use slots::{Limit, Phase, Slot};
pub use table::{Alu, Opcode, Unit};
pub use typing::{TypeList, Typing, type_mismatch};
pub use value::{Constant, Trap, Type};
