//! Programs that find a machine's parameters from cycle counts alone, as one would on real hardware.

use crate::support::{load, run_with, silver};
use beltsim_simulator::Options;

/// The cycles that `more` further rounds take, after `rounds` have warmed everything up.
fn further_cycles(text: &str, changes: &str, first: u64, rounds: u64, more: u64) -> u64 {
    let program = load(text, &silver(changes));
    let cycles = |rounds| run_with(&program, Options::default(), &[first, rounds]).counts.cycles;
    cycles(rounds + more) - cycles(rounds)
}

/// Links the first `%0` bytes into a ring with a pointer in every 64, and follows `%1` pointers.
/// A round is three instructions, which is the least that a load takes.
const CHASE: &str = r#"memory 4; F("main") %0 %1;
    rd(0), br($1, b1, b0, b2);
L($1) %0 %1 %2;
    sub(b0, 64) %3, store([b0 %3], b2 %1), brtr(b0 %3, $1, b3 %0, b0 %3, b0 %3), br($2, b3 %0, b0 %3);
L($2) %0 %1;
    load([b0 %1]) %2, sub(b1 %0, 1) %3;
    nop;
    brfl(b1 %3, $3), br($2, b1 %3, b0 %2);
L($3);
    retn();"#;

#[test]
fn pointer_chasing_finds_the_size_and_latency_of_each_cache() {
    for (l1, l1_latency, l2, l2_latency, memory_latency) in
        [(4096, 3, 32768, 11, 70), (8192, 4, 65536, 17, 123)]
    {
        let changes = format!(
            "l1d.bytes={l1} l1d.latency={l1_latency} l2.bytes={l2} l2.latency={l2_latency} memory.latency={memory_latency}"
        );
        // Each plateau of the time per load, with the largest ring that is on it.
        let mut plateaus: Vec<(u64, u64)> = Vec::new();
        for bytes in (10..18).map(|power| 1 << power) {
            let latency = further_cycles(CHASE, &changes, bytes, 8192, 2048) / 2048;
            plateaus.pop_if(|plateau| plateau.1 == latency);
            plateaus.push((bytes, latency));
        }
        assert_eq!(plateaus, [(l1, l1_latency), (l2, l2_latency), (1 << 17, memory_latency)]);
    }
}

/// Branches `%1` times on the bits of a random number that `%0` selects. Both ways cost the same.
const BRANCH: &str = r#"opaque "random" () -> w; F("main") %0 %1;
    br($1);
L($1) %0 %1;
    sub(b0 %1, 1) %2, call1("random") %3;
    and(b0 %3, b3 %0) %4, brfl(b2 %2, $2), brtr(b0 %4, $1, b4 %0, b2 %2), br($1, b4 %0, b2 %2);
L($2);
    retn();"#;

#[test]
fn a_random_branch_finds_the_penalty() {
    for penalty in [0, 5, 13] {
        let cycles = |mask| {
            further_cycles(BRANCH, &format!("predictor.penalty={penalty}"), mask, 1000, 40_000)
        };
        // No predictor does better or worse than half of a fair coin's tosses.
        let found = (cycles(1) - cycles(0)) as f64 / 20_000.;
        assert_eq!(found.round(), f64::from(penalty), "found {found}");
    }
}
