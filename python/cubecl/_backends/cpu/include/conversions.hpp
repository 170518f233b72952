// Casts between scalar types. The narrow floats are storage only.

// section: f16_to_f32 | needs: f16 widen
CUBECL_INLINE float f16_to_f32(f16 x) { return widen<5, 10, 0x7c00>(x); }

// section: f32_to_f16 | needs: f16 narrow
CUBECL_INLINE f16 f32_to_f16(float x) { return f16(narrow<5, 10, 0x7c00, 0x7e00>(x)); }

// section: f32_to_bf16 | needs: bf16 bf16_code
CUBECL_INLINE bf16 f32_to_bf16(float x) { return bf16_code(x); }

// section: bf16_to_f32 | needs: bf16 bit_cast
CUBECL_INLINE float bf16_to_f32(bf16 x) { return bit_cast<float>(uint32(x) << 16); }
