// What the entry point needs.

// section: CubeCursor
// Steps through the cubes [first, last) of a launch, x fastest.
struct CubeCursor {
  uint64 left;
  uint32 count_x, count_y, x = 0, y = 0, z = 0;

  CUBECL_INLINE CubeCursor(const uint32* count, uint64 first, uint64 last)
      : left(last - first), count_x(count[0]), count_y(count[1]) {
    if (first == 0) return;
    x = uint32(first % count_x);
    y = uint32(first / count_x % count_y);
    z = uint32(first / count_x / count_y);
  }

  CUBECL_INLINE void advance() {
    --left;
    if (++x < count_x) return;
    x = 0;
    if (++y < count_y) return;
    y = 0;
    ++z;
  }
};

// section: dprintf
// Unlike printf, it leaves nothing in a buffer.
extern "C" int dprintf(int descriptor, const char* format, ...);
