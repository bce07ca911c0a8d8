//! What the machine can do: its types, its operations and their meaning.

mod action;
mod convention;
mod meaning;
mod memory;
mod rules;
mod slots;
mod table;
mod typing;
mod value;

pub use action::{Action, Callee};
pub use convention::{Convention, Party};
pub use memory::{Access, Address, Base, Storage, Width};
pub use rules::Rules;
pub use slots::{Limit, Phase, Slot};
pub use table::{Alu, Opcode, Unit};
pub use typing::{TypeList, Typing, type_mismatch};
pub use value::{Bits, Constant, Trap, Type};
