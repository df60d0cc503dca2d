// Times a product of two 1024 by 1024 matrices of 8-bit floats on gfx950, and checks it against the host's.
// Prints: its name, median milliseconds, checksum.
#include "check.h"

#include "measure.h"

constexpr int kSize = 1024;
// A wave computes 64 by 64 results, as two by two tiles of the instruction's 32 by 32 by 64.
constexpr int kTiles = 2;

typedef int Bytes16 __attribute__((ext_vector_type(4)));
typedef int Bytes32 __attribute__((ext_vector_type(8)));
typedef float Sums __attribute__((ext_vector_type(16)));

// A lane's part of 64 elements of a row.
__device__ static Bytes32 fragment(const uint8_t* matrix, int first_row, int k) {
  const uint8_t* start = matrix + (first_row + threadIdx.x % 32) * kSize + k + threadIdx.x / 32 * 16;
  return __builtin_shufflevector(*(const Bytes16*)start, *(const Bytes16*)(start + 32), 0, 1, 2, 3, 4, 5, 6, 7);
}

// `b` is transposed.
__global__ __launch_bounds__(64) void product(float* out, const uint8_t* a, const uint8_t* b) {
  int top = blockIdx.y * 32 * kTiles, left = blockIdx.x * 32 * kTiles;
  Sums sums[kTiles][kTiles] = {};
#pragma unroll 1
  for (int k = 0; k < kSize; k += 64)
    for (int i = 0; i < kTiles; i++)
      for (int j = 0; j < kTiles; j++)
        sums[i][j] = __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(
            fragment(a, top + 32 * i, k), fragment(b, left + 32 * j, k), sums[i][j], 0, 0, 0, 0, 0, 0);
  for (int i = 0; i < kTiles; i++)
    for (int j = 0; j < kTiles; j++)
      for (int index = 0; index < 16; index++) {
        int row = top + 32 * i + index / 4 * 8 + threadIdx.x / 32 * 4 + index % 4;
        out[row * kSize + left + 32 * j + threadIdx.x % 32] = sums[i][j][index];
      }
}

static double value_of(uint8_t code) {
  int exponent = code >> 3 & 15;
  return (code & 128 ? -1 : 1) * ldexp((code & 7) + (exponent ? 8 : 0), std::max(exponent, 1) - 10);
}

int main() {
  std::vector<uint8_t> a(kSize * kSize), b(kSize * kSize);
  unsigned seed = 1;
  for (auto* matrix : {&a, &b})
    for (uint8_t& code : *matrix) code = (seed = seed * 1664525 + 1013904223) >> 24 & 0xbf;  // below 2 in magnitude
  uint8_t *device_a = upload(a), *device_b = upload(b);
  float* out = device_zeros<float>(kSize * kSize);

  std::vector<double> times;
  for (int round = 0; round < 7; round++) {
    double start = clock_ns();
    product<<<dim3(kSize / 32 / kTiles, kSize / 32 / kTiles), 64>>>(out, device_a, device_b);
    FINISH();
    times.push_back((clock_ns() - start) / 1e6);
  }
  std::vector<float> results = download(out, kSize * kSize);
  double checksum = 0;
  for (int index = 0; index < kSize * kSize; index += 97) {
    double sum = 0;
    for (int k = 0; k < kSize; k++) sum += value_of(a[index / kSize * kSize + k]) * value_of(b[index % kSize * kSize + k]);
    EXPECT_NEAR(results[index], sum, 1e-4);
    checksum += fabs(sum);
  }
  printf("first launch\t%.3f\t%.6e\nlater launches\t%.3f\t%.6e\n", times[0], checksum, median(times), checksum);
}
