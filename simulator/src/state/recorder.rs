//! Takes what the engines report, and hands it to the ledger and to the timing models.
//!
//! An engine tells it each access and the end of each stretch, and *polls* now and then: if the
//! `position` is past the `deadline`, it lets the state pause. In a run with stalls the position is
//! the address at which the next record goes. A run without a timing model only counts its
//! stretches, and its position is the number of instructions so far.

use super::{Ledger, Memory};
use crate::events::{Batch, Catalog, End, Header, Outline, Point, Stretch, StretchId, Tally};
use crate::timing::{self, Timing};
use crate::{Error, Options, Profile};
use beltsim_machine::conasm::{Label, Verified};
use beltsim_machine::module::FunctionId;
use cranelift_entity::EntityRef;
use std::rc::Rc;

/// So many that a batch's overheads vanish, and so few that it stays in the host's caches.
const BATCH_WORDS: u64 = 4096;
/// A batch counts its clock in 31 bits.
const BATCH_INSTRUCTIONS: u64 = 1 << 29;
const WORD_BYTES: u64 = size_of::<u32>() as u64;
/// Batches shrink as a wake-up nears, as if each word took this many cycles and a miss.
const CYCLES_PER_WORD: u64 = 64;

pub struct Recorder<'a> {
    pub position: u64,
    pub deadline: u64,
    /// What a stretch adds to its counter: 1, or 0 while nothing is counted.
    pub weight: u64,
    pub catalog: Catalog<'a>,
    pub ledger: Ledger,
    /// The first is the one that the program sees. An ideal run of a static machine has none.
    pub timings: Vec<Timing<'a>>,
    /// How many words the open record has after its first.
    pub reported: u32,
    /// Where the running stretch was cut, if it was.
    cut_at: Option<Point>,
    wake: Wake,
    records: Box<[u32]>,
    batch: Batch,
    batch_words: u64,
    cycles_per_word: u64,
    /// As of the last flush.
    instructions: u64,
}

/// A pause is due once either is exceeded.
#[derive(Clone, Copy)]
pub struct Wake {
    pub instructions: u64,
    pub cycles: u64,
}

