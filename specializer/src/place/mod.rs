//! Where operands live: on the belt, in the scratchpad or in frame memory.
//!
//! `Belt` is all that the scheduler knows of the operand store.

mod belt;
mod draft;
mod edge;
mod evict;
mod handover;
mod homes;
mod labels;
mod rescue;
mod riders;
mod settle;
mod spills;
mod stored;
mod webs;

pub use belt::{Belt, Caution, Flight, Manner, Refusal};
pub use handover::Handover;
pub use homes::Home;
use homes::Homes;
pub use labels::{Labels, Needs, Supply};
pub use stored::Stored;
