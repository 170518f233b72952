// Operations on the bits of integers, for each lane of a register.

// section: alternating | needs: integers
// Runs of `run` ones and `run` zeros, from the lowest bit on: 0x55..., 0x33..., 0x0f0f...
template <class T> constexpr T alternating(int run) { return T(-1) / ((T(1) << run) + 1); }

// section: count_ones_lanes | needs: Lanes alternating
// Sums the bits of pairs, of nibbles and of bytes. The product adds the bytes up in the top one.
template <class V> CUBECL_INLINE V count_ones_lanes(V a) {
  typedef Item<V> T;
#if defined(CUBECL_AVX512) && defined(__AVX512VPOPCNTDQ__) && !defined(__clang__)
  if constexpr (sizeof(T) == 4) return V(__builtin_ia32_vpopcountd_v16si(i32v(a)));
  else return V(__builtin_ia32_vpopcountq_v8di(i64v(a)));
#else
  a -= a >> 1 & alternating<T>(1);
  a = (a & alternating<T>(2)) + (a >> 2 & alternating<T>(2));
  a = (a + (a >> 4)) & alternating<T>(4);
  return a * (T(-1) / 255) >> (8 * sizeof(T) - 8);
#endif
}

// section: leading_zeros_lanes | needs: count_ones_lanes
// Sets every bit below the highest one, and counts the others.
template <class V> CUBECL_INLINE V leading_zeros_lanes(V a) {
#pragma GCC unroll 6
  for (int run = 1; run < int(8 * sizeof a[0]); run *= 2) a |= a >> run;
  return count_ones_lanes(~a);
}

// section: trailing_zeros_lanes | needs: count_ones_lanes
template <class V> CUBECL_INLINE V trailing_zeros_lanes(V a) { return count_ones_lanes(~a & (a - 1)); }

// section: swap_runs | needs: alternating
// Reverses the bits of a T, or of each T in a register, by swapping ever shorter runs.
template <class T, int Run = 4 * sizeof(T), class V> CUBECL_INLINE V swap_runs(V a) {
  a = (a >> Run & alternating<T>(Run)) | (a & alternating<T>(Run)) << Run;
  if constexpr (Run == 1) return a;
  else return swap_runs<T, Run / 2>(a);
}

// section: reverse_bits | needs: swap_runs
template <class T> CUBECL_INLINE T reverse_bits(T a) { return swap_runs<T>(a); }

// section: reverse_bits_lanes | needs: Lanes swap_runs
template <class V> CUBECL_INLINE V reverse_bits_lanes(V a) { return swap_runs<Item<V>>(a); }

// section: mul_hi_lanes | needs: Lanes mul_halves
// The processor multiplies the low halves of 64-bit lanes, and everything is built from that.
template <class V> CUBECL_INLINE V mul_hi_lanes(V a, V b) {
  typedef LaneBits<V> Bits;
  const u64v x = u64v(a), y = u64v(b), low = mul_halves(x, y), high = mul_halves(x >> 32, y >> 32);
  Bits result;
  if constexpr (sizeof a[0] == 4) {
    result = Bits(low >> 32 | (high & 0xffffffff00000000));
  } else {
    const u64v first = mul_halves(x >> 32, y) + (low >> 32);
    const u64v second = mul_halves(x, y >> 32) + (first & 0xffffffff);
    result = Bits(high + (first >> 32) + (second >> 32));
  }
  // Read as unsigned, a negative factor is too large by 2^bits.
  constexpr int last = 8 * sizeof a[0] - 1;
  if constexpr (Item<V>(-1) < 0) result -= Bits(a >> last & b) + Bits(b >> last & a);
  return V(result);
}
