// Matrices that the units of a plane hold together. A kernel's fragments are all native, on the
// device's matrix instructions, or all portable. Both kinds have the same four functions. Every side
// is a multiple of 8, and only accumulators are stored.

// section: matrix | on: cuda hip | needs: matrix.names | scope: global
#define CUBECL_OWN

// section: matrix.names | on: cuda hip metal
enum Role { role_a, role_b, role_accumulator };
enum Layout { row_major, col_major };

template <Role R, int M, int N, int K> struct Extent {
  enum { rows = R == role_b ? K : M, columns = R == role_a ? K : N };
};

template <Layout L, class Index>
CUBECL_INLINE Index matrix_offset(int row, int column, Index stride) {
  return L == row_major ? row * stride + column : column * stride + row;
}

// section: Element | on: cuda hip metal
// Narrow floats are computed in float, and narrow integers in int.
template <class T> struct Element {
  static CUBECL_INLINE T stored(T x) { return x; }
  static CUBECL_INLINE decltype(+T()) wide(T x) { return x; }
};

// section: Element.f16 | on: cuda hip metal | needs: Element f16_to_f32 f32_to_f16
template <> struct Element<decltype(f32_to_f16(0.0f))> {
  static CUBECL_INLINE decltype(f32_to_f16(0.0f)) stored(float x) { return f32_to_f16(x); }
  static CUBECL_INLINE float wide(decltype(f32_to_f16(0.0f)) x) { return f16_to_f32(x); }
};

// section: Element.bf16 | on: cuda hip metal | needs: Element bf16_to_f32 f32_to_bf16
template <> struct Element<decltype(f32_to_bf16(0.0f))> {
  static CUBECL_INLINE float wide(decltype(f32_to_bf16(0.0f)) x) { return bf16_to_f32(x); }
};

// section: Spread | on: cuda hip metal | needs: matrix
// A fragment as an array in each lane. Map tells which element a lane has in a slot, and how many
// lanes hold an accumulator.
template <class Map, class T> struct Spread { T slots[Map::slots]; };

template <class Map, class T>
CUBECL_INLINE void matrix_fill(CUBECL_OWN Spread<Map, T>& fragment, T value) {
  for (int slot = 0; slot < Map::slots; ++slot) fragment.slots[slot] = value;
}

template <Layout L, class Map, class T, class Pointer, class Index>
CUBECL_INLINE void matrix_load(CUBECL_OWN Spread<Map, T>& fragment, Pointer from, Index stride,
                               int lane) {
  for (int slot = 0; slot < Map::slots; ++slot) {
    int row = Map::row(lane, slot), column = Map::column(lane, slot);
    fragment.slots[slot] = from[matrix_offset<L>(row, column, stride)];
  }
}

template <Layout L, class Map, class T, class Pointer, class Index>
CUBECL_INLINE void matrix_store(const CUBECL_OWN Spread<Map, T>& fragment, Pointer to, Index stride,
                                int lane) {
  for (int slot = 0; slot < Map::slots && lane < Map::lanes; ++slot) {
    int row = Map::row(lane, slot), column = Map::column(lane, slot);
    to[matrix_offset<L>(row, column, stride)] = fragment.slots[slot];
  }
}

// section: PortableFragment | on: cuda hip metal | needs: Element Spread Sum
// The first 32 lanes form a grid of 4 by 8, over which the accumulator is dealt out. Each has the
// whole rows of A and columns of B that its elements need, so that no lane talks to another.
template <Role R, int M, int N, int K> struct GridMap {
  enum {
    lanes = 32,
    down = R == role_b ? 1 : 4,
    across = R == role_a ? 1 : 8,
    width = Extent<R, M, N, K>::columns / across,
    slots = Extent<R, M, N, K>::rows / down * width,
  };
  static CUBECL_INLINE int row(int lane, int slot) { return slot / width * down + lane / 8 % down; }
  static CUBECL_INLINE int column(int lane, int slot) {
    return slot % width * across + lane % across;
  }
};

template <Role R, int M, int N, int K, class T, Layout>
using PortableFragment = Spread<GridMap<R, M, N, K>, T>;

template <int M, int N, int K, class T, class Total>
CUBECL_INLINE void matrix_execute(
    const CUBECL_OWN Spread<GridMap<role_a, M, N, K>, T>& a,
    const CUBECL_OWN Spread<GridMap<role_b, M, N, K>, T>& b,
    const CUBECL_OWN Spread<GridMap<role_accumulator, M, N, K>, Total>& c,
    CUBECL_OWN Spread<GridMap<role_accumulator, M, N, K>, Total>& d) {
  typedef GridMap<role_accumulator, M, N, K> Map;
  for (int slot = 0; slot < Map::slots; ++slot) {
    auto sum = Element<Total>::wide(c.slots[slot]);
    for (int k = 0; k < K; ++k) {
      auto left = Element<T>::wide(a.slots[slot / Map::width * K + k]);
      auto right = Element<T>::wide(b.slots[k * Map::width + slot % Map::width]);
      sum = Sum::of(sum, left * right);
    }
    d.slots[slot] = Element<Total>::stored(sum);
  }
}
