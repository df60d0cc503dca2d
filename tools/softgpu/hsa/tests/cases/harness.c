#include "harness.h"

static struct {
  const char *name, *variables, *message;
  int rule;
  void (*body)(void);
} cases[200];
static int case_count;

const hsa_signal_t NO_SIGNAL;
hsa_agent_t cpu, gpu, peer;
hsa_amd_memory_pool_t fine_pool, coarse_pool, vram_pool;
hsa_queue_t *queue;
Module kernels;
hsa_signal_t failed, faulted;
hsa_status_t queue_error;
hsa_amd_gpu_memory_fault_info_t page_fault;

void add_case(const char *name, int rule, const char *variables, const char *message, void (*body)(void)) {
  cases[case_count++] = (typeof(*cases)){name, variables, message, rule, body};
}

static hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void *agent) {
  uint32_t flags;
  OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
  if (agent == &cpu && flags == HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED) fine_pool = pool;
  if (flags == HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED) *(agent == &cpu ? &coarse_pool : &vram_pool) = pool;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t note_agent(hsa_agent_t agent, void *data) {
  hsa_agent_t *slot = !cpu.handle ? &cpu : !gpu.handle ? &gpu : &peer;
  *slot = agent;
  return slot == &peer ? HSA_STATUS_SUCCESS : hsa_amd_agent_iterate_memory_pools(agent, note_pool, slot);
}

static void note_error(hsa_status_t status, hsa_queue_t *source, void *data) {
  queue_error = status;
  hsa_signal_store_screlease(failed, 0);
}

static hsa_status_t note_fault(const hsa_amd_event_t *event, void *data) {
  page_fault = event->memory_fault;
  hsa_signal_store_screlease(faulted, 0);
  return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv) {
  for (typeof(&*cases) it = cases; it < cases + case_count; it++) {
    if (argc == 1) printf("%s\t%d\t%s\t%s\n", it->name, it->rule, it->variables, it->message);
    if (argc == 1 || strcmp(argv[1], it->name)) continue;
    alarm(120);
    setenv("SOFTGPU_GPUS", "2", 0);
    OK(hsa_init());
    OK(hsa_iterate_agents(note_agent, NULL));
    OK(hsa_amd_register_system_event_handler(note_fault, NULL));
    failed = new_signal(1), faulted = new_signal(1);
    queue = new_queue(gpu);
    if (!getenv("SOFTGPU_TARGET")) kernels = load_module("kernels.co");
    it->body();
    return 0;
  }
  return argc != 1;
}

hsa_queue_t *new_queue(hsa_agent_t agent) {
  hsa_queue_t *made;
  OK(hsa_queue_create(agent, 64, HSA_QUEUE_TYPE_MULTI, note_error, NULL, UINT32_MAX, UINT32_MAX, &made));
  return made;
}

hsa_signal_t new_signal(long value) {
  hsa_signal_t signal;
  OK(hsa_signal_create(value, 0, NULL, &signal));
  return signal;
}

void await(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
}

void *allocate(hsa_amd_memory_pool_t pool, size_t size) {
  void *memory;
  OK(hsa_amd_memory_pool_allocate(pool, size, 0, &memory));
  OK(hsa_amd_agents_allow_access(1, &gpu, NULL, memory));
  return memory;
}

void *map_vram(void *address, size_t size, hsa_access_permission_t permission) {
  hsa_amd_vmem_alloc_handle_t handle;
  if (!address) OK(hsa_amd_vmem_address_reserve(&address, 2 * size, 0, 0));
  OK(hsa_amd_vmem_handle_create(vram_pool, size, MEMORY_TYPE_PINNED, 0, &handle));
  OK(hsa_amd_vmem_map(address, size, 0, handle, 0));
  OK(hsa_amd_vmem_handle_release(handle));
  OK(hsa_amd_vmem_set_access(address, size, &(hsa_amd_memory_access_desc_t){permission, gpu}, 1));
  return address;
}

Module open_module(const char *file) {
  Module module = {.elf = malloc(1 << 20)};
  FILE *stream = fopen(file, "rb");
  EXPECT(stream);
  OK(hsa_code_object_reader_create_from_memory(module.elf, fread(module.elf, 1, 1 << 20, stream), &module.reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &module.executable));
  fclose(stream);
  return module;
}

hsa_status_t load(Module module, hsa_agent_t agent) {
  return hsa_executable_load_agent_code_object(module.executable, agent, module.reader, NULL, NULL);
}

Module load_module(const char *file) {
  Module module = open_module(file);
  OK(load(module, gpu));
  OK(hsa_executable_freeze(module.executable, NULL));
  return module;
}

void symbol_info(Module module, const char *name, hsa_executable_symbol_info_t attribute, void *value) {
  hsa_executable_symbol_t symbol;
  OK(hsa_executable_get_symbol_by_name(module.executable, name, &gpu, &symbol));
  OK(hsa_executable_symbol_get_info(symbol, attribute, value));
}

Dispatch prepare(Module module, const char *name, uint32_t items, int count, const uint64_t *words) {
  uint64_t *arguments = memset(allocate(fine_pool, 512), 0, 512);
  memcpy(arguments, words, count * 8);
  uint32_t *counts = (uint32_t *)(arguments + count);
  uint16_t *sizes = (uint16_t *)(counts + 3);
  counts[0] = counts[1] = counts[2] = sizes[1] = sizes[2] = sizes[26] = 1;
  sizes[0] = items;
  Dispatch packet = {DISPATCH(SYSTEM, SYSTEM), 1, items, 1, 1, 0, items, 1, 1, .kernarg_address = arguments};
  symbol_info(module, name, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object);
  symbol_info(module, name, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &packet.group_segment_size);
  symbol_info(module, name, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &packet.private_segment_size);
  return packet;
}

Dispatch with_header(Dispatch packet, uint16_t header) {
  packet.header = header;
  return packet;
}

void *publish(hsa_queue_t *queue, uint64_t index, const void *packet) {
  uint32_t *slot = (uint32_t *)queue->base_address + index % queue->size * 16;
  memcpy(slot + 1, (const char *)packet + 4, 60);
  __atomic_store_n(slot, *(const uint32_t *)packet, __ATOMIC_RELEASE);
  return slot;
}

static void *submit_bytes(hsa_queue_t *queue, const void *packet) {
  uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) usleep(10);
  void *slot = publish(queue, index, packet);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
  return slot;
}

