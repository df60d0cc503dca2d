// Calls that cannot be inlined.
#include "cases.h"

using Step = unsigned (*)(unsigned);

__device__ unsigned twice(unsigned x) { return 2 * x; }
__device__ unsigned square(unsigned x) { return x * x; }
__host__ __device__ __attribute__((noinline)) unsigned fibonacci(unsigned n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ Step steps[3] = {twice, fibonacci};

__global__ void add_step() { steps[2] = square; }
__global__ void take_steps(unsigned* out) { out[threadIdx.x] = steps[threadIdx.x % 3](threadIdx.x % 10); }

CASE(each_lane_calls_through_its_own_pointer) {
  unsigned* out = device_zeros<unsigned>(70);
  add_step<<<1, 1>>>();
  take_steps<<<1, 70>>>(out);
  FINISH();
  std::vector<unsigned> seen = download(out, 70);
  for (unsigned id = 0; id < 70; id++) {
    unsigned x = id % 10, expected[] = {2 * x, fibonacci(x), x * x};
    EXPECT_EQ(seen[id], expected[id % 3]);
  }
}
