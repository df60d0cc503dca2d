// What the programs that time every family of calls share.
//
//   PROGRAM --list          each family, and the live objects that a large program has
//   PROGRAM FAMILY LIVE     times the family's cases beside that many objects
//
// A case prints name<TAB>nanoseconds<TAB>ns. One whose time is mostly not the runtime's also prints name.driver: the
// time of the HSA calls, or of the memcpy, that no runtime can do without.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ext_image.h>

#include <cstdlib>
#include <cstring>
#include <functional>

#include "../measure.h"

// Batches are short, so that few are interrupted and the median leaves those out.
constexpr double kBatchNs = 100e3, kSampleNs = 12e6;
constexpr int kSmallestQueuedBatch = 128, kLargestBatch = 512;

// Waits for what a batch has queued.
inline std::function<void()> settle = [] {};

// Times `batch`, which returns how many operations it did, after each `prepare`. For a profiler, the
// variable CASE names the one case to time, a hundred times as long.
template <class Prepare, class Batch> void time_batches(const std::string& name, Prepare prepare, Batch batch) {
  if (const char* only = getenv("CASE"); only && name != only) return;
  const double deadline = clock_ns() + (getenv("CASE") ? 100 : 1) * kSampleNs;
  std::vector<double> samples;
  while (samples.size() < 3 || clock_ns() < deadline) {
    prepare();
    const double start = clock_ns();
    const int operations = batch();
    samples.push_back((clock_ns() - start) / operations);
    settle();
  }
  report(name, median(samples), "ns");
}

// The time of a call that `queues` work includes the wait at the end of each batch, since a runtime may leave part of
// the call to another thread.
template <class Operation> void time_call(const std::string& name, bool queues, Operation operation) {
  // The first calls may load or compile, so the quickest trial sizes the batches.
  double quickest = 1e18;
  for (const double deadline = clock_ns() + kBatchNs; quickest == 1e18 || clock_ns() < deadline;) {
    operation();
    const double start = clock_ns();
    operation();
    quickest = std::min(quickest, clock_ns() - start);
  }
  settle();
  const int count = std::clamp(int(kBatchNs / quickest), queues ? kSmallestQueuedBatch : 1, kLargestBatch);
  time_batches(name, [] {}, [&] {
    for (int index = 0; index < count; index++) operation();
    if (queues) settle();
    return count;
  });
}
#define TIME(name, ...) time_call(name, false, [&] { __VA_ARGS__; })
#define TIME_QUEUED(name, ...) time_call(name, true, [&] { __VA_ARGS__; })

template <class Make> auto many(int count, Make make) {
  std::vector<decltype(make())> objects(count);
  for (auto& object : objects) object = make();
  return objects;
}

// The first GPU as HSA shows it, for timing the driver alone.
struct Driver {
  hsa_agent_t gpu{}, cpu{};
  hsa_amd_memory_pool_t vram{}, host{};
  hsa_signal_t done{};

  Driver() {
    hsa_init();
    hsa_signal_create(INT64_MAX, 0, nullptr, &done);
    hsa_iterate_agents([](hsa_agent_t agent, void* self) {
      hsa_device_type_t type;
      hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
      hsa_agent_t& first = type == HSA_DEVICE_TYPE_GPU ? ((Driver*)self)->gpu : ((Driver*)self)->cpu;
      if (!first.handle) first = agent;
      return HSA_STATUS_SUCCESS;
    }, this);
    const auto first_pool = [](hsa_amd_memory_pool_t pool, void* out) {
      *(hsa_amd_memory_pool_t*)out = pool;
      return HSA_STATUS_INFO_BREAK;
    };
    hsa_amd_agent_iterate_memory_pools(gpu, first_pool, &vram);
    hsa_amd_agent_iterate_memory_pools(cpu, first_pool, &host);
  }

  static void check(hsa_status_t status) {
    if (status != HSA_STATUS_SUCCESS) std::abort();
  }

  void allocate_and_free(hsa_amd_memory_pool_t pool, size_t size) const {
    void* memory;
    check(hsa_amd_memory_pool_allocate(pool, size, 0, &memory));
    if (pool.handle == host.handle) check(hsa_amd_agents_allow_access(1, &gpu, nullptr, memory));
    check(hsa_amd_memory_pool_free(memory));
  }

  // A small 2D image with memory of its own.
  void create_and_destroy_image() const {
    const hsa_ext_image_format_t format = {HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT, HSA_EXT_IMAGE_CHANNEL_ORDER_R};
    const hsa_ext_image_descriptor_t shape = {HSA_EXT_IMAGE_GEOMETRY_2D, 16, 16, 0, 0, format};
    hsa_ext_image_data_info_t layout;
    hsa_ext_image_t image;
    void* memory;
    check(hsa_ext_image_data_get_info(gpu, &shape, HSA_ACCESS_PERMISSION_RW, &layout));
    check(hsa_amd_memory_pool_allocate(vram, layout.size + layout.alignment, 0, &memory));
    const uintptr_t aligned = (uintptr_t(memory) + layout.alignment - 1) / layout.alignment * layout.alignment;
    check(hsa_ext_image_create(gpu, &shape, (void*)aligned, HSA_ACCESS_PERMISSION_RW, &image));
    check(hsa_ext_image_destroy(gpu, image));
    check(hsa_amd_memory_pool_free(memory));
  }

  void create_and_destroy_sampler() const {
    const hsa_ext_sampler_descriptor_t sampling = {};
    hsa_ext_sampler_t sampler;
    check(hsa_ext_sampler_create(gpu, &sampling, &sampler));
    check(hsa_ext_sampler_destroy(gpu, sampler));
  }

  // The null device makes an engine's copy inside the call.
  void copy(void* to, const void* from, size_t size) const {
    check(hsa_amd_memory_async_copy(to, gpu, from, cpu, size, 0, nullptr, done));
  }
};

struct Family {
  const char* name;
  int large;  // 0 if the family has no objects
  void (*run)(int live);
};

inline int run_family(const std::vector<Family>& families, char** arguments) {
  const std::string chosen = arguments[1] ? arguments[1] : "--list";
  for (const Family& family : families) {
    if (chosen == "--list") std::printf("%s\t%d\tlive\n", family.name, family.large);
    if (chosen == family.name) family.run(arguments[2] ? atoi(arguments[2]) : 10);
  }
  // Not `_Exit`, since the software GPU writes its statistics at exit.
  return 0;
}
