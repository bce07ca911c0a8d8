//! Runs verified conAsm and counts what it costs. Start at [`Instance`].

mod counts;
mod host;
mod instance;
mod options;
mod profile;
mod stop;
pub mod trace;

pub use counts::{CacheCounts, Counts, PredictorCounts, SlotCounts, Stalls};
pub use host::{Entry, File, Folder, Host};
pub use instance::Instance;
pub use options::{Engine, Options};
pub use profile::{BlockProfile, ExitProfile, FunctionProfile, Profile, lower_bound};
pub use stop::{Cause, Error, Location, Stop};

pub const MAX_MEMORY_BYTES: u64 = 1 << 30;
