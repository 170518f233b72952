// The functions of floats whose results are exact: signs, rounding to integers, fused multiply-add
// and remainders. floats.hpp has the conventions.

// section: abs.float | needs: Real
CUBECL_INLINE float abs(float x) { return __builtin_fabsf(x); }
CUBECL_INLINE double abs(double x) { return __builtin_fabs(x); }
CUBECL_INLINE f32v abs(f32v x) { return magnitude(x); }
CUBECL_INLINE f64v abs(f64v x) { return magnitude(x); }

// section: copysign | needs: Real
template <class T> CUBECL_INLINE T copysign(T a, T b) {
  return bit_cast<T>(bits_of(magnitude(a)) | sign_of(b));
}

// section: to_integer | needs: copysign
// The values are those of x86's instruction.
enum Rounding { round_rint, round_floor, round_ceil, round_trunc };

template <Rounding Mode, class T> CUBECL_INLINE T to_integer(T x) {
  T y;
#if defined(CUBECL_MATH_AVX512)
  if constexpr (is_double<T>) asm("vrndscalepd %2, %1, %0" : "=v"(y) : "v"(x), "n"(Mode + 8));
  else asm("vrndscaleps %2, %1, %0" : "=v"(y) : "v"(x), "n"(Mode + 8));
#elif defined(__AVX__) && CUBECL_REGISTER_BYTES <= 32
  if constexpr (is_double<T>) asm("vroundpd %2, %1, %0" : "=x"(y) : "x"(x), "n"(Mode + 8));
  else asm("vroundps %2, %1, %0" : "=x"(y) : "x"(x), "n"(Mode + 8));
#elif defined(__SSE4_1__) && CUBECL_REGISTER_BYTES == 16
  if constexpr (is_double<T>) asm("roundpd %2, %1, %0" : "=x"(y) : "x"(x), "n"(Mode + 8));
  else asm("roundps %2, %1, %0" : "=x"(y) : "x"(x), "n"(Mode + 8));
#elif defined(CUBECL_MATH_NEON)
#define CUBECL_FRINT(mode, name)                                                             \
  if constexpr (Mode == mode && is_double<T>) asm(name " %0.2d, %1.2d" : "=w"(y) : "w"(x)); \
  else if constexpr (Mode == mode) asm(name " %0.4s, %1.4s" : "=w"(y) : "w"(x))
  CUBECL_FRINT(round_rint, "frintn");
  CUBECL_FRINT(round_floor, "frintm");
  CUBECL_FRINT(round_ceil, "frintp");
  CUBECL_FRINT(round_trunc, "frintz");
#else
  // From `anchor` up every number is an integer, so adding it rounds a smaller one.
  T anchor = real<T>(0x1p23, 0x1p52), size = magnitude(x), one = real<T>(1);
  y = size < anchor ? size + anchor - anchor : size;
  if constexpr (Mode == round_trunc) y -= y > size ? one : T{};
  if constexpr (Mode == round_floor || Mode == round_ceil) y = copysign(y, x);
  if constexpr (Mode == round_floor) y -= y > x ? one : T{};
  if constexpr (Mode == round_ceil) y += y < x ? one : T{};
  y = copysign(y, x);
#endif
  return y;
}

// section: floor ceil trunc rint | needs: to_integer
CUBECL_INLINE float $name(float x) { return __builtin_$namef(x); }
CUBECL_INLINE double $name(double x) { return __builtin_$name(x); }
template <class T> CUBECL_INLINE T $name(T x) { return to_integer<round_$name>(x); }

