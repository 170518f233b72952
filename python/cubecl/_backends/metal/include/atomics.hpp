// Relaxed atomics on 32-bit and 64-bit integers and floats. Each gives the old value.

// section: atomic_word
// An atomic as its bits: Metal has few operations on atomic floats, and none in a threadgroup.
using metal::memory_order_relaxed;
#define CUBECL_ATOMIC_WORD(space, Atomic, T)                              \
  CUBECL_INLINE space metal::atomic_uint* atomic_word(space Atomic* at) { \
    return reinterpret_cast<space metal::atomic_uint*>(at);               \
  }                                                                       \
  CUBECL_INLINE T atomic_value(space Atomic*, uint bits) { return as_type<T>(bits); }
CUBECL_ATOMIC_WORD(device, metal::atomic_int, int)
CUBECL_ATOMIC_WORD(device, metal::atomic_uint, uint)
CUBECL_ATOMIC_WORD(device, metal::atomic_float, float)
CUBECL_ATOMIC_WORD(threadgroup, metal::atomic_int, int)
CUBECL_ATOMIC_WORD(threadgroup, metal::atomic_uint, uint)
CUBECL_ATOMIC_WORD(threadgroup, metal::atomic_float, float)

// section: atomic_load | needs: atomic_word
template <class Pointer>
CUBECL_INLINE auto atomic_load(Pointer at) -> decltype(atomic_value(at, 0)) {
  return atomic_value(at, metal::atomic_load_explicit(atomic_word(at), memory_order_relaxed));
}

// section: atomic_store | needs: atomic_word
template <class Pointer, class T> CUBECL_INLINE void atomic_store(Pointer at, T value) {
  metal::atomic_store_explicit(atomic_word(at), as_type<uint>(value), memory_order_relaxed);
}

// section: atomic_swap | needs: atomic_word
template <class Pointer, class T> CUBECL_INLINE T atomic_swap(Pointer at, T value) {
  uint bits = as_type<uint>(value);
  return as_type<T>(metal::atomic_exchange_explicit(atomic_word(at), bits, memory_order_relaxed));
}

// section: atomic_compare_exchange | needs: atomic_word
// Metal has only the weak form, which may fail though the value is the expected one.
template <class Pointer, class T>
CUBECL_INLINE T atomic_compare_exchange(Pointer at, T expected, T value) {
  uint seen = as_type<uint>(expected);
  while (!metal::atomic_compare_exchange_weak_explicit(atomic_word(at), &seen, as_type<uint>(value),
                                                       memory_order_relaxed, memory_order_relaxed)) {
    if (seen != as_type<uint>(expected)) break;
  }
  return as_type<T>(seen);
}

// section: atomic_add | needs: Sum atomic_update
template <class Pointer, class T> CUBECL_INLINE T atomic_add(Pointer at, T value) {
  return metal::atomic_fetch_add_explicit(at, value, metal::memory_order_relaxed);
}
CUBECL_INLINE float atomic_add(threadgroup metal::atomic_float* at, float value) {
  return atomic_update<Sum>(at, value);
}

// section: atomic_min | needs: Minimum atomic_update
template <class Pointer, class T> CUBECL_INLINE T atomic_min(Pointer at, T value) {
  return metal::atomic_fetch_min_explicit(at, value, metal::memory_order_relaxed);
}
template <class Pointer> CUBECL_INLINE float atomic_min(Pointer at, float value) {
  return atomic_update<Minimum>(at, value);
}

// section: atomic_max | needs: Maximum atomic_update
template <class Pointer, class T> CUBECL_INLINE T atomic_max(Pointer at, T value) {
  return metal::atomic_fetch_max_explicit(at, value, metal::memory_order_relaxed);
}
template <class Pointer> CUBECL_INLINE float atomic_max(Pointer at, float value) {
  return atomic_update<Maximum>(at, value);
}

// section: atomic_and
template <class Pointer, class T> CUBECL_INLINE T atomic_and(Pointer at, T value) {
  return metal::atomic_fetch_and_explicit(at, value, metal::memory_order_relaxed);
}

// section: atomic_or
template <class Pointer, class T> CUBECL_INLINE T atomic_or(Pointer at, T value) {
  return metal::atomic_fetch_or_explicit(at, value, metal::memory_order_relaxed);
}

// section: atomic_xor
template <class Pointer, class T> CUBECL_INLINE T atomic_xor(Pointer at, T value) {
  return metal::atomic_fetch_xor_explicit(at, value, metal::memory_order_relaxed);
}
