#!/usr/bin/env python3
"""Prints beltsim's processor time as a ratio to wasmtime's, both measured in this run.

Needs `cargo build --release` and `pip install wasmtime`. docs/performance.md has the method.
"""

import argparse
import itertools
import json
import math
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
SWEEP = {
    "belt": [8, 12, 16, 24, 32],
    "slots.exu": [1, 2, 4, 8],
    "slots.flow": [1, 2, 3, 4, 8],
    "slots.reader": [2, 4],
}

TIMINGS = {"l1d.bytes": ["8K", "16K", "32K", "64K"], "l2.bytes": ["256K", "1M"], "predictor.entries": ["1K", "2K", "4K", "8K"]}
CACHEGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--branch-sim=yes", "--cachegrind-out-file=/dev/null"]


@dataclass
class Program:
    """Its one argument says how much work it does."""

    path: Path
    long_size: int
    arguments: list[str]

    @property
    def name(self):
        return self.path.stem


def programs(names):
    """Each is a workload's name, FILE.wasm or FILE.wasm:SIZE. With none, the suite."""
    text = (ROOT / "workloads" / "suite.ron").read_text()
    suite = dict(re.findall(r'name: "(\w+)".*? long_size: (\d+)', text))

    def program(name):
        if name in suite:
            return Program(ROOT / "workloads" / "wasm" / f"{name}.wasm", int(suite[name]), [])
        path, _, size = name.partition(":")
        return Program(Path(path), int(size or 1), [size] if size else [])

    return [program(name) for name in names or suite]


def vary(axes):
    return [f"--vary={key}={','.join(map(str, values))}" for key, values in axes.items()]


def wasmtime_run(path, arguments, checked=False, runs=1):
    """The seconds to compile, the least seconds of so many runs, and the output."""
    config = wasmtime.Config()
    config.parallel_compilation = False
    if checked:
        config.consume_fuel = True
        config.memory_reservation = 0
        config.memory_guard_size = 0
    engine = wasmtime.Engine(config)
    linker = wasmtime.Linker(engine)
    linker.define_wasi()
    began = time.process_time()
    module = wasmtime.Module.from_file(engine, str(path))
    compiling = time.process_time() - began

    def run():
        store, wasi = wasmtime.Store(engine), wasmtime.WasiConfig()
        with tempfile.NamedTemporaryFile() as output:
            wasi.argv, wasi.stdout_file = ["program", *arguments], output.name
            store.set_wasi(wasi)
            if checked:
                store.set_fuel(2**62)
            began = time.process_time()
            try:
                linker.instantiate(store, module).exports(store)["_start"](store)
            except wasmtime.ExitTrap as exit:
                if exit.code != 0:
                    raise
            return time.process_time() - began, output.read()

    return compiling, *min(run() for _ in range(runs))


