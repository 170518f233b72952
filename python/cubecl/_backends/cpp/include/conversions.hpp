// Casts between scalar types. The narrow floats are storage only. They round to nearest even, and
// overflow to infinity, but for e4m3, which has none and overflows to NaN. Nothing here branches
// on the CPU, so loops that convert still vectorize.

// section: bit_cast | on: cpu hip
template <class To, class From> CUBECL_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast keeps the size");
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// section: saturate
// Truncates to the nearest value that Int has. NaN gives 0.
template <class Int, class Float> CUBECL_INLINE Int saturate(Float x) {
  const bool is_signed = Int(-1) < Int(1);
  const Int greatest = Int(~uint64(0) >> (64 - 8 * sizeof(Int) + is_signed));
  const Int least = Int(~greatest);
  const Float limit = Float(greatest / 2 + 1) * Float(2);
  Float inside = x < Float(least) ? Float(least) : x;
  Int whole = Int(inside < limit ? inside : Float(0));
  return x >= limit ? greatest : whole;
}

// section: round_to_odd.integer | needs: abs.integer is_negative leading_zeros zero_extend
// An inexact result gets an odd last bit, so that rounding it again to a narrow float is correct.
template <class T> CUBECL_INLINE float round_to_odd(T a) {
  Word<T> size = zero_extend(abs(a));
  int32 excess = int32(8 * sizeof size) - 24 - leading_zeros(size);
  Word<T> dropped = excess > 0 ? (Word<T>(1) << excess) - 1 : 0;
  float kept = float((size | ((size & dropped) + dropped)) & ~dropped);
  return is_negative(a) ? -kept : kept;
}

// section: round_to_odd | needs: abs.float bit_cast round_to_odd.integer
CUBECL_INLINE float round_to_odd(double x) {
  float nearest = float(x);
  double excess = abs(double(nearest)) - abs(x);
  uint32 bits = bit_cast<uint32>(nearest);
  return bit_cast<float>(excess > 0 ? (bits - 1) | 1 : excess < 0 ? bits | 1 : bits);
}
CUBECL_INLINE float round_to_odd(int32 a) { return round_to_odd(double(a)); }
CUBECL_INLINE float round_to_odd(uint32 a) { return round_to_odd(double(a)); }

// section: widen | needs: bit_cast
// The float for the code of a narrow one. Codes from Special up are infinity or NaN.
template <int Exponent, int Mantissa, int32 Special> CUBECL_INLINE float widen(uint32 code) {
  const int32 rebias = (128 - (1 << (Exponent - 1))) << 23;
  const int32 least_normal = rebias + (1 << 23);
  int32 size = int32(code << (32 - Exponent - Mantissa) >> (9 - Exponent));
  float subnormal = bit_cast<float>(size + least_normal) - bit_cast<float>(least_normal);
  int32 bits = size < (1 << 23) ? bit_cast<int32>(subnormal) : size + rebias;
  bits |= size >= Special << (23 - Mantissa) ? 0x7f800000 : 0;
  return bit_cast<float>(uint32(bits) | code >> (Exponent + Mantissa) << 31);
}

// section: narrow | needs: bit_cast
// The code of the nearest narrow float, given the codes for overflow and for NaN.
template <int Exponent, int Mantissa, uint32 Overflow, uint32 Nan>
CUBECL_INLINE uint32 narrow(float x) {
  const int32 rebias = (128 - (1 << (Exponent - 1))) << 23;
  const int32 shift = 23 - Mantissa;
  const int32 anchor = rebias + ((shift + 1) << 23);  // Its ulp is the least subnormal.
  uint32 bits = bit_cast<uint32>(x);
  int32 size = int32(bits & 0x7fffffff);
  uint32 normal = uint32(size - rebias + (1 << (shift - 1)) - 1 + (size >> shift & 1)) >> shift;
  uint32 subnormal = bit_cast<uint32>(bit_cast<float>(size) + bit_cast<float>(anchor)) - anchor;
  uint32 code = size < rebias + (1 << 23) ? subnormal : normal;
  code = code < Overflow ? code : Overflow;
  return code | (size > 0x7f800000 ? Nan : 0) | bits >> 31 << (Exponent + Mantissa);
}

// section: f16_to_f32 | on: cuda hip | needs: f16
CUBECL_INLINE float f16_to_f32(__half x) { return __half2float(x); }

// section: f32_to_f16 | on: cuda hip | needs: f16
CUBECL_INLINE __half f32_to_f16(float x) { return __float2half_rn(x); }

// section: bf16_to_f32 | needs: bf16 bit_cast
template <class T> CUBECL_INLINE float bf16_to_f32(T x) {
  return bit_cast<float>(uint32(bit_cast<uint16>(x)) << 16);
}

// section: bf16_code | needs: bit_cast
CUBECL_INLINE uint16 bf16_code(float x) {
  uint32 bits = bit_cast<uint32>(x);
  uint32 rounded = x == x ? bits + 0x7fff + (bits >> 16 & 1) : (bits & 0x80000000) | 0x7fc00000;
  return uint16(rounded >> 16);
}

// section: e4m3_to_f32 | on: cpu cuda | needs: e4m3 widen
CUBECL_INLINE float e4m3_to_f32(uint8 x) { return widen<4, 3, 0x7f>(x); }

// section: f32_to_e4m3 | on: cpu cuda | needs: e4m3 narrow
CUBECL_INLINE uint8 f32_to_e4m3(float x) { return uint8(narrow<4, 3, 0x7f, 0x7f>(x)); }

// section: e5m2_to_f32 | on: cpu cuda | needs: e5m2 widen
CUBECL_INLINE float e5m2_to_f32(uint8 x) { return widen<5, 2, 0x7c>(x); }

// section: f32_to_e5m2 | on: cpu cuda | needs: e5m2 narrow
CUBECL_INLINE uint8 f32_to_e5m2(float x) { return uint8(narrow<5, 2, 0x7c, 0x7e>(x)); }
