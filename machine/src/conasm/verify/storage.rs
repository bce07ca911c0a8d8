//! Checks the scratchpad and frame memory. From each read it walks back along every path to the
//! last write. Reads of one place share their walks, so the work is that place's live range.

use super::{Checked, Function, Rule, Site};
use crate::conasm::Label;
use crate::conasm::resolved::{Event, Issue, ResolvedCode};
use crate::ops::{Action, Party, Storage, Type};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// An event of the resolved code. Those of one block are ordered as they happen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub block: Label,
    pub event: u32,
    instruction: u32,
}

impl Point {
    fn site(self, function: Function, operation: u32) -> Site {
        let (instruction, operation) = (Some(self.instruction), Some(operation));
        Site { instruction, operation, ..function.site(Some(self.block)) }
    }
}

/// The read at `to` may get what was written at `from`, or what was read there.
pub struct Link {
    pub from: Point,
    pub to: Point,
}

/// A value of one type in one place.
type Cell = (Storage, Type);

struct Read {
    cell: Cell,
    point: Point,
    operation: u32,
    /// A fill breaks `Storage`, and a call or return `Convention`.
    rule: Rule,
}

/// How the walks of the current cell have passed the start of a block.
#[derive(Clone, Copy)]
struct Visit {
    cell: Cell,
    /// The first read to get here, which stands for every write that reaches here.
    reader: Point,
    /// The fewest instructions from here to a read, up to the spill latency.
    distance: u32,
}

struct Accesses<'a> {
    function: Function<'a>,
    /// The spills that touch each word, in order.
    spills: FxHashMap<Storage, Vec<(Point, Cell)>>,
    /// Each call in order, with the results that it leaves in `out`.
    calls: Vec<(Point, &'a [Type])>,
    branches_to: SecondaryMap<Label, Vec<Point>>,
}

pub fn check(function: Function, resolved: &ResolvedCode) -> Checked<Vec<Link>> {
    let mut accesses = Accesses {
        function,
        spills: FxHashMap::default(),
        calls: Vec::new(),
        branches_to: SecondaryMap::new(),
    };
    let mut reads = accesses.collect(resolved)?;
    reads.sort_by_key(|read| read.cell);
    let (mut visits, mut sources, mut links) = (SecondaryMap::new(), Vec::new(), Vec::new());
    for read in &reads {
        sources.clear();
        accesses.walk_back(read, &mut visits, &mut sources)?;
        if function.resolves {
            sources.sort_unstable();
            sources.dedup();
            links.extend(sources.iter().map(|&from| Link { from, to: read.point }));
        }
    }
    Ok(links)
}

/// The places of four bytes that a value covers. A place in `in` or `out` holds any one value.
fn words((storage, ty): Cell) -> impl Iterator<Item = Storage> {
    let upper = match storage {
        Storage::Scratch(at) => Some(Storage::Scratch(at | 4)),
        Storage::Frame(at) => Some(Storage::Frame(at | 4)),
        _ => None,
    };
    std::iter::once(storage).chain(upper.filter(|_| ty.bytes() == 8))
}

/// The last entry before a point, in its block.
fn last_before<T: Copy>(entries: &[(Point, T)], point: Point) -> Option<(Point, T)> {
    let before = &entries[..entries.partition_point(|(other, _)| *other < point)];
    before.last().copied().filter(|(other, _)| other.block == point.block)
}

impl<'a> Accesses<'a> {
    fn collect(&mut self, resolved: &ResolvedCode) -> Checked<Vec<Read>> {
        let function = self.function;
        let (mut reads, mut named, mut outgoing) = (Vec::new(), Vec::new(), 0);
        for (label, block) in &resolved.blocks {
            for (event, index) in block.events.iter().zip(0..) {
                let Event::Issue(issue) = event else { continue };
                let Issue { instruction, operation, .. } = *issue;
                let point = Point { block: label, event: index, instruction };
                let site = point.site(function, operation);
                let convention = function.machine.convention();
                let mut pass = |party, types: &[Type]| {
                    let cells = convention.places(party, types).map(|(_, place, ty)| (place, ty));
                    reads.extend(cells.map(|cell| Read {
                        cell,
                        point,
                        operation,
                        rule: Rule::Convention,
                    }));
                };
                match issue.operation_in(&function.code.blocks[label]).action {
                    Action::Fill { from, ty } => {
                        named.push(((from, ty), site));
                        reads.push(Read {
                            cell: (from, ty),
                            point,
                            operation,
                            rule: Rule::Storage,
                        });
                    }
                    Action::Spill(to) => {
                        let cell = (to, block.values[issue.operands[0]].ty);
                        named.push((cell, site));
                        words(cell).for_each(|word| {
                            self.spills.entry(word).or_default().push((point, cell))
                        });
                    }
                    Action::Call(callee) => {
                        let signature = function
                            .interface()
                            .callee_signature(callee)
                            .expect("the call is replayed");
                        pass(Party::Caller, &signature.params);
                        self.calls.push((point, convention.stored(&signature.results)));
                        outgoing = convention.place_count(signature).max(outgoing);
                    }
                    Action::Return { .. } => pass(Party::Callee, &function.signature().results),
                    _ => issue
                        .edges
                        .iter()
                        .for_each(|edge| self.branches_to[edge.target].push(point)),
                }
            }
        }
        named.into_iter().try_for_each(|(cell, site)| self.check_exists(cell, outgoing, site))?;
        Ok(reads)
    }

