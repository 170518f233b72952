// The kernels of ordinary/science/graphics.py. An array is its pointer and then its extents.

export void mandelbrot(uniform int out[], uniform int h, uniform int w, uniform int limit) {
    for (uniform int y = 0; y < h; y++) foreach (x = 0 ... w) {
        float cr = -2.0f + 3.0f * x / w, ci = -1.2f + 2.4f * y / h, zr = 0, zi = 0;
        int n = 0;
        while (and(n < limit, zr * zr + zi * zi <= 4.0f)) {
            float t = zr * zr - zi * zi + cr;
            zi = 2.0f * zr * zi + ci;
            zr = t;
            n++;
        }
        out[y * w + x] = n;
    }
}

static inline float scene(float x, float y, float z) {
    z -= 3;
    float a = max(abs(x - 1.6f) - 0.4f, 0.0f), b = max(abs(y + 0.5f) - 0.4f, 0.0f);
    float c = max(abs(z) - 0.4f, 0.0f);
    return min(min(sqrt(x * x + y * y + z * z) - 1, sqrt(a * a + b * b + c * c) - 0.05f), y + 1);
}

export void raymarch(uniform float out[], uniform int h, uniform int w) {
    for (uniform int y = 0; y < h; y++) foreach (x = 0 ... w) {
        float u = 2.0f * x / w - 1, v = 1 - 2.0f * y / h;
        float r = 1 / sqrt(u * u + v * v + 1), t = 0, shade = 0;
        u *= r; v *= r;
        for (int k = 0; k < 64; k++) {
            float d = scene(u * t, v * t, r * t);
            if (d < 1e-3f) {
                shade = max(scene(u * t + 0.006f, v * t + 0.006f, r * t - 0.006f) - d, 0.0f) * 100;
                break;
            }
            t += d;
            if (t > 20) break;
        }
        out[y * w + x] = shade;
    }
}
