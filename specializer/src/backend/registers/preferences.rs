//! Which registers would spare a dynamic core the costs of its calling convention.
//!
//! A value that is live across a call is spilled and filled there, unless its register is preserved.
//! That in turn costs a save and a restore in each call of this function. Values that are passed to
//! each other's labels decide together, or they would be moved to and fro.

use super::Register;
use super::variables::{Variable, Variables};
use crate::backend::allocate::Lifetimes;
use crate::backend::tuning::WORTH_PRESERVING;
use beltsim_machine::conasm::Label;
use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::unionfind::UnionFind;

#[derive(Clone, Copy, Default)]
pub struct Preference {
    pub is_preserved: bool,
    /// Where a call or a return passes it, or a value that it is passed to or from.
    pub listed: Option<Register>,
}

pub fn of(
    variables: &Variables,
    lifetimes: &Lifetimes<Variable>,
) -> SecondaryMap<Variable, Preference> {
    let mut webs = UnionFind::new(variables.about.len());
    variables
        .passes
        .iter()
        .for_each(|pass| _ = webs.union(pass.argument.index(), pass.param.index()));
    let web = |variable: Variable| Variable::new(webs.find(variable.index()));

    let calls = variables
        .calls
        .iter()
        .map(|&(label, step, runs)| (lifetimes.starts[label] + step as u32, runs));
    let calls: Vec<_> = calls.collect();
    let sums = calls
        .iter()
        .scan(0.0, |sum, &(_, runs)| Some(*sum + f64::from(runs)).inspect(|&next| *sum = next));
    let sums: Vec<f64> = [0.0].into_iter().chain(sums).collect();
    let up_to = |position: u32| sums[calls.partition_point(|&(call, _)| call <= position)];
    let mut crossed = SecondaryMap::<Variable, f64>::new();
    for (variable, lifetime) in lifetimes.of.iter() {
        crossed[web(variable)] +=
            lifetime.iter().map(|range| up_to(range.end - 1) - up_to(range.start)).sum::<f64>();
    }

    let parameters = variables.blocks[Label::new(0)].params.iter().copied().zip(0..);
    let (mut own, mut shared) =
        (SecondaryMap::<_, Option<_>>::new(), SecondaryMap::<_, Option<_>>::new());
    for (variable, register) in parameters.chain(variables.listed.iter().copied()) {
        own[variable].get_or_insert(register);
        shared[web(variable)].get_or_insert(register);
    }
    let mut preferences = SecondaryMap::new();
    for variable in variables.about.keys() {
        let is_preserved = crossed[web(variable)] > WORTH_PRESERVING;
        let listed = own[variable].or(shared[web(variable)]).filter(|_| !is_preserved);
        preferences[variable] = Preference { is_preserved, listed };
    }
    preferences
}
