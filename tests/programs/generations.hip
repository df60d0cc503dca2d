// HIP 5, 6 and 7 in one process. The structures are written out as those releases declare them.
// test-skip: amd, because only one generation is installed
#include "cases.h"

#include <fcntl.h>

#include "generations.h"

__global__ void store(int* out, int value) { *out = value; }

CASE(the_generations_share_memory_streams_and_kernels) {
  int *memory, value = 7, versions[3];
  hipStream_t stream;
  HIP(V5(hipMalloc, &memory, sizeof(int)));
  HIP(hipStreamCreate(&stream));
  void* arguments[] = {&memory, &value};
  HIP(V7(hipLaunchKernel, store, dim3(1), dim3(1), arguments, zero, stream));
  HIP(V5(hipStreamSynchronize, stream));
  EXPECT_EQ(read(memory), 7);
  HIP(V7(hipFree, memory));
  HIP_FAILS(hipFree(memory), hipErrorInvalidValue);

  HIP(V5(hipRuntimeGetVersion, &versions[0]));
  HIP(V6(hipRuntimeGetVersion, &versions[1]));
  HIP(V7(hipDriverGetVersion, &versions[2]));
  for (int index : {0, 1, 2}) EXPECT_EQ(versions[index] / 10000000, 5 + index);
  EXPECT(dlvsym(dlopen("libamdhip64.so.7", RTLD_NOW), "hipStreamGetId", "hip_7.1"));
  EXPECT(!dlsym(dlopen("libamdhip64.so.6", RTLD_NOW), "hipStreamGetId"));
  HIP_FAILS(V7(hipProfilerStart), hipErrorNotSupported);
}

CASE(hip_5_numbers_memory_types_its_own_way) {
  int *device = device_zeros<int>(1), *host, unknown;
  HIP(hipHostMalloc(&host, sizeof(int)));
  hipPointerAttribute_t attributes;
  HIP(V5(hipPointerGetAttributes, &attributes, host));
  EXPECT_EQ(attributes.type, 0);
  HIP(V5(hipPointerGetAttributes, &attributes, device));
  EXPECT_EQ(attributes.type, 1);
  HIP_FAILS(V5(hipPointerGetAttributes, &attributes, &unknown), hipErrorInvalidValue);
}

CASE(hip_5_describes_copies_and_single_attributes_its_own_way) {
  char *device = device_zeros<char>(64), text[] = "abcdefgh", back[5] = {};
  unsigned type = 9, attribute = HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, *types = &type;
  HIP(V5(hipPointerGetAttribute, &type, attribute, device));
  EXPECT_EQ(std::exchange(type, 9), 1);
  HIP(V5(hipDrvPointerGetAttributes, 1, &attribute, &types, device));
  EXPECT_EQ(type, 1);
  types = nullptr;
  HIP(V5(hipDrvPointerGetAttributes, 1, &attribute, &types, device));

  struct End { unsigned x, y, z, level, type; void *host, *device, *array; unsigned pitch, height; };
  struct { End from, to; unsigned width, height, depth; } box = {
      {0, 0, 0, 0, 0, text, nullptr, nullptr, 2, 2}, {1, 0, 0, 0, 1, nullptr, device, nullptr, 8, 4}, 2, 2, 2};
  HIP(V5(hipDrvMemcpy3D, &box));
  hip_Memcpy2D rows = {};
  rows.srcMemoryType = (hipMemoryType)1, rows.srcDevice = device + 33, rows.srcPitch = 8;
  rows.dstMemoryType = (hipMemoryType)0, rows.dstHost = back, rows.dstPitch = 2;
  rows.WidthInBytes = rows.Height = 2;
  HIP(V5(hipMemcpyParam2D, &rows));
  EXPECT_TEXT(back, "efgh");
}

