/* The program's own device code, as a module image that needs no compiler at run time. */
#ifndef OWN_CODE_H
#define OWN_CODE_H

#include <sstream>

#include "check.h"

inline std::string own_code() {
  std::stringstream file;
  file << std::ifstream("/proc/self/exe").rdbuf();
  // In two parts, so that this text is not what is found.
  std::string program = file.str(), magic = std::string("__CLANG_") + "OFFLOAD_BUNDLE__";
  size_t start = program.find(magic);
  EXPECT(start != std::string::npos);
  uint64_t count, size = 0, entry[3];
  memcpy(&count, &program[start + 24], sizeof count);
  const char* next = &program[start + 32];
  for (; count--; next += sizeof entry + entry[2]) {
    memcpy(entry, next, sizeof entry);
    size = std::max(size, entry[0] + entry[1]);
  }
  return program.substr(start, size);
}

inline hipModule_t own_module() {
  hipModule_t module;
  HIP(hipModuleLoadData(&module, own_code().data()));
  return module;
}

inline hipFunction_t function_of(hipModule_t module, const char* name) {
  hipFunction_t function;
  HIP(hipModuleGetFunction(&function, module, name));
  return function;
}

#endif
