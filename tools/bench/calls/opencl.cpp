// The host's cost of each family of OpenCL calls. See harness.h.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include "harness.h"

#define CL(call)                                                 \
  do {                                                           \
    if (cl_int error = (call); error != CL_SUCCESS) {            \
      std::fprintf(stderr, "%s: error %d\n", #call, error);      \
      std::_Exit(1);                                             \
    }                                                            \
  } while (0)

namespace {

constexpr size_t kSmall = 256, kMedium = 64 << 10;

const char* source =
    "kernel void small(global float* out, float value, uint count) {\n"
    "  if (get_global_id(0) < count) out[get_global_id(0)] = value;\n"
    "}\n";

cl_platform_id platform;
cl_device_id device;
cl_context context;
cl_program program;
cl_command_queue queue;
cl_kernel kernel;
cl_mem buffer;
char host[kMedium];

cl_command_queue new_queue() { return clCreateCommandQueueWithProperties(context, device, nullptr, nullptr); }
cl_mem new_buffer(size_t size = 4096) { return clCreateBuffer(context, CL_MEM_READ_WRITE, size, nullptr, nullptr); }
cl_program new_program() { return clCreateProgramWithSource(context, 1, &source, nullptr, nullptr); }
cl_kernel new_kernel() { return clCreateKernel(program, "small", nullptr); }

void launch(cl_command_queue on, cl_event* event = nullptr) {
  const size_t items = 64;
  CL(clEnqueueNDRangeKernel(on, kernel, 1, nullptr, &items, &items, 0, nullptr, event));
}

void set_up() {
  CL(clGetPlatformIDs(1, &platform, nullptr));
  CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, nullptr));
  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  program = new_program();
  CL(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  queue = new_queue();
  kernel = new_kernel();
  buffer = new_buffer(kMedium);
  const cl_uint zero = 0;
  CL(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  CL(clSetKernelArg(kernel, 1, sizeof zero, &zero));
  CL(clSetKernelArg(kernel, 2, sizeof zero, &zero));
  settle = [] { CL(clFinish(queue)); };
}

void devices(int) {
  set_up();
  cl_device_id found;
  TIME("cl_device_ids", CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &found, nullptr)));
  TIME("cl_platform_info", CL(clGetPlatformInfo(platform, CL_PLATFORM_VERSION, 256, host, nullptr)));
  TIME("cl_device_number", CL(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, 4, host, nullptr)));
  TIME("cl_device_extensions", CL(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, kMedium, host, nullptr)));
  TIME("cl_context_create_release", CL(clReleaseContext(clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr))));
}

void queues(int live) {
  set_up();
  many(live, [] {
    const cl_command_queue made = new_queue();
    launch(made);
    CL(clFinish(made));
    return made;
  });
  TIME("cl_queue_create_release", CL(clReleaseCommandQueue(new_queue())));
  TIME("cl_buffer_beside_queues", CL(clReleaseMemObject(new_buffer())));
  TIME_QUEUED("cl_launch", launch(queue));
  TIME_QUEUED("cl_launch_flush", launch(queue); CL(clFlush(queue)));
  TIME("cl_launch_finish", launch(queue); CL(clFinish(queue)));
  TIME("cl_finish", CL(clFinish(queue)));
  TIME_QUEUED("cl_barrier", CL(clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr)));
}

void memory(int live) {
  set_up();
  const Driver driver;
  const cl_mem second = new_buffer(kMedium);
  const auto map = [](cl_mem mapped, size_t offset) {
    return clEnqueueMapBuffer(queue, mapped, CL_TRUE, CL_MAP_READ, offset, kSmall, 0, nullptr, nullptr, nullptr);
  };
  many(live, [] { return new_buffer(); });
  const cl_mem pinned = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, live * kSmall, nullptr, nullptr);
  size_t turn = 0;
  auto maps = many(live, [&] { return map(pinned, turn++ * kSmall); });
  const cl_buffer_region region = {1024, kSmall};
  const size_t origin[3] = {}, box[3] = {64, 4, 1};
  const int pattern = 1;
  TIME("cl_buffer_create_release", CL(clReleaseMemObject(new_buffer())));
  TIME("cl_buffer_create_release.driver", driver.allocate_and_free(driver.vram, 4096));
  TIME("cl_sub_buffer", CL(clReleaseMemObject(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr))));
  TIME("cl_buffer_retain_release", CL(clRetainMemObject(buffer)); CL(clReleaseMemObject(buffer)));
  TIME("cl_buffer_info", CL(clGetMemObjectInfo(buffer, CL_MEM_SIZE, 8, host, nullptr)));
  for (size_t size : {kSmall, kMedium}) {
    const std::string suffix = size == kSmall ? "_256" : "_64k";
    TIME("cl_write_blocking" + suffix, CL(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, size, host, 0, nullptr, nullptr)));
    TIME("cl_read_blocking" + suffix, CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, host, 0, nullptr, nullptr)));
  }
  TIME_QUEUED("cl_write", CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, kSmall, host, 0, nullptr, nullptr)));
  TIME_QUEUED("cl_read", CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, kSmall, host, 0, nullptr, nullptr)));
  TIME_QUEUED("cl_copy", CL(clEnqueueCopyBuffer(queue, buffer, second, 0, 0, kSmall, 0, nullptr, nullptr)));
  TIME_QUEUED("cl_copy_rect", CL(clEnqueueCopyBufferRect(queue, buffer, second, origin, origin, box, 256, 0, 128, 0, 0, nullptr, nullptr)));
  TIME_QUEUED("cl_fill", CL(clEnqueueFillBuffer(queue, buffer, &pattern, sizeof pattern, 0, kSmall, 0, nullptr, nullptr)));
  TIME("cl_map_unmap", CL(clEnqueueUnmapMemObject(queue, buffer, map(buffer, 0), 0, nullptr, nullptr)));
  TIME("cl_map_unmap_among_maps", {
    const size_t oldest = turn++ % live;
    CL(clEnqueueUnmapMemObject(queue, pinned, maps[oldest], 0, nullptr, nullptr));
    maps[oldest] = map(pinned, oldest * kSmall);
  });
  TIME("cl_svm_alloc_free", clSVMFree(context, clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0)));
  TIME("cl_fine_svm_alloc_free", clSVMFree(context, clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 4096, 0)));
  TIME("cl_fine_svm_alloc_free.driver", driver.allocate_and_free(driver.host, 4096));
  const cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
  const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 16, 16};
  TIME("cl_image_create_release", CL(clReleaseMemObject(clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, nullptr, nullptr))));
  TIME("cl_image_create_release.driver", driver.create_and_destroy_image());
  TIME("cl_sampler_create_release", CL(clReleaseSampler(clCreateSamplerWithProperties(context, nullptr, nullptr))));
  TIME("cl_sampler_create_release.driver", driver.create_and_destroy_sampler());
}

