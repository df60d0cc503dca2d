// Compiling for the current device, and linking at run time, through each library that offers it.
// test-needs: comgr
#include "cases.h"

#include <dlfcn.h>
#include <fstream>

const char* caller = R"(__device__ int answer(); extern "C" __global__ void ask(int* out) { *out = answer(); })";
const char* callee = "__device__ int answer() { return 42; }";

std::string bitcode(const char* source) {
  hiprtcProgram program;
  const char* option = "-fgpu-rdc";
  RTC(hiprtcCreateProgram(&program, source, nullptr, 0, nullptr, nullptr));
  RTC(hiprtcCompileProgram(program, 1, &option));
  size_t size;
  RTC(hiprtcGetBitcodeSize(program, &size));
  std::string code(size, '\0');
  RTC(hiprtcGetBitcode(program, code.data()));
  RTC(hiprtcDestroyProgram(&program));
  return code;
}

void expect_answer(const void* code) {
  hipModule_t module;
  hipFunction_t ask;
  int* out;
  HIP(hipHostMalloc(&out, sizeof *out));
  HIP(hipModuleLoadData(&module, code));
  HIP(hipModuleGetFunction(&ask, module, "ask"));
  void* arguments[] = {&out};
  HIP(hipModuleLaunchKernel(ask, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  HIP(hipDeviceSynchronize());
  EXPECT_EQ(*out, 42);
}

CASE(hiprtc_links_data_and_a_file) {
  std::string first = bitcode(caller);
  std::ofstream("callee ü.bc") << bitcode(callee);
  hiprtcLinkState state;
  void* code;
  size_t size;
  RTC(hiprtcLinkCreate(0, nullptr, nullptr, &state));
  RTC(hiprtcLinkAddData(state, HIPRTC_JIT_INPUT_LLVM_BITCODE, first.data(), first.size(), "caller", 0, nullptr, nullptr));
  RTC(hiprtcLinkAddFile(state, HIPRTC_JIT_INPUT_LLVM_BITCODE, "callee ü.bc", 0, nullptr, nullptr));
  RTC(hiprtcLinkComplete(state, &code, &size));
  expect_answer(code);
  RTC(hiprtcLinkDestroy(state));
}

// test-skip: amd, because its hipLinkAddData takes only SPIR-V
// test-stderr: undefined hidden symbol: answer()
CASE(hip_links_and_says_what_is_missing) {
  std::string first = bitcode(caller), second = bitcode(callee);
  hipLinkState_t state;
  void* code;
  size_t size;
  HIP(hipLinkCreate(0, nullptr, nullptr, &state));
  HIP_FAILS(hipLinkAddData(state, hipJitInputPtx, first.data(), first.size(), "", 0, nullptr, nullptr), hipErrorInvalidValue);
  HIP_FAILS(hipLinkAddFile(state, hipJitInputLLVMBitcode, "absent", 0, nullptr, nullptr), hipErrorInvalidConfiguration);
  HIP(hipLinkAddData(state, hipJitInputLLVMBitcode, first.data(), first.size(), "", 0, nullptr, nullptr));
  HIP_FAILS(hipLinkComplete(state, &code, &size), hipErrorInvalidConfiguration);
  HIP(hipLinkAddData(state, hipJitInputLLVMBitcode, second.data(), second.size(), "", 0, nullptr, nullptr));
  HIP(hipLinkComplete(state, &code, &size));
  expect_answer(code);
  HIP(hipLinkDestroy(state));
  HIP_FAILS(hipLinkDestroy(state), hipErrorInvalidValue);
}

// test-skip: amd, because only HIP 6 is installed
CASE(each_library_compiles_with_its_generations_standard) {
  const struct { const char *library, *version, *source; } rows[] = {
      {"libamdhip64.so.5", "hip_4.2", "static_assert(__cplusplus == 201402, \"\");"},
      {"libamdhip64.so.6", "hip_4.2", "static_assert(__cplusplus == 201402, \"\");"},
      {"libhiprtc.so.5", nullptr, "static_assert(__cplusplus == 201402, \"\");"},
      {"libhiprtc.so.7", nullptr, "static_assert(__cplusplus >= 201703);"},
  };
  for (auto row : rows) {
    void* library = dlopen(row.library, RTLD_NOW);
    EXPECT(library);
    auto find = [&](const char* name) { return row.version ? dlvsym(library, name, row.version) : dlsym(library, name); };
    hiprtcProgram program;
    RTC(((decltype(&hiprtcCreateProgram))find("hiprtcCreateProgram"))(&program, row.source, "a", 0, nullptr, nullptr));
    RTC(((decltype(&hiprtcCompileProgram))find("hiprtcCompileProgram"))(program, 0, nullptr));
  }
  EXPECT(!dlsym(dlopen("libamdhip64.so.7", RTLD_NOW), "hiprtcCreateProgram"));
}
