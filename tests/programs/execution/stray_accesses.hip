// A kernel that touches memory which the GPU cannot reach faults, and leaves that memory alone.
// test-skip: amd, because AMD's CLR aborts
// test-skip: --strict, because it reports the stray access first
// test-skip: check, because it reports the stray access
#include <sys/mman.h>

#include "cases.h"

enum How { IN_A_ROW, BY_INDEX, BY_POINTER, ALL_THE_SAME, ATOMICALLY };

// The first iterations stay inside `fair`, so that an executor which remembers where an instruction went is tested too.
template <How how, bool writes> __global__ void touch(int* fair, int* stray, const int* indices, int** pointers) {
  int sum = 0;
  for (int turn = 0; turn < indices[64]; turn++) {
    int* base = turn + 1 < indices[64] ? fair : stray;
    int* place = how == IN_A_ROW ? base + threadIdx.x : how == BY_INDEX ? base + indices[threadIdx.x] : base;
    if (how == BY_POINTER && base == stray) place = pointers[threadIdx.x];
    if (how == ATOMICALLY) atomicAdd(place, 7);
    else if (writes) *place = 7;
    else sum += *place;
  }
  fair[threadIdx.x] = sum;
}

template <How how, bool writes> void expect_fault(int* stray) {
  std::vector<int> indices(65, 3);
  for (int i = 0; i < 64; i++) indices[i] = i * 37 % 64;
  int* fair = device_zeros<int>(64);
  std::vector<int*> pointers(64, fair);
  pointers[45] = stray;
  touch<how, writes><<<1, 64>>>(fair, stray, upload(indices), upload(pointers));
  HIP_FAILS(hipDeviceSynchronize(), hipErrorIllegalAddress);
}

template <How how, bool writes> void expect_heap_to_be_safe() {
  std::vector<int> pageable(1000, 1);
  expect_fault<how, writes>(pageable.data());
  for (int value : pageable) EXPECT_EQ(value, 1);
}

CASE(a_row_of_the_heap_is_not_written) { expect_heap_to_be_safe<IN_A_ROW, true>(); }
CASE(a_row_of_the_heap_is_not_read) { expect_heap_to_be_safe<IN_A_ROW, false>(); }
CASE(indices_into_the_heap_are_not_written) { expect_heap_to_be_safe<BY_INDEX, true>(); }
CASE(indices_into_the_heap_are_not_read) { expect_heap_to_be_safe<BY_INDEX, false>(); }
CASE(one_lane_s_pointer_to_the_heap_is_not_written) { expect_heap_to_be_safe<BY_POINTER, true>(); }
CASE(one_lane_s_pointer_to_the_heap_is_not_read) { expect_heap_to_be_safe<BY_POINTER, false>(); }
CASE(a_word_of_the_heap_is_not_written) { expect_heap_to_be_safe<ALL_THE_SAME, true>(); }
CASE(a_word_of_the_heap_is_not_read) { expect_heap_to_be_safe<ALL_THE_SAME, false>(); }
CASE(a_word_of_the_heap_is_not_updated) { expect_heap_to_be_safe<ATOMICALLY, true>(); }

__global__ void fill(int* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 7; }

CASE(an_overrun_stops_where_the_registered_pages_end) {
  int* pages = (int*)mmap(nullptr, 4 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int* reachable;
  HIP(hipHostRegister(pages, 2 * 4096, hipHostRegisterMapped));
  HIP(hipHostGetDevicePointer((void**)&reachable, pages, 0));
  fill<<<8, 256>>>(reachable);
  FINISH();
  EXPECT_EQ(pages[2047], 7);
  fill<<<8, 256>>>(reachable + 1);
  HIP_FAILS(hipDeviceSynchronize(), hipErrorIllegalAddress);
  EXPECT_EQ(pages[2048], 0);
}

// test-skip: kfd, because ROCr registers through SVM, and leaves the pages open
CASE(memory_that_is_no_longer_registered_is_out_of_reach) {
  int* page = (int*)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int* reachable;
  HIP(hipHostRegister(page, 4096, hipHostRegisterMapped));
  HIP(hipHostGetDevicePointer((void**)&reachable, page, 0));
  fill<<<1, 64>>>(reachable);
  FINISH();
  HIP(hipHostUnregister(page));
  page[0] = 1;
  fill<<<1, 64>>>(reachable);
  HIP_FAILS(hipDeviceSynchronize(), hipErrorIllegalAddress);
  EXPECT_EQ(page[0], 1);
}

// test-gpus: 2
// test-skip: nvidia, because its GPUs share one card
CASE(a_peer_s_memory_is_out_of_reach_without_peer_access) {
  HIP(hipSetDevice(1));
  int* elsewhere = device_zeros<int>(64);
  HIP(hipSetDevice(0));
  expect_fault<IN_A_ROW, true>(elsewhere);
}
