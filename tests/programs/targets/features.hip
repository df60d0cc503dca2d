// What a program sees of the chip, and the features that compilers turn into different code on each.
// test-flags: -mllvm -amdgpu-kernarg-preload-count=16
#include "cases.h"

#include <hip/hip_cooperative_groups.h>

static hipDeviceProp_t properties() {
  hipDeviceProp_t properties;
  HIP(hipGetDeviceProperties(&properties, 0));
  return properties;
}

static bool chip_is(const char* prefix) { return !strncmp(properties().gcnArchName, prefix, strlen(prefix)); }

__global__ void cross_lanes(unsigned* out) {
  unsigned sum = threadIdx.x;
  for (int distance = warpSize / 2; distance; distance /= 2) sum += __shfl_xor(sum, distance);
  out[threadIdx.x] = sum << 8 | __popcll(__ballot(1));
}

// test-skip: lean, because its agent reports waves of 64 whatever the code uses
CASE(a_wave_has_as_many_lanes_as_the_device_says) {
  unsigned lanes = properties().warpSize;
  EXPECT_EQ(lanes, chip_is("gfx9") ? 64 : 32);
  unsigned* out = pinned_zeros<unsigned>(128);
  cross_lanes<<<1, 128>>>(out);
  HIP(hipDeviceSynchronize());
  for (unsigned item = 0; item < 128; item++) {
    unsigned first = item / lanes * lanes;
    EXPECT_EQ(out[item], (lanes * first + lanes * (lanes - 1) / 2) << 8 | lanes);
  }
}

// On Instinct chips the arguments arrive in registers, and on RDNA4 the ids do in trap temporaries.
__global__ void place(unsigned* out, char small, short middle, long long large) {
  unsigned group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  unsigned item = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[group * 90 + item] = group * 90 + item + small + middle + (large >> 32);
}

CASE(arguments_and_ids_arrive_in_three_dimensions) {
  unsigned* out = pinned_zeros<unsigned>(24 * 90);
  place<<<dim3(2, 3, 4), dim3(6, 5, 3)>>>(out, 3, 500, 70000ll << 32);
  HIP(hipDeviceSynchronize());
  for (unsigned index = 0; index < 24 * 90; index++) EXPECT_EQ(out[index], index + 70503);
}

__global__ void mirror_through_lds(unsigned* out, unsigned words) {
  extern __shared__ unsigned lds[];
  for (unsigned index = threadIdx.x; index < words; index += blockDim.x) lds[index] = index;
  __syncthreads();
  out[threadIdx.x] = lds[words - 1 - threadIdx.x];
}

CASE(a_group_can_use_all_the_lds_of_its_chip) {
  size_t bytes = properties().sharedMemPerBlock;
  EXPECT_EQ(bytes, (chip_is("gfx950") ? 160 : 64) << 10);
  unsigned* out = pinned_zeros<unsigned>(256);
  mirror_through_lds<<<1, 256, bytes>>>(out, bytes / 4);
  HIP(hipDeviceSynchronize());
  for (unsigned item = 0; item < 256; item++) EXPECT_EQ(out[item], bytes / 4 - 1 - item);
}

__global__ void pass_around(unsigned* ring, int turns) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (int turn = 0; turn < turns; turn++) {
    unsigned next = ring[(grid.thread_rank() + 128) % grid.size()];
    grid.sync();
    ring[grid.thread_rank()] = next + 1;
    grid.sync();
  }
}

// gfx90a and gfx1030 use their global wave sync for this.
CASE(a_cooperative_grid_meets_at_each_barrier) {
  const unsigned items = 2 * 128;
  std::vector<unsigned> values(items);
  for (unsigned item = 0; item < items; item++) values[item] = 1000 * item;
  unsigned* ring = upload(values);
  int turns = 5;
  void* arguments[] = {&ring, &turns};
  for (int launch = 0; launch < 3; launch++) HIP(hipLaunchCooperativeKernel((void*)pass_around, 2, 128, arguments, 0, 0));
  values = download(ring, items);
  for (unsigned item = 0; item < items; item++) EXPECT_EQ(values[item], 1000 * ((item + 128) % items) + 15);
  HIP(hipFree(ring));
}

template <typename T, int N> using Vector = T __attribute__((ext_vector_type(N)));

__host__ __device__ static int left(int row, int k) { return (3 * row + k) % 7 - 3; }
__host__ __device__ static int right(int k, int column) { return (k * column + 1) % 5 - 2; }

// A product of 16 by 16 halves, in one wave, with the chip's matrix instruction if it has one.
__global__ void product(float* out) {
  int lane = threadIdx.x, index = lane % 16, run = lane / 16;
#if defined(__GFX9__)
  Vector<_Float16, 4> a, b;
  for (int step = 0; step < 4; step++) a[step] = left(index, 4 * run + step), b[step] = right(4 * run + step, index);
  Vector<float, 4> sums = __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, Vector<float, 4>{}, 0, 0, 0);
  for (int step = 0; step < 4; step++) out[16 * (4 * run + step) + index] = sums[step];
#elif defined(__GFX12__)
  Vector<_Float16, 8> a, b;
  for (int step = 0; step < 8; step++) a[step] = left(index, 8 * run + step), b[step] = right(8 * run + step, index);
  Vector<float, 8> sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, Vector<float, 8>{});
  for (int step = 0; step < 8; step++) out[16 * (8 * run + step) + index] = sums[step];
#elif defined(__GFX11__)
  Vector<_Float16, 16> a, b;
  for (int k = 0; k < 16; k++) a[k] = left(index, k), b[k] = right(k, index);
  Vector<float, 8> sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, Vector<float, 8>{});
  for (int step = 0; step < 8; step++) out[16 * (2 * step + run) + index] = sums[step];
#else
  for (int row = run; row < 16; row += 2)
    for (int k = 0; k < 16; k++) out[16 * row + index] += left(row, k) * right(k, index);
#endif
}

CASE(matrix_instructions_multiply) {
  float* out = pinned_zeros<float>(256);
  product<<<1, chip_is("gfx9") ? 64 : 32>>>(out);
  HIP(hipDeviceSynchronize());
  for (int index = 0; index < 256; index++) {
    int sum = 0;
    for (int k = 0; k < 16; k++) sum += left(index / 16, k) * right(k, index % 16);
    EXPECT_EQ(out[index], sum);
  }
}
