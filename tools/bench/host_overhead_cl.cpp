// Host-side cost of OpenCL launches, on the first GPU of the first platform. It
// prints and is run as host_overhead.hip is, one case at a time:
//
//   host_overhead_cl --list | --first-kernel | CASE

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include <cstdlib>
#include <utility>

#include "measure.h"

#define CHECK(call)                                                            \
  do {                                                                         \
    if (cl_int error = (call); error != CL_SUCCESS) {                          \
      std::fprintf(stderr, "%s: error %d\n", #call, error);                    \
      std::_Exit(1);                                                           \
    }                                                                          \
  } while (0)

namespace {

constexpr int kBatch = 2000;

const char* source =
    "kernel void few_args(global float* out, float value, uint count) {\n"
    "  if (get_global_id(0) < count) out[get_global_id(0)] = value;\n"
    "}\n";

cl_command_queue queue;
cl_kernel kernel;
cl_mem buffer;

void set_up() {
  cl_platform_id platform;
  cl_device_id device;
  CHECK(clGetPlatformIDs(1, &platform, nullptr));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, nullptr));
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  CHECK(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  kernel = clCreateKernel(program, "few_args", nullptr);
  buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 256, nullptr, nullptr);
}

// Sets all three arguments, and enqueues one group.
void launch(cl_event* event) {
  const float value = 1;
  const cl_uint count = 0;
  const size_t items = 64;
  CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  CHECK(clSetKernelArg(kernel, 1, sizeof value, &value));
  CHECK(clSetKernelArg(kernel, 2, sizeof count, &count));
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &items, 0, nullptr, event));
}

void finish() { CHECK(clFinish(queue)); }

void launch_with_event() {
  cl_event event;
  launch(&event);
  CHECK(clReleaseEvent(event));
}

const std::pair<std::string, void (*)()> kCases[] = {
    {"cl_launch", [] { launch(nullptr); }},
    {"cl_launch_with_event", launch_with_event},
    {"cl_launch_and_finish", [] { launch(nullptr), finish(); }},
};

}  // namespace

int main(int argc, char** argv) {
  const std::string option = argc > 1 ? argv[1] : "--list";
  if (option == "--list") {
    for (const auto& [name, operation] : kCases) std::puts(name.c_str());
    return 0;
  }
  set_up();
  launch(nullptr);
  finish();
  for (const auto& entry : kCases) {
    if (entry.first != option) continue;
    measure_batches(option, kBatch, "ns", [&] { for (int i = 0; i < kBatch; i++) entry.second(); }, finish);
    return 0;
  }
  return option == "--first-kernel" ? 0 : 2;
}
