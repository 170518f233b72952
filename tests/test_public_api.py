"""The public names and signatures are those in public_api.txt, which `make public-api` rewrites.

Annotations are left out, since their text differs between versions of Python.
"""

import enum
import importlib
import inspect
import typing
from pathlib import Path

from cubecl import AddressType, Array, CompileError, abi, cpp, cube, cuda, f32, testing, types
from cubecl.testing._programs.strategy import GeneratedProgram

LIST = Path(__file__).with_name("public_api.txt")
MODULES = ["cubecl"] + [
    f"cubecl.{name}"
    for name in ("abi", "cmma", "cpp", "cuda", "math", "random", "testing", "types")
]
PROTOCOLS = {"__call__", "__class_getitem__", "__dlpack__", "__dlpack_device__", "__len__"}


@cube
def kernel(a: f32, x: Array[f32]):
    x[0] = a


def samples():
    """Instances, for the attributes that their classes do not declare."""
    packer = abi.Packer([f32, Array[f32]])
    source = kernel.emit("cuda", 1)
    return [
        *(AddressType.U32, CompileError("message"), Array[f32], kernel, source),
        *(packer, packer.info, packer.info.metadata, packer.info.sized_meta, abi.Alias(0)),
        *(abi.InfoBuilder(), abi.MetadataBuilder("0.9"), abi.ScalarBuilder()),
        *(cpp.Body(), cpp.Barrier(0), cpp.Pipeline(0), cpp.ConstArray(0, f32, [1])),
        *(cpp.LocalArray(0, f32, 1), cpp.SharedMemory(0, f32, 1)),
        cuda.RawKernel(str(source), source.name, [f32, Array[f32]]),
        *testing.read_capture(Path(__file__).parent / "host" / "saxpy-v1.launch"),
        GeneratedProgram.__new__(GeneratedProgram),
        *(f32, types.VectorType(f32, 2), types.ArrayType(f32, 2), types.AtomicType(f32)),
    ]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "cls")]
    return str(inspect.Signature(bare))


def member(owner, name):
    value = getattr(owner, name, None)
    return name + (signature(value) if inspect.isroutine(value) else "")


def is_ours(cls):
    return cls.__module__.partition(".")[0] == "cubecl"


def describe_class(path, cls, public, instances):
    """Its constructor and bases, then the members that no public base has."""
    bases = [base for base in cls.__mro__[1:-1] if base in public or not is_ours(base)]
    bases = [base for base in bases if base is not typing.Generic]
    owners = [owner for owner in cls.__mro__ if is_ours(owner)]
    is_made = cls in public and any({"__init__", "__new__"} & vars(o).keys() for o in owners)
    arguments = signature(cls) if is_made and not issubclass(cls, enum.Enum) else ""
    yield f"{path}{arguments}: class" + "".join(f" < {base.__name__}" for base in bases[:1])

    names = {name for o in owners for name in [*vars(o), *inspect.get_annotations(o)]}
    names.update(*(getattr(i, "__dict__", ()) for i in instances if type(i) is cls))
    for name in sorted(names):
        if name.startswith("_") and name not in PROTOCOLS:
            continue
        text = member(cls, name)
        if not any(name in dir(base) and member(base, name) == text for base in bases):
            yield f"{path}.{text}"


def describe():
    modules = {name: importlib.import_module(name) for name in MODULES}
    exported = {
        f"{path}.{name}": getattr(module, name)
        for path, module in modules.items()
        for name in sorted(module.__all__)
    }
    public = {value for value in exported.values() if inspect.isclass(value)}
    public.remove(type(kernel))  # It is exported for annotations, and only `@cube` makes one.
    instances = samples()
    first_paths = {}
    for path, value in exported.items():
        first = first_paths.setdefault(id(value), path)
        if first != path:
            yield f"{path} = {first}"
        elif inspect.isclass(value) and value in public:
            yield from describe_class(path, value, public, instances)
        else:
            yield path + (signature(value) if inspect.isroutine(value) else "")
    # Users hold objects of these classes, though they cannot import the classes.
    held = {type(value) for value in [*instances, *exported.values()]} - public
    held = {cls for cls in held if not issubclass(cls, types.Type)}
    for cls in sorted(filter(is_ours, held), key=lambda cls: cls.__name__):
        yield from describe_class(f"<{cls.__name__}>", cls, public, instances)


def test_the_public_names_and_signatures_are_the_listed_ones():
    assert list(describe()) == LIST.read_text().splitlines(), "if meant, run `make public-api`"


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in describe()))
