// The scalar types, and the qualifier of every helper.

// section: inline | scope: global
#define CUBECL_INLINE __device__ __forceinline__

// section: f16 | scope: global
#include <cuda_fp16.h>

// section: bf16 | scope: global
#include <cuda_bf16.h>

// section: cuda_fp8 | scope: global
#include <cuda_fp8.h>

// section: e4m3 e5m2 | needs: cuda_fp8 | scope: global
