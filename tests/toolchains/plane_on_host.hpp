// Runs one plane of a HIP or Metal kernel on the host. Each lane that takes part is a thread, and
// all of them must make the same calls. AMD's matrix instructions follow its published layouts.
#include <atomic>
#include <barrier>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <thread>
#include <vector>

namespace mock {

inline uint64_t lanes;
inline thread_local unsigned lane;
inline std::optional<std::barrier<>> meeting;

struct Position { unsigned x, y = 0, z = 0; };

struct Argument {
    void* address;
    template <class T> operator T*() const { return static_cast<T*>(address); }
    template <class T> operator const T&() const { return *static_cast<T*>(address); }
};

template <class Kernel> void run(uint64_t mask, Kernel kernel) {
    lanes = mask;
    meeting.emplace(std::popcount(mask));
    std::vector<std::jthread> threads;
    for (unsigned i = 0; i < 64; ++i) {
        if (mask >> i & 1) threads.emplace_back([=] { lane = i, kernel(); });
    }
}

// Every lane offers a value, and `read` sees them all. Those of absent lanes stand out.
template <class T, class Read> auto exchange(T value, Read read) {
    static T offers[64];
    offers[lane] = value;
    if (lane == std::countr_zero(lanes)) {
        for (int i = 0; i < 64; ++i) if (!(lanes >> i & 1)) memset(&offers[i], 0x7f, sizeof(T));
    }
    meeting->arrive_and_wait();
    auto result = read(offers);
    meeting->arrive_and_wait();
    return result;
}

template <class T> T shuffle(T value, unsigned source) {
    return exchange(value, [=](T* all) { return all[source % PLANE_SIZE]; });
}

// The bits of absent lanes are set.
inline uint64_t ballot(bool vote) {
    return exchange(char(vote), [](char* all) {
        uint64_t bits = 0;
        for (int i = 0; i < 64; ++i) bits |= uint64_t(all[i] != 0) << i;
        return bits;
    });
}

template <class T, class Update> T update(T* at, Update next) {
    T old = std::atomic_ref(*at).load();
    while (!std::atomic_ref(*at).compare_exchange_weak(old, next(old))) {}
    return old;
}

}  // namespace mock

typedef unsigned char uchar;

#ifdef __HIPCC_RTC__
#define __host__
#define __forceinline__ inline
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(units)
#define warpSize PLANE_SIZE
#define threadIdx mock::Position{mock::lane}

typedef _Float16 __half;
struct __bf16 { uint16_t bits; };
inline float __half2float(__half x) { return x; }
inline __half __float2half_rn(float x) { return x; }

inline unsigned __lane_id() { return mock::lane; }
inline uint64_t __ballot(bool vote) { return mock::ballot(vote) & mock::lanes; }
#define __shfl mock::shuffle

#define ATOMIC(name, next) \
    template <class T> T atomic##name(T* at, T v) { return mock::update(at, [=](T old) { return next; }); }
ATOMIC(Add, old + v) ATOMIC(Min, v < old ? v : old) ATOMIC(Max, v > old ? v : old) ATOMIC(Exch, v)
ATOMIC(And, old & v) ATOMIC(Or, old | v) ATOMIC(Xor, old ^ v)
template <class T> T atomicCAS(T* at, T expected, T v) {
    return mock::update(at, [=](T old) { return old == expected ? v : old; });
}

// `row` gives the row of an accumulator's slot, and lane n has `Depth` elements of A's row n % 16.
template <int Depth, class Factor, class Total, class Row>
Total multiply(Factor a, Factor b, Total c, Row row) {
    struct Both { Factor a, b; };
    return mock::exchange(Both{a, b}, [&](Both* all) {
        for (unsigned slot = 0; slot < sizeof c / 4; ++slot) {
            for (int k = 0; k < 16; ++k) {
                int group = Depth == 16 ? mock::lane / 16 * 16 : k / Depth * 16;
                c[slot] += float(all[group + row(slot)].a[k % Depth]) *
                           float(all[group + mock::lane % 16].b[k % Depth]);
            }
        }
        return c;
    });
}
template <class F, class T> T __builtin_amdgcn_mfma_f32_16x16x16f16(F a, F b, T c, int, int, int) {
    return multiply<4>(a, b, c, [](int slot) { return mock::lane / 16 * 4 + slot; });
}
template <class F, class T> T __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(F a, F b, T c) {
    return multiply<16>(a, b, c, [](int slot) { return slot * 2 + mock::lane / 16; });
}
#undef __has_builtin
#define __has_builtin(name) 1
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, ...) (__builtin_trap(), c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c) (__builtin_trap(), c)

#else
#define device
#define constant const
#define threadgroup volatile
#define thread
#define thread_position_in_threadgroup_value mock::Position{mock::lane}
#define thread_index_in_simdgroup_value mock::lane
#define threads_per_simdgroup_value PLANE_SIZE

typedef mock::Position uint3;
typedef _Float16 half;
typedef int ulong2;
template <class To, class From> To as_type(From from) { return std::bit_cast<To>(from); }

namespace metal {

template <class T> T clz(T x) { return std::countl_zero(x); }

struct simd_vote { typedef uint64_t vote_t; };
inline uint64_t simd_ballot(bool vote) { return mock::ballot(vote); }
inline uint64_t simd_active_threads_mask() { return mock::lanes; }
template <class T> requires(sizeof(T) <= 4) T simd_shuffle(T value, ushort source) {
    return mock::shuffle(value, source);
}

using std::atomic_int, std::atomic_uint, std::memory_order_relaxed;
using std::atomic_load_explicit, std::atomic_store_explicit, std::atomic_exchange_explicit;
using std::atomic_fetch_and_explicit, std::atomic_fetch_or_explicit, std::atomic_fetch_xor_explicit;
typedef std::atomic<float> atomic_float;
#define ATOMIC(name, next)                                                                         \
    template <class T> T atomic_fetch_##name##_explicit(std::atomic<T>* at, T v, std::memory_order) { \
        return mock::update(reinterpret_cast<T*>(at), [=](T old) { return next; });                \
    }
ATOMIC(add, old + v) ATOMIC(min, v < old ? v : old) ATOMIC(max, v > old ? v : old)
// Every other call fails for no reason.
inline bool atomic_compare_exchange_weak_explicit(auto* at, uint* seen, uint value,
                                                  std::memory_order, std::memory_order) {
    static thread_local bool fails;
    return !(fails = !fails) && at->compare_exchange_strong(*seen, value);
}

// Each lane holds all of a tile.
template <class T, int, int> struct simdgroup_matrix { T at[8][8]; };
#define EACH for (int i = 0; i < 8; ++i) for (int j = 0; j < 8; ++j)
template <class T, int, int> auto make_filled_simdgroup_matrix(T value) {
    simdgroup_matrix<T, 8, 8> tile;
    EACH tile.at[i][j] = value;
    return tile;
}
void simdgroup_load(auto& tile, auto* from, ulong stride, ulong2, bool transposed) {
    EACH tile.at[i][j] = from[transposed ? j * stride + i : i * stride + j];
    mock::meeting->arrive_and_wait();
}
void simdgroup_store(auto tile, auto* to, ulong stride, ulong2, bool transposed) {
    if (mock::lane == 0) EACH to[transposed ? j * stride + i : i * stride + j] = tile.at[i][j];
}
void simdgroup_multiply_accumulate(auto& d, auto a, auto b, auto c) {
    EACH for (int k = 0; k < 8; ++k) c.at[i][j] += float(a.at[i][k]) * float(b.at[k][j]);
    d = c;
}

}  // namespace metal
#endif
