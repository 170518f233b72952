"""CUDA text with upstream's parameter list, launched from Python."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

from cubecl import _core
from cubecl.abi._names import address_name, format_name, is_unified
from cubecl.abi._signature import Entry, Parameter, Signature, flatten, named_entries
from cubecl.types import AddressType, ScalarType
from cubecl.types._base import check_count
from cubecl.types._parameters import BufferParameter


class RawKernel(_core.RawKernelBase):
    """The kernel `name` in CUDA `source`, as upstream 0.10 or 0.11 emits it for grid constants.

    Its parameters are a pointer for each buffer, then the `dynamic_meta` pointer if there is a
    `Tensor`, then `info_st` by value. `signature` is a list or a dict, as for `Packer`, of scalar
    types, `Array[T]` and `Tensor[T]`. `shared_memory_size` is the dynamic shared memory, in bytes.
    `readonly` gives, by name or by position, the buffers that the kernel does not write.

    The source is compiled at its first launch on each device.
    """

    __slots__ = ("_arguments", "_options")
    _arguments: tuple[str, str, dict[str, Entry]]
    _options: dict[str, Any]

    def __new__(
        cls,
        source: str,
        name: str,
        signature: Signature,
        *,
        abi: str = "0.10",
        address_type: AddressType = AddressType.U32,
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
        entries = named_entries(signature)
        width = address_name(address_type)
        parameters = [_launchable(parameter, address_type) for parameter in flatten(entries)]
        buffers = [key for key, entry in entries.items() if isinstance(entry, BufferParameter)]
        readonly = _buffer_names(readonly, list(entries), buffers)

        self = super().__new__(
            cls,
            name,
            parameters,
            abi,
            width,
            [buffer not in readonly for buffer in buffers],
        )
        self._arguments = source, name, entries
        self._options = {
            "abi": abi,
            "address_type": address_type,
            "shared_memory_size": shared_memory_size,
            "readonly": readonly,
        }
        return self

    def _load(self, device: int) -> _core.CudaKernel:
        from cubecl._backends.cuda.toolchain import load_cuda_kernel

        source, name, _ = self._arguments
        return load_cuda_kernel(source, name, device, self._options["shared_memory_size"])

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self._arguments, self._options

    def __repr__(self) -> str:
        _, name, entries = self._arguments
        return f"<RawKernel {name}({', '.join(f'{k}: {v!r}' for k, v in entries.items())})>"


def _check_text(what: str, text: object) -> None:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"{what} has a NUL character, at which the compiler would stop reading")


def _launchable(parameter: Parameter, address_type: AddressType) -> _core.Parameter:
    name, kind, scalar, width, aliased = parameter
    if aliased is not None:
        raise TypeError(
            f"parameter '{name}': an Alias is no parameter of the kernel, so leave it out. In "
            "format 0.11, put two usize scalars in the place of a Tensor's: its len and its rank"
        )
    match kind:
        case "scalar":
            return _core.Parameter(name, kind, scalar=scalar, width=width)
        case "array" | "tensor":
            element = ScalarType(scalar).resolve(address_type)
            return _core.Parameter(name, kind, scalar=element.name, width=width)
    raise TypeError(f"parameter '{name}': a RawKernel cannot make a TensorMap's descriptor")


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
