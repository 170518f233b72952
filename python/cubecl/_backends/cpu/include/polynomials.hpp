// Elementary functions of float, on the shared header of this name, which has their errors.

// section: exp.float | needs: Whole horner minus_ln2_times scale limit
CUBECL_INLINE float exp(float x) {
  float bounded = limit(x, -176.0f, 89.0f);  // At -176 the scale is 0: no slow underflow.
  Whole k(bounded * 1.442695f, 254);
  float r = minus_ln2_times(bounded, k.n);
  float y = horner(r, 1.0f, 0.99999934f, 0.4999907f, 0.1666849f, 0.041905824f, 0.008244268f);
  return x == x ? scale(y, k.bits) : x;
}

// section: exp2.float | needs: Whole exp2_near_zero scale limit
CUBECL_INLINE float exp2(float x) {
  float bounded = limit(x, -254.0f, 128.0f);
  Whole k(bounded, 254);
  return x == x ? scale(exp2_near_zero(bounded - k.n), k.bits) : x;
}

// section: tanh.float | needs: abs.float copysign exp2_normal limit_above
CUBECL_INLINE float tanh(float x) {
  float a = abs(x), z = x * x;
  float near = a + a * z * horner(z, -0.33332953f, 0.13324314f, -0.053261425f, 0.01937242f,
                                  -0.004542999f);
  float t = limit_above(a, 10.0f) * 2.88539f;  // exp(2a) = 2^t
  float far = 1.0f - 2.0f / (exp2_normal(t) + 1.0f);
  return copysign(a >= 0.78125f ? far : near, x);
}

// section: log.float | needs: Binade log_in_domain log_tail
CUBECL_INLINE float log(float x) {
  Binade b(x);
  return log_in_domain(x, b.n * 0.6931472f + (b.f + log_tail(b.f)));
}

// section: log2.float | needs: Binade horner log_in_domain
CUBECL_INLINE float log2(float x) {
  Binade b(x);
  float tail = b.f * horner(b.f, 0.442695f, -0.7213475f, 0.48091367f, -0.36068887f, 0.28779265f,
                            -0.23924807f, 0.21736395f, -0.20561977f, 0.11890618f);
  return log_in_domain(x, b.n + (b.f + tail));
}

// section: turns | needs: rint
// x / 2pi less the nearest integer. The parts of 1 / 2pi are short enough that their products with
// x are exact, so that even the largest x keeps its fraction.
CUBECL_INLINE double turns(float x) {
  double t = x * 0x1.45f306ep-3;
  t = t - rint(t) + x * -0x1.b1bbeadp-34;
  t = t - rint(t) + x * -0x1.80f62a1p-64;
  t = t - rint(t) + x * 0x1.1f534dep-94;
  t = t - rint(t) + x * -0x1.f924eb53361dep-125;
  return t - rint(t);
}

// section: sin_of_turns | needs: horner
// sin(2pi t) for |t| <= 1/4
CUBECL_INLINE float sin_of_turns(double t) {
  return float(t * horner(t * t, 6.2831852738, -41.34167748, 81.602231326, -76.574993842,
                          39.710929402));
}

// section: sin.float | needs: abs.float copysign sin_of_turns turns
CUBECL_INLINE float sin(float x) {
  double t = turns(x), mirrored = copysign(0.5, t) - t;
  float y = sin_of_turns(abs(t) > 0.25 ? mirrored : t);
  return x == 0.0f ? x : y;
}

// section: cos.float | needs: abs.float sin_of_turns turns
CUBECL_INLINE float cos(float x) { return sin_of_turns(0.25 - abs(turns(x))); }
