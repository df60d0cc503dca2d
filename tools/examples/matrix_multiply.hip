// Multiplies two matrices in tiles of shared memory, and checks the product against the host's.
//
//   cargo xtask run tools/examples/matrix_multiply.hip
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kSize = 256, kTile = 16;

__global__ void multiply(float* product, const float* a, const float* b) {
  __shared__ float left[kTile][kTile], right[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * kTile + y, column = blockIdx.x * kTile + x;
  float sum = 0;
  for (int start = 0; start < kSize; start += kTile) {
    left[y][x] = a[row * kSize + start + x];
    right[y][x] = b[(start + y) * kSize + column];
    __syncthreads();
    for (int k = 0; k < kTile; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  product[row * kSize + column] = sum;
}

void check(hipError_t status) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "%s\n", hipGetErrorString(status));
  std::exit(1);
}

int main() {
  hipDeviceProp_t device;
  check(hipGetDeviceProperties(&device, 0));
  std::printf("Device: %s (%s)\n", device.name, device.gcnArchName);

  // Small whole numbers keep every sum exact, so the comparison needs no tolerance.
  std::vector<float> a(kSize * kSize), b(a.size()), product(a.size());
  for (float& value : a) value = std::rand() % 17 - 8;
  for (float& value : b) value = std::rand() % 17 - 8;

  const size_t bytes = a.size() * sizeof(float);
  float *device_a, *device_b, *device_product;
  for (float** buffer : {&device_a, &device_b, &device_product}) check(hipMalloc(buffer, bytes));
  check(hipMemcpy(device_a, a.data(), bytes, hipMemcpyHostToDevice));
  check(hipMemcpy(device_b, b.data(), bytes, hipMemcpyHostToDevice));
  multiply<<<dim3(kSize / kTile, kSize / kTile), dim3(kTile, kTile)>>>(device_product, device_a, device_b);
  check(hipGetLastError());
  check(hipMemcpy(product.data(), device_product, bytes, hipMemcpyDeviceToHost));
  for (float* buffer : {device_a, device_b, device_product}) check(hipFree(buffer));

  int right = 0;
  for (int row = 0; row < kSize; row++)
    for (int column = 0; column < kSize; column++) {
      float sum = 0;
      for (int k = 0; k < kSize; k++) sum += a[row * kSize + k] * b[k * kSize + column];
      right += product[row * kSize + column] == sum;
    }
  std::printf("%d x %d product: %d of %d elements match the host's\n", kSize, kSize, right, kSize * kSize);
  return right == kSize * kSize ? 0 : 1;
}
