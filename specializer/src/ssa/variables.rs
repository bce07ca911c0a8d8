//! Turns variables that are assigned many times into values and block parameters.

use super::{BlockId, Function, Inst, Replacements, Value};
use crate::analysis::Cfg;
use beltsim_machine::ops::{Action, Constant};
use cranelift_entity::{SecondaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable(u32);
entity_impl!(Variable);

/// Records reads and writes, one whole block after another. A variable starts as zero.
#[derive(Default)]
pub struct Variables {
    latest: SecondaryMap<Variable, Option<(BlockId, Value)>>,
    events: Vec<Event>,
}

#[derive(Clone, Copy)]
struct Event {
    variable: Variable,
    block: BlockId,
    value: Value,
    /// Otherwise the value is a placeholder for what the variable holds on entry to the block.
    is_write: bool,
}

impl Variables {
    pub fn write(&mut self, variable: Variable, block: BlockId, value: Value) {
        self.latest[variable] = Some((block, value));
        self.events.push(Event { variable, block, value, is_write: true });
    }

    /// `placeholder` makes a new value of the variable's type, which `finish` replaces.
    pub fn read(
        &mut self,
        variable: Variable,
        block: BlockId,
        placeholder: impl FnOnce() -> Value,
    ) -> Value {
        if let Some((_, value)) = self.latest[variable].filter(|latest| latest.0 == block) {
            return value;
        }
        let value = placeholder();
        self.latest[variable] = Some((block, value));
        self.events.push(Event { variable, block, value, is_write: false });
        value
    }

    /// Adds a block parameter wherever different writes meet and a read follows. Every block that
    /// has a read or a write must be reachable.
    pub fn finish(mut self, function: &mut Function, cfg: &Cfg) {
        let mut search = Search::new(function, cfg);
        self.events.sort_by_key(|event| event.variable);
        for events in self.events.chunk_by(|a, b| a.variable == b.variable) {
            if events.iter().any(|event| !event.is_write) {
                search.connect(events);
            }
        }
        let Search { replacements, zeros, .. } = search;
        let entry = function.entry();
        function.blocks[entry].insts.splice(..0, zeros);
        replacements.apply(function);
    }
}

/// What is known of one variable at one block.
#[derive(Clone, Copy, Default)]
struct State {
    variable: Option<Variable>,
    /// Whether different writes meet here.
    merges: bool,
    on_entry: Option<Value>,
    written: Option<Value>,
}

struct Search<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    frontiers: SecondaryMap<BlockId, SmallVec<[BlockId; 4]>>,
    states: SecondaryMap<BlockId, State>,
    current: Variable,
    pending: Vec<BlockId>,
    path: Vec<BlockId>,
    replacements: Replacements,
    zeros: Vec<Inst>,
}

impl<'a> Search<'a> {
    fn new(function: &'a mut Function, cfg: &'a Cfg) -> Search<'a> {
        Search {
            function,
            cfg,
            frontiers: cfg.dominance_frontiers(),
            states: SecondaryMap::new(),
            current: Variable(0),
            pending: Vec::new(),
            path: Vec::new(),
            replacements: Replacements::default(),
            zeros: Vec::new(),
        }
    }

    fn state(&mut self, block: BlockId) -> &mut State {
        let state = &mut self.states[block];
        if state.variable != Some(self.current) {
            *state = State { variable: Some(self.current), ..State::default() };
        }
        state
    }

    /// Connects the reads of one variable to its writes.
    fn connect(&mut self, events: &[Event]) {
        self.current = events[0].variable;
        for write in events.iter().filter(|event| event.is_write) {
            if self.state(write.block).written.replace(write.value).is_none() {
                self.pending.push(write.block);
            }
        }
        while let Some(block) = self.pending.pop() {
            for index in 0..self.frontiers[block].len() {
                let join = self.frontiers[block][index];
                let state = self.state(join);
                if !std::mem::replace(&mut state.merges, true) && state.written.is_none() {
                    self.pending.push(join);
                }
            }
        }
        for read in events.iter().filter(|event| !event.is_write) {
            let value = self.on_entry(read.block, read.value);
            self.replacements.insert(read.value, value);
            while let Some(join) = self.pending.pop() {
                for &edge in self.cfg.incoming(join) {
                    let written = self.state(edge.from).written;
                    let arg = written.unwrap_or_else(|| self.on_entry(edge.from, read.value));
                    self.function[edge].args.push(arg);
                }
            }
        }
    }

    /// Looks up the dominator tree. A join that gains a parameter is left pending for arguments.
    fn on_entry(&mut self, mut block: BlockId, placeholder: Value) -> Value {
        let ty = self.function.types[placeholder];
        let value = loop {
            let state = *self.state(block);
            if let Some(value) = state.on_entry {
                break value;
            }
            self.path.push(block);
            if state.merges {
                self.pending.push(block);
                break self.function.add_param(block, ty);
            }
            let Some(parent) = self.cfg.idom(block) else {
                let zero = self.function.types.push(ty);
                let action = Action::Constant(Constant::new(ty, 0));
                let origin = self.function.blocks[block].exit_origin;
                self.zeros.push(Inst::new(action, &[], smallvec![zero], origin));
                break zero;
            };
            match self.state(parent).written {
                Some(value) => break value,
                None => block = parent,
            }
        };
        for block in self.path.drain(..) {
            self.states[block].on_entry = Some(value);
        }
        value
    }
}

impl Function {
    /// Makes this SSA again after blocks or instructions were copied as they are, so that some
    /// values have several definitions. Each use gets the definition that ran last. Blocks that
    /// can no longer be reached are emptied.
    pub fn restore_ssa(&mut self) {
        let cfg = Cfg::of(self);
        self.empty_unreachable(&cfg);
        let mut definitions = self.value_table::<u8>();
        for value in self.blocks.values().flat_map(|block| block.definitions()) {
            definitions[value] = definitions[value].saturating_add(1);
        }
        let mut variables = Variables::default();
        let types = &mut self.types;
        for (id, block) in self.blocks.iter_mut() {
            let mut rename = |value: &mut Value, is_write: bool| {
                if definitions[*value] > 1 {
                    let (variable, ty) = (Variable(value.as_u32()), types[*value]);
                    if is_write {
                        *value = types.push(ty);
                        variables.write(variable, id, *value);
                    } else {
                        *value = variables.read(variable, id, || types.push(ty));
                    }
                }
            };
            block.params.iter_mut().for_each(|param| rename(param, true));
            for inst in &mut block.insts {
                inst.args.iter_mut().for_each(|arg| rename(arg, false));
                inst.results.iter_mut().for_each(|result| rename(result, true));
            }
            block.exit.replace_uses(|mut value| {
                rename(&mut value, false);
                value
            });
        }
        variables.finish(self, &cfg);
    }
}
