//! Spreads records out into flat lists, so that each part of a timing model is one tight loop.
//!
//! The host cannot foresee which stretch comes next any better than the simulated machine can. So
//! nothing here branches on it: every record copies a fixed number of lanes and writes to every
//! list, and then advances each list by as much as was of use.

use super::{CallKind, Catalog, Choice, End, Header, Stretch, StretchId};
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
    accesses: Accesses<Vec<u32>>,
    choices: Vec<Choice>,
    choosers: Vec<StretchId>,
    calling: Vec<u32>,
    visit_count: usize,
    calling_count: usize,
    /// By stretch: what the loops need of the catalog.
    layouts: Vec<Layout>,
    endings: Vec<Ending>,
    further: Vec<Layout>,
    /// The index of each visit that ends in an indirect call, and its callee.
    callees: Vec<(usize, u32)>,
}

#[derive(Default)]
struct Accesses<List> {
    addresses: List,
    stamps: List,
    owners: List,
}

impl Accesses<&mut [u32]> {
    /// Adds a record's accesses after the first `done`, and whatever else is in the lanes.
    #[inline(always)]
    fn spread(&mut self, layout: &Layout, reported: [u32; LANES], at: Cursor, done: usize) {
        let (Layout { offsets, moments, .. }, first) = (*layout, at.access as usize + done);
        *lanes_mut(self.addresses, first) = from_fn(|lane| address(reported[lane], offsets[lane]));
        *lanes_mut(self.stamps, first) =
            moments.map(|moment| u32::from(moment).wrapping_add(at.clock << 1));
        *lanes_mut(self.owners, first) = [at.visit as u32; LANES];
    }
}

/// One run through a stretch, and how far the lists had got before it.
#[derive(Clone, Copy, Default)]
pub struct Visit {
    pub stretch: StretchId,
    pub clock: u32,
    pub accesses: u32,
    pub choices: u32,
}

/// What a stretch's record lacks, for so many of its accesses. It fills one line of the host's cache.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Layout {
    offsets: [u32; LANES],
    /// The stamps, as if the stretch started at clock 0.
    moments: [u16; LANES],
    instructions: u32,
    accesses: u32,
    /// Where the layouts of its further accesses start.
    further: u32,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Short,
    Long,
    /// It has a callee, or moments that do not fit.
    Irregular,
}

#[derive(Clone, Copy)]
struct Ending {
    choice: Choice,
    chooses: bool,
    calls: bool,
}

impl Layout {
    /// One for each [`LANES`] of its accesses, and at least one.
    fn all_of(
        stretch: &Stretch,
        catalog: &Catalog,
        further: usize,
    ) -> impl Iterator<Item = Layout> {
        let (accesses, instructions) = (catalog.accesses_of(stretch).len(), stretch.issued().len());
        let form = match stretch.end {
            End::Call(CallKind::Indirect(_)) => Form::Irregular,
            _ if instructions > i16::MAX as usize => Form::Irregular,
            _ if accesses > LANES => Form::Long,
            _ => Form::Short,
        };
        let mut all = offsets_and_moments(stretch, catalog);
        (0..accesses.div_ceil(LANES).max(1)).map(move |_| {
            let lanes: [_; LANES] = from_fn(|_| all.next().unwrap_or_default());
            Layout {
                offsets: lanes.map(|(offset, _)| offset),
                moments: lanes.map(|(_, moment)| moment as u16),
                instructions: instructions as u32,
                accesses: accesses as u32,
                further: further as u32,
                form,
            }
        })
    }
}

fn offsets_and_moments(stretch: &Stretch, catalog: &Catalog) -> impl Iterator<Item = (u32, u32)> {
    catalog.accesses_of(stretch).iter().map(|access| {
        let clock = access.instruction + 1 - stretch.from.issued;
        (access.offset.min(i32::MAX as u32), clock << 1 | u32::from(access.result.is_none()))
    })
}

