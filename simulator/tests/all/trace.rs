//! What an observer sees.

use crate::support::{ideal, invoke, load, silver};
use beltsim_simulator::trace::{Content, Snapshot, Stage, Window};
use beltsim_simulator::{Cause, Host, Instance};
use std::ops::ControlFlow;

const PROGRAM: &str = r#"F("main") %0;
    con(5), mul(b0, b1);
    call1("double", b0), scratchf(s[3]), spill(s[0], b0);
    rescue(b0, b2);
    retn(b1);
F("double") %0;
    add(b0, b0), retn(b0);"#;

fn trace(
    window: impl FnOnce(&beltsim_machine::module::Interface) -> Window,
) -> (Vec<Snapshot>, Option<Cause>) {
    let (program, mut snapshots) = (load(PROGRAM, &silver("")), Vec::new());
    let mut instance = Instance::new(&program, &ideal(), Host::default()).unwrap();
    let observer = |snapshot: &Snapshot| {
        snapshots.push(snapshot.clone());
        ControlFlow::Continue(())
    };
    instance.observe(window(&program.module().interface), Box::new(observer));
    let cause = invoke(&mut instance, &program, "main", &[3]).err().map(|stop| stop.cause);
    drop(instance);
    (snapshots, cause)
}

#[test]
fn the_belt_is_shown_after_every_stage() {
    use Stage::*;
    let (snapshots, _) = trace(|_| Window::default());
    let belt = |snapshot: &Snapshot| {
        snapshot.operands.iter().flatten().map(|value| value.content).collect::<Vec<_>>()
    };
    let expected: &[(u64, Stage, &[u64])] = &[
        (0, Entry, &[3]),
        (0, Reader, &[5, 3]),
        (0, Op, &[5, 3]),
        (1, Op, &[5, 3]),
        (1, Call, &[5, 3]),
        (2, Entry, &[5]),
        (2, Op, &[10, 5]),
        (2, Exit, &[10, 5]),
        (1, Resume, &[10, 5, 3]),
        (1, Writer, &[10, 5, 3]),
        (3, Op, &[15, 10, 5, 3]),
        (3, Writer, &[5, 15]),
        (4, Op, &[5, 15]),
        (4, Exit, &[5, 15]),
    ];
    let found: Vec<_> =
        snapshots.iter().map(|snapshot| (snapshot.cycle, snapshot.stage, belt(snapshot))).collect();
    let expected: Vec<_> = expected
        .iter()
        .map(|&(cycle, stage, belt)| {
            (cycle, stage, belt.iter().map(|&bits| Content::Bits(bits)).collect())
        })
        .collect();
    assert_eq!(found, expected);

    // The product keeps its identity from its issue, through the rescue, to the return.
    let (flight, returned) = (snapshots[2].in_flight[0], snapshots[13].operations[0].operands[0]);
    assert_eq!((flight.due_in, flight.id, flight.producer), (2, returned.id, returned.producer));
    assert_eq!(snapshots[9].storage[0].1.content, Content::Bits(10));
    assert_eq!(snapshots[6].callers, [snapshots[4].location]);
}

#[test]
fn a_window_limits_the_trace() {
    let (snapshots, cause) =
        trace(|interface| Window { function: interface.find("double"), ..Window::default() });
    assert_eq!((snapshots.len(), cause), (3, None));
    let (snapshots, cause) = trace(|_| Window { cycles: 3..4, function: None, stop_after: true });
    assert_eq!((snapshots.len(), cause), (2, Some(Cause::TraceEnded)));
}
