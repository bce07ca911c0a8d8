//! What instructions do, and what they count.

use crate::support::{ideal, load, run, run_with, silver};
use beltsim_machine::ops::Trap;
use beltsim_simulator::{Options, SlotCounts};

#[test]
fn an_operation_faults_when_it_retires() {
    let run = run(r#"F("main"); rd(0), divu(b0, b0); nop; nop; retn();"#, "latency.divide=3", &[]);
    assert_eq!(
        (run.trap(), run.stopped_at(), run.counts.instructions),
        (Trap::DivideByZero, (0, 2), 3)
    );
}

#[test]
fn a_load_sees_memory_as_of_its_retirement() {
    // The first store comes before it retires, and the second after.
    let text = r#"memory 1; F("main"); con(7), load?([0]); store([0], b0); rd(1), store([0], b1); retn(b0);"#;
    assert_eq!(run(text, "", &[]).results(), [7]);
    let text = r#"memory 1; grow "grow" (w) -> w; F("main"); rd(1), load([65536]), call1("grow", b0); nop; retn(b1, b0);"#;
    assert_eq!(run(text, "", &[]).results(), [1, 0]);
}

#[test]
fn the_size_of_the_memory_is_that_of_the_moment_at_which_it_is_read() {
    let text = r#"memory 1; grow "grow" (w) -> w; F("main"); rd(pages), call1("grow", b0); rd(pages), retn(b2, b0);"#;
    assert_eq!(run(text, "", &[]).results(), [1, 2]);
}

#[test]
fn accesses_at_the_end_of_the_memory_are_checked_to_the_byte() {
    // Ways to compute an address whose range the `jit` can see, and what each gives for -1.
    let addresses = [
        ("and(b0, 255);", 255),
        ("shru(b0, 24); shl(b0, 3);", 255 << 3),
        ("and(b0, 15); add(b0, 100);", 115),
        ("and(b0, 15); add(b0, -1);", 14),
        ("and(b0, 15); load8u([b0 + 65520]); nop; nop; add(b1, 0);", 15),
    ];
    for (address, greatest) in addresses {
        for access in [
            "load([b0 + OFFSET]); nop;",
            "store([b0 + OFFSET], b0);",
            "store8([b0 + OFFSET], b0); store([b0 + OFFSET], b0);",
        ] {
            let fits = |offset: u32| {
                let access = access.replace("OFFSET", &offset.to_string());
                let text = format!(r#"memory 1; F("main") %0; {address} {access} retn();"#);
                run(&text, "", &[u64::MAX]).outcome.is_ok()
            };
            assert_eq!(
                [65532 - greatest, 65533 - greatest].map(fits),
                [true, false],
                "{address} {access}"
            );
        }
    }
}

#[test]
fn a_branch_reads_the_belt_before_the_rescue_and_keeps_it_after() {
    let text = r#"F("main") %0 %1; rescue(b0, b1), brtr(b0, $1); retn(b0); L($1) %0 %1; retn(b1);"#;
    assert_eq!(run(text, "", &[0, 9]).results(), [9]);
    assert_eq!(run(text, "", &[4, 0]).results(), [4]);
}

#[test]
fn moves_of_one_phase_and_of_a_branch_are_parallel() {
    let text = r#"F("main") r0, r1; move(r0) r1, move(r1) r0; sub(r0, r1) r2, br($1, r2, r0) r0 r2; L($1) r0, r2; retn(r0, r2);"#;
    let run = run(text, "registers=4", &[3, 10]);
    assert_eq!((run.results(), run.counts.moves, run.counts.branch_values), (&[7, 10][..], 2, 2));
}

#[test]
fn values_past_those_that_ride_the_belt_pass_through_frame_memory() {
    let text = r#"F("main"); con(9), spill(out[0], b0); rd(1), call3("g", b0, b0, b0); fill(out[0]); nop; retn(b0);
        F("g", (w, w, w, w) -> (w, w, w, w)) %0 %1 %2; fill(in[0]); nop; nop; add(b0, b1), spill(in[0], b0), retn(b1, b1, b1);"#;
    let run = run(text, "belt=4", &[]);
    assert_eq!((run.results(), run.counts.frame_spills, run.counts.frame_fills), (&[10][..], 2, 2));
}

#[test]
fn every_operation_of_an_issued_instruction_counts() {
    let text = r#"opaque "f" () -> w; F("main") %0; rd(1), add(b0, b1), call1("f"), rescue(b0, b1), retntr(b2); con(5), retn();"#;
    let counts = run(text, "", &[0]).counts;
    assert_eq!(
        (counts.instructions, counts.operations, counts.rescues, counts.rescued_values),
        (1, 5, 1, 2)
    );
    assert_eq!((counts.calls, counts.opaque_calls, counts.host_calls), (1, 1, 0));
    assert_eq!(counts.slots, SlotCounts { reader: 1, exu: 1, flow: 3, pick: 0, writer: 0 });
}

#[test]
fn an_opaque_result_depends_on_the_name_the_arguments_and_the_calls_before() {
    let text = r#"F("main") %0; call1("NAME", b0), call1("NAME", b1), retn(b1, b0);"#;
    let runs = [("f", 1), ("f", 2), ("g", 1)]
        .map(|(name, argument)| run(&text.replace("NAME", name), "", &[argument]));
    let distinct: std::collections::BTreeSet<_> =
        runs.iter().flat_map(|run| run.results()).collect();
    assert_eq!(distinct.len(), 6);
}

#[test]
fn only_the_measured_function_and_its_callees_count() {
    // `leaf` runs once outside `kernel`, and once inside each of two calls of it.
    let text = r#"F("main"); call0("leaf"); call0("kernel"), call0("kernel"), retn();
        F("kernel"); nop; call0("leaf"), retn(); F("leaf"); retn(); F("unused"); retn();"#;
    let program = load(text, &silver(""));
    let measuring = |name| {
        run_with(
            &program,
            Options {
                measure: Vec::from_iter(program.module().interface.find(name)),
                ..Options::default()
            },
            &[],
        )
    };
    let run = measuring("kernel");
    let entries: Vec<_> = run.profile.functions.iter().map(|function| function.entries()).collect();
    // The warm-up has fetched the one line of code.
    assert_eq!((run.counts.cycles, entries), (6, vec![2, 2]));
    assert_eq!(measuring("unused").profile.functions, []);
}

#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_the_published_listings_give_their_counts() {
    let shared = std::env::var_os("BELTSIM_SHARED").expect("BELTSIM_SHARED is set");
    let counts = |file, changes| {
        let text =
            std::fs::read_to_string(std::path::Path::new(&shared).join("published").join(file))
                .unwrap();
        let counts =
            run_with(&load(&text.replace("_start", "main"), &silver(changes)), ideal(), &[0, 0])
                .counts;
        [counts.cycles, counts.operations, counts.spills, counts.fills, counts.rescues]
    };
    assert_eq!(counts("saturation-silver.conasm", ""), [12, 27, 0, 0, 0]);
    assert_eq!(counts("saturation-short-belt.conasm", "belt=13"), [21, 33, 2, 2, 2]);
}
