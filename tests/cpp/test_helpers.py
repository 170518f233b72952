from contextlib import suppress

import pytest

from cubecl._backends.cpp import helpers
from cubecl._backends.cpp.helpers import helper_text
from cubecl._backends.cpu import toolchain

HEADER = """\
// Never emitted.
// section: integers inline | scope: global
// section: include | scope: global
#include <thing>

// section: b a | needs: shared include
void $name();

// section: a | on: cuda hip | needs: shared
void device_a();

// section: shared
void shared();

// section: lonely | on: metal
void lonely();
"""


@pytest.fixture
def headers(tmp_path, monkeypatch):
    shared = tmp_path / "cpp" / "include"
    shared.mkdir(parents=True)
    (shared / "first.hpp").write_text(HEADER)
    monkeypatch.setattr(helpers, "_BACKENDS", str(tmp_path))
    helpers._sections.cache_clear()
    yield shared
    helpers._sections.cache_clear()


@pytest.mark.parametrize("names", [["a", "b"], ["b", "shared", "a", "b"]])
def test_sections_come_once_and_after_what_they_need(headers, names):
    assert helper_text(names, "cpu").split("\n\n") == [
        "#include <thing>",
        "namespace cubecl {",
        "void shared();",
        "void a();",
        "void b();",
        "}  // namespace cubecl\n",
    ]


def test_a_dialects_own_section_wins(headers):
    text = helper_text(["a"], "hip")
    assert "device_a" in text
    assert "#include" not in text


def test_a_section_in_a_backends_folder_is_for_that_backend(headers, tmp_path):
    (tmp_path / "metal" / "include").mkdir(parents=True)
    (tmp_path / "metal" / "include" / "first.hpp").write_text("// section: b\nvoid own_b();")
    assert "own_b" in helper_text(["b"], "metal")
    assert "own_b" not in helper_text(["b"], "cpu")


def test_global_sections_open_no_namespace(headers):
    assert helper_text([], "cpu") == ""
    assert helper_text(["include"], "cpu") == "#include <thing>\n"


def test_a_missing_section_is_named(headers):
    assert "lonely" in helper_text(["lonely"], "metal")
    with pytest.raises(LookupError, match="cpu dialect has no helper named 'lonely'"):
        helper_text(["lonely"], "cpu")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("// section: shared\n", "shared is defined twice"),
        ("// section: c | need: a\n", "unknown field"),
    ],
)
def test_a_faulty_header_is_refused(headers, text, message):
    (headers / "second.hpp").write_text(text)
    with pytest.raises(ValueError, match=message):
        helper_text([], "cpu")


def texts(dialect):
    """Each section that the dialect has, with all that it needs."""
    found = {}
    for name, _ in helpers._sections():
        with suppress(LookupError):
            found[name] = helper_text([name], dialect)
    return found


def test_every_section_has_what_it_needs_in_some_dialect_that_it_is_for():
    usable = {dialect: set(texts(dialect)) for dialect in ("cpu", "cuda", "hip", "metal")}
    usable["*"] = set().union(*usable.values())
    assert [key for key in helpers._sections() if key[0] not in usable[key[1]]] == []


def test_each_cpu_section_lists_all_that_it_needs(tmp_path):
    """Alone, each must parse. A namespace apiece keeps them from seeing one another."""
    source = tmp_path / "alone.cpp"
    source.write_text(
        "".join(
            f"namespace alone_{index} {{\n{text}}}\n"
            for index, text in enumerate(texts("cpu").values())
        )
    )
    compiler = toolchain.find_compiler()
    output = tmp_path / "alone.so"
    warnings = ["-Wall", "-Wextra", "-Wno-unused-function"]
    assert compiler.run([*compiler.flags, *warnings, str(source), "-o", str(output)]) == ""
