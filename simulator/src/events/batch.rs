//! Spreads records out into flat lists, so that each part of a timing model is one tight loop.
//!
//! The host cannot foresee which stretch comes next any better than the simulated machine can. So
//! nothing here branches on it: every record copies a fixed number of lanes and writes to every
//! list, and then advances each list by as much as was of use.

use super::{CallKind, Catalog, Choice, End, Stretch, StretchId};
use cranelift_entity::EntityRef;
use std::array::from_fn;

/// Few stretches have more accesses than this.
const LANES: usize = 8;

/// The events of some thousand instructions. Clocks count instructions from [`Batch::start`].
#[derive(Default)]
pub struct Batch {
    /// The instructions that were issued before it.
    pub start: u64,
    /// Each list has room to spare after its length.
    visits: Vec<Visit>,
    addresses: Vec<u32>,
    stamps: Vec<u32>,
    owners: Vec<u32>,
    choices: Vec<Choice>,
    choosers: Vec<u32>,
    calling: Vec<u32>,
    distinct: Vec<StretchId>,
    lengths: Lengths,
    /// What the loop needs of the catalog, packed.
    shapes: Vec<Shape>,
    offsets: Vec<u32>,
    moments: Vec<u32>,
}

/// One run through a stretch, and how far the lists had got before it.
#[derive(Clone, Copy, Default)]
pub struct Visit {
    pub stretch: StretchId,
    pub clock: u32,
    pub accesses: u32,
    pub choices: u32,
}

#[derive(Clone, Copy, Default)]
struct Lengths {
    visits: usize,
    accesses: usize,
    choices: usize,
    calling: usize,
    distinct: usize,
}

#[derive(Clone, Copy)]
struct Shape {
    words: u32,
    accesses: u32,
    first_access: u32,
    instructions: u32,
    /// How many instructions of its block come before it.
    skipped: u32,
    choice: Choice,
    /// All ones if the record's last word is to be added to the outcome.
    callee_mask: u32,
    chooses: bool,
    calls: bool,
    /// These two are of the current batch.
    visits: u32,
    latest_clock: u32,
}

impl Shape {
    fn of(stretch: &Stretch) -> Shape {
        let (choice, is_indirect) = match stretch.end {
            End::Exit(_, choice) => (choice, false),
            End::Call(CallKind::Indirect(key)) => {
                (Some(Choice { key, outcome: Choice::FIRST_CALLEE }), true)
            }
            End::Call(_) | End::Cut => (None, false),
        };
        let accesses = stretch.to.access - stretch.from.access;
        Shape {
            words: 1 + accesses + u32::from(is_indirect),
            accesses,
            first_access: stretch.from.access,
            instructions: stretch.to.issued - stretch.from.issued,
            skipped: stretch.from.issued,
            choice: choice.unwrap_or_default(),
            callee_mask: if is_indirect { u32::MAX } else { 0 },
            chooses: choice.is_some(),
            calls: stretch.resumes.is_some() || matches!(stretch.end, End::Call(_)),
            visits: 0,
            latest_clock: 0,
        }
    }
}

impl Batch {
    /// How many words [`Batch::read`] may look at past the last record.
    pub const OVERREAD: usize = LANES;

