// Memory in numbers and states that a driver takes in its stride, and so must the software GPU.
// test-skip: nvidia, because these are about memory on the host
#include <sys/mman.h>
#include <sys/resource.h>

#include "fixtures.h"

static int mappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

// Linux allows 65,530. Strict mode sets the latest thousand blocks aside, at four mappings each.
template <class Allocate> static void expect_few_mappings(size_t count, Allocate allocate) {
  HIP(hipFree(device_zeros<char>(1)));
  int before = mappings();
  std::vector<void*> blocks(count);
  for (void*& block : blocks) HIP(allocate(&block));
  for (size_t i = 0; i < count; i += 2) HIP(hipFree(blocks[i]));
  EXPECT_LE(mappings() - before, 5000);
}

// test-skip: amd, because AMD's CLR needs a minute for this
CASE(freeing_every_other_small_allocation_leaves_few_mappings) {
  expect_few_mappings(30000, [](void** block) { return hipMalloc(block, 256); });
}

// test-skip: kfd, because ROCr maps each pinned allocation by itself
// test-skip: amd, because AMD's CLR needs a minute for this
CASE(freeing_every_other_pinned_allocation_leaves_few_mappings) {
  expect_few_mappings(15000, [](void** block) { return hipHostMalloc(block, 256); });
}

// test-skip: kfd, because the emulated driver has a file for each buffer
CASE(physical_memory_takes_no_descriptors) {
  rlimit few = {256, 256};
  EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
  const int count = 1000;
  char* base = reserve(count);
  for (int i = 0; i < count; i++) put(map(base + i * granule(), new_physical()), pattern(8, i));
  for (int i = 0; i < count; i += 37) EXPECT(contents(base + i * granule(), 8) == pattern(8, i));
}

const int kPages = 2048;

__global__ void sweep(unsigned* words, unsigned* rounds, int* stop) {
  for (unsigned round = 1; !__hip_atomic_load(stop, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM); round++) {
    for (int page = 0; page < kPages; page++) atomicAdd(words + page * 1024, 1);
    __hip_atomic_store(rounds, round, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM);
  }
}

// The kernel ends only after the export, as one that waits for the importer would.
template <class Export> static void expect_no_write_lost(unsigned* words, Export export_memory) {
  volatile unsigned* rounds = pinned_zeros<unsigned>(1);
  volatile int* stop = pinned_zeros<int>(1);
  sweep<<<1, 1, 0, new_stream()>>>(words, (unsigned*)rounds, (int*)stop);
  EXPECT_EVENTUALLY(*rounds > 0);
  export_memory();
  unsigned exported_in = *rounds;
  EXPECT_EVENTUALLY(*rounds > exported_in + 1);
  *stop = 1;
  FINISH();
  std::vector<unsigned> seen = download(words, kPages * 1024);
  for (int page = 0; page < kPages; page++) EXPECT_EQ(seen[page * 1024], *rounds);
}

CASE(exporting_an_allocation_under_a_kernel_loses_no_write) {
  unsigned* words = device_zeros<unsigned>(kPages * 1024);
  hipIpcMemHandle_t handle;
  expect_no_write_lost(words, [&] { HIP(hipIpcGetMemHandle(&handle, words)); });
}

CASE(exporting_physical_memory_under_a_kernel_loses_no_write) {
  const size_t size = kPages * 4096;
  hipMemGenericAllocationHandle_t physical;
  hipMemAccessDesc access = {on_device(0), hipMemAccessFlagsProtReadWrite};
  HIP(hipMemCreate(&physical, size, &kPhysical, 0));
  char* views[2];
  for (char*& view : views) {
    view = reserve(size / granule());
    HIP(hipMemMap(view, size, 0, physical, 0));
    HIP(hipMemSetAccess(view, size, &access, 1));
  }
  HIP(hipMemset(views[0], 0, size));
  HIP(hipDeviceSynchronize());
  int descriptor;
  expect_no_write_lost((unsigned*)views[0], [&] {
    HIP(hipMemExportToShareableHandle(&descriptor, physical, hipMemHandleTypePosixFileDescriptor, 0));
  });
  EXPECT(contents(views[1], size) == contents(views[0], size));
}
