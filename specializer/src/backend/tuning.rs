//! The back end's thresholds and budgets. None affects whether code is legal. They were set on the
//! suite and on real programs, and `benches/schedules.py` shows what changing one does.

// Selection

/// A constant is pinned if that saves making it this many times.
pub const WORTH_PINNING: f32 = 2.5;

/// Pinned constants take no more than about a third of the scratchpad.
pub const BYTES_PER_PIN: u32 = 12;

/// Flow slots limit a loop that keeps them at least this share as busy as the exu slots.
pub const FLOW_BOUND: f32 = 0.6;

/// A sum that more accesses than this share is cheaper to keep than its two terms.
pub const MOST_SHARERS: u32 = 4;

// Liveness and labels

/// The length of an edge that is taken half of the time, so that unlikely uses seem far away.
pub const HALVING_DISTANCE: f32 = 6.0;

/// What leaving a loop adds, for the iterations that come first.
pub const LOOP_EXIT_DISTANCE: u32 = 100;

/// Loops learn what their branches back hold in one pass, and nested ones in the next.
pub const FORECAST_PASSES: usize = 3;

/// The share of a label's entries that must have a value at hand, for it to ride. The others
/// would have to fill it, where leaving it in its home costs one spill in all.
pub const RIDER_PRESENCE: f32 = 0.85;

/// The same for a parameter. It is lower, since one that does not ride costs a spill on each edge.
pub const PARAMETER_PRESENCE: f32 = 0.3;

/// Merging two webs compares all their members, so this bounds its time.
pub const LARGEST_WEB: usize = 64;

// Traces

/// A side exit at least this likely waits for its goal, to save the block in between.
pub const WORTH_WAITING: f32 = 0.3;

/// Work is hoisted from behind a side exit at least this likely. Below it, the results mostly
/// just push other values off.
pub const WORTH_HOISTING: f32 = 0.2;

/// So many operations behind a side exit are looked at. Later ones mostly depend on those.
pub const MOST_HOISTED: usize = 12;

/// Bounds the time spent on what each exit leaves undone.
pub const MOST_EXITS: usize = 48;

/// A trace that inherits more work than this does it before its first exit. Each side exit has its own
/// copy of what is undone, so without a limit the code could be quadratic.
pub const MOST_UNDONE: usize = 128;

/// What an exit at least this likely will need is worth keeping on the belt.
pub const WORTH_KEEPING: f32 = 0.2;

/// Accesses further apart than this are ordered without asking whether they overlap, which
/// keeps the work linear.
pub const ALIAS_WINDOW: usize = 40;

/// So many of a value's next users are looked at to tell when it is wanted, which bounds the
/// time of asking.
pub const USERS_IN_VIEW: usize = 12;

/// The work behind an exit at least this likely waits for that exit, and so cannot delay it.
pub const LIKELY_EXIT: f32 = 0.55;

/// No slot is planned for work that is less likely than this to be needed.
pub const WORTH_A_SLOT: f32 = 0.3;

// List scheduling

/// Work that is less likely than this to be needed is not issued ahead of time.
pub const WORTH_SPECULATING: f32 = 0.12;

/// How many instructions before its deadline a load may be issued. It hides a hit in the presets' L2.
pub const LOAD_LEAD: i32 = 12;

/// How many of the most urgent nodes are considered for each instruction, which keeps long
/// traces linear.
pub const READY_WINDOW: usize = 24;

/// So many more for each exu or flow slot, so that a wide machine finds enough to do.
pub const READY_WINDOW_PER_SLOT: usize = 6;

/// A side exit at least this likely may add spills and fills to the trace to reach its goal.
pub const WORTH_PREPARING: f32 = 0.15;

/// Most strategies leave so many belt positions to operands, and drop results on the rest only.
pub const OPERAND_ROOM: usize = 4;

/// What a spill, a fill or a rescue counts for against a cycle: little more than a tie-break.
pub const OVERHEAD_COST: f32 = 0.02;

// Effort

/// No trace gets more strategies. Four times as many, in shuffled orders, saved real programs less
/// than 1% of their cycles.
pub const MOST_TRIES: usize = 8;

/// The tries on one trace schedule about this many nodes at most.
pub const MOST_NODES: usize = 8000;

/// A trace in a loop is hot if it runs at least this share as often as any block of its function.
pub const HOT_SHARE: f32 = 0.1;

/// Within this factor of the bound, strategies after the second hardly ever gain.
pub const CLOSE_TO_BOUND: f32 = 1.05;

/// So many expected cycles are too few to try for.
pub const NEGLIGIBLE_CYCLES: f32 = 0.025;

// Placement

/// How far back into its ancestors a block may write spills. Further back, they would run on
/// many paths that never fill them.
pub const SPILL_HISTORY: u32 = 12;

/// So many of the values that a branch needs saved are tried in each instruction. Only generated
/// code has more, and to try them all would be quadratic.
pub const SAVES_IN_VIEW: usize = 256;

/// How many instructions back a rescue may be written. An older one closes few gaps.
pub const RESCUE_WINDOW: u32 = 16;

/// The first overflow clears one part in so many of the scratchpad, for the new code's spills.
pub const FIRST_HEADROOM: u32 = 16;

/// Past this many places in use, a variable gets fresh ones without a search, which would be
/// quadratic.
pub const MOST_PROBES: usize = 256;

/// Blocks that run in fewer than this share of the calls go last, out of the hot code's lines.
pub const COLD_SHARE: f32 = 0.01;

// Pipelining

/// A longer loop fills the slots without overlap, and takes quadratic time to modulo schedule.
pub const MOST_PIPELINED_OPERATIONS: usize = 400;

/// A path through more blocks is seldom followed to its end.
pub const MOST_PIPELINED_BLOCKS: usize = 24;

/// A loop with inner branches is pipelined if it stays on one path this often, since every
/// other path pays for the prologue again.
pub const STEADY_PATH: f32 = 0.55;

/// How many intervals are tried. Long ones are spaced more widely.
pub const INTERVALS_TRIED: usize = 10;

/// How often a failed schedule is retried with the operation in the way moved earlier.
pub const MODULO_RETRIES: usize = 8;

/// How often a plan that does not hold among the rest of the function is replaced by another.
/// Each time, the whole function is scheduled again.
pub const REPLANS: u32 = 2;

// Sequential code

/// A value gets a preserved register if it is live across more calls than this for each call of its
/// function. It is below 1, since one save serves all the values that use the register in turn.
pub const WORTH_PRESERVING: f64 = 0.4;

/// A counter's step moves down by at most this many operations, which keeps the search linear.
pub const FURTHEST_SINK: usize = 200;
/// Registers are saved at the entry if they would otherwise be saved in more places than this.
pub const MOST_SAVE_PLACES: usize = 3;
/// A block that returns is copied for the paths that save nothing, if it is no longer than this.
pub const LONGEST_COPIED_RETURN: usize = 4;
