//! One test for each rule of the timing model, with its cycles worked out from the rule.

use crate::support::{Run, ideal, load, run, run_with, silver};
use beltsim_machine::conasm::size;

/// No second level, and a memory that answers in 20 cycles and transfers any line in one. All the
/// code lies in one line, so each run starts with one fetch of 20 cycles and has no other.
const PLAIN: &str = "l2=none memory.latency=20 memory.bandwidth=4096 l1i.line=4096";
const FETCH: u64 = 20;

/// Runs these instructions as the body of `main`.
fn body(instructions: &str, changes: &str) -> Run {
    run(&format!(r#"memory 1; F("main"); {instructions}"#), &format!("{PLAIN} {changes}"), &[])
}

/// Loads the addresses one after the other, at three instructions each, and returns in a last one.
fn loads(addresses: &[u32]) -> String {
    addresses.iter().map(|address| format!("load([{address}]); nop; nop;")).collect::<String>()
        + "retn();"
}

#[test]
fn code_that_no_cache_holds_stalls_for_the_latency_of_the_memory() {
    let run = body("retn();", "");
    assert_eq!((run.counts.cycles, run.counts.stalls.fetch), (1 + FETCH, FETCH));
}

#[test]
fn an_ideal_run_never_stalls() {
    let program = load(&format!(r#"memory 1; F("main"); {}"#, loads(&[0, 64])), &silver(""));
    assert_eq!(run_with(&program, ideal(), &[]).counts.cycles, 7);
}

#[test]
fn a_miss_stalls_for_what_its_delay_does_not_cover_and_a_hit_not_at_all() {
    // The first load takes 20 cycles and has 3. The second finds the line.
    let run = body(&loads(&[0, 60]), "");
    assert_eq!((run.counts.cycles, run.counts.caches.data_misses), (7 + FETCH + 17, 1));
    // The stall belongs to the instruction in which the load retires.
    let block = run.profile.functions[0].blocks.values().next().unwrap();
    assert_eq!(block.instructions[2].stalls.load, 17);
}

#[test]
fn a_longer_delay_hides_more_of_a_miss() {
    // It takes 20 cycles and has 8.
    let run = body("load([0], delay 8); nop; nop; nop; nop; nop; nop; retn();", "");
    assert_eq!(run.counts.cycles, 8 + FETCH + 12);
}

#[test]
fn misses_overlap() {
    // The second load issues a cycle later and retires a cycle later, so it adds no stall.
    let run = body("load([0]); load([64]); nop; retn();", "");
    assert_eq!((run.counts.cycles, run.counts.caches.data_misses), (4 + FETCH + 17, 2));
}

#[test]
fn two_loads_of_one_missing_line_wait_for_the_same_fill() {
    // The first is discarded. The second issues a cycle into the fill, so 19 are left, and it has 3.
    let run = body("load?([0], delay 9); load([4]); nop; retn();", "");
    assert_eq!((run.counts.cycles, run.counts.caches.data_misses), (4 + FETCH + 16, 1));
}

#[test]
fn a_miss_goes_on_during_a_call() {
    // It takes 20 cycles, and has its own 3 and the callee's 5.
    let run =
        body(r#"load([0]), call0("g"); nop; retn(); F("g"); nop; nop; nop; nop; retn();"#, "");
    assert_eq!(run.counts.cycles, 8 + FETCH + 12);
}

#[test]
fn a_miss_goes_on_across_a_label() {
    let run = body("load([0]), br($1, i0); L($1) due(1, load); nop; retn();", "");
    assert_eq!(run.counts.cycles, 3 + FETCH + 17);
}

#[test]
fn a_discarded_load_stalls_nothing() {
    assert_eq!(body("load?([0]); retn();", "").counts.cycles, 2 + FETCH);
}

#[test]
fn a_speculative_load_that_fails_makes_no_access() {
    let run = body("load?([70000]); nop; retn();", "");
    assert_eq!((run.counts.cycles, run.counts.caches.data_misses), (3 + FETCH, 0));
}

#[test]
fn a_first_level_slower_than_the_delay_stalls_on_hits() {
    // The miss lacks 17 cycles, and the hit 5 - 3.
    assert_eq!(body(&loads(&[0, 0]), "l1d.latency=5").counts.cycles, 7 + FETCH + 17 + 2);
}

#[test]
fn the_line_used_longest_ago_is_evicted() {
    // One set of two ways. 128 evicts 64, since 0 was used after it. So only the last 64 misses again.
    let run = body(&loads(&[0, 64, 0, 128, 0, 64]), "l1d.bytes=128 l1d.ways=2");
    assert_eq!(run.counts.cycles, 19 + FETCH + 4 * 17);
}

#[test]
fn the_second_level_serves_what_the_first_has_evicted() {
    // The first level has one line. Two loads go to memory, and the third takes 8 cycles and has 3.
    // The second level's lines hold the code too, and each of the two halves takes 1 cycle to transfer.
    let machine = PLAIN.replace("l2=none", "l1d.bytes=64 l1d.ways=1 l2.latency=8 l2.line=2048");
    let run = run(&format!(r#"memory 1; F("main"); {}"#, loads(&[0, 2048, 0])), &machine, &[]);
    assert_eq!(run.counts.cycles, 10 + (FETCH + 1) + 2 * 17 + 5);
    assert_eq!((run.counts.caches.l2_accesses, run.counts.caches.l2_misses), (2 + 3, 2 + 2));
}

/// A line of data takes 8 cycles to transfer. The code's line does too, and is done by cycle 21.
const NARROW: &str = "memory.bandwidth=8 l1i.line=64";

#[test]
fn misses_queue_for_the_bandwidth() {
    // The second transfer starts 8 cycles after the first.
    assert_eq!(
        body("load([0]), load([64]); nop; retn();", NARROW).counts.cycles,
        3 + FETCH + 17 + 8
    );
}

#[test]
fn a_store_that_misses_does_not_wait_but_brings_its_line() {
    // The fill starts with the store, so a load in the next instruction has 19 cycles left, and 3.
    let run = body("rd(0), store([0], b0); load([8]); nop; retn();", "");
    assert_eq!((run.counts.cycles, run.counts.caches.data_misses), (4 + FETCH + 16, 1));
}

#[test]
fn a_dirty_line_is_written_back_and_takes_bandwidth() {
    // In cycles from the store: its line is transferred in 0 to 7, the first load's in 8 to 15, the
    // dirty line in 16 to 23, and the second load's from 24. That arrives in 43, and is due in 3.
    let changes = format!("{NARROW} l1d.bytes=64 l1d.ways=1");
    let run = body("rd(0), store([0], b0); load([64]), load([128]); nop; retn();", &changes);
    assert_eq!((run.counts.cycles, run.counts.caches.writebacks), (4 + FETCH + 40, 1));
}

#[test]
fn stores_stall_when_the_queue_is_full() {
    // The queue holds 8 cycles of transfers. The second store finds 7 + 8 in it, and waits 7. So
    // does the third.
    let run = body(
        "rd(0), store([0], b0); store([64], b0); store([128], b0), retn();",
        &format!("{NARROW} memory.queue=1"),
    );
    assert_eq!((run.counts.cycles, run.counts.stalls.store), (3 + FETCH + 14, 14));
}

#[test]
fn frame_memory_goes_through_the_data_cache() {
    // As for a store and a load. The scratchpad does not.
    let run = body("framef(f[3]), rd(0), spill(f[0], b0); fill(f[0]); nop; retn();", "");
    assert_eq!((run.counts.cycles, run.counts.frame_fills), (4 + FETCH + 16, 1));
    let run = body("scratchf(s[3]), rd(0), spill(s[0], b0); nop; nop; fill(s[0]), retn();", "");
    assert_eq!((run.counts.cycles, run.counts.frame_fills, run.counts.fills), (4 + FETCH, 0, 1));
}

/// Runs its middle block `b0` times. That block's last exit is the branch back.
const LOOP: &str =
    r#"F("main") %0; br($1); L($1) %0; sub(b0, 1), brfl(b0, $2); br($1, b0); L($2); retn();"#;

#[test]
fn an_untrained_block_predicts_its_last_exit_and_a_single_exit_is_never_wrong() {
    // 1 + 9 * 2 + 1 + 1 instructions. Only the exit from the loop is a surprise.
    let run = run(LOOP, PLAIN, &[10]);
    assert_eq!(run.counts.cycles, 21 + FETCH + 5);
    assert_eq!((run.counts.predictor.predictions, run.counts.predictor.mispredictions), (10, 1));
}

/// Takes a first exit and a last exit in turn, 100 times in all, and then a third.
const ALTERNATING: &str = r#"F("main"); con(101), br($1); L($1) %0;
    sub(b0, 1), and(b0, 1), brfl(b1, $2), brtr(b0, $1, b1), br($1, b1); L($2); retn();"#;

#[test]
fn history_lets_the_predictor_learn_a_pattern() {
    // With a history of one exit there are three entries: for the start and after each exit. Two of
    // them must learn the first exit, and the third exit is a surprise. 103 instructions.
    assert_eq!(
        run(ALTERNATING, &format!("{PLAIN} predictor.history=1"), &[]).counts.cycles,
        103 + FETCH + 3 * 5
    );
    // Without history, the one entry is replaced each time before it is right, so all 101 are wrong.
    assert_eq!(
        run(ALTERNATING, &format!("{PLAIN} predictor.history=0"), &[]).counts.cycles,
        103 + FETCH + 101 * 5
    );
}

#[test]
fn an_indirect_call_predicts_its_target() {
    // Untrained, then right, then wrong for another target. 3 * (1 + 1 + 1) + 1 instructions.
    let text = r#"table ["a", "b"]; F("main"); rd(0), call0("via", b0); call0("via", b0); rd(1), call0("via", b0); retn();
        F("via") %0; call0((), b0), retn(); F("a"); retn(); F("b"); retn();"#;
    assert_eq!(
        run(text, &format!("{PLAIN} predictor.history=0"), &[]).counts.cycles,
        10 + FETCH + 2 * 5
    );
}

/// `main` and six callees, each of which runs one instruction.
fn nested(changes: &str) -> Run {
    let calls: String =
        (1..=6).map(|next| format!(r#"call0("f{next}"), retn(); F("f{next}");"#)).collect();
    body(&(calls + "retn();"), changes)
}

#[test]
fn returns_beyond_the_return_stack_are_mispredicted() {
    assert_eq!(nested("predictor.return_stack=6").counts.cycles, 7 + FETCH);
    assert_eq!(nested("predictor.return_stack=4").counts.cycles, 7 + FETCH + 2 * 5);
}

#[test]
fn the_spiller_stalls_only_past_both_its_capacity_and_its_bandwidth() {
    // A frame is a belt of 16 * 8 bytes, and takes 4 cycles to transfer. Six fit in 768 bytes.
    assert_eq!(nested("spiller.bytes=768 spiller.bandwidth=32").counts.cycles, 7 + FETCH);
    // With room for four, the fifth call starts a transfer, and the sixth waits 3 for it. The last
    // two returns each bring a frame back: one waits 3 for the sixth call's transfer, the other 4.
    let run = nested("spiller.bytes=512 spiller.bandwidth=32");
    assert_eq!((run.counts.cycles, run.counts.stalls.spiller), (7 + FETCH + 10, 10));
}

#[test]
fn code_is_as_large_as_its_fields() {
    // Silver's header is 3 + 3 + 2 + 2 + 2 bits. An add is 8 and two positions. A return is 6, a
    // length and a position. With registers, the add also names its result.
    let bytes =
        |text, changes| size::module_bytes(load(text, &silver(changes)).module(), &silver(changes));
    let belt = r#"F("main") %0; add(b0, b0), retn(b0);"#;
    assert_eq!(bytes(belt, "belt=16"), u64::div_ceil(12 + (8 + 2 * 4) + (6 + 2 * 4), 8));
    assert_eq!(bytes(belt, "belt=256"), u64::div_ceil(12 + (8 + 2 * 8) + (6 + 2 * 8), 8));
    let registers = r#"F("main") r0; add(r0, r0) r1, retn(r1);"#;
    assert_eq!(bytes(registers, "registers=256"), u64::div_ceil(12 + (8 + 3 * 8) + (6 + 2 * 8), 8));
    // A constant is 6, 2 for its length, and 1, 2 or 4 bytes.
    assert_eq!(bytes(r#"F("main"); con(100), retn();"#, ""), u64::div_ceil(12 + 16 + 10, 8));
    assert_eq!(bytes(r#"F("main"); con(100000), retn();"#, ""), u64::div_ceil(12 + 40 + 10, 8));
}

#[test]
fn a_loop_larger_than_the_code_cache_misses_on_every_line() {
    // An empty instruction is 2 bytes. With 27 of them, the entry's 5 bytes and the loop's last 12
    // and the return's 3, the code is 74 bytes, or five lines, and the loop touches all five.
    let text = format!(
        r#"F("main") %0; br($1); L($1) %0; {} sub(b0, 1), brtr(b0, $1, b0); retn();"#,
        "nop;".repeat(27)
    );
    let fetch = |bytes| {
        run(&text, &format!("{PLAIN} l1i.line=16 l1i.ways={} l1i.bytes={bytes}", bytes / 16), &[10])
            .counts
            .stalls
            .fetch
    };
    assert_eq!(fetch(80), 5 * FETCH);
    assert_eq!(fetch(64), 10 * 5 * FETCH);
}

#[test]
fn a_return_and_the_rest_of_its_call_are_equally_old_even_after_a_wrong_prediction() {
    // In the one set, 0 has the first way and 64 the second. They are equally old, so 0 goes.
    let run = body(
        r#"rd(1), store([0], b0); call0("f"), store([0], b0); store([128], b0); store([64], b0); retn();
        F("f"); rd(1), store([64], b0), retntr(b0), retn();"#,
        "l1d.bytes=128 l1d.ways=2 l1d.line=64",
    );
    assert_eq!((run.counts.predictor.mispredictions, run.counts.caches.data_misses), (1, 3));
}