impl<'a> Recorder<'a> {
    /// With a timing model for each machine.
    pub fn new(
        program: &'a Verified,
        options: &Options,
        memory: &Memory,
    ) -> Result<Recorder<'a>, Error> {
        let catalog = Catalog::new(program);
        let machines = [program.machine()].into_iter().chain(&options.also_timed);
        let timings = machines
            .filter_map(|machine| timing::model(machine, options, &catalog, memory).transpose());
        let timings = timings.collect::<Result<Vec<_>, _>>()?;
        // Between two polls a frame only goes forwards, and so passes no operation twice.
        let sizes = program.module().code().filter(|_| !timings.is_empty()).map(|(_, code)| {
            let instructions = code.blocks.values().flat_map(|block| &block.instructions);
            instructions.map(|instruction| 2 * instruction.operations.len() + 1).sum::<usize>()
        });
        let largest = sizes.max().unwrap_or(1);
        let words = if timings.is_empty() {
            0
        } else {
            BATCH_WORDS as usize + largest + 2 * Batch::OVERREAD
        };
        let mut recorder = Recorder {
            position: 0,
            deadline: 0,
            weight: 1,
            ledger: Ledger::default(),
            reported: 0,
            cut_at: None,
            wake: Wake { instructions: u64::MAX, cycles: u64::MAX },
            records: vec![0; words].into(),
            batch: Batch::default(),
            batch_words: BATCH_WORDS.min(BATCH_INSTRUCTIONS / largest as u64),
            cycles_per_word: CYCLES_PER_WORD + u64::from(program.machine().memory.latency),
            instructions: 0,
            catalog,
            timings,
        };
        recorder.position = recorder.first_position();
        Ok(recorder)
    }

    #[inline(always)]
    pub fn keeps_records(&self) -> bool {
        !self.timings.is_empty()
    }

    /// Lists the function at its first call.
    pub fn outline(&mut self, function: FunctionId) -> Rc<Outline> {
        let outline = self.catalog.open(function);
        self.ledger.open(&outline);
        outline
    }

    #[inline(always)]
    fn first_position(&mut self) -> u64 {
        if self.keeps_records() { self.records.as_mut_ptr().expose_provenance() as u64 } else { 0 }
    }

    #[inline(always)]
    fn word(&mut self, index: u32) -> &mut u32 {
        let open = (self.position - self.first_position()) / WORD_BYTES;
        &mut self.records[open as usize + index as usize]
    }

    /// Adds an address or a callee to the open record, if records are kept.
    #[inline(always)]
    pub fn report(&mut self, word: u32) {
        if self.keeps_records() {
            self.reported += 1;
            *self.word(self.reported) = word;
        }
    }

    /// The running frame has come to the end of this stretch.
    #[inline(always)]
    pub fn close(&mut self, outline: &Outline, stretch: StretchId) {
        if let Some(from) = self.cut_at.take() {
            self.close_piece(Stretch { from, resumes: None, ..self.catalog.stretches[stretch] });
        } else if self.keeps_records() {
            self.close_record(stretch);
        } else {
            *self.ledger.counter(outline, stretch) += self.weight;
            self.position += self.catalog.stretches[stretch].issued().len() as u64;
        }
    }

    #[inline(always)]
    fn close_record(&mut self, stretch: StretchId) {
        *self.word(0) = Header::new(stretch, self.reported).0;
        self.position += WORD_BYTES * u64::from(1 + std::mem::take(&mut self.reported));
    }

    #[cold]
    fn close_piece(&mut self, piece: Stretch) {
        let stretch = self.catalog.piece(piece);
        if self.keeps_records() {
            self.close_record(stretch);
            self.flush();
        } else {
            self.ledger.tally(self.catalog.stretches.len())[stretch.index()] += self.weight;
            self.position += piece.issued().len() as u64;
        }
    }

    /// Ends the running stretch early, in a block that has made so many calls, issued so many
    /// instructions and retired so many. The frame may go on from there.
    pub fn cut(
        &mut self,
        outline: &Outline,
        label: Label,
        calls: u32,
        [issued, retired]: [u32; 2],
    ) {
        let mut piece = self.catalog.start(outline, label, calls);
        if let Some(from) = self.cut_at {
            (piece.from, piece.resumes) = (from, None);
        }
        piece.to = Point { issued, retired, access: piece.from.access + self.reported };
        self.cut_at = Some(piece.to);
        self.close_piece(Stretch { end: End::Cut, ..piece });
    }

    /// The frame that was cut will not go on.
    pub fn abandon(&mut self) {
        self.cut_at = None;
    }

    /// Times the records so far. None may be open.
    pub fn flush(&mut self) {
        let first = self.first_position();
        if !self.keeps_records() {
            self.instructions = self.position;
        } else if self.position > first {
            let length = (std::mem::replace(&mut self.position, first) - first) / WORD_BYTES;
            let visits = self.ledger.tally(self.catalog.stretches.len());
            let tally = Tally { visits, weight: self.weight };
            self.batch.read(&self.catalog, &self.records, length as usize, tally);
            self.instructions += self.batch.instructions();
            for timing in &mut self.timings {
                timing.read(&self.batch, &self.catalog, self.weight != 0);
            }
        }
        self.wake_at(self.wake);
    }

    /// Straight after a flush.
    pub fn wake_at(&mut self, wake: Wake) {
        self.wake = wake;
        let left = wake
            .instructions
            .checked_sub(self.instructions)
            .min(wake.cycles.checked_sub(self.slowest()));
        self.deadline = match left {
            _ if !self.keeps_records() => wake.instructions.min(wake.cycles),
            Some(left) => {
                self.first_position()
                    + WORD_BYTES * self.batch_words.min(left / self.cycles_per_word)
            }
            None => 0,
        };
    }

    pub fn set_counting(&mut self, is_counting: bool) {
        if self.weight != u64::from(is_counting) {
            self.flush();
            self.weight = is_counting.into();
        }
    }

    /// As of the last flush, as are the next two.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    /// The cycles under the first timing model.
    pub fn elapsed(&self) -> u64 {
        self.timings.first().map_or(self.instructions, |timing| timing.elapsed())
    }

    /// The most cycles under any.
    pub fn slowest(&self) -> u64 {
        self.timings.iter().map(|timing| timing.elapsed()).max().unwrap_or(self.instructions)
    }

    /// Under the timing model with this index, as of the last flush.
    pub fn profile(&self, timing: usize) -> Profile {
        self.ledger.profile(&self.catalog, self.timings.get(timing))
    }
}
