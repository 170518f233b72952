"""What PyInstaller cannot tell from our import statements."""

from PyInstaller.utils.hooks import collect_data_files  # type: ignore[import-untyped]

# What emitted kernels are put together from, and the host's model of CUDA.
datas = collect_data_files("cubecl", includes=["**/*.hpp", "**/*.rs.in", "**/native/**/*"])
# `cubecl.__getattr__` imports these by name. `cubecl.testing` would bring Hypothesis along.
hiddenimports = ["cubecl.abi", "cubecl.cmma", "cubecl.cpp", "cubecl.cuda", "cubecl.math"]
