"""`cubecl fuzz`."""

from __future__ import annotations

import argparse
import os
import secrets
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cubecl.testing._fuzz.campaign import Campaign

_INTERRUPTED = 130
_SHOWN_SEEDS = 10


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "have upstream compile random kernels, and compare their results with ours"
    fuzz = commands.add_parser(
        "fuzz",
        help=summary,
        description=f"{summary}. It needs cargo and a C++ compiler, and no GPU.",
        epilog="It exits with 1 if there is a mismatch, and with 2 on an error.",
    )
    add = fuzz.add_argument
    add("--upstream", default="0.11.4", metavar="RELEASE", help="default: %(default)s")
    add("--programs", type=_at_least(1), default=100, metavar="N", help="default: %(default)s")
    add(
        "--seed",
        type=_at_least(0),
        metavar="S",
        help="that of the first program; the next has S + 1, and so on. Default: a random one",
    )
    add(
        "--shrink",
        type=_at_least(0),
        default=3,
        metavar="N",
        help="shrink the N shortest mismatches of each symptom; default: %(default)s",
    )
    add(
        "--out",
        type=Path,
        default=Path("cubecl-fuzz"),
        metavar="DIRECTORY",
        help="each mismatch gets a new directory in it; default: %(default)s",
    )
    add("--jobs", type=_at_least(1), metavar="N", help="processes at a time; default: the cores")
    fuzz.set_defaults(run=_fuzz)


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isascii() and text.isdigit()) or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected an integer from {least} up, not {text!r}")
        return int(text)

    return parse


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _fuzz(options: argparse.Namespace) -> int:
    from cubecl.testing._fuzz.campaign import Campaign
    from cubecl.testing._fuzz.isolation import Children
    from cubecl.testing._upstream import Upstream

    upstream = Upstream(options.upstream)
    _check_writable(options.out)
    seed = secrets.randbelow(10**9) if options.seed is None else options.seed
    _say(f"cubecl fuzz --upstream {upstream.release} --programs {options.programs} --seed {seed}")
    # These end it as Ctrl-C does: with a summary, and no child left behind. `nohup` ignores one.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="cubecl-fuzz-") as scratch:
        children = Children(options.jobs or os.cpu_count() or 1, Path(scratch))
        campaign = Campaign(upstream, children, options.out, _say)
        try:
            campaign.prepare()
            campaign.compare(range(seed, seed + options.programs))
            campaign.shrink(options.shrink)
        except KeyboardInterrupt:
            _say("interrupted")
            return 1 if campaign.mismatched else _INTERRUPTED
        finally:
            if campaign.done:
                _summarize(campaign)
    return int(bool(campaign.mismatched))


def _check_writable(folder: Path) -> None:
    """Now, and not at the first mismatch, which may be an hour away. It is made only then."""
    nearest = next(
        path for path in (folder.absolute(), *folder.absolute().parents) if path.exists()
    )
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise OSError(f"cannot write to {folder}: {nearest} is no writable directory")


def _summarize(campaign: Campaign) -> None:
    for symptom, reports in campaign.reports.items():
        print(f"\n{len(reports)} x {symptom}")
        shrunk = sum(report.is_shrunk for report in reports)
        for report in reports[: max(shrunk, _SHOWN_SEEDS)]:
            print(f"  {report.folder}: {report.size}{'' if report.is_shrunk else ', not shrunk'}")
        if (more := len(reports) - max(shrunk, _SHOWN_SEEDS)) > 0:
            print(f"  and {more} more")
    for reason, count in campaign.inexpressible.most_common():
        print(f"\n{count} x left out: {reason}")
    print(
        f"\nin {campaign.seconds:.0f} s: {campaign.matched} matched, "
        f"{campaign.mismatched} mismatched, {campaign.inexpressible.total()} left out"
    )
