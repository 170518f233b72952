// Square and cube roots. floats.hpp has the conventions.

// section: sqrt | needs: Real
CUBECL_INLINE float sqrt(float x) { return __builtin_sqrtf(x); }
CUBECL_INLINE double sqrt(double x) { return __builtin_sqrt(x); }
template <class T> CUBECL_INLINE T sqrt(T x) {
  T y = x;
#if defined(CUBECL_MATH_AVX512) || (defined(__AVX__) && CUBECL_REGISTER_BYTES <= 32)
  if constexpr (is_double<T>) asm("vsqrtpd %1, %0" : "=v"(y) : "v"(x));
  else asm("vsqrtps %1, %0" : "=v"(y) : "v"(x));
#elif defined(CUBECL_MATH_SSE2)
  if constexpr (is_double<T>) asm("sqrtpd %1, %0" : "=x"(y) : "x"(x));
  else asm("sqrtps %1, %0" : "=x"(y) : "x"(x));
#elif defined(CUBECL_MATH_NEON)
  if constexpr (is_double<T>) asm("fsqrt %0.2d, %1.2d" : "=w"(y) : "w"(x));
  else asm("fsqrt %0.4s, %1.4s" : "=w"(y) : "w"(x));
#else
  for (unsigned i = 0; i < sizeof x / sizeof x[0]; ++i) y[i] = sqrt(x[i]);
#endif
  return y;
}

// section: rsqrt | needs: fused sqrt
// If the processor's estimate y leaves e = 1 - x y^2, the result is y (1 - e)^(-1/2), a series in
// e. For zero and infinity e is NaN, and y is right.
template <class T> CUBECL_INLINE T rsqrt(T x) {
#ifdef CUBECL_MATH_AVX512
  T y;  // It has 14 bits.
  if constexpr (is_register<T> && is_double<T>) asm("vrsqrt14pd %1, %0" : "=v"(y) : "v"(x));
  else if constexpr (is_register<T>) asm("vrsqrt14ps %1, %0" : "=v"(y) : "v"(x));
  else if constexpr (is_double<T>) asm("vrsqrt14sd %1, %1, %0" : "=v"(y) : "v"(x));
  else asm("vrsqrt14ss %1, %1, %0" : "=v"(y) : "v"(x));
  T e = fused(-x * y, y, real<T>(1)), series = real<T>(0.5);
  if constexpr (is_double<T>) series += e * (0.375 + e * (0.3125 + e * 0.2734375));
  return e == e ? fused(y * series, e, y) : y;
#elif defined(CUBECL_MATH_AVX2) && defined(__FMA__)
  if constexpr (is_double<T>) {
    return 1 / sqrt(x);
  } else {
    // The estimate has 12 bits, and takes a subnormal for zero.
    T y, scale = x < 0x1p-126f ? real<T>(0x1p12) : real<T>(1), normal = x * scale * scale;
    if constexpr (is_register<T>) asm("vrsqrtps %1, %0" : "=x"(y) : "x"(normal));
    else asm("vrsqrtss %1, %1, %0" : "=x"(y) : "x"(normal));
    T e = fused(-normal * y, y, real<T>(1));
    return scale * (e == e ? fused(y * e, 0.5f + 0.375f * e, y) : y);
  }
#else
  return 1 / sqrt(x);
#endif
}

// section: hypot | needs: fused sqrt
template <class T> CUBECL_INLINE T hypot(T x, T y) {
  // Scaling by a power of two keeps the larger square from overflowing or underflowing.
  T a = magnitude(x), b = magnitude(y), up = real<T>(0x1p90, 0x1p600), one = real<T>(1);
  auto huge = a + b > real<T>(0x1p50, 0x1p400), tiny = a + b < real<T>(0x1p-50, 0x1p-400);
  T scale = huge ? 1 / up : tiny ? up : one, back = huge ? up : tiny ? 1 / up : one;
  T u = a * scale, v = b * scale, length = sqrt(mul_add(u, u, v * v)) * back;
  T infinity = infinite<T>();
  return ((a == infinity) | (b == infinity)) ? infinity : length;
}

// section: cbrt | needs: Binade Nearest Precise cbrt_polynomial
// With |x| = 8^k m and m near 1, it guesses the root of m and takes a step of Newton's method.
template <class T> static inline T cbrt(T x) {
  T a = magnitude(x), one = real<T>(1);
  Binade<T> b(a);
  Nearest<T> k(b.n * real<T>(1.0 / 3), exponent_bias<T>);
  T left = b.n - 3 * k.n;  // -1, 0 or 1
  T m = (1 + b.f) * (left < 0 ? real<T>(0.5) : left + 1);
  T y = left < 0 ? real<T>(0.7937005259840998) : left > 0 ? real<T>(1.2599210498948732) : one;
  y *= cbrt_polynomial(b.f);
  Precise<T> square = exact_product(y, y);
  y += (minus_product(m, y, square.high) - y * square.low) / (3 * square.high);
  y = flip_sign(y * with_exponent<T>(k.bits), sign_of(x));
  return ((a > 0) & (a < infinite<T>())) ? y : x;
}