CASE(hip_7_keeps_an_error_until_it_is_read) {
  EXPECT_EQ(V7(hipSetDevice, 99), hipErrorInvalidDevice);
  HIP(V7(hipSetDevice, 0));
  HIP(V6(hipPeekAtLastError));
  EXPECT_EQ(V7(hipPeekAtLastError), hipErrorInvalidDevice);
  EXPECT_EQ(V7(hipGetLastError), hipErrorInvalidDevice);
  HIP(V7(hipGetLastError));

  int *memory = device_zeros<int>(1), value = 0;
  void* arguments[] = {&memory, &value};
  EXPECT_EQ(V7(hipLaunchKernel, store, dim3(1), dim3(2048), arguments, zero, no_stream), hipErrorInvalidConfiguration);
  hipPointerAttribute_t attributes;
  HIP(V7(hipPointerGetAttributes, &attributes, nullptr));
  EXPECT_EQ(attributes.type, hipMemoryTypeUnregistered);
  HIP(V7(hipFreeAsync, nullptr, no_stream));
  EXPECT_EQ(V7(hipGetLastError), hipErrorInvalidConfiguration);
}

CASE(hip_6_keeps_its_own_codes) {
  int *memory = device_zeros<int>(1), value = 0;
  void* arguments[] = {&memory, &value};
  hipPointerAttribute_t attributes;
  size_t limit;
  HIP_FAILS(V6(hipLaunchKernel, store, dim3(1), dim3(2048), arguments, zero, no_stream), hipErrorInvalidValue);
  HIP_FAILS(V6(hipLaunchKernel_spt, store, dim3(0), dim3(1), arguments, zero, no_stream), hipErrorInvalidValue);
  HIP_FAILS(V6(hipLaunchKernel, store, dim3(1), dim3(0), arguments, zero, no_stream), hipErrorInvalidConfiguration);
  HIP_FAILS(V6(hipPointerGetAttributes, &attributes, nullptr), hipErrorInvalidValue);
  HIP_FAILS(V6(hipFreeAsync, nullptr, no_stream), hipErrorInvalidValue);
  EXPECT_EQ(V6(hipDeviceGetLimit, &limit, 3), hipErrorInvalidValue);
  HIP(V6(hipSetDevice, 0));
  HIP(V6(hipGetLastError));

  void* function;
  HIP(V6(hipGetProcAddress, "hipGetLastError", &function, 600, zero, nullptr));
  EXPECT(function == dlsym(dlopen("libamdhip64.so.6", RTLD_NOW), "hipGetLastError"));
  HIP_FAILS(V6(hipGetProcAddress, "hipStreamGetId", &function, 600, zero, nullptr), hipErrorInvalidValue);
}

CASE(hip_7_looks_up_its_own_functions) {
  void *library = dlopen("libamdhip64.so.7", RTLD_NOW), *function;
  int found;
  HIP(V7(hipGetProcAddress, "hipGetLastError", &function, 700, zero, &found));
  EXPECT(function == dlsym(library, "hipGetLastError") && found == 0);
  HIP(V7(hipGetDriverEntryPoint, "hipGetDeviceProperties", &function, zero, nullptr));
  EXPECT(function == dlsym(library, "hipGetDevicePropertiesR0600"));
  HIP(V7(hipGetDriverEntryPoint_spt, "hipMemcpy", &function, zero, nullptr));
  EXPECT(function == dlsym(library, "hipMemcpy_spt"));
  HIP(V7(hipGetProcAddress_spt, "hipMemcpy", &function, 700, size_t{1}, nullptr));
  EXPECT(function == dlsym(library, "hipMemcpy"));
  HIP_FAILS(V7(hipGetProcAddress, "malloc", &function, 700, zero, &found), hipErrorInvalidValue);
  EXPECT(!function && found == 1);
}

CASE(hip_7_fills_rows_and_copies_batches) {
  short *memory = device_zeros<short>(16), seen[16];
  HIP(V7(hipMemsetD2D16, memory, size_t{8}, short{0x1234}, size_t{3}, size_t{2}));
  HIP(V7(hipMemsetD2D32Async, memory + 8, size_t{8}, 0x70007, size_t{1}, size_t{2}, no_stream));
  HIP(V7(hipMemsetD2D8, memory + 15, size_t{2}, char{9}, size_t{1}, size_t{1}));
  HIP(V7(hipMemsetD2D8Async, memory + 15, size_t{2}, char{9}, size_t{1}, size_t{1}, no_stream));
  HIP(V7(hipMemsetD2D16Async, memory, size_t{8}, short{0x1234}, size_t{1}, size_t{1}, no_stream));
  HIP_FAILS(V7(hipMemsetD2D32, memory, size_t{4}, 0, size_t{2}, size_t{1}), hipErrorInvalidValue);

  void *to[] = {seen, seen + 8, seen}, *from[] = {memory, memory + 8, nullptr};
  size_t sizes[] = {16, 16, 1}, failed = 0;
  const struct { int access_during_the_call = 2, rest[5] = {}; } attributes;
  HIP(V7(hipMemcpyBatchAsync, to, from, sizes, size_t{2}, &attributes, &zero, size_t{1}, &failed, no_stream));
  const short want[] = {0x1234, 0x1234, 0x1234, 0, 0x1234, 0x1234, 0x1234, 0, 7, 7, 0, 0, 7, 7, 0, 9};
  for (int index = 0; index < 16; index++) EXPECT_EQ(seen[index], want[index]);
  EXPECT(failed == SIZE_MAX);
  HIP_FAILS(V7(hipMemcpyBatchAsync, to, from, sizes, size_t{3}, nullptr, nullptr, zero, &failed, no_stream), hipErrorInvalidValue);
  EXPECT_EQ(failed, 2);
  FINISH();
}

