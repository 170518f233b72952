"""What an editor shows over each built-in, asked of pyright's language server."""

import importlib
import inspect
import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

import cubecl

MODULES = ["cubecl", "cubecl.cmma", "cubecl.math", "cubecl.random"]
# These are Python's own, whose stubs have no docstrings.
CONSTANTS = {"e", "inf", "nan", "pi", "tau"}
CLASSES = [cubecl.Array, cubecl.Tensor, cubecl.Vector, cubecl.Atomic, cubecl.Barrier]
CLASSES += [cubecl.Pipeline, cubecl.random.Philox]

NAMES = [
    f"{module}.{name}"
    for module in MODULES
    for name in importlib.import_module(module).__all__
    if name not in CONSTANTS
]
MEMBERS = {
    f"{cls.__name__.lower()}.{name}": member
    for cls in CLASSES
    for name, member in inspect.getmembers(cls)
    if not name.startswith("_")
}
PRELUDE = f"""\
from typing import Literal
import {", ".join(MODULES)}
from cubecl import Array, Atomic, Barrier, Pipeline, Tensor, Vector, cube, f32, u32

@cube
def kernel(
    array: Array[f32], tensor: Tensor[f32], vector: Vector[f32, Literal[4]], atomic: Atomic[u32],
    barrier: Barrier, pipeline: Pipeline, philox: cubecl.random.Philox,
) -> None:
"""


class Server:
    """A client of the Language Server Protocol, which ignores what it did not ask for."""

    def __init__(self, process):
        self.process = process

    def tell(self, method, params, **fields):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def ask(self, method, params):
        self.tell(method, params, id="question")
        while True:
            length = int(self.process.stdout.readline().removeprefix(b"Content-Length:"))
            self.process.stdout.readline()
            message = json.loads(self.process.stdout.read(length))
            if message.get("id") == "question":
                return message["result"]


@contextmanager
def language_server(folder):
    command = ["pyright-langserver", "--stdio"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        server = Server(process)
        server.ask("initialize", {"rootUri": folder.as_uri(), "capabilities": {}})
        server.tell("initialized", {})
        settings = {"python": {"pythonPath": sys.executable}}
        server.tell("workspace/didChangeConfiguration", {"settings": settings})
        yield server
        server.ask("shutdown", None)
        server.tell("exit", None)


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """For each expression, the text under the type when the pointer is on its last name."""
    expressions = [*NAMES, *MEMBERS, "kernel.launch"]
    path = tmp_path_factory.mktemp("project") / "kernels.py"
    text = PRELUDE + "".join(f"    {expression}\n" for expression in expressions)
    path.write_text(text)
    document, found = {"uri": path.as_uri()}, {}
    with language_server(path.parent) as server:
        opened = document | {"languageId": "python", "version": 1, "text": text}
        server.tell("textDocument/didOpen", {"textDocument": opened})
        for line, expression in enumerate(expressions, PRELUDE.count("\n")):
            where = {"line": line, "character": 3 + len(expression)}
            hover = server.ask("textDocument/hover", {"textDocument": document, "position": where})
            found[expression] = hover["contents"]["value"].partition("\n\n")[2].strip()
    return found


def test_every_name_has_a_description_of_its_own(shown):
    texts = [shown[name] for name in NAMES]
    lacking = [name for name in NAMES if not shown[name] or texts.count(shown[name]) > 1]
    assert not lacking, lacking


def test_every_member_shows_its_docstring(shown):
    first_lines = {name: inspect.getdoc(member).splitlines()[0] for name, member in MEMBERS.items()}
    assert [name for name, line in first_lines.items() if line not in shown[name]] == []


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("cubecl.UNIT_POS", "number in its cube"),
        ("cubecl.f32", "float of 32 bits"),
        ("cubecl.shared_array", "the units of a cube share"),
        ("cubecl.math.rsqrt", "1 / sqrt(x)"),
        ("cubecl.math.hypot", "no overflow"),
        ("kernel.launch", "cube_count"),
    ],
)
def test_the_description_is_of_that_name(shown, expression, words):
    assert words in shown[expression]
