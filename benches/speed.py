#!/usr/bin/env python3
"""Prints beltsim's processor time as a ratio to wasmtime's, both measured in this run.

Needs `cargo build --release` and `pip install wasmtime`. docs/performance.md has the method.
"""

import argparse
import os
import re
import resource
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import wasmtime

ROOT = Path(__file__).resolve().parent.parent
NO_LIMIT = ["--max-cycles", str(10**15)]
MODES = (["--ideal"], [])
# The step engine runs this fraction of a long run.
STEP_FRACTION = 1 / 50
SWEEP = ["--vary", "belt=8,12,16,24,32", "--vary", "slots.exu=1,2,4,8", "--vary", "slots.flow=1,2,4"]
SWEEP_POINTS = 5 * 4 * 3


@dataclass
class Workload:
    name: str
    size: int
    long_size: int

    @property
    def path(self):
        return ROOT / "workloads" / "wasm" / f"{self.name}.wasm"


def suite(names):
    text = (ROOT / "workloads" / "suite.ron").read_text()
    rows = re.findall(r'name: "(\w+)".*? size: (\d+).*? long_size: (\d+)', text)
    return [Workload(n, int(size), int(long)) for n, size, long in rows if not names or n in names]


def wasmtime_run(path, arguments, checked=False):
    """The seconds to compile, the seconds to run, and the output."""
    config = wasmtime.Config()
    config.parallel_compilation = False
    if checked:
        config.consume_fuel = True
        config.memory_reservation = 0
        config.memory_guard_size = 0
    engine = wasmtime.Engine(config)
    store, linker, wasi = wasmtime.Store(engine), wasmtime.Linker(engine), wasmtime.WasiConfig()
    linker.define_wasi()
    with tempfile.NamedTemporaryFile() as output:
        wasi.argv, wasi.stdout_file = ["program", *arguments], output.name
        store.set_wasi(wasi)
        if checked:
            store.set_fuel(2**62)
        began = time.process_time()
        module = wasmtime.Module.from_file(engine, str(path))
        compiled = time.process_time()
        try:
            linker.instantiate(store, module).exports(store)["_start"](store)
        except wasmtime.ExitTrap as exit:
            if exit.code != 0:
                raise
        return compiled - began, time.process_time() - compiled, output.read()


class Bench:
    def __init__(self, options):
        self.options = options

    def beltsim(self, *arguments, expected=None):
        """The least processor time of one command over the repeats."""
        times = []
        for _ in range(self.options.repeat):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            done = subprocess.run(
                [self.options.beltsim, *map(str, arguments)],
                capture_output=True,
                stdin=subprocess.DEVNULL,
                env={**os.environ, "RAYON_NUM_THREADS": "1"},
            )
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            if done.returncode != 0 or expected not in (None, done.stdout):
                raise SystemExit(f"{arguments} failed or printed something else:\n{done.stderr.decode()}")
            times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
        return min(times)

    def wasmtime(self, path, arguments, checked=False):
        runs = [wasmtime_run(path, arguments, checked) for _ in range(self.options.repeat)]
        return min(run[0] for run in runs), min(run[1] for run in runs), runs[0][2]

    def long_runs(self):
        """Run time alone: a run of size 1 is subtracted, which takes out specializing and compiling."""
        machines = self.options.machine or ["silver"]
        columns = [f"{machine} {mode}" for machine in machines for mode in ("ideal", "stalls")]
        table = Table("long runs", "wasmtime s", ["checked", *columns, "step"])
        for workload in suite(self.options.programs):
            size = max(2, round(workload.long_size * self.options.scale))
            _, reference, output = self.wasmtime(workload.path, [str(size)])

            def seconds(flags, size, expected=None):
                run = ["run", workload.name, *NO_LIMIT, *flags, "--"]
                return self.beltsim(*run, size, expected=expected) - self.beltsim(*run, 1)

            times = [self.wasmtime(workload.path, [str(size)], checked=True)[1]]
            for machine in machines:
                times += [seconds(["--engine", "jit", "-m", machine, *mode], size, output) for mode in MODES]
            part = max(2, round(size * STEP_FRACTION))
            times.append(seconds(["--ideal", "--engine", "step"], part) * size / (part - 1))
            table.row(workload.name, reference, times)
        table.means()

    def short_runs(self):
        """From start to finish, against wasmtime's compile and run."""
        table = Table("short runs", "wasmtime s", ["ideal", "stalls"])
        for path in self.options.programs or [workload.path for workload in suite([])]:
            compiling, running, output = self.wasmtime(path, [])
            times = [self.beltsim("run", path, *mode, expected=output) for mode in MODES]
            table.row(Path(path).stem, compiling + running, times)
        table.means()

    def sweeps(self):
        """Each point of a sweep on one thread, against wasmtime's compile and run."""
        table = Table("sweep point", "wasmtime s", ["ideal", "stalls"])
        for workload in suite(self.options.programs):
            compiling, running, _ = self.wasmtime(workload.path, [])
            # A repeat would find its points finished.
            once = Bench(argparse.Namespace(**{**vars(self.options), "repeat": 1}))
            times = []
            for mode in MODES:
                with tempfile.TemporaryDirectory() as folder:
                    seconds = once.beltsim("sweep", workload.name, *SWEEP, *mode, "-j", 1, "-o", folder)
                times.append(seconds / SWEEP_POINTS)
            table.row(workload.name, compiling + running, times)
        table.means()

    def start(self):
        """The smallest run, against starting the program at all."""
        version, run = (
            sum(self.beltsim(*command) for _ in range(100)) / 100
            for command in (["--version"], ["run", "saturation"])
        )
        Table("start", "--version s", ["run"]).row("saturation", version, [run])


class Table:
    def __init__(self, title, unit, columns):
        self.rows = []
        print(f"\n{title:<12}{unit:>12}" + "".join(f"{column:>15}" for column in columns))

    def row(self, name, reference, times):
        self.rows.append([seconds / reference for seconds in times])
        self.print(f"{name:<12}{reference:>12.4f}", self.rows[-1])

    def means(self):
        self.print(f"{'geometric mean':<24}", map(statistics.geometric_mean, zip(*self.rows)))

    @staticmethod
    def print(label, ratios):
        print(label + "".join(f"{ratio:>15.2f}" for ratio in ratios), flush=True)


def main():
    parts = {"long": Bench.long_runs, "short": Bench.short_runs, "sweep": Bench.sweeps, "start": Bench.start}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="default: all of them")
    parser.add_argument("programs", nargs="*", help="workloads, or for `short` .wasm files; default: the suite")
    parser.add_argument("-m", "--machine", action="append", help="for `long`; default: silver")
    parser.add_argument("--scale", type=float, default=1, help="of the long sizes in workloads/suite.ron")
    parser.add_argument("--repeat", type=int, default=1, help="take the best of so many runs")
    parser.add_argument("--beltsim", default=ROOT / "target" / "release" / "beltsim")
    options = parser.parse_args()
    for name, part in parts.items():
        if options.part in (None, name):
            part(Bench(options))


if __name__ == "__main__":
    main()
