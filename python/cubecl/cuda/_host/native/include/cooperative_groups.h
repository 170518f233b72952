// Two of the groups: one thread, and the block.
#pragma once

#include "model/basics.h"
#include "model/vectors.h"

namespace cooperative_groups {

struct single_thread {
  static unsigned thread_rank() { return 0; }
  static unsigned size() { return 1; }
  static void sync() {}
};

struct thread_block {
  static unsigned thread_rank() { return cubecl_host::thread.rank; }
  static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_index() { return blockIdx; }
  static void sync(int line = __builtin_LINE()) {
    cubecl_host::thread.sync_block({"thread_block::sync", line, -line}, true, true);
  }
};

inline void sync(thread_block block, int line = __builtin_LINE()) { block.sync(line); }
inline single_thread this_thread() { return {}; }
inline thread_block this_thread_block() { return {}; }

}  // namespace cooperative_groups
