#!/usr/bin/env python3
"""Prints how good the specializer's schedules are, and what they cost to make.

Needs `cargo build --release` and `pip install wasmtime`. docs/performance.md has the method.
"""

import argparse
import csv
import itertools
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import wasmtime

from speed import ROOT, Bench, programs, vary

PRESETS = ["tin", "silver", "gold"]
STEPS = {"belt": [8, 12, 16, 24, 32], "slots.exu": [1, 2, 4, 8], "slots.flow": [1, 2, 4]}


def fuel(path):
    """The WebAssembly operators that a run executes."""
    config = wasmtime.Config()
    config.consume_fuel = True
    engine = wasmtime.Engine(config)
    store, linker, wasi = wasmtime.Store(engine), wasmtime.Linker(engine), wasmtime.WasiConfig()
    linker.define_wasi()
    wasi.argv = ["program"]
    store.set_wasi(wasi)
    store.set_fuel(2**62)
    try:
        linker.instantiate(store, wasmtime.Module.from_file(engine, str(path))).exports(store)["_start"](store)
    except wasmtime.ExitTrap as exit:
        if exit.code != 0:
            raise
    return 2**62 - store.get_fuel()


def sweep(options, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        command = [options.beltsim, "sweep", *options.programs, *arguments, "-o", folder]
        subprocess.run(command, check=True, capture_output=True)
        with open(Path(folder) / "results.csv", newline="") as results:
            return list(csv.DictReader(results))


def on_presets(options, *arguments):
    return sweep(options, *(word for preset in PRESETS for word in ("-m", preset)), *arguments)


def throughput(options):
    """Operators per cycle, and instructions over their bound."""
    rows = on_presets(options, "--ideal") + sweep(options, "-m", "gold", "--ideal", "--profile-guided")
    print(f"\n{'':<16}" + "".join(f"{title:>16}" for title in [*PRESETS, "gold, guided"]))
    table = []
    for path, name in zip(options.programs, dict.fromkeys(row["program"] for row in rows)):
        operators, own = fuel(path), [row for row in rows if row["program"] == name]
        table.append([x for r in own for x in (operators / int(r["cycles"]), int(r["cycles"]) / int(r["bound"]))])
        print(f"{Path(path).stem:<16}" + "".join(f"{figure:>8.3f}" for figure in table[-1]))
    print(f"{'geometric mean':<16}" + "".join(f"{statistics.geometric_mean(c):>8.3f}" for c in zip(*table)))


def steps(options):
    """What one step up in belt, exu or flow slots does to the cycles of silver."""
    rows = sweep(options, "--ideal", *vary(STEPS))
    cycles = {(row["program"], *(int(row[key]) for key in STEPS)): int(row["cycles"]) for row in rows}
    ratios = []
    for point, (place, values) in itertools.product(cycles, enumerate(STEPS.values(), 1)):
        for larger in values[values.index(point[place]) + 1 :][:1]:
            above = (*point[:place], larger, *point[place + 1 :])
            ratios.append((cycles[above] / cycles[point], point, above))
    within = sum(ratio <= 1.01 for ratio, *_ in ratios) / len(ratios)
    print(f"\n{within:.1%} of {len(ratios)} steps up cost no more than 1%. The worst:", *max(ratios))


def stalls(options):
    """Cycles with stalls, over those of block-by-block schedules."""
    rows = zip(on_presets(options), on_presets(options, "--no-opt"))
    ratios = [(int(a["cycles"]) / int(b["cycles"]), a["program"], a["machine"]) for a, b in rows]
    print(f"\nagainst --no-opt: {statistics.geometric_mean(r[0] for r in ratios):.3f}. The worst:", *max(ratios))


def cost(options):
    """The time to specialize and verify, over wasmtime's time to compile, both on one thread."""
    config = wasmtime.Config()
    config.parallel_compilation = False
    engine = wasmtime.Engine(config)
    print(f"\n{'':<16}{'wasmtime s':>12}" + "".join(f"{preset:>8}" for preset in PRESETS))
    for path in options.programs:
        began = time.process_time()
        wasmtime.Module.from_file(engine, str(path))
        reference = time.process_time() - began
        times = [Bench(options).beltsim("verify", path, "-m", preset) for preset in PRESETS]
        print(f"{Path(path).stem:<16}{reference:>12.3f}" + "".join(f"{t / reference:>8.2f}" for t in times))


def main():
    parts = {part.__name__: part for part in (throughput, steps, stalls, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="default: all of them")
    parser.add_argument("programs", nargs="*", help="workloads or .wasm files; default: the suite")
    parser.add_argument("--repeat", type=int, default=1, help="take the best of so many times")
    parser.add_argument("--beltsim", default=ROOT / "target" / "release" / "beltsim")
    options = parser.parse_args()
    options.programs = [program.path for program in programs(options.programs)]
    for name, part in parts.items():
        if options.part in (None, name):
            part(options)


if __name__ == "__main__":
    main()
