// What a kernel's library and the scheduler know of each other.
#pragma once

struct uint3 {
  unsigned x, y, z;
};

namespace cubecl_host {

typedef unsigned long long Word;

// A call at which a thread waits. Only calls with the same `number` can meet.
struct Site {
  const char* function;
  int line;
  int number;
};

// The lanes that met at a warp operation, and what each of them offered.
struct Meeting {
  unsigned lanes;
  Word offers[32];
};

// The running thread's position, and what it can ask of the scheduler.
struct Thread {
  uint3 thread_idx, block_idx, block_dim, grid_dim;
  unsigned rank;  // Within its block, with x fastest.

  // Waits for the block, and gives the number of threads whose `vote` was `counted`.
  int (*sync_block)(Site, bool vote, bool counted);
  // Waits for the lanes of `mask`. The result holds until this thread waits again.
  const Meeting* (*sync_warp)(Site, unsigned mask, Word offer);
  // Waits until no lane is at an earlier place in the text, and gives the lanes at this one.
  unsigned (*converge)(int place);
  void (*wait_while)(Site, const unsigned* word, unsigned value);
  // From here on, no barrier waits for this thread.
  void (*retire)();
  // Ends the launch. The text says what the thread did.
  void (*fail)(Site, const char* text);
};

const unsigned most_shared_bytes = 227 * 1024;  // As on sm_90.

// Whole pages, so that the part that a launch does not use can be protected.
struct alignas(16384) SharedMemory {
  char guard[256 * 1024];
  char bytes[512 * 1024];
};

struct Parameter {
  unsigned size;
  bool is_pointer;
};

// A kernel's library exports this as `cubecl_host_kernel`.
struct Kernel {
  void (*call)(void** arguments);
  unsigned parameter_count;
  const Parameter* parameters;
  Thread* thread;
  SharedMemory* shared_memory;
};

}  // namespace cubecl_host
