// Each case breaks one rule of strict mode.
#include "harness.h"

#define BREAKS(rule, name, message) CASE_WITH(name, rule, "", message)
#define NOTHING KERNEL(nothing, 1)
#define VRAM allocate(vram_pool, 256)
#define HOST allocate(fine_pool, 256)
// The hidden argument at `offset`, in a kernel with one explicit word.
#define HIDDEN(packet, offset) ((uint64_t *)(packet).kernarg_address)[1 + (offset) / 8]

static void release(hsa_signal_t gate) {
  hsa_signal_store_screlease(gate, 0);
  synchronize(queue, NONE);
}

BREAKS(1, a_packet_changes, "packet 1 of queue 0 on GPU 0 (kernel nothing) changed") {
  hsa_signal_t gate = hold(queue);
  ((Dispatch *)submit(queue, NOTHING))->grid_size_x = 2;
  release(gate);
}

BREAKS(1, kernargs_change_after_the_header, "byte 8 of the kernargs") {
  hsa_signal_t gate = hold(queue);
  Dispatch packet = KERNEL(fill, 1, AT(VRAM), 1);
  submit(queue, packet);
  ((uint64_t *)packet.kernarg_address)[1] = 2;
  release(gate);
}

BREAKS(2, a_slot_is_overwritten, "overwritten") {
  hsa_signal_t gate = hold(queue);
  Dispatch packet = NOTHING;
  for (int i = 0; i < 64; i++) publish(queue, hsa_queue_add_write_index_relaxed(queue, 1), &packet);
  hsa_signal_store_screlease(gate, 0);
  pause();
}

BREAKS(2, a_slot_is_never_filled, "never filled") {
  hsa_queue_add_write_index_relaxed(queue, 1);
  synchronize(queue, NONE);
}

BREAKS(2, no_doorbell, "got no doorbell") {
  Dispatch packet = NOTHING;
  publish(queue, hsa_queue_add_write_index_relaxed(queue, 1), &packet);
  pause();
}

BREAKS(2, the_doorbell_runs_ahead, "names packet 1") {
  hsa_signal_store_screlease(queue->doorbell_signal, hsa_queue_add_write_index_relaxed(queue, 1) + 1);
}

#define BREAKS_WITH_FIELD(rule, name, message, kernel, field, value) \
  BREAKS(rule, name, message) {                                      \
    Dispatch packet = kernel;                                        \
    packet.field = value;                                            \
    run(packet);                                                     \
  }
BREAKS_WITH_FIELD(3, a_bad_type, "has type 4", NOTHING, header, HEADER(AGENT_DISPATCH, 1, NONE, NONE))
BREAKS_WITH_FIELD(3, a_bad_scope, "scope 3", NOTHING, header, DISPATCH(3, NONE))
BREAKS_WITH_FIELD(3, a_reserved_field, "reserved", NOTHING, reserved2, 1)
BREAKS_WITH_FIELD(3, an_unused_dimension, "1 dimensions", NOTHING, grid_size_y, 2)
BREAKS_WITH_FIELD(3, a_zero_size, "grid [0, 1, 1]", NOTHING, grid_size_x, 0)
BREAKS(3, a_vendor_packet, "barrier-value") { run((Dispatch){.setup = HSA_AMD_PACKET_TYPE_BARRIER_VALUE}); }

BREAKS(4, a_group_beyond_the_kernels_limit, "the limit is 256") { run(KERNEL(nothing, 512)); }
BREAKS(4, a_group_of_another_size, "needs [64, 1, 1]") { run(KERNEL(groups_of_64, 32)); }
BREAKS_WITH_FIELD(4, a_partial_group, "whole groups", KERNEL(nothing, 8), grid_size_x, 9)

BREAKS(5, no_barrier_bit, "packet 1 of queue 0 on GPU 0 (kernel fill) after packet 0") {
  Dispatch packet = KERNEL(fill, 64, AT(VRAM), 1);
  submit(queue, packet);
  run(with_header(packet, HEADER(KERNEL_DISPATCH, 0, SYSTEM, SYSTEM)));
}

