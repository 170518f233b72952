// Runs CUDA text on the host. This program needs a C++17 compiler and the C library, and is built
// once:
//
//     c++ -std=c++17 -O1 -fno-exceptions runner.cpp -o runner -ldl
//
// A kernel is then built, in a directory that has its text as kernel.cu:
//
//     runner translate NAME                       reads kernel.cu, and writes kernel.cpp
//     c++ @HERE/kernel.flags -I HERE/include kernel.cpp -o kernel.so -lm
//     runner parameters ./kernel.so               prints the size of each parameter
//
// and launched, in a directory that has each allocation and each value as a file named 0, 1, ...:
//
//     runner launch LIBRARY  GX GY GZ  BX BY BZ  SHARED_BYTES  ARGUMENT...
//
// The argument `2+64` is a pointer to byte 64 of the file `2`, and `3` is the value in the file `3`.
// After a launch, the files of pointers hold what the kernel left. `printf` goes to standard output.
// Every failure ends the program with status 1 and its cause on standard error.
#include <dlfcn.h>
#include <signal.h>
#include <sys/time.h>

#include "memory.hpp"
#include "scheduler.hpp"
#include "translator.hpp"

namespace cubecl_host {

static const Kernel* load_kernel(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  void* kernel = library ? dlsym(library, "cubecl_host_kernel") : nullptr;
  if (!kernel) stop("cannot load the kernel: %s", dlerror());
  return static_cast<const Kernel*>(kernel);
}

static size_t number(const char* text) {
  char* end;
  size_t value = strtoull(text, &end, 10);
  if (end == text || (*end && *end != '+')) stop("`%s` is not a number", text);
  return value;
}

static void on_signal(int signal, siginfo_t* info, void*) {
  char cause[200];
  const char* address = static_cast<char*>(info->si_addr);
  if (signal == SIGFPE) {
    snprintf(cause, sizeof cause, "divided an integer by zero, or the least one by -1");
  } else if (signal != SIGSEGV && signal != SIGBUS) {
    snprintf(cause, sizeof cause, "trapped, or reached code that is marked as unreachable");
  } else if (const Region* region = region_near(address)) {
    snprintf(cause, sizeof cause, "accessed byte %td of %s, which has %zu bytes",
             address - region->start, region->name, region->size);
  } else if (scheduler::is_past_stack(address)) {
    snprintf(cause, sizeof cause, "used more than %zu bytes of stack", scheduler::stack_size);
  } else {
    snprintf(cause, sizeof cause, "accessed an illegal or misaligned address");
  }
  stop("%s %s", scheduler::name_of(scheduler::current), cause);
}

static void report_signals() {
  static char stack[1 << 17];
  stack_t own = {};
  own.ss_sp = stack, own.ss_size = sizeof stack;
  sigaltstack(&own, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = on_signal, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
  for (int signal : signals) sigaction(signal, &action, nullptr);
}

static const pid_t parent = getppid();

// A kernel that never ends must not outlive a caller that was killed.
static void end_with_parent() {
  struct sigaction action = {};
  action.sa_handler = [](int) { if (getppid() != parent) _Exit(1); };
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  sigaction(SIGALRM, &action, nullptr);
  const itimerval often = {{0, 200000}, {0, 200000}};
  setitimer(ITIMER_REAL, &often, nullptr);
}

// The address of a parameter's value.
static void* read_argument(const char* argument, unsigned position, Parameter parameter) {
  const char* offset = strchr(argument, '+');
  if (parameter.is_pointer != bool(offset)) {
    stop("parameter %u of the kernel is %s pointer, unlike its argument", position,
         parameter.is_pointer ? "a" : "no");
  }
  if (offset) {
    char** pointer = static_cast<char**>(allocate(sizeof(char*)));
    *pointer = region_of_file(number(argument), position).start + number(offset + 1);
    return pointer;
  }
  Bytes value = read_file(argument);
  if (value.size < parameter.size) {
    stop("parameter %u of the kernel has %u bytes, and its argument %zu", position, parameter.size,
         value.size);
  }
  return value.data;
}

static void launch(const Kernel* kernel, char** words, unsigned argument_count) {
  if (argument_count != kernel->parameter_count) {
    stop("the kernel has %u parameters, and was given %u", kernel->parameter_count, argument_count);
  }
  unsigned extents[6];
  for (unsigned& extent : extents) extent = unsigned(number(*words++));
  const size_t shared_bytes = number(*words++);
  guard_shared_memory(kernel->shared_memory, shared_bytes);
  void** arguments = static_cast<void**>(allocate(argument_count * sizeof(void*)));
  for (unsigned i = 0; i < argument_count; ++i) {
    arguments[i] = read_argument(words[i], i, kernel->parameters[i]);
  }
  report_signals();
  end_with_parent();
  if (const char* error = scheduler::run(kernel, extents, shared_bytes, arguments)) stop("%s", error);
  save_regions();
}

}  // namespace cubecl_host

int main(int count, char** words) {
  using namespace cubecl_host;
  if (count == 3 && !strcmp(words[1], "translate")) {
    FILE* output = open_file("kernel.cpp", "wb");
    Translator(read_file("kernel.cu"), output).translate(words[2]);
    close_file(output, "kernel.cpp");
  } else if (count == 3 && !strcmp(words[1], "parameters")) {
    const Kernel* kernel = load_kernel(words[2]);
    for (unsigned i = 0; i < kernel->parameter_count; ++i) printf("%u\n", kernel->parameters[i].size);
  } else if (count >= 10 && !strcmp(words[1], "launch")) {
    launch(load_kernel(words[2]), words + 3, count - 10);
  } else {
    stop("usage: see the top of runner.cpp");
  }
}
