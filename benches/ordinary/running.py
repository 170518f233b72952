"""Checks and times the cases: in groups, one by one, and on one thread beside ISPC."""

import importlib
import multiprocessing
import os
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from benches import native
from benches.measure import expression, race
from benches.ordinary import targets
from benches.results import OURS, Row, Timing, within


def science(settings):
    return _group(settings, targets.SCIENCE)


def learning(settings):
    return _group(settings, targets.LEARNING)


def one_case(settings, name):
    group = targets.GROUP_OF[name]
    first_launch = _cold_first_launch(settings, name)
    case = _build(name)
    times = _race(settings, name, {OURS: case.ours, group.peer: case.peer}, case.check)
    ours, theirs = times.values()
    yield Timing(group.name, name, group.peer, ours, theirs, targets.limit(name), first_launch)


def beside_ispc(settings):
    library, description = native.ispc_graphics(settings.scratch)
    one_thread = {"CUBECL_NUM_THREADS": "1"}  # It is read only once in a process.
    for name, title in (("mandelbrot", "Mandelbrot"), ("raymarch", "Ray marching")):
        times = _in_fresh_process(one_thread, _race_ispc, settings, library, name)
        target = within(times, "ISPC", targets.BESIDE_ISPC)
        yield Row(f"{title} on one thread: {description}", times, [target])


def _group(settings, group):
    timings = []
    for name in group.cases:
        [timing] = one_case(settings, name)
        timings.append(timing)
        yield timing
    yield from targets.judge(group, timings)


def _build(name):
    group = targets.GROUP_OF[name]
    [topic] = (topic for topic, names in group.topics.items() if name in names)
    package = importlib.import_module(f"{__package__}.{group.name}")
    cases = importlib.import_module(f"{package.__name__}.{topic}").CASES
    assert list(cases) == group.topics[topic], f"targets.py does not list the cases of {topic}.py"
    return package.build(cases[name])


def _race(settings, name, works, check):
    contenders = {who: expression("work()", work=work) for who, work in works.items()}
    try:
        return race(settings, contenders, check, rounds=12, turn=0.04)
    except AssertionError as error:
        error.add_note(f"The case was {name}.")
        raise


def _race_ispc(settings, library, name):
    problem = _build(name)
    ispc = native.ispc_call(library, name, problem.arguments)
    return _race(settings, name, {OURS: problem.ours, "ISPC": ispc}, problem.check)


def _cold_first_launch(settings, name):
    """In a process and a cache of its own, so that no case gains from the one before it."""
    with tempfile.TemporaryDirectory(dir=settings.scratch) as cache:
        seconds = _in_fresh_process({"CUBECL_CACHE_DIR": cache}, _time_one_launch, name)
        # What was just compiled is what will be checked and raced. The files are renamed into
        # place, as a copy could write over a library that an earlier case has loaded.
        ours = os.environ["CUBECL_CACHE_DIR"]
        shutil.copytree(cache, ours, copy_function=os.replace, dirs_exist_ok=True)
    return seconds


def _time_one_launch(name):
    case = _build(name)
    start = time.perf_counter()
    case.ours()
    return time.perf_counter() - start


def _in_fresh_process(environment, function, *arguments):
    """A call in a process that has yet to import cubecl.

    It is forked from one that holds only the peers, as importing those takes seconds.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["numba", "torch"])
    with ProcessPoolExecutor(1, context, _update_environment, (environment,)) as process:
        return process.submit(function, *arguments).result()


def _update_environment(environment):
    os.environ.update(environment)
