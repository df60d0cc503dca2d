// Times launches and copies through HIP (hipcc) or CUDA (nvcc -x cu).
// Prints: case, median milliseconds, checksum.
#ifdef __NVCC__
#define GPU(name) cuda##name
#define PINNED_MALLOC cudaMallocHost
#else
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#define PINNED_MALLOC hipHostMalloc
#endif
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

constexpr int LAUNCHES = 1000;
constexpr size_t WORDS = size_t(1) << 24, BYTES = WORDS * sizeof(unsigned);

__global__ void count(unsigned* counter) { ++*counter; }

static void must(GPU(Error_t) error) {
  if (error != GPU(Success)) exit(fprintf(stderr, "%s\n", GPU(GetErrorName)(error)));
}

// `work` leaves its result in `words` words at `result`, on the device or on the host.
template <class Work> void measure(const std::string& name, const unsigned* result, size_t words, Work work) {
  double times[7];
  for (double& time : times) {
    auto start = std::chrono::steady_clock::now();
    work();
    must(GPU(DeviceSynchronize)());
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::nth_element(times, times + 3, times + 7);
  std::vector<unsigned> seen(words);
  must(GPU(Memcpy)(seen.data(), result, words * sizeof(unsigned), GPU(MemcpyDefault)));
  printf("%s\t%.3f\t%.6e\n", name.c_str(), times[3], std::accumulate(seen.begin(), seen.end(), 0.0));
}

int main() {
  unsigned *device, *pinned;
  std::vector<unsigned> pageable(WORDS);
  must(GPU(Malloc)(&device, BYTES));
  must(PINNED_MALLOC(&pinned, BYTES));
  must(GPU(Memset)(device, 0, BYTES));
  for (bool waits : {false, true}) {
    measure(waits ? "1000_launches_each_awaited" : "1000_launches", device, 1, [&] {
      for (int launch = 0; launch < LAUNCHES; launch++) {
        count<<<1, 1>>>(device);
        if (waits) must(GPU(DeviceSynchronize)());
      }
      must(GPU(GetLastError)());
    });
  }
  for (unsigned* host : {pinned, pageable.data()}) {
    const std::string kind = host == pinned ? "64_MiB_pinned" : "64_MiB_pageable";
    std::iota(host, host + WORDS, host == pinned ? 1000000u : 5000000u);
    measure(kind + "_to_device", device, WORDS, [&] { must(GPU(Memcpy)(device, host, BYTES, GPU(MemcpyDefault))); });
    std::fill(host, host + WORDS, 0);
    measure(kind + "_to_host", host, WORDS, [&] { must(GPU(Memcpy)(host, device, BYTES, GPU(MemcpyDefault))); });
  }
}
