// What the CPU's math functions are built on. Each of them is one template, whose T is float,
// double, f32v or f64v. A comparison gives a bool or a mask, so conditions are joined with & and |,
// and `?:` computes both sides. No lane's result depends on another lane, and zeros, infinities and
// NaN never go lane by lane, so a caller may leave them in the lanes that it does not use.
//
// The functions are our own because no library fits. SLEEF's inline headers include x86intrin.h and
// are about 7,000 lines for each instruction set, which every kernel would pay for in compile time.
// glibc's libmvec allows itself 4 ulp, and is only on Linux.
//
// Instructions that C++ has no operator for are written as `asm`. <immintrin.h> is slow to compile,
// and the builtins behind it differ between g++ and clang, and between versions of clang.
//
// The largest errors found in ulp, by g++ 12 (AVX-512, AVX2, SSE2) and clang 14 (AVX-512, SSE2).
// Each function had over a million operands from tests/support/math_functions.py, against glibc's
// long double. Against its double, with g++ (AVX-512, SSE2) and clang (AVX-512), every float was
// also tried with a size from 1/16 to 104 for exp and to 1 for exp2, every positive one from 1/16
// to 10 for tanh, and from 1/4 to 2^20 for sin, cos and tan.
//
//           exp   exp2  expm1 log   log2  log10 log1p power rsqrt cbrt  hypot erf   erfc
//   float   1.98  1.89  1.25  1.13  1.47  1.22  1.20  0.79  1.47  0.50  1.18  1.26  1.30
//   double  1.13  1.03  1.43  0.87  1.10  0.96  0.93  0.80  1.48  0.50  1.17  1.11  1.24
//
//           sin   cos   tan   asin  acos  atan  atan2 sinh  cosh  tanh  asinh acosh atanh
//   float   1.58  1.58  1.39  1.18  1.11  1.35  1.56  1.19  1.19  1.98  1.09  1.08  1.09
//   double  1.43  1.44  1.28  1.17  1.15  1.35  1.54  1.19  1.19  1.39  0.93  0.81  0.93
//
// In float, exp and tanh have no term to spare: try every float again after changing either.

// section: Real | needs: bit_cast registers
// Which instructions, if any, work on a register of this width.
#if CUBECL_REGISTER_BYTES == 64 && defined(__AVX512DQ__)
#define CUBECL_MATH_AVX512
#elif CUBECL_REGISTER_BYTES <= 32 && defined(__AVX2__)
#define CUBECL_MATH_AVX2
#elif CUBECL_REGISTER_BYTES == 16 && defined(__SSE2__)
#define CUBECL_MATH_SSE2
#elif CUBECL_REGISTER_BYTES == 16 && defined(__aarch64__)
#define CUBECL_MATH_NEON
#endif
#if defined(__FMA__) || defined(__AVX512F__) || defined(__FP_FAST_FMA) || defined(__aarch64__)
[[maybe_unused]] constexpr bool has_fma = true;
#else
[[maybe_unused]] constexpr bool has_fma = false;
#endif

template <class T> struct Real;
template <> struct Real<float> { typedef float Lane; typedef uint32 Bits; };
template <> struct Real<double> { typedef double Lane; typedef uint64 Bits; };
template <> struct Real<f32v> { typedef float Lane; typedef u32v Bits; };
template <> struct Real<f64v> { typedef double Lane; typedef u64v Bits; };
template <class T> using RealLane = typename Real<T>::Lane;
template <class T> using RealBits = typename Real<T>::Bits;
template <class T> constexpr bool is_double = sizeof(RealLane<T>) == 8;
template <class T> constexpr bool is_register = sizeof(T) > 8;
template <class T> constexpr int fraction_bits = is_double<T> ? 52 : 23;
template <class T> constexpr int exponent_bias = is_double<T> ? 1023 : 127;
template <class T> constexpr int sign_position = is_double<T> ? 63 : 31;

// A constant in every lane.
template <class T> CUBECL_INLINE T real(double c) { return RealLane<T>(c) - T{}; }
template <class T> CUBECL_INLINE T real(double for_float, double for_double) {
  return real<T>(is_double<T> ? for_double : for_float);
}
template <class T> CUBECL_INLINE T infinite() { return real<T>(__builtin_inf()); }
template <class T> CUBECL_INLINE T not_a_number() { return real<T>(__builtin_nan("")); }