BREAKS(5, no_signal_between_a_kernel_and_a_copy, "the copy of 256 bytes") {
  void *vram = VRAM;
  submit(queue, KERNEL(fill, 64, AT(vram), 1));
  await(start_copy(HOST, vram, 256, NO_SIGNAL));
  synchronize(queue, NONE);
}

static void write_then_read(int release, int acquire) {
  void *vram = VRAM;
  submit(queue, with_header(KERNEL(fill, 64, AT(vram), 1), DISPATCH(SYSTEM, release)));
  run(with_header(KERNEL(increment, 64, AT(VRAM), AT(vram)), DISPATCH(acquire, SYSTEM)));
}

BREAKS(6, no_agent_release, "(kernel increment) reads") { write_then_read(NONE, AGENT); }
BREAKS(6, no_agent_acquire, "(kernel increment) reads") { write_then_read(AGENT, NONE); }

static uint32_t *left_in_the_cache(hsa_amd_memory_pool_t pool) {
  uint32_t *memory = allocate(pool, 256);
  run(with_header(KERNEL(fill, 64, AT(memory), 1), DISPATCH(SYSTEM, AGENT)));
  return memory;
}

BREAKS(7, the_cpu_reads_unreleased_data, "the CPU touches") { EXPECT(left_in_the_cache(coarse_pool)[3] == 1); }
BREAKS(7, a_copy_reads_unreleased_data, "the copy of") { await(start_copy(HOST, left_in_the_cache(vram_pool), 4, NO_SIGNAL)); }

static void read_twice(bool by_copy) {
  uint32_t *data = allocate(coarse_pool, 256);
  Dispatch packet = with_header(KERNEL(increment, 64, AT(VRAM), AT(data)), DISPATCH(AGENT, SYSTEM));
  run(packet);
  if (by_copy) await(start_copy(data, HOST, 256, NO_SIGNAL));
  else data[5] = 1;
  run(packet);
}

BREAKS(8, no_acquire_after_a_copy, "after the copy") { read_twice(true); }
BREAKS(8, no_acquire_after_the_cpu, "after the CPU") { read_twice(false); }

#define FILL KERNEL(fill, 1, AT(VRAM), 1)
BREAKS_WITH_FIELD(9, kernargs_on_the_heap, "not mapped", FILL, kernarg_address, malloc(512))
BREAKS_WITH_FIELD(9, misaligned_kernargs, "not aligned", FILL, kernarg_address, (char *)packet.kernarg_address + 8)
BREAKS_WITH_FIELD(9, short_kernargs, "past the end", FILL, kernarg_address, allocate(fine_pool, 16))
BREAKS_WITH_FIELD(9, unflushed_kernargs, "not been flushed", FILL, kernarg_address,
                  memcpy(allocate(vram_pool, 512), packet.kernarg_address, 512))

BREAKS(9, kernargs_are_reused, "changed before it completed") {
  volatile uint32_t *flags = memset(HOST, 0, 8);
  Dispatch packet = KERNEL(spin, 1, AT(flags));
  submit(queue, packet);
  while (!flags[1]) usleep(100);
  *(uint64_t *)packet.kernarg_address = 0;
  flags[0] = 1;
  synchronize(queue, NONE);
}

BREAKS_WITH_FIELD(10, a_wrong_block_count, "HiddenBlockCountX", FILL, grid_size_x, 2)
BREAKS(10, a_null_heap, "HiddenHeapV1 is null") { run(KERNEL(use_heap, 1, AT(VRAM))); }

BREAKS_WITH_FIELD(11, too_little_lds, "bytes of LDS", KERNEL(use_lds, 1, AT(VRAM), 0), group_segment_size, 4)
BREAKS_WITH_FIELD(11, too_little_scratch, "bytes of scratch", KERNEL(use_scratch, 1, AT(VRAM), 0), private_segment_size, 4)
BREAKS(11, beyond_lds, "beyond the group's LDS") { run(KERNEL(use_lds, 1, AT(VRAM), 5000)); }
BREAKS(11, beyond_scratch, "beyond the lane's scratch") { run(KERNEL(use_scratch, 1, AT(VRAM), 5000)); }

