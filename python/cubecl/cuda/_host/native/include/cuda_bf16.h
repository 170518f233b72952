#pragma once

#include "cuda_fp16.h"

typedef cubecl_host::Half<cubecl_host::BF16> __nv_bfloat16, nv_bfloat16;
typedef cubecl_host::Pair<cubecl_host::BF16> __nv_bfloat162, nv_bfloat162;
typedef cubecl_host::RawHalf<cubecl_host::BF16> __nv_bfloat16_raw;
typedef cubecl_host::RawPair<cubecl_host::BF16> __nv_bfloat162_raw;

CUBECL_HALF_CONVERSIONS(bfloat16, __nv_bfloat16, __nv_bfloat162)
