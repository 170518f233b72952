// Relaxed atomics on 32-bit and 64-bit integers and floats. Each gives the old value.

// section: atomic_swap
template <class T> CUBECL_INLINE T atomic_swap(T* at, T value) {
  T old;
  __atomic_exchange(at, &value, &old, __ATOMIC_RELAXED);
  return old;
}

// section: atomic_compare_exchange
template <class T> CUBECL_INLINE T atomic_compare_exchange(T* at, T expected, T value) {
  __atomic_compare_exchange(at, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

// section: atomic_add | needs: Sum atomic_update
template <class T> CUBECL_INLINE T atomic_add(T* at, T value) {
  if constexpr (T(0.5) == 0) return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
  else return atomic_update<Sum>(at, value);
}

// section: atomic_min | needs: Minimum atomic_update
template <class T> CUBECL_INLINE T atomic_min(T* at, T v) { return atomic_update<Minimum>(at, v); }

// section: atomic_max | needs: Maximum atomic_update
template <class T> CUBECL_INLINE T atomic_max(T* at, T v) { return atomic_update<Maximum>(at, v); }

// section: atomic_and
template <class T> CUBECL_INLINE T atomic_and(T* at, T value) {
  return __atomic_fetch_and(at, value, __ATOMIC_RELAXED);
}

// section: atomic_or
template <class T> CUBECL_INLINE T atomic_or(T* at, T value) {
  return __atomic_fetch_or(at, value, __ATOMIC_RELAXED);
}

// section: atomic_xor
template <class T> CUBECL_INLINE T atomic_xor(T* at, T value) {
  return __atomic_fetch_xor(at, value, __ATOMIC_RELAXED);
}
