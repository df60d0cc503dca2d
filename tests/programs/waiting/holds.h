/* The ways in which a test holds work until the host lets it go. */
#ifndef HOLDS_H
#define HOLDS_H

#include "cases.h"

/* It gives up after a minute or so, so that a failed test leaves no card spinning. */
__global__ void spin_until(int* flag) {
  for (uint64_t start = wall_clock64(); wall_clock64() - start < 6000000000;) {
    if (__hip_atomic_load(flag, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM)) return;
    __builtin_amdgcn_s_sleep(1);
  }
}

/* With a loop, so that no runtime can tell that it is short. */
__global__ void raise_flag(int* flag, int times) {
  for (int i = 0; i < times; i++) __hip_atomic_store(flag, 1, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM);
}

inline bool is_up(const int* flag) { return __atomic_load_n(flag, __ATOMIC_SEQ_CST); }
inline void raise_on_host(void* flag) { __atomic_store_n((int*)flag, 1, __ATOMIC_SEQ_CST); }
inline void block_until(void* flag) { EXPECT_EVENTUALLY(is_up((int*)flag)); }

enum HoldKind { HOST_FUNCTION, SPINNING_KERNEL, HOST_WORD, DEVICE_WORD, HOLD_KINDS };

class Hold {
 public:
  explicit Hold(int kind) : kind_(kind), flag_(kind == DEVICE_WORD ? device_zeros<int>(1) : pinned_zeros<int>(1)) {}

  void apply(hipStream_t stream) {
    if (kind_ == HOST_FUNCTION) HIP(hipLaunchHostFunc(stream, block_until, flag_));
    else if (kind_ == SPINNING_KERNEL) spin_until<<<1, 1, 0, stream>>>(flag_);
    else HIP(hipStreamWaitValue32(stream, flag_, 1, hipStreamWaitValueEq));
  }

  void release() {
    if (kind_ != DEVICE_WORD) return raise_on_host(flag_);
    hipStream_t writer = new_stream();
    HIP(hipStreamWriteValue32(writer, flag_, 1, 0));
    HIP(hipStreamDestroy(writer));
  }

 private:
  int kind_;
  int* flag_;
};

inline int thread_count() {
  auto tasks = std::filesystem::directory_iterator("/proc/self/task");
  return std::distance(begin(tasks), end(tasks));
}

#endif
