"""Kernels that are methods.

| `self` is | `obj.kernel` is |
|---|---|
| a struct | a `StructMethod`, which passes `obj` as the first argument of its class's kernel |
| any other object | a kernel of its own, in which `self` is a fixed `Comptime` parameter |

The second kind has `obj` in its variants' guards, and must die with `obj`. In a table with weak
keys it would keep its own key alive. So it is stored in `obj.__dict__`, where the collector sees
the cycle.
"""

from __future__ import annotations

import re
from types import FunctionType
from typing import TYPE_CHECKING, Any

from cubecl._compiler.function import CubeFunction, CubeMethod, Definition
from cubecl._runtime.kernel import Kernel
from cubecl.types import AddressType, Type
from cubecl.types._nesting import Nester
from cubecl.types._parameters import ComptimeParameter
from cubecl.types._structs import is_struct

if TYPE_CHECKING:
    from cubecl._backends.compiled import CompiledKernel
    from cubecl.abi._signature import Entry
    from cubecl.cpp import KernelSource

_STORED_AS = "__cubecl_methods__"
# Of the classes and the objects with no `__dict__`, each method keeps this many alive.
_REMEMBERED = 256


def is_method(function: FunctionType) -> bool:
    """Whether a function's first parameter is the object or the class that it is read from."""
    code = function.__code__
    first = code.co_varnames[0] if code.co_argcount else ""
    # A `self` that is declared as a kernel's parameter is passed like any other.
    declared = function.__annotations__.get(first)
    if isinstance(declared, Type) or re.search(r"\b(Comptime|Array|Tensor)\b", str(declared)):
        return False
    parent = code.co_qualname.rpartition(".")[0]
    is_in_class = bool(parent) and not parent.endswith("<locals>")
    return first == "self" or (first == "cls" and is_in_class)


class _Stored(dict["Method", Kernel]):
    """An object's kernels. A pickle or a deep copy of the object has an empty dict instead."""

    owner: object = None

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ()


class Method(Kernel, CubeMethod):
    """A `@cube` function whose first parameter is `self`, or `cls` for a class method."""

    def __init__(
        self, definition: Definition, address_type: AddressType | None, bindings: dict[str, Any]
    ) -> None:
        super().__init__(definition, address_type, bindings)
        self._receiver: str = definition.function.__code__.co_varnames[0]
        # By id. Each kernel holds its object or its class, so that no other can take that id.
        self._of_objects: dict[int, Kernel] = {}
        self._of_structs: dict[int, Kernel] = {}

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if self._receiver == "cls":
            return self._remembered(owner or type(instance))
        if instance is None:
            return self
        if id(type(instance)) in self._of_structs or is_struct(type(instance)):
            return StructMethod(self, instance)
        if not type(instance).__dictoffset__ or isinstance(instance, type):
            return self._remembered(instance)
        attributes = object.__getattribute__(instance, "__dict__")
        if isinstance(attributes, dict) and attributes is instance:  # As `self.__dict__ = self`.
            return self._remembered(instance)
        stored = attributes.get(_STORED_AS)
        # A shallow copy starts with the kernels of its original.
        if type(stored) is not _Stored or stored.owner is not instance:
            stored = attributes[_STORED_AS] = _Stored()
            stored.owner = instance
        return stored.get(self) or stored.setdefault(self, self._fixed_to(instance))

    def _remembered(self, instance: object) -> Kernel:
        known = self._of_objects
        if (kernel := known.get(id(instance))) is None:
            for key in list(known)[: 1 - _REMEMBERED]:
                known.pop(key, None)
            kernel = known[id(instance)] = self._fixed_to(instance)
        return kernel

    def _fixed_to(self, instance: object) -> Kernel:
        definition = self._annotated(ComptimeParameter(object))
        return Kernel(definition, self._address_type, self._bindings | {self._receiver: instance})

    def _of_struct(self, cls: type) -> Kernel:
        if id(cls) not in self._of_structs:
            kernel = Kernel(self._annotated(cls), self._address_type, self._bindings)
            self._of_structs[id(cls)] = kernel
        return self._of_structs[id(cls)]

    def _annotated(self, annotation: object) -> Definition:
        return self._definition._replace(overrides={self._receiver: annotation})


class StructMethod(CubeFunction):
    """`obj.kernel` for a struct. It has the methods of a kernel."""

    def __init__(self, method: Method, instance: object) -> None:
        self.__func__ = method
        self.__self__ = instance

    @property
    def _definition(self) -> Definition:  # type: ignore[override]
        return self.__func__._definition

    @property
    def _bindings(self) -> dict[str, Any]:  # type: ignore[override]
        return self.__func__._bindings | {"self": self.__self__}

    @property
    def __name__(self) -> str:
        return self.__func__.__name__

    @property
    def _kernel(self) -> Kernel:
        return self.__func__._of_struct(type(self.__self__))

    @property
    def _for_fields(self) -> Kernel:
        """The kernel for the object's `Comptime` fields, absent fields and lengths of tuples."""
        nester = Nester(self.__name__, self.__func__._bindings)
        nester.entry(type(self.__self__), "self", self.__self__)
        return self._kernel.specialize(**nester.chosen)

    @property
    def _address_type(self) -> AddressType | None:
        return self.__func__._address_type

    def _packed_parameters(self) -> dict[str, Entry]:
        """For a `Packer`, which takes the object as its first argument."""
        return self._for_fields._packed_parameters()

    def launch(self, cube_count: Any, cube_dim: Any, /, *args: Any, **kwargs: Any) -> None:
        self._kernel.launch(cube_count, cube_dim, self.__self__, *args, **kwargs)

    def launch_unchecked(
        self, cube_count: Any, cube_dim: Any, /, *args: Any, **kwargs: Any
    ) -> None:
        self._kernel.launch_unchecked(cube_count, cube_dim, self.__self__, *args, **kwargs)

    def launch_over(self, size: Any, /, *args: Any, **kwargs: Any) -> None:
        self._kernel.launch_over(size, self.__self__, *args, **kwargs)

    def specialize(self, /, **bindings: Any) -> StructMethod:
        fixed = self.__func__._specialized(bindings, self._kernel._definition)
        return StructMethod(fixed, self.__self__)

    def emit(self, *args: Any, **kwargs: Any) -> KernelSource:
        return self._for_fields.emit(*args, **kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> CompiledKernel:
        return self._for_fields.compile(*args, **kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__func__(self.__self__, *args, **kwargs)

    def __repr__(self) -> str:
        return f"<cubecl.Kernel {self.__func__.__qualname__}, self={self.__self__!r}>"


class _ClassMethods:
    """Takes `@classmethod` off a class's kernels once the class is made.

    They bind `cls` by themselves. From Python 3.13 a `classmethod` no longer asks what it wraps to
    do that, and `Class.kernel.launch` would lose the class.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        delattr(owner, name)
        for key, member in list(vars(owner).items()):
            if isinstance(member, classmethod) and isinstance(member.__func__, Method):
                setattr(owner, key, member.__func__)


def declare(
    definition: Definition, address_type: AddressType | None, enclosing: dict[str, Any]
) -> Method:
    """The method that has just been defined among the locals `enclosing`."""
    method = Method(definition, address_type, {})
    if method._receiver == "cls" and "__qualname__" in enclosing:
        enclosing["__cubecl_class_methods__"] = _ClassMethods()
    return method
