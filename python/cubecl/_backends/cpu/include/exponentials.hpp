// Exponentials, and the functions made of them: hyperbolic and error functions. All split their
// argument as n ln 2 + r, with n an integer and r small, so that exp(x) = 2^n exp(r) and a
// polynomial gives exp(r). floats.hpp has the conventions.

// section: ln2 | needs: Real
// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
template <class T> CUBECL_INLINE T ln2_high() { return real<T>(0x1.62e4p-1, 0x1.62e42fefa3p-1); }
template <class T> CUBECL_INLINE T ln2_low() {
  return real<T>(0x1.7f7d1cp-20, 0x1.3de6af278ece6p-42);
}

// section: Doublings | needs: Nearest ln2
// x as n ln 2 + r, with |r| <= ln(2) / 2. `exact` is x less the first part of n ln 2.
template <class T> struct Doublings : Nearest<T> {
  T exact, r;
  CUBECL_INLINE Doublings(T x, int bias) : Nearest<T>(x * real<T>(1.4426950408889634), bias) {
    exact = x - this->n * ln2_high<T>();
    r = exact - this->n * ln2_low<T>();
  }
};

// section: scaled | needs: Nearest at_least at_most
// y * 2^n, where n was rounded with twice the exponent's bias. Two steps let it overflow and
// underflow as it should.
template <class T> CUBECL_INLINE T scaled(T y, const Nearest<T>& k) {
#ifdef CUBECL_MATH_AVX512
  if constexpr (is_register<T>) {
    // An underflow takes a hundred cycles, so lanes that must come to zero are masked off.
    T least = real<T>(-150, -1075);
    const int not_less = 5, default_rounding = 4;
    if constexpr (is_double<T>) {
      uint8 kept = __builtin_ia32_cmppd512_mask(k.n, least, not_less, 0xff, default_rounding);
      asm("vscalefpd %2, %1, %0%{%3%}%{z%}" : "=v"(y) : "v"(y), "v"(k.n), "Yk"(kept));
    } else {
      uint16 kept = __builtin_ia32_cmpps512_mask(k.n, least, not_less, 0xffff, default_rounding);
      asm("vscalefps %2, %1, %0%{%3%}%{z%}" : "=v"(y) : "v"(y), "v"(k.n), "Yk"(kept));
    }
    return y;
  }
#endif
  RealBits<T> half = k.bits >> 1;
  return y * with_exponent<T>(half) * with_exponent<T>(k.bits - half);
}

// x within the range that `scaled` has for exp(x). At the low end the scale is zero, which is
// faster than an underflow.
template <class T> CUBECL_INLINE T exp_argument(T x) {
  return at_most(at_least(x, real<T>(-176, -1418)), real<T>(89, 710));
}

// section: exp | needs: Doublings exp_polynomial scaled
template <class T> CUBECL_INLINE T exp(T x) {
  Doublings<T> k(exp_argument(x), 2 * exponent_bias<T>);
  return scaled(1 + k.r * exp_polynomial(k.r), k);
}

// section: exp2 | needs: exp2_polynomial scaled
template <class T> CUBECL_INLINE T exp2(T x) {
  x = at_most(at_least(x, real<T>(-254, -2046)), real<T>(128, 1024));
  Nearest<T> k(x, 2 * exponent_bias<T>);
  T r = x - k.n;
  return scaled(1 + r * exp2_polynomial(r), k);
}

// section: exp2_normal | needs: Nearest exp2_polynomial
// 2^x, where that is a normal number.
template <class T> CUBECL_INLINE T exp2_normal(T x) {
  Nearest<T> k(x, exponent_bias<T>);
  T r = x - k.n;
  return with_exponent<T>(k.bits) * (1 + r * exp2_polynomial(r));
}

// section: exp_tail | needs: Doublings expm1_polynomial
// exp(r) - 1 - r
template <class T> CUBECL_INLINE T exp_tail(T r) { return r * r * expm1_polynomial(r); }

