// Asynchronous copies. Each is complete when it returns, so a missing wait goes unnoticed.
#pragma once

#include "basics.h"

namespace cuda {

namespace std {
using ::ptrdiff_t, ::size_t, ::std::move;
typedef unsigned long long uint64_t;
}  // namespace std

enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };

template <size_t Alignment> struct aligned_size_t {
  size_t value;
  explicit aligned_size_t(size_t bytes) : value(bytes) {}
  operator size_t() const { return value; }
};

template <class Channel> void memcpy_async(void* to, const void* from, size_t size, Channel&) {
  __builtin_memmove(to, from, size);
}

// Each thread of the group copies its own share.
template <class Group, class Channel>
void memcpy_async(const Group& group, void* to, const void* from, size_t size, Channel&) {
  for (size_t at = group.thread_rank(); at < size; at += group.size()) {
    static_cast<char*>(to)[at] = static_cast<const char*>(from)[at];
  }
}

}  // namespace cuda