template <class T> CUBECL_INLINE RealBits<T> bits_of(T x) { return bit_cast<RealBits<T>>(x); }
template <class T> CUBECL_INLINE RealBits<T> sign_of(T x) {
  return bits_of(x) & bits_of(real<T>(-0.0));
}
template <class T> CUBECL_INLINE T flip_sign(T x, RealBits<T> sign) {
  return bit_cast<T>(bits_of(x) ^ sign);
}
template <class T> CUBECL_INLINE T magnitude(T x) {
  return bit_cast<T>(bits_of(x) & ~bits_of(real<T>(-0.0)));
}

// section: in_some_lane | needs: Real
// Whether a comparison holds anywhere, which is expected to be rare.
template <class Mask> CUBECL_INLINE bool in_some_lane(Mask mask) {
  uint64 found = 0;
  if constexpr (sizeof mask <= 8) {
    found = mask;
  } else {
#if defined(CUBECL_MATH_AVX512)
    typedef long long Wide __attribute__((vector_size(64)));
    if constexpr (sizeof mask[0] == 8) found = __builtin_ia32_cvtq2mask512(Wide(mask));
    else found = __builtin_ia32_cvtd2mask512(i32v(mask));
#elif defined(CUBECL_MATH_AVX2) && CUBECL_REGISTER_BYTES == 32
    found = uint32(__builtin_ia32_movmskps256(f32v(mask)));
#elif defined(CUBECL_MATH_AVX2) || defined(CUBECL_MATH_SSE2)
    found = uint32(__builtin_ia32_movmskps(f32v(mask)));
#else
    for (unsigned i = 0; i < sizeof mask / 8; ++i) found |= u64v(mask)[i];
#endif
  }
  return __builtin_expect(found != 0, 0);
}

// section: redo_lanes | needs: in_some_lane
// y, but for the rare lanes where `mask` holds, which get `function` of their operands.
template <class T, class Mask, class Function, class... Operands>
static __attribute__((noinline, cold)) T redo_each(T y, Mask mask, Function function,
                                                   Operands... operands) {
  if constexpr (is_register<T>) {
    for (unsigned i = 0; i < sizeof y / sizeof y[0]; ++i)
      if (mask[i]) y[i] = function(operands[i]...);
    return y;
  } else {
    return function(operands...);
  }
}
template <class T, class Mask, class Function, class... Operands>
CUBECL_INLINE T redo_lanes(T y, Mask mask, Function function, Operands... operands) {
  return in_some_lane(mask) ? redo_each(y, mask, function, operands...) : y;
}

// section: at_most | needs: Real
// The lesser of x and a bound. A NaN stays.
template <class T> CUBECL_INLINE T at_most(T x, T bound) {
#if defined(CUBECL_MATH_AVX512) || defined(CUBECL_MATH_AVX2)
  if constexpr (is_register<T>) {
    T y;
    if constexpr (is_double<T>) asm("vminpd %1, %2, %0" : "=v"(y) : "v"(x), "v"(bound));
    else asm("vminps %1, %2, %0" : "=v"(y) : "v"(x), "v"(bound));
    return y;
  }
#endif
  return bound < x ? bound : x;
}

// section: at_least | needs: Real
// The greater of x and a bound. A NaN stays.
template <class T> CUBECL_INLINE T at_least(T x, T bound) {
#if defined(CUBECL_MATH_AVX512) || defined(CUBECL_MATH_AVX2)
  if constexpr (is_register<T>) {
    T y;
    if constexpr (is_double<T>) asm("vmaxpd %1, %2, %0" : "=v"(y) : "v"(x), "v"(bound));
    else asm("vmaxps %1, %2, %0" : "=v"(y) : "v"(x), "v"(bound));
    return y;
  }
#endif
  return bound > x ? bound : x;
}

// section: polynomial | needs: Real
// c[0] + x * (c[1] + x * (c[2] + ...)). In a long one, the high terms go in two chains, the even
// and the odd, which the processor works on at once.
template <class T, int N> CUBECL_INLINE T polynomial(T x, const RealLane<T> (&c)[N]) {
  constexpr int low_terms = N > 9 ? 4 - N % 2 : N - 1;
  T y = real<T>(c[N - 1]);
  if constexpr (N > 9) {
    T square = x * x, other = real<T>(c[N - 2]);
#pragma GCC unroll 32
    for (int i = N - 3; i > low_terms; i -= 2) {
      y = y * square + c[i];
      other = other * square + c[i - 1];
    }
    y = y * x + other;
  }
#pragma GCC unroll 32
  for (int i = low_terms - 1; i >= 0; --i) y = y * x + c[i];
  return y;
}

