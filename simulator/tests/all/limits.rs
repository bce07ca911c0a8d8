//! Programs that would run or grow for ever.

use crate::support::{ENGINES, ideal, invoke, load, run, run_with, silver};
use beltsim_machine::ops::Trap;
use beltsim_simulator::{
    Cause, Engine, Error, Host, Instance, MAX_CALL_DEPTH, MAX_STACK_BYTES, Options,
};

#[test]
fn an_endless_loop_stops_at_the_first_backward_branch_past_the_limit() {
    let program = load(r#"F("main"); br($1); L($1); nop; nop; br($1);"#, &silver(""));
    let run = run_with(&program, Options { max_cycles: 1000, ..ideal() }, &[]);
    assert_eq!(run.outcome.as_ref().unwrap_err().cause, Cause::CycleLimit);
    assert_eq!((run.counts.cycles, run.stopped_at()), (1 + 334 * 3, (1, 2)));
}

#[test]
fn a_run_returns_only_within_the_limit_which_includes_stalls() {
    let program = load(r#"F("main"); nop; retn();"#, &silver("memory.latency=100"));
    let returns = |max_cycles| {
        run_with(&program, Options { max_cycles, ..Options::default() }, &[]).outcome.is_ok()
    };
    assert_eq!([101, 102].map(returns), [false, true]);
}

#[test]
fn endless_recursion_traps_at_a_fixed_depth_or_size() {
    let run_of =
        |reservation| run(&format!(r#"F("main"); {reservation} call0("main"), retn();"#), "", &[]);
    assert_eq!(
        (run_of("").trap(), run_of("").counts.instructions),
        (Trap::StackExhausted, MAX_CALL_DEPTH)
    );
    assert_eq!(run_of("framef(f[65535]),").counts.instructions, MAX_STACK_BYTES / 65536);
}

#[test]
fn recursion_is_safe_where_the_host_frame_is_far_larger_than_the_guest_frame() {
    // 250 loaded values wait on the belt during the call, in a frame that is charged the minimum.
    let stores: String = (0..250).map(|k| format!("store([{}], b{k});", 4 * k)).collect();
    let loads: String = (0..250).map(|k| format!("load([{}]);", 4 * k)).collect();
    let program = load(
        &format!(r#"memory 1; F("main"); {loads} call0("main"); {stores} retn();"#),
        &silver("belt=256 latency.load=1"),
    );
    // On `jit` alone, which is the one that uses the host's stack.
    let mut instance =
        Instance::new(&program, &Options { engine: Engine::Jit, ..ideal() }, Host::default())
            .unwrap();
    assert_eq!(
        invoke(&mut instance, &program, "main", &[]).unwrap_err().cause,
        Cause::Trap(Trap::StackExhausted)
    );
    assert_eq!(instance.counts().calls, MAX_CALL_DEPTH);
}

#[test]
fn an_instance_goes_on_after_a_trap() {
    let text =
        r#"global g0 w 0; F("main") %0; rd(g0), add(b0, 1), wr(g0, b0); divu(b0, b2), retn(b0);"#;
    let program = load(text, &silver("latency.divide=1"));
    for engine in ENGINES {
        let mut instance =
            Instance::new(&program, &Options { engine, ..ideal() }, Host::default()).unwrap();
        assert!(invoke(&mut instance, &program, "main", &[0]).is_err());
        assert_eq!(invoke(&mut instance, &program, "main", &[1]), Ok(vec![2]));
        assert_eq!(instance.counts().instructions, 4);
    }
}

#[test]
fn memory_past_the_limit_is_refused() {
    let program = load(r#"memory 16385; F("main"); retn();"#, &silver(""));
    assert_eq!(
        Instance::new(&program, &ideal(), Host::default()).err(),
        Some(Error::MemoryLimit { bytes: 16385 << 16 })
    );
    let text = r#"memory 1; grow "grow" (w) -> w; F("main") %0; call1("grow", b0), retn(b0);"#;
    assert_eq!(run(text, "", &[16384]).results(), [u64::from(u32::MAX)]);
}