static void write_to(void *memory) { run(KERNEL(fill, 1, AT(memory), 1)); }

BREAKS(12, pageable_memory, "not mapped to GPU 0") { write_to(malloc(4)); }
BREAKS(12, beyond_the_requested_size, "outside the VRAM allocation of 256 bytes") { write_to((char *)VRAM + 256); }
BREAKS(12, a_read_only_mapping, "in the mapping") { write_to(map_vram(NULL, 4096, HSA_ACCESS_PERMISSION_RO)); }

BREAKS(12, dropped_by_a_later_list, "not open to GPU 0") {
  void *host = HOST;
  OK(hsa_amd_agents_allow_access(1, &peer, NULL, host));
  await(start_copy(host, VRAM, 4, NO_SIGNAL));
}

CASE_WITH(a_locks_host_pointer, 12, PROFILE("moved-locks"), "by the host's pointer") {
  void *host = malloc(4), *for_gpu;
  OK(hsa_amd_memory_lock(host, 4, NULL, 0, &for_gpu));
  write_to(host);
}

CASE_WITH(the_cpu_touches_vram, 13, PROFILE("small-bar"), "the BAR is small") { *(int *)VRAM = 1; }
CASE_WITH(access_for_a_stranger, 13, PROFILE("no-peers"), "never") { hsa_amd_agents_allow_access(1, &peer, NULL, VRAM); }
BREAKS(13, access_by_an_interior_pointer, "inside") { hsa_amd_agents_allow_access(1, &gpu, NULL, (char *)HOST + 8); }

BREAKS(14, memory_freed_without_a_wait, "before the host has seen") {
  void *vram = VRAM;
  submit(queue, KERNEL(fill, 64, AT(vram), 1));
  while (!hsa_queue_load_read_index_scacquire(queue)) usleep(100);
  hsa_amd_memory_pool_free(vram);
}

BREAKS(14, freed_memory_is_used, "has been released") {
  void *vram = VRAM;
  OK(hsa_amd_memory_pool_free(vram));
  write_to(vram);
}

BREAKS(14, memory_unlocked_under_a_copy, "the lock of 4 bytes") {
  void *host = malloc(4), *for_gpu;
  OK(hsa_amd_memory_lock(host, 4, NULL, 0, &for_gpu));
  start_copy(for_gpu, VRAM, 4, new_signal(1));
  hsa_amd_memory_unlock(host);
}

BREAKS(14, an_executable_in_use, "the code object") {
  hold(queue);
  submit(queue, NOTHING);
  hsa_executable_destroy(kernels.executable);
}

BREAKS(14, an_image_in_use, "in the image") {
  char *data;
  hsa_ext_image_t image = opaque_image(float_image(HSA_EXT_IMAGE_GEOMETRY_3D, 4, 4, 4), &data);
  hsa_signal_t gate = hold(queue);
  submit(queue, KERNEL(read_texel, 1, AT(VRAM), image.handle, 0, 0));
  OK(hsa_ext_image_destroy(gpu, image));
  release(gate);
}

BREAKS(14, an_elf_file_freed_early, "the ELF file") {
  memset(kernels.elf, 0, 64);
  hsa_executable_destroy(kernels.executable);
}

BREAKS(14, a_reader_destroyed_early, "reader") { hsa_code_object_reader_destroy(kernels.reader); }
BREAKS(14, a_signal_in_use, "a signal is destroyed while packet 0") { hsa_signal_destroy(hold(queue)); }
BREAKS(14, a_queue_in_use, "a queue is destroyed") { hold(queue), hsa_queue_destroy(queue); }

BREAKS(15, wrong_agents, "names the CPU") { hsa_amd_memory_async_copy(VRAM, cpu, HOST, cpu, 4, 0, NULL, new_signal(1)); }
BREAKS(15, a_signal_not_at_one, "is at 2") { hsa_amd_memory_async_copy(VRAM, gpu, HOST, cpu, 4, 0, NULL, new_signal(2)); }
BREAKS(15, an_empty_list, "not null") { hsa_amd_memory_async_copy(VRAM, gpu, HOST, cpu, 4, 0, &failed, new_signal(1)); }

