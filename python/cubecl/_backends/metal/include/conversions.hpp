// Casts between scalar types. The narrow floats are storage only.

// section: bit_cast
template <class To, class From> CUBECL_INLINE To bit_cast(From from) { return as_type<To>(from); }

// section: round_to_odd | needs: round_to_odd.integer

// section: f16_to_f32
CUBECL_INLINE float f16_to_f32(half x) { return float(x); }

// section: f32_to_f16
CUBECL_INLINE half f32_to_f16(float x) { return half(x); }

// section: f32_to_bf16 | needs: bf16_code
CUBECL_INLINE bfloat f32_to_bf16(float x) { return bit_cast<bfloat>(bf16_code(x)); }
