//! When things happen. A [`Model`] reads batches of [events](crate::events), and knows nothing of
//! how they were made. [`frozen`] times static machines and [`dynamic`] the dynamic cores. The other
//! modules are the parts that both have.

mod cache;
mod dynamic;
mod frozen;
mod hierarchy;
mod layout;
mod predictor;
mod prefetcher;
mod sets;
mod top;

pub use dynamic::{EXACT_OPERATIONS, Passage, PipelineWatcher};
pub use predictor::{Mistakes, Predictor};
pub use prefetcher::{DataMiss, Prefetcher};

use crate::events::{Batch, Catalog};
use crate::state::Memory;
use crate::{Counts, Error, Options, Sequential, Stalls};
use beltsim_machine::config::Machine;

pub trait Model<'a> {
    /// Times a batch, and charges its instructions if they are counted.
    fn read(&mut self, batch: &Batch, catalog: &Catalog, is_counting: bool);

    /// Before an invocation, whose first frame starts at this address.
    fn begin(&mut self, frame: u64);

    /// Between batches, after the program's memory has grown.
    fn cover_memory(&mut self, bytes: u64);

    /// The cycles so far, counted or not.
    fn elapsed(&self) -> u64;

    /// The stalls among them.
    fn stalls(&self) -> Stalls;

    /// The latest cycle in which so many more instructions can end.
    fn horizon(&self, instructions: u64) -> u64;

    /// Completes the counts of an instruction, by its number in the catalog. They have what follows
    /// from the code, and as their `instructions` how often it was issued.
    fn charge(&self, instruction: u32, counts: &mut Counts);

    /// `None` if its memory and its prediction are perfect.
    fn guesses(&mut self) -> Option<&mut Guesses<'a>>;

    fn is_ideal(&self) -> bool {
        false
    }

    /// Whether the instruction is a store whose data was read within a few passes.
    fn is_reread(&self, _instruction: u32) -> bool {
        false
    }

    fn watch_pipeline(&mut self, _watcher: PipelineWatcher<'a>) {}
}

pub type Timing<'a> = Box<dyn Model<'a> + 'a>;

/// The parts that a library user can replace.
pub struct Guesses<'a> {
    pub predictor: Box<dyn Predictor + 'a>,
    pub prefetcher: Option<Box<dyn Prefetcher + 'a>>,
}

impl Guesses<'_> {
    fn new(machine: &Machine) -> Self {
        Guesses { predictor: Box::new(predictor::Table::new(machine.predictor)), prefetcher: None }
    }
}

/// `None` if every instruction takes one cycle.
pub fn model<'a>(
    machine: &Machine,
    options: &Options,
    catalog: &Catalog,
    memory: &Memory,
) -> Result<Option<Timing<'a>>, Error> {
    Ok(match machine.dynamic() {
        None if options.ideal => None,
        None => {
            Some(Box::new(frozen::Frozen::new(machine, catalog, (memory.len(), memory.max_len()))?))
        }
        Some(_) if options.sequential == Sequential::Untimed => None,
        Some(sizes) => {
            Some(Box::new(dynamic::Core::new(machine, sizes, options, catalog, memory.len())))
        }
    })
}

/// More cycles than one operation can add to a run, or to the memory's backlog.
fn longest_operation(machine: &Machine) -> u64 {
    let Machine { l1d, l1i, l2, memory, predictor, .. } = machine;
    let (line, l2_latency) = l2.map_or((0, 0), |l2| (l2.line, l2.latency));
    let transfers =
        3 * u64::from(line.max(l1d.line).max(l1i.line)).div_ceil(memory.bandwidth.min(16).into());
    transfers + u64::from(memory.latency + l2_latency + l1d.latency + 2 * predictor.penalty)
}