// section: PreciseExp | needs: Precise exp_tail scaled
// exp(x) as `scaled(y, *this)`, with y a few digits more precise than T. x.high is an exp_argument.
template <class T> struct PreciseExp : Doublings<T> {
  Precise<T> y;
  CUBECL_INLINE PreciseExp(Precise<T> x) : Doublings<T>(x.high, 2 * exponent_bias<T>) {
    T rest = x.low - this->n * ln2_low<T>();
    y = ordered_sum(real<T>(1), this->exact);
    y.low += rest + exp_tail(this->exact + rest);
  }
};

// section: expm1 | needs: at_least at_most exp_tail
template <class T> CUBECL_INLINE T expm1(T x) {
  Doublings<T> k(at_most(at_least(x, real<T>(-40)), real<T>(89, 710)), exponent_bias<T> - 1);
  T half = with_exponent<T>(k.bits);  // Of 2^n, which may overflow where the result does not.
  T y = 2 * (half - 0.5f + half * k.r + half * exp_tail(k.r));
  return magnitude(x) > real<T>(0x1p-25, 0x1p-54) ? y : x;
}

// section: exp_and_inverse | needs: at_most exp_tail
// (exp(a) + sign / exp(a)) / 2 for a >= 0. It works with a quarter of exp(a), which is still finite
// when the result overflows.
template <class T> CUBECL_INLINE T exp_and_inverse(T a, int sign) {
  Doublings<T> k(at_most(a, real<T>(89.5, 710.6)), exponent_bias<T> - 2);
  T power = with_exponent<T>(k.bits), excess = power * (k.r + exp_tail(k.r));
  T inverse = real<T>(sign / 16.0) / at_most(power + excess, real<T>(0x1p60));
  return 2 * (power + (excess + inverse));
}

// section: sinh | needs: exp_and_inverse sinh_polynomial
template <class T> CUBECL_INLINE T sinh(T x) {
  T a = magnitude(x), z = x * x;
  T near = a + a * z * sinh_polynomial(z), far = exp_and_inverse(a, -1);
  return flip_sign(a > 1 ? far : near, sign_of(x));
}

// section: cosh | needs: exp_and_inverse
template <class T> CUBECL_INLINE T cosh(T x) { return exp_and_inverse(magnitude(x), 1); }

// section: tanh | needs: at_most exp2_normal tanh_polynomial
template <class T> CUBECL_INLINE T tanh(T x) {
  T a = magnitude(x), z = x * x;
  T near = a + a * z * tanh_polynomial(z);
  T exp_2a = exp2_normal(at_most(a, real<T>(10, 20)) * real<T>(2.8853900817779268));
  T far = 1 - 2 / (exp_2a + 1);
  return flip_sign(a >= real<T>(0.78125) ? far : near, sign_of(x));
}

// section: erf | needs: at_most erf_polynomial erf_tail_polynomial exp2_normal
template <class T> CUBECL_INLINE T erf(T x) {
  T a = magnitude(x);
  T near = a + a * erf_polynomial(x * x);
  T far = 1 - exp2_normal(erf_tail_polynomial(at_most(a, real<T>(4, 6)) - 0.875f));
  return flip_sign(a >= 0.875f ? far : near, sign_of(x));
}

// section: erfc | needs: PreciseExp erfc_polynomial erfc_tail_polynomial precise_quotient
// Away from zero, erfc(a) = exp(-a^2) (1 + p) / (1 + 2a), where p is small and varies slowly.
template <class T> static inline T erfc(T x) {
  Precise<T> linear = ordered_sum(real<T>(1), -x);
  T near = linear.high + (linear.low - x * erfc_polynomial(x * x));

  T size = magnitude(x), end = real<T>(10.1, 27.3);
  T a = size < end ? size : T{};  // An underflow would be slow.
  T p = erfc_tail_polynomial((a - 3) / (a + 3));
  PreciseExp<T> e(exact_product(-a, a));
  Precise<T> above = ordered_sum(e.y.high, e.y.low + p * (e.y.high + e.y.low));
  Precise<T> quotient = precise_quotient(above, ordered_sum(a + a, real<T>(1)));
  T far = size < end ? scaled(quotient.high + quotient.low, e) : T{};
  return size >= 0.5f ? (x < 0 ? 2 - far : far) : near;
}
