//! The answer of a study, against a naive computation from its CSV.

use beltsim::results::{Point, Status};
use beltsim::{ProgramSpec, Results, Study};
use serde_json::Value;
use std::collections::BTreeMap;

type Row = BTreeMap<String, String>;

/// Each with whether a lower value is more hardware. The values are in no order.
const AXES: [(&str, bool); 3] =
    [("belt=16,8,32,12", false), ("latency.load=3,5,4", true), ("slots.exu=1,2", false)];

/// Few distinct cycle counts make ties, and some axes are given no effect at all.
fn random_results(template: &Results, rng: &mut fastrand::Rng) -> Results {
    let mut results = Results { programs: Vec::new(), points: Vec::new(), ..template.clone() };
    let (failures, flat) = ([0.0, 0.05, 0.4][rng.usize(..3)], rng.usize(..5));
    for program in 0..rng.usize(1..4) {
        results.programs.push(template.programs[0].clone());
        results.programs[program].name = format!("p{program}");
        let (mut drawn, is_broken) = (BTreeMap::new(), rng.u8(..8) == 0);
        for (variant, of) in template.variants.iter().enumerate() {
            let mut values = of.values.clone();
            values.get_mut(flat).map(String::clear);
            let draw = || [1000, 1000, 1005, 1020, 1500, 4000][rng.usize(..6)];
            let mut outcome = template.points[0].outcome.clone();
            outcome.totals.as_mut().unwrap().counts.cycles =
                *drawn.entry((&of.machine, values)).or_insert_with(draw);
            if is_broken || rng.f64() < failures {
                (outcome.status, outcome.reason) = (Status::CycleLimit, Some("limit".into()));
            }
            results.points.push(Point { program, variant, outcome });
        }
    }
    results
}

/// For each variant in order, the geometric mean over the programs, if all of them succeeded.
fn naive_means(rows: &[Row], variants: usize, programs: &[usize]) -> Vec<Option<f64>> {
    let mean = |variant: usize| {
        let all = programs
            .iter()
            .map(|program| rows[program * variants + variant]["cycles"].parse::<f64>().ok());
        all.product::<Option<f64>>().map(|product| product.powf(1.0 / programs.len() as f64))
    };
    (0..variants).map(|variant| mean(variant).filter(|_| !programs.is_empty())).collect()
}

fn check(answer: &Value, rows: &[Row], cycles: &[Option<f64>]) {
    let Some(fewest) = cycles.iter().flatten().copied().reduce(f64::min) else {
        return assert!(answer.is_null());
    };
    let is = |a: f64, b: f64| (a - b).abs() < 1e-7;
    let mut fastest: Vec<usize> = serde_json::from_value(answer["fastest"].clone()).unwrap();
    let held = &rows[fastest[0]];
    fastest.sort_unstable();
    let expected: Vec<_> =
        (0..cycles.len()).filter(|&v| cycles[v].is_some_and(|c| is(c, fewest))).collect();
    assert_eq!(fastest, expected);
    assert!(is(answer["cycles"].as_f64().unwrap(), fewest));
    assert_eq!(answer["claims"][0]["detail"].as_str().unwrap().contains("tie"), expected.len() > 1);
    assert!(cycles[answer["smallest"].as_u64().unwrap() as usize].unwrap() <= 1.05 * fewest + 1e-7);

    let keys = ["machine", "belt", "latency.load", "slots.exu"];
    for (index, key) in keys.into_iter().enumerate() {
        let on_line =
            |v: &usize| keys.iter().all(|&other| other == key || rows[*v][other] == held[other]);
        let mut line: Vec<_> =
            (0..cycles.len()).filter(on_line).map(|v| (&*rows[v][key], cycles[v])).collect();
        if index > 0 {
            line.sort_by_key(|(value, _)| {
                value.parse::<i32>().unwrap() * if AXES[index - 1].1 { -1 } else { 1 }
            });
        }
        let ran: Vec<_> =
            line.iter().filter_map(|&(value, cycles)| Some((value, cycles?))).collect();
        let within = |share: f64| {
            ran.iter().filter(move |step| step.1 <= fewest * share + 1e-7).map(|step| step.0)
        };
        let (verdict, values): (_, Vec<_>) = match within(1.01).next().unwrap() {
            only if ran.len() == 1 => ("only_value", vec![only]),
            _ if within(1.0).count() == ran.len() => ("flat", Vec::new()),
            _ if index == 0 => ("best", within(1.0).collect()),
            last if last == ran[ran.len() - 1].0 => ("still_pays", vec![last]),
            enough => ("enough", vec![enough]),
        };
        let failed: Vec<_> =
            line.iter().filter(|step| step.1.is_none()).map(|step| step.0).collect();
        let found = &answer["axes"][index];
        let expected = serde_json::json!([key, verdict, values, failed]);
        assert_eq!(
            Value::from_iter(["key", "verdict", "values", "failed"].map(|k| found[k].clone())),
            expected
        );
        assert!(values.iter().chain(&failed).all(|value| {
            found["text"].as_str().unwrap().contains(value) || verdict == "only_value"
        }));
    }
}

#[test]
fn the_answer_follows_from_the_csv_whatever_fails_or_ties() {
    let study = Study {
        programs: vec![ProgramSpec::new("saturation")],
        machines: ["tin", "silver", "gold"].map(|name| name.parse().unwrap()).into(),
        vary: AXES.map(|(axis, _)| axis.parse().unwrap()).into(),
        ideal: true,
        ..Default::default()
    };
    let template = study.run().unwrap();
    for seed in 0..150 {
        let results = random_results(&template, &mut fastrand::Rng::with_seed(seed));
        let (mut csv, mut json) = (Vec::new(), Vec::new());
        results.write_csv(&mut csv).unwrap();
        results.write_json(&mut json).unwrap();
        let rows: Vec<Row> =
            csv::Reader::from_reader(&*csv).deserialize().map(Result::unwrap).collect();
        let answer = serde_json::from_slice::<Value>(&json).unwrap()["answer"].take();

        let (variants, programs) = (results.variants.len(), 0..results.programs.len());
        for program in programs.clone() {
            check(&answer["programs"][program], &rows, &naive_means(&rows, variants, &[program]));
        }
        let ran_somewhere =
            |p: &usize| rows[p * variants..][..variants].iter().any(|row| row["status"] == "ok");
        let counted: Vec<_> = programs.filter(ran_somewhere).collect();
        check(&answer["mean"], &rows, &naive_means(&rows, variants, &counted));
    }
}
