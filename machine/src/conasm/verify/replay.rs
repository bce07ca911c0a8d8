//! Runs each block on value ids, phase by phase, and records its resolved form.

use super::operands::{Held, Operands};
use super::{Checked, Function, Rule, Site};
use crate::conasm::resolved::{
    Edge, Event, Issue, ResolvedBlock, Tags, ValueId, ValueIds, ValueInfo,
};
use crate::conasm::{Block, Instruction, Label, Operand, Operation, Output, Pending, Place};
use crate::ops::{Action, Phase, Type, TypeList, type_mismatch};
use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;
use std::collections::VecDeque;
use strum::IntoEnumIterator;

/// The longest delay of a load, which no arrival's wait can pass.
const MAX_DUE: u32 = u16::MAX as u32;
/// As many as a branch can name.
const MAX_ARRIVALS: usize = 1 << 16;

/// A result in flight.
#[derive(Clone, Copy)]
pub struct Flight {
    /// The index of the instruction in which it retires.
    pub due: u32,
    pub value: ValueId,
    pub pending: Pending,
    pub output: Output,
}

pub struct Replay<'a> {
    pub function: Function<'a>,
    pub operands: Operands,
    /// In the order in which they retire.
    pub flights: VecDeque<Flight>,
    /// How many of them hold a retire station, and how many can fault.
    stations: u32,
    pub can_fault: usize,
    /// The index of the current instruction.
    pub now: u32,
    /// What the current phase drops when it ends.
    drops: Vec<(ValueId, Output)>,
    pub resolved: ResolvedBlock,
}

pub fn replay(function: Function) -> Checked<PrimaryMap<Label, ResolvedBlock>> {
    let mut replay = Replay {
        function,
        operands: Operands::default(),
        flights: VecDeque::new(),
        stations: 0,
        can_fault: 0,
        now: 0,
        drops: Vec::new(),
        resolved: ResolvedBlock::default(),
    };
    let mut blocks = PrimaryMap::with_capacity(function.code.blocks.len());
    for (label, block) in &function.code.blocks {
        replay.block(block, function.site(Some(label)))?;
        blocks.push(std::mem::take(&mut replay.resolved));
    }
    Ok(blocks)
}

fn holds_station(pending: Pending) -> bool {
    !matches!(pending, Pending::Value { .. })
}