/// No memory reaches 2 GiB, so a sum that could wrap around need only stay above that.
#[inline(always)]
fn address(reported: u32, offset: u32) -> u32 {
    reported.wrapping_add(offset) | (reported.cast_signed() >> 31).cast_unsigned()
}

impl Ending {
    fn of(stretch: &Stretch) -> Ending {
        let choice = match stretch.end {
            End::Exit(_, choice) => choice,
            End::Call(CallKind::Indirect(key)) => {
                Some(Choice { key, outcome: Choice::FIRST_CALLEE })
            }
            End::Call(_) | End::Cut => None,
        };
        let calls = stretch.resumes.is_some() || matches!(stretch.end, End::Call(_));
        Ending { choice: choice.unwrap_or_default(), chooses: choice.is_some(), calls }
    }
}

impl Batch {
    /// How many words [`Batch::read`] may look at past the last record.
    pub const OVERREAD: usize = LANES + 1;

    /// Becomes the next batch, from the records in the first `length` words. Adds `weight` to a
    /// stretch's tally for each visit.
    pub fn read(&mut self, catalog: &Catalog, words: &[u32], length: usize, tally: Tally) {
        self.start += self.visits.get(self.visit_count).map_or(0, |end| u64::from(end.clock));
        self.prepare(catalog, length + Batch::OVERREAD);
        let mut at = Cursor::default();
        while self.read_regular(&words[..length + Batch::OVERREAD], &mut at) {
            self.read_irregular(catalog, words, &mut at);
        }
        self.visit_count = at.visit;
        self.visits[at.visit] = at.visit_to(StretchId::default());
        self.list_endings(tally);
    }

    fn prepare(&mut self, catalog: &Catalog, room: usize) {
        let new = &catalog.stretches.values().as_slice()[self.layouts.len()..];
        for stretch in new {
            let mut layouts = Layout::all_of(stretch, catalog, self.further.len());
            self.layouts.extend(layouts.next());
            self.further.extend(layouts);
        }
        self.endings.extend(new.iter().map(Ending::of));
        if self.visits.len() < room {
            self.visits.resize(room, Visit::default());
            self.choices.resize(room, Choice::default());
            self.choosers.resize(room, StretchId::default());
            let Accesses { addresses, stamps, owners } = &mut self.accesses;
            for list in [addresses, stamps, owners, &mut self.calling] {
                list.resize(room, 0);
            }
        }
    }

    /// Says whether it has stopped at an irregular record, and not at the end.
    #[inline(never)]
    fn read_regular(&mut self, words: &[u32], cursor: &mut Cursor) -> bool {
        let (Accesses { addresses, stamps, owners }, room) = (&mut self.accesses, words.len());
        let mut lists = Accesses {
            addresses: &mut addresses[..room],
            stamps: &mut stamps[..room],
            owners: &mut owners[..room],
        };
        let (layouts, mut at) = (&self.layouts[..], *cursor);
        let mut visits = self.visits[at.visit..].iter_mut();
        while at.word as usize + Batch::OVERREAD < room {
            let header = Header(words[at.word as usize]);
            let layout = &layouts[header.stretch().index()];
            lists.spread(layout, lanes(words, at.word as usize + 1), at, 0);
            let mut count = header.few_words();
            if layout.form != Form::Short {
                if layout.form == Form::Irregular {
                    break;
                }
                count = layout.accesses;
                for (done, layout) in (LANES..count as usize)
                    .step_by(LANES)
                    .zip(&self.further[layout.further as usize..])
                {
                    lists.spread(layout, lanes(words, at.word as usize + 1 + done), at, done);
                }
            }
            *visits.next().expect("there is room") = at.visit_to(header.stretch());
            at.pass(count, count, layout.instructions);
        }
        *cursor = at;
        at.word as usize + Batch::OVERREAD < room
    }