    /// Becomes the next batch, from the records in the first `length` words.
    pub fn read(&mut self, catalog: &Catalog, words: &[u32], length: usize) {
        self.start += self.visits.get(self.lengths.visits).map_or(0, |end| u64::from(end.clock));
        self.prepare(catalog, length);
        let room = length + LANES;
        let (visits, choices) = (&mut self.visits[..room], &mut self.choices[..room]);
        let (choosers, calling) = (&mut self.choosers[..room], &mut self.calling[..room]);
        let (addresses, stamps) = (&mut self.addresses[..room], &mut self.stamps[..room]);
        let (owners, distinct) = (&mut self.owners[..room], &mut self.distinct[..room]);
        let (offsets, shapes) = (&self.offsets[..], &mut self.shapes[..]);
        let (moments, words) = (&self.moments[..offsets.len()], &words[..room]);

        let (mut used, mut at, mut clock) = (Lengths::default(), 0, 0u32);
        while at < length {
            let (stretch, visit) = (StretchId::new(words[at] as usize), used.visits as u32);
            let shape = &mut shapes[stretch.index()];
            visits[used.visits] = Visit {
                stretch,
                clock,
                accesses: used.accesses as u32,
                choices: used.choices as u32,
            };

            let origin = clock.wrapping_sub(shape.skipped) << 1;
            let mut done = 0;
            loop {
                let (first, out) = (shape.first_access as usize + done, used.accesses + done);
                let (reported, offsets, moments) =
                    (lanes(words, at + 1 + done), lanes(offsets, first), lanes(moments, first));
                *lanes_mut(addresses, out) =
                    from_fn(|lane| reported[lane].saturating_add(offsets[lane]));
                *lanes_mut(stamps, out) = moments.map(|moment| moment.wrapping_add(origin));
                *lanes_mut(owners, out) = [visit; LANES];
                done += LANES;
                if done >= shape.accesses as usize {
                    break;
                }
            }
            used.accesses += shape.accesses as usize;
            at += shape.words as usize;

            let outcome = shape.choice.outcome.wrapping_add(words[at - 1] & shape.callee_mask);
            (choices[used.choices], choosers[used.choices]) =
                (Choice { outcome, ..shape.choice }, visit);
            used.choices += usize::from(shape.chooses);
            calling[used.calling] = visit;
            used.calling += usize::from(shape.calls);
            distinct[used.distinct] = stretch;
            used.distinct += usize::from(shape.visits == 0);
            (shape.visits, shape.latest_clock) = (shape.visits.wrapping_add(1), clock);
            clock = clock.wrapping_add(shape.instructions);
            used.visits += 1;
        }
        visits[used.visits] = Visit {
            clock,
            accesses: used.accesses as u32,
            choices: used.choices as u32,
            ..Visit::default()
        };
        self.lengths = used;
    }

    fn prepare(&mut self, catalog: &Catalog, length: usize) {
        for stretch in &self.distinct[..self.lengths.distinct] {
            self.shapes[stretch.index()].visits = 0;
        }
        self.shapes.extend(
            catalog.stretches.values().as_slice()[self.shapes.len()..].iter().map(Shape::of),
        );
        if self.offsets.len() < catalog.accesses.len() + LANES {
            let known = self.offsets.len().saturating_sub(LANES);
            let new = catalog.accesses[known..].iter();
            let moments = new
                .clone()
                .map(|access| (access.instruction + 1) << 1 | u32::from(access.result.is_none()));
            self.offsets.splice(known.., new.map(|access| access.offset).chain([0; LANES]));
            self.moments.splice(known.., moments.chain([0; LANES]));
        }
        let room = length + LANES;
        if self.visits.len() < room {
            self.visits.resize(room, Visit::default());
            self.choices.resize(room, Choice::default());
            self.distinct.resize(room, StretchId::default());
            for list in [
                &mut self.addresses,
                &mut self.stamps,
                &mut self.owners,
                &mut self.choosers,
                &mut self.calling,
            ] {
                list.resize(room, 0);
            }
        }
    }

    /// In order, and then one more that only marks the ends of the lists.
    pub fn visits(&self) -> &[Visit] {
        &self.visits[..=self.lengths.visits]
    }

    /// How many instructions it issues.
    pub fn instructions(&self) -> u64 {
        self.visits[self.lengths.visits].clock.into()
    }

    /// Of every access. One that makes none lies past the end of any memory.
    pub fn addresses(&self) -> &[u32] {
        &self.addresses[..self.lengths.accesses]
    }

    /// For each access: twice the clock, its own instruction included, plus 1 if it writes.
    pub fn stamps(&self) -> &[u32] {
        &self.stamps[..self.lengths.accesses]
    }

    /// The index of the visit that made an access.
    pub fn owner(&self, access: usize) -> usize {
        self.owners[access] as usize
    }

    pub fn choices(&self) -> &[Choice] {
        &self.choices[..self.lengths.choices]
    }

    /// The index of the visit that ended in a choice.
    pub fn chooser(&self, choice: usize) -> usize {
        self.choosers[choice] as usize
    }

    /// The indices of the visits that begin with a return or end in a call.
    pub fn calling(&self) -> &[u32] {
        &self.calling[..self.lengths.calling]
    }

    /// Each stretch once, with how often it ran and the clock before its last visit.
    pub fn distinct(&self) -> impl Iterator<Item = (StretchId, u32, u32)> {
        self.distinct[..self.lengths.distinct].iter().map(|&stretch| {
            let shape = &self.shapes[stretch.index()];
            (stretch, shape.visits, shape.latest_clock)
        })
    }
}

#[inline(always)]
fn lanes(list: &[u32], at: usize) -> [u32; LANES] {
    list[at..at + LANES].try_into().expect("it has that length")
}

#[inline(always)]
fn lanes_mut(list: &mut [u32], at: usize) -> &mut [u32; LANES] {
    (&mut list[at..at + LANES]).try_into().expect("it has that length")
}