// section: Nearest | needs: Real
// The integer n nearest to x, which is under 2^22 or 2^51 in size. The addition that rounds it
// leaves n + bias in the low bits.
template <class T> struct Nearest {
  T n;
  RealBits<T> bits;
  CUBECL_INLINE Nearest(T x, int bias) {
    T anchor = real<T>(0x1.8p23 + bias, 0x1.8p52 + bias), sum = x + anchor;
    n = sum - anchor;
    bits = bits_of(sum);
  }
};

// The power of two whose biased exponent is in the low bits of the argument.
template <class T> CUBECL_INLINE T with_exponent(RealBits<T> biased) {
  return bit_cast<T>(biased << fraction_bits<T>);
}

// section: fused | needs: Real
// a * b + c, rounded once. It is fast only where has_fma.
CUBECL_INLINE float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
CUBECL_INLINE double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }
template <class T> CUBECL_INLINE T fused(T a, T b, T c) {
  // Builtins, unlike `asm`, let the compiler fold a load or a negation into the instruction.
#if defined(__clang__) && __clang_major__ >= 18
  c = __builtin_elementwise_fma(a, b, c);
#elif defined(CUBECL_MATH_AVX512)
  if constexpr (is_double<T>) c = __builtin_ia32_vfmaddpd512_mask(a, b, c, 0xff, 4);
  else c = __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, 4);
#elif defined(__FMA__) && CUBECL_REGISTER_BYTES == 32
  if constexpr (is_double<T>) c = __builtin_ia32_vfmaddpd256(a, b, c);
  else c = __builtin_ia32_vfmaddps256(a, b, c);
#elif defined(__FMA__) && CUBECL_REGISTER_BYTES == 16
  if constexpr (is_double<T>) c = __builtin_ia32_vfmaddpd(a, b, c);
  else c = __builtin_ia32_vfmaddps(a, b, c);
#elif defined(CUBECL_MATH_NEON)
  if constexpr (is_double<T>) asm("fmla %0.2d, %1.2d, %2.2d" : "+w"(c) : "w"(a), "w"(b));
  else asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
#else
  for (unsigned i = 0; i < sizeof c / sizeof c[0]; ++i) c[i] = fused(a[i], b[i], c[i]);
#endif
  return c;
}

// a * b + c, fused if that is fast. It is for where a compiler would have a choice, and might fuse
// scalars one way and registers another.
template <class T> CUBECL_INLINE T mul_add(T a, T b, T c) {
  if constexpr (has_fma) return fused(a, b, c);
  else return a * b + c;
}

// section: Precise | needs: fused
// A number with twice the digits of T: the sum of `high` and a much smaller `low`.
template <class T> struct Precise { T high, low; };

template <class T> CUBECL_INLINE Precise<T> exact_sum(T a, T b) {
  T sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

// The same in fewer steps, if a is zero or no smaller than b.
template <class T> CUBECL_INLINE Precise<T> ordered_sum(T a, T b) {
  T sum = a + b;
  return {sum, (a - sum) + b};
}

// x rounded to half its digits. Products of such halves, and of what they leave, are exact.
template <class T> CUBECL_INLINE T upper_half(T x) {
  constexpr int dropped = is_double<T> ? 27 : 12;
  return bit_cast<T>((bits_of(x) + (1 << (dropped - 1))) >> dropped << dropped);
}

template <class T> CUBECL_INLINE Precise<T> exact_product(T a, T b) {
  if constexpr (has_fma) {
    T product = fused(a, b, T{});  // The compiler could fuse a plain a * b into a later sum.
    return {product, fused(a, b, -product)};
  } else {
    T a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1, product = a * b;
    return {product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2};
  }
}

// c - a * b, rounded once, if the product is zero or within a factor of two of c.
template <class T> CUBECL_INLINE T minus_product(T c, T a, T b) {
  if constexpr (has_fma) {
    return fused(-a, b, c);
  } else {
    Precise<T> product = exact_product(a, b);
    return c - product.high - product.low;
  }
}

// section: precise_quotient | needs: Precise
template <class T> CUBECL_INLINE Precise<T> precise_quotient(Precise<T> a, Precise<T> b) {
  T inverse = 1 / b.high, quotient = (a.high + a.low) * inverse;
  T rest = minus_product(a.high, quotient, b.high) + a.low - quotient * b.low;
  return {quotient, rest * inverse};
}
