//! A few operations' ways through a dynamic core, which the page shows in place of the belt.

use super::trace::operation_at;
use super::{Context, grid};
use crate::{Ending, Run, RunOptions};
use anyhow::Result;
use beltsim_simulator::{Location, Passage, PipelineWatcher, Watcher};
use serde::Serialize;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

const DEFAULT_ROWS: usize = 40;
const MAX_ROWS: usize = 400;
/// The diagram starts at this visit to the hottest block, when the window has filled.
const WARM_VISITS: u64 = 200;
/// If that takes longer, it shows the operations up to this cycle.
const SEARCH_CYCLES: u64 = 20_000_000;
/// How often the run is asked to end.
const CHECK_CYCLES: u64 = 10_000;

#[derive(Serialize)]
pub struct Diagram {
    rows: Vec<Row>,
    /// Whether the cycles that were asked for have more operations.
    is_cut: bool,
}

#[derive(Serialize)]
struct Row {
    text: String,
    kind: &'static str,
    function: String,
    place: Option<String>,
    /// The cycles of [`Passage`], in its order.
    times: [u64; 5],
}

impl Context<'_> {
    /// Of the operations that commit in the given cycles, or else of those before a trap, or else
    /// from a visit to the hottest block.
    pub fn diagram(
        &self,
        run: &Run,
        options: &RunOptions,
        asked: Option<Range<u64>>,
    ) -> Result<Diagram> {
        let blocks = run.profile.functions.iter().flat_map(|function| {
            let start = |label| Location { function: function.function, label, instruction: 0 };
            function
                .blocks
                .iter()
                .map(move |(label, block)| (block.total().cycles, start(label), block.entries()))
        });
        let is_trap = matches!(run.ending, Ending::Trapped(..));
        let hottest = blocks.max().filter(|_| asked.is_none() && !is_trap);
        let mut visits_left =
            hottest.map_or(0, |(.., entries)| entries.div_ceil(2).min(WARM_VISITS));
        let (cycles, most) = match asked {
            Some(cycles) => (cycles, MAX_ROWS),
            None if is_trap => (run.elapsed.saturating_sub(CHECK_CYCLES)..u64::MAX, usize::MAX),
            None => (0..SEARCH_CYCLES, DEFAULT_ROWS),
        };

        let (passages, is_done, is_cut) =
            (RefCell::new(VecDeque::new()), Cell::new(false), Cell::new(false));
        let show = |passage: Passage| {
            let mut passages = passages.borrow_mut();
            let first = Location {
                instruction: passage.location.instruction - u32::from(passage.is_fused),
                ..passage.location
            };
            if visits_left > 0 && hottest.is_some_and(|(_, start, _)| start == first) {
                visits_left -= 1;
                passages.retain(|_| visits_left > 0);
            }
            let is_searching = visits_left > 0 || most == usize::MAX;
            is_cut.set(!is_searching && passages.len() == most && passage.commit < cycles.end);
            if is_cut.get() || passage.commit >= cycles.end {
                is_done.set(true);
                return ControlFlow::Break(());
            }
            passages.push_back(passage);
            if is_searching && passages.len() > DEFAULT_ROWS {
                passages.pop_front();
            }
            ControlFlow::Continue(())
        };
        let end = |_, _: &dyn Fn() -> _| {
            if is_done.get() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.program.run_with(self.code, options, self.program.quiet_streams(), |instance| {
            instance.watch_pipeline(PipelineWatcher { from: cycles.start, show: Box::new(show) });
            instance.watch(Watcher {
                every: CHECK_CYCLES,
                is_punctual: false,
                show: Box::new(end),
            });
        })?;
        let rows = passages.take().into_iter().map(|passage| self.row(passage)).collect();
        Ok(Diagram { rows, is_cut: is_cut.get() && most == MAX_ROWS })
    }

    fn row(
        &self,
        Passage { location, is_fused, dispatch, ready, issue, done, commit }: Passage,
    ) -> Row {
        let before = |count| {
            operation_at(
                self.code,
                Location { instruction: location.instruction - count, ..location },
                0,
            )
        };
        let texts: Vec<_> =
            (0..=u32::from(is_fused)).rev().map(|count| self.show(before(count))).collect();
        Row {
            text: texts.join(" + "),
            kind: grid::kind(&before(0).action),
            function: self.names.functions[location.function].name.clone(),
            place: self.place(before(0)),
            times: [dispatch, ready, issue, done, commit],
        }
    }
}
