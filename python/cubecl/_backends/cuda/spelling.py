"""How CUDA spells types and constants."""

from typing import ClassVar

from cubecl._backends.cpp.spelling import Spelling


class CudaSpelling(Spelling):
    dialect = "cuda"
    scalars: ClassVar = {
        **Spelling.scalars,
        "f64": "double",
        "f16": "__half",
        "bf16": "__nv_bfloat16",
        **dict.fromkeys(("e4m3", "e5m2", "ue8m0"), "__nv_fp8_storage_t"),
        **dict.fromkeys(("e2m3", "e3m2"), "__nv_fp6_storage_t"),
        "e2m1": "__nv_fp4_storage_t",
        "e2m1x2": "__nv_fp4x2_storage_t",
    }
    # NVRTC lacks the usual built-ins.
    non_finite: ClassVar = {
        "inf": ("__int_as_float(0x7f800000)", "__longlong_as_double(0x7ff0000000000000)"),
        "nan": ("__int_as_float(0x7fc00000)", "__longlong_as_double(0x7ff8000000000000)"),
    }
