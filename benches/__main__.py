"""Time cubecl beside its peers, check every result, and judge each target.

A wrong result is an error. A missed target is reported, and is not.
"""

import argparse
import os
import pkgutil
import shutil
import tempfile
import time
from pathlib import Path

from benches import report
from benches.measure import Settings
from benches.ordinary.targets import GROUP_OF
from benches.results import Timing

BENCHMARKS = {
    "pack": "packing:pack",
    "pack-into": "packing:pack_into",
    "pack-torch": "packing:pack_tensors",
    "launch": "launching:same_arrays",
    "shapes": "launching:other_shapes",
    "variants": "launching:many_variants",
    "torch": "launching:torch_tensors",
    "other-ways": "launching:other_ways",
    "stand-in": "stand_in:launches",
    "tuned": "launching:tuned_call",
    "allocations": "memory:allocations",
    "growth": "memory:growth",
    "saxpy": "throughput:saxpy",
    "gelu": "throughput:gelu",
    "softmax": "throughput:softmax",
    "reduction": "throughput:reduction",
    "matmul": "throughput:matmul",
    "time-loop": "time_loop:stencil",
    "structs": "structs:beside_scalars",
    "science": "ordinary.running:science",
    "learning": "ordinary.running:learning",
    "ispc": "ordinary.running:beside_ispc",
    "import": "startup:imports",
    "first-launch": "startup:first_launch",
    "arguments": "scaling:arguments",
    "elements": "scaling:elements",
    "length": "scaling:length",
    "barriers": "scaling:barriers",
}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    names = f"{', '.join(BENCHMARKS)}, or a case of science or learning: {', '.join(GROUP_OF)}"
    parser.add_argument("only", nargs="*", metavar="NAME", help=f"any of {names}")
    parser.add_argument("--quick", action="store_true", help="small sizes, once; judges nothing")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    if unknown := [name for name in options.only if name not in BENCHMARKS | GROUP_OF]:
        parser.error(f"no benchmark is called {unknown[0]!r}: choose from {names}")
    if options.write and (options.quick or options.only):
        parser.error("--write needs a full run: leave out --quick and the names")
    if "ispc" in (options.only or BENCHMARKS) and not shutil.which("ispc"):
        parser.error("ispc is not on PATH: install conda-forge's package of that name")
    return options


def configure(settings):
    """Libraries read these as they are imported, so benchmarks are imported only afterwards."""
    for library in ("CUBECL", "NUMBA", "OMP", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(settings.threads)
    os.environ["TI_CPU_MAX_NUM_THREADS"] = str(settings.threads)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy only computes the expected results.
    os.environ["CUBECL_CACHE_DIR"] = str(settings.scratch / "cubecl")
    os.environ["CUBECL_SANITIZE"] = "0"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or imports would be timed with compilation.
    os.environ["WARP_CACHE_PATH"] = str(settings.scratch / "warp")


def run(name, settings):
    if name in GROUP_OF:
        return pkgutil.resolve_name("benches.ordinary.running:one_case")(settings, name)
    return pkgutil.resolve_name(f"benches.{BENCHMARKS[name]}")(settings)


def main():
    options = parse_arguments()
    rows, timings, judged = [], [], not options.quick
    with tempfile.TemporaryDirectory(prefix="cubecl-benches-") as scratch:
        settings = Settings(options.quick, len(os.sched_getaffinity(0)), Path(scratch))
        configure(settings)
        machine = report.machine(settings.threads)
        print(machine, end="\n\n", flush=True)
        for name in options.only or BENCHMARKS:
            start = time.perf_counter()
            for result in run(name, settings):
                if isinstance(result, Timing):
                    print(report.plain_case(result, judged), flush=True)
                    timings.append(result)
                else:
                    print(report.plain(result, judged), flush=True)
                    rows.append(result)
            if name in BENCHMARKS:
                print(f"({name} took {time.perf_counter() - start:.1f} s)", end="\n\n", flush=True)
    print(report.summary(rows) if judged and rows else "Every result was right.")
    if options.write:
        # Those of `structs` have a table of their own.
        report.write([row for row in rows if not row.work.startswith("Structs")], timings, machine)


if __name__ == "__main__":
    main()