void events(int live) {
  set_up();
  cl_event made;
  const auto events = many(live, [&] { return launch(queue, &made), made; });
  time_batches("cl_wait_for_each_event", [] {}, [&] {
    for (int repeat = 0; repeat < 16; repeat++) CL(clWaitForEvents(live, events.data()));
    return 16 * live;
  });
  TIME_QUEUED("cl_launch_with_event", launch(queue, &made); CL(clReleaseEvent(made)));
  TIME("cl_launch_wait", launch(queue, &made); CL(clWaitForEvents(1, &made)); CL(clReleaseEvent(made)));
  TIME("cl_event_status", CL(clGetEventInfo(events[0], CL_EVENT_COMMAND_EXECUTION_STATUS, 4, host, nullptr)));
  TIME_QUEUED("cl_marker", CL(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &made)); CL(clReleaseEvent(made)));
  TIME("cl_user_event", made = clCreateUserEvent(context, nullptr); CL(clSetUserEventStatus(made, CL_COMPLETE)); CL(clReleaseEvent(made)));
  TIME_QUEUED("cl_event_callback", launch(queue, &made); CL(clSetEventCallback(made, CL_COMPLETE, [](cl_event, cl_int, void*) {}, nullptr)); CL(clReleaseEvent(made)));
}

// Commands that a user event holds on an out-of-order queue: all that it takes to enqueue, release and finish each.
void held(int live) {
  set_up();
  const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  if (const auto out_of_order = clCreateCommandQueueWithProperties(context, device, properties, nullptr)) queue = out_of_order;
  const int count = std::max(live, kSmallestQueuedBatch);
  const auto time_held = [&](const char* name, auto enqueue) {
    time_batches(name, [] {}, [&] {
      const cl_event gate = clCreateUserEvent(context, nullptr);
      CL(clEnqueueBarrierWithWaitList(queue, 1, &gate, nullptr));
      for (int index = 0; index < count; index++) enqueue();
      CL(clSetUserEventStatus(gate, CL_COMPLETE));
      CL(clFinish(queue));
      CL(clReleaseEvent(gate));
      return count;
    });
  };
  time_held("cl_held_launch", [] { launch(queue); });
  time_held("cl_held_barrier", [] { CL(clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr)); });
  time_held("cl_held_marker", [] { CL(clEnqueueMarkerWithWaitList(queue, 0, nullptr, nullptr)); });
}

void programs(int live) {
  set_up();
  many(live, new_kernel);
  const float value = 1;
  TIME("cl_kernel_create_release", CL(clReleaseKernel(new_kernel())));
  TIME("cl_set_value_argument", CL(clSetKernelArg(kernel, 1, sizeof value, &value)));
  TIME("cl_set_buffer_argument", CL(clSetKernelArg(kernel, 0, sizeof buffer, &buffer)));
  TIME("cl_work_group_info", CL(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, 8, host, nullptr)));
  TIME("cl_program_create_release", CL(clReleaseProgram(new_program())));
  TIME("cl_build_again", cl_program made = new_program(); CL(clBuildProgram(made, 0, nullptr, "", nullptr, nullptr)); CL(clReleaseProgram(made)));
}

}  // namespace

int main(int, char** arguments) {
  return run_family({{"cl_devices", 0, devices}, {"cl_queues", 50, queues}, {"cl_memory", 5000, memory},
                     {"cl_events", 5000, events}, {"cl_held", 2000, held}, {"cl_programs", 1000, programs}},
                    arguments);
}
