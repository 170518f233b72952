// Casts between scalar types. The narrow floats are storage only.

// section: f32_to_bf16 | needs: bf16_code
CUBECL_INLINE __bf16 f32_to_bf16(float x) { return bit_cast<__bf16>(bf16_code(x)); }
