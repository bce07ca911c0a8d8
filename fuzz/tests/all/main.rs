//! Short runs of the fuzzer's checks, from fixed seeds. `BELTSIM_SEEDS=FIRST..END` chooses others.

mod engines;
mod targets;
