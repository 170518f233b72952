// Operations on the bits of integers.

// section: count_ones
template <class T> CUBECL_INLINE int32 count_ones(T a) { return int32(metal::popcount(a)); }

// section: leading_zeros
template <class T> CUBECL_INLINE int32 leading_zeros(T a) { return int32(metal::clz(a)); }

// section: trailing_zeros
template <class T> CUBECL_INLINE int32 trailing_zeros(T a) { return int32(metal::ctz(a)); }

// section: reverse_bits
using metal::reverse_bits;

// section: mul_hi
template <class T> CUBECL_INLINE T mul_hi(T a, T b) { return metal::mulhi(a, b); }
