//! An option means what it says, or is refused.

use super::programs;
use crate::support::Scratch;

#[test]
fn an_option_that_could_change_nothing_is_refused() {
    let scratch = programs();
    for (field, cause) in [
        ("flags: [\"-O3\"]", "`flags`"),
        ("defines: [\"N=1\"]", "`defines`"),
        ("includes: [\".\"]", "`includes`"),
        ("compiler: \"clang\"", "`compiler`"),
        ("workload: \"fft\"", "both a `workload` and `sources`"),
    ] {
        scratch.file("s.ron", format!("(programs: [(sources: [\"squares.wat\"], {field})])"));
        scratch.beltsim("compare --study s.ron").exits(2).says(cause);
    }
    for command in [
        "run",
        "specialize",
        "verify",
        "explain",
        "trace",
        "compare",
        "sweep -o out",
        "bless b.ron",
    ] {
        for (args, cause) in [
            ("squares.wat --opaque square", "`square` is defined"),
            ("cat.wat --opaque fd_reed", "did you mean `fd_read`"),
            ("by-hand.conasm --profile-guided", "is conAsm"),
            ("by-hand.conasm --no-opt", "is conAsm"),
            ("squares.wat --measure squar", "did you mean `square`"),
            ("squares.wat --set allocator=reverse-scan", "no machine here has any"),
            ("squares.wat -m tin:belt=9 --set belt=10", "would change nothing"),
            ("squares.wat --env HOME", "NAME=VALUE"),
        ] {
            scratch.beltsim(&format!("{command} {args}")).exits(2).says(cause);
        }
    }
    scratch
        .beltsim("compare squares.wat -m tin:belt=9 --vary belt=8,10")
        .exits(2)
        .says("is varied");
    scratch.beltsim("machine --set unroll=off").exits(2).says("no options of the specializer");
    scratch.beltsim("specialize cat.wat --stdin cat.wat").exits(0).says("does not run here");
}

#[test]
fn only_the_programs_that_were_guided_are_said_to_be() {
    let scratch = programs();
    let sweep = "sweep squares.wat by-hand.conasm --profile-guided -o out";
    scratch.beltsim(sweep).exits(0).says("except in conAsm: by-hand");
    let rows = scratch.csv("out/results.csv");
    assert_eq!([&rows[0]["profile_guided"], &rows[1]["profile_guided"]], ["true", "false"]);
}

#[test]
fn a_part_that_was_removed_stays_so() {
    let scratch = programs();
    scratch
        .beltsim("compare squares.wat -m tin:l2=none --vary l2.latency=12")
        .exits(2)
        .says("has no `l2`");
    scratch.beltsim("sweep squares.wat -m tin -m tin:l2=off --vary l2.latency=12 -o out").exits(0);
    let variants = &scratch.json("out/results.json")["variants"];
    assert_eq!(variants[0]["target"]["machine"]["l2"]["latency"], 12);
    assert!(variants[1]["target"]["machine"]["l2"].is_null());
}

#[test]
fn a_machine_that_changes_its_kind_changes_its_name() {
    let scratch = programs();
    scratch.beltsim("run squares.wat -m vliw --set belt=24").says("squares on vliw:belt=24");
    for (args, name) in [
        ("--set belt=24", "vliw:belt=24"),
        ("--vary belt=24", "vliw:belt=*"),
        ("--set registers=24", "vliw"),
    ] {
        scratch.beltsim(&format!("compare squares.wat -m vliw {args} -o out.csv")).exits(0);
        assert_eq!(scratch.csv("out.csv")[0]["machine"], name);
    }
    scratch.beltsim("bless b.ron squares.wat -m vliw --set belt=24").exits(0);
    scratch.edit("b.ron", "on vliw:belt=24", "on vliw");
    scratch.beltsim("check b.ron").exits(0);
}

#[test]
fn a_decimal_comma_is_not_read_as_two_tolerances() {
    let scratch = programs();
    scratch.beltsim("bless b.ron squares.wat").exits(0);
    for tolerance in ["0,5%", "cycles=0,5%", "1,000"] {
        scratch.beltsim(&format!("check b.ron --tolerance {tolerance}")).exits(2).says("0.5");
    }
    scratch.beltsim("check b.ron --tolerance 1%,2%").exits(2).says("two tolerances");
    scratch.beltsim("check b.ron --tolerance spills=1 --metric cycles").exits(2).says("unchecked");
    scratch.beltsim("check b.ron --tolerance 5%,cycles=0.5%,spills=1k").exits(0);
}

