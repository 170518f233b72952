"""CUDA text with upstream's parameter list, launched from Python."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

from cubecl import _core
from cubecl.abi._names import address_name, format_name, is_unified
from cubecl.abi._packer import Packer
from cubecl.abi._signature import (
    Entry,
    FlatEntry,
    Signature,
    check_nesting,
    default_address_type,
    flatten,
    named_entries,
    native_nesting,
)
from cubecl.types import AddressType
from cubecl.types._base import check_count


@_core.own_methods
class RawKernel(_core.RawKernelBase):
    """The kernel `name` in CUDA `source`, as upstream emits it from 0.10 for grid constants.

    Its parameters are a pointer for each buffer, then the `dynamic_meta` pointer if there is a
    `Tensor`, then `info_st` by value. `signature` and `address_type` are as for `Packer`, with no
    aliases or tensor maps. `shared_memory_size` is the dynamic shared memory, in bytes.
    `readonly` gives, by name or by position, the buffers that the kernel does not write.

    The source is compiled at its first launch on each device. On CPU arrays it runs on the host,
    against a model of CUDA, and needs only a C++ compiler.
    """

    __slots__ = ("_arguments", "_flat", "_loaded", "_options")
    _arguments: tuple[str, str, dict[str, Entry]]
    # How nested arguments come apart, and the parameters that take their leaves.
    _flat: tuple[list[tuple[Any, ...]], list[_core.Parameter]]
    _loaded: dict[int | None, _core.Binary]
    _options: dict[str, Any]

    def __new__(
        cls,
        source: str,
        name: str,
        signature: Signature,
        *,
        abi: str = "0.10",
        address_type: AddressType | None = None,
        shared_memory_size: int = 0,
        readonly: Iterable[str | int] = (),
    ) -> Self:
        _check_text("source", source)
        _check_text("name", name)
        if not name.isidentifier():
            raise ValueError(f"name must be the identifier of a kernel, not {name!r}")
        if not is_unified(format_name(abi)):
            raise ValueError(f"a RawKernel has format 0.10 or 0.11, not {abi}")
        shared_memory_size = check_count("shared_memory_size", shared_memory_size)
        if address_type is None:
            address_type = default_address_type(signature)
        entries = named_entries(signature)
        width = address_name(address_type)
        parameters = [_launchable(entry).native(address_type) for entry in flatten(entries)]
        readonly = _buffer_names(readonly, list(entries), _buffers(entries))

        outer, patterns = native_nesting(entries) or (parameters, [])
        self = super().__new__(cls, name, outer, abi, width)
        self._flat = patterns, parameters
        self._loaded = {}
        self._arguments = source, name, entries
        self._options = {
            "abi": abi,
            "address_type": address_type,
            "shared_memory_size": shared_memory_size,
            "readonly": readonly,
        }
        return self

    def _flatten(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        _, name, entries = self._arguments
        check_nesting(name, entries, arguments)
        return *self._flat, [], self

    def _compile_variant(self, variant: _core.Variant) -> _core.Compiled:
        *_, entries = self._arguments
        written = [buffer not in self._options["readonly"] for buffer in _buffers(entries)]
        load = partial(self._load, variant.device)
        return _core.Compiled(written, [None] * len(written), [0] * len(written), [], load)

    def _load(self, device: int | None, may_overlap: bool) -> _core.Binary:
        """One binary serves every variant on a device."""
        if device not in self._loaded:
            self._loaded[device] = self._on_host() if device is None else self._on_gpu(device)
        return self._loaded[device]

    def _on_gpu(self, device: int) -> _core.Binary:
        from cubecl._backends.cuda.toolchain import load_cuda_kernel

        source, name, _ = self._arguments
        kernel = load_cuda_kernel(source, name, device, self._options["shared_memory_size"])
        self._check_parameters(kernel.parameter_sizes)
        return kernel

    def _on_host(self) -> _core.Binary:
        from cubecl.cuda._host.build import HostLibrary
        from cubecl.cuda._host.launch import HostKernel

        source, name, _ = self._arguments
        library = HostLibrary(source, name)
        self._check_parameters(library.parameter_sizes())
        options = self._options["shared_memory_size"], self._options["readonly"]
        return _core.CallbackKernel(HostKernel(library, self._packer(), *options).launch)

    def _packer(self) -> Packer:
        *_, entries = self._arguments
        return Packer(entries, self._options["abi"], self._options["address_type"])

    def _check_parameters(self, sizes: list[int]) -> None:
        """The text is not ours, so its parameters are the one sign that it fits the signature."""
        _, name, entries = self._arguments
        *_, info_size = self._packer()._fields
        has_tensor = any(entry.kind == "tensor" for entry in flatten(entries))
        expected, found = [8] * (len(_buffers(entries)) + has_tensor), list(sizes)
        if info_size:
            expected.append(info_size)
            # A struct written by hand need not pad its last field.
            found[-1:] = [size + -size % 8 for size in found[-1:]]
        if found != expected:
            raise ValueError(
                f"{name}: its parameters have {sizes} bytes, and the signature calls for "
                f"{expected}: a pointer for each buffer, one to dynamic_meta if there is a Tensor, "
                "and info_st by value. Check the signature, abi and address_type"
            )

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self._arguments, self._options

    def __getstate__(self) -> None:
        """`__new__` makes all of it again."""

    def __repr__(self) -> str:
        _, name, entries = self._arguments
        return f"<RawKernel {name}({', '.join(f'{k}: {v!r}' for k, v in entries.items())})>"


def _check_text(what: str, text: object) -> None:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"{what} has a NUL character, at which the compiler would stop reading")


def _launchable(entry: FlatEntry) -> FlatEntry:
    if entry.target is not None:
        raise TypeError(
            f"parameter '{entry.name}': an Alias is no parameter of the kernel, so leave it out. "
            "In format 0.11, put two usize scalars in the place of a Tensor's: its len and its rank"
        )
    if entry.kind == "tensor_map":
        raise TypeError(
            f"parameter '{entry.name}': a RawKernel cannot make a TensorMap's descriptor"
        )
    return entry


def _buffers(entries: dict[str, Entry]) -> list[str]:
    return [entry.name for entry in flatten(entries) if entry.kind != "scalar"]


def _buffer_names(chosen: Iterable[str | int], names: list[str], buffers: list[str]) -> list[str]:
    if isinstance(chosen, str) or not isinstance(chosen, Iterable):
        raise TypeError(f"readonly must be a list of names or positions, such as [{chosen!r}]")
    result = []
    for key in chosen:
        name = names[key] if type(key) is int and 0 <= key < len(names) else key
        if name not in buffers:
            raise ValueError(f"readonly has {key!r}, which is none of the buffers {buffers}")
        result.append(str(name))
    return result
