// Runs the threads of a launch, one at a time and always in the same order.
//
// Blocks run one after the other. A thread runs on a fiber until it ends or has to wait. When no
// lane of a warp can run, one group of lanes that have met is let go. When no warp can run, the
// block's barrier opens, or else the threads are deadlocked, which is reported.
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "include/model/interface.h"

namespace cubecl_host::scheduler {

// A thread that took an early `return` has `retired`. One that ran off the kernel's end has `ended`.
enum State { fresh, ready, at_barrier, at_warp, converging, polling, retired, ended };

struct Fiber {
  ucontext_t context;
  Fiber* next_idle;
};

struct Task {
  State state;
  bool has_retired;
  Fiber* fiber;
  Site site;
  unsigned mask;  // The lanes that it waits for, and after `converging` those that came.
  Word offer;     // Its value at a warp operation, its vote, or the value that it polls on.
  const unsigned* polled;
};

static const unsigned most_threads = 1024;
static const size_t stack_size = 1 << 20, stack_guard = 1 << 20;

static const Kernel* kernel;
static void** arguments;
static Task tasks[most_threads];
static unsigned task_count, current;
static Meeting meeting;
static int votes[2];  // Against and for, at the barrier that opened last.
static char error[600];

static ucontext_t main_context;
static Fiber fibers[most_threads], *idle_fibers;
static unsigned fiber_count;
static char* stacks;

static uint3 position(unsigned long long rank, uint3 in) {
  return {unsigned(rank % in.x), unsigned(rank / in.x % in.y), unsigned(rank / in.x / in.y)};
}

static const char* name_of(unsigned rank) {
  static char name[100];
  const uint3 t = position(rank, kernel->thread->block_dim), b = kernel->thread->block_idx;
  snprintf(name, sizeof name, "thread (%u, %u, %u) of block (%u, %u, %u)", t.x, t.y, t.z, b.x, b.y,
           b.z);
  return name;
}

__attribute__((format(printf, 1, 2))) static void report(const char* format, ...) {
  const size_t used = strlen(error);
  va_list values;
  va_start(values, format);
  vsnprintf(error + used, sizeof error - used, format, values);
  va_end(values);
}

static void enter(unsigned rank) {
  current = kernel->thread->rank = rank;
  kernel->thread->thread_idx = position(rank, kernel->thread->block_dim);
}

// Fibers

inline bool is_past_stack(const char* address) {
  const size_t offset = address - stacks, step = stack_guard + stack_size;
  return offset < fiber_count * step && offset % step < stack_guard;
}

// A fiber whose thread ends takes the next lane's, so threads that never wait cost no switch.
static void run_fiber() {
  Fiber* self = tasks[current].fiber;
  while (true) {
    kernel->call(arguments);
    tasks[current].state = tasks[current].has_retired ? retired : ended;
    if ((current + 1) % 32 && tasks[current + 1].state == fresh) {
      enter(current + 1);
      tasks[current].fiber = self;
    } else {
      self->next_idle = idle_fibers, idle_fibers = self;
      swapcontext(&self->context, &main_context);
    }
  }
}

static Fiber* take_fiber() {
  if (Fiber* fiber = idle_fibers) return idle_fibers = fiber->next_idle, fiber;
  char* stack = stacks + fiber_count * (stack_guard + stack_size) + stack_guard;
  if (mprotect(stack, stack_size, PROT_READ | PROT_WRITE)) return nullptr;
  Fiber* fiber = &fibers[fiber_count++];
  getcontext(&fiber->context);
  fiber->context.uc_stack.ss_sp = stack, fiber->context.uc_stack.ss_size = stack_size;
  makecontext(&fiber->context, run_fiber, 0);
  return fiber;
}

// What a thread calls

static Task& wait(State state, Site site) {
  Task& task = tasks[current];
  task.state = state, task.site = site;
  swapcontext(&task.fiber->context, &main_context);
  return task;
}

static void fail(Site site, const char* text) {
  report("%s %s, in %s on line %d", name_of(current), text, site.function, site.line);
  wait(ended, site);
}

static int sync_block(Site site, bool vote, bool counted) {
  tasks[current].offer = vote;
  return wait(at_barrier, site), votes[counted];
}

static const Meeting* sync_warp(Site site, unsigned mask, Word offer) {
  if (!(mask >> current % 32 & 1)) fail(site, "is not in its own mask");
  tasks[current].mask = mask, tasks[current].offer = offer;
  return wait(at_warp, site), &meeting;
}

static unsigned converge(int place) { return wait(converging, {"__activemask", 0, place}).mask; }

static void wait_while(Site site, const unsigned* word, unsigned value) {
  tasks[current].polled = word, tasks[current].offer = value;
  if (*word == value) wait(polling, site);
}

static void retire() { tasks[current].has_retired = true; }

// Warps

template <class Test> static unsigned lanes_where(Task* warp, Test test) {
  unsigned mask = 0;
  for (int lane = 0; lane < 32; ++lane) mask |= unsigned(test(warp[lane])) << lane;
  return mask;
}

static void release(Task* warp, unsigned lanes) {
  meeting.lanes = lanes;
  for (int lane = 0; lane < 32; ++lane) {
    if (!(lanes >> lane & 1)) continue;
    meeting.offers[lane] = warp[lane].offer;
    warp[lane].state = ready, warp[lane].mask = lanes;
  }
}

static bool is_live(const Task& task) { return task.state < retired; }

// Lanes meet in the same function with the same mask, though perhaps on different lines.
static bool are_together(const Task& a, const Task& b) {
  return b.state == at_warp && a.mask == b.mask && !strcmp(a.site.function, b.site.function);
}

// Lets go of one group of lanes.
static bool release_group(Task* warp) {
  const unsigned awaited = lanes_where(warp, [](Task& it) { return it.state != retired; });
  const Task* earliest = nullptr;
  for (Task* one = warp; one < warp + 32; ++one) {
    if (one->state == polling && *one->polled != one->offer) return one->state = ready, true;
    if (one->state == at_warp) {
      const unsigned met = lanes_where(warp, [&](Task& it) { return are_together(*one, it); });
      if (met == (one->mask & awaited)) return release(warp, met), true;
    }
    if (one->state == converging && (!earliest || one->site.number < earliest->site.number)) {
      earliest = one;
    }
  }
  if (!earliest) return false;
  const int place = earliest->site.number;
  release(warp, lanes_where(warp, [&](Task& it) {
            return it.state == converging && it.site.number == place;
          }));
  return true;
}

// Runs a warp for as long as it can, and says whether any lane ran.
static bool run_warp(unsigned first) {
  bool has_run = false;
  do {
    for (unsigned rank = first; rank < first + 32 && !*error; ++rank) {
      Task& task = tasks[rank];
      if (task.state == fresh && !(task.fiber = take_fiber())) {
        report("cannot allocate the stacks of %u threads", task_count);
      } else if (task.state == fresh || task.state == ready) {
        enter(rank);
        swapcontext(&main_context, &task.fiber->context);
        has_run = true;
      }
    }
  } while (!*error && release_group(tasks + first));
  return has_run;
}

// Blocks

static void report_state(const Task& task) {
  report("%s ", name_of(unsigned(&task - tasks)));
  if (!is_live(task)) return report("has ended without an early `return`");
  report("waits in %s on line %d", task.site.function, task.site.line);
  if (task.state == at_warp) report(" with the mask 0x%08x", task.mask);
}

// Whether `other` is one of the threads that keep `stuck` waiting.
static bool holds_up(const Task& stuck, const Task& other) {
  if (other.state == retired) return false;
  if (stuck.state == at_barrier) return other.state != at_barrier || other.site.number != stuck.site.number;
  const long rank = &other - tasks;
  return stuck.state == at_warp && rank / 32 == (&stuck - tasks) / 32 &&
         stuck.mask >> rank % 32 & 1 && !are_together(stuck, other);
}

// Called when no thread can run. Gives false if the block is over, or deadlocked.
static bool open_barrier() {
  Task *const end = tasks + task_count, *stuck = tasks;
  while (stuck < end && !is_live(*stuck)) ++stuck;
  if (stuck == end) return false;
  Task* other = tasks;
  while (other < end && !holds_up(*stuck, *other)) ++other;
  if (stuck->state != at_barrier || other < end) {
    report("not all threads reach a barrier: ");
    report_state(*stuck);
    if (other < end) report(", but "), report_state(*other);
    return false;
  }
  votes[0] = votes[1] = 0;
  for (Task* task = stuck; task < end; ++task) {
    if (is_live(*task)) task->state = ready, ++votes[task->offer];
  }
  return true;
}

static void run_block() {
  for (unsigned rank = 0; rank < (task_count + 31) / 32 * 32; ++rank) {
    tasks[rank].state = rank < task_count ? fresh : retired;
    tasks[rank].has_retired = false;
  }
  for (bool goes_on = true; goes_on && !*error;) {
    goes_on = false;
    for (unsigned first = 0; first < task_count; first += 32) goes_on |= run_warp(first);
    goes_on = goes_on || open_barrier();
  }
}

// Runs a launch, whose extents are the grid's and then a block's. Gives null, or why it failed.
static const char* run(const Kernel* chosen, const unsigned* extents, size_t shared_bytes,
                       void** given) {
  kernel = chosen, arguments = given, *error = 0;
  Thread& thread = *kernel->thread;
  thread = {{}, {}, {extents[3], extents[4], extents[5]}, {extents[0], extents[1], extents[2]}, 0,
            sync_block, sync_warp, converge, wait_while, retire, fail};
  const double threads = double(extents[3]) * extents[4] * extents[5];
  if (threads > most_threads || extents[5] > 64) {
    report("a block of (%u, %u, %u) is too large: ", extents[3], extents[4], extents[5]);
    return report("it has at most 1024 threads, and at most 64 along z"), error;
  }
  if (extents[0] >> 31 || extents[1] > 65535 || extents[2] > 65535) {
    report("a grid of (%u, %u, %u) is too large: ", extents[0], extents[1], extents[2]);
    return report("it has under 2^31 blocks along x, and at most 65535 along y and z"), error;
  }
  if (threads == 0) return "a block has no threads";
  task_count = unsigned(threads), fiber_count = 0, idle_fibers = nullptr;
  const size_t room = task_count * (stack_guard + stack_size);
  stacks = static_cast<char*>(mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
  if (stacks == MAP_FAILED) return "cannot allocate the stacks of the threads";

  const unsigned long long blocks = 1ull * extents[0] * extents[1] * extents[2];
  for (unsigned long long block = 0; block < blocks && !*error; ++block) {
    thread.block_idx = position(block, thread.grid_dim);
    // Shared memory starts undefined, so here it starts as values that stand out.
    memset(kernel->shared_memory->bytes, 0x7f, shared_bytes);
    run_block();
  }
  munmap(stacks, room);
  fflush(stdout);
  return *error ? error : nullptr;
}

}  // namespace cubecl_host::scheduler
