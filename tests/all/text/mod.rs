//! Programs as text: the published listings and hand-written genAsm.

mod genasm;
mod published;