CASE(hip_7_copies_boxes) {
  char *first = device_zeros<char>(64), *second = device_zeros<char>(64), text[] = "abcdefgh";
  struct Operand { int type; void* pointer; size_t row, layer; hipMemLocation hint; };
  struct { Operand from, to; hipExtent extent; int access, flags; } box = {{1, text}, {1, first, 8, 4}, {2, 2, 2}, 1};
  HIP(V7(hipMemcpy3DBatchAsync, size_t{1}, &box, nullptr, zero, no_stream));
  EXPECT_EQ(read(first + 41), 'h');

  struct End { hipArray_t array; hipPos position; hipPitchedPtr pointer; int device; };
  struct { End from, to; hipExtent extent; } peer = {{{}, {0, 1, 1}, {first, 8, 8, 4}}, {{}, {}, {second, 8, 8, 4}}, {2, 1, 1}};
  HIP(V7(hipMemcpy3DPeer, &peer));
  EXPECT_EQ(read(second), 'g');
  peer.to.device = 99;
  HIP_FAILS(V7(hipMemcpy3DPeerAsync, &peer, no_stream), hipErrorInvalidDevice);
}

// test-skip: harsh, because a machine without SVM keeps no advice
// test-skip: nvidia, because a machine without SVM keeps no advice
CASE(hip_7_advises_by_location) {
  char* memory;
  int device = 9;
  HIP(hipMallocManaged(&memory, 4096));
  HIP(V7(hipMemAdvise_v2, memory, size_t{4096}, hipMemAdviseSetPreferredLocation, hipMemLocation{hipMemLocationTypeDevice, 0}));
  HIP(hipMemRangeGetAttribute(&device, 4, hipMemRangeAttributePreferredLocation, memory, 4096));
  EXPECT_EQ(device, 0);
  struct { int type = 2, id = 0; } host;
  HIP(V7(hipMemPrefetchAsync_v2, memory, size_t{4096}, host, 0, no_stream));
  HIP(hipDeviceSynchronize());
  HIP(hipMemRangeGetAttribute(&device, 4, hipMemRangeAttributeLastPrefetchLocation, memory, 4096));
  EXPECT_EQ(device, hipCpuDeviceId);
}

// test-skip: nvidia, because memory on the card cannot be shared between processes
CASE(hip_7_exports_a_dma_buf) {
  int descriptor = -1, on_the_stack;
  HIP(V7(hipMemGetHandleForAddressRange, &descriptor, device_zeros<char>(4 << 20), size_t{4 << 20}, 1, zero));
  EXPECT(fcntl(descriptor, F_GETFD) != -1);
  HIP_FAILS(V7(hipMemGetHandleForAddressRange, &descriptor, &on_the_stack, size_t{4}, 1, zero), hipErrorInvalidValue);
}

CASE(hip_7_gives_a_linear_textures_width_in_elements) {
  int bytes;
  size_t width;
  HIP(hipDeviceGetAttribute(&bytes, hipDeviceAttributeMaxTexture1DLinear, 0));
  hipChannelFormatDesc pairs = {32, 32, 0, 0, hipChannelFormatKindFloat}, empty = {};
  HIP(V7(hipDeviceGetTexture1DLinearMaxWidth, &width, &pairs, 0));
  EXPECT(width == size_t(bytes) / 8);
  HIP_FAILS(V7(hipDeviceGetTexture1DLinearMaxWidth, &width, &empty, 0), hipErrorInvalidValue);
  HIP_FAILS(V7(hipDeviceGetTexture1DLinearMaxWidth, &width, &pairs, 99), hipErrorInvalidDevice);
}

