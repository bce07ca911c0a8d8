//! The contract between a label and the branches to it.
//!
//! **In:** a function's liveness. **Out:** [`Labels`], which says for each join which live values
//! *ride* the belt into it, in what order, and which wait in their homes.
//!
//! # Problem
//! A label has one belt, whichever branch reaches it, but trees of blocks are scheduled one at a
//! time. So each must know what it receives, and what it owes, before the others exist.
//!
//! # Method
//! [`riders`] foresees what the likely branches will have at hand, and that is fixed at once. The
//! rest of a contract stays open while its forward branches are scheduled: each reports its
//! [`Supply`], and the label gets what all of them gave for free. It is closed when its own tree is
//! scheduled, so branches back must meet it as it stands.
//!
//! # Invariant
//! Each value that is live at a label rides, is in its home, is in flight by a kernel's timetable, or
//! is a constant that can be made again.
//!
//! # Example
//! A loop reads `i` and `p` in each iteration, and `n` is read only after it. Its header has the riders
//! `[p, i]`. The branch into the loop spills `n`, and the branch back leaves that alone.

mod homes;
mod residents;
mod riders;
mod stored;
mod webs;

pub use stored::{Content, Stored};

use crate::backend::code::{Home, Time};
use crate::backend::context::Context;
use crate::backend::select::Arrival;
use crate::ssa::{BlockId, Edge, Value, Values};
use beltsim_machine::conasm::Reason;
use beltsim_machine::ops::{Action, Trap};
use cranelift_entity::SecondaryMap;
use homes::Homes;
use rustc_hash::FxHashMap;

#[derive(Clone, Default)]
struct Contract {
    /// Oldest first.
    riders: Vec<Value>,
    saved: Vec<Value>,
    /// The riders that every branch so far has also left in their homes.
    also_saved: Vec<Value>,
    /// The homes that cannot be filled in the label's first instruction, and when they can.
    ready: FxHashMap<Home, Time>,
    /// Its code is scheduled, so later branches must meet the contract as it stands.
    fixed: bool,
}

pub struct Labels {
    contracts: SecondaryMap<BlockId, Contract>,
    shared: SecondaryMap<Value, Option<Home>>,
    pub homes: Homes,
}

/// Where control can go without another block in between.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Label(&'a Edge),
    Return(&'a [Value]),
    Fault(Trap),
}

/// What a branch must provide, under the names that the values have before it.
#[derive(Default)]
pub struct Needs {
    pub riders: Values,
    pub saved: Vec<(Value, Home)>,
    /// How many of those homes are shared.
    pub copies: usize,
    /// Riders into a loop. If these are spilled before it, none is spilled in every iteration.
    pub better_saved: Vec<Value>,
    /// Results that must be in flight.
    pub handed: Vec<(Value, Arrival)>,
}

/// What a branch did provide, where it had the choice.
pub struct Supply {
    pub target: BlockId,
    pub also_saved: Vec<Value>,
    pub ready: Vec<(Home, Time)>,
}

impl Needs {
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.riders.iter().copied().chain(self.saved.iter().map(|&(value, _)| value))
    }
}

impl Labels {
    pub fn plan(cx: &Context) -> Labels {
        let mut contracts = cx.function.block_table::<Contract>();
        let mut waiting_params = Vec::new();
        let mut riders = riders::choose(cx);
        for &root in &cx.roots {
            let params = &cx.function.blocks[root].params;
            let riders = std::mem::take(&mut riders[root]);
            let live = cx.liveness.at(root).iter().map(|&(value, _)| value);
            let saved: Vec<_> = live
                .filter(|value| {
                    !riders.contains(value) && cx.arrivals(root).all(|a| a.param != *value)
                })
                .collect();
            waiting_params.extend(
                params.iter().filter(|p| saved.binary_search(p).is_ok()).map(|&p| (root, p)),
            );
            let also_saved = riders.iter().copied().filter(|v| !params.contains(v)).collect();
            contracts[root] = Contract { riders, saved, also_saved, ..Contract::default() };
        }
        let shared = webs::share_homes(cx, &waiting_params);
        let mut labels = Labels { contracts, shared, homes: Homes::new(cx.machine) };
        labels.release_constants(cx);
        for (root, param) in waiting_params.into_iter().filter(|&(root, _)| cx.cfg.is_header(root))
        {
            // The wait for a value spilled at the end of a loop is split between both ends.
            let home = labels.home(param);
            labels.contracts[root].ready.insert(home, cx.machine.latency.spill / 2);
        }
        labels
    }

