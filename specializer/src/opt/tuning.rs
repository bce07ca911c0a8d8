//! The optimiser's thresholds and budgets. None affects a program's results.

// Cleaning up

/// One identity may lead to another. This ends the chain, even if two undo each other.
pub const MAX_REWRITE_DEPTH: u32 = 8;

/// A table may grow by so many cases to spare the subtraction before it. Each costs code.
pub const MAX_ADDED_CASES: u32 = 48;

/// A parameter can turn out redundant once an enclosing loop's has, so a few sweeps find more.
pub const MAX_SWEEPS: usize = 4;

/// How many earlier reads and writes are remembered. An older value would only be spilled.
pub const REMEMBERED_ACCESSES: usize = 16;

// Copying blocks

/// Threading a jump copies the block for each edge, and saves only a branch.
pub const MAX_THREADED_INSTS: usize = 6;

/// Rotation copies the loop's test once, and saves a branch in each iteration.
pub const MAX_ROTATED_INSTS: usize = 12;

/// How many operations may be copied for an edge that every iteration of a loop takes. Rarer
/// edges get their share.
pub const COPIES_PER_ITERATION: f32 = 70.0;

/// The same for an edge that every call takes, which is less likely to be hot.
pub const COPIES_PER_CALL: f32 = 30.0;

/// Copied tails may add up to so many times the function. Along a chain of small joins, each copy
/// would otherwise be copied again at the next.
pub const MAX_GROWTH: usize = 3;

/// And so many operations more, since a small function can afford to grow.
pub const GROWTH_FLOOR: usize = 1000;

/// Blocks that the join leads to less often than this are shared by all the copies.
pub const WORTH_COPYING: f32 = 0.15;

/// A longer arm of a conditional costs more slots than a mispredicted branch does.
pub const MAX_ARM: usize = 24;

/// A loop of up to this many blocks may well become one, which can be pipelined.
pub const SMALL_LOOP: usize = 7;

// Loops

/// A longer loop has enough to do within one iteration, and is costly to copy.
pub const MAX_TIGHT_INSTS: usize = 100;

/// Larger factors keep more values alive than a belt holds.
pub const UNROLL_FACTORS: [u32; 2] = [2, 4];

/// Past this, the test and the counter that unrolling saves are a small part of the loop.
pub const MAX_UNROLLED_INSTS: usize = 48;

/// Shorter loops lose more on the way in and out than they gain.
pub const MIN_UNROLLED_TRIPS: f32 = 40.;

/// An unrolled iteration may take this share of the time that it took. The model is too rough
/// to trust a smaller gain.
pub const MAX_UNROLLED_SHARE: f32 = 0.7;

/// A loop that is unrolled with its exits takes a control slot for each copy.
pub const MAX_WIDENING: u32 = 4;

/// A shorter loop would seldom reach the later copies.
pub const MIN_WIDENED_TRIPS: f32 = 4.;

/// Each is paid on every entry to the loop, and their number grows with the square of the arrays.
pub const MAX_OVERLAP_TESTS: usize = 6;

/// The same for a nest, which is entered far less often.
pub const MAX_NEST_TESTS: usize = 48;

/// A larger nest is too costly to copy.
pub const MAX_NEST_INSTS: usize = 250;

/// Accesses this close are tested as one range. Another array might lie in a wider gap.
pub const NEIGHBOURING_BYTES: u32 = 64;

/// Lanes pay if an inner loop's recurrence takes this many times as long as its slots need.
pub const MIN_JAM_SPEEDUP: f32 = 1.9;

/// Each lane keeps its sum, and loads and products on their way.
pub const OPERANDS_PER_LANE: u32 = 4;

/// With more, too many iterations would be left over for the original loop.
pub const MAX_LANES: u32 = 4;

/// The outer loop is copied for each lane.
pub const MAX_JAMMED_INSTS: usize = 100;

/// What a second copy of a loop must promise, for its code and its tests.
pub const MIN_VERSION_SPEEDUP: f32 = 1.5;

/// With fewer iterations, the tests cost more than overlap gains.
pub const MIN_VERSIONED_TRIPS: f32 = 3.5;

/// Arrays that a loop reads and writes through different pointers seldom overlap.
pub const LIKELY_APART: f32 = 0.95;

/// A longer loop is taken to be this long, so that the code around it does not count as cold.
pub const MAX_COUNTED_TRIPS: i64 = 1000;
