//! `run --callgrind`.

use crate::support::Scratch;
use serde_json::Value;

/// In the order of the profile's events.
fn costs(stats: &Value) -> Vec<u64> {
    let own = ["cycles", "instructions", "operations", "spills", "fills", "rescues", "moves"];
    let stalls = stats["stalls"].as_object().unwrap().values();
    own.iter().map(|&name| &stats[name]).chain(stalls).map(|n| n.as_u64().unwrap()).collect()
}

#[test]
fn the_lines_of_each_function_add_up_to_its_counts() {
    let scratch = Scratch::new();
    // A cache this small makes stalls of every kind likely.
    let stats =
        scratch.stats("json -m tin --set l1d.bytes=1024 --set spiller.bytes=64 --callgrind out");
    let profile = scratch.read("out");
    let parts: Vec<_> = profile.split("\nfn=").skip(1).collect();
    let functions = stats["functions"].as_array().unwrap();
    assert_eq!(parts.len(), functions.len());
    for (part, function) in parts.into_iter().zip(functions) {
        let mut sums = vec![0; costs(function).len()];
        for line in part.lines().filter(|line| line.starts_with(|c: char| c.is_ascii_digit())) {
            let numbers = line.split(' ').skip(1).map(|number| number.parse::<u64>().unwrap());
            sums.iter_mut().zip(numbers).for_each(|(sum, number)| *sum += number);
        }
        assert!(part.lines().next().unwrap().ends_with(function["name"].as_str().unwrap()));
        assert_eq!(sums, costs(function), "{}", function["name"]);
    }
}

#[test]
#[ignore = "needs valgrind"]
fn callgrind_annotate_adds_up_the_same_totals() {
    let scratch = Scratch::new();
    let stats = scratch.stats("fft --callgrind out");
    // Without the profile's own totals, it must work them out.
    let script = "callgrind_annotate --auto=no --show-percs=no";
    for line in [format!("{script} out"), format!("grep -v ^totals: out > bare; {script} bare")] {
        let ran = scratch.shell(&line).exits(0).says("fft.c:");
        assert_eq!(ran.stderr, "");
        let totals = ran.stdout.lines().find(|line| line.contains("PROGRAM TOTALS")).unwrap();
        let totals = totals.replace(',', "");
        let totals: Vec<u64> = totals.split_whitespace().map_while(|n| n.parse().ok()).collect();
        assert_eq!(totals, costs(&stats));
    }
}
