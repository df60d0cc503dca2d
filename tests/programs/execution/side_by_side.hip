// Between barriers, every wave reads a value before one of them gets to overwrite it, as waves that run side by side
// do. These are races, but libraries rely on them: rocSOLVER's Cholesky factorisation does on the first two.
// test-skip: nvidia, because its warps drift apart further than a Radeon's waves
// test-skip: check, because it reports these races
#include "cases.h"

__device__ double sum_roots(double* cells, int count) {
  if (threadIdx.x < count) cells[threadIdx.x] = 4;
  __syncthreads();
  double sum = 0;
  for (int i = 0; i < count; i++) {
    double root = sqrt(cells[i]);
    if (threadIdx.x == 0) cells[i] = root;
    __syncthreads();
    sum += root;
  }
  return sum;
}

__global__ void roots_in_lds(double* sums, int count) {
  extern __shared__ double cells[];
  sums[threadIdx.x] = sum_roots(cells, count);
}

__global__ void roots_in_either(double* sums, double* global, int count) {
  extern __shared__ double cells[];
  sums[threadIdx.x] = sum_roots(global ? global : cells, count);
}

template <class Launch> void expect_sums(Launch launch) {
  double* sums = device_zeros<double>(256);
  launch(sums);
  FINISH();
  for (double sum : download(sums, 256)) EXPECT_NEAR(sum, 128, 0);
}

CASE(a_word_of_lds_at_any_index_is_read_before_it_is_overwritten) {
  expect_sums([](double* sums) { roots_in_lds<<<1, 256, 512>>>(sums, 64); });
}

CASE(a_word_behind_a_flat_pointer_is_read_before_it_is_overwritten) {
  for (double* global : {(double*)nullptr, device_zeros<double>(64)})
    expect_sums([&](double* sums) { roots_in_either<<<1, 256, 512>>>(sums, global, 64); });
}

// The readers' time slices run out again and again between the barrier and their reads.
__global__ void count_after_a_delay(unsigned* sums, int turns, int delay) {
  __shared__ unsigned counters[2];
  if (threadIdx.x == 0) counters[turns % 2] = 0;
  unsigned sum = 0, noise = threadIdx.x;
  for (int turn = 0; turn < turns; turn++) {
    __syncthreads();
#pragma nounroll
    for (int step = 0; step < delay * int(threadIdx.x / 64); step++) asm volatile("" : "+v"(noise) : : "memory");
    unsigned seen = counters[turns % 2];
    if (threadIdx.x == 0) counters[turns % 2] = seen + 1;
    sum += seen;
  }
  sums[threadIdx.x] = sum, sums[256 + threadIdx.x] = noise;
}

// test-skip: hardware, because the writer does not wait for such slow readers there
CASE(a_reader_that_is_held_up_still_reads_first) {
  unsigned* sums = device_zeros<unsigned>(512);
  count_after_a_delay<<<1, 256>>>(sums, 2000, 31);
  for (unsigned sum : download(sums, 256)) EXPECT_EQ(sum, 2000 * 1999 / 2);
}

__global__ void rotate(int* values, bool in_lds, int turns) {
  __shared__ int cells[256];
  int *ring = in_lds ? cells : values, own = threadIdx.x;
  ring[own] = own;
  for (int turn = 0; turn < turns; turn++) {
    __syncthreads();
    ring[own] = ring[(own + 219) % 256];
  }
  __syncthreads();
  values[own] = ring[own];
}

CASE(each_lane_reads_another_wave_s_word_before_that_is_overwritten) {
  for (bool in_lds : {true, false}) {
    int* values = device_zeros<int>(256);
    rotate<<<1, 256>>>(values, in_lds, 5);
    auto seen = download(values, 256);
    for (int i = 0; i < 256; i++) EXPECT_EQ(seen[i], (i + 5 * 219) % 256);
  }
}

__global__ void divide_by_first(float* rows) {
  float* row = rows + blockIdx.x * blockDim.x;
  row[threadIdx.x] /= row[0];
}

CASE(waves_also_start_together) {
  float* rows = upload(std::vector<float>(3 * 128, 8));
  divide_by_first<<<3, 128>>>(rows);
  for (float quotient : download(rows, 3 * 128)) EXPECT_NEAR(quotient, 1, 0);
}
