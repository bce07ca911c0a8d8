//! Branches and returns, and what a label receives.

use super::Translator;
use super::emit::{Emitter, Region, host_type};
use super::memory::Pointer;
use super::values::{Demand, Known, Source, Values};
use crate::interpreter::Handed;
use crate::jit::runtime::Need;
use crate::state::Exit;
use beltsim_machine::conasm::resolved::{Edge, Issue, ValueId};
use beltsim_machine::conasm::{Label, Pending};
use beltsim_machine::ops::{Action, Storage};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, JumpTableData, Value};
use rustc_hash::FxHashMap;
use strum::EnumCount;

/// What a label takes for one of its values, in the order of the fields.
struct Parts {
    /// A load in flight has its address here.
    bits: ir::Type,
    is_address: bool,
    tag: bool,
    failure: bool,
    ready: bool,
}

impl<'t> Translator<'t, '_> {
    pub(super) fn exit(&mut self, issue: &Issue, action: &Action) {
        match *action {
            Action::Branch { when, .. } => {
                self.when(when, issue, |this| this.follow(issue, &issue.edges[0]))
            }
            Action::Return { when } => self.when(when, issue, |this| {
                this.leave(issue, &issue.operands[usize::from(when.is_some())..])
            }),
            Action::Table(ref targets) => self.table(issue, targets),
            Action::Fault(trap) => {
                let request = self.emit.request(Need::Trap(trap));
                self.emit.stop(request, None);
            }
            _ => unreachable!("not an exit"),
        }
    }

    fn when(&mut self, when: Option<bool>, issue: &Issue, exit: impl FnOnce(&mut Self)) {
        let Some(when) = when else { return exit(self) };
        let (predicate, next) = (self.plain(issue.operands[0]), self.emit.block());
        self.emit.branch(predicate, !when, next);
        self.aside(exit);
        self.emit.switch_to(next);
    }

    fn table(&mut self, issue: &Issue, targets: &[Label]) {
        let index = self.plain(issue.operands[0]);
        let blocks: FxHashMap<_, _> =
            issue.edges.iter().map(|edge| (edge.target, self.emit.block())).collect();
        let function = &mut *self.emit.cursor.func;
        let mut calls: Vec<_> =
            targets.iter().map(|target| function.dfg.block_call(blocks[target], &[])).collect();
        let last = calls.pop().expect("a table has a target");
        let table = function.create_jump_table(JumpTableData::new(last, &calls));
        self.emit.ins().br_table(index, table);
        for edge in &issue.edges {
            self.emit.switch_to(blocks[&edge.target]);
            self.aside(|this| this.follow(issue, edge));
        }
    }

    fn leave(&mut self, issue: &Issue, riding: &[ValueId]) {
        let results =
            &self.state.program.module().interface.signature_of(self.outline.function).results;
        let mut values: Vec<_> = riding.iter().map(|&value| self.plain(value)).collect();
        self.collect_stored(results, Storage::Incoming, &mut values);
        let clock = self.take(issue, None);
        self.pass(&values);
        self.emit.ins().return_(&[clock]);
    }

    /// Tests the cycle limit, and counts the exit. Returns the clock.
    fn take(&mut self, issue: &Issue, target: Option<Label>) -> Value {
        let exit = Exit { instruction: issue.instruction, operation: issue.operation, target };
        let (index, now) = (self.outline.find(self.label, exit), self.emit.catch_up());
        if exit.tests_limit(self.label) {
            self.test_limit();
        }
        if let Some(choice) =
            self.outline.choice(self.label, index).filter(|_| self.state.timing.is_some())
        {
            let outcome = self.emit.ins().iconst(I32, i64::from(choice.outcome));
            self.time_choice(choice.key, outcome);
        }
        let weight = match self.state.measure {
            Some(_) => self.emit.load(I64, Region::Runtime, &raw const self.state.ledger.weight),
            None => self.emit.ins().iconst(I64, 1),
        };
        let counter =
            self.emit.locate(&raw const self.state.ledger.taken(self.outline.function)[index]);
        let count = self.emit.load_at(I64, Region::Records, counter);
        let count = self.emit.ins().iadd(count, weight);
        self.emit.store_at(Region::Records, count, counter);
        now
    }

    pub(super) fn test_limit(&mut self) {
        let (now, deadline) = (
            self.emit.catch_up(),
            self.emit.load(I64, Region::Records, &raw const self.state.ledger.deadline),
        );
        let late = self.emit.ins().icmp(IntCC::UnsignedGreaterThan, now, deadline);
        self.emit.stop_if(late, Need::CycleLimit, None);
    }

    /// The label's parameters, then its arrivals.
    fn parts(&self, label: Label) -> Vec<Parts> {
        let (block, values) = (&self.code.blocks[label], &self.resolved.blocks[label].values);
        let pendings = block
            .params
            .iter()
            .map(|_| None)
            .chain(block.arrivals.iter().map(|arrival| Some(arrival.pending)));
        let parts = pendings.zip(values.values()).map(|(pending, info)| {
            let is_address = matches!(pending, Some(Pending::Load { .. }));
            Parts {
                bits: if is_address { I64 } else { host_type(info.ty) },
                is_address,
                tag: info.tags.any(),
                failure: matches!(pending, Some(Pending::Value { faults: true, .. })),
                ready: self.state.timing.is_some()
                    && (is_address || matches!(pending, Some(Pending::Fill(_)))),
            }
        });
        parts.collect()
    }

    fn follow(&mut self, issue: &Issue, edge: &Edge) {
        let mut arguments = vec![self.take(issue, Some(edge.target))];
        for (parts, &value) in
            self.parts(edge.target).iter().zip(edge.params.iter().chain(&edge.arrivals))
        {
            let flight = self.values.flights[value].clone();
            let (bits, tags) = if parts.is_address {
                let pointer =
                    self.pointer(flight.source.expect("a load has an address"), Demand::Any);
                (self.whole(&pointer), pointer.tags)
            } else {
                (self.exact(value), self.get(value, Demand::Any).tags)
            };
            arguments.push(bits);
            arguments.extend(parts.tag.then(|| self.tag_or_zero(&tags)));
            arguments.extend(parts.failure.then(|| self.tag_or_zero(flight.failure.as_slice())));
            arguments.extend(flight.ready.filter(|_| parts.ready));
        }
        self.go_to(edge.target, &arguments);
    }

    /// Starts at a label, with the frame that the interpreter has left at this address.
    pub(super) fn take_over(&mut self, label: Label, frame: Value) {
        let read = |emit: &mut Emitter, index: usize, word: Handed, ty| {
            let offset = size_of::<u64>() * (index * Handed::COUNT + word as usize);
            emit.load_at(ty, Region::Runtime, (frame, offset as i32))
        };
        let (all_parts, mut arguments) = (self.parts(label), vec![self.emit.clock]);
        for (index, parts) in all_parts.iter().enumerate() {
            arguments.push(read(&mut self.emit, index, Handed::Bits, parts.bits));
            arguments.extend(parts.tag.then(|| read(&mut self.emit, index, Handed::Tag, I8)));
            arguments
                .extend(parts.failure.then(|| read(&mut self.emit, index, Handed::Failure, I8)));
            arguments.extend(parts.ready.then(|| read(&mut self.emit, index, Handed::Ready, I64)));
        }
        for (index, &place) in (all_parts.len()..).zip(&self.outline.frame.places) {
            let bits = read(&mut self.emit, index, Handed::Bits, I64);
            let tag = read(&mut self.emit, index, Handed::Tag, I8);
            self.write_place(place, &Known::tagged(bits, Some(tag)));
        }
        self.go_to(label, &arguments);
    }

    fn go_to(&mut self, label: Label, arguments: &[Value]) {
        let block = *self.labels[label].get_or_insert_with(|| {
            self.waiting.push(label);
            self.emit.block()
        });
        self.emit.jump(block, arguments);
    }

    pub(super) fn enter(&mut self, label: Label) {
        let block = self.labels[label].expect("a branch has named it");
        self.emit.switch_to(block);
        (self.label, self.emit.clock, self.emit.lag) = (label, self.emit.param(block, I64), 0);
        self.values = Values::new(&self.code.blocks[label], &self.resolved.blocks[label]);
        for (value, parts) in (0..).map(ValueId::from_u32).zip(self.parts(label)) {
            let bits = self.emit.param(block, parts.bits);
            let tag = parts.tag.then(|| self.emit.param(block, I8));
            self.values.flights[value].failure = parts.failure.then(|| self.emit.param(block, I8));
            self.values.flights[value].ready = parts.ready.then(|| self.emit.param(block, I64));
            if parts.is_address {
                let pointer = Pointer {
                    index: bits,
                    origin: bits,
                    offset: 0,
                    tags: tag.into_iter().collect(),
                };
                self.values.flights[value].source = Some(Source::Computed(pointer));
            } else {
                self.values.define(value, Known::tagged(bits, tag));
            }
        }
    }
}
