// Functions of float and double. They are the host's, so the last bits may differ from a device's,
// and the fast approximations are exact.
#pragma once

#include "integers.h"

// The C library's two functions, and the overloads that C++ adds.
#define CUBECL_UNARY(name)                                      \
  extern "C" float name##f(float);                              \
  extern "C" double name(double);                               \
  inline float name(float x) { return name##f(x); }             \
  template <class T, class = decltype(T() % 1)> double name(T x) { return name(double(x)); }
#define CUBECL_BINARY(name)                                     \
  extern "C" float name##f(float, float);                       \
  extern "C" double name(double, double);                       \
  inline float name(float a, float b) { return name##f(a, b); } \
  template <class A, class B, class = decltype(A() * 1.0 + B() * 1.0)> \
  double name(A a, B b) { return name(double(a), double(b)); }

CUBECL_UNARY(sqrt) CUBECL_UNARY(cbrt) CUBECL_UNARY(fabs)
CUBECL_UNARY(exp) CUBECL_UNARY(exp2) CUBECL_UNARY(expm1)
CUBECL_UNARY(log) CUBECL_UNARY(log2) CUBECL_UNARY(log10) CUBECL_UNARY(log1p)
CUBECL_UNARY(sin) CUBECL_UNARY(cos) CUBECL_UNARY(tan)
CUBECL_UNARY(asin) CUBECL_UNARY(acos) CUBECL_UNARY(atan)
CUBECL_UNARY(sinh) CUBECL_UNARY(cosh) CUBECL_UNARY(tanh)
CUBECL_UNARY(asinh) CUBECL_UNARY(acosh) CUBECL_UNARY(atanh)
CUBECL_UNARY(erf) CUBECL_UNARY(erfc) CUBECL_UNARY(lgamma) CUBECL_UNARY(tgamma)
CUBECL_UNARY(floor) CUBECL_UNARY(ceil) CUBECL_UNARY(trunc)
CUBECL_UNARY(round) CUBECL_UNARY(rint) CUBECL_UNARY(nearbyint)
CUBECL_BINARY(pow) CUBECL_BINARY(atan2) CUBECL_BINARY(hypot) CUBECL_BINARY(copysign)
CUBECL_BINARY(fmod) CUBECL_BINARY(remainder) CUBECL_BINARY(fdim) CUBECL_BINARY(nextafter)

extern "C" float fmaf(float, float, float);
extern "C" double fma(double, double, double);
extern "C" float ldexpf(float, int);
extern "C" double ldexp(double, int);
inline float fma(float a, float b, float c) { return fmaf(a, b, c); }
inline float ldexp(float x, int exponent) { return ldexpf(x, exponent); }
inline float pow(float a, int b) { return float(pow(double(a), double(b))); }

// A NaN loses to a number, and -0 is less than 0.
#define CUBECL_FLOAT_FUNCTIONS(T)                                                             \
  inline bool isnan(T x) { return __builtin_isnan(x); }                                       \
  inline bool isinf(T x) { return __builtin_isinf(x); }                                       \
  inline bool isfinite(T x) { return __builtin_isfinite(x); }                                 \
  inline bool signbit(T x) { return __builtin_signbit(x); }                                   \
  inline T abs(T x) { return fabs(x); }                                                       \
  inline T fmin(T a, T b) { return a < b || isnan(b) || (a == b && signbit(a)) ? a : b; }     \
  inline T fmax(T a, T b) { return a > b || isnan(b) || (a == b && signbit(b)) ? a : b; }     \
  inline T min(T a, T b) { return fmin(a, b); }                                               \
  inline T max(T a, T b) { return fmax(a, b); }                                               \
  inline T rsqrt(T x) { return T(1 / sqrt(double(x))); }                                      \
  inline T rhypot(T a, T b) { return T(1 / hypot(double(a), double(b))); }                    \
  inline T exp10(T x) { return T(pow(10.0, double(x))); }
CUBECL_FLOAT_FUNCTIONS(float)
CUBECL_FLOAT_FUNCTIONS(double)
inline double min(float a, double b) { return fmin(double(a), b); }
inline double min(double a, float b) { return fmin(a, double(b)); }
inline double max(float a, double b) { return fmax(double(a), b); }
inline double max(double a, float b) { return fmax(a, double(b)); }
inline float fminf(float a, float b) { return fmin(a, b); }
inline float fmaxf(float a, float b) { return fmax(a, b); }
inline float rsqrtf(float x) { return rsqrt(x); }
inline float rhypotf(float a, float b) { return rhypot(a, b); }
inline float exp10f(float x) { return exp10(x); }

inline void sincosf(float x, float* sine, float* cosine) { *sine = sin(x), *cosine = cos(x); }
inline void sincos(double x, double* sine, double* cosine) { *sine = sin(x), *cosine = cos(x); }
inline long lroundf(float x) { return cubecl_host::convert<long>(round(x)); }
inline long lround(double x) { return cubecl_host::convert<long>(round(x)); }

inline float __int2float_rn(int x) { return float(x); }
inline float __uint2float_rn(unsigned x) { return float(x); }
inline float __expf(float x) { return exp(x); }
inline float __exp10f(float x) { return exp10(x); }
inline float __logf(float x) { return log(x); }
inline float __log2f(float x) { return log2(x); }
inline float __log10f(float x) { return log10(x); }
inline float __sinf(float x) { return sin(x); }
inline float __cosf(float x) { return cos(x); }
inline float __tanf(float x) { return tan(x); }
inline float __tanhf(float x) { return tanh(x); }
inline float __powf(float a, float b) { return pow(a, b); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return fmin(fmax(x, 0.0f), 1.0f); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fma(a, b, c); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrt(x); }
inline float __frsqrt_rn(float x) { return rsqrt(x); }

#define CUBECL_AS(name, From, To) \
  inline To name(From x) { return cubecl_host::bits<To>(x); }
CUBECL_AS(__int_as_float, int, float)
CUBECL_AS(__uint_as_float, unsigned, float)
CUBECL_AS(__float_as_int, float, int)
CUBECL_AS(__float_as_uint, float, unsigned)
CUBECL_AS(__longlong_as_double, long long, double)
CUBECL_AS(__double_as_longlong, double, long long)

// As in `__float2int_rd`.
#define CUBECL_ROUNDING(name, From, To)                                          \
  inline To name##_rn(From x) { return cubecl_host::convert<To>(rint(x)); }      \
  inline To name##_rz(From x) { return cubecl_host::convert<To>(x); }            \
  inline To name##_rd(From x) { return cubecl_host::convert<To>(floor(x)); }     \
  inline To name##_ru(From x) { return cubecl_host::convert<To>(ceil(x)); }
#define CUBECL_TO_INTEGERS(From)                       \
  CUBECL_ROUNDING(__##From##2int, From, int)           \
  CUBECL_ROUNDING(__##From##2uint, From, unsigned)     \
  CUBECL_ROUNDING(__##From##2ll, From, long long)      \
  CUBECL_ROUNDING(__##From##2ull, From, unsigned long long)
CUBECL_TO_INTEGERS(float)
CUBECL_TO_INTEGERS(double)
