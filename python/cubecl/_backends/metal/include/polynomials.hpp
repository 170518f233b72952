// Elementary functions of float, on the shared header of this name, which has their errors.

// section: erfc.float | needs: erf exp fma horner
CUBECL_INLINE float erfc(float x) {
  if (x < 0.5f) return 1.0f - erf(x);
  if (x > 10.5f) return 0.0f;
  float t = 2.0f / (2.0f + x), square = x * x;
  float y = t * horner(t, 0.28208733f, 0.28229865f, 0.24445876f, 0.19170395f, 0.02317079f,
                       0.14166957f, -0.2564984f, 0.048940152f, 0.07414056f, -0.03200093f);
  return (y - y * fma(x, x, -square)) * exp(-square);
}
