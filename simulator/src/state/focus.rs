//! Which parts of a run are counted. The rest warms up the caches and the predictor.

use super::State;
use crate::Options;
use crate::host::Service;
use beltsim_machine::conasm::Module;
use beltsim_machine::module::FunctionId;
use std::collections::BTreeMap;

pub struct Focus {
    functions: Vec<FunctionId>,
    /// The names of the regions that count, or `None` if all do.
    regions: Option<Vec<String>>,
    /// Whether only measured functions and regions count.
    is_narrow: bool,
    /// Whether counting ever starts or stops.
    pub varies: bool,
    pub(super) in_window: bool,
    /// How many of the active calls are of measured functions.
    calls: u32,
    /// Each region that counts and has begun, with how many of its ends are outstanding.
    pub begun: BTreeMap<String, u64>,
}

impl Focus {
    pub fn new(module: &Module, options: &Options) -> Focus {
        let is_chosen = !options.measure.is_empty() || !options.regions.is_empty();
        let is_marked =
            module.bodies.values().any(|body| Service::of(body) == Some(Service::Begin));
        let is_narrow = is_chosen || is_marked && options.window.is_none();
        Focus {
            functions: options.measure.clone(),
            regions: is_chosen.then(|| options.regions.clone()),
            is_narrow,
            varies: is_narrow || options.window.is_some(),
            in_window: true,
            calls: 0,
            begun: BTreeMap::new(),
        }
    }

    pub fn measures(&self, function: FunctionId) -> bool {
        self.functions.contains(&function)
    }
}

impl State<'_> {
    pub(super) fn refocus(&mut self) {
        let Focus { is_narrow, in_window, calls, begun, .. } = &self.focus;
        let is_inside = *calls > 0 || begun.values().any(|&open| open > 0);
        self.recorder.set_counting(*in_window && (is_inside || !is_narrow));
    }

    /// Before a call's first stretch.
    #[inline]
    pub fn enter(&mut self, function: FunctionId) {
        if self.focus.measures(function) {
            self.focus.calls += 1;
            self.refocus();
        }
    }

    /// After its last, however that ended.
    #[inline]
    pub fn leave(&mut self, function: FunctionId) {
        if self.focus.measures(function) {
            self.focus.calls -= 1;
            self.refocus();
        }
    }

    /// An end without a beginning changes nothing.
    pub(super) fn mark_region(&mut self, name: String, begins: bool) {
        /// Further names share an entry, so that a program cannot fill the memory with them.
        const MAX_NAMES: usize = 256;
        let Focus { regions, begun, .. } = &mut self.focus;
        if regions.as_ref().is_none_or(|regions| regions.contains(&name)) {
            let name = if begun.len() < MAX_NAMES || begun.contains_key(&name) {
                name
            } else {
                String::new()
            };
            match begins {
                true => *begun.entry(name).or_default() += 1,
                false => {
                    begun.get_mut(&name).into_iter().for_each(|open| *open = open.saturating_sub(1))
                }
            }
            self.refocus();
        }
    }
}
