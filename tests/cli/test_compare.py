import re
import struct
import subprocess
import sys

import pytest

from cubecl._cli.signature import parse_signature
from cubecl.abi import Alias, Packer, TensorMap, TensorSpec
from cubecl.testing import assert_info_equal
from cubecl.types import bool_, f16, f32, u32, usize
from cubecl.types._parameters import Array, Atomic, Tensor, Vector

SIGNATURE = ("--signature", "x: Tensor[f32], n: usize")
PACKER = Packer({"x": Tensor[f32], "n": usize})
BINDING = PACKER.pack(TensorSpec((2, 2), (20, 3), 32), 200)
OTHER = PACKER.pack(TensorSpec((2, 2), (20, 4), 32), 200)
RAW, WORDS = bytes(BINDING), BINDING.data.tolist()
STRUCT = f"MetadataBindingInfo {{ data: {WORDS}, dynamic_metadata_offset: 4 }}"


def pretty(spell):
    items = "".join(f"        {spell(word)},\n" for word in WORDS)
    offset = f"    dynamic_metadata_offset: {spell(4)},\n"
    return f"MetadataBindingInfo {{\n    data: [\n{items}    ],\n{offset}}}\n"


FORMS = {
    "raw": (RAW,),
    "hex": (RAW.hex(),),
    "wrapped upper-case hex": (RAW.hex("\n", 30).upper() + "\n",),
    "spaced hex": (RAW.hex(" "),),
    "hex after 0x": ("0x" + RAW.hex(),),
    "list": (str(WORDS),),
    "list without brackets": (str(WORDS)[1:-1],),
    "struct": (STRUCT,),
    "pretty struct": (pretty(str),),
    "pretty struct in hex": (pretty(hex),),
    "saved on Windows": ("\ufeff" + pretty(str).replace("\n", "\r\n"),),
    "dbg": (f"[src/main.rs:12:5] &info.data = {WORDS}",),
    "log line": (f"[2025-01-31T10:00:00Z DEBUG cubecl] info {WORDS}",),
    "coloured log line": (f"\x1b[2m2025-01-31\x1b[0m \x1b[34mDEBUG\x1b[0m {STRUCT}",),
    "enclosing struct": (f"KernelArguments {{ buffers: [], info: {STRUCT}, tensor_maps: [] }}",),
    "literal": (f"vec![{', '.join(f'{word:_}u64' for word in WORDS)}]",),
    "bytes": (str(list(RAW)), "--word-size", 1),
    "u32 words": (str(list(struct.unpack("12I", RAW))), "--word-size", 4),
    "bare hex words": (f"[{', '.join(f'{word:x}' for word in WORDS)}]", "--input", "hex"),
}


@pytest.mark.parametrize("form", FORMS)
def test_explain_reads_each_form_of_a_dump(cubecl, tmp_path, form):
    content, *options = FORMS[form]
    path = tmp_path / "dump"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert cubecl("explain", *SIGNATURE, *options, path) == (0, PACKER.explain(RAW) + "\n", "")


@pytest.mark.parametrize("form", [form for form in FORMS if form != "raw" and not FORMS[form][1:]])
def test_assert_info_equal_reads_the_same_text(form):
    (text,) = FORMS[form]
    assert_info_equal(PACKER, BINDING, text)
    with pytest.raises(AssertionError, match=r"x\.stride\(1\): 3 != 4$"):
        assert_info_equal(PACKER, text, OTHER)


def test_a_dump_of_another_release_names_its_format_and_that_release_reads_it(cubecl):
    dump = str(Packer(PACKER._entries, "0.7").pack(TensorSpec((2, 2)), 0).data.tolist())
    for command in (("explain", *SIGNATURE, dump), ("diff", *SIGNATURE, STRUCT, dump)):
        status, _, errors = cubecl(*command)
        assert status == 2
        assert "It fits format 0.5 or 0.7 with u32 addresses" in errors
    assert cubecl("diff", *SIGNATURE, "--abi", "0.8.1", dump, dump) == (0, "", "")


def test_the_command_runs_as_a_module_and_reads_standard_input():
    command = [sys.executable, "-m", "cubecl", "diff", *SIGNATURE, "-", bytes(OTHER).hex()]
    run = subprocess.run(command, input=RAW, capture_output=True)
    assert (run.returncode, run.stdout, run.stderr) == (1, b"x.stride(1): 3 != 4\n", b"")


def test_diff_is_silent_on_the_same_launch_in_two_forms(cubecl):
    assert cubecl("diff", *SIGNATURE, STRUCT, RAW.hex()) == (0, "", "")


def test_the_offset_in_a_struct_counts(cubecl):
    wrong = STRUCT.replace("offset: 4", "offset: 5")
    assert cubecl("diff", *SIGNATURE, STRUCT, wrong) == (1, "dynamic_metadata_offset: 4 != 5\n", "")
    status, _, errors = cubecl("explain", *SIGNATURE, wrong)
    assert status == 2
    assert "dynamic_metadata_offset is 5, but this signature makes it 4" in errors


