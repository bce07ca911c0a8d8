//! Programs as text: the published listings, hand-written genAsm, and damaged files.

mod genasm;
mod mutants;
mod published;
