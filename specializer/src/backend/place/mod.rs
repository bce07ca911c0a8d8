//! Placement: keeping every live value somewhere while a trace is scheduled.
//!
//! **In:** one operation at a time from the scheduler, and the [`Demand`](super::trace::Demand) for
//! each value. **Out:** whether the operation fits, and on the sheet the spills, fills and rescues
//! that it takes.
//!
//! # Problem
//! A belt loses its oldest value at every drop, and a register file is finite. Whether a schedule
//! is legal so depends on its order, and the spills that mend it need slots of their own. To
//! allocate after scheduling would undo the schedule, so the two go together.
//!
//! # Method
//! The instruction under construction is a [`Draft`](draft::Draft). For each operation that the
//! scheduler offers, the [`Placer`] adds it to the draft and tries to *settle* that:
//! 1. Each operand that is out of reach gets a fill, or its constant is made again.
//! 2. The [`Store`](store::Store) says which live values must leave. Each gets a spill in a free
//!    slot of an *earlier* instruction. That is sound because a spill drops nothing.
//! 3. If a value that is wanted soon would leave a belt, a rescue in an earlier instruction is
//!    tried instead, which closes the gaps that dead values have left.
//!
//! If that fails, the draft is rolled back and the operation is refused. Spills and rescues are
//! only planned until the instruction is closed, so nothing is written that proves needless.
//!
//! # Invariants
//! - Every live value is in the store, in flight, in its home, or a constant that can be made again.
//! - A position on the belt is only ever overestimated. What a rescue lists, and so where values
//!   really are, is worked out in [`emit`](super::emit).
//!
//! # Example
//! On a belt of 4, `a` is read again in instruction 7. Closing instruction 4 finds that `e` pushes
//! `a` off, and writes its spill back into instruction 1, so that a fill could follow at once.
//!
//! ```text
//! 0  a = ...              a
//! 1  b = ...   spill a    b a        written when 4 is closed
//! 2  c = ...              c b a
//! 3  d = ...              d c b a
//! 4  e = ...              e d c b
//! 7  fill a, use a                   written when 7 is closed
//! ```

mod belt;
mod draft;
mod edge;
mod handover;
mod placer;
mod register_file;
mod settle;
mod spills;
mod store;
mod whereabouts;

pub use handover::Handover;
pub use placer::{Caution, Manner, Placer, Refusal};
