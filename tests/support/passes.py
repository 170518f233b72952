"""The IR's text on either side of a pass."""

import inspect

from cubecl._compiler.ir.printer import program_text
from cubecl._compiler.passes.pipeline import lower, stages
from tests.support.programs import ProgramBuilder


def before_and_after(subject, dialect, name, cube_dim=64, *, sanitize=False, **options):
    """The body that a pass takes, and the one that it leaves. `name` is as for `emit --ir`.

    A kernel takes `emit`'s options, and first goes through the dialect's earlier passes. The
    program of a `ProgramBuilder` goes through this pass alone.
    """
    if isinstance(subject, ProgramBuilder):
        assert subject.target.dialect == dialect
        passes = subject.backend.passes(subject.target)
        step = passes[stages(passes).index(name) - 1]
        programs = [lower(subject.program, subject.target, steps) for steps in ([], [step])]
        return tuple(body(program_text(program)) for program in programs)

    def finish(translation, backend):
        translation.target = translation.target._replace(sanitize=sanitize)
        names = stages(backend.passes(translation.target))
        previous = names[names.index(name) - 1]
        return tuple(body(translation.ir(backend, stage)) for stage in (previous, name))

    return subject._emit(finish, dialect, cube_dim, **options)


def body(text):
    """The text of a program, without its declarations."""
    return text.partition("\n\n")[2]


def ir(text):
    """Text as the printer gives it, from an indented string."""
    return inspect.cleandoc(text) + "\n"
