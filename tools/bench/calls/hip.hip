// The host's cost of each family of HIP and hipRTC calls. See harness.h.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <hip/hiprtc.h>
#include <sys/mman.h>

#include "harness.h"
#include "own_code.h"

extern "C" __global__ void small(float* out, float value, unsigned count) {
  unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) out[index] = value;
}
extern "C" {
__device__ int variable[64];
}

namespace {

constexpr size_t kSmall = 256, kMedium = 64 << 10, kGranule = 2 << 20;

float* out = nullptr;
float value = 1;
unsigned count = 0;
void* arguments[] = {&out, &value, &count};

void launch(hipStream_t stream) { small<<<4, 64, 0, stream>>>(out, value, count); }
void nothing(void*) {}

char* allocate(size_t size = 4096) {
  char* memory;
  HIP(hipMalloc(&memory, size));
  return memory;
}

void devices(int) {
  int number, other;
  size_t size;
  char text[256];
  hipDeviceProp_t properties;
  void* function;
  TIME("get_device", HIP(hipGetDevice(&number)));
  TIME("set_device", HIP(hipSetDevice(0)));
  TIME("device_count", HIP(hipGetDeviceCount(&number)));
  TIME("last_error", HIP(hipGetLastError()));
  TIME("device_attribute", HIP(hipDeviceGetAttribute(&number, hipDeviceAttributeMultiprocessorCount, 0)));
  TIME("device_properties", HIP(hipGetDeviceProperties(&properties, 0)));
  TIME("device_name", HIP(hipDeviceGetName(text, sizeof text, 0)));
  TIME("device_bus_id", HIP(hipDeviceGetPCIBusId(text, sizeof text, 0)));
  TIME("device_limit", HIP(hipDeviceGetLimit(&size, hipLimitStackSize)));
  TIME("priority_range", HIP(hipDeviceGetStreamPriorityRange(&number, &other)));
  TIME("can_access_peer", HIP(hipDeviceCanAccessPeer(&number, 0, 0)));
  TIME("proc_address", HIP(hipGetProcAddress("hipMalloc", &function, 600, 0, nullptr)));
}

void streams(int live) {
  const auto streams = many(live, [] {
    hipStream_t stream;
    HIP(hipStreamCreate(&stream));
    launch(stream);
    return stream;
  });
  const hipStream_t stream = streams[0];
  hipStream_t made;
  hipStreamCaptureStatus status;
  unsigned flags;
  int priority;
  TIME("stream_create_destroy", HIP(hipStreamCreate(&made)); HIP(hipStreamDestroy(made)));
  TIME("stream_first_launch", HIP(hipStreamCreate(&made)); launch(made); HIP(hipStreamDestroy(made)));
  TIME("stream_flags", HIP(hipStreamGetFlags(stream, &flags)));
  TIME("stream_priority", HIP(hipStreamGetPriority(stream, &priority)));
  TIME("stream_is_capturing", HIP(hipStreamIsCapturing(stream, &status)));
  TIME("stream_query", HIP(hipStreamQuery(stream)));
  TIME("stream_synchronize", HIP(hipStreamSynchronize(stream)));
  TIME("device_synchronize", HIP(hipDeviceSynchronize()));
  TIME("launch", launch(stream));
  TIME("launch_on_null", launch(nullptr));
  TIME("launch_per_thread", launch(hipStreamPerThread));
  TIME("launch_device_synchronize", launch(stream); HIP(hipDeviceSynchronize()));
  size_t turn = 0;
  TIME("launch_on_each_stream", launch(streams[turn++ % streams.size()]));
  TIME("malloc_free_beside_streams", HIP(hipFree(allocate())));
  TIME_QUEUED("host_function", HIP(hipLaunchHostFunc(stream, nothing, nullptr)));
  TIME("host_function_synchronize", HIP(hipLaunchHostFunc(stream, nothing, nullptr)); HIP(hipStreamSynchronize(stream)));
  uint32_t* word = pinned_zeros<uint32_t>(1);
  TIME_QUEUED("write_value", HIP(hipStreamWriteValue32(stream, word, 0, 0)));
  TIME_QUEUED("wait_value_satisfied", HIP(hipStreamWaitValue32(stream, word, 0, hipStreamWaitValueEq)));
}

void events(int live) {
  const hipStream_t stream = new_stream(), other = new_stream();
  const auto events = many(live, [&] {
    const hipEvent_t event = new_event();
    launch(stream);
    HIP(hipEventRecord(event, stream));
    return event;
  });
  const hipEvent_t untimed = new_event(hipEventDisableTiming);
  hipEvent_t made;
  float milliseconds;
  TIME("event_create_destroy", HIP(hipEventCreate(&made)); HIP(hipEventDestroy(made)));
  TIME("event_record", HIP(hipEventRecord(untimed, stream)));
  TIME("event_record_timed", HIP(hipEventRecord(events[1], stream)));
  TIME("event_query", HIP(hipEventQuery(events[1])));
  TIME("event_synchronize", HIP(hipEventSynchronize(events[1])));
  TIME("event_elapsed", HIP(hipEventElapsedTime(&milliseconds, events[0], events[1])));
  TIME("stream_wait_event", HIP(hipStreamWaitEvent(other, events[1], 0)));
  TIME("launch_record_wait", launch(stream); HIP(hipEventRecord(untimed, stream)); HIP(hipStreamWaitEvent(other, untimed, 0)));
}

void memory(int live) {
  const Driver driver;
  const auto buffers = many(live, [] { return allocate(); });
  char *middle = buffers[live / 2], *pinned = pinned_zeros<char>(4096);
  alignas(4096) static char pageable[kMedium];
  void *made, *managed;
  size_t size, total;
  int ordinal;
  hipPointerAttribute_t attributes;
  hipIpcMemHandle_t handle;
  TIME("malloc_free", HIP(hipFree(allocate())));
  TIME("malloc_free.driver", driver.allocate_and_free(driver.vram, 4096));
  TIME("malloc_free_16_mib", HIP(hipFree(allocate(16 << 20))));
  TIME("malloc_free_16_mib.driver", driver.allocate_and_free(driver.vram, 16 << 20));
  TIME("malloc_pitch_free", HIP(hipMallocPitch(&made, &size, 100, 16)); HIP(hipFree(made)));
  TIME("malloc_pitch_free.driver", driver.allocate_and_free(driver.vram, 4096));
  TIME("host_malloc_free", HIP(hipHostMalloc(&made, 4096)); HIP(hipHostFree(made)));
  TIME("host_malloc_free.driver", driver.allocate_and_free(driver.host, 4096));
  TIME("managed_malloc_free", HIP(hipMallocManaged(&made, 4096)); HIP(hipFree(made)));
  TIME("managed_malloc_free.driver", {
    made = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    hsa_amd_svm_attribute_pair_t accessible = {HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, driver.gpu.handle};
    Driver::check(hsa_amd_svm_attributes_set(made, 4096, &accessible, 1));
    munmap(made, 4096);
  });
  TIME("host_register", HIP(hipHostRegister(pageable, kMedium, 0)); HIP(hipHostUnregister(pageable)));
  TIME("host_register.driver", {
    hsa_agent_t gpu = driver.gpu;
    Driver::check(hsa_amd_memory_lock_to_pool(pageable, kMedium, &gpu, 1, driver.host, 0, &made));
    Driver::check(hsa_amd_memory_unlock(pageable));
  });
  TIME("mem_get_info", HIP(hipMemGetInfo(&size, &total)));
  TIME("mem_get_info.driver", hsa_agent_get_info(driver.gpu, hsa_agent_info_t(HSA_AMD_AGENT_INFO_MEMORY_AVAIL), &size));
  TIME("pointer_attributes", HIP(hipPointerGetAttributes(&attributes, middle + 8)));
  TIME("pointer_attribute", HIP(hipPointerGetAttribute(&ordinal, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, middle)));
  TIME("pointer_attributes_of_pageable", HIP(hipPointerGetAttributes(&attributes, pageable)));
  TIME("address_range", HIP(hipMemGetAddressRange(&made, &size, middle + 8)));
  TIME("host_device_pointer", HIP(hipHostGetDevicePointer(&made, pinned, 0)));
  HIP(hipMallocManaged(&managed, kMedium));
  const hipStream_t stream = new_stream();
  TIME("mem_advise", HIP(hipMemAdvise(managed, kMedium, hipMemAdviseSetReadMostly, 0)));
  TIME("mem_advise.driver", {
    hsa_amd_svm_attribute_pair_t advice = {HSA_AMD_SVM_ATTRIB_READ_MOSTLY, 1};
    Driver::check(hsa_amd_svm_attributes_set(managed, kMedium, &advice, 1));
  });
  TIME_QUEUED("mem_prefetch", HIP(hipMemPrefetchAsync(managed, kMedium, 0, stream)));
  TIME("mem_prefetch.driver", Driver::check(hsa_amd_svm_prefetch_async(managed, kMedium, driver.gpu, 0, nullptr, driver.done)));
  char* exported = allocate(kGranule);
  TIME("ipc_get_handle", HIP(hipIpcGetMemHandle(&handle, exported)));
  TIME("ipc_get_handle.driver", Driver::check(hsa_amd_ipc_memory_create(exported, kGranule, (hsa_amd_ipc_memory_t*)&handle)));
}

void copies(int live) {
  many(live, [] { return allocate(); });
  char *device = allocate(kMedium), *second = allocate(kMedium), *pinned = pinned_zeros<char>(kMedium);
  static char pageable[kMedium];
  const hipStream_t stream = new_stream();
  const auto kind = hipMemcpyDefault;
  for (size_t size : {kSmall, kMedium}) {
    const std::string suffix = size == kSmall ? "_256" : "_64k";
    TIME("upload_pinned" + suffix, HIP(hipMemcpyAsync(device, pinned, size, kind, stream)));
    TIME("download_pinned" + suffix, HIP(hipMemcpyAsync(pinned, device, size, kind, stream)));
    TIME("copy_on_device" + suffix, HIP(hipMemcpyAsync(second, device, size, kind, stream)));
    TIME("upload_pageable" + suffix, HIP(hipMemcpyAsync(device, pageable, size, kind, stream)));
    TIME("upload_blocking" + suffix, HIP(hipMemcpy(device, pageable, size, kind)));
    TIME("download_blocking" + suffix, HIP(hipMemcpy(pageable, device, size, kind)));
    TIME("memset_async" + suffix, HIP(hipMemsetAsync(device, 1, size, stream)));
  }
  const Driver driver;
  for (const std::string direct : {"upload_pinned_64k", "download_pinned_64k"})
    TIME(direct + ".driver", driver.copy(device, pinned, kMedium));
  for (const std::string staged : {"upload_pageable_64k", "upload_blocking_64k", "download_blocking_64k"})
    TIME(staged + ".driver", memcpy(pinned, pageable, kMedium); driver.copy(device, pinned, kMedium));
  TIME("memset", HIP(hipMemset(device, 1, kSmall)));
  TIME("memset_2d", HIP(hipMemset2DAsync(device, 512, 1, 100, 16, stream)));
  TIME("copy_2d", HIP(hipMemcpy2DAsync(second, 512, device, 256, 100, 16, kind, stream)));
  hipMemcpy3DParms box = {};
  box.srcPtr = make_hipPitchedPtr(device, 256, 256, 16);
  box.dstPtr = make_hipPitchedPtr(second, 512, 512, 8);
  box.extent = make_hipExtent(100, 4, 4);
  box.kind = kind;
  TIME("copy_3d", HIP(hipMemcpy3DAsync(&box, stream)));
  TIME("copy_to_symbol", HIP(hipMemcpyToSymbolAsync(variable, pinned, kSmall, 0, hipMemcpyHostToDevice, stream)));
}

void pools(int live) {
  const hipStream_t stream = new_stream();
  const hipMemPoolProps properties = {hipMemAllocationTypePinned, hipMemHandleTypeNone, {hipMemLocationTypeDevice, 0}};
  hipMemPool_t pool, made;
  uint64_t threshold = UINT64_MAX;
  void* block;
  hipPointerAttribute_t attributes;
  HIP(hipDeviceGetDefaultMemPool(&pool, 0));
  HIP(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  const auto blocks = many(live, [&] {
    HIP(hipMallocAsync(&block, 4096, stream));
    return block;
  });
  TIME("pool_malloc_free", HIP(hipMallocAsync(&block, 8192, stream)); HIP(hipFreeAsync(block, stream)));
  TIME("pool_attribute", HIP(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &threshold)));
  TIME("pool_pointer_attributes", HIP(hipPointerGetAttributes(&attributes, blocks[live / 2])));
  TIME("pool_create_destroy", HIP(hipMemPoolCreate(&made, &properties)); HIP(hipMemPoolDestroy(made)));
}

void virtual_memory(int live) {
  const Driver driver;
  const hipMemAllocationProp properties = {hipMemAllocationTypePinned, {}, {hipMemLocationTypeDevice, 0}};
  const hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  size_t granule;
  HIP(hipMemGetAllocationGranularity(&granule, &properties, hipMemAllocationGranularityMinimum));
  hipMemGenericAllocationHandle_t physical, made;
  char* addresses;
  void* reserved;
  HIP(hipMemAddressReserve((void**)&addresses, (live + 2) * granule, 0, nullptr, 0));
  const auto map = [&](char* address) {
    HIP(hipMemMap(address, granule, 0, physical, 0));
    HIP(hipMemSetAccess(address, granule, &access, 1));
  };
  for (int index = 0; index <= live; index++, addresses += granule) {
    HIP(hipMemCreate(&physical, granule, &properties, 0));
    if (index < live) map(addresses);
  }
  hsa_amd_vmem_alloc_handle_t own;
  TIME("address_reserve_free", HIP(hipMemAddressReserve(&reserved, kGranule, 0, nullptr, 0)); HIP(hipMemAddressFree(reserved, kGranule)));
  TIME("address_reserve_free.driver", Driver::check(hsa_amd_vmem_address_reserve(&reserved, kGranule, 0, 0)); hsa_amd_vmem_address_free(reserved, kGranule));
  TIME("mem_create_release", HIP(hipMemCreate(&made, granule, &properties, 0)); HIP(hipMemRelease(made)));
  TIME("mem_create_release.driver", Driver::check(hsa_amd_vmem_handle_create(driver.vram, granule, MEMORY_TYPE_PINNED, 0, &own)); hsa_amd_vmem_handle_release(own));
  TIME("mem_map_unmap", map(addresses); HIP(hipMemUnmap(addresses, granule)));
  Driver::check(hsa_amd_vmem_handle_create(driver.vram, granule, MEMORY_TYPE_PINNED, 0, &own));
  TIME("mem_map_unmap.driver", {
    const hsa_amd_memory_access_desc_t grant = {HSA_ACCESS_PERMISSION_RW, driver.gpu};
    Driver::check(hsa_amd_vmem_map(addresses, granule, 0, own, 0));
    Driver::check(hsa_amd_vmem_set_access(addresses, granule, &grant, 1));
    Driver::check(hsa_amd_vmem_unmap(addresses, granule));
  });
}

void load_with_hsa(const Driver& driver, const std::string& bundle) {
  const size_t start = bundle.find("\177ELF");
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  Driver::check(hsa_code_object_reader_create_from_memory(&bundle[start], bundle.size() - start, &reader));
  Driver::check(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, "", &executable));
  Driver::check(hsa_executable_load_agent_code_object(executable, driver.gpu, reader, "", nullptr));
  Driver::check(hsa_executable_freeze(executable, ""));
  hsa_executable_destroy(executable);
  hsa_code_object_reader_destroy(reader);
}

