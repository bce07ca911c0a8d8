//! Time as a program sees it, and the parts of a run that can be counted.

use crate::support::Scratch;
use serde_json::Value;

/// Reads the clock twice with `ROUNDS` passes of a loop between, and returns the difference.
/// From one reading to the next there are 6 operators a pass and 6 more.
const STOPWATCH: &str = r#"(module
  (import "wasi_snapshot_preview1" "clock_time_get" (func $now (param i32 i64 i32) (result i32)))
  (memory 1)
  (func (export "time") (param $n i32) (result i64)
    (drop (call $now (i32.const 1) (i64.const 0) (i32.const 0)))
    (local.set $n (local.get $n))
    (loop (local.set $n (i32.sub (local.get $n) (i32.const 1))) (br_if 0 (local.get $n)))
    (drop (call $now (i32.const 1) (i64.const 0) (i32.const 8)))
    (i64.sub (i64.load (i32.const 8)) (i64.load (i32.const 0)))))"#;

const CALIBRATING: &str = r#"#include <stdio.h>
    #include <time.h>
    volatile unsigned sink;
    int main(void) {
        unsigned long passes = 0;
        clock_t start = clock(), now;
        do for (int i = 0; i < 1000; i++, passes++) sink = sink * 3 + i;
        while ((now = clock()) - start < CLOCKS_PER_SEC / 100);
        printf("%lu %.9f\n", passes, (double)now / CLOCKS_PER_SEC);
    }"#;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn the_work_clock_counts_operators_on_every_machine() {
    let scratch = Scratch::new();
    scratch.file("w.wat", STOPWATCH);
    for args in ["-m tin", "-m gold --no-opt", "-m risc --ideal --engine step"] {
        scratch
            .beltsim(&format!("run w.wat --entry time --clock work {args} -- 1000"))
            .exits(0)
            .prints("6006\n");
    }
    scratch.beltsim("specialize w.wat -o w.genasm").exits(0);
    scratch.beltsim("specialize w.wat -o w.conasm").exits(0);
    for text in ["w.genasm", "w.conasm"] {
        let sweep = format!(
            "sweep {text} --entry time --vary memory.latency=10,900 -o out --overwrite -- 1000"
        );
        scratch.beltsim(&sweep).exits(0).says("needs --clock work");
    }
}

#[test]
#[ignore = "needs clang for WASI"]
fn a_program_that_calibrates_itself_sees_its_cycles_and_does_the_same_work_in_a_sweep() {
    let scratch = Scratch::new();
    scratch.file("c.c", CALIBRATING);
    for mhz in [500, 3000] {
        let printed = scratch
            .beltsim(&format!("run c.c --set clock.mhz={mhz} --stats s.json"))
            .exits(0)
            .stdout;
        let seconds: f64 = printed.split_whitespace().nth(1).unwrap().parse().unwrap();
        let expected = number(&scratch.json("s.json")["cycles"]) / f64::from(mhz) / 1e6;
        assert!((seconds / expected - 1.0).abs() < 0.01, "{seconds} against {expected}");
    }
    scratch
        .beltsim("bless b.ron c.c -m tin -m gold -m gold:disable=all --vary l1d.bytes=4K,8K")
        .exits(0);
    scratch
        .beltsim("sweep c.c -m tin -m gold --vary clock.mhz=500,900 --clock simulated -o out")
        .exits(0);
    assert_ne!(
        scratch.csv("out/results.csv")[0]["cycles"],
        scratch.csv("out/results.csv")[1]["cycles"]
    );
}

#[test]
#[ignore = "needs clang for WASI"]
fn sleeping_takes_time_and_no_cycles_and_the_cycle_counter_runs() {
    let scratch = Scratch::new();
    let source = "#include <stdio.h>\n#include <time.h>\n#include <unistd.h>
        int main(void) { unsigned long long c = __builtin_readcyclecounter(); sleep(3); usleep(1000000);
            c = __builtin_readcyclecounter() - c; printf(\"%d %d\", (int)time(0), c > 0 && c < 100000); }";
    scratch.file("s.c", source);
    for clock in ["simulated", "work"] {
        scratch.beltsim(&format!("run s.c --clock {clock}")).exits(0).prints("4 1");
    }
}

/// One endless loop, which stores once a pass. A pass has 11 operators.
const ENDLESS: &str = r#"(module (memory 1) (func (export "_start") (local $i i32)
    (loop (i32.store (i32.and (local.get $i) (i32.const 1020)) (local.get $i))
      (local.set $i (i32.add (local.get $i) (i32.const 4))) (br_if 0 (i32.const 1)))))"#;

