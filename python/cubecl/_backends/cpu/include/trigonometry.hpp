// Trigonometric functions and their inverses. floats.hpp has the conventions.

// section: Quadrant | needs: Nearest Precise
// An angle a >= 0 as n pi/2 + r + rest, with |r| <= pi/4 or a little more and `rest` tiny. Unless
// `Exact`, r may be off by its own rounding.
template <class T, bool Exact> struct Quadrant : Nearest<T> {
  T r, rest;

  CUBECL_INLINE explicit Quadrant(T a) : Nearest<T>(a * real<T>(0.6366197723675814), 0) {
    // pi/2 in three parts, since nearly all of a may cancel.
    T n = this->n, first = minus_product(a, n, real<T>(0x1.921fb6p0, 0x1.921fb54442d18p0));
    T second = real<T>(-0x1.777a5cp-25, 0x1.1a62633145c07p-54);
    rest = n * real<T>(0x1.ee59dap-50, 0x1.f1976b7ed8fbcp-110);
    if constexpr (has_fma && !Exact) {
      r = fused(-n, second, first);
    } else {
      Precise<T> product = exact_product(n, second), sum = ordered_sum(first, -product.high);
      r = sum.high;
      rest += sum.low - product.low;
    }
  }

  // Before SSE4, x86 cannot compare 64-bit integers.
  static CUBECL_INLINE auto is_odd(RealBits<T> bits) {
    if constexpr (is_double<T>) return flip_sign(real<T>(1), bits << 63) < 0;
    else return (bits & 1) != 0;
  }
};