void modules(int live) {
  const Driver driver;
  const std::string code = own_code();
  const hipStream_t stream = new_stream();
  const auto launch = [&](hipFunction_t function) { HIP(hipModuleLaunchKernel(function, 4, 1, 1, 64, 1, 1, 0, stream, arguments, nullptr)); };
  const auto load = [&] {
    hipModule_t module;
    HIP(hipModuleLoadData(&module, code.data()));
    launch(function_of(module, "small"));
    return module;
  };
  const hipModule_t module = many(live, load)[live / 2];
  // A large program also has many mappings. Their rights alternate, so that they stay apart.
  for (int index = 0; index < 4 * live; index++) mmap(nullptr, 4096, index % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  hipFunction_t function = function_of(module, "small");
  hipFuncAttributes attributes;
  void* address;
  size_t size;
  int number, other;
  TIME("module_load_launch_unload", HIP(hipModuleUnload(load())));
  TIME("module_load_launch_unload.driver", load_with_hsa(driver, code));
  TIME("module_get_function", HIP(hipModuleGetFunction(&function, module, "small")));
  TIME("module_get_global", HIP(hipModuleGetGlobal(&address, &size, module, "variable")));
  TIME("module_launch", launch(function));
  TIME("module_launch_ext", HIP(hipExtModuleLaunchKernel(function, 256, 1, 1, 64, 1, 1, 0, stream, arguments, nullptr)));
  TIME("function_attribute", HIP(hipFuncGetAttribute(&number, HIP_FUNC_ATTRIBUTE_NUM_REGS, function)));
  TIME("function_attributes", HIP(hipFuncGetAttributes(&attributes, (void*)small)));
  TIME("function_set_attribute", HIP(hipFuncSetAttribute((void*)small, hipFuncAttributeMaxDynamicSharedMemorySize, 1024)));
  TIME("occupancy_blocks", HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&number, small, 256, 0)));
  TIME("occupancy_block_size", HIP(hipOccupancyMaxPotentialBlockSize(&number, &other, small, 0, 0)));
  TIME("symbol_address", HIP(hipGetSymbolAddress(&address, variable)));
  TIME_QUEUED("launch_cooperative", HIP(hipLaunchCooperativeKernel((void*)small, 1, 64, arguments, 0, stream)));
}

