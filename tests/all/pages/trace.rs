//! `beltsim trace`.

use super::COUNTDOWN;
use crate::support::Scratch;
use serde_json::{Value, json};

pub fn records(scratch: &Scratch, args: &str) -> Vec<Value> {
    let trace = scratch.beltsim(&format!("trace --format jsonl {args}")).exits(0).stdout;
    trace.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_text_trace_shows_what_each_phase_reads_and_drops() {
    let scratch = Scratch::new();
    scratch.file("down.conasm", COUNTDOWN);
    scratch.beltsim("trace down.conasm --ideal --cycles 1..2").exits(0).prints(
        "\
cycle 1  _start  $1+0  depth 0
  op     sub(b0 %0, 1) %1  reads v1=3
  op     drops v2=2  belt v2 v1
cycle 2  _start  $1+1  depth 0
  exit   brtr(b0 %1, $1, b0 %1)  reads v2=2 v2=2  taken
  exit   drops v2=2  belt v2
",
    );
}

#[test]
fn a_json_trace_has_every_instruction_and_every_stall() {
    let scratch = Scratch::new();
    scratch.file("down.conasm", COUNTDOWN);
    let records = records(&scratch, "down.conasm");
    let stalls = records.iter().flat_map(|record| record["stalls"].as_object().unwrap().values());
    let stalls: u64 = stalls.map(|cycles| cycles.as_u64().unwrap()).sum();
    let issued: Vec<_> = records.iter().filter(|record| record["stage"] == "op").collect();
    assert_eq!(issued.len(), 8);
    assert_eq!(scratch.stats("down.conasm")["cycles"], 8 + stalls);
    assert_eq!(issued[5]["operands"][0], json!({"id": 4, "type": "w", "value": "0"}));
}

#[test]
fn a_trace_can_keep_to_one_function_under_either_of_its_names() {
    let scratch = Scratch::new();
    let program = r#"F("_start"); call0("_Z4leafv"); call0("_Z4leafv"); retn();
                     F("_Z4leafv"); retn();"#;
    scratch.file("calls.conasm", program);
    for name in ["_Z4leafv", "leaf()"] {
        let records = records(&scratch, &format!("calls.conasm --ideal --function {name}"));
        let issued = records.iter().filter(|record| record["stage"] == "op");
        let issued: Vec<_> =
            issued.map(|r| json!([r["cycle"], r["function"], r["depth"]])).collect();
        assert_eq!(issued, [json!([1, "leaf()", 1]), json!([3, "leaf()", 1])]);
    }
    scratch
        .beltsim("trace calls.conasm --function _star")
        .exits(2)
        .says("error: the program has no");
    scratch
        .beltsim("trace calls.conasm --ideal --cycles 50.. -o t")
        .exits(2)
        .says("no instruction");
    assert!(!scratch.path("t").exists());
}

#[test]
fn an_endless_program_is_traced_as_it_runs() {
    let scratch = Scratch::new();
    scratch.file("spin.conasm", r#"F("_start"); br($1); L($1); br($1);"#);
    scratch
        .shell("beltsim trace spin.conasm --ideal | head -n 1")
        .prints("cycle 0  _start  $0+0  depth 0\n");
    scratch.beltsim("trace spin.conasm --ideal --cycles 1e5").exits(0).says("cycle 100000  _start");
    scratch.beltsim("trace spin.conasm --max-cycles 500 -o spin.jsonl").exits(124);
    assert!(scratch.read("spin.jsonl").starts_with("{\"cycle\":0,"));
}
