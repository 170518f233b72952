// Fragments on the device's matrix instructions.

// section: cuda_mma | scope: global
#include <mma.h>

// section: NativeFragment | needs: cuda_mma matrix
namespace wmma = nvcuda::wmma;

template <Role R> struct WmmaUse { typedef wmma::accumulator type; };
template <> struct WmmaUse<role_a> { typedef wmma::matrix_a type; };
template <> struct WmmaUse<role_b> { typedef wmma::matrix_b type; };
template <bool IsFactor, Layout L> struct WmmaOrder { typedef void type; };
template <> struct WmmaOrder<true, row_major> { typedef wmma::row_major type; };
template <> struct WmmaOrder<true, col_major> { typedef wmma::col_major type; };

template <Role R, int M, int N, int K, class T, Layout L> struct NativeFragment {
  typedef typename WmmaOrder<R != role_accumulator, L>::type Order;
  wmma::fragment<typename WmmaUse<R>::type, M, N, K, T, Order> value;
};

template <Role R, int M, int N, int K, class T, Layout Own>
CUBECL_INLINE void matrix_fill(NativeFragment<R, M, N, K, T, Own>& fragment, T value) {
  wmma::fill_fragment(fragment.value, value);
}

template <Layout L, Role R, int M, int N, int K, class T, Layout Own>
CUBECL_INLINE void aligned_load(NativeFragment<R, M, N, K, T, Own>& fragment, const void* from,
                                uint32 stride) {
  const wmma::layout_t layout = L == row_major ? wmma::mem_row_major : wmma::mem_col_major;
  const T* first = static_cast<const T*>(from);
  auto& value = fragment.value;
  if constexpr (R == role_accumulator) wmma::load_matrix_sync(value, first, stride, layout);
  else wmma::load_matrix_sync(value, first, stride);
}

template <class T, class Index> CUBECL_INLINE bool suits_wmma(const T* first, Index stride) {
  return uint64(first) % 32 == 0 && stride * sizeof(T) % 16 == 0 && uint64(stride) >> 32 == 0;
}

// Two tiles of 32 by 32. The first byte of an element tells its line, or its place in the line.
template <int Size> struct alignas(32) Coordinates {
  uint8 line[1024 * Size] = {}, place[1024 * Size] = {};
  constexpr __host__ __device__ Coordinates() {
    for (int i = 0; i < 1024; ++i) line[i * Size] = i / 32, place[i * Size] = i % 32;
  }
};
template <int Size> __device__ const Coordinates<Size> coordinates{};

// For memory that does not suit wmma, whose layout is not documented: loading the coordinates shows
// which elements this lane has. `visit` gets the slot and the offset of each.
template <Layout L, class T, class Fragment, class Index, class Visit>
CUBECL_INLINE void each_element(const Fragment&, Index stride, Visit visit) {
  Fragment lines, places;
  aligned_load<L>(lines, coordinates<sizeof(T)>.line, 32);
  aligned_load<L>(places, coordinates<sizeof(T)>.place, 32);
#pragma unroll
  for (int slot = 0; slot < lines.value.num_elements; ++slot) {
    uint8 line, place;
    memcpy(&line, &lines.value.x[slot], 1);
    memcpy(&place, &places.value.x[slot], 1);
    visit(slot, line * stride + place);
  }
}

template <Layout L, class Fragment, class T, class Index>
CUBECL_INLINE void matrix_load(Fragment& fragment, const T* from, Index stride, int) {
  if (suits_wmma(from, stride)) return aligned_load<L>(fragment, from, uint32(stride));
  each_element<L, T>(fragment, stride, [&](int i, Index at) { fragment.value.x[i] = from[at]; });
}

template <Layout L, class Fragment, class T, class Index>
CUBECL_INLINE void matrix_store(const Fragment& fragment, T* to, Index stride, int) {
  const wmma::layout_t layout = L == row_major ? wmma::mem_row_major : wmma::mem_col_major;
  if (suits_wmma(to, stride)) return wmma::store_matrix_sync(to, fragment.value, stride, layout);
  each_element<L, T>(fragment, stride, [&](int i, Index at) { to[at] = fragment.value.x[i]; });
}

template <class A, class B, class C, class D>
CUBECL_INLINE void matrix_execute(const A& a, const B& b, const C& c, D& d) {
  wmma::mma_sync(d.value, a.value, b.value, c.value);
}