void graphs(int live) {
  const hipStream_t stream = new_stream();
  const hipKernelNodeParams kernel = {64, nullptr, (void*)small, 4, arguments, 0};
  char* buffer = allocate();
  hipGraph_t graph, made = nullptr;
  hipGraphExec_t instance, made_instance;
  hipGraphNode_t node;
  std::vector<hipGraphNode_t> nodes(live);
  // A fan: every node depends on the first.
  const auto build = [&](hipGraph_t& graph) {
    HIP(hipGraphCreate(&graph, 0));
    for (int index = 0; index < live; index++) HIP(hipGraphAddKernelNode(&nodes[index], graph, nodes.data(), index > 0, &kernel));
  };
  const auto per_node = [&](const char* name, auto operation) {
    const int repeats = std::max(1, 200 / live);
    time_batches(name, [] {}, [&] {
      for (int repeat = 0; repeat < repeats; repeat++) operation();
      return repeats * live;
    });
  };
  per_node("graph_build_destroy", [&] { build(made); HIP(hipGraphDestroy(made)); });
  const auto rebuild = [&] {
    if (made) HIP(hipGraphDestroy(made));
    build(made);
  };
  made = nullptr;
  const int destroyed = std::min(live - 1, 1000);
  time_batches("graph_destroy_node", rebuild, [&] {
    for (int index = 1; index <= destroyed; index++) HIP(hipGraphDestroyNode(nodes[index * int64_t(live - 1) / destroyed]));
    return destroyed;
  });
  const auto capture = [&] {
    HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int index = 0; index < live; index++) launch(stream);
    HIP(hipStreamEndCapture(stream, &made));
  };
  per_node("graph_capture_destroy", [&] { capture(); HIP(hipGraphDestroy(made)); });

  build(graph);
  const hipGraphNode_t middle = nodes[live / 2], last = nodes[live - 1];
  HIP(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  hipKernelNodeParams seen;
  hipGraphNodeType type;
  hipGraphExecUpdateResult result;
  size_t room;
  unsigned enabled = 0;
  per_node("graph_clone_destroy", [&] { HIP(hipGraphClone(&made, graph)); HIP(hipGraphDestroy(made)); });
  per_node("graph_instantiate_destroy", [&] { HIP(hipGraphInstantiate(&made_instance, graph, nullptr, nullptr, 0)); HIP(hipGraphExecDestroy(made_instance)); });
  per_node("graph_launch", [&] { HIP(hipGraphLaunch(instance, stream)); });
  per_node("graph_update", [&] { HIP(hipGraphExecUpdate(instance, graph, &node, &result)); });
  per_node("graph_get_nodes", [&] { HIP(hipGraphGetNodes(graph, nodes.data(), &(room = live))); });
  TIME("graph_node_type", HIP(hipGraphNodeGetType(middle, &type)));
  TIME("graph_node_get_params", HIP(hipGraphKernelNodeGetParams(middle, &seen)));
  TIME("graph_node_set_params", HIP(hipGraphKernelNodeSetParams(middle, &kernel)));
  TIME("graph_exec_set_params", HIP(hipGraphExecKernelNodeSetParams(instance, middle, &kernel)));
  TIME("graph_node_set_enabled", HIP(hipGraphNodeSetEnabled(instance, middle, enabled ^= 1)));
  TIME("graph_add_remove_edge", HIP(hipGraphAddDependencies(graph, &middle, &last, 1)); HIP(hipGraphRemoveDependencies(graph, &middle, &last, 1)));
  TIME("graph_add_destroy_kernel", HIP(hipGraphAddKernelNode(&node, graph, &last, 1, &kernel)); HIP(hipGraphDestroyNode(node)));
  TIME("graph_add_destroy_copy", HIP(hipGraphAddMemcpyNode1D(&node, graph, &last, 1, buffer, buffer + 256, 256, hipMemcpyDefault)); HIP(hipGraphDestroyNode(node)));
  TIME("graph_add_destroy_empty", HIP(hipGraphAddEmptyNode(&node, graph, &last, 1)); HIP(hipGraphDestroyNode(node)));
  TIME("graph_create_destroy", HIP(hipGraphCreate(&made, 0)); HIP(hipGraphDestroy(made)));
}