    fn read_irregular(&mut self, catalog: &Catalog, words: &[u32], at: &mut Cursor) {
        let (id, reported) =
            (Header(words[at.word as usize]).stretch(), &words[at.word as usize + 1..]);
        let (stretch, Accesses { addresses, stamps, owners }) =
            (&catalog.stretches[id], &mut self.accesses);
        self.visits[at.visit] = at.visit_to(id);
        let accesses = offsets_and_moments(stretch, catalog).zip(reported);
        for (index, ((offset, moment), &reported)) in (at.access as usize..).zip(accesses) {
            addresses[index] = address(reported, offset);
            (stamps[index], owners[index]) = (moment + (at.clock << 1), at.visit as u32);
        }
        let count = stretch.to.access - stretch.from.access;
        let has_callee = matches!(stretch.end, End::Call(CallKind::Indirect(_)));
        if has_callee {
            self.callees.push((at.visit, reported[count as usize]));
        }
        at.pass(count + u32::from(has_callee), count, stretch.issued().len() as u32);
    }

    #[inline(never)]
    fn list_endings(&mut self, Tally { visits: tally, weight }: Tally) {
        let (end, visits) =
            self.visits[..=self.visit_count].split_last_mut().expect("one marks the end");
        let (endings, count) = (&self.endings[..], visits.len());
        let (choices, choosers) = (&mut self.choices[..count], &mut self.choosers[..count]);
        let (calling, tally) = (&mut self.calling[..count], &mut tally[..endings.len()]);
        let (mut chosen, mut called) = (0, 0);
        for (index, visit) in visits.iter_mut().enumerate() {
            let (stretch, ending) = (visit.stretch, endings[visit.stretch.index()]);
            tally[stretch.index()] += weight;
            (choices[chosen], choosers[chosen], visit.choices) =
                (ending.choice, stretch, chosen as u32);
            calling[called] = index as u32;
            chosen += usize::from(ending.chooses);
            called += usize::from(ending.calls);
        }
        (end.choices, self.calling_count) = (chosen as u32, called);
        for (visit, callee) in self.callees.drain(..) {
            let outcome = &mut choices[visits[visit].choices as usize].outcome;
            *outcome = outcome.wrapping_add(callee);
        }
    }

    /// In order, and then one more that only marks the ends of the lists.
    pub fn visits(&self) -> &[Visit] {
        &self.visits[..=self.visit_count]
    }

    fn end(&self) -> &Visit {
        &self.visits[self.visit_count]
    }

    /// How many instructions it issues.
    pub fn instructions(&self) -> u64 {
        self.end().clock.into()
    }

    /// Of every access. One that makes none lies past the end of any memory.
    pub fn addresses(&self) -> &[u32] {
        &self.accesses.addresses[..self.end().accesses as usize]
    }

    /// For each access: twice the clock, its own instruction included, plus 1 if it writes.
    pub fn stamps(&self) -> &[u32] {
        &self.accesses.stamps[..self.end().accesses as usize]
    }

    /// The index of the visit that made an access.
    pub fn owner(&self, access: usize) -> usize {
        self.accesses.owners[access] as usize
    }

    pub fn choices(&self) -> &[Choice] {
        &self.choices[..self.end().choices as usize]
    }

    /// The stretch that ended in a choice.
    pub fn chooser(&self, choice: usize) -> StretchId {
        self.choosers[choice]
    }

    /// The indices of the visits that begin with a return or end in a call.
    pub fn calling(&self) -> &[u32] {
        &self.calling[..self.calling_count]
    }
}

/// Where visits are counted, by stretch, and what each adds.
pub struct Tally<'a> {
    pub visits: &'a mut [u64],
    pub weight: u64,
}

/// How far reading has got.
#[derive(Clone, Copy, Default)]
struct Cursor {
    visit: usize,
    word: u32,
    access: u32,
    clock: u32,
}

impl Cursor {
    #[inline(always)]
    fn visit_to(&self, stretch: StretchId) -> Visit {
        Visit { stretch, clock: self.clock, accesses: self.access, choices: 0 }
    }

    #[inline(always)]
    fn pass(&mut self, words: u32, accesses: u32, instructions: u32) {
        self.visit += 1;
        self.word = self.word.wrapping_add(1 + words);
        self.access = self.access.wrapping_add(accesses);
        self.clock = self.clock.wrapping_add(instructions);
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
