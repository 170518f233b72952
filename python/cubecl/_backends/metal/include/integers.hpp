// Counts of bits.

// section: count_ones
template <class T> CUBECL_INLINE int32 count_ones(T a) { return int32(metal::popcount(a)); }

// section: leading_zeros
template <class T> CUBECL_INLINE int32 leading_zeros(T a) { return int32(metal::clz(a)); }

// section: trailing_zeros
template <class T> CUBECL_INLINE int32 trailing_zeros(T a) { return int32(metal::ctz(a)); }
