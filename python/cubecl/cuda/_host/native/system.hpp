// Files and allocations, for a program that ends at its first error.
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

namespace cubecl_host {

[[noreturn]] __attribute__((format(printf, 1, 2))) static void stop(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  fflush(nullptr);
  _Exit(1);
}

// Zeros, and one more than was asked for, so that text ends. Nothing is freed.
static void* allocate(size_t size) {
  void* memory = calloc(size + 1, 1);
  if (!memory) stop("cannot allocate %zu bytes", size);
  return memory;
}

static FILE* open_file(const char* path, const char* mode) {
  FILE* file = fopen(path, mode);
  if (!file) stop("cannot open the file `%s`: %s", path, strerror(errno));
  return file;
}

static void close_file(FILE* file, const char* path) {
  if (ferror(file) || fclose(file)) stop("cannot use the file `%s`: %s", path, strerror(errno));
}

struct Bytes {
  char* data;
  size_t size;
};

static Bytes read_file(const char* path, void* (*room_for)(size_t) = allocate) {
  FILE* file = open_file(path, "rb");
  fseek(file, 0, SEEK_END);
  const size_t size = ftell(file);
  rewind(file);
  Bytes bytes = {static_cast<char*>(room_for(size)), size};
  if (fread(bytes.data, 1, size, file) != size) stop("cannot read the file `%s`", path);
  close_file(file, path);
  return bytes;
}

}  // namespace cubecl_host
