#!/usr/bin/env python3
"""Compares a dynamic core's cycles with those that wasmtime takes on the host that it describes.

Needs `cargo build --release` and `pip install wasmtime`. docs/cores.md has the method.
"""

import argparse
import json
import math
import statistics
import subprocess
import tempfile
from pathlib import Path

from speed import NO_LIMIT, ROOT, programs, wasmtime_run

PASSES, SUMS = 1_000_000, 100
# Each sum needs the one before, and no compiler can know the addend.
CHAIN = f"""(module (memory (export "memory") 1) (func (export "_start") (local $i i32) (local $x i64) (local $y i64)
  (local.set $y (i64.load (i32.const 0)))
  (loop {"(local.set $x (i64.add (local.get $x) (local.get $y))) (local.set $y (i64.add (local.get $y) (local.get $x)))" * (SUMS // 2)}
    (br_if 0 (i32.ne (i32.const {PASSES}) (local.tee $i (i32.add (local.get $i) (i32.const 1))))))
  (i64.store (i32.const 0) (local.get $y))))"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help="workloads, or FILE.wasm:SIZE; default: the suite")
    parser.add_argument("-m", "--machine", default=ROOT / "benches" / "zen5.ron", help="the host, as a machine file")
    parser.add_argument("--scale", type=float, default=0.03, help="of the long sizes in workloads/suite.ron")
    parser.add_argument("--repeat", type=int, default=9, help="take the best of so many runs on the host")
    parser.add_argument("--beltsim", default=ROOT / "target" / "release" / "beltsim")
    options = parser.parse_args()

    def seconds(path, arguments):
        return wasmtime_run(path, arguments, runs=options.repeat)[1]

    with tempfile.TemporaryDirectory() as folder:
        chain, stats = Path(folder, "chain.wat"), Path(folder, "stats.json")
        chain.write_text(CHAIN)
        hertz = PASSES * SUMS / seconds(chain, [])
        print(f"The host's clock is {hertz / 1e9:.2f} GHz.\n\n{'':<10}{'host':>14}{'model':>14}{'error':>9}{'per cycle':>11}")
        rows = []
        for program in programs(options.programs):
            arguments = program.arguments or [str(max(2, round(program.long_size * options.scale)))]
            run = [options.beltsim, "run", program.path, "-q", "-m", options.machine, *NO_LIMIT, "--stats", stats]
            subprocess.run([*run, "--", *arguments], check=True, stdout=subprocess.DEVNULL)
            counts, host = json.loads(stats.read_text()), hertz * seconds(program.path, arguments)
            model, operations = counts["cycles"], counts["operations"]
            rows.append((host, model, operations))
            print(f"{program.name:<10}{host:>14,.0f}{model:>14,}{model / host - 1:>+9.0%}{operations / model:>11.2f}", flush=True)

    def correlation(scale):
        return statistics.correlation(*([math.log(row[side] / scale(row)) for row in rows] for side in (0, 1)))

    print(f"\nmean error {statistics.mean(abs(model / host - 1) for host, model, _ in rows):.1%}")
    print(f"model / host {statistics.geometric_mean(model / host for host, model, _ in rows):.2f} in the geometric mean")
    print(f"correlation of logarithms: {correlation(lambda row: 1):.2f} for cycles, {correlation(lambda row: row[2]):.2f} for cycles per operation")


if __name__ == "__main__":
    main()
