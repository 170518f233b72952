// Asynchronous copies on CUDA, and the barriers that they complete on. Elsewhere the compiler has
// made loops and sync_cube of them.

// section: cuda_barrier | scope: global
#include <cuda/barrier>

// section: cuda_pipeline | scope: global
#include <cuda/pipeline>

// section: cooperative_groups | scope: global
#include <cooperative_groups.h>

// section: UnitBarrier | needs: cuda_barrier
struct UnitBarrier {
  cuda::barrier<cuda::thread_scope_thread> state;
  decltype(state.arrive()) token;

  CUBECL_INLINE void start() { init(&state, 1); }
  CUBECL_INLINE void arrive() { token = state.arrive(); }
  CUBECL_INLINE void wait() { state.wait(cuda::std::move(token)); }
};

// section: CubeBarrier | needs: cuda_barrier
// One unit's handle on a barrier in shared memory, which counts the units that have not returned.
struct CubeBarrier {
  typedef cuda::barrier<cuda::thread_scope_block> State;
  static_assert(sizeof(State) == sizeof(uint64), "the kernel sets aside one word");
  State& state;
  State::arrival_token token;
  bool is_started = false, has_arrived = false;

  CUBECL_INLINE explicit CubeBarrier(uint64* word) : state(*reinterpret_cast<State*>(word)) {}

  CUBECL_INLINE void start(bool is_elected) {
    int32 running = __syncthreads_count(1);
    if (is_elected && is_started) state.~State();
    if (is_elected) init(&state, running);
    is_started = true;
    __syncthreads();
  }

  CUBECL_INLINE void arrive() {
    token = state.arrive();
    has_arrived = true;
  }

  CUBECL_INLINE void wait() {
    if (has_arrived) state.wait(cuda::std::move(token));
    has_arrived = false;
  }

  CUBECL_INLINE void leave() {
    if (!is_started) return;
    wait();
    state.arrive_and_drop();
  }
};

// section: copy_alone
template <class T, class Count, class Channel>
CUBECL_INLINE void copy_alone(T* to, const T* from, Count count, Channel& channel) {
  cuda::memcpy_async(to, from, count * sizeof(T), channel);
}

// section: copy_together | needs: cooperative_groups
template <class T, class Count, class Channel>
CUBECL_INLINE void copy_together(T* to, const T* from, Count count, Channel& channel) {
  cuda::memcpy_async(cooperative_groups::this_thread_block(), to, from, count * sizeof(T), channel);
}
