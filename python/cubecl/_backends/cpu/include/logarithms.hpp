// Logarithms, and the functions made of them: inverse hyperbolic functions and powers. All split
// their argument as 2^n (1 + f), with n an integer and f small, so that log(x) = n ln 2 +
// log(1 + f) and a polynomial gives the second term. floats.hpp has the conventions.

// section: Binade | needs: in_some_lane
// x as 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). If x is not positive and finite,
// n + f is what every logarithm of x is, and f is not infinite.
template <class T> struct Binade {
  T n, f;

  CUBECL_INLINE explicit Binade(T x) {
#ifdef CUBECL_MATH_AVX512
    if constexpr (is_register<T>) {
      T m;  // Between 1 and 2, or NaN if x is negative.
      if constexpr (is_double<T>) {
        asm("vgetexppd %1, %0" : "=v"(n) : "v"(x));
        asm("vgetmantpd $12, %1, %0" : "=v"(m) : "v"(x));
      } else {
        asm("vgetexpps %1, %0" : "=v"(n) : "v"(x));
        asm("vgetmantps $12, %1, %0" : "=v"(m) : "v"(x));
      }
      auto upper = m >= 2 * root_half();
      n = upper ? n + 1 : n;
      f = (upper ? m * 0.5f : m) - 1;
      return;
    }
#endif
    T least_normal = real<T>(0x1p-126, 0x1p-1022);
    split(x);
    if (in_some_lane((x < least_normal) | (x - x != 0))) {
      split(x < least_normal ? x * 0x1p60f : x);
      n = x < least_normal ? n - 60 : n;
      n = x < infinite<T>() ? n : x;
      n = x == 0 ? -infinite<T>() : n;
      n = x < 0 ? not_a_number<T>() : n;
    }
  }

  static CUBECL_INLINE T root_half() { return real<T>(0.7071067811865476); }

  // For a positive normal x. The offset carries into the exponent from sqrt(2) up.
  CUBECL_INLINE void split(T x) {
    RealBits<T> moved = bits_of(x) + (bits_of(real<T>(1)) - bits_of(root_half()));
    RealBits<T> fraction = moved & (bits_of(real<T>(0x1p-126, 0x1p-1022)) - 1);
    T anchor = real<T>(0x1p23, 0x1p52);  // Its low bits count ones.
    n = bit_cast<T>(moved >> fraction_bits<T> | bits_of(anchor)) - (anchor + exponent_bias<T>);
    f = bit_cast<T>(fraction + bits_of(root_half())) - 1;
  }
};

// section: log_tail | needs: Binade log_polynomial log_ratio_polynomial
// log(1 + f) - f. For doubles a division saves more terms than it costs: 1 + f is
// (1 + s) / (1 - s), whose logarithm is odd in s, and 2s is f - s f.
template <class T> CUBECL_INLINE T log_tail(T f) {
  if constexpr (is_double<T>) {
    T s = f / (2 + f), z = s * s;
    return s * (z * log_ratio_polynomial(z) - f);
  } else {
    return f * f * log_polynomial(f);
  }
}

// section: log | needs: fused ln2 log_tail
template <class T> CUBECL_INLINE T log(T x) {
  Binade<T> b(x);
  T tail = log_tail(b.f);
  if constexpr (is_double<T>) return b.n * ln2_high<T>() + (b.f + mul_add(b.n, ln2_low<T>(), tail));
  else return mul_add(b.n, real<T>(0.6931472), b.f + tail);  // A float is nearly ln 2 as it is.
}

// section: log_times | needs: Precise log_tail
// log(1 + f) * (high + low), where `high` has 12 bits, so that the largest product is exact.
template <class T> CUBECL_INLINE T log_times(T f, double high, double low) {
  T upper = upper_half(f);
  T rest = (f - upper + log_tail(f)) * real<T>(high + low) + upper * real<T>(low);
  return upper * real<T>(high) + rest;
}

// section: log2 | needs: log_times
template <class T> CUBECL_INLINE T log2(T x) {
  Binade<T> b(x);
  return b.n + log_times(b.f, 0x1.716p0, -0x1.7135a8fa03d11p-13);
}

// section: log10 | needs: log_times
template <class T> CUBECL_INLINE T log10(T x) {
  Binade<T> b(x);
  T rest = log_times(b.f, 0x1.bccp-2, -0x1.09d5b235e39abp-15);
  return b.n * real<T>(0x1.344p-2) + (b.n * real<T>(0x1.3509f79fef312p-18) + rest);
}

// section: log_of_sum | needs: Precise ln2 log_tail
// log(2^doublings * (x.high + x.low)). x.low may be NaN where x.high is zero or infinite.
template <class T> CUBECL_INLINE T log_of_sum(Precise<T> x, T doublings = T{}) {
  Binade<T> b(x.high);
  T n = b.n + doublings, lost = x.low / x.high;
  lost = lost == lost ? lost : T{};
  return n * ln2_high<T>() + (b.f + (log_tail(b.f) + (lost + n * ln2_low<T>())));
}

