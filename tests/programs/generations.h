/* Calls a function of one generation of HIP by its name, whichever the program was built for. */
#ifndef GENERATIONS_H
#define GENERATIONS_H

#include <dlfcn.h>

#include "check.h"

template <class... Arguments> hipError_t call(const char* soname, const char* name, Arguments... arguments) {
  void* library = dlopen(soname, RTLD_NOW);
  if (!library) FAIL("%s", dlerror());
  void* function = dlsym(library, name);
  if (!function) FAIL("%s", dlerror());
  return ((hipError_t(*)(Arguments...))function)(arguments...);
}
#define V5(name, ...) call("libamdhip64.so.5", #name, ##__VA_ARGS__)
#define V6(name, ...) call("libamdhip64.so.6", #name, ##__VA_ARGS__)
#define V7(name, ...) call("libamdhip64.so.7", #name, ##__VA_ARGS__)

const hipStream_t no_stream = nullptr;
const size_t zero = 0;

template <class T> T read(const T* memory) { return download(memory, 1)[0]; }

#endif
