//! The oracle: what a program takes on a machine's slots and latencies if nothing else holds it up.
//!
//! It runs the program as written, with only `simplify` and address folding, on a dynamic core that
//! knows every branch and address in advance. So it stays put when the specializer improves.

use crate::point::Timed;
use crate::program::Format;
use crate::{Clock, FunctionCounts, Machine, Program, RunOptions, Target, Totals};
use anyhow::{Result, ensure};
use beltsim_machine::conasm::Verified;
use beltsim_machine::module::FunctionId;
use beltsim_simulator::{EXACT_OPERATIONS, Profile, Sequential};
use beltsim_specializer::{Options, Transform};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

pub struct Oracle {
    pub code: Verified,
    pub profile: Profile,
    /// Whether its cycles are estimated from samples of the run.
    pub is_sampled: bool,
}

/// Of each function that ran.
pub struct OracleCycles(BTreeMap<FunctionId, u64>);

/// By the oracle's machine, which many points of a study share.
#[derive(Default)]
pub struct Known(Mutex<HashMap<Machine, Arc<Entry>>>);

type Entry = Mutex<Option<Option<Arc<OracleCycles>>>>;

impl Oracle {
    /// For a program that is known to end. `None` if it does not here, for want of stack.
    pub fn new(
        program: &Program,
        machine: &Machine,
        options: &RunOptions,
        may_sample: bool,
    ) -> Result<Option<Oracle>> {
        program.require_oracle()?;
        let mut kept = Options::no_opt();
        kept.disabled.retain(|transform| {
            !matches!(transform, Transform::Simplify | Transform::FoldAddresses)
        });
        let any =
            Target { machine: Machine::default().oracle(), options: kept, profile_guided: false };
        let code = program
            .verify(program.schedule(&any)?, &Target { machine: machine.oracle(), ..any })?;

        let timing = if may_sample { Sequential::SampledOracle } else { Sequential::Oracle };
        let options = RunOptions {
            engine: options.engine,
            max_cycles: u64::MAX,
            clock: Clock::Work,
            ..RunOptions::default()
        };
        let (run, _) = program.execute(
            &code,
            Timed { sequential: timing, ..Timed::default() },
            &options,
            program.quiet_streams(),
            |_| {},
        )?;
        let blocks = run.profile.functions.iter().flat_map(|function| function.blocks.values());
        let is_sampled =
            may_sample && blocks.flat_map(|block| &block.issued).sum::<u64>() > EXACT_OPERATIONS;
        Ok(run.ending.is_complete().then_some(Oracle { code, profile: run.profile, is_sampled }))
    }

    pub fn cycles(&self) -> OracleCycles {
        OracleCycles(
            self.profile
                .functions
                .iter()
                .map(|profile| (profile.function, profile.counts.cycles))
                .collect(),
        )
    }
}

impl OracleCycles {
    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn of(&self, function: FunctionId) -> u64 {
        self.0.get(&function).copied().unwrap_or(0)
    }

    /// To the counts that a profile has given.
    pub fn add_to(&self, profile: &Profile, totals: &mut Totals, functions: &mut [FunctionCounts]) {
        totals.oracle = Some(self.total());
        for (counts, function) in functions.iter_mut().zip(&profile.functions) {
            counts.oracle = Some(self.of(function.function));
        }
    }
}

impl Known {
    /// As [`Oracle::new`], without samples.
    pub fn cycles(
        &self,
        program: &Program,
        machine: &Machine,
        options: &RunOptions,
    ) -> Result<Option<Arc<OracleCycles>>> {
        let entry = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(machine.oracle())
            .or_default()
            .clone();
        let mut known = entry.lock().unwrap_or_else(PoisonError::into_inner);
        if known.is_none() {
            *known = Some(
                Oracle::new(program, machine, options, false)?
                    .map(|oracle| Arc::new(oracle.cycles())),
            );
        }
        Ok(known.clone().flatten())
    }
}

impl Program {
    pub(crate) fn require_oracle(&self) -> Result<()> {
        ensure!(
            self.format() != Format::ConAsm,
            "{} is conAsm, and the oracle needs a program that is not yet scheduled",
            self.path().display()
        );
        Ok(())
    }
}
