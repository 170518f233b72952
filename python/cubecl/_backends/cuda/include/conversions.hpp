// Casts between scalar types. The narrow floats are storage only.

// section: bit_cast
template <class To, class From> CUBECL_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast keeps the size");
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// section: bf16_to_f32 | needs: bf16
CUBECL_INLINE float bf16_to_f32(__nv_bfloat16 x) { return __bfloat162float(x); }

// section: f32_to_bf16 | needs: bf16
CUBECL_INLINE __nv_bfloat16 f32_to_bf16(float x) { return __float2bfloat16_rn(x); }
