// Short counted loops, which an executor may unroll, make exactly their number of turns.
#include "cases.h"

constexpr unsigned MOST_TURNS = 150;

// Every turn leaves a trace, and so does the counter's value in it.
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
  HIP(hipHostMalloc(&out, 2 * MOST_TURNS * sizeof(unsigned)));
  // Some counters wrap around.
  for (unsigned first : {0u, 40u, -40u, 0x7fffffe0u}) {
    by_group<STEP><<<MOST_TURNS, 1>>>(out, first);
    by_lane<STEP><<<1, MOST_TURNS>>>(out + MOST_TURNS, first);
    HIP(hipDeviceSynchronize());
    for (unsigned index = 0; index < 2 * MOST_TURNS; index++)
      EXPECT_EQ(out[index], fold<STEP>(first, first + index % MOST_TURNS * STEP));
  }
  HIP(hipHostFree(out));
}

CASE(every_count_of_turns_gives_the_hosts_result) {
  check_step<1>();
  check_step<-1>();
  check_step<3>();
  check_step<-8>();
}
