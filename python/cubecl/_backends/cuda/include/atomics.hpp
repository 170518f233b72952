// Relaxed atomics on 32-bit and 64-bit integers and floats. Each gives the old value.

// section: atomic_load
template <class T> CUBECL_INLINE T atomic_load(const T* at) { return *(const volatile T*)at; }

// section: atomic_store
template <class T> CUBECL_INLINE void atomic_store(T* at, T value) { *(volatile T*)at = value; }
