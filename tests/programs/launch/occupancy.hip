// No kernel's occupancy is above the device's limit of blocks.
// test-kernels: none
// test-skip: amd, because AMD's CLR corrected the limit only in 7.2
// test-skip: wave64, because the kernel has waves of 32
#include "check.h"

__global__ void tiny(int* out) { out[threadIdx.x] = 1; }

int main() {
  int most;
  HIP(hipDeviceGetAttribute(&most, hipDeviceAttributeMaxBlocksPerMultiProcessor, 0));
  for (int threads = 1024; threads >= 1; threads /= 2) {
    int resident;
    HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, tiny, threads, 0));
    EXPECT_LE(resident, most);
  }
}