// section: fma | needs: Precise redo_lanes
// Without the instruction, the exact result is the sum of three numbers. Adding the small two with
// an odd last bit when that is inexact makes the last addition round as a single one would.
template <class T> static inline T fma_in_steps(T a, T b, T c) {
  Precise<T> product = exact_product(a, b), sum = exact_sum(c, product.high);
  Precise<T> rest = exact_sum(sum.low, product.low);
  RealBits<T> too_large = (bits_of(rest.high) ^ bits_of(rest.low)) >> sign_position<T>;
  T odd = bit_cast<T>((bits_of(rest.high) - too_large) | 1);
  T y = sum.high + (rest.low == 0 ? rest.high : odd);

  // The steps are exact only away from overflow and underflow.
  T size = magnitude(product.high), total = magnitude(a) + magnitude(b) + magnitude(c) + size;
  auto finite = (a - a) + (b - b) == 0;
  auto has_product = finite & (a != 0) & (b != 0);
  auto needs_steps = has_product & (c - c == 0);
  T least = real<T>(0x1p-75, 0x1p-910), most = real<T>(0x1p126, 0x1p1022);
  auto extreme = (size < least) | (total > most);
  y = needs_steps ? y : (has_product ? T{} : a * b) + c;
  auto exactly = [](RealLane<T> a, RealLane<T> b, RealLane<T> c) { return fused(a, b, c); };
  return redo_lanes(y, needs_steps & extreme, exactly, a, b, c);
}

template <class T> CUBECL_INLINE T fma(T a, T b, T c) {
  if constexpr (has_fma) return fused(a, b, c);
  else return fma_in_steps(a, b, c);
}

// section: fmod | needs: Precise copysign redo_lanes trunc
template <class T> CUBECL_INLINE T fmod(T a, T b) {
  T x = magnitude(a), y = magnitude(b), quotient = trunc(x / y);
  T rest = minus_product(x, quotient, y);
  rest = rest < 0 ? rest + y : rest;  // The division rounded up to an integer.
  rest = x < y ? x : rest;

  // A quotient with more digits than T has takes long division.
  auto hard = quotient >= real<T>(0x1p24, 0x1p53);
  if constexpr (!has_fma) hard = hard | (x > real<T>(0x1p127, 0x1p1023));
  auto exactly = [](RealLane<T> x, RealLane<T> y) -> RealLane<T> {
    if constexpr (is_double<T>) return __builtin_fmod(x, y);
    else return __builtin_fmodf(x, y);
  };
  return copysign(redo_lanes(rest, hard & (x < infinite<T>()) & (y > 0), exactly, x, y), a);
}

// section: floor_mod.float | needs: copysign fmod
template <class T> CUBECL_INLINE T real_floor_mod(T a, T b) {
  T rest = fmod(a, b);
  rest = ((rest != 0) & ((rest < 0) ^ (b < 0))) ? rest + b : rest;
  return copysign(rest, b);
}
CUBECL_INLINE float floor_mod(float a, float b) { return real_floor_mod(a, b); }
CUBECL_INLINE double floor_mod(double a, double b) { return real_floor_mod(a, b); }
CUBECL_INLINE f32v floor_mod(f32v a, f32v b) { return real_floor_mod(a, b); }
CUBECL_INLINE f64v floor_mod(f64v a, f64v b) { return real_floor_mod(a, b); }

// section: floor_div.float | needs: copysign floor fmod
// Agrees with floor_mod, as floor(a / b) does not when the quotient rounds up to an integer.
template <class T> CUBECL_INLINE T real_floor_div(T a, T b) {
  T rest = fmod(a, b), quotient = (a - rest) / b;
  quotient = ((rest != 0) & ((rest < 0) ^ (b < 0))) ? quotient - 1 : quotient;
  T whole = floor(quotient);
  whole = quotient - whole > 0.5f ? whole + 1 : whole;
  return b == 0 ? a / b : flip_sign(magnitude(whole), sign_of(a) ^ sign_of(b));
}
CUBECL_INLINE float floor_div(float a, float b) { return real_floor_div(a, b); }
CUBECL_INLINE double floor_div(double a, double b) { return real_floor_div(a, b); }
CUBECL_INLINE f32v floor_div(f32v a, f32v b) { return real_floor_div(a, b); }
CUBECL_INLINE f64v floor_div(f64v a, f64v b) { return real_floor_div(a, b); }
