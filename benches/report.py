"""Results as text for a terminal, and as the tables and the chart of docs/performance.md."""

import platform
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

from benches.measure import ROOT

PAGE = ROOT / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")
BEGIN, END = "<!-- begin results -->", "<!-- end results -->"

PACKAGES = {
    "NumPy": "numpy",
    "Numba": "numba",
    "Warp": "warp-lang",
    "Taichi": "taichi",
    "tvm-ffi": "apache-tvm-ffi",
    "torch": "torch",
}


def machine(threads):
    from cubecl._backends.cpu import toolchain

    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    flags = cpu.get("flags", "").split()
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else platform.machine()
    compiler = toolchain.find_compiler().run(["--version"]).partition("\n")[0]
    packages = ", ".join(f"{name} {version(package)}" for name, package in PACKAGES.items())
    return (
        f"{cpu.get('model name', platform.machine())} ({vectors}), {threads} threads, "
        f"{platform.system()}, {compiler}, Python {platform.python_version()}.\n{packages}."
    )


def _figures(row):
    """Each name with its figure. A time also has its ratio to the row's first."""
    if row.unit != "s":
        return [(name, f"{count:,} {row.unit}") for name, count in row.figures.items()]
    (name, first), *others = row.figures.items()
    return [(name, _time(first))] + [(n, f"{_time(t)} ({t / first:,.2f}x)") for n, t in others]


def _time(seconds):
    scale, unit = next(
        (pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0]),
        (1e-9, "ns"),
    )
    value = seconds / scale
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def plain(row, judged):
    lines = [row.work, *(f"  {name:<28}{figure}" for name, figure in _figures(row))]
    if judged:
        for target in row.targets:
            verdict = "met" if target.met else "MISSED"
            lines.append(f"  {verdict}: {target.wanted} ({target.measured})")
    return "\n".join(lines)


def plain_case(timing, judged):
    verdict = f"  MISSED: over {timing.limit}x" if judged and timing.missed else ""
    return (
        f"{timing.case:<18}{_time(timing.ours):>9}  {timing.peer}{_time(timing.theirs):>9}"
        f"{timing.ratio:>8.2f}x the time  cold{_time(timing.first_launch):>8}{verdict}"
    )


def summary(rows):
    verdicts = [target.met for row in rows for target in row.targets]
    return f"{sum(verdicts)} of {len(verdicts)} targets are met."


def table(rows):
    lines = ["| work | measured | target | result |", "|---|---|---|---|"]
    for row in rows:
        cells = (
            [row.work],
            [f"{name}: {figure}" for name, figure in _figures(row)],
            [target.wanted for target in row.targets],
            [f"{'met' if t.met else '**missed**'}: {t.measured}" for t in row.targets],
        )
        lines.append(f"| {' | '.join('<br>'.join(cell) for cell in cells)} |")
    return "\n".join(lines)


def case_table(timings):
    """A section for the cases of one group."""
    group, peer = timings[0].group, timings[0].peer
    mean = geometric_mean(timing.ratio for timing in timings)
    worst = max(timings, key=lambda timing: timing.ratio)
    lines = [
        f"### {group.capitalize()} kernels",
        "",
        f"Here a ratio is our time over {peer}'s, and a bold one is over its limit. The geometric",
        f"mean is {mean:.2f}, and the worst is {worst.ratio:.2f}, for `{worst.case}`.",
        "",
        f"| case | cubecl | {peer} | ratio | limit | cold first launch |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for t in timings:
        ratio = f"**{t.ratio:.2f}**" if t.missed else f"{t.ratio:.2f}"
        cells = (f"`{t.case}`", _time(t.ours), _time(t.theirs), ratio, str(t.limit or "none"))
        lines.append(f"| {' | '.join(cells)} | {_time(t.first_launch)} |")
    return "\n".join(lines)


def chart(rows, path):
    """A bar for each target against a peer."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    bars = [(row.work, target) for row in rows for target in row.targets if target.speed]
    labels = [f"{work.partition(':')[0]}, against {target.speed[0]}" for work, target in bars]
    _, ratios, wanted = zip(*(target.speed for _, target in bars), strict=True)
    places = range(len(bars))

    figure = Figure(figsize=(9, 1.2 + 0.3 * len(bars)), layout="constrained")
    axes = figure.subplots()
    colours = ["#4c8fc0" if target.met else "#e8853d" for _, target in bars]
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.plot(wanted, places, "k|", markersize=14)
    for place, ratio, least in zip(places, ratios, wanted, strict=True):
        axes.text(1.06 * max(ratio, least, 1), place, f"{ratio:.2f}x", va="center")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xlim(min(*ratios, *wanted, 1) / 1.3, max(*ratios, *wanted) * 2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("Speed over the peer's. A tick is the target; orange misses it.")
    axes.set_yticks(places, labels)
    axes.set_ylim(len(bars) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cubecl"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def write(rows, timings, machine):
    page = PAGE.read_text(encoding="utf-8")
    before, after = page[: page.index(BEGIN)], page[page.index(END) :]
    chart(rows, CHART)
    picture = f"![Speed beside each peer]({CHART.name})"
    groups = [case_table(list(cases)) for _, cases in groupby(timings, lambda t: t.group)]
    results = "\n\n".join([BEGIN, machine, summary(rows), picture, table(rows), *groups, ""])
    PAGE.write_text(before + results + after, encoding="utf-8")