CASE(hip_7_streams_have_ids_and_attributes) {
  hipStream_t first = new_stream(), second = new_stream();
  const int policy = 3, automatic = 1, yield = 3;
  int seen;
  HIP(V7(hipStreamSetAttribute, first, policy, &yield));
  HIP(V7(hipStreamCopyAttributes, second, first));
  HIP(V7(hipStreamGetAttribute, second, policy, &seen));
  EXPECT_EQ(seen, yield);

  unsigned long long old_id, new_id;
  HIP(V7(hipStreamGetId, first, &old_id));
  HIP(hipStreamDestroy(first));
  HIP_FAILS(V7(hipStreamGetId, first, &new_id), hipErrorInvalidHandle);
  HIP(hipStreamCreateWithPriority(&first, 0, -1));
  HIP(V7(hipStreamGetId, first, &new_id));
  EXPECT(old_id != new_id);
  HIP(V7(hipStreamGetAttribute, first, hipLaunchAttributePriority, &seen));
  EXPECT_EQ(seen, -1);
  HIP(V7(hipStreamGetAttribute, first, policy, &seen));
  EXPECT_EQ(seen, automatic);
}

struct Attribute { int id, padding, value[16]; };
template <class Size> struct Config { dim3 grid, block; Size shared; hipStream_t stream; Attribute* attributes; unsigned count; };

CASE(hip_7_launches_with_attributes) {
  int *memory = device_zeros<int>(1), value;
  void* arguments[] = {&memory, &value};
  Attribute attribute = {hipLaunchAttributeCooperative};
  Config<size_t> config = {1, 1, 0, nullptr, &attribute, 1};
  for (int cooperative : {0, 1}) {
    attribute.value[0] = cooperative, value = 5 + cooperative;
    HIP(V7(hipLaunchKernelExC, &config, store, arguments));
    EXPECT_EQ(read(memory), value);
  }
  config.grid = 1 << 20;
  HIP_FAILS(V7(hipLaunchKernelExC, &config, store, arguments), hipErrorCooperativeLaunchTooLarge);

  size_t available;
  int fitting, with_more;
  HIP(V7(hipOccupancyAvailableDynamicSMemPerBlock, &available, store, 4, 64));
  HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, store, 64, available));
  HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&with_more, store, 64, available + 1));
  EXPECT(fitting >= 4 && with_more < 4);
}

CASE(hip_7_graph_memsets_take_the_runtimes_parameters) {
  int* memory = device_zeros<int>(4);
  hipGraph_t graph;
  hipGraphNode_t node;
  hipGraphExec_t executable;
  hipCtx_t context;
  HIP(V7(hipDevicePrimaryCtxRetain, &context, 0));
  HIP(hipGraphCreate(&graph, 0));
  hipMemsetParams memset = {memory, 4, 1, 0, 5, 3};
  HIP(V7(hipDrvGraphAddMemsetNode, &node, graph, nullptr, zero, &memset, context));
  HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  memset.value = 6;
  HIP(V7(hipDrvGraphExecMemsetNodeSetParams, executable, node, &memset, context));
  HIP(hipGraphLaunch(executable, nullptr));
  EXPECT_EQ(read(memory + 2), 6);
  EXPECT_EQ(read(memory + 3), 0);
}

CASE(a_streams_policy_overrides_its_devices_way_of_waiting) {
  const int policy = 3, blocking = 4;
  HIP(hipSetDeviceFlags(hipDeviceScheduleSpin));
  hipStream_t stream = new_stream();
  HIP(V7(hipStreamSetAttribute, stream, policy, &blocking));
  // The process's state is that of its first thread.
  const auto until_the_waiter_sleeps = [](void*) {
    for (char state = 0; state != 'S'; usleep(1000)) {
      FILE* status = fopen("/proc/self/stat", "r");
      EXPECT_EQ(fscanf(status, "%*[^)]) %c", &state), 1);
      fclose(status);
    }
  };
  HIP(hipLaunchHostFunc(stream, until_the_waiter_sleeps, nullptr));
  HIP(hipStreamSynchronize(stream));
}