BREAKS(15, a_shared_signal, "shares") {
  hsa_amd_memory_async_copy(VRAM, gpu, HOST, cpu, 4, 0, NULL, start_copy(VRAM, HOST, 4, new_signal(1)));
}

BREAKS(15, overlapping_ranges, "overlaps") {
  char *vram = VRAM;
  start_copy(vram, vram + 4, 8, NO_SIGNAL);
}

BREAKS(16, a_wait_on_an_empty_copy, "empty copy") { await(start_copy(VRAM, HOST, 0, NO_SIGNAL)); }

BREAKS(16, two_engines, "mask of a copy is 0x3") {
  hsa_amd_memory_async_copy_on_engine(VRAM, gpu, HOST, cpu, 4, 0, NULL, new_signal(1), 3, false);
}

BREAKS(16, an_odd_pitch, "rect copy") {
  hsa_dim3_t origin = {0}, range = {2, 2, 1};
  hsa_amd_memory_async_copy_rect(&(hsa_pitched_ptr_t){VRAM, 6}, &origin, &(hsa_pitched_ptr_t){HOST, 8}, &origin, &range,
                                 gpu, hsaHostToDevice, 0, NULL, new_signal(1));
}

BREAKS(17, armed_after_being_named, "packet 1 of queue 0 on GPU 0 has yet to see it") {
  hsa_signal_t signal = new_signal(0);
  hold(queue);
  barrier(queue, NONE, signal, NO_SIGNAL);
  hsa_signal_silent_store_relaxed(signal, 1);
}

BREAKS(17, rearmed_before_completion, "has completed it") {
  hsa_signal_store_relaxed(start_copy(VRAM, HOST, 4, new_signal(1)), 1);
}

BREAKS_WITH_FIELD(17, never_armed, "from 0", NOTHING, completion_signal, new_signal(0))

BREAKS(18, a_wait_on_later_work, "packet 0 of queue 0 on GPU 0 waits for packet 1") { barrier(queue, NONE, NO_SIGNAL, hold(queue)); }

BREAKS(18, a_cycle_through_an_engine, "waits for the copy") {
  hsa_signal_t copied = hold(queue), reached = new_signal(1);
  barrier(queue, NONE, NO_SIGNAL, reached);
  start_copy(VRAM, HOST, 4, reached);
  hsa_amd_memory_async_copy(VRAM, gpu, VRAM, gpu, 4, 0, NULL, copied);
}

static void in_a_handler(void (*function)(void *)) {
  OK(hsa_amd_async_function(function, NULL));
  pause();
}

static void wait_for_ever(void *data) { await(failed); }
static void destroy_the_queue(void *data) { hsa_queue_destroy(queue); }
static void sleep_for_ever(void *data) { pause(); }

BREAKS(19, a_handler_waits, "waits on a signal") { in_a_handler(wait_for_ever); }
BREAKS(19, a_handler_destroys_a_queue, "destroys queue 0") { in_a_handler(destroy_the_queue); }
BREAKS(19, a_handler_blocks, "has been running") { in_a_handler(sleep_for_ever); }

BREAKS(19, a_handler_on_a_polled_signal, "polled") {
  hsa_signal_t polled;
  OK(hsa_signal_create(1, 1, &gpu, &polled));
  hsa_amd_signal_async_handler(polled, HSA_SIGNAL_CONDITION_EQ, 0, (hsa_amd_signal_handler)abort, NULL);
}

BREAKS(20, too_many_signals, "interrupt signals") { for (int i = 0; i < 4096; i++) new_signal(0); }
CASE_WITH(too_many_queues, 20, PROFILE("few-queues"), "its 8 queues") { for (int i = 0; i < 8; i++) new_queue(gpu); }

static hsa_signal_t timed_barrier(bool profiling) {
  hsa_signal_t done = new_signal(1);
  OK(hsa_amd_profiling_set_profiler_enabled(queue, profiling));
  barrier(queue, NONE, NO_SIGNAL, done);
  return done;
}

static void read_time(hsa_signal_t signal) { hsa_amd_profiling_get_dispatch_time(gpu, signal, &(hsa_amd_profiling_dispatch_time_t){0}); }

