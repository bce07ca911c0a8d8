//! `beltsim explain`, in the terminal and as a page.

use super::browser::{NARROW, WIDE, browse};
use super::{COUNTDOWN, HOSTILE};
use crate::support::Scratch;
use serde_json::{Value, json};

/// The data of the page that these arguments give.
fn explained(scratch: &Scratch, args: &str) -> Value {
    scratch.beltsim(&format!("explain -o page.html {args}")).exits(0);
    let page = scratch.read("page.html");
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn total(rows: &Value, field: &str) -> u64 {
    rows.as_array().unwrap().iter().map(|row| row[field].as_u64().unwrap()).sum()
}

#[test]
fn the_verdict_names_the_limit_and_the_change_that_helps() {
    // Its 19 flow operations fill tin's one flow slot.
    let ran = Scratch::new().beltsim("explain saturation -m tin -m silver --ideal").exits(0);
    ran.says("saturation on tin. Limited by flow slots: 100.0% of the cycles.")
        .says("The run takes 19 cycles")
        .says("one more flow slot helps")
        .says("fewer cycles than tin");
}

#[test]
fn each_what_if_is_what_a_run_with_that_change_takes() {
    let scratch = Scratch::new();
    let side = &explained(&scratch, "saturation -m copper -- 30")["sides"][0];
    let what_ifs = side["what_ifs"].as_array().unwrap();
    for what_if in what_ifs {
        let setting = what_if["setting"].as_str().unwrap();
        let stats = scratch.stats(&format!("saturation -m copper:{setting} -- 30"));
        assert_eq!(what_if["cycles"], stats["cycles"], "{setting}");
    }
    for key in ["reader", "exu", "flow", "pick", "writer", "belt=16", "l1i.bytes", "l2.bytes"] {
        assert!(what_ifs.iter().any(|w| w["setting"].as_str().unwrap().contains(key)), "{key}");
    }
}

#[test]
fn the_what_ifs_of_a_large_program_count_instructions_and_keep_the_stalls() {
    let scratch = Scratch::new();
    let call = "(call $f (i32.const 123456) (i32.const 654321))";
    let (idle, calls) = (call.repeat(25_000), call.repeat(90));
    let functions = format!(r#"(func (export "idle") {idle}) (func (export "_start") {calls})"#);
    scratch.file("large.wat", format!("(module (func $f (param i32 i32)) {functions})"));
    let data = explained(&scratch, "large.wat -m tin");
    assert!(data["notes"].to_string().contains("keeps this run's stalls"));
    let side = &data["sides"][0];
    let count = |counts: &Value, name: &str| counts[name].as_u64().unwrap();
    let stalls = count(&side["totals"], "cycles") - count(&side["totals"], "instructions");
    for (change, options, kept) in
        [("one more flow slot", "--ideal", stalls), ("twice the L1 code cache", "", 0)]
    {
        let what_ifs = side["what_ifs"].as_array().unwrap();
        let what_if = what_ifs.iter().find(|what_if| what_if["change"] == change).unwrap();
        let setting = what_if["setting"].as_str().unwrap();
        let stats = scratch.stats(&format!("large.wat -m tin:{setting} {options}"));
        assert_eq!(count(what_if, "cycles"), count(&stats, "cycles") + kept, "{change}");
    }
}

#[test]
fn every_breakdown_adds_up_to_the_counts_of_the_run() {
    let scratch = Scratch::new();
    let stats = scratch.stats("sort -m tin");
    let side = &explained(&scratch, "sort -m tin --no-what-ifs")["sides"][0];
    let hot = &side["hot"];
    assert_eq!(stats["cycles"], total(&side["parts"], "cycles"));
    assert_eq!(stats["cycles"], total(&hot["functions"], "cycles"));
    assert_eq!(stats["spills"], total(&hot["reasons"], "spills"));
    assert_eq!(stats["rescues"], total(&hot["reasons"], "rescues"));
    let pressure = hot["operands"]["pressure"].as_array().unwrap();
    assert_eq!(stats["instructions"], pressure.iter().flat_map(Value::as_u64).sum::<u64>());
    assert!(pressure.len() <= 9, "more is live than a belt of 8 holds");
}

#[test]
fn loops_and_the_lives_of_values_follow_from_the_code() {
    let scratch = Scratch::new();
    scratch.file("down.conasm", COUNTDOWN);
    let hot = &explained(&scratch, "down.conasm --ideal")["sides"][0]["hot"];
    let found = &hot["loops"][0];
    assert_eq!(json!([found["header"], found["cycles"], found["passes"]]), json!([1, 6, 3]));
    // The constant and two differences go to the label. The last difference is only tested.
    // Nothing is live at the return, and the branch names b0 twice.
    let expected = json!({"pressure": [1, 7], "distances": [10], "reads": [0, 1, 0, 0], "kept": 3});
    assert_eq!(hot["operands"], expected);

    let program = r#"F("_start");
        con(5) %0, con(6) %1, con(7) %2, add(b2 %0, b1 %1) %3;
        mul(b3 %0, b0 %3), scratchf(s[3]), spill(s[0], b0 %3) {long_lived};
        retn();"#;
    scratch.file("line.conasm", program);
    let hot = &explained(&scratch, "line.conasm --ideal")["sides"][0]["hot"];
    let expected =
        json!({"pressure": [1, 0, 2], "distances": [2, 1, 1, 1], "reads": [2, 1, 1, 0], "kept": 1});
    assert_eq!(hot["operands"], expected);
    let spill = &hot["functions"][0]["blocks"][0]["copies"][0];
    assert_eq!(spill["values"], json!(["%3 (add)"]));
    assert!(spill["reason"].as_str().unwrap().starts_with("long-lived"));
}

const DIVIDING: &str = "\
volatile unsigned seed = 77777, divisor = 3;
int main(void) {
    unsigned x = seed;
    for (int i = 0; i < 5000; i++)
        x = x / divisor + 1000003 * i;
    return x == 1;
}
";

#[test]
fn an_outer_loop_does_not_count_the_cycles_of_an_inner_one() {
    let scratch = Scratch::new();
    let program = r#"F("_start"); con(2), br($1, b0);
        L($1) %0; con(3), br($2, b1, b0);
        L($2) %0 %1; sub(b0, 1), brtr(b0, $2, b2, b0); sub(b2, 1), brtr(b0, $1, b0); retn();"#;
    scratch.file("nest.conasm", program);
    let page = explained(&scratch, "nest.conasm --ideal");
    let loops = page["sides"][0]["hot"]["loops"].as_array().unwrap().iter();
    let loops: Vec<_> = loops.map(|found| json!([found["header"], found["cycles"]])).collect();
    // Two outer passes of two instructions, each around three inner passes of one.
    assert_eq!(loops, [json!([2, 6]), json!([1, 4])]);
}

#[test]
#[ignore = "needs clang for WASI"]
fn hot_lines_come_from_dwarf_but_only_from_source_files_nearby() {
    let scratch = Scratch::new();
    scratch.file("divide.c", DIVIDING);
    let ran = scratch.beltsim("explain divide.c --ideal --no-what-ifs").exits(0);
    let hottest = ran.stdout.lines().skip_while(|line| !line.starts_with("line")).nth(1).unwrap();
    assert!(hottest.starts_with("divide.c:5") && hottest.ends_with("x / divisor + 1000003 * i;"));

    let elsewhere = Scratch::new();
    for file in [scratch.file("secret.txt", "secret"), elsewhere.file("secret.c", "secret")] {
        let claim = format!("#line 1 {file:?}\n        x =");
        scratch.file("liar.c", DIVIDING.replace("        x =", &claim));
        let ran = scratch.beltsim("explain liar.c --ideal --no-what-ifs").exits(0).says("secret.");
        assert!(!ran.stdout.lines().any(|line| line.ends_with("secret")), "{}", ran.stdout);
    }
}

#[test]
#[ignore = "needs chromium"]
fn names_are_demangled_and_stay_text_on_two_machines_in_a_narrow_window() {
    let scratch = Scratch::new();
    let hostile = format!("{HOSTILE}</script>");
    let names =
        ["_ZNSt6vectorIiE4pushEi", "_ZN4core3fmt5write17h0123456789abcdefE", &hostile, "\\1b[2J"];
    let calls: String = names.iter().map(|name| format!("call0(\"{name}\");\n")).collect();
    let bodies: String = names.iter().map(|name| format!("F(\"{name}\"); retn();\n")).collect();
    scratch.file("names.conasm", format!("F(\"_start\");\n{calls}retn();\n{bodies}"));
    let mut command = scratch.command("explain names.conasm --ideal");
    let ran = crate::support::Ran::from(command.env("CLICOLOR_FORCE", "1")).exits(0);
    assert!(!ran.stdout.contains("\x1b[2J"));

    explained(&scratch, "names.conasm -m tin -m gold --ideal");
    let script = r##"
        const names = texts("#hot tbody button").slice(0, 5);
        all("#hot tbody button")[3].click();
        return [names, texts("#verdicts .tile .label"), cells("#code")[0].at(-1), one("#code select").value];
    "##;
    let found = browse(&scratch, "page.html", NARROW, script);
    let shown = ["_start", "std::vector<int>::push(int)", "core::fmt::write", &hostile, " [2J"];
    assert_eq!(found, json!([shown, ["tin", "gold"], "retn()", hostile]));
}

#[test]
#[ignore = "needs chromium"]
fn the_page_of_a_large_program_stays_under_five_megabytes() {
    let scratch = Scratch::new();
    let name = |index| format!("f{index}{}", "_long".repeat(200));
    let body = "con(5), con(6), add(b0, b1), sub(b0, b1), xor(b0, b1), or(b0, b1);\n".repeat(150);
    let calls: String = (0..250).map(|index| format!("call0(\"{}\");\n", name(index))).collect();
    let bodies: String =
        (0..250).map(|index| format!("F(\"{}\");\n{body}retn();\n", name(index))).collect();
    scratch.file("large.conasm", format!("F(\"_start\");\n{calls}retn();\n{bodies}"));
    explained(&scratch, "large.conasm -m gold -m gold:belt=256 --ideal --engine step --cycles 0..");
    assert!(scratch.read("page.html").len() < 5_000_000);
    let found = browse(&scratch, "page.html", WIDE, r#"return all("*").length"#);
    assert!(found.as_u64().unwrap() < 30_000, "{found} elements");
}

#[test]
fn every_run_gets_the_input_that_is_piped_in() {
    let scratch = Scratch::new();
    let program = r#"(module
        (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (memory 1) (data (i32.const 0) "\10\00\00\00\01")
        (func (export "_start") (loop
            (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
            (br_if 0 (i32.load (i32.const 8))))))"#;
    scratch.file("read.wat", program);
    scratch.file("input", "twenty bytes of text");
    let cycles = scratch.stats("read.wat --ideal --stdin input")["cycles"].clone();
    assert_ne!(cycles, scratch.stats("read.wat --ideal")["cycles"]);
    let ran = scratch.shell("cat input | beltsim explain read.wat --ideal").exits(0);
    ran.says(&format!("The run takes {cycles} cycles")).says("load latency of 1");
}

#[test]
fn a_run_that_stops_is_explained_as_far_as_it_went() {
    let scratch = Scratch::new();
    scratch.file("trap.wat", r#"(module (func (export "_start") unreachable))"#);
    scratch.beltsim("explain trap.wat").exits(134).says("counts up to a stop: trap");
    scratch.file("spin.wat", r#"(module (func (export "_start") (loop br 0)))"#);
    scratch.beltsim("explain spin.wat --max-cycles 1000 -o spin.html").exits(124);
    assert!(scratch.read("spin.html").contains("cycle limit of 1000"));
    scratch
        .beltsim("explain spin.wat -m tin -m silver -m gold")
        .exits(2)
        .says("one machine or two");
}
