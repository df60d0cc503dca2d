// Times a process's first hipRTC compile, from creating the program to having its code.
// Prints milliseconds and a checksum of the code object.
#include "check.h"

#include <chrono>

const char* sources[][2] = {
    {"small", R"(extern "C" __global__ void saxpy(float a, const float* x, float* y) {
       size_t i = blockIdx.x * blockDim.x + threadIdx.x;
       y[i] += a * x[i];
     })"},
    {"disk_headers", R"(#include <hip/hip_bf16.h>
     #include <hip/hip_fp8.h>
     extern "C" __global__ void activate(const __hip_fp8_e4m3_fnuz* x, __hip_bfloat16* y) {
       y[threadIdx.x] = __float2bfloat16(tanhf(float(x[threadIdx.x])));
     })"},
};

int main(int argc, char** argv) {
  for (auto [name, source] : sources) {
    if (argc < 3 || strcmp(argv[1], name) != 0) continue;
    auto start = std::chrono::steady_clock::now();
    std::string code = compile(source, {argv[2]});
    std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    printf("%s\t%f\t%zx\n", name, time.count(), std::hash<std::string>()(code));
  }
}