BREAKS(21, profiling_is_off, "profiling was off") {
  hsa_signal_t done = timed_barrier(false);
  await(done), read_time(done);
}

BREAKS(21, a_timestamp_before_completion, "before packet 1") { hold(queue), read_time(timed_barrier(true)); }

BREAKS(21, a_timestamp_after_reuse, "re-armed") {
  hsa_signal_t done = timed_barrier(true);
  await(done), hsa_signal_store_relaxed(done, 1), read_time(done);
}

BREAKS(21, the_wrong_getter, "getter for copies") {
  hsa_signal_t done = timed_barrier(true);
  await(done), hsa_amd_profiling_get_async_copy_time(done, &(hsa_amd_profiling_async_copy_time_t){0});
}

BREAKS(22, code_for_another_processor, "gfx90a") { load(open_module("gfx90a.co"), gpu); }
BREAKS(22, code_of_another_gpu, "loaded for GPU 0") { submit(new_queue(peer), NOTHING); }

BREAKS(22, unfrozen_code, "frozen") {
  kernels = open_module("kernels.co");
  OK(load(kernels, gpu));
  run(NOTHING);
}

static void initialise(void) {
  kernels = load_module("lifetime.co");
  Dispatch packet = KERNEL(amdgcn.device.init, 1);
  packet.private_segment_size = 1024;
  ((uint64_t *)packet.kernarg_address)[200 / 8] = AT(queue);
  run(packet);
}

BREAKS(23, no_init_kernel, "before its module's init") { kernels = load_module("lifetime.co"), run(NOTHING); }
BREAKS(23, an_unset_managed_pointer, "pointer managed") { initialise(), run(NOTHING); }
BREAKS(23, no_fini_kernel, "fini") { initialise(), hsa_executable_destroy(kernels.executable); }

// A device memory request whose reply is already there, unless `control` says that it is awaited.
static void call_host(hsa_amd_memory_pool_t pool, uint64_t mask, uint64_t control, uint64_t reply, uint64_t size) {
  uint64_t *buffer = memset(allocate(pool, 8192), 0, 8192), *header = buffer + 8, *payload = buffer + 512;
  buffer[0] = AT(header), buffer[1] = AT(payload), buffer[5] = mask;
  header[1] = 1, header[2] = 3 | control << 32;
  payload[0] = reply, payload[1] = size;
  Dispatch packet = KERNEL(call_host, 1, AT(VRAM));
  HIDDEN(packet, 80) = AT(buffer);
  run(packet);
}

BREAKS(24, a_coarse_hostcall_buffer, "fine-grained") { call_host(coarse_pool, 0xffff, 0, 0, 0); }
CASE_WITH(hostcall_without_atomics, 24, PROFILE("no-atomics"), "atomics") { call_host(fine_pool, 0xffff, 0, 0, 0); }
BREAKS(24, too_few_hostcall_packets, "at most 2 packets") { call_host(fine_pool, 1, 0, 0, 0); }
BREAKS(24, an_unanswered_hostcall, "nobody answers") { call_host(fine_pool, 0xffff, 1, 0, 0); }
BREAKS(24, a_misaligned_reply, "not aligned to 4096") { call_host(fine_pool, 0xffff, 0, 0x1100, 5000); }
BREAKS(24, a_misaligned_slab, "not aligned to 2097152") { call_host(fine_pool, 0xffff, 0, 0x1000, 2 << 20); }

BREAKS(24, an_uninitialised_heap, "not been initialised") {
  Dispatch packet = KERNEL(use_heap, 1, AT(VRAM));
  HIDDEN(packet, 96) = AT(allocate(vram_pool, 128 << 10));
  run(packet);
}

BREAKS(25, a_printf_buffer_reset_early, "(kernel print) can write it") {
  uint32_t *buffer = HOST;
  Dispatch packet = prepare(load_module("printf.co"), "print.kd", 1, WORDS());
  buffer[0] = 0, buffer[1] = 248;
  ((uint64_t *)packet.kernarg_address)[72 / 8] = AT(buffer);
  hold(queue);
  submit(queue, packet);
  buffer[0] = 0;
}