def test_the_words_of_0_7_are_32_bits_and_its_scalar_lists_are_passed_over(cubecl):
    dump = (
        "Bindings { buffers: [], metadata: MetadataBinding { data: [8, 7], static_len: 2 }, "
        "scalars: {UInt(U32): ScalarBinding { length: 1, data: [9] }} }"
    )
    status, output, _ = cubecl("explain", "-s", "a: Array[f32], n: u32", "--abi", "0.7", dump)
    assert status == 0
    assert [line.split()[1:4:2] for line in output.splitlines()[1:]] == [
        ["a.buffer_len", "8"],
        ["a.len", "7"],
    ]


def test_the_address_type_is_an_option(cubecl):
    options = ("-s", "Array[u8]", "--address-type", "U64")
    assert cubecl("diff", *options, "[8, 7]", "[8, 6]") == (1, "arg0.len: 7 != 6\n", "")


@pytest.mark.parametrize(
    ("dump", "message"),
    [
        (RAW[:-4].hex(), "x.stride(1) ends at byte 48, but the dump has only 44 bytes"),
        (str(list(RAW)), "read as 48 words of 8 bytes"),
        (RAW.hex()[:-1], "odd number of digits"),
        (str(WORDS)[:-9], "no closing bracket"),
        (f"{WORDS} {WORDS}", "there are 2 lists"),
        ("[1, 3fc0]", "word 1 is '3fc0', which is no integer; for the output of {:x?}"),
        ("[1,, 2]", "word 1 is ''"),
        ("[1, ...]", "word 1 is '...'"),
        (f"[{2**64}]", "word 0: an integer near"),
        ("0x0000000700000008", "line 1 has '0x'"),
        ("", "n ends at byte 4, but the dump has only 0 bytes"),
        ("missing.bin", "No such file"),
    ],
)
def test_a_bad_dump_is_an_error_and_not_a_difference(cubecl, dump, message):
    status, output, errors = cubecl("diff", *SIGNATURE, STRUCT, dump)
    assert (status, output) == (2, "")
    assert message in errors


@pytest.mark.parametrize("options", [(), ("--input", "list")], ids=["any form", "list"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_dump_in_another_encoding_is_told_to_be_saved_as_utf_8(
    cubecl, tmp_path, encoding, options
):
    (path := tmp_path / "dump.txt").write_text(f"{WORDS}\r\n", encoding=encoding)
    status, output, errors = cubecl("explain", *SIGNATURE, *options, path)
    assert (status, output) == (2, "")
    assert re.search("not UTF-8 text.*UTF-16.*save it as UTF-8", errors.splitlines()[0])


def test_a_dump_that_is_said_to_be_raw_is_not_blamed_on_its_encoding(cubecl, tmp_path):
    (path := tmp_path / "dump").write_bytes(RAW[:-4])
    status, _, errors = cubecl("explain", *SIGNATURE, "--input", "raw", path)
    assert status == 2
    assert "only 44 bytes" in errors.splitlines()[0]


def test_an_argument_that_is_no_file_is_told_from_a_missing_one(cubecl):
    assert cubecl("diff", *SIGNATURE, RAW.hex(), str(WORDS).strip("[]")) == (0, "", "")
    assert "xxd -p" in cubecl("explain", *SIGNATURE, RAW.hex(":"))[2]
    for name in "dump[1].txt", "a, b.bin", "dump":
        assert "No such file" in cubecl("explain", "--signature", "a: Array[f32]", name)[2]


def test_a_signature_has_every_kind_of_parameter():
    text = "in: Tensor[Vector[f16,4]],\n größe:usize, Array[Atomic[u32]], m: TensorMap[f32], "
    assert parse_signature(text + "out: Alias(0), flag: bool,") == {
        "in": Tensor[Vector[f16, 4]],
        "größe": usize,
        "arg2": Array[Atomic[u32]],
        "m": TensorMap[f32],
        "out": Alias(0),
        "flag": bool_,
    }
    assert parse_signature(" ") == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x: exit(7)", "found 'exit' at character 4"),
        ("x: Tensor[f32", "expected ']', found the end"),
        ("x: f32 y: f32", "expected ',', found 'y'"),
        ("x: f32, x: u8", "a new name"),
        ("arg1: f32, u8", "arg1 is taken"),
        ("x: Tensor[float]", "the scalar types are e2m1"),
        ("n: Comptime[int]", "leave them out"),
        ("x: Array[Vector[f32, 0]]", "at least 1"),
        ("x: " + "Array[" * 10_000, "found 'Array' at character 10"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_signature_is_never_run(cubecl, text, message):
    status, _, errors = cubecl("explain", "--signature", text, "[]")
    assert status == 2
    assert message in errors
