// The scalar types, and the qualifier of every helper.

// section: inline | needs: hip_runtime | scope: global
#define CUBECL_INLINE __device__ inline __attribute__((always_inline))

// section: hip_runtime | scope: global
#ifndef __HIPCC_RTC__
#include <hip/hip_runtime.h>
#endif

// section: f16 | scope: global
#ifndef __HIPCC_RTC__
#include <hip/hip_fp16.h>
#endif

// section: bf16 | scope: global
