//! What a label receives, from a branch or from the interpreter.

use super::Translator;
use super::emit::{Emitter, Region, host_type};
use super::memory::Pointer;
use super::places::has_byte;
use super::tags::Tags;
use super::values::{Demand, Known, Source, Values};
use crate::interpreter::Handed;
use crate::jit::marks::{ANY_LOCAL, Mark, Marks, Remarking};
use beltsim_machine::conasm::resolved::{Edge, ValueId};
use beltsim_machine::conasm::{Label, Pending};
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self, Value};
use strum::EnumCount;

/// What a label takes for one of its values. All but the mark are parameters, in this order.
struct Parts {
    /// A load in flight has its address here.
    bits: ir::Type,
    is_address: bool,
    mark: Option<Mark>,
    byte: bool,
    failure: bool,
    ready: bool,
}

/// What is there to give for those parts.
struct Given {
    bits: Value,
    tags: Tags,
    failure: Option<Value>,
    ready: Option<Value>,
}

impl Translator<'_, '_> {
    /// The label's parameters, then its arrivals.
    fn parts(&self, label: Label) -> Vec<Parts> {
        let (block, values) = (&self.code.blocks[label], &self.resolved.blocks[label].values);
        let arrivals = block.arrivals.iter().map(|arrival| Some(arrival.pending));
        let pendings = block.params.iter().map(|_| None).chain(arrivals);
        let mut marks = self.places.first_local..;
        let parts = pendings.zip(values.values()).map(|(pending, info)| {
            let is_address = matches!(pending, Some(Pending::Load { .. }));
            Parts {
                bits: if is_address { I64 } else { host_type(info.ty) },
                is_address,
                mark: info.tags.bad_address.then(|| marks.next()).flatten(),
                byte: has_byte(info.tags),
                failure: matches!(pending, Some(Pending::Value { faults: true, .. })),
                ready: self.state.timing.is_some()
                    && (is_address || matches!(pending, Some(Pending::Fill(_)))),
            }
        });
        parts.collect()
    }

    pub(super) fn follow(&mut self, edge: &Edge) {
        let given = edge.params.iter().chain(&edge.arrivals).map(|&value| {
            let flight = self.values.flights[value].clone();
            let (bits, tags) = if let Some(source) = flight.source {
                let pointer = self.pointer(source, Demand::Any);
                (self.whole(&pointer), pointer.tags)
            } else {
                (self.exact(value), self.get(value, Demand::Any).tags)
            };
            Given { bits, tags, failure: flight.failure, ready: flight.ready }
        });
        let given = given.collect();
        self.go_to(edge.target, given);
    }

    /// Starts at a label, with the frame that the interpreter has left at this address.
    pub(super) fn take_over(&mut self, label: Label, frame: Value) {
        let read = |emit: &mut Emitter, index: usize, word: Handed, ty| {
            let offset = size_of::<u64>() * (index * Handed::COUNT + word as usize);
            emit.load_at(ty, Region::Runtime, (frame, offset as i32))
        };
        let mut types: Vec<_> = self.parts(label).iter().map(|parts| parts.bits).collect();
        let values = types.len();
        types.extend(self.outline.frame.places.iter().map(|_| I64));
        let given = types.into_iter().enumerate().map(|(index, ty)| {
            let [bits, tag, failure, ready] = [
                (Handed::Bits, ty),
                (Handed::Tag, I8),
                (Handed::Failure, I8),
                (Handed::Ready, I64),
            ]
            .map(|(word, ty)| read(&mut self.emit, index, word, ty));
            Given { bits, tags: self.split_tag(tag), failure: Some(failure), ready: Some(ready) }
        });
        let mut given: Vec<_> = given.collect();
        for (&place, given) in self.outline.frame.places.iter().zip(given.split_off(values)) {
            self.write_place(place, Known::tagged(given.bits, given.tags));
        }
        self.go_to(label, given);
    }

    fn go_to(&mut self, label: Label, given: Vec<Given>) {
        let (mut arguments, mut moves) = (vec![self.emit.clock], Vec::new());
        for (parts, given) in self.parts(label).iter().zip(given) {
            arguments.push(given.bits);
            arguments.extend(parts.byte.then(|| self.emit.or_zero(given.tags.byte)));
            arguments.extend(parts.failure.then(|| self.emit.or_zero(given.failure)));
            arguments.extend(given.ready.filter(|_| parts.ready));
            moves.extend(parts.mark.map(|mark| (mark, given.tags.marks)));
        }
        self.remark(moves);
        let block = *self.labels[label].get_or_insert_with(|| {
            self.waiting.push(label);
            self.emit.block()
        });
        self.emit.jump(block, &arguments);
    }

    /// Gives the label's parameters their marks, and the places theirs.
    fn remark(&mut self, mut moves: Vec<(Mark, Marks)>) {
        let first_local = self.places.first_local;
        let end = self.next_mark.max(first_local + moves.len());
        moves.extend(self.values.spilled.clone());
        // While these are all clear, there is nothing to do.
        let involved = moves.iter().flat_map(|(mark, sources)| sources.ones().chain([*mark]));
        let has_locals = self.next_mark > first_local;
        let guards =
            involved.filter(|&mark| mark < first_local).chain(has_locals.then_some(ANY_LOCAL));
        if let Some(guard) = self.emit.any_set(&guards.collect()) {
            let need = self.emit.runtime.remarking(Remarking { first_local, end, moves });
            self.emit.rarely(guard, |emit| {
                let words = emit.marks_address();
                emit.ask(need, Some(words));
            });
        }
    }

    pub(super) fn enter(&mut self, label: Label) {
        let block = self.labels[label].expect("a branch has named it");
        self.emit.switch_to(block);
        (self.label, self.emit.clock, self.emit.lag) = (label, self.emit.param(block, I64), 0);
        self.values = Values::new(&self.code.blocks[label], &self.resolved.blocks[label]);
        self.next_mark = self.places.first_local;
        for (value, parts) in (0..).map(ValueId::from_u32).zip(self.parts(label)) {
            let bits = self.emit.param(block, parts.bits);
            let tags = Tags {
                marks: parts.mark.map(|_| self.new_mark()).into_iter().collect(),
                byte: parts.byte.then(|| self.emit.param(block, I8)),
            };
            let flight = &mut self.values.flights[value];
            flight.failure = parts.failure.then(|| self.emit.param(block, I8));
            flight.ready = parts.ready.then(|| self.emit.param(block, I64));
            if parts.is_address {
                let pointer = Pointer { index: bits, origin: bits, offset: 0, tags };
                flight.source = Some(Source::Computed(pointer));
            } else {
                self.values.define(value, Known::tagged(bits, tags));
            }
        }
    }
}
