// Atomics, for the types that CUDA has them for. No thread is interrupted, so each is plain code.
#pragma once

#define CUBECL_ATOMIC(T, name, result)                                             \
  inline T atomic##name(T* at, T value) {                                          \
    const T old = *at;                                                             \
    return *at = (result), old;                                                    \
  }                                                                                \
  inline T atomic##name##_block(T* at, T value) { return atomic##name(at, value); } \
  inline T atomic##name##_system(T* at, T value) { return atomic##name(at, value); }
#define CUBECL_ATOMIC_CAS(T)                       \
  inline T atomicCAS(T* at, T expected, T value) { \
    const T old = *at;                             \
    if (old == expected) *at = value;              \
    return old;                                    \
  }
#define CUBECL_ORDERED_ATOMICS(T)                  \
  CUBECL_ATOMIC(T, Min, value < old ? value : old) \
  CUBECL_ATOMIC(T, Max, value > old ? value : old) \
  CUBECL_ATOMIC(T, And, old & value)               \
  CUBECL_ATOMIC(T, Or, old | value)                \
  CUBECL_ATOMIC(T, Xor, old ^ value)
#define CUBECL_INTEGER_ATOMICS(T)    \
  CUBECL_ORDERED_ATOMICS(T)          \
  CUBECL_ATOMIC(T, Add, old + value) \
  CUBECL_ATOMIC(T, Exch, value)      \
  CUBECL_ATOMIC_CAS(T)

CUBECL_INTEGER_ATOMICS(int)
CUBECL_INTEGER_ATOMICS(unsigned)
CUBECL_INTEGER_ATOMICS(unsigned long long)
CUBECL_ORDERED_ATOMICS(long long)
CUBECL_ATOMIC_CAS(unsigned short)
CUBECL_ATOMIC(int, Sub, old - value)
CUBECL_ATOMIC(unsigned, Sub, old - value)
CUBECL_ATOMIC(unsigned, Inc, old >= value ? 0 : old + 1)
CUBECL_ATOMIC(unsigned, Dec, old == 0 || old > value ? value : old - 1)
CUBECL_ATOMIC(float, Add, old + value)
CUBECL_ATOMIC(float, Exch, value)
CUBECL_ATOMIC(double, Add, old + value)