    /// `outgoing` is how many places of `out` the function's calls use.
    fn check_exists(&self, (storage, ty): Cell, outgoing: usize, site: Site) -> Checked {
        let (code, signature) = (self.function.code, self.function.signature());
        let incoming = self.function.machine.convention().place_count(signature);
        let message = match storage {
            Storage::Scratch(at) | Storage::Frame(at) if at % ty.bytes() != 0 => {
                format!("is not aligned for a `{ty}`")
            }
            Storage::Scratch(at) if at.saturating_add(ty.bytes()) > code.scratch_bytes => {
                format!("reaches past the {} bytes that `scratchf` reserves", code.scratch_bytes)
            }
            Storage::Frame(at) if at.saturating_add(ty.bytes()) > code.frame_bytes => {
                format!("reaches past the {} bytes that `framef` reserves", code.frame_bytes)
            }
            Storage::Incoming(k) if k as usize >= incoming => {
                "is no parameter or result of this function".into()
            }
            Storage::Outgoing(k) if k as usize >= outgoing => {
                "is no argument or result of any call in this function".into()
            }
            _ => return Ok(()),
        };
        site.fail(Rule::Storage, format!("`{storage}` {message}"))
    }

    /// Notes in `sources` each spill and earlier read that the read may get its value from.
    fn walk_back(
        &self,
        read: &Read,
        visits: &mut SecondaryMap<Label, Option<Visit>>,
        sources: &mut Vec<Point>,
    ) -> Checked {
        let cell @ (storage, ty) = read.cell;
        let site = || read.point.site(self.function, read.operation);
        let fail = |why: &str| {
            site().fail(
                read.rule,
                format!("`{storage}` must hold a `{ty}` here, but on some path {why}"),
            )
        };
        let holds = |types: &[Type], k: u32| types.get(k as usize) == Some(&ty);
        let latency = if matches!(storage, Storage::Scratch(_)) {
            self.function.machine.latency.spill
        } else {
            0
        };
        let spills: SmallVec<[_; 2]> =
            words(cell).filter_map(|word| self.spills.get(&word)).collect();

        // Each point, with the number of instructions from it to the read.
        let mut work: SmallVec<[_; 8]> = smallvec![(read.point, 0)];
        while let Some((point, distance)) = work.pop() {
            let spill = spills.iter().filter_map(|spills| last_before(spills, point)).max();
            if let Storage::Outgoing(k) = storage
                && let Some((call, results)) = last_before(&self.calls, point)
                && spill.is_none_or(|(spill, _)| spill < call)
            {
                if holds(results, k) {
                    continue;
                }
                return fail("a call has overwritten it");
            }
            if let Some((from, (place, spilled))) = spill {
                if (place, spilled) != cell {
                    return fail(&format!("a `{spilled}` was spilled to `{place}` last"));
                }
                let elapsed = distance + point.instruction - from.instruction;
                if elapsed < latency {
                    let message = format!(
                        "the spill latency is {latency}, and on some path this fill is only {elapsed} after its spill"
                    );
                    return site().fail(Rule::Delay, message);
                }
                sources.push(from);
                continue;
            }
            let stored =
                self.function.machine.convention().stored(&self.function.signature().params);
            let passed = matches!(storage, Storage::Incoming(k) if holds(stored, k));
            if point.block.as_u32() == 0 && !passed {
                return fail("none has been spilled to it");
            }

            let distance = (distance + point.instruction).min(latency);
            let earlier = visits[point.block].filter(|visit| visit.cell == cell);
            let reader = earlier.map_or(read.point, |visit| visit.reader);
            sources.extend((reader != read.point).then_some(reader));
            if earlier.is_none_or(|visit| distance < visit.distance) {
                visits[point.block] = Some(Visit { cell, reader, distance });
                work.extend(
                    self.branches_to[point.block].iter().map(|&branch| (branch, distance + 1)),
                );
            }
        }
        Ok(())
    }
}
