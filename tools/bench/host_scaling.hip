// The cost of a launch beside many idle streams or loaded kernels, in host_overhead.hip's format.
#include <algorithm>
#include <chrono>

#include "own_code.h"

#define KERNEL(n) \
  extern "C" __global__ void kernel_##n(int* out) { if (out) *out = blockDim.x + n; }
#define TEN(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define HUNDRED(each, n) TEN(each, n##0) TEN(each, n##1) TEN(each, n##2) TEN(each, n##3) TEN(each, n##4) \
                         TEN(each, n##5) TEN(each, n##6) TEN(each, n##7) TEN(each, n##8) TEN(each, n##9)
HUNDRED(KERNEL, 1)

void launch(hipFunction_t function, hipStream_t stream) {
  int* none = nullptr;
  void* list[] = {&none};
  HIP(hipModuleLaunchKernel(function, 4, 1, 1, 64, 1, 1, 0, stream, list, nullptr));
}

// Every stream has had work, and the null stream is ordered against them all.
void measure(const char* name, int streams, int kernels) {
  hipFunction_t function = function_of(own_module(), "kernel_100");
  for (hipStream_t stream; streams--; launch(function, stream)) HIP(hipStreamCreate(&stream));
  for (; kernels > 0; kernels -= 100) {
    hipModule_t module = own_module();
    for (int n = 100; n < 200; n++) launch(function_of(module, ("kernel_" + std::to_string(n)).c_str()), nullptr);
  }
  std::vector<double> times(51);
  for (double& time : times) {
    HIP(hipDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 2000; i++) launch(function, nullptr);
    time = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / 2000;
  }
  std::sort(times.begin(), times.end());
  printf("%s\t%.1f\tns\n", name, times[times.size() / 2]);
}

int main(int, char** arguments) {
  struct { const char* name; int streams, kernels; } cases[] = {{"alone", 0, 0}, {"1000_idle_streams", 1000, 0}, {"10000_kernels", 0, 10000}};
  std::string chosen = arguments[1] ? arguments[1] : "--list";
  for (auto [name, streams, kernels] : cases) {
    if (chosen == "--list") puts(name);
    if (chosen == name) measure(name, streams, kernels);
  }
  if (chosen == "--first-kernel") measure("alone", 0, 0);
}
