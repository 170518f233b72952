// The groups that asynchronous copies take: one thread, and the block.
#pragma once

#include "model/basics.h"

namespace cooperative_groups {

struct single_thread {
  static unsigned thread_rank() { return 0; }
  static unsigned size() { return 1; }
  static void sync() {}
};

struct thread_block {
  static unsigned thread_rank() { return cubecl_host::thread.rank; }
  static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static void sync(int line = __builtin_LINE()) {
    cubecl_host::thread.sync_block({"thread_block::sync", line, -line}, true, true);
  }
};

inline single_thread this_thread() { return {}; }
inline thread_block this_thread_block() { return {}; }

}  // namespace cooperative_groups
