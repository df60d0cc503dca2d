// Libraries and their kernels.
// test-gpus: 2
// test-skip: amd, because it needs calls that AMD added after 7.2
#include "cases.h"

#include "generations.h"
#include "own_code.h"

extern "C" {
__device__ int total = 1;
__managed__ int everywhere = 5;
__global__ void add(char, int n) {
  total += n;
  everywhere += n;
}
__global__ __launch_bounds__(64) void other() {}
}

void* load() {
  void* library;
  HIP(V7(hipLibraryLoadData, &library, own_code().data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  return library;
}

void* kernel_of(void* library, const char* name) {
  void* kernel;
  HIP(V7(hipLibraryGetKernel, &kernel, library, name));
  return kernel;
}

CASE(a_library_lists_and_names_its_kernels) {
  std::ofstream("library ü.co") << own_code();
  void *library, *owner, *kernels[3] = {};
  unsigned count;
  const char* name;
  HIP_FAILS(V7(hipLibraryLoadFromFile, &library, "absent", nullptr, nullptr, 0, nullptr, nullptr, 0), hipErrorInvalidValue);
  HIP(V7(hipLibraryLoadFromFile, &library, "library ü.co", nullptr, nullptr, 0, nullptr, nullptr, 0));
  HIP(V7(hipLibraryGetKernelCount, &count, library));
  EXPECT_EQ(count, 2);
  HIP(V7(hipLibraryEnumerateKernels, kernels, 3, library));
  EXPECT(kernels[0] == kernel_of(library, "add") && kernels[1] == kernel_of(library, "other") && !kernels[2]);
  HIP(V7(hipKernelGetName, &name, kernels[0]));
  EXPECT_TEXT(name, "add");
  HIP(V7(hipKernelGetLibrary, &owner, kernels[0]));
  EXPECT(owner == library);
  HIP_FAILS(V7(hipLibraryGetKernel, &owner, library, "absent"), hipErrorNotFound);
  HIP(V7(hipLibraryUnload, library));
  HIP_FAILS(V7(hipKernelGetName, &name, kernels[0]), hipErrorInvalidHandle);
}

// test-skip: nvidia, because memory on the card is not managed
CASE(a_kernel_runs_on_every_device_with_its_own_globals_and_shared_managed_variables) {
  void* library = load();
  void* add = kernel_of(library, "add");
  for (int device : {0, 1}) {
    HIP(hipSetDevice(device));
    char unused = 0;
    int n = 10 + device;
    void* arguments[] = {&unused, &n};
    struct { dim3 grid, block; unsigned shared; hipStream_t stream; void* attributes; unsigned count; } config = {};
    HIP(V7(hipDrvLaunchKernelEx, &config, add, arguments, nullptr));
    HIP(V7(hipLaunchKernel, add, dim3(1), dim3(1), arguments, zero, no_stream));
    int* total;
    HIP(V7(hipLibraryGetGlobal, &total, nullptr, library, "total"));
    EXPECT_EQ(read(total), 1 + 2 * n);
  }
  int* managed;
  size_t size;
  HIP(V7(hipLibraryGetManaged, &managed, &size, library, "everywhere"));
  EXPECT(*managed == 5 + 20 + 22 && size == sizeof(int));
  HIP_FAILS(V7(hipLibraryGetManaged, &managed, &size, library, "total"), hipErrorNotFound);
  HIP(V7(hipLibraryUnload, library));
  HIP_FAILS(V7(hipLaunchKernel, add, dim3(1), dim3(1), nullptr, zero, no_stream), hipErrorInvalidDeviceFunction);
}

CASE(a_kernel_has_parameters_and_attributes_for_each_device) {
  void* library = load();
  void* kernel = kernel_of(library, "other");
  size_t offset, size;
  HIP(V7(hipKernelGetParamInfo, kernel_of(library, "add"), size_t{1}, &offset, &size));
  EXPECT(offset == 4 && size == 4);
  HIP_FAILS(V7(hipKernelGetParamInfo, kernel, zero, &offset, &size), hipErrorInvalidValue);

  auto attribute = [&](hipFunction_attribute which, int device) {
    int value;
    HIP(V7(hipKernelGetAttribute, &value, which, kernel, device));
    return value;
  };
  const auto shared = HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  EXPECT_EQ(attribute(HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1), 64);
  HIP(V7(hipKernelSetAttribute, shared, 1024, kernel, 0));
  HIP(V7(hipKernelSetAttributeForDevice, kernel, hipFuncAttributeMaxDynamicSharedMemorySize, 2048, 1));
  EXPECT(attribute(shared, 0) == 1024 && attribute(shared, 1) == 2048);
  HIP_FAILS(V7(hipKernelSetAttribute, HIP_FUNC_ATTRIBUTE_NUM_REGS, 1, kernel, 0), hipErrorInvalidValue);
  HIP_FAILS(V7(hipKernelSetCacheConfig, kernel, hipFuncCachePreferL1, 2), hipErrorInvalidDevice);

  hipFunction_t function;
  int value;
  HIP(V7(hipKernelGetFunction, &function, kernel));
  for (auto handle : {function, hipFunction_t(kernel)}) {
    HIP(hipFuncGetAttribute(&value, shared, handle));
    EXPECT_EQ(value, 1024);
  }
  HIP(V7(hipLibraryUnload, library));
  HIP_FAILS(hipFuncGetAttribute(&value, shared, function), hipErrorInvalidHandle);
}

CASE(modules_list_their_functions_and_a_librarys_goes_with_it) {
  void* library = load();
  hipModule_t modules[2];
  HIP(V7(hipLibraryGetModule, &modules[0], library));
  HIP(V7(hipModuleLoadFatBinary, &modules[1], own_code().data()));
  for (hipModule_t module : modules) {
    unsigned count;
    hipFunction_t functions[2];
    HIP(V7(hipModuleGetFunctionCount, &count, module));
    EXPECT_EQ(count, 2);
    HIP(V7(hipModuleEnumerateFunctions, functions, count, module));
    EXPECT(functions[1] == function_of(module, "other"));
  }
  HIP_FAILS(hipModuleUnload(modules[0]), hipErrorIllegalState);
  HIP(V7(hipLibraryUnload, library));
  HIP_FAILS(hipModuleUnload(modules[0]), hipErrorNotFound);
}
