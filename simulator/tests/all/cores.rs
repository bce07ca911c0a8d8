//! One test for each rule of a dynamic core, with its cycles worked out from the rule. In the
//! comments, cycles count from 1.

use crate::support::{ideal, load, preset, run_with};
use beltsim_simulator::{Counts, Options, Sequential};

/// No second level, and a memory that answers in 100 cycles and transfers any line in one. All the
/// code lies in one line, so the first operation is dispatched in cycle 101.
const PLAIN: &str = "l2=none memory.bandwidth=4096 l1i.line=4096";

fn counts(body: &str, changes: &str, options: Options) -> Counts {
    let program = load(
        &format!(r#"memory 1; F("main"); {body}"#),
        &preset("ooo", &format!("{PLAIN} {changes}")),
    );
    let run = run_with(&program, options, &[]);
    assert!(run.outcome.is_ok());
    run.counts
}

fn perfect(body: &str, changes: &str) -> Counts {
    counts(body, changes, ideal())
}

fn real(body: &str, changes: &str) -> Counts {
    counts(body, changes, Options::default())
}

#[test]
fn a_dependent_chain_takes_the_sum_of_its_latencies() {
    let chain =
        |operation: &str| perfect(&format!("rd(1) r0; {} retn();", operation.repeat(100)), "");
    assert_eq!(chain("add(r0, 1) r0;").cycles, 1 + 100);
    // Something commits in one of each product's three cycles.
    let products = chain("mul(r0, r0) r0;");
    assert_eq!((products.cycles, products.instructions, products.stalls.operands), (301, 101, 200));
    // Renaming does a move, so only the width limits those. In order, each takes a cycle.
    let moves = format!("rd(1) r0; {} retn();", "move(r0) r1; move(r1) r0;".repeat(49));
    assert_eq!(perfect(&moves, "").cycles, 100 / 4);
    assert_eq!(perfect(&moves, "core.issue=in-order").cycles, 1 + 98);
}

#[test]
fn independent_work_fills_the_width_or_the_units() {
    let constants = "rd(1) r0;".repeat(599) + "retn();";
    for (changes, cycles) in [
        ("", 150),
        ("width=3", 200),
        ("width=8", 150),
        ("width=8 slots.exu=6", 100),
        ("slots.exu=1", 599),
    ] {
        assert_eq!(perfect(&constants, changes).cycles, cycles, "{changes}");
    }
    // Two products issue in each of cycles 2 to 51, and the last take three.
    assert_eq!(
        perfect(&format!("rd(1) r0; {} retn();", "mul(r0, r0) r1;".repeat(100)), "").cycles,
        53
    );
}

#[test]
fn a_wait_for_a_unit_is_told_from_a_wait_for_operands() {
    // The sum, which is older, has the one unit in cycle 2. The product takes cycles 3 to 5.
    let stalls = perfect("rd(1) r0; add(r0, 1) r1; mul(r0, r0) r2; retn();", "slots.exu=1").stalls;
    assert_eq!((stalls.units, stalls.operands), (1, 1));
}

#[test]
fn a_full_window_waits_behind_a_miss() {
    let apart = |between| {
        real(
            &format!("load([0]) r0; {} load([64]) r1; retn();", "rd(1) r2;".repeat(between)),
            "window=16",
        )
    };
    // The first load takes cycles 101 to 200. The second, as the 16th operation, is dispatched in
    // 104 and commits in 203, with the last of four full cycles. The return follows.
    assert_eq!(apart(14).cycles, 204);
    // As the 17th it has a place in 201, and takes until 300.
    assert_eq!(apart(15).cycles, 300);
    assert_eq!(apart(15).stalls.fetch, 100);
}

#[test]
fn independent_misses_overlap_up_to_their_limit() {
    let independent = "load([0]) r0; load([64]) r1; load([128]) r2; load([192]) r3; retn();";
    // The memory starts on them in cycles 101 to 104.
    assert_eq!(real(independent, "").cycles, 203);
    // The last two start when the first two have arrived, in 201 and 202. A queue of two is as bad.
    assert_eq!(real(independent, "core.misses=2").cycles, 301);
    assert_eq!(real(independent, "core.load_queue=2").cycles, 301);
    // A line takes eight cycles to transfer.
    assert_eq!(real(independent, "memory.bandwidth=8 l1i.line=64").cycles, 200 + 3 * 8);
    let chased =
        "load([0]) r0; load([r0 + 64]) r0; load([r0 + 128]) r0; load([r0 + 192]) r0; retn();";
    assert_eq!(real(chased, "").cycles, 500);
}

#[test]
fn a_load_waits_for_the_stores_that_it_reads_and_no_others() {
    let program =
        |load: &str| format!("rd(1) r0; mul(r0, r0) r1; store([6], r1); {load} r2; retn();");
    // The product takes cycles 2 to 4, and the store 5. A load of its bytes takes 6 to 8.
    for (load, cycles) in [
        ("load([6])", 8),
        ("load8u([9])", 8),
        ("load([4])", 8),
        ("load([10])", 5),
        ("load([2])", 5),
    ] {
        assert_eq!(perfect(&program(load), "").cycles, cycles, "{load}");
    }
    // What the queue has whole needs no cache. Else the load asks for the line, in cycle 101.
    assert_eq!(real(&program("load([6])"), "").cycles, 108);
    assert_eq!(real(&program("load([10])"), "").cycles, 200);
}

#[test]
fn a_store_that_misses_stalls_only_a_full_queue() {
    let stores = "rd(1) r0; store([0], r0); store([64], r0); retn();";
    assert_eq!(real(stores, "").cycles, 102);
    // The first asks for its line in 102, and leaves the queue in 201.
    let counts = real(stores, "core.store_queue=1");
    assert_eq!((counts.cycles, counts.stalls.store), (202, 99));
}

#[test]
fn a_misprediction_costs_its_penalty_from_when_the_branch_resolves() {
    // The predictor first guesses a block's last exit. The quotient takes cycles 102 to 117.
    let branch_on = |register: &str| {
        let counts = real(
            &format!(
                "rd(1) r0; divu(r0, r0) r1; brtr({register}, $yes); br($no); L($no); retn(); L($yes); retn();"
            ),
            "",
        );
        (counts.cycles, counts.predictor.mispredictions, counts.stalls.mispredict)
    };
    // The branch issues in 102 and the return in 114, all behind the quotient.
    assert_eq!(branch_on("r0"), (117, 1, 0));
    // It issues in 118, and eleven cycles pass before the return.
    assert_eq!(branch_on("r1"), (130, 1, 11));
}

#[test]
fn a_core_that_issues_in_order_stalls_on_use_and_not_on_the_miss() {
    let chain = "add(r1, 1) r1;".repeat(20);
    let cycles = |body: String| {
        real(&format!("rd(1) r1; load([0]) r0; {body} retn();"), "core.issue=in-order").cycles
    };
    // The load commits in 200, with three sums. The other 17, the use and the return take 5 cycles.
    assert_eq!(cycles(format!("{chain} add(r0, 1) r0;")), 205);
    // The use issues in 201, and the first sum with it.
    assert_eq!(cycles(format!("add(r0, 1) r0; {chain}")), 220);
}

#[test]
fn a_taken_branch_ends_a_cycle_of_dispatch_and_a_compare_goes_with_its_branch() {
    let calls = r#"call0("leaf");"#.repeat(10) + r#"retn(); F("leaf"); retn();"#;
    assert_eq!(perfect(&calls, "").cycles, 21);
    // Each pass has three operations and takes two places. The jumps that fall through are none.
    let count = "rd(0) r0; br($loop); L($loop) r0; add(r0, 1) r0; ne(r0, 100) r1; brtr(r1, $loop); br($end); L($end); retn();";
    let counts = perfect(count, "width=1");
    assert_eq!((counts.cycles, counts.operations), (1 + 2 * 100 + 1, 1 + 3 * 100 + 1));
}

#[test]
fn only_work_takes_time_on_the_oracle() {
    let body = r#"rd(1) r0; mul(r0, r0) r0; call1("square", r0) r0; add(r0, 1) r0; retn();
        F("square") r0 -> w; save(r19); move(r0) r19; mul(r19, r19) r0; restore(r19); retn(r0);"#;
    let options = Options { sequential: Sequential::Oracle, ..Options::default() };
    assert_eq!(counts(body, "", options).cycles, 3 + 3 + 1);
}
