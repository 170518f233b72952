// Functions of float and double that are the platform's own, or a few lines over them.

// section: sqrt cbrt log10 tan asin acos atan sinh cosh asinh acosh atanh erfc
CUBECL_INLINE float $name(float x) { return __builtin_$namef(x); }
CUBECL_INLINE double $name(double x) { return __builtin_$name(x); }

// section: floor ceil trunc rint
CUBECL_INLINE float $name(float x) { return __builtin_$namef(x); }
CUBECL_INLINE double $name(double x) { return __builtin_$name(x); }

// section: exp exp2 expm1 log log2 log1p sin cos tanh erf | needs: $name.float
CUBECL_INLINE double $name(double x) { return __builtin_$name(x); }

// section: atan2 hypot fmod copysign
CUBECL_INLINE float $name(float a, float b) { return __builtin_$namef(a, b); }
CUBECL_INLINE double $name(double a, double b) { return __builtin_$name(a, b); }

// section: rsqrt | needs: sqrt
template <class T> CUBECL_INLINE T rsqrt(T x) { return T(1) / sqrt(x); }

// section: abs.float
CUBECL_INLINE float abs(float x) { return __builtin_fabsf(x); }
CUBECL_INLINE double abs(double x) { return __builtin_fabs(x); }

// section: power.float
CUBECL_INLINE float power(float a, float b) { return __builtin_powf(a, b); }
CUBECL_INLINE double power(double a, double b) { return __builtin_pow(a, b); }

// section: fma
CUBECL_INLINE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
CUBECL_INLINE double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
