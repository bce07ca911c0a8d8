//! A user's own predictor and prefetcher, and several timing models on one execution.

use crate::support::{invoke, load, run, silver};
use beltsim_simulator::{Choice, Counts, DataMiss, Host, Instance, Options, Predictor, Prefetcher};

/// Reads one word in each of 100 lines of 64 bytes, and waits for each.
const STREAM: &str = r#"memory 1; F("main"); rd(0), br($loop, b0);
    L($loop) _; load([b0]); nop; nop;
    add(b1, 64); con(6400), ne(b1, b0), brtr(b0, $loop, b2); retn();"#;

fn counts_with(prepare: impl FnOnce(&mut Instance)) -> Counts {
    let program = load(STREAM, &silver(""));
    let mut instance = Instance::new(&program, &Options::default(), Host::default()).unwrap();
    prepare(&mut instance);
    invoke(&mut instance, &program, "main", &[]).unwrap();
    instance.counts()
}

#[test]
fn a_predictor_that_is_always_wrong_pays_for_each_pass() {
    struct Wrong;
    impl Predictor for Wrong {
        fn learn(&mut self, _: Choice) -> bool {
            true
        }
    }
    let counts = counts_with(|instance| instance.use_predictor(Box::new(Wrong)));
    assert_eq!((counts.predictor.mispredictions, counts.stalls.mispredict), (100, 500));
}

#[test]
fn a_prefetcher_of_the_next_line_halves_the_misses_of_a_stream() {
    struct NextLine;
    impl Prefetcher for NextLine {
        fn after_miss(&mut self, miss: DataMiss, request: &mut dyn FnMut(u64)) {
            request(miss.address + 64);
        }
    }
    assert_eq!(counts_with(|_| {}).caches.data_misses, 100);
    let counts = counts_with(|instance| instance.use_prefetcher(Box::new(NextLine)));
    assert_eq!(counts.caches.data_misses, 50);
}

#[test]
fn machines_that_share_an_execution_count_what_they_would_alone() {
    let others = ["l1d.line=256", "l2=none memory.latency=7", "predictor.penalty=50"];
    let program = load(STREAM, &silver(""));
    let options = Options { also_timed: others.map(silver).into(), ..Options::default() };
    let mut instance = Instance::new(&program, &options, Host::default()).unwrap();
    invoke(&mut instance, &program, "main", &[]).unwrap();
    for (index, changes) in others.into_iter().enumerate() {
        assert_eq!(instance.also_timed(index), run(STREAM, changes, &[]).profile, "{changes}");
        assert_ne!(instance.also_timed(index).total().cycles, instance.counts().cycles);
    }
}