    pub fn move_to_frame(&mut self, cx: &Context, homes: impl Iterator<Item = Home>) {
        homes.for_each(|home| self.homes.move_to_frame(home));
        self.release_constants(cx);
    }

    /// No branch need save a value that can be made again.
    fn release_constants(&mut self, cx: &Context) {
        for &root in &cx.roots {
            let mut saved = std::mem::take(&mut self.contracts[root].saved);
            saved.retain(|&value| self.recipe(cx, value).is_none());
            self.contracts[root].saved = saved;
        }
    }

    /// Where a label expects the value.
    pub fn home(&self, value: Value) -> Home {
        self.shared[value].unwrap_or(Home::own(value))
    }

    /// The operation that makes the value again, where that beats spilling it.
    pub fn recipe<'a>(&self, cx: &Context<'a>, value: Value) -> Option<&'a Action> {
        let pinned = cx.selected.pinned[value].as_ref();
        let pinned = pinned.filter(|_| self.homes.in_frame(Home::own(value)));
        cx.selected.floating[value].as_ref().or(pinned)
    }

    pub fn riders(&self, root: BlockId) -> &[Value] {
        &self.contracts[root].riders
    }

    pub fn needs(&self, cx: &Context, goal: Goal) -> Needs {
        match goal {
            Goal::Label(edge) => {
                let contract = &self.contracts[edge.target];
                let supplier = cx.function.supplier(edge);
                let saved = contract.saved.iter().map(|&v| (supplier(v), self.home(v)));
                let riders = contract.riders.iter().map(|&value| supplier(value));
                let enters_loop = !contract.fixed && cx.cfg.is_header(edge.target);
                let mut better_saved =
                    if enters_loop { contract.also_saved.clone() } else { Vec::new() };
                better_saved.retain(|&v| {
                    self.home(v) == Home::own(v) && !self.homes.in_frame(Home::own(v))
                });
                let handed = cx.arrivals(edge.target).map(|a| (supplier(a.param), a)).collect();
                let copies = saved.clone().filter(|(_, home)| home.is_shared()).count();
                Needs {
                    riders: riders.collect(),
                    saved: saved.collect(),
                    copies,
                    better_saved,
                    handed,
                }
            }
            Goal::Return(values) => Needs { riders: values.into(), ..Needs::default() },
            Goal::Fault(_) => Needs::default(),
        }
    }

    /// How long after the label a home may become ready, if that is settled.
    pub fn patience(&self, root: BlockId, home: Home) -> Option<Time> {
        let contract = &self.contracts[root];
        contract.fixed.then(|| contract.ready.get(&home).copied().unwrap_or(0))
    }

    /// What a branch in instruction `time` leaves for a label that is still open.
    pub fn supply(&self, target: BlockId, stored: &Stored, time: Time) -> Option<Supply> {
        let contract = &self.contracts[target];
        if contract.fixed {
            return None;
        }
        let mut also_saved = contract.also_saved.clone();
        also_saved.retain(|&value| stored.holds(self.home(value), value));
        let homes = contract.saved.iter().chain(&also_saved).map(|&value| self.home(value));
        let ready = homes.filter_map(|home| {
            let wait = stored.content(home)?.ready.saturating_sub(time + 1);
            (wait > 0).then_some((home, wait))
        });
        Some(Supply { target, ready: ready.collect(), also_saved })
    }

    pub fn accept(&mut self, supply: &Supply) {
        let contract = &mut self.contracts[supply.target];
        contract.also_saved.retain(|value| supply.also_saved.contains(value));
        for &(home, wait) in &supply.ready {
            let ready = contract.ready.entry(home).or_default();
            *ready = wait.max(*ready);
        }
    }

    /// Closes a label's contract.
    pub fn fix(&mut self, root: BlockId) {
        let contract = &mut self.contracts[root];
        contract.fixed = true;
        contract.saved.append(&mut contract.also_saved);
    }

    /// What the homes hold on entry to a label whose contract is closed.
    pub fn stored(&self, root: BlockId) -> Stored {
        let contract = &self.contracts[root];
        let mut stored = Stored::with_capacity(contract.saved.len());
        for &value in &contract.saved {
            let home = self.home(value);
            let ready = contract.ready.get(&home).copied().unwrap_or(0);
            stored.write(home, Content { value, ready, free: 0, reason: Reason::Join });
        }
        stored
    }
}
