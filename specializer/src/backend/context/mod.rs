//! What the stages know about one selected function. They read it and never change it.

mod liveness;

pub use liveness::{Distance, detour};

use crate::Options;
use crate::analysis::{Aliases, Cfg, Loops};
use crate::backend::code::Usage;
use crate::backend::select::{Arrival, Selected};
use crate::ssa::{BlockId, Function};
use crate::{Transform, analysis};
use beltsim_machine::conasm::Label;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Rules;
use cranelift_entity::{EntityRef, SecondaryMap};
use liveness::Liveness;

pub struct Context<'a> {
    pub selected: &'a Selected,
    pub function: &'a Function,
    pub machine: &'a Machine,
    pub options: &'a Options,
    /// The machine's, less what the options switch off.
    pub rules: Rules,
    pub capacity: Usage,
    pub cfg: Cfg,
    pub aliases: Aliases<'a>,
    pub loops: Loops,
    pub frequency: SecondaryMap<BlockId, f32>,
    /// The highest frequency.
    pub hottest: f32,
    pub liveness: Liveness,
    /// The blocks that start a tree, in reverse postorder. Every other block has one predecessor,
    /// and is scheduled with it.
    pub roots: Vec<BlockId>,
    /// The label of each root.
    pub labels: SecondaryMap<BlockId, Option<Label>>,
}

impl<'a> Context<'a> {
    pub fn new(selected: &'a Selected, machine: &'a Machine, options: &'a Options) -> Context<'a> {
        let function = &selected.function;
        let cfg = Cfg::of(function);
        let loops = Loops::of(&cfg);
        let frequency = analysis::frequencies(function, &cfg, &loops);
        let liveness = Liveness::of(selected, &cfg, &loops);

        let extends = options.allows(Transform::ExtendBlocks);
        let is_root = |&id: &BlockId| {
            !extends || cfg.incoming(id).len() != 1 || !function.blocks[id].params.is_empty()
        };
        let roots: Vec<_> = loops.order().iter().copied().filter(is_root).collect();
        let mut labels = function.block_table();
        for (index, &root) in roots.iter().enumerate() {
            labels[root] = Some(Label::new(index));
        }
        let mut rules = machine.rules();
        rules.speculation &= options.allows(Transform::Speculate);
        rules.deferred_loads &= options.allows(Transform::DeferLoads);
        Context {
            rules,
            selected,
            function,
            machine,
            options,
            capacity: Usage::capacity(machine),
            cfg,
            aliases: Aliases::of(function),
            loops,
            hottest: frequency.values().copied().fold(0.0, f32::max),
            frequency,
            liveness,
            roots,
            labels,
        }
    }

    /// The headers of the pipelined loops that a tree is the kernel of, or branches to.
    pub fn kernels_near(&self, root: BlockId) -> Vec<BlockId> {
        let (mut near, mut tree) = (vec![root], vec![root]);
        while let Some(block) = tree.pop() {
            for edge in self.function.blocks[block].exit.edges() {
                if self.labels[edge.target].is_some() { &mut near } else { &mut tree }
                    .push(edge.target);
            }
        }
        let kernels = near.into_iter().filter_map(|block| self.selected.kernels[block].as_ref());
        kernels.map(|kernel| kernel.prologue).collect()
    }

    /// The header of the loop whose kernel has this label.
    pub fn header_of(&self, kernel: Label) -> BlockId {
        let kernel = self.selected.kernels[self.roots[kernel.index()]].as_ref();
        kernel.expect("the label is a kernel's").prologue
    }

    /// The parameters of a label that are in flight there.
    pub fn arrivals(&self, root: BlockId) -> impl Iterator<Item = Arrival> {
        let arrivals = self.selected.kernels[root].iter().flat_map(|kernel| &kernel.arrivals);
        arrivals
            .copied()
            .filter(move |arrival| self.liveness.distance(root, arrival.param).is_some())
    }

    pub fn allows(&self, transform: Transform) -> bool {
        self.options.allows(transform)
    }
}