impl Replay<'_> {
    fn block(&mut self, block: &Block, mut site: Site) -> Checked {
        self.enter(block, site)?;
        let mut left = false;
        for instruction in &block.instructions {
            site.instruction = Some(self.now);
            if left {
                return site
                    .fail(Rule::Exit, "this instruction follows an exit that is always taken");
            }
            left = self.function.check_instruction(instruction, site)?;
            self.instruction(instruction, site)?;
            self.now += 1;
        }
        if !left {
            return site.fail(Rule::Exit, "a block must end in an exit that is always taken");
        }
        Ok(())
    }

    fn enter(&mut self, block: &Block, site: Site) -> Checked {
        self.operands.clear();
        self.flights.clear();
        (self.stations, self.can_fault, self.now) = (0, 0, 0);
        let operations: usize = block.instructions.iter().map(|each| each.operations.len()).sum();
        self.resolved.values.reserve(block.params.len() + block.arrivals.len() + operations);
        for param in &block.params {
            self.function.check_place(param.place, site)?;
            let held = Held { value: self.new_value(param.ty), name: param.name };
            if self.operands.set(param.place, held).is_some() {
                return site.fail(Rule::Join, format!("`{}` is declared twice", param.place));
            }
        }
        if block.arrivals.len() > MAX_ARRIVALS
            || block.arrivals.iter().any(|arrival| arrival.due > MAX_DUE)
        {
            return site.fail(
                Rule::Size,
                format!(
                    "a label has at most {MAX_ARRIVALS} arrivals, due by instruction {MAX_DUE}"
                ),
            );
        }
        if !block.arrivals.is_sorted_by_key(|arrival| arrival.due) {
            return site.fail(Rule::Join, "arrivals are listed in the order in which they retire");
        }
        for arrival in &block.arrivals {
            if let Pending::Load { access, .. } = arrival.pending {
                access.check().or_else(|message| site.fail(Rule::Form, message))?;
            }
            self.function.check_output(arrival.result, site)?;
            let (due, pending, output) = (arrival.due, arrival.pending, arrival.result);
            let value = self.new_value(pending.ty());
            self.launch(Flight { due, value, pending, output }, site)?;
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction, site: Site) -> Checked {
        let operations = &instruction.operations;
        let at = |index| Site { operation: Some(index), ..site };
        let mut order: SmallVec<[_; 16]> = SmallVec::new();
        for (index, Operation { action, .. }) in operations.iter().enumerate() {
            order.push((action.phase(), action.is_exit(), index as u32));
        }
        order.sort_unstable();
        let mut order = order.iter().peekable();
        for phase in Phase::iter() {
            while let Some(&(.., index)) = order.next_if(|next| next.0 == phase && !next.1) {
                self.issue(&operations[index as usize], at(index))?;
            }
            match phase {
                Phase::Op => self.retire(),
                Phase::Reader | Phase::Pick => self.drop_results(),
                // Each call has dropped its own, and a rescue drops after the exits have read.
                Phase::Call | Phase::Writer => {}
            }
        }
        let rescues = operations.iter().any(|operation| matches!(operation.action, Action::Rescue));
        let mut rescued = rescues.then(|| Operands::with_room(self.function.machine.operands()));
        if let Some(rescued) = &mut rescued {
            self.drops.drain(..).for_each(|(value, output)| rescued.receive(value, output));
        }
        for &(.., index) in order {
            self.exit(&operations[index as usize], rescued.as_ref(), at(index))?;
        }
        if let Some(rescued) = rescued {
            self.operands = rescued;
        }
        Ok(())
    }

    fn issue(&mut self, operation: &Operation, site: Site) -> Checked {
        let (action, machine) = (&operation.action, self.function.machine);
        if matches!(action, Action::Rescue) && operation.operands.len() > machine.operands() {
            return site.fail(
                Rule::List,
                format!("a rescue lists at most the belt's {} values", machine.operands()),
            );
        }
        let operands = self.read_all(&operation.operands, operation.operands.len(), site)?;
        let given = self.types(&operands);
        let typing = action.typing(self.function.interface(), &given, machine.convention().riders);
        let typing = typing.or_else(|message| site.fail(Rule::Form, message))?;
        check_types(&typing.operands, &given, site)?;
        if typing.results.len() != operation.results.len() {
            let (needed, named) = (typing.results.len(), operation.results.len());
            return site
                .fail(Rule::Form, format!("the number of results must be {needed}, not {named}"));
        }

        let mut results = ValueIds::new();
        for (index, (&ty, &output)) in typing.results.iter().zip(&operation.results).enumerate() {
            self.function.check_output(output, site)?;
            if matches!(action, Action::Move | Action::Rescue) {
                let former =
                    self.operands.get(operation.operands[index].place).and_then(|held| held.name);
                self.drops
                    .push((operands[index], Output { name: output.name.or(former), ..output }));
                continue;
            }
            let value = self.new_value(ty);
            results.push(value);
            match Pending::of(action) {
                Some(pending) => {
                    let due = self.now + action.exposed_latency(machine) - 1;
                    self.launch(Flight { due, value, pending, output }, site)?;
                }
                None => self.drops.push((value, output)),
            }
        }
        match *action {
            Action::Call(_) if machine.is_dynamic() => self
                .operands
                .forget(|register| !machine.convention().preserved().contains(&register)),
            Action::Restore(restored) => self.operands.forget(|register| register == restored),
            _ => {}
        }
        if action.phase() == Phase::Call {
            self.drop_results();
        }
        if self.function.resolves
            || matches!(action, Action::Fill { .. } | Action::Spill(_) | Action::Call(_))
        {
            self.record(site, operands, results, Box::default());
        }
        Ok(())
    }

    pub fn record(
        &mut self,
        site: Site,
        operands: ValueIds,
        results: ValueIds,
        edges: Box<[Edge]>,
    ) {
        let (instruction, operation) =
            (self.now, site.operation.expect("the site is an operation's"));
        self.resolved.events.push(Event::Issue(Issue {
            instruction,
            operation,
            operands,
            results,
            edges,
        }));
    }

    fn new_value(&mut self, ty: Type) -> ValueId {
        self.resolved.values.push(ValueInfo { ty, tags: Tags::default() })
    }

    pub fn types(&self, values: &[ValueId]) -> TypeList {
        values.iter().map(|&value| self.resolved.values[value].ty).collect()
    }

    /// Reads the operands, of which those past the first `landed` are in flight.
    pub fn read_all(&self, operands: &[Operand], landed: usize, site: Site) -> Checked<ValueIds> {
        let mut values = ValueIds::with_capacity(operands.len());
        for (index, &operand) in operands.iter().enumerate() {
            values.push(self.read(operand, index >= landed, site.at_operand(index))?);
        }
        Ok(values)
    }

    #[inline]
    fn read(
        &self,
        Operand { place, name }: Operand,
        in_flight: bool,
        site: Site,
    ) -> Checked<ValueId> {
        let held = match place {
            Place::InFlight(k) if in_flight => self
                .flights
                .get(k.into())
                .map(|flight| Held { value: flight.value, name: flight.output.name }),
            _ => self.function.check_place(place, site).map(|()| self.operands.get(place))?,
        };
        match (held, name) {
            (None, _) => site.fail(Rule::Position, format!("`{place}` holds no value here")),
            (Some(held), Some(name)) if held.name != Some(name) => {
                let actual =
                    held.name.map_or("a value with no name".into(), |name| format!("`{name}`"));
                site.fail(Rule::Name, format!("`{place}` holds {actual}, not `{name}`"))
            }
            (Some(held), _) => Ok(held.value),
        }
    }

    fn launch(&mut self, flight: Flight, site: Site) -> Checked {
        match self.flights.back() {
            Some(last) if last.due > flight.due => {
                self.flights
                    .insert(self.flights.partition_point(|other| other.due <= flight.due), flight);
            }
            _ => self.flights.push_back(flight),
        }
        self.can_fault += usize::from(flight.pending.can_fault());
        self.stations += u32::from(holds_station(flight.pending));
        let most = self.function.machine.retire_stations;
        if self.stations > most {
            return site.fail(
                Rule::Stations,
                format!("more loads are in flight than the machine's {most} retire stations"),
            );
        }
        Ok(())
    }

    fn retire(&mut self) {
        let instruction = self.now;
        while let Some(Flight { value, pending, output, .. }) =
            self.flights.pop_front_if(|flight| flight.due == instruction)
        {
            self.can_fault -= usize::from(pending.can_fault());
            self.stations -= u32::from(holds_station(pending));
            self.operands.receive(value, output);
            if self.function.resolves {
                self.resolved.events.push(Event::Retire { instruction, value, pending });
            }
        }
    }

    fn drop_results(&mut self) {
        self.drops.drain(..).for_each(|(value, output)| self.operands.receive(value, output));
    }
}

#[inline]
pub fn check_types(needed: &[Type], given: &[Type], site: Site) -> Checked {
    if needed == given {
        return Ok(());
    }
    let (index, message) = type_mismatch(needed, given).expect("they differ");
    index.map_or(site, |index| site.at_operand(index)).fail(Rule::Type, message)
}
