// Short counted loops, which an executor may unroll, make exactly their number of iterations.
#include "cases.h"

constexpr unsigned MAX_ITERATIONS = 150;

// Every iteration leaves a trace, and so does the counter's value in it.
template <int STEP> __host__ __device__ unsigned fold(unsigned first, unsigned last) {
  unsigned state = 1;
#pragma unroll 1
  for (unsigned counter = first; counter != last; counter += STEP) state = state * 31 ^ counter;
  return state;
}

template <int STEP> __global__ void by_group(unsigned* out, unsigned first) {
  out[blockIdx.x] = fold<STEP>(first, first + blockIdx.x * STEP);
}

template <int STEP> __global__ void by_lane(unsigned* out, unsigned first) {
  out[threadIdx.x] = fold<STEP>(first, first + threadIdx.x * STEP);
}

template <int STEP> static void check_step() {
  unsigned* out;
  HIP(hipHostMalloc(&out, 2 * MAX_ITERATIONS * sizeof(unsigned)));
  // Some counters wrap around.
  for (unsigned first : {0u, 40u, -40u, 0x7fffffe0u}) {
    by_group<STEP><<<MAX_ITERATIONS, 1>>>(out, first);
    by_lane<STEP><<<1, MAX_ITERATIONS>>>(out + MAX_ITERATIONS, first);
    HIP(hipDeviceSynchronize());
    for (unsigned index = 0; index < 2 * MAX_ITERATIONS; index++)
      EXPECT_EQ(out[index], fold<STEP>(first, first + index % MAX_ITERATIONS * STEP));
  }
  HIP(hipHostFree(out));
}

CASE(every_iteration_count_gives_the_hosts_result) {
  check_step<1>();
  check_step<-1>();
  check_step<3>();
  check_step<-8>();
}
