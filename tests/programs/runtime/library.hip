// Errors, look-ups and the tracer's interface.
#include "cases.h"

#include <dlfcn.h>
#include <hip/amd_detail/hip_prof_str.h>

extern "C" {
void hipRegisterTracerCallback(int (*)(uint32_t domain, uint32_t operation, void* data));
const char *hipGetCmdName(unsigned), *amd_dbgapi_get_build_name(), *amd_dbgapi_get_git_hash();
size_t amd_dbgapi_get_build_id();
void __hipGetPCH(const char**, unsigned*);
}

CASE(errors_have_names_and_texts) {
  const char *name, *text;
  HIP(hipDrvGetErrorName(hipErrorNotReady, &name));
  HIP(hipDrvGetErrorString(hipErrorNotReady, &text));
  EXPECT_TEXT(name, "hipErrorNotReady");
  EXPECT_TEXT(text, "device not ready");
  EXPECT_TEXT(hipGetErrorString(hipErrorInvalidValue), "invalid argument");
  EXPECT_TEXT(hiprtcGetErrorString(HIPRTC_ERROR_COMPILATION), "HIPRTC_ERROR_COMPILATION");
  EXPECT_EQ(hipDrvGetErrorName(hipError_t(-7), &name), hipErrorInvalidValue);
  EXPECT_EQ(hipSetDevice(99), hipErrorInvalidDevice);
  EXPECT_EQ(hipExtGetLastError(), hipErrorInvalidDevice);
  EXPECT_EQ(hipExtGetLastError(), hipSuccess);
}

// test-env: AMD_LOG_LEVEL=3
// test-stderr: hipInit
// test-stderr: hipErrorInvalidValue
CASE(the_log_shows_calls_and_failures) { HIP_FAILS(hipInit(1), hipErrorInvalidValue); }

CASE(a_look_up_follows_the_version) {
  void* found;
  hipDriverProcAddressQueryResult result;
  HIP(hipGetProcAddress("hipGetDeviceProperties", &found, 600, 0, &result));
  EXPECT(found == dlsym(RTLD_DEFAULT, "hipGetDevicePropertiesR0600") && result == HIP_GET_PROC_ADDRESS_SUCCESS);
  HIP(hipGetProcAddress("hipGetDeviceProperties", &found, 507, 0, nullptr));
  EXPECT(found == dlsym(RTLD_DEFAULT, "hipGetDeviceProperties"));
  HIP_FAILS(hipGetProcAddress("hipAbsent", &found, 600, 0, &result), hipErrorInvalidValue);
  EXPECT_EQ(result, HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

CASE(halves_round_to_nearest_even) {
  // The compiler's own library has these names too.
  void* library = dlopen("libamdhip64.so.6", RTLD_LAZY);
  auto narrow = (unsigned short (*)(float))dlsym(library, "__gnu_f2h_ieee");
  auto widen = (float (*)(unsigned short))dlsym(library, "__gnu_h2f_ieee");
  EXPECT_EQ(narrow(2049.0f), 0x6800);
  EXPECT_EQ(narrow(-1e6f), 0xfc00);
  EXPECT(widen(0x0001) == 0x1p-24f);
}

// test-skip: amd, because these describe the build
CASE(the_build_names_itself_and_has_no_precompiled_header) {
  EXPECT(strstr(amd_dbgapi_get_build_name(), "clr-rs "));
  EXPECT_TEXT(amd_dbgapi_get_git_hash(), "");
  EXPECT_EQ(amd_dbgapi_get_build_id(), 0);
  const char* header = "";
  unsigned size = 1;
  __hipGetPCH(&header, &size);
  EXPECT(!header && !size);
}

struct Call {
  hip_api_data_t api;
  uint64_t own[2];
  void (*enter)(uint32_t, Call*), (*leave)(uint32_t, Call*);
};
struct Activity {
  uint32_t domain, kind, operation;
  uint64_t correlation, begin, end, device, queue, bytes;
};
std::string copies;
std::atomic<int> reported;

int trace(uint32_t domain, uint32_t operation, void* data) {
  if (domain == 3 && operation == HIP_API_ID_hipMemcpyAsync) {
    auto* call = (Call*)data;
    call->api.correlation_id = 42;
    call->leave = nullptr;
    call->enter = [](uint32_t, Call* call) {
      auto& arguments = call->api.args.hipMemcpyAsync;
      copies += std::to_string(arguments.sizeBytes) + (arguments.kind == hipMemcpyDeviceToHost ? " down " : " other ");
    };
    return 0;
  }
  if (auto* record = (Activity*)data; domain == 2 && operation == 1 && record && record->correlation == 42) {
    EXPECT_TEXT(hipGetCmdName(record->kind), "CopyDeviceToHost");
    EXPECT(record->bytes == 100000 && record->end >= record->begin && record->begin > 0);
    reported++;
  }
  return domain == 2 && operation == 1 ? 0 : -1;
}

// test-skip: amd, because AMD's CLR gives no record of this copy
CASE(a_tracer_sees_a_copys_arguments_and_times_until_it_is_removed) {
  EXPECT_TEXT(hipApiName(HIP_API_ID_hipMemcpyAsync), "hipMemcpyAsync");
  char *from = device_zeros<char>(100000), *to = (char*)malloc(100000);
  hipRegisterTracerCallback(trace);
  HIP(hipMemcpyAsync(to, from, 100000, hipMemcpyDeviceToHost, nullptr));
  HIP(hipDeviceSynchronize());
  EXPECT_EVENTUALLY(reported == 1);
  hipRegisterTracerCallback(nullptr);
  HIP(hipMemcpyAsync(to, from, 5, hipMemcpyDeviceToHost, nullptr));
  EXPECT_TEXT(copies.c_str(), "100000 down ");
}
