// Functions of float and double that are the platform's own, or a few lines over them.

// section: sqrt rsqrt exp exp2 log log2 log10
CUBECL_INLINE float $name(float x) { return metal::precise::$name(x); }

// section: sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
CUBECL_INLINE float $name(float x) { return metal::precise::$name(x); }

// section: atan2 fmod
CUBECL_INLINE float $name(float a, float b) { return metal::precise::$name(a, b); }

// section: copysign floor ceil trunc rint fma isnan isinf isfinite
using metal::$name;

// section: abs.float
CUBECL_INLINE float abs(float x) { return metal::fabs(x); }

// section: power.float
CUBECL_INLINE float power(float a, float b) { return metal::precise::pow(a, b); }

// section: cbrt | needs: abs.float copysign isfinite power.float
CUBECL_INLINE float cbrt(float x) {
  if (x == 0.0f || !isfinite(x)) return x;
  float root = power(abs(x), 1.0f / 3.0f);
  // A Newton step makes up for the rounding of the exponent.
  return copysign(root + (abs(x) / (root * root) - root) / 3.0f, x);
}

// section: hypot | needs: abs.float isinf max sqrt
CUBECL_INLINE float hypot(float a, float b) {
  if (isinf(a) || isinf(b)) return isinf(a) ? abs(a) : abs(b);
  float larger = max(abs(a), abs(b));
  float scale = larger > 0x1p50f ? 0x1p-90f : larger < 0x1p-50f ? 0x1p90f : 1.0f;
  a *= scale;
  b *= scale;
  return sqrt(a * a + b * b) / scale;
}

// section: floor_mod.float | needs: float_mod
CUBECL_INLINE float floor_mod(float a, float b) { return float_mod(a, b); }

// section: floor_div.float | needs: float_div
CUBECL_INLINE float floor_div(float a, float b) { return float_div(a, b); }
