// Operations on the bits of integers.

// section: count_ones | needs: zero_extend
template <class T> CUBECL_INLINE int32 count_ones(T a) {
  return sizeof(T) == 8 ? __popcll(a) : __popc(zero_extend(a));
}

// section: leading_zeros | needs: zero_extend
template <class T> CUBECL_INLINE int32 leading_zeros(T a) {
  const int32 bits = 8 * sizeof(T);
  return bits == 64 ? __clzll(a) : __clz(zero_extend(a)) - (32 - bits);
}

// section: trailing_zeros
template <class T> CUBECL_INLINE int32 trailing_zeros(T a) {
  if (a == T(0)) return 8 * sizeof(T);
  return (sizeof(T) == 8 ? __ffsll(a) : __ffs(a)) - 1;
}

// section: mul_hi
CUBECL_INLINE int32 mul_hi(int32 a, int32 b) { return __mulhi(a, b); }
CUBECL_INLINE uint32 mul_hi(uint32 a, uint32 b) { return __umulhi(a, b); }
CUBECL_INLINE int64 mul_hi(int64 a, int64 b) { return __mul64hi(a, b); }
CUBECL_INLINE uint64 mul_hi(uint64 a, uint64 b) { return __umul64hi(a, b); }
