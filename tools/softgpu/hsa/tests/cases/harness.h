// A small HSA client. Each case runs in its own process, with two GPUs.
#pragma once
#define _GNU_SOURCE
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ext_image.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void add_case(const char *name, int rule, const char *variables, const char *message, void (*body)(void));

// The case breaks `rule` (or none, if 0), and the device prints `message`.
#define CASE_WITH(name, rule, variables, message)                                                          \
  static void name(void);                                                                                  \
  __attribute__((constructor)) static void add_##name(void) { add_case(#name, rule, variables, message, name); } \
  static void name(void)
#define CASE(name) CASE_WITH(name, 0, "", "")
#define PLAIN "SOFTGPU_STRICT=0 "
// Not run on ROCr itself: the case is about the software GPU, or about something that ROCr does not check.
#define OURS "ONLY_OURS=1 "
#define PROFILE(name) "SOFTGPU_PROFILE=" name

#define EXPECT(condition) \
  do { if (!(condition)) fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1); } while (0)
#define FAILS(call, status) EXPECT((call) == (hsa_status_t)(status))
#define OK(call) FAILS(call, HSA_STATUS_SUCCESS)

enum { NONE = 0, AGENT = 1, SYSTEM = 2 };
#define HEADER(type, barrier, acquire, release) \
  (HSA_PACKET_TYPE_##type | (barrier) << 8 | (acquire) << 9 | (release) << 11)
#define DISPATCH(acquire, release) HEADER(KERNEL_DISPATCH, 1, acquire, release)

typedef hsa_kernel_dispatch_packet_t Dispatch;
typedef struct {
  hsa_executable_t executable;
  hsa_code_object_reader_t reader;
  char *elf;
} Module;

extern const hsa_signal_t NO_SIGNAL;
extern hsa_agent_t cpu, gpu, peer;
extern hsa_amd_memory_pool_t fine_pool, coarse_pool, vram_pool;
// On `gpu`.
extern hsa_queue_t *queue;
extern Module kernels;
// Each reaches 0 when an error or a page fault has been stored beside it.
extern hsa_signal_t failed, faulted;
extern hsa_status_t queue_error;
extern hsa_amd_gpu_memory_fault_info_t page_fault;

hsa_queue_t *new_queue(hsa_agent_t agent);
hsa_signal_t new_signal(long value);
void await(hsa_signal_t signal);
// Mapped to `gpu`.
void *allocate(hsa_amd_memory_pool_t pool, size_t size);
void *map_vram(void *address, size_t size, hsa_access_permission_t permission);

// Ready to load into; `load` and `hsa_executable_freeze` remain.
Module open_module(const char *file);
hsa_status_t load(Module module, hsa_agent_t agent);
Module load_module(const char *file);
void symbol_info(Module module, const char *name, hsa_executable_symbol_info_t attribute, void *value);

// One group of `items`, with system fences. `words` are the explicit arguments, and hidden ones follow them.
Dispatch prepare(Module module, const char *name, uint32_t items, int count, const uint64_t *words);
#define WORDS(...) sizeof((uint64_t[]){__VA_ARGS__}) / 8, (uint64_t[]){__VA_ARGS__}
#define KERNEL(name, items, ...) prepare(kernels, #name ".kd", items, WORDS(__VA_ARGS__))
#define AT(pointer) ((uint64_t)(pointer))
Dispatch with_header(Dispatch packet, uint16_t header);

// Writes a packet into its slot, header last.
void *publish(hsa_queue_t *queue, uint64_t index, const void *packet);
void *submit(hsa_queue_t *queue, Dispatch packet);
void barrier(hsa_queue_t *queue, int scope, hsa_signal_t dependency, hsa_signal_t completion);
// Holds a queue up until the signal is set to 0.
hsa_signal_t hold(hsa_queue_t *queue);
void synchronize(hsa_queue_t *queue, int scope);
// Submits to `queue` and waits.
void run(Dispatch packet);
// On `gpu`'s engines. Returns the completion signal.
hsa_signal_t start_copy(void *to, const void *from, size_t size, hsa_signal_t dependency);

hsa_ext_image_descriptor_t float_image(hsa_ext_image_geometry_t geometry, size_t width, size_t height, size_t depth);
hsa_ext_image_t opaque_image(hsa_ext_image_descriptor_t description, char **data);
