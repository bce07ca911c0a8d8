#!/usr/bin/env python3
"""Runs built workloads under wasmtime (pip install wasmtime), to choose their sizes.

usage: measure.py [NAME]...

Prints the WebAssembly operators executed at the default size, and the run time
at the long size. Fails if a workload does.
"""

import re
import sys
import time
from pathlib import Path

import wasmtime

ROOT = Path(__file__).resolve().parent.parent
FUEL = 1 << 60


def execute(name, size, metered):
    """Returns the fuel used if `metered`, else the seconds taken."""
    config = wasmtime.Config()
    config.consume_fuel = metered
    engine = wasmtime.Engine(config)
    store = wasmtime.Store(engine)
    if metered:
        store.set_fuel(FUEL)
    wasi = wasmtime.WasiConfig()
    wasi.argv = [name, size]
    wasi.inherit_stderr()
    store.set_wasi(wasi)
    linker = wasmtime.Linker(engine)
    linker.define_wasi()
    module = wasmtime.Module.from_file(engine, str(ROOT / "wasm" / f"{name}.wasm"))
    start = linker.instantiate(store, module).exports(store)["_start"]
    began = time.process_time()
    try:
        start(store)
    except wasmtime.ExitTrap as trap:
        sys.exit(f"{name} {size}: exit status {trap.code}")
    return FUEL - store.get_fuel() if metered else time.process_time() - began


def main():
    entry = r'name: "(\w+)".* size: (\d+).* long_size: (\d+)'
    suite = {name: sizes for name, *sizes in re.findall(entry, (ROOT / "suite.ron").read_text())}
    print(f"{'workload':10}{'size':>6}{'operators':>12}{'long size':>11}{'seconds':>9}")
    for name in sys.argv[1:] or suite:
        if name not in suite:
            sys.exit(f"{name} is not in suite.ron; run build.sh first")
        size, long_size = suite[name]
        fuel = execute(name, size, metered=True)
        seconds = execute(name, long_size, metered=False)
        print(f"{name:10}{size:>6}{fuel:>12,}{long_size:>11}{seconds:>9.2f}")


if __name__ == "__main__":
    main()
