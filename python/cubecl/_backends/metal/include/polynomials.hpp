// The elementary functions that Metal's library lacks. tools/fit_polynomials.py derives the
// constants.

// section: horner
// c + x * (rest[0] + x * (rest[1] + ...))
template <class T> CUBECL_INLINE T horner(T, T c) { return c; }
template <class T, class... Rest> CUBECL_INLINE T horner(T x, T c, Rest... rest) {
  return c + x * horner(x, rest...);
}

// section: Whole | needs: bit_cast
// The integer n nearest to x. The addition that rounds it leaves n + bias in the low bits.
struct Whole {
  float n;
  uint32 bits;
  CUBECL_INLINE Whole(float x, float bias) {
    float anchor = 0x1.8p23f + bias, sum = x + anchor;
    n = sum - anchor;
    bits = bit_cast<uint32>(sum);
  }
};

// The float whose biased exponent is in the low bits of the argument.
CUBECL_INLINE float power_of_two(uint32 biased) { return bit_cast<float>(biased << 23); }

// section: limit_above | needs: bit_cast
// The lesser of x and a positive bound, if x is no NaN.
CUBECL_INLINE float limit_above(float x, float high) {
  int32 bits = bit_cast<int32>(x), bound = bit_cast<int32>(high);
  return bit_cast<float>(bits < bound ? bits : bound);
}

// section: limit | needs: limit_above
// x, or a NaN, brought between a negative and a positive bound.
CUBECL_INLINE float limit(float x, float low, float high) {
  uint32 bits = bit_cast<uint32>(x), bound = bit_cast<uint32>(low);
  return limit_above(bit_cast<float>(bits < bound ? bits : bound), high);
}

// section: minus_ln2_times
// x - n * ln 2. The first product is exact, so this needs no fused multiply-add.
CUBECL_INLINE float minus_ln2_times(float x, float n) {
  return x - n * 0x1.62e4p-1f - n * 0x1.7f7d1cp-20f;
}

// section: exp2_near_zero | needs: horner
// 2^r for |r| <= 1/2
CUBECL_INLINE float exp2_near_zero(float r) {
  return horner(r, 1.0f, 0.6931467f, 0.24022202f, 0.055510376f, 0.0096734045f, 0.0013186412f);
}

// section: exp2_normal | needs: Whole exp2_near_zero
// 2^t, where that is a normal float
CUBECL_INLINE float exp2_normal(float t) {
  Whole k(t, 127);
  return power_of_two(k.bits) * exp2_near_zero(t - k.n);
}

// section: expm1 | needs: Whole abs.float horner limit minus_ln2_times
CUBECL_INLINE float expm1(float x) {
  float bounded = limit(x, -20.0f, 89.0f);
  Whole k(bounded * 1.442695f, 126);
  float r = minus_ln2_times(bounded, k.n);
  float tail = r * r * horner(r, 0.49999997f, 0.16666546f, 0.041667435f, 0.008366258f,
                              0.0013870646f);
  float power = power_of_two(k.bits);  // Half of 2^n, which may overflow where the result does not.
  float y = 2.0f * (power - 0.5f + power * r + power * tail);
  return abs(x) > 0x1p-25f ? y : x;
}

// section: erf | needs: abs.float copysign exp2_normal limit_above
CUBECL_INLINE float erf(float x) {
  float a = abs(x);
  float near = a + a * horner(x * x, 0.12837915f, -0.37612507f, 0.112819605f, -0.026772043f,
                              0.005001376f, -0.000603366f);
  float beyond = limit_above(a, 4.0f) - 0.875f;
  float t = horner(beyond, -2.2113981f, -3.506073f, -1.1923655f, -0.06797213f, 0.016833717f,
                   -0.0034334513f, 0.00041761357f);  // erfc(a) = 2^t
  float far = 1.0f - exp2_normal(t);
  return copysign(a >= 0.875f ? far : near, x);
}

// section: Binade | needs: bit_cast
// A positive float as 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
struct Binade {
  float n, f;
  CUBECL_INLINE explicit Binade(float x) {
    const uint32 root_half = 0x3f3504f3;
    bool subnormal = x < 0x1p-126f;
    uint32 offset = bit_cast<uint32>(x * (subnormal ? 0x1p23f : 1.0f)) - root_half;
    n = float(int32(offset) >> 23) - (subnormal ? 23.0f : 0.0f);
    f = bit_cast<float>((offset & 0x7fffff) + root_half) - 1.0f;
  }
};

// section: log_in_domain | needs: bit_cast
// y where x is positive and finite, and elsewhere what every logarithm of x is.
CUBECL_INLINE float log_in_domain(float x, float y) {
  const float infinity = bit_cast<float>(0x7f800000), nan = bit_cast<float>(0x7fc00000);
  y = x < infinity ? y : x;
  y = x == 0.0f ? -infinity : y;
  return x < 0.0f ? nan : y;
}

// section: log_tail | needs: horner
// log(1 + f) - f
CUBECL_INLINE float log_tail(float f) {
  return f * f * horner(f, -0.4999999f, 0.33333948f, -0.25001782f, 0.19962151f, -0.16570109f,
                        0.14916925f, -0.1430936f, 0.087394305f);
}

// section: log1p | needs: Binade abs.float log_in_domain log_tail
CUBECL_INLINE float log1p(float x) {
  float sum = 1.0f + x;
  float lost = (x - (sum - 1.0f)) / sum;
  Binade b(sum);
  float y = log_in_domain(sum, b.n * 0.6931472f + (b.f + (log_tail(b.f) + lost)));
  return abs(x) < 0x1p-25f ? x : y;
}

// section: erfc | needs: erf exp fma horner
CUBECL_INLINE float erfc(float x) {
  if (x < 0.5f) return 1.0f - erf(x);
  if (x > 10.5f) return 0.0f;
  float t = 2.0f / (2.0f + x), square = x * x;
  float y = t * horner(t, 0.28208733f, 0.28229865f, 0.24445876f, 0.19170395f, 0.02317079f,
                       0.14166957f, -0.2564984f, 0.048940152f, 0.07414056f, -0.03200093f);
  return (y - y * fma(x, x, -square)) * exp(-square);
}
