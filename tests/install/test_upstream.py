"""Differential testing against upstream, with the installed wheel and cargo."""

import os
import re
import subprocess

import pytest

from tests.support import pages

PAGE = pages.ROOT / "docs" / "comparing.md"


@pytest.fixture
def shell(environment, wheel):
    """Runs commands one after the other in a directory, as in one terminal."""
    installed = environment()
    installed.install(wheel)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"PATH": f"{installed.bin}:{variables['PATH']}", "CLONE": str(pages.ROOT)}

    def run(commands):
        done = subprocess.run(
            ["sh", "-ec", f"{commands}\npwd"],
            cwd=run.directory,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        printed = done.stdout
        if done.returncode == 0:
            *lines, last = printed.splitlines(keepends=True)
            printed, run.directory = "".join(lines), run.directory / last.rstrip("\n")
        return done.returncode, printed

    run.directory = installed.directory
    return run


def test_the_manual_leads_to_a_passing_comparison_and_a_failing_one(shell):
    statuses = []
    for block in (token for token in pages.tokens(PAGE) if token.type == "fence"):
        if block.info == "sh":
            status, printed = shell(block.content)
            assert status == 0, printed
        elif block.info == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block.content, re.M):
                status, printed = shell(command)
                assert re.fullmatch("(?s:.*)".join(map(re.escape, shown.split("...\n"))), printed)
                statuses.append(status)
        else:
            name = re.match(r"(?://|#) (\S+)\n", block.content)[1]
            (shell.directory / name).write_text(block.content)
    assert statuses == [0, 1]


def test_the_fuzzer_runs(shell):
    status, printed = shell("cubecl fuzz --upstream 0.11.4 --programs 2 --seed 1")
    assert status == 0, printed
