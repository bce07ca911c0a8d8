//! Runs verified conAsm and counts what it costs. Start at [`Instance`].

mod counts;
mod events;
mod host;
mod instance;
mod interpreter;
mod jit;
mod options;
mod profile;
mod state;
mod step;
mod stop;
mod timing;
pub mod trace;

pub use counts::{CacheCounts, Counts, PredictorCounts, SlotCounts, Stalls};
pub use events::Choice;
pub use host::{Change, Clock, Entry, File, Folder, Host, MAX_WRITTEN_BYTES, Probed, Written};
pub use instance::Instance;
pub use options::{Engine, Options, Sequential};
pub use profile::{BlockProfile, ExitProfile, FunctionProfile, Profile, lower_bound};
pub use state::{MAX_CALL_DEPTH, MAX_MEMORY_BYTES, MAX_STACK_BYTES, Watcher};
pub use stop::{Cause, Error, Location, Stop};
pub use timing::{
    DataMiss, EXACT_OPERATIONS, Mistakes, Passage, PipelineWatcher, Predictor, Prefetcher,
};
