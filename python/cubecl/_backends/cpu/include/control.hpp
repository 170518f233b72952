// What the entry point needs.

// section: Pause
// How a launch makes its kernel return between two cubes, as it must for Ctrl-C.
struct Pause {
  const volatile bool* is_asked;  // Another thread sets it.
  uint64 cubes_left;              // Written only on an early return.
};

// section: CubeCursor | needs: Pause
// Steps through the cubes [first, last) of a launch, x fastest, or until a pause is asked for.
struct CubeCursor {
  uint64 left;
  const volatile bool* must_pause;
  uint64* left_at_pause;
  uint32 count_x, count_y, x = 0, y = 0, z = 0;

  CUBECL_INLINE CubeCursor(const uint32* count, uint64 first, uint64 last, Pause* pause)
      : left(last - first), must_pause(pause->is_asked), left_at_pause(&pause->cubes_left),
        count_x(count[0]), count_y(count[1]) {
    if (first == 0) return;
    x = uint32(first % count_x);
    y = uint32(first / count_x % count_y);
    z = uint32(first / count_x / count_y);
  }

  // How many cubes follow one another along x from this one on. The limit keeps a pause prompt.
  CUBECL_INLINE uint32 in_row() const {
    const uint32 most = count_x - x < 128 ? count_x - x : 128;
    return left < most ? uint32(left) : most;
  }

  // Fewer than in_row().
  CUBECL_INLINE void skip(uint32 cubes) {
    left -= cubes;
    x += cubes;
  }

  CUBECL_INLINE void advance() {
    --left;
    if (__builtin_expect(*must_pause, false)) {
      *left_at_pause = left;
      left = 0;
    }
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

// section: report_failure
// Fills the fault record for a failed `assert`, as failures.py reads it.
template <class... T>
__attribute__((cold, noinline)) static void report_failure(int64* record, uint16 number, uint16 unit,
                                                           uint32 x, uint32 y, uint32 z, T... values) {
  struct { char values[48]; uint32 x, y, z; uint16 unit, number; } failure = {{}, x, y, z, unit, number};
  [[maybe_unused]] char* next = failure.values;
  ((__builtin_memcpy(next, &values, sizeof values), next += sizeof values), ...);
  __builtin_memcpy(record, &failure, sizeof failure);
}