class Bench:
    def __init__(self, options):
        self.options = options

    def beltsim(self, *arguments, expected=None):
        return self.command(self.options.beltsim, *arguments, expected=expected)

    def command(self, *arguments, expected=None):
        """The least processor time of one command over the repeats."""
        times = []
        for _ in range(self.options.repeat):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            done = subprocess.run(
                list(map(str, arguments)),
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
        for program in programs(self.options.programs):
            size = max(2, round(program.long_size * self.options.scale))
            output = wasmtime_run(program.path, [str(size)])[2]

            def reference(checked):
                long, short = (self.wasmtime(program.path, [str(n)], checked)[1] for n in (size, 1))
                return long - short

            def seconds(flags, size, expected=None):
                run = ["run", program.path, *NO_LIMIT, *flags, "--"]
                return self.beltsim(*run, size, expected=expected) - self.beltsim(*run, 1)

            times = [reference(checked=True)]
            for machine in machines:
                times += [seconds(["--engine", "jit", "-m", machine, *mode], size, output) for mode in MODES]
            part = max(2, round(size * STEP_FRACTION))
            times.append(seconds(["--ideal", "--engine", "step"], part) * (size - 1) / (part - 1))
            table.row(program.name, reference(checked=False), times)
        table.means()

    def short_runs(self):
        """From start to finish, against wasmtime's compile and run."""
        table = Table("short runs", "wasmtime s", ["ideal", "stalls"])
        for program in programs(self.options.programs):
            compiling, running, output = self.wasmtime(program.path, program.arguments)
            run = ["run", program.path, *NO_LIMIT]
            times = [self.beltsim(*run, *mode, "--", *program.arguments, expected=output) for mode in MODES]
            table.row(program.name, compiling + running, times)
        table.means()

    def real_programs(self):
        """Whole commands. Each FILE.wasm has its native build beside it, as FILE."""
        table = Table("real", "wasmtime s", ["ideal", "stalls", "Cachegrind", "times as fast"])
        for program in programs(self.options.programs):
            compiling, running, output = self.wasmtime(program.path, program.arguments)
            run, reference = ["run", program.path, *NO_LIMIT], compiling + running
            ideal, stalls = (self.beltsim(*run, *mode, "--", *program.arguments, expected=output) for mode in MODES)
            native = program.path.resolve().with_suffix("")
            cachegrind = self.command(*CACHEGRIND, native, *program.arguments)
            table.row(program.name, reference, [ideal, stalls, cachegrind, reference * cachegrind / stalls])
        table.means()

    def cores(self):
        """Millions of operations a second on dynamic cores, over whole commands."""
        machines = self.options.machine or ["ooo"]
        table = Table("M ops / s", "", machines)
        for program in programs(self.options.programs):
            with tempfile.NamedTemporaryFile(suffix=".json") as stats:

                def rate(machine):
                    run = ["run", program.path, *NO_LIMIT, "-m", machine, "--stats", stats.name]
                    seconds = self.beltsim(*run, "--", *program.arguments)
                    return json.loads(Path(stats.name).read_text())["operations"] / seconds / 1e6

                table.row(program.name, 1, list(map(rate, machines)))
        table.means()

    def variants(self):
        """A sweep over timing alone against as many runs, and `explain` against one."""
        table = Table("in runs", "run s", ["sweep / runs", "explain"])
        for program in programs(self.options.programs):
            arguments, once = ["--", *program.arguments], self.once()
            with tempfile.TemporaryDirectory() as folder:
                sweep = once.beltsim("sweep", program.path, *vary(TIMINGS), "-j", 1, "-o", folder, *arguments)
            settings = itertools.product(*([f"--set={key}={value}" for value in values] for key, values in TIMINGS.items()))
            runs = sum(self.beltsim("run", program.path, *setting, *arguments) for setting in settings)
            run, explain = (self.beltsim(command, program.path, *arguments) for command in ("run", "explain"))
            table.row(program.name, run, [run * sweep / runs, explain])
        table.means()

    def once(self):
        """For sweeps, since a repeat would find its points finished."""
        return Bench(argparse.Namespace(**{**vars(self.options), "repeat": 1}))

    def sweeps(self):
        """Each point of a sweep on one thread, against wasmtime's compile and run."""
        table = Table("sweep point", "wasmtime s", ["ideal", "stalls"])
        for program in programs(self.options.programs):
            compiling, running, _ = self.wasmtime(program.path, [])
            once = self.once()
            times = []
            for mode in MODES:
                with tempfile.TemporaryDirectory() as folder:
                    seconds = once.beltsim("sweep", program.path, *vary(SWEEP), *mode, "-j", 1, "-o", folder)
                times.append(seconds / math.prod(map(len, SWEEP.values())))
            table.row(program.name, compiling + running, times)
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
    named = {"real": Bench.real_programs, "cores": Bench.cores, "variants": Bench.variants}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts | named, help="default: all but `real`, `cores` and `variants`")
    parser.add_argument("programs", nargs="*", help="workloads or .wasm files, also FILE.wasm:SIZE; default: the suite")
    parser.add_argument("-m", "--machine", action="append", help="for `long` and `cores`; default: silver and ooo")
    parser.add_argument("--scale", type=float, default=1, help="of the long sizes in workloads/suite.ron")
    parser.add_argument("--repeat", type=int, default=1, help="take the best of so many runs")
    parser.add_argument("--beltsim", default=ROOT / "target" / "release" / "beltsim")
    options = parser.parse_args()
    for part in [(parts | named)[options.part]] if options.part else parts.values():
        part(Bench(options))


if __name__ == "__main__":
    main()
