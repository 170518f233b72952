"""Small CUDA kernels for tests of the host's model."""

from cubecl import Array, i32
from cubecl.cuda import RawKernel


def raw(body, signature=None, *, head="", **options):
    """A kernel on arrays, by default `int* x`. `t` is the thread, and the body starts on line 3."""
    signature = signature or {"x": (Array[i32], "int")}
    pointers = "".join(f"{c_type}* {name}, " for name, (_, c_type) in signature.items())
    info = f"struct info_st {{ unsigned meta[{2 * len(signature)}]; }};"
    source = (
        f"{head}\n"
        f'{info} extern "C" __global__ void k({pointers}info_st info) {{ int t = threadIdx.x;\n'
        f"{body}\n}}\n"
    )
    return RawKernel(source, "k", {name: ty for name, (ty, _) in signature.items()}, **options)
