"""Compiles random programs as a user's would be, and compares them with the reference evaluator.

python -m tests.programs --seeds 0:1000 --jobs 2
CXX='clang++ -march=haswell' python -m tests.programs --seeds 17 --reduce --write fault.py
"""

import argparse
import base64
import inspect
import multiprocessing
import os
import pickle
import shlex
import signal
import sys
import tempfile
import time
import traceback
import zlib
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cubecl import Array, cube, i32
from cubecl.testing._programs.generator import generate
from cubecl.testing._programs.reducer import Case, reductions
from tests.support import launch_check

# Seconds on the clock for one build, the C++ compiler included.
_PATIENCE = 300


class Failure(NamedTuple):
    kind: str
    details: str
    build: str


def builds(seed):
    """Every program is built as users get it, and one in eight in each of two other ways."""
    return ["plain", *{3: ["sanitized"], 7: ["unoptimized"]}.get(seed % 8, [])]


def compilers():
    """g++ and clang++, for each instruction set that this machine has."""
    targets = [""]
    if os.uname().machine == "x86_64":
        has_avx2 = "avx2" in Path("/proc/cpuinfo").read_text().split()
        targets += [" -march=haswell"] * has_avx2 + [" -march=x86-64"]
    return [command + target for target in targets for command in ("g++", "clang++")]


def script(program, launches, build):
    """A program that needs only NumPy and cubecl, and raises if the kernel is wrong."""
    plain = [
        ({name: tuple(v) if name in after else v for name, v in before.items()}, after, wraps)
        for before, after, wraps in launches
    ]
    data = base64.b64encode(zlib.compress(pickle.dumps(plain), 1))
    launch = "launch" if program.checked else "launch_unchecked"
    return "\n".join(
        [
            program.source,
            inspect.getsource(launch_check),
            "import base64, pickle, zlib",
            f"launches = pickle.loads(zlib.decompress(base64.b64decode({data})))",
            f"check_launches(kernel.{launch}, {program.cube_count}, {program.cube_dim}, "
            f"launches, {build!r})\n",
        ]
    )


def _check_here(program, launches, build):
    kernel = program.kernel()
    launch = kernel.launch if program.checked else kernel.launch_unchecked
    launch_check.check_launches(launch, program.cube_count, program.cube_dim, launches, build)


def check(program, launches, build, seconds):
    """The failure of one build, if any. It runs in a child process, which may crash or hang."""
    with tempfile.TemporaryDirectory(prefix="cubecl-program-") as name:
        report = Path(name, "report")
        if (child := os.fork()) == 0:
            try:
                os.environ["CUBECL_CACHE_DIR"] = tempfile.tempdir = name
                signal.setitimer(signal.ITIMER_PROF, seconds)
                signal.alarm(_PATIENCE)
                _check_here(program, launches, build)
            except launch_check.Mismatch as error:
                report.write_text(f"mismatch\n{error}")
            except BaseException as error:
                report.write_text(f"{type(error).__name__}\n{traceback.format_exc(-4)}")
            else:
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == 0:
            return None
        if report.exists():
            return Failure(*report.read_text().split("\n", 1), build)
        if -status in (signal.SIGPROF, signal.SIGALRM):
            return Failure("hang", "it ran out of time", build)
        return Failure("crash", signal.strsignal(-status) if status < 0 else "it exited", build)


def examine(options, seed):
    """The seed's compiler, and its failure if it has one."""
    if options.all_compilers:
        # Each compiler gets eight seeds in a row, and so each of the builds.
        os.environ["CXX"] = options.all_compilers[seed // 8 % len(options.all_compilers)]
    compiler = os.environ.get("CXX", "c++")
    try:
        program, launches = generate(seed, is_sanitized="sanitized" in builds(seed))
    except Exception:
        return seed, compiler, Failure("fault of the tester", traceback.format_exc(-4), "no")
    failures = (check(program, launches, build, options.timeout) for build in builds(seed))
    failure = next(filter(None, failures), None)
    if failure and options.reduce:

        def fails(case):
            found = check(case.program, [case.launch], failure.build, options.timeout)
            return bool(found) and found.kind == failure.kind

        # A fault that needs several launches is left as it is.
        if case := next(filter(fails, (Case(program, launch) for launch in launches)), None):
            *_, case = case, *reductions(case, lambda cases: [*map(fails, cases)], batch=1)
            program, launches = case.program, [case.launch]
        failure = check(program, launches, failure.build, options.timeout) or failure
        shape = f"{program.cube_count} cubes of {program.cube_dim}"
        failure = failure._replace(details=f"{failure.details}\n{shape}\n{program.source}")
    if options.write:
        text = script(program, launches, failure.build if failure else "plain")
        options.write.write_text(f"# Seed {seed}, with CXX={shlex.quote(compiler)}\n{text}")
    return seed, compiler, failure


@cube
def _first(x: Array[i32]):
    x[0] = 1


def _seeds(text):
    bounds = [[int(end) for end in part.split(":")] for part in text.split(",")]
    return [seed for ends in bounds for seed in (range(*ends) if ends[1:] else ends)]


def _parse():
    parser = argparse.ArgumentParser(prog="python -m tests.programs", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("--seeds", type=_seeds, default="0:336", help="such as 0:1000, or 3,17,40:50")
    add("--jobs", type=int, default=1, help="processes at a time; 0 is one for each core")
    add(
        "--all-compilers",
        action="store_const",
        const=compilers(),
        help="share the seeds out among g++ and clang++ and the instruction sets, in place of CXX",
    )
    add("--timeout", type=float, default=20, help="CPU seconds of a build, without the compiler's")
    add("--reduce", action="store_true", help="shrink each program that fails, and print it")
    add("--write", type=Path, metavar="PATH", help="write one seed as a stand-alone script")
    options = parser.parse_args()
    if not options.seeds or (options.write and len(options.seeds) > 1):
        parser.error("give at least one seed, and only one with --write")
    return options


def main():
    options, start = _parse(), time.monotonic()
    # This imports the compiler once, for all the children.
    _first.emit("cpu", 1)
    matched, failed = Counter(), []
    with multiprocessing.get_context("fork").Pool(options.jobs or None) as pool:
        results = pool.imap_unordered(partial(examine, options), options.seeds)
        for done, (seed, compiler, failure) in enumerate(results, 1):
            matched[compiler] += not failure
            if failure:
                failed.append(seed)
                where = f"{failure.build} build, CXX={shlex.quote(compiler)}"
                print(f"seed {seed}: {failure.kind} ({where})\n{failure.details}", flush=True)
            if done % 50 == 0:
                seconds = time.monotonic() - start
                print(f"{done} done, {len(failed)} failed, {seconds:.0f} s", flush=True)
        pool.close()
        pool.join()
    for compiler, count in sorted(matched.items()):
        print(f"{count:6} matched under {compiler}")
    if failed:
        print(f"failed: --seeds {','.join(map(str, sorted(failed)))}")
    total, seconds = len(options.seeds), time.monotonic() - start
    print(f"{matched.total()} of {total} programs matched in {seconds:.0f} s")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
