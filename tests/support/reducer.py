"""Shrinks a random program that fails, by deleting statements."""

from tests.support.random_collectives import NEEDED


def _depth(line):
    return len(line) - len(line.lstrip())


def _without(lines, start):
    """The lines without the statement or the `else` at `start`, or None if it has to stay."""
    line, depth = lines[start], _depth(lines[start])
    if depth == 0 or NEEDED in line:
        return None
    end = start + 1
    while _depth(lines[end]) > depth or lines[end].startswith(("elif", "else"), depth):
        end += 1
    is_alone = _depth(lines[start - 1]) < depth and _depth(lines[end]) < depth
    smaller = lines[:start] + [" " * depth + "pass"] * is_alone + lines[end:]
    return None if smaller == lines else smaller


def reduce(program, launches, still_fails):
    """A program and its launches, from which no one statement can go while `still_fails` holds."""
    before = None
    while before != program.source:
        before, start = program.source, 0
        while start < len(lines := program.source.split("\n")):
            smaller, its_launches = _without(lines, start), None
            if smaller:
                candidate = program._replace(source="\n".join(smaller))
                try:
                    its_launches = candidate.launches()
                except Exception:  # It lacks a name, or uses an unspecified value.
                    its_launches = None
            if its_launches and still_fails(candidate, its_launches):
                program, launches = candidate, its_launches
            else:
                start += 1
    return program, launches
