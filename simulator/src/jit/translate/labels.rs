//! What a label receives, from a branch or from the interpreter.

use super::Translator;
use super::emit::{Region, host_type};
use super::memory::Pointer;
use super::tags::Tags;
use super::values::{Demand, Known, Source, Values};
use crate::interpreter::{Extent, Handed};
use crate::jit::marks::{Reason, Style};
use beltsim_machine::conasm::resolved::{Edge, ValueId};
use beltsim_machine::conasm::{Label, Pending};
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self, Value};

/// What a label takes for one of its values, in the order of the fields.
struct Parts {
    /// A load in flight has its address here.
    bits: ir::Type,
    is_address: bool,
    byte: bool,
    failure: bool,
}

/// What is there to give for those parts.
pub struct Given {
    pub bits: Value,
    pub tags: Tags,
    pub failure: Option<Value>,
}

impl Translator<'_, '_> {
    /// The label's parameters, then its arrivals.
    fn parts(&self, label: Label) -> Vec<Parts> {
        let (block, values) = (&self.code.blocks[label], &self.resolved.blocks[label].values);
        let arrivals = block.arrivals.iter().map(|arrival| Some(arrival.pending));
        let pendings = block.params.iter().map(|_| None).chain(arrivals);
        let parts = pendings.zip(values.values()).map(|(pending, info)| {
            let is_address = matches!(pending, Some(Pending::Load { .. }));
            Parts {
                bits: if is_address { I64 } else { host_type(info.ty) },
                is_address,
                byte: self.style.keeps_byte(info.tags),
                failure: matches!(pending, Some(Pending::Value { faults: true, .. })),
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
            Given { bits, tags, failure: flight.failure }
        });
        let given: Vec<_> = given.collect();
        if self.leaves_out(edge.target) {
            let block = self.retreat(Reason::LeftOut, edge.target, &given);
            return self.emit.jump(block, &[]);
        }
        if self.style == Style::Hopeful {
            self.retreat_if_marked(edge.target, &given);
        }
        self.go_to(edge.target, given);
    }

    pub(super) fn leaves_out(&self, label: Label) -> bool {
        self.extent != Extent::Whole && self.is_unreached(label)
    }

    pub(super) fn is_unreached(&self, label: Label) -> bool {
        self.heat.is_some_and(|heat| !heat.is_reached(label))
    }

    /// Starts at a label, with the frame that was handed over at this address.
    pub(super) fn take_over(&mut self, label: Label, frame: Value) {
        let places = &self.outline.frame.places;
        let values = self.parts(label).into_iter().map(|parts| parts.bits);
        let given = places.iter().map(|_| I64).chain(values).enumerate().map(|(index, ty)| {
            let mut read = |word: Handed, ty| {
                let offset = size_of::<u64>() * word.of(index);
                self.emit.load_at(ty, Region::Runtime, (frame, offset as i32))
            };
            Given {
                bits: read(Handed::Bits, ty),
                tags: Tags::of_byte(Some(read(Handed::Tag, I8))),
                failure: Some(read(Handed::Failure, I8)),
            }
        });
        let mut given: Vec<_> = given.collect();
        for (&place, given) in places.iter().zip(given.drain(..places.len())) {
            self.write_place(place, Known::tagged(given.bits, given.tags));
        }
        self.go_to(label, given);
    }

    fn go_to(&mut self, label: Label, given: Vec<Given>) {
        let mut arguments = vec![self.emit.position];
        for (parts, given) in self.parts(label).iter().zip(given) {
            arguments.push(given.bits);
            arguments.extend(parts.byte.then(|| self.lasting_byte(&given.tags)));
            arguments.extend(parts.failure.then(|| self.emit.or_zero(given.failure)));
        }
        if self.style == Style::Careful {
            self.emit.clear_marks(self.next_mark);
        }
        let block = *self.labels[label].get_or_insert_with(|| {
            self.waiting.push(label);
            self.emit.block()
        });
        self.emit.jump(block, &arguments);
    }

    pub(super) fn enter(&mut self, label: Label) {
        let block = self.labels[label].expect("a branch has named it");
        self.emit.is_rare = self.is_unreached(label);
        self.emit.switch_to(block);
        (self.label, self.emit.position) = (label, self.emit.param(block, I64));
        self.emit.renew_anchor();
        self.values =
            Values::new(&self.code.blocks[label], &self.resolved.blocks[label], self.style);
        self.next_mark = 0;
        for (value, parts) in (0..).map(ValueId::from_u32).zip(self.parts(label)) {
            let bits = self.emit.param(block, parts.bits);
            let tags = Tags::of_byte(parts.byte.then(|| self.emit.param(block, I8)));
            let flight = &mut self.values.flights[value];
            flight.failure = parts.failure.then(|| self.emit.param(block, I8));
            if parts.is_address {
                let pointer = Pointer { index: bits, origin: bits, offset: 0, tags };
                flight.source = Some(Source::Computed(pointer));
            } else {
                self.values.define(value, Known::tagged(bits, tags));
            }
        }
    }
}
