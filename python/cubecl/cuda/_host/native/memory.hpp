// A launch's global and dynamic shared memory, placed so that a stray access is noticed:
//
//     [ no access | padding | the region | padding | no access ]
//
// An access to the outer parts is a signal. The padding holds a pattern, which is checked after the
// launch, so a write to it is noticed and a read is not.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "include/model/interface.h"
#include "system.hpp"

namespace cubecl_host {

struct Region {
  char* start;
  size_t size;
  size_t guard;  // The bytes on each side that belong to nothing else.
  char file[24];
  char name[48];
  Region* next;
};

// What matrix instructions need. Global memory has less padding than this after it.
static const size_t alignment = 32;
static const size_t global_guard = size_t(1) << 30;
static const char pattern = 0x5a;
static const size_t page_size = sysconf(_SC_PAGESIZE);
static Region* regions;

static size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }
static char* page_end(char* at) { return reinterpret_cast<char*>(round_up(size_t(at), page_size)); }
static char* page_start(char* at) { return at - size_t(at) % page_size; }

static Region& add_region(char* start, size_t size, size_t guard) {
  memset(page_start(start), pattern, start - page_start(start));
  memset(start + size, pattern, page_end(start + size) - (start + size));
  Region* region = static_cast<Region*>(allocate(sizeof(Region)));
  region->start = start, region->size = size, region->guard = guard, region->next = regions;
  return *(regions = region);
}

static void* allocate_guarded(size_t size) {
  const size_t usable = round_up(size, page_size);
  void* all = mmap(nullptr, usable + 2 * global_guard, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
  char* first = static_cast<char*>(all) + global_guard;
  if (all == MAP_FAILED || mprotect(first, usable, PROT_READ | PROT_WRITE)) {
    stop("cannot allocate %zu bytes: %s", size, strerror(errno));
  }
  return first + usable - round_up(size, alignment);
}

// Messages name it after the first parameter that points into it.
static Region& region_of_file(size_t number, unsigned position) {
  char file[sizeof regions->file];
  snprintf(file, sizeof file, "%zu", number);
  for (Region* region = regions; region; region = region->next) {
    if (!strcmp(region->file, file)) return *region;
  }
  Bytes bytes = read_file(file, allocate_guarded);
  Region& region = add_region(bytes.data, bytes.size, global_guard);
  strcpy(region.file, file);
  snprintf(region.name, sizeof region.name, "the memory of parameter %u", position);
  return region;
}

static void guard_shared_memory(SharedMemory* memory, size_t size) {
  if (size > most_shared_bytes) {
    stop("the kernel asks for %zu bytes of shared memory, and a block has at most %u", size,
         most_shared_bytes);
  }
  char* end = page_end(memory->bytes + size);
  mprotect(memory->guard, sizeof memory->guard, PROT_NONE);
  mprotect(end, reinterpret_cast<char*>(memory + 1) - end, PROT_NONE);
  strcpy(add_region(memory->bytes, size, sizeof memory->guard).name, "dynamic shared memory");
}

static const Region* region_near(const char* address) {
  for (Region* it = regions; it; it = it->next) {
    if (size_t(address - it->start + it->guard) < it->size + 2 * it->guard) return it;
  }
  return nullptr;
}

static void check_padding(const Region& region, const char* from, const char* to) {
  for (; from < to; ++from) {
    if (*from == pattern) continue;
    stop("the kernel wrote to byte %td of %s, which has %zu bytes", from - region.start,
         region.name, region.size);
  }
}

static void save_regions() {
  for (Region* it = regions; it; it = it->next) {
    check_padding(*it, page_start(it->start), it->start);
    check_padding(*it, it->start + it->size, page_end(it->start + it->size));
    if (!*it->file) continue;
    FILE* file = open_file(it->file, "r+b");
    fwrite(it->start, 1, it->size, file);
    close_file(file, it->file);
  }
}

}  // namespace cubecl_host
