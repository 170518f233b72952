// Floats of fewer than 32 bits, as their codes.
#pragma once

#include "basics.h"

namespace cubecl_host {

// A code has a sign, then the exponent, then the mantissa. Without the sign, `Largest` is the code of
// the greatest finite value. An infinity follows it, unless `Nan` does.
template <int Exponent, int Mantissa, unsigned Largest, unsigned Nan> struct Format {
  static constexpr int bias = (1 << (Exponent - 1)) - 1;
  static constexpr unsigned sign = 1u << (Exponent + Mantissa);

  static float decode(unsigned code) {
    const unsigned size = code & (sign - 1), exponent = size >> Mantissa;
    const unsigned digits = (size & ((1u << Mantissa) - 1)) | (exponent ? 1u << Mantissa : 0);
    const int scale = int(exponent ? exponent : 1) - bias - Mantissa;
    float value = float(digits * bits<double>(Word(scale + 1023) << 52));
    if (size > Largest) value = size == Largest + 1 && size != Nan ? __builtin_inff() : __builtin_nanf("");
    return code & sign ? -value : value;
  }

  // Rounds to the nearest value, and a tie to the even one.
  static unsigned encode(double x, bool saturates = false) {
    if (x != x) return Nan;
    const double size = __builtin_fabs(x);
    int exponent = int(bits<Word>(size) >> 52) - 1023;
    if (exponent < 1 - bias) exponent = 1 - bias;
    unsigned code = Largest + 1;
    if (exponent <= bias + 1) {
      // The leading digit of a normal number carries into the exponent's field.
      const double digits = size * bits<double>(Word(Mantissa - exponent + 1023) << 52);
      code = ((exponent + bias - 1) << Mantissa) + unsigned(__builtin_rint(digits));
    }
    if (code > Largest) code = saturates ? Largest : Largest + 1;
    return code | (__builtin_signbit(x) ? sign : 0);
  }
};

typedef Format<5, 10, 0x7bff, 0x7fff> F16;
typedef Format<8, 7, 0x7f7f, 0x7fff> BF16;
typedef Format<4, 3, 0x7e, 0x7f> E4M3;
typedef Format<5, 2, 0x7b, 0x7f> E5M2;

// `rounded + error`, as the neighbouring double whose last bit is set unless it is exact. Rounding
// that to a narrow float gives what rounding the exact sum would.
inline double round_to_odd(double rounded, double error) {
  if (!(error < 0 || error > 0)) return rounded;
  return bits<double>((bits<Word>(rounded) - ((error < 0) != (rounded < 0))) | 1);
}

inline double sum_to_odd(double a, double b) {
  const double sum = a + b, part = sum - a;
  return round_to_odd(sum, (a - (sum - part)) + (b - part));
}

}  // namespace cubecl_host