#[test]
fn a_window_covers_the_same_work_on_every_preset() {
    let scratch = Scratch::new();
    let presets = "-m tin -m copper -m silver -m gold -m risc -m vliw";
    let stores = |args: &str| -> Vec<f64> {
        scratch.beltsim(&format!("compare {presets} -o w.csv {args}")).exits(0);
        let rows = scratch.csv("w.csv");
        assert!(rows.iter().all(|row| row["status"] == "ok"));
        rows.iter().map(|row| row["stores"].parse::<f64>().unwrap()).collect()
    };
    scratch.file("endless.wat", ENDLESS);
    scratch.file(
        "long.wat",
        ENDLESS.replace("(i32.const 1))", "(i32.ne (local.get $i) (i32.const 4000000)))"),
    );
    for (program, operators) in [("endless.wat", 11.0), ("long.wat", 13.0)] {
        for found in stores(&format!("{program} --skip 2e6 --count 5e6")) {
            assert!((found * operators / 5e6 - 1.0).abs() < 0.001, "{program}: {found}");
        }
    }
    scratch.beltsim("run long.wat --skip 1e9").exits(2).says("ends after 13,000,001 operators");
    scratch.beltsim("run long.wat --count 1e6 --clock simulated").exits(2).says("--clock work");
    let whole = scratch.stats("long.wat --ideal")["stores"].take();
    assert_eq!(scratch.stats("long.wat --ideal --count 1e9")["stores"], whole);
}

#[test]
fn intervals_add_up_to_the_totals() {
    let scratch = Scratch::new();
    for args in ["lz", "lz --ideal", "avl --measure run -m tin"] {
        let stats = scratch.stats(&format!("{args} --intervals 50000 --intervals-out i.csv"));
        let rows = scratch.csv("i.csv");
        let column =
            |name: &'static str| rows.iter().map(move |row| row[name].parse::<u64>().unwrap());
        for name in ["cycles", "operations", "spills", "bound", "stalls.load", "caches.l2_misses"] {
            assert_eq!(
                Some(column(name).sum()),
                stats.pointer(&format!("/{}", name.replace('.', "/"))).unwrap().as_u64(),
                "{name}"
            );
        }
        assert!(
            rows.len() > 10 && column("first_cycle").skip(1).all(|first| first % 50_000 < 2000),
            "{args}"
        );
    }
}

#[test]
#[ignore = "needs clang for WASI"]
fn only_marked_regions_count_and_a_native_build_ignores_them() {
    let scratch = Scratch::new();
    let source = r#"#include <beltsim.h>
        volatile int sink;
        #define STORE(n) for (int i = 0; i < (n) * argc; i++) sink = i
        int main(int argc, char **argv) {
            STORE(5000);
            for (int j = 0; j < 3; j++) { beltsim_begin("a"); STORE(1000); beltsim_end("a"); STORE(777); }
            beltsim_begin("b"); STORE(200); beltsim_end("b");
            return beltsim_cycles() == 1;
        }"#;
    scratch.file("r.c", source);
    for engine in ["step", "jit", "auto"] {
        for (chosen, stores) in
            [("", 3200.0), ("--measure a", 3000.0), ("--measure b --ideal", 200.0)]
        {
            let found = number(
                &scratch.stats(&format!("r.c --no-opt --engine {engine} {chosen}"))["stores"],
            );
            assert_eq!(found, stores, "{engine} {chosen}");
        }
    }
    scratch.beltsim("run r.c --measure c").exits(2).says("`c`, was never entered");
    scratch
        .beltsim("compare r.c -m tin")
        .exits(0)
        .says("Only the marked regions are counted in r.");
    scratch
        .shell("beltsim flags header > beltsim.h && clang -I. r.c -o native && ./native")
        .exits(0);
}

#[test]
fn a_schedule_can_be_trained_on_other_input() {
    let scratch = Scratch::new();
    // Which way its branch goes depends on the argument alone.
    let program = r#"(module (memory 1) (func (export "f") (param $way i32) (local $i i32)
        (loop (if (local.get $way)
            (then (i32.store (i32.const 0) (i32.div_u (i32.load (i32.const 0)) (i32.const 7))) (call 1))
            (else (call 1) (i32.store (i32.const 8) (i32.mul (i32.load (i32.const 4)) (local.get $i)))))
          (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 999))))) (func))"#;
    scratch.file("t.wat", program);
    let code =
        |args: &str| scratch.beltsim(&format!("specialize t.wat --entry f {args}")).exits(0).stdout;
    assert_eq!(code("--train-args 0 -- 1"), code("--profile-guided -- 0"));
    assert_ne!(code("--train-args 0 -- 1"), code("--profile-guided -- 1"));
    let study =
        r#"(programs: [(sources: ["t.wat"], entry: "f", args: ["1"], train: (args: ["0"]))])"#;
    scratch.file("s.ron", study);
    scratch.beltsim("compare --study s.ron").exits(2).says("no schedule is profile-guided");
    scratch.beltsim("compare --study s.ron --profile-guided -o t.csv").exits(0);
    assert_eq!(
        scratch.csv("t.csv")[0]["cycles"],
        scratch.stats("t.wat --entry f --train-args 0 -- 1")["cycles"].to_string()
    );
}