void images(int live) {
  const Driver driver;
  const hipChannelFormatDesc format = hipCreateChannelDesc<float>();
  const auto new_array = [&] {
    hipArray_t array;
    HIP(hipMallocArray(&array, &format, 16, 16, hipArraySurfaceLoadStore));
    return array;
  };
  hipResourceDesc resource = {hipResourceTypeArray};
  const hipTextureDesc sampling = {};
  const auto new_texture = [&] {
    hipTextureObject_t texture;
    HIP(hipCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
  };
  many(live, [&] { return resource.res.array.array = new_array(), new_texture(); });
  const hipStream_t stream = new_stream();
  char* buffer = allocate();
  hipSurfaceObject_t surface;
  hipChannelFormatDesc seen;
  TIME("array_malloc_free", HIP(hipFreeArray(new_array())));
  TIME("array_malloc_free.driver", driver.create_and_destroy_image());
  TIME("array_format", HIP(hipGetChannelDesc(&seen, resource.res.array.array)));
  TIME("texture_create_destroy", HIP(hipDestroyTextureObject(new_texture())));
  TIME("surface_create_destroy", HIP(hipCreateSurfaceObject(&surface, &resource)); HIP(hipDestroySurfaceObject(surface)));
  TIME("copy_to_array", HIP(hipMemcpy2DToArrayAsync(resource.res.array.array, 0, 0, buffer, 64, 64, 16, hipMemcpyDeviceToDevice, stream)));
}

void compiler(int live) {
  const auto new_program = [] {
    hiprtcProgram program;
    RTC(hiprtcCreateProgram(&program, "template <class T> __global__ void set(T* out) { *out = 1; }", "set.hip", 0, nullptr, nullptr));
    RTC(hiprtcAddNameExpression(program, "set<int>"));
    return program;
  };
  hiprtcProgram program = many(live, new_program)[0], made;
  const char *option = "--offload-arch=gfx1100", *name;
  size_t size;
  RTC(hiprtcCompileProgram(program, 1, &option));
  RTC(hiprtcGetCodeSize(program, &size));
  std::vector<char> code(size);
  TIME("rtc_create_destroy", made = new_program(); RTC(hiprtcDestroyProgram(&made)));
  TIME("rtc_compile_again", made = new_program(); RTC(hiprtcCompileProgram(made, 1, &option)); RTC(hiprtcDestroyProgram(&made)));
  TIME("rtc_lowered_name", RTC(hiprtcGetLoweredName(program, "set<int>", &name)));
  TIME("rtc_get_code", RTC(hiprtcGetCodeSize(program, &size)); RTC(hiprtcGetCode(program, code.data())));
}

}  // namespace

int main(int, char** arguments) {
  settle = [] { HIP(hipDeviceSynchronize()); };
  return run_family({{"devices", 0, devices}, {"streams", 100, streams}, {"events", 10000, events}, {"memory", 5000, memory},
                     {"copies", 5000, copies}, {"pools", 2000, pools}, {"virtual_memory", 500, virtual_memory},
                     {"modules", 500, modules}, {"graphs", 2000, graphs}, {"images", 500, images}, {"hiprtc", 100, compiler}},
                    arguments);
}