// section: redo_huge | needs: redo_lanes
// y, but for angles x so huge that Quadrant's three parts are too few. The C library takes those,
// in a wider type: glibc's cos of a double can be 8 ulp out.
template <class T, class Narrow, class Wide>
CUBECL_INLINE T redo_huge(T y, T x, Narrow of_double, Wide of_long_double) {
  T a = magnitude(x), limit = real<T>(0x1p19, 0x1p40);
  if (!in_some_lane(a > limit)) return y;
  auto huge = (a > limit) & (a < infinite<T>());
  if constexpr (is_double<T>) return redo_lanes(y, huge, of_long_double, x);
  else return redo_lanes(y, huge, of_double, x);
}
#define CUBECL_LIBM(name) \
  [](double x) { return __builtin_##name(x); }, [](double x) { return __builtin_##name##l(x); }

// section: turned_sin | needs: Quadrant cos_polynomial sin_polynomial
// sin(a + quarters * pi/2), for an a >= 0 that is not huge.
template <class T> CUBECL_INLINE T turned_sin(T a, int quarters) {
  Quadrant<T, false> q(a);
  T z = q.r * q.r;
  T sine = q.r + mul_add(q.r * z, sin_polynomial(z), q.rest), cosine = 1 + z * cos_polynomial(z);
  RealBits<T> turns = q.bits + quarters;
  return flip_sign(q.is_odd(turns) ? cosine : sine, turns >> 1 << sign_position<T>);
}

// section: sin | needs: redo_huge turned_sin
template <class T> CUBECL_INLINE T sin(T x) {
  return redo_huge(flip_sign(turned_sin(magnitude(x), 0), sign_of(x)), x, CUBECL_LIBM(sin));
}

// section: cos | needs: redo_huge turned_sin
template <class T> CUBECL_INLINE T cos(T x) {
  return redo_huge(turned_sin(magnitude(x), 1), x, CUBECL_LIBM(cos));
}

// section: tan | needs: Quadrant redo_huge tan_polynomial
// tan(r) in even quadrants, and -1 / tan(r) in odd ones.
template <class T> CUBECL_INLINE T tan(T x) {
  Quadrant<T, true> q(magnitude(x));
  T z = q.r * q.r;
  Precise<T> t = ordered_sum(q.r, q.r * z * tan_polynomial(z) + (q.rest + q.rest * z));
  T inverse = 1 / t.high;
  inverse += inverse * (minus_product(real<T>(1), inverse, t.high) - inverse * t.low);
  T y = flip_sign(q.is_odd(q.bits) ? -inverse : t.high, sign_of(x));
  return redo_huge(y, x, CUBECL_LIBM(tan));
}

// section: plus_eighths | needs: Precise
// k pi/4 + t + tail, for k from 0 to 4. The first part of pi/4 is short, so its product is exact.
template <class T> CUBECL_INLINE T plus_eighths(T k, T t, T tail) {
  T high = real<T>(0x1.921fbp-1, 0x1.921fb54442d18p-1);
  T low = real<T>(0x1.5110b4p-23, 0x1.1a62633145c07p-55);
  Precise<T> sum = ordered_sum(k * high, t);
  return sum.high + (sum.low + mul_add(k, low, tail));
}

// section: Arcsine | needs: asin_polynomial plus_eighths sqrt
// For a up to 1/2, t + tail is asin(a). Beyond, it is acos(a), which is 2 asin(sqrt((1 - a) / 2)).
template <class T> struct Arcsine {
  T t, tail;
  CUBECL_INLINE explicit Arcsine(T a) {
    T z = a > 0.5f ? 0.5f - 0.5f * a : a * a, root = sqrt(z);
    t = a > 0.5f ? root + root : a;
    tail = t * z * asin_polynomial(z);
  }
};

// section: asin | needs: Arcsine
template <class T> CUBECL_INLINE T asin(T x) {
  T a = magnitude(x);
  Arcsine<T> arc(a);
  T eighths = a > 0.5f ? real<T>(2) : T{}, sign = a > 0.5f ? real<T>(-1) : real<T>(1);
  return flip_sign(plus_eighths(eighths, sign * arc.t, sign * arc.tail), sign_of(x));
}

// section: acos | needs: Arcsine
template <class T> CUBECL_INLINE T acos(T x) {
  T a = magnitude(x);
  Arcsine<T> arc(a);
  T eighths = a > 0.5f ? (x < 0 ? real<T>(4) : T{}) : real<T>(2);
  RealBits<T> sign = sign_of(a > 0.5f ? x : -x);
  return plus_eighths(eighths, flip_sign(arc.t, sign), flip_sign(arc.tail, sign));
}

// section: atan2 | needs: atan_polynomial plus_eighths
// The angle from the nearest axis or diagonal has a tangent t of at most 1/2.
template <class T> CUBECL_INLINE T atan2(T y, T x) {
  T across = magnitude(x), up = magnitude(y), one = real<T>(1);
  auto steep = up > across;
  T lesser = steep ? across : up, greater = steep ? up : across;
  greater = lesser == infinite<T>() ? one : greater;  // Two infinities make a diagonal.
  lesser = lesser == infinite<T>() ? (x == x ? one : x) : lesser;

  auto diagonal = lesser + lesser > greater;
  T scale = greater > 1 ? real<T>(0.5) : one;  // So that the sum cannot overflow.
  T above = diagonal ? (lesser - greater) * scale : lesser;
  T below = diagonal ? lesser * scale + greater * scale : greater;
  T t = above / (below == 0 ? one : below), eighths = diagonal ? one : T{};

  // Mirror the angle in the diagonal, in the y axis and in the x axis.
  eighths = steep ? 2 - eighths : eighths;
  eighths = flip_sign(one, sign_of(x)) < 0 ? 4 - eighths : eighths;
  t = flip_sign(steep ? -t : t, sign_of(x));
  T z = t * t;
  return flip_sign(plus_eighths(eighths, t, t * z * atan_polynomial(z)), sign_of(y));
}

// section: atan | needs: atan_polynomial plus_eighths
// As atan2(x, 1), in fewer steps.
template <class T> CUBECL_INLINE T atan(T x) {
  T a = magnitude(x), one = real<T>(1);
  T above = a > 2 ? -one : a > 0.5f ? a - 1 : a, below = a > 2 ? a : a > 0.5f ? a + 1 : one;
  T eighths = a > 2 ? real<T>(2) : a > 0.5f ? one : T{};
  T t = above / below, z = t * t;
  return flip_sign(plus_eighths(eighths, t, t * z * atan_polynomial(z)), sign_of(x));
}