static void synchronise_grid(bool cooperative, uint32_t groups, uint32_t arrived) {
  uint32_t *record = memset(HOST, 0, 48);
  record[8] = arrived, record[10] = groups;
  Dispatch packet = KERNEL(use_sync_record, 1, AT(VRAM));
  packet.grid_size_x = ((uint32_t *)packet.kernarg_address)[2] = groups;
  HIDDEN(packet, 88) = AT(record);
  if (cooperative) OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, 0, 0, &queue));
  run(packet);
}

BREAKS(26, an_ordinary_queue, "not on the cooperative queue") { synchronise_grid(false, 1, 0); }
BREAKS(26, a_stale_record, "not a fresh one") { synchronise_grid(true, 1, 1); }
BREAKS(26, too_many_groups, "can be resident") { synchronise_grid(true, 1 << 20, 0); }

static void linear_image(char *data, size_t pitch) {
  hsa_ext_image_descriptor_t description = float_image(HSA_EXT_IMAGE_GEOMETRY_2D, 4, 1, 0);
  hsa_ext_image_create_with_layout(gpu, &description, data, HSA_ACCESS_PERMISSION_RW, HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR,
                                   pitch, 0, &(hsa_ext_image_t){0});
}

CASE_WITH(svm_where_there_is_none, 20, PROFILE("moved-locks"), "SVM is used") {
  hsa_amd_svm_attributes_get(&gpu, 8, &(hsa_amd_svm_attribute_pair_t){HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION}, 1);
}

CASE_WITH(an_image_where_there_are_none, 27, PROFILE("no-images"), "no images") { linear_image(VRAM, 256); }
BREAKS(27, a_misaligned_image, "not aligned to 256") { linear_image((char *)VRAM + 16, 256); }
BREAKS(27, a_misaligned_pitch, "pitch of 16") { linear_image(VRAM, 16); }

BREAKS(27, a_tiled_image_read_as_rows, "as rows") {
  char *data;
  opaque_image(float_image(HSA_EXT_IMAGE_GEOMETRY_2D, 64, 8, 0), &data);
  await(start_copy(HOST, data + 256, 256, NO_SIGNAL));
}

BREAKS(28, an_interior_export, "not all of") { hsa_amd_ipc_memory_create((char *)VRAM + 8, 248, &(hsa_amd_ipc_memory_t){0}); }
BREAKS(28, a_partial_unmap, "only a part") { hsa_amd_vmem_unmap(map_vram(NULL, 8192, HSA_ACCESS_PERMISSION_RW), 4096); }
BREAKS(28, a_map_offset, "offset 0x1000") { hsa_amd_vmem_map(VRAM, 4096, 4096, (hsa_amd_vmem_alloc_handle_t){0}, 0); }

BREAKS(28, partial_access, "only a part") {
  hsa_amd_memory_access_desc_t grant = {HSA_ACCESS_PERMISSION_RW, peer};
  hsa_amd_vmem_set_access(map_vram(NULL, 8192, HSA_ACCESS_PERMISSION_RW), 4096, &grant, 1);
}

BREAKS(28, imported_memory_is_freed, "instead of detached") {
  hsa_amd_ipc_memory_t handle;
  void *attached;
  OK(hsa_amd_ipc_memory_create(VRAM, 256, &handle));
  OK(hsa_amd_ipc_memory_attach(&handle, 256, 0, NULL, &attached));
  hsa_amd_memory_pool_free(attached);
}

BREAKS(29, a_wait_after_a_queue_error, "still waits for packet 1") { run(KERNEL(trap, 1)); }
BREAKS(29, a_wait_after_a_page_fault, "still waits for packet 1") { write_to((void *)0x12345678); }

BREAKS(30, a_call_after_shutdown, "after hsa_shut_down") { hsa_shut_down(), new_signal(0); }

BREAKS(30, a_call_in_a_child, "in a forked child") {
  int status;
  if (!fork()) hsa_signal_load_relaxed(failed), _exit(0);
  wait(&status);
  EXPECT(status == 0);
}
