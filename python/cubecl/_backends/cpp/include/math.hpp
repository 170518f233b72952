// Functions of float and double that are the platform's own, or a few lines over them. The CPU
// computes its own, a register at a time: see floats.hpp in its folder.

// section: min
// A NaN wins, and so does the first of two equal operands.
template <class T> CUBECL_INLINE T min(T a, T b) {
  T least = b < a ? b : a;
  return b == b ? least : b;
}

// section: max
// A NaN wins, and so does the first of two equal operands.
template <class T> CUBECL_INLINE T max(T a, T b) {
  T greatest = a < b ? b : a;
  return b == b ? greatest : b;
}

// section: isnan isinf isfinite | on: cpu hip
template <class T> CUBECL_INLINE bool $name(T x) { return __builtin_$name(x); }

// section: sqrt cbrt exp exp2 expm1 log log2 log10 log1p erf erfc | on: cuda hip
using ::$name;

// section: sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh | on: cuda hip
using ::$name;

// section: hypot fmod copysign floor ceil trunc rint fma | on: cuda hip
using ::$name;

// section: rsqrt | on: cuda hip
CUBECL_INLINE float rsqrt(float x) { return ::rsqrtf(x); }
CUBECL_INLINE double rsqrt(double x) { return ::rsqrt(x); }

// section: abs.float | on: cuda hip
CUBECL_INLINE float abs(float x) { return ::fabsf(x); }
CUBECL_INLINE double abs(double x) { return ::fabs(x); }

// section: power.float | on: cuda hip
CUBECL_INLINE float power(float a, float b) { return ::powf(a, b); }
CUBECL_INLINE double power(double a, double b) { return ::pow(a, b); }

// section: float_mod | needs: copysign fmod
template <class T> CUBECL_INLINE T float_mod(T a, T b) {
  T rest = fmod(a, b);
  if (rest == T(0)) return copysign(T(0), b);
  return (rest < T(0)) != (b < T(0)) ? rest + b : rest;
}

// section: floor_mod.float | needs: float_mod
CUBECL_INLINE float floor_mod(float a, float b) { return float_mod(a, b); }
CUBECL_INLINE double floor_mod(double a, double b) { return float_mod(a, b); }

// section: float_div | needs: copysign floor fmod
// Agrees with floor_mod, as floor(a / b) does not when the quotient rounds up to an integer.
template <class T> CUBECL_INLINE T float_div(T a, T b) {
  if (b == T(0)) return a / b;
  T rest = fmod(a, b);
  T quotient = (a - rest) / b;
  if (rest != T(0) && (rest < T(0)) != (b < T(0))) quotient -= T(1);
  if (quotient == T(0)) return copysign(T(0), a / b);
  T whole = floor(quotient);
  return quotient - whole > T(0.5f) ? whole + T(1) : whole;
}

// section: floor_div.float | needs: float_div
CUBECL_INLINE float floor_div(float a, float b) { return float_div(a, b); }
CUBECL_INLINE double floor_div(double a, double b) { return float_div(a, b); }
