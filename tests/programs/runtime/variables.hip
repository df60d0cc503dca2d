// The environment variables that change what a program sees.
// test-gpus: 2
#include "cases.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include <map>

using Variables = std::map<std::string, std::string>;

// Forks before any HIP call, so that each child starts the runtime with its own environment.
template <class Body> int in_child(const Variables& variables, Body body) {
  pid_t child = fork();
  if (child == 0) {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    _exit(body());
  }
  int status;
  EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status));
  return WEXITSTATUS(status);
}

int attribute(hipDeviceAttribute_t which) {
  int value;
  HIP(hipDeviceGetAttribute(&value, which, 0));
  return value;
}

int devices_with(const Variables& variables) {
  return in_child(variables, [] {
    int count = 0;
    hipError_t status = hipGetDeviceCount(&count);
    return status == hipErrorNoDevice ? 0 : status == hipSuccess ? count : 99;
  });
}

int first_bus_with(const Variables& variables) {
  return in_child(variables, [] { return attribute(hipDeviceAttributePciBusId); });
}

// test-skip: nvidia, because CUDA_VISIBLE_DEVICES hides the card from its own driver too
CASE(an_empty_list_hides_every_gpu) {
  EXPECT_EQ(devices_with({{"HIP_VISIBLE_DEVICES", "0"}}), 1);
  EXPECT_EQ(devices_with({{"HIP_VISIBLE_DEVICES", "-1"}}), 0);
  EXPECT_EQ(devices_with({{"HIP_VISIBLE_DEVICES", ""}}), 0);
  EXPECT_EQ(devices_with({{"CUDA_VISIBLE_DEVICES", ""}}), 0);
  EXPECT_EQ(devices_with({{"ROCR_VISIBLE_DEVICES", ""}}), 0);
  EXPECT_EQ(devices_with({{"HIP_VISIBLE_DEVICES", ""}, {"CUDA_VISIBLE_DEVICES", "0"}}), 0);
  EXPECT_EQ(devices_with({{"HIP_VISIBLE_DEVICES", "0"}, {"CUDA_VISIBLE_DEVICES", ""}}), 1);
}

CASE(hips_list_picks_among_the_gpus_that_rocrs_leaves) {
  EXPECT_EQ(devices_with({{"ROCR_VISIBLE_DEVICES", "1"}}), 1);
  EXPECT_EQ(devices_with({{"ROCR_VISIBLE_DEVICES", "0,9,1"}}), 1);
  EXPECT_EQ(devices_with({{"ROCR_VISIBLE_DEVICES", "1"}, {"HIP_VISIBLE_DEVICES", "0,1"}}), 1);
  EXPECT_EQ(devices_with({{"ROCR_VISIBLE_DEVICES", "1"}, {"HIP_VISIBLE_DEVICES", "1"}}), 0);
  int second = first_bus_with({{"HIP_VISIBLE_DEVICES", "1"}});
  EXPECT(second != first_bus_with({}));
  EXPECT_EQ(first_bus_with({{"ROCR_VISIBLE_DEVICES", "1,0"}}), second);
}

// test-env: ROCR_VISIBLE_DEVICES=1
CASE(the_gpu_that_is_left_works) { EXPECT_EQ(download(upload(std::vector<int>(1 << 16, 7)), 1 << 16).back(), 7); }

// test-env: HIP_MEM_POOL_SUPPORT=0
// test-env: HIP_VMEM_MANAGE_SUPPORT=false
// test-env: GPU_ENABLE_COOP_GROUPS=0
// test-env: HIP_INITIAL_DM_SIZE=4194304
CASE(features_can_be_hidden_from_programs_that_ask) {
  EXPECT_EQ(attribute(hipDeviceAttributeMemoryPoolsSupported), 0);
  EXPECT_EQ(attribute(hipDeviceAttributeMemoryPoolSupportedHandleTypes), 0);
  EXPECT_EQ(attribute(hipDeviceAttributeVirtualMemoryManagementSupported), 0);
  EXPECT_EQ(attribute(hipDeviceAttributeCooperativeLaunch), 0);
  size_t heap;
  HIP(hipDeviceGetLimit(&heap, hipLimitMallocHeapSize));
  EXPECT_EQ(heap, 4194304);
}

// The size of each file in the current directory, after a child has made `calls` bad calls with its stderr there.
std::map<std::string, size_t> files_after(int calls, const Variables& variables) {
  EXPECT_EQ(in_child(variables, [=] {
    EXPECT(freopen("stderr", "w", stderr));
    for (int call = 0; call < calls; call++) HIP_FAILS(hipSetDevice(1 << 20), hipErrorInvalidDevice);
    return fflush(nullptr);
  }), 0);
  std::map<std::string, size_t> sizes;
  for (const auto& file : std::filesystem::directory_iterator(".")) {
    std::string name = file.path().filename();
    if (file.is_regular_file()) sizes[name.substr(0, name.find('_'))] += file.file_size();
  }
  return sizes;
}

CASE(the_log_goes_to_the_named_file_alone) {
  auto sizes = files_after(1, {{"AMD_LOG_LEVEL", "3"}, {"AMD_LOG_LEVEL_FILE", "my log ü"}});
  EXPECT_GE(sizes["my log ü"], 1);
  EXPECT_EQ(sizes["stderr"], 0);
}

// test-skip: amd, because AMD's CLR then logs nothing
CASE(a_log_that_cannot_be_written_goes_to_stderr) {
  EXPECT_GE(files_after(1, {{"AMD_LOG_LEVEL", "1"}, {"AMD_LOG_LEVEL_FILE", "absent/log"}})["stderr"], 100);
}

// test-skip: amd, because AMD's CLR lets the file grow past it
CASE(a_log_file_keeps_to_its_size) {
  auto sizes = files_after(30000, {{"AMD_LOG_LEVEL", "3"}, {"AMD_LOG_LEVEL_FILE", "log"}, {"AMD_LOG_LEVEL_SIZE", "1"}});
  EXPECT_GE(sizes["log"], 1);
  EXPECT_LE(sizes["log"], (1 << 20) + 100);
}

// test-skip: amd, because AMD's CLR aborts on a short mask
// test-env: SOFTGPU_MEMORY_MB=294912
CASE(a_mask_and_a_percentage_shrink_the_device) {
  auto processors = [] { return attribute(hipDeviceAttributeMultiprocessorCount); };
  EXPECT_EQ(in_child({{"ROC_GLOBAL_CU_MASK", "0x1"}}, processors), 1);
  // A large card's size does not fit in an exit code.
  auto* total = static_cast<size_t*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  auto half_gib_units = [total](const Variables& variables) {
    auto measure = [total] {
      size_t free;
      HIP(hipMemGetInfo(&free, total));
      EXPECT_LE(free, *total);
      return 0;
    };
    EXPECT_EQ(in_child(variables, measure), 0);
    return *total >> 29;
  };
  EXPECT_EQ(half_gib_units({{"GPU_MAX_HEAP_SIZE", "25"}}), half_gib_units({}) / 4);
}

CASE(serialised_copies_have_finished_when_they_return) {
  auto copy_behind_slow_work = [] {
    hipStream_t stream = new_stream();
    int *from = upload<int>({7}), *to = pinned_zeros<int>(1);
    HIP(hipLaunchHostFunc(stream, [](void*) { let_other_threads_run(); }, nullptr));
    HIP(hipMemcpyAsync(to, from, sizeof(int), hipMemcpyDeviceToHost, stream));
    return *to;
  };
  EXPECT_EQ(in_child({{"AMD_SERIALIZE_COPY", "3"}}, copy_behind_slow_work), 7);
}