#[test]
fn stating_the_default_status_changes_no_mean() {
    let scratch = Scratch::new();
    let compare = "compare -m tin --ideal --max-cycles 1000";
    let plain = scratch.beltsim(compare).stdout;
    assert_eq!(scratch.beltsim(&format!("{compare} --expect-status 0")).stdout, plain);
    assert!(plain.contains("leave out saturation"));
}

#[test]
fn numbers_are_read_alike_in_options_and_studies() {
    let scratch = programs();
    scratch.file("s.ron", "(programs: [(sources: [\"forever.wat\"])], max_cycles: 2e3)");
    scratch.beltsim("compare --study s.ron -m tin").exits(1).says("limit of 2000 ");
    scratch.beltsim("run forever.wat --max-cycles 2K").exits(124).says("limit of 2000 ");
    scratch.beltsim("run forever.wat --max-cycles 2,5").exits(2);
    scratch
        .beltsim("compare squares.wat -m tin --vary l1d.bytes=4KB,0x2000,16_384 -o out.csv")
        .exits(0);
    let sizes: Vec<_> = scratch.csv("out.csv").iter().map(|row| row["l1d.bytes"].clone()).collect();
    assert_eq!(sizes, ["4096", "8192", "16384"]);
}

/// `f` is called 100 times, and once more through a pointer.
const CALLER: &str = "int (*volatile p)(int) = f; volatile int sink;
    int main(void) { for (int i = 0; i < 100; i++) sink = f(sink); p(1); return 0; }";

fn entries(scratch: &Scratch, args: &str) -> u64 {
    let functions = scratch.stats(&format!("--ideal {args}"))["functions"].take();
    functions.as_array().unwrap().iter().map(|function| function["entries"].as_u64().unwrap()).sum()
}

#[test]
#[ignore = "needs clang for WASI"]
fn measure_counts_every_execution_or_refuses() {
    let scratch = Scratch::new();
    let f = "int f(int x) { return 3 * x + 1; }";
    scratch.file("plain.cpp", format!("{f}\n{CALLER}"));
    scratch.file("T.C", format!("namespace n {{ {f} }} using n::f;\n{CALLER}"));
    scratch.file("forced.c", format!("static inline __attribute__((always_inline)) {f}\n{CALLER}"));
    for file in ["plain.cpp", "T.C", "forced.c"] {
        assert_eq!(entries(&scratch, &format!("{file} --measure f")), 101, "{file}");
    }
    scratch.file("one.c", format!("static {f}\n{CALLER}"));
    scratch.file("two.c", format!("static {f}\nextern volatile int sink;\n__attribute__((constructor)) void g(void) {{ sink = f(sink); }}"));
    assert_eq!(entries(&scratch, "one.c two.c --measure f"), 102);
    assert_eq!(entries(&scratch, "one.c two.c --measure f --measure g"), 103);

    scratch.beltsim("specialize forced.c -o inlined.wasm").exits(0);
    scratch.beltsim("run inlined.wasm --measure f").exits(2).says("inlined it into");
}

#[test]
#[ignore = "needs clang for WASI"]
fn what_clang_is_given_and_says_reaches_the_other_side() {
    let scratch = Scratch::new();
    scratch.file("a b/seven.h", "#define SEVEN 7");
    scratch.file("p.c", "#include <seven.h>\nint main(void) { return SEVEN; }");
    scratch.shell(r#"beltsim run p.c --cflags '-I "a b"'"#).exits(7);
    scratch
        .shell(r#"beltsim specialize p.c -I "a b" -o p --emit wasm && beltsim run ./p"#)
        .exits(7);

    scratch.file("caller.c", "int f(void); int main(void) { return f(); }");
    scratch.file("callee.c", "int f(int x) { x == 1; return x; }");
    scratch
        .beltsim("run caller.c callee.c")
        .exits(134)
        .says("signature mismatch")
        .says("comparison result unused");

    scratch.file(
        "host.ll",
        "target triple = \"x86_64-pc-linux-gnu\"\ndefine i32 @main() { ret i32 0 }",
    );
    scratch.beltsim("run host.ll").exits(2).says("line 1: the IR is for the target x86_64");
}
