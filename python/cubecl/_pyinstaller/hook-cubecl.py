"""What PyInstaller cannot tell from our import statements."""

from PyInstaller.utils.hooks import (  # type: ignore[import-untyped]
    collect_data_files,
    collect_submodules,
)

# What emitted kernels are put together from, and the host's model of CUDA.
datas = collect_data_files("cubecl", includes=["**/*.hpp", "**/*.rs.in", "**/native/**/*"])
# `cubecl.__getattr__` imports these by name. `cubecl.testing` would bring Hypothesis along.
hiddenimports = ["cubecl.abi", "cubecl.cmma", "cubecl.cpp", "cubecl.cuda", "cubecl.math"]
# The declarations of the built-ins load the frontend's modules by name.
hiddenimports += collect_submodules("cubecl._compiler.frontend")
# Some built-ins are written in the kernel language, and are compiled from their source.
module_collection_mode = {"cubecl._language": "pyz+py"}
