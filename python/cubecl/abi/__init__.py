"""CubeCL's info buffer, byte for byte, as any upstream release from 0.5 to 0.12 packs it."""

from cubecl._core import Binding, TensorSpec
from cubecl.abi._builders import InfoBuilder, MetadataBuilder, ScalarBuilder
from cubecl.abi._info import Info, Metadata, SizedInfoField
from cubecl.abi._packer import Packer
from cubecl.types import AddressType
from cubecl.types._parameters import Alias, TensorMap

__all__ = [
    "AddressType",
    "Alias",
    "Binding",
    "Info",
    "InfoBuilder",
    "Metadata",
    "MetadataBuilder",
    "Packer",
    "ScalarBuilder",
    "SizedInfoField",
    "TensorMap",
    "TensorSpec",
]