// section: log1p | needs: log_of_sum
template <class T> CUBECL_INLINE T log1p(T x) {
  T sum = 1 + x, y = log_of_sum<T>({sum, x - (sum - 1)});
  return magnitude(x) < real<T>(0x1p-25, 0x1p-54) ? x : y;
}

// section: log_with_root | needs: log_of_sum sqrt
// log(a + sqrt(a^2 + one)), where `one` is 1 or -1. For a huge a that is log(2a).
template <class T> CUBECL_INLINE T log_with_root(T a, T one) {
  Precise<T> square = exact_product(a, a), under = exact_sum(square.high, one);
  T root = sqrt(under.high + square.low);
  T missing = minus_product(under.high, root, root) + (under.low + square.low);
  Precise<T> sum = exact_sum(a, root);
  sum.low += missing / (root + root);
  auto huge = a > 0x1p30f;
  return log_of_sum<T>({huge ? a : sum.high, huge ? T{} : sum.low}, huge ? real<T>(1) : T{});
}

// section: asinh | needs: log_with_root
template <class T> static inline T asinh(T x) {
  T a = magnitude(x), y = log_with_root(a, real<T>(1));
  return a < real<T>(0x1p-12, 0x1p-26) ? x : flip_sign(y, sign_of(x));
}

// section: acosh | needs: log_with_root
template <class T> static inline T acosh(T x) {
  T y = log_with_root(x, real<T>(-1));
  return x < 1 ? not_a_number<T>() : y;
}

// section: atanh | needs: log_of_sum precise_quotient
// log((1 + a) / (1 - a)) / 2
template <class T> static inline T atanh(T x) {
  T a = magnitude(x), one = real<T>(1);
  Precise<T> ratio = precise_quotient(ordered_sum(one, a), ordered_sum(one, -a));
  T y = 0.5f * log_of_sum(ratio);
  return a < real<T>(0x1p-12, 0x1p-27) ? x : flip_sign(a > 1 ? not_a_number<T>() : y, sign_of(x));
}

// section: precise_log | needs: Binade ln2 log_precise_polynomial precise_quotient
// The logarithm with a dozen more bits than T has, as 2s + s^3 (2/3 + ...) for s = f / (2 + f).
template <class T> CUBECL_INLINE Precise<T> precise_log(const Binade<T>& b) {
  Precise<T> s = precise_quotient<T>({b.f, T{}}, ordered_sum(real<T>(2), b.f));
  Precise<T> square = exact_product(s.high, s.high), cube = exact_product(square.high, s.high);
  cube.low += square.low * s.high;
  T z = square.high, beyond = z * log_precise_polynomial(z);
  Precise<T> factor = ordered_sum(real<T>(2.0 / 3), beyond + real<T>(-0x1p-24 / 3, 0x1p-53 / 3));
  Precise<T> tail = exact_product(cube.high, factor.high);
  tail.low = mul_add(cube.high, factor.low, mul_add(cube.low, factor.high, tail.low));
  tail.low += s.low * (2 + 2 * z * (1 + z));  // By the derivative, 2 / (1 - s^2).

  Precise<T> head = ordered_sum(b.n * ln2_high<T>(), 2 * s.high);
  Precise<T> sum = ordered_sum(head.high, tail.high);
  return ordered_sum(sum.high, head.low + sum.low + tail.low + b.n * ln2_low<T>());
}

// section: power.float | needs: PreciseExp precise_log rint
// exp(y log |x|), and then the special cases of C's pow.
template <class T> static inline T real_power(T x, T y) {
  T a = magnitude(x);
  Binade<T> b(a);
  Precise<T> logarithm = precise_log(b);
  // Any larger y gives zero, one or infinity too.
  T bounded = at_most(at_least(y, real<T>(-0x1p64)), real<T>(0x1p64));
  Precise<T> product = exact_product(bounded, logarithm.high);
  T high = magnitude(b.n) == infinite<T>() ? b.n * y : product.high, inside = exp_argument(high);
  PreciseExp<T> e({inside, inside == high ? mul_add(bounded, logarithm.low, product.low) : T{}});
  T result = scaled(e.y.high + e.y.low, e);

  if (in_some_lane(flip_sign(real<T>(1), sign_of(x)) < 0)) {
    T whole = rint(y), even = 2 * rint(0.5f * whole);
    result = ((whole == y) & (even != y)) ? flip_sign(result, sign_of(x)) : result;
    result = ((whole != y) & (x < 0) & (a < infinite<T>())) ? not_a_number<T>() : result;
  }
  return ((x == 1) | (y == 0)) ? real<T>(1) : result;
}
CUBECL_INLINE float power(float x, float y) { return real_power(x, y); }
CUBECL_INLINE double power(double x, double y) { return real_power(x, y); }
CUBECL_INLINE f32v power(f32v x, f32v y) { return real_power(x, y); }
CUBECL_INLINE f64v power(f64v x, f64v y) { return real_power(x, y); }