void *submit(hsa_queue_t *queue, Dispatch packet) { return submit_bytes(queue, &packet); }

void barrier(hsa_queue_t *queue, int scope, hsa_signal_t dependency, hsa_signal_t completion) {
  hsa_barrier_and_packet_t packet = {HEADER(BARRIER_AND, 1, scope, scope), .completion_signal = completion};
  packet.dep_signal[3] = dependency;
  submit_bytes(queue, &packet);
}

hsa_signal_t hold(hsa_queue_t *queue) {
  hsa_signal_t gate = new_signal(1);
  barrier(queue, NONE, gate, NO_SIGNAL);
  return gate;
}

void synchronize(hsa_queue_t *queue, int scope) {
  hsa_signal_t done = new_signal(1);
  barrier(queue, scope, NO_SIGNAL, done);
  await(done);
  OK(hsa_signal_destroy(done));
}

void run(Dispatch packet) {
  submit(queue, packet);
  synchronize(queue, NONE);
}

hsa_signal_t start_copy(void *to, const void *from, size_t size, hsa_signal_t dependency) {
  hsa_signal_t done = new_signal(1);
  OK(hsa_amd_memory_async_copy(to, gpu, from, gpu, size, !!dependency.handle, dependency.handle ? &dependency : NULL, done));
  return done;
}

hsa_ext_image_descriptor_t float_image(hsa_ext_image_geometry_t geometry, size_t width, size_t height, size_t depth) {
  hsa_ext_image_format_t format = {HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT, HSA_EXT_IMAGE_CHANNEL_ORDER_R};
  return (hsa_ext_image_descriptor_t){geometry, width, height, depth, 0, format};
}

hsa_ext_image_t opaque_image(hsa_ext_image_descriptor_t description, char **data) {
  hsa_ext_image_data_info_t info;
  hsa_ext_image_t image;
  OK(hsa_ext_image_data_get_info(gpu, &description, HSA_ACCESS_PERMISSION_RW, &info));
  *data = allocate(vram_pool, info.size + info.alignment);
  *data += -AT(*data) % info.alignment;
  OK(hsa_ext_image_create(gpu, &description, *data, HSA_ACCESS_PERMISSION_RW, &image));
  return image;
}
