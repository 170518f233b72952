// `float4` and its kin.
#pragma once

#include "interface.h"

#define CUBECL_VECTORS(name, T)                                                         \
  struct name##1 { T x; };                                                              \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                    \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };         \
  inline name##1 make_##name##1(T x) { return {x}; }                                    \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                            \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                    \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define CUBECL_ALL_VECTORS(name, T) \
  struct name##3 { T x, y, z; };    \
  CUBECL_VECTORS(name, T)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

CUBECL_VECTORS(uint, unsigned)  // The scheduler's interface has `uint3`.
CUBECL_ALL_VECTORS(int, int)
CUBECL_ALL_VECTORS(char, signed char)
CUBECL_ALL_VECTORS(uchar, unsigned char)
CUBECL_ALL_VECTORS(short, short)
CUBECL_ALL_VECTORS(ushort, unsigned short)
CUBECL_ALL_VECTORS(longlong, long long)
CUBECL_ALL_VECTORS(ulonglong, unsigned long long)
CUBECL_ALL_VECTORS(float, float)
CUBECL_ALL_VECTORS(double, double)
