// Tensor cores. CUDA does not say which lane holds which element of a fragment, so here the
// elements are scrambled, and text that assumes a layout gets wrong results.
#pragma once

#include "cuda_bf16.h"
#include "model/warps.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision { struct tf32; }
enum layout_t { mem_row_major, mem_col_major };

// Rounds to ten bits of mantissa, and a tie away from zero.
inline float __float_to_tf32(float x) {
  return isfinite(x) ? __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffu) : x;
}

template <class T> struct Stored : cubecl_host::Identity<T> {};
template <> struct Stored<precision::tf32> : cubecl_host::Identity<float> {};

template <class Use, int M, int N, int K, class T, class Order = void> struct fragment {
  typedef typename Stored<T>::type element_type, storage_element_type;
  static constexpr int rows = cubecl_host::is_same<Use, matrix_b> ? K : M;
  static constexpr int columns = cubecl_host::is_same<Use, matrix_a> ? K : N;
  static constexpr int num_elements = rows * columns / 32;
  static constexpr layout_t own = cubecl_host::is_same<Order, col_major> ? mem_col_major : mem_row_major;
  element_type x[num_elements];

  // Where a lane's slot lies in the matrix, row by row.
  static int element(int lane, int slot) { return (lane * num_elements + slot) * 37 % (rows * columns); }

  template <class P> static P& in_memory(P* first, unsigned stride, layout_t layout, int slot) {
    const int at = element(cubecl_host::lane(), slot), row = at / columns, column = at % columns;
    return first[layout == mem_row_major ? row * stride + column : column * stride + row];
  }

  // Tensor cores ignore the low bits of a tf32.
  double factor(int slot) const {
    if constexpr (cubecl_host::is_same<T, precision::tf32>) {
      return __uint_as_float(__float_as_uint(x[slot]) & ~0x1fffu);
    }
    return x[slot];
  }

  void gather(const cubecl_host::Meeting& meeting, double* matrix) const {
    for (int lane = 0; lane < 32; ++lane) {
      const fragment* theirs = cubecl_host::bits<const fragment*>(meeting.offers[lane]);
      for (int slot = 0; slot < num_elements; ++slot) matrix[element(lane, slot)] = theirs->factor(slot);
    }
  }
};

inline const cubecl_host::Meeting& meet_all(const char* function, int line, const void* offer) {
  const cubecl_host::Meeting& meeting = cubecl_host::meet(function, line, ~0u, offer);
  if (~meeting.lanes) cubecl_host::thread.fail({function, line, 0}, "is in a warp that is not whole");
  return meeting;
}

template <class T> void meet_at_memory(const char* function, int line, const T* first, unsigned stride) {
  meet_all(function, line, first);
  if (size_t(first) % 32 == 0 && stride * sizeof(T) % 16 == 0) return;
  cubecl_host::thread.fail({function, line, 0},
                           "has an address that is no multiple of 32 bytes, or a stride none of 16");
}

template <class F, class T> void fill_fragment(F& matrix, const T& value) {
  for (auto& item : matrix.x) item = typename F::element_type(value);
}

template <class F>
void load_matrix_sync(F& matrix, const typename F::element_type* from, unsigned stride,
                      layout_t layout = F::own, CUBECL_LINE) {
  meet_at_memory(__func__, line, from, stride);
  for (int slot = 0; slot < F::num_elements; ++slot) matrix.x[slot] = F::in_memory(from, stride, layout, slot);
  meet_all(__func__, line, from);
}

template <class F>
void store_matrix_sync(typename F::element_type* to, const F& matrix, unsigned stride, layout_t layout,
                       CUBECL_LINE) {
  meet_at_memory(__func__, line, to, stride);
  for (int slot = 0; slot < F::num_elements; ++slot) F::in_memory(to, stride, layout, slot) = matrix.x[slot];
  meet_all(__func__, line, to);
}

// Each sum is taken in double precision, and rounded once.
template <class D, class A, class B, class C>
void mma_sync(D& d, const A& a, const B& b, const C& c, CUBECL_LINE) {
  static_assert(A::columns == B::rows && A::rows == D::rows && B::columns == D::columns);
  double left[A::rows * A::columns], right[B::rows * B::columns];
  a.gather(meet_all(__func__, line, &a), left);
  b.gather(meet_all(__func__, line, &b), right);
  meet_all(__func__, line, nullptr);
  for (int slot = 0; slot < D::num_elements; ++slot) {
    const int at = D::element(cubecl_host::lane(), slot), row = at / D::columns, column = at % D::columns;
    double sum = c.factor(slot);
    for (int k = 0; k < A::columns; ++k) sum += left[row * A::columns + k] * right[k * B::columns + column];
    if constexpr (cubecl_host::is_same<typename D::element_type, int>) d.x[slot] = int((long long)sum);
    else d.x[slot] = sum;
  }
}

}  // namespace nvcuda::wmma
