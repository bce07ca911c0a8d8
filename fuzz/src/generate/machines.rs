//! Random machines.

use super::conasm::STORAGE_BYTES;
use super::one_of;
use beltsim_machine::config::Machine;
use fastrand::Rng;

/// A varied machine that often has the fewest places for values, and has any field changed.
pub fn any(rng: &mut Rng) -> Machine {
    let mut machine = if rng.u8(..4) == 0 { dynamic(rng) } else { varied(rng) };
    if !machine.is_dynamic() && rng.u8(..3) == 0 {
        machine.set(one_of(rng, &["belt", "registers"]), one_of(rng, &["4", "4", "5"])).unwrap();
        machine.scratchpad.bytes = one_of(rng, &[0, 4, 8, 12, 16, 128]);
    }
    let keys = Machine::keys();
    for _ in 0..one_of(rng, &[0, 2, 8]) {
        let value = one_of(rng, &["-1", "0", "1", "1", "2", "3", "7", "16", "32", "64", "255"]);
        let mut changed = machine.clone();
        if changed.set(&one_of(rng, &keys), value).and_then(|()| changed.validate()).is_ok() {
            machine = changed;
        }
    }
    machine
}

/// A preset with changes to what shapes a schedule.
pub fn varied(rng: &mut Rng) -> Machine {
    let presets: Vec<_> = Machine::preset_names().take(4).collect();
    let mut machine = Machine::preset(rng.choice(presets).unwrap()).unwrap();
    let store = *rng.choice(&["belt", "registers"]).unwrap();
    let axes: [(&str, &[&str]); _] = [
        (store, &["4", "4", "5", "6", "8", "13", "32", "256"]),
        ("allocator", &["reverse-scan", "ssa-color"]),
        ("slots.reader", &["1", "2", "32"]),
        ("slots.exu", &["1", "3", "32"]),
        ("slots.flow", &["1", "2", "32"]),
        ("slots.pick", &["1", "4"]),
        ("slots.writer", &["1", "4"]),
        ("scratchpad.bytes", &["0", "4", "20", "4096"]),
        ("retire_stations", &["1", "2", "64"]),
        ("latency.alu", &["1", "2"]),
        ("latency.multiply", &["1", "5"]),
        ("latency.load", &["1", "2", "6"]),
        ("latency.spill", &["1", "5"]),
        ("immediates.max", &["0", "70000"]),
    ];
    let changes = rng.usize(..4);
    for (index, (key, values)) in axes.into_iter().enumerate() {
        if rng.usize(..4) < changes + usize::from(index == 0 && changes > 0) {
            machine.set(key, rng.choice(values).unwrap()).unwrap();
        }
    }
    machine
}

/// A dynamic core, often with the fewest registers.
pub fn dynamic(rng: &mut Rng) -> Machine {
    let mut machine = Machine::preset(one_of(rng, &["inorder", "ooo", "ooo-wide"])).unwrap();
    let axes: [(&str, &[&str]); _] = [
        ("registers", &["8", "8", "9", "12", "16", "256"]),
        ("allocator", &["reverse-scan", "ssa-color"]),
        ("width", &["1", "3", "64"]),
        ("window", &["1", "5", "4096"]),
        ("core.store_queue", &["1", "2"]),
        ("slots.exu", &["1", "32"]),
        ("slots.flow", &["1", "32"]),
        ("latency.alu", &["2"]),
        ("latency.load", &["1", "6"]),
        ("immediates.max", &["0", "70000"]),
    ];
    for (index, (key, values)) in axes.into_iter().enumerate() {
        if rng.u8(..4) <= u8::from(index == 0) {
            machine.set(key, one_of(rng, values)).unwrap();
        }
    }
    machine
}

/// Wide, so that any instruction fits, and with parts so small that every kind of stall happens.
pub fn roomy(rng: &mut Rng) -> Machine {
    let (mut machine, store) = (Machine::default(), one_of(rng, &["belt", "registers"]));
    let mut choose = |keys: &[&str], values: &[u32]| {
        keys.iter().for_each(|key| machine.set(key, &one_of(rng, values).to_string()).unwrap());
    };
    choose(&[store], &[4, 5, 6, 7, 8, 10, 13]);
    choose(&["scratchpad.bytes"], &[STORAGE_BYTES]);
    choose(&["slots.reader", "slots.exu", "slots.flow", "slots.pick", "slots.writer"], &[32]);
    choose(&["slots.multiply", "slots.memory", "slots.control"], &[32]);
    choose(&["retire_stations"], &[1024]);
    choose(&["latency.spill"], &[1]);
    choose(&["latency.alu", "latency.shift", "l1d.latency"], &[1, 1, 1, 2, 4]);
    choose(
        &[
            "latency.multiply",
            "latency.divide",
            "latency.float",
            "latency.float_divide",
            "latency.load",
        ],
        &[1, 2, 3],
    );
    choose(&["l1d.line", "l1i.line", "l2.line"], &[16, 32, 64]);
    choose(&["l1d.ways", "l1i.ways", "l2.ways"], &[1, 2, 3]);
    choose(&["l1d.bytes", "l1i.bytes", "l2.bytes"], &[384, 768, 6144]);
    choose(
        &["l2.latency", "memory.latency", "memory.bandwidth", "memory.queue", "spiller.bandwidth"],
        &[1, 3, 8, 20],
    );
    choose(&["predictor.entries"], &[1, 2, 7, 64]);
    choose(&["predictor.history", "predictor.return_stack", "predictor.penalty"], &[0, 1, 2, 16]);
    choose(&["spiller.bytes"], &[0, 200, 1000]);
    Machine { l2: machine.l2.filter(|_| rng.bool()), ..machine }
}
