// Integer arithmetic of every width with NumPy's results: it wraps, and no operand is undefined
// behaviour or a signal. An operation that floats have too is in two sections, NAME.integer here
// and NAME.float in math.hpp, and the section NAME is both.

// section: Word
// The unsigned type that arithmetic on T wraps in. A narrower one would be promoted to int.
template <bool Wide> struct WordOf { typedef uint32 type; };
template <> struct WordOf<true> { typedef uint64 type; };
template <class T> using Word = typename WordOf<sizeof(T) == 8>::type;

// section: is_negative
template <class T> CUBECL_INLINE bool is_negative(T a) { return a < T(1) && a != T(0); }

// section: wrapping_add | needs: Word
template <class T> CUBECL_INLINE T wrapping_add(T a, T b) { return T(Word<T>(a) + Word<T>(b)); }

// section: wrapping_sub | needs: Word
template <class T> CUBECL_INLINE T wrapping_sub(T a, T b) { return T(Word<T>(a) - Word<T>(b)); }

// section: wrapping_mul | needs: Word
template <class T> CUBECL_INLINE T wrapping_mul(T a, T b) { return T(Word<T>(a) * Word<T>(b)); }

// section: wrapping_neg | needs: Word
template <class T> CUBECL_INLINE T wrapping_neg(T a) { return T(Word<T>(0) - Word<T>(a)); }

// section: abs floor_div floor_mod power | needs: $name.integer $name.float

// section: abs.integer | needs: wrapping_neg
template <class T> CUBECL_INLINE T abs(T a) { return a > T(0) ? a : wrapping_neg(a); }

// section: floor_div.integer | needs: is_negative trailing_zeros wrapping_neg
template <class T> CUBECL_INLINE T floor_div(T a, T b) {
  if (b > T(0) && (b & (b - 1)) == 0) return T(a >> trailing_zeros(b));
  if (b == T(0)) return T(0);
  if (is_negative(b) && b == T(-1)) return wrapping_neg(a);
  return T(a / b - is_negative(T(b > T(0) ? a % b : -(a % b))));
}

// section: floor_mod.integer | needs: is_negative
template <class T> CUBECL_INLINE T floor_mod(T a, T b) {
  if (b > T(0) && (b & (b - 1)) == 0) return T(a & (b - 1));
  if (b == T(0) || (is_negative(b) && b == T(-1))) return T(0);
  T rest = T(a % b);
  return is_negative(T(b > T(0) ? rest : -rest)) ? T(rest + b) : rest;
}

// section: power.integer | needs: is_negative wrapping_mul
template <class T> CUBECL_INLINE T power(T base, T exponent) {
  if (is_negative(exponent)) {
    if (base != T(1) && base != T(-1)) return T(0);
    return exponent & 1 ? base : T(1);
  }
  T result = T(1);
  for (; exponent != T(0); exponent >>= 1) {
    if (exponent & 1) result = wrapping_mul(result, base);
    base = wrapping_mul(base, base);
  }
  return result;
}

// section: shift_left | needs: Word
template <class T, class N> CUBECL_INLINE T shift_left(T a, N count) {
  return Word<N>(count) < uint32(8 * sizeof(T)) ? T(Word<T>(a) << count) : T(0);
}

// section: shift_right | needs: Word
template <class T, class N> CUBECL_INLINE T shift_right(T a, N count) {
  const uint32 last = 8 * sizeof(T) - 1;
  return Word<N>(count) <= last ? T(a >> count) : T(a >> last >> 1);
}

// section: zero_extend | needs: Word
template <class T> CUBECL_INLINE Word<T> zero_extend(T a) {
  return Word<T>(a) & (~Word<T>(0) >> 8 * (sizeof(Word<T>) - sizeof(T)));
}

// section: count_ones | on: cpu hip | needs: zero_extend
template <class T> CUBECL_INLINE int32 count_ones(T a) {
  return sizeof(T) == 8 ? __builtin_popcountll(a) : __builtin_popcount(zero_extend(a));
}

// section: leading_zeros | on: cpu hip | needs: zero_extend
template <class T> CUBECL_INLINE int32 leading_zeros(T a) {
  const int32 bits = 8 * sizeof(T);
  if (a == T(0)) return bits;
  return bits == 64 ? __builtin_clzll(a) : __builtin_clz(zero_extend(a)) - (32 - bits);
}

// section: trailing_zeros | on: cpu hip
template <class T> CUBECL_INLINE int32 trailing_zeros(T a) {
  if (a == T(0)) return 8 * sizeof(T);
  return sizeof(T) == 8 ? __builtin_ctzll(a) : __builtin_ctz(a);
}

// section: reverse_bits | on: cuda hip
CUBECL_INLINE uint32 reverse_bits(uint32 a) { return __brev(a); }
CUBECL_INLINE uint64 reverse_bits(uint64 a) { return __brevll(a); }

// section: mul_hi | on: cpu hip
// The high half of the whole product.
CUBECL_INLINE int32 mul_hi(int32 a, int32 b) { return int32(int64(a) * b >> 32); }
CUBECL_INLINE uint32 mul_hi(uint32 a, uint32 b) { return uint32(uint64(a) * b >> 32); }
CUBECL_INLINE int64 mul_hi(int64 a, int64 b) { return int64(__int128(a) * b >> 64); }
CUBECL_INLINE uint64 mul_hi(uint64 a, uint64 b) { return uint64((unsigned __int128)a * b >> 64); }
