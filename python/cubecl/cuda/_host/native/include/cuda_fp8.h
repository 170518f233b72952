// The conversions of e4m3 and e5m2. In a pair, the first is in the low byte.
#pragma once

#include "cuda_bf16.h"

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

#define CUBECL_TO_FP8(name, pair_name, T, Pair, value)                                              \
  inline __nv_fp8_storage_t __nv_cvt_##name##_to_fp8(T x, __nv_saturation_t saturates,              \
                                                     __nv_fp8_interpretation_t format) {            \
    using namespace cubecl_host;                                                                    \
    return (format == __NV_E4M3 ? E4M3::encode : E5M2::encode)(value, saturates);                   \
  }                                                                                                 \
  inline __nv_fp8x2_storage_t __nv_cvt_##pair_name##_to_fp8x2(Pair v, __nv_saturation_t saturates,  \
                                                              __nv_fp8_interpretation_t format) {   \
    return __nv_cvt_##name##_to_fp8(T{v.x}, saturates, format) |                                    \
           __nv_cvt_##name##_to_fp8(T{v.y}, saturates, format) << 8;                                \
  }
CUBECL_TO_FP8(double, double2, double, double2, x)
CUBECL_TO_FP8(float, float2, float, float2, x)
CUBECL_TO_FP8(halfraw, halfraw2, __half_raw, __half2_raw, F16::decode(x.x))
CUBECL_TO_FP8(bfloat16raw, bfloat16raw2, __nv_bfloat16_raw, __nv_bfloat162_raw, BF16::decode(x.x))

inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t x, __nv_fp8_interpretation_t format) {
  return __half(format == __NV_E4M3 ? cubecl_host::E4M3::decode(x) : cubecl_host::E5M2::decode(x));
}

inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t v, __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(v, format).x, __nv_cvt_fp8_to_halfraw(v >> 8, format).x};
}
