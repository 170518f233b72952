// One SIMD register of each type, in the vector extensions that g++ and clang share.

// section: registers | needs: integers | scope: global
#ifndef CUBECL_REGISTER_BYTES
#if defined(__AVX512F__)
#define CUBECL_REGISTER_BYTES 64
#elif defined(__AVX2__)
#define CUBECL_REGISTER_BYTES 32
#else
#define CUBECL_REGISTER_BYTES 16
#endif
#endif
typedef float f32v __attribute__((vector_size(CUBECL_REGISTER_BYTES)));
typedef double f64v __attribute__((vector_size(CUBECL_REGISTER_BYTES)));
typedef int32 i32v __attribute__((vector_size(CUBECL_REGISTER_BYTES)));
typedef uint32 u32v __attribute__((vector_size(CUBECL_REGISTER_BYTES)));
typedef int64 i64v __attribute__((vector_size(CUBECL_REGISTER_BYTES)));
typedef uint64 u64v __attribute__((vector_size(CUBECL_REGISTER_BYTES)));
