// How much memory pools and graphs take, and when they give it back.
#include "fixtures.h"

const size_t MiB = 1 << 20;

static hipMemPool_t keeping_pool(size_t limit = 0) {
  hipMemPool_t pool = new_pool(hipMemHandleTypeNone, limit);
  set(pool, hipMemPoolAttrReleaseThreshold, UINT64_MAX);
  return pool;
}

static size_t reserved(hipMemPool_t pool) { return pool_attribute(pool, hipMemPoolAttrReservedMemCurrent); }

static size_t graph_attribute(hipGraphMemAttributeType attribute) {
  size_t bytes;
  HIP(hipDeviceGetGraphMemAttribute(0, attribute, &bytes));
  return bytes;
}

static size_t device_bytes() {
  size_t total;
  HIP(hipMemGetInfo(nullptr, &total));
  return total;
}

__global__ void store(int* to, int value) { *to = value; }
__global__ void copy(int* to, const int* from) { *to = *from; }

static void expect_growing_sizes_to_stay_near_the_live_size() {
  hipMemPool_t pool = keeping_pool();
  hipStream_t stream = new_stream();
  for (size_t step = 1; step <= 250; step++) {
    HIP(hipFreeAsync(take(pool, step << 16, stream), stream));
    HIP(hipStreamSynchronize(stream));
  }
  EXPECT_LE(pool_attribute(pool, hipMemPoolAttrReservedMemHigh), 22 * MiB);
}

// test-skip: amd, because AMD's CLR reserves three times as much
CASE(growing_sizes_stay_near_the_live_size) { expect_growing_sizes_to_stay_near_the_live_size(); }

// test-env: SOFTGPU_PROFILE=no-vmm
// test-skip: amd, because AMD's CLR reserves three times as much
CASE(growing_sizes_stay_near_the_live_size_in_slabs) { expect_growing_sizes_to_stay_near_the_live_size(); }

// test-skip: amd, because AMD's hipFreeAsync may wait for the stream
CASE(growing_sizes_join_while_their_stream_is_held) {
  hipMemPool_t pool = keeping_pool();
  hipStream_t stream = new_stream();
  hipEvent_t event = new_event();
  Gate gate(stream);
  for (size_t step = 1; step <= 64; step++) {
    HIP(hipFreeAsync(take(pool, 2 * MiB + step * MiB, stream), stream));
    HIP(hipEventRecord(event, stream));
  }
  EXPECT_LE(reserved(pool), 66 * MiB * 5 / 4);
  gate.open();
  HIP(hipStreamSynchronize(stream));
}

// Each round replaces every block by a slightly longer one, as decoding does with its cache.
// test-skip: amd, because AMD's CLR reserves twice as much
CASE(a_growing_cache_stays_near_its_size) {
  hipMemPool_t pool = keeping_pool();
  hipStream_t stream = new_stream();
  char* cache[48];
  size_t size = 2 * MiB;
  for (char*& block : cache) block = take(pool, size, stream);
  for (int round = 0; round < 100; round++) {
    size += 8192;
    for (char*& block : cache) HIP(hipFreeAsync(std::exchange(block, take(pool, size, stream)), stream));
    HIP(hipStreamSynchronize(stream));
  }
  EXPECT_LE(pool_attribute(pool, hipMemPoolAttrReservedMemHigh), pool_attribute(pool, hipMemPoolAttrUsedMemHigh) * 5 / 4);
}

static void expect_an_emptied_pool_to_serve_any_size() {
  hipMemPool_t pool = keeping_pool(128 * MiB);
  hipStream_t stream = new_stream();
  void *none, *parts[8];
  HIP_FAILS(hipMallocFromPoolAsync(&none, 256 * MiB, pool, stream), hipErrorOutOfMemory);
  HIP(hipFreeAsync(take(pool, 128 * MiB, stream), stream));
  HIP(hipStreamSynchronize(stream));
  for (void*& part : parts) part = take(pool, 4 * MiB, stream);
  for (void* part : parts) HIP(hipFreeAsync(part, stream));
  take(pool, 128 * MiB, stream);
  HIP_FAILS(hipMallocFromPoolAsync(&none, 1, pool, stream), hipErrorOutOfMemory);
  EXPECT_EQ(pool_attribute(pool, hipMemPoolAttrReservedMemHigh), 128 * MiB);
}

// test-skip: amd, because AMD's CLR counts what the pool has ever held against its limit
CASE(an_emptied_pool_serves_any_size) { expect_an_emptied_pool_to_serve_any_size(); }

// test-env: SOFTGPU_PROFILE=no-vmm
// test-skip: amd, because AMD's CLR counts what the pool has ever held against its limit
CASE(an_emptied_pool_serves_any_size_from_slabs) { expect_an_emptied_pool_to_serve_any_size(); }

// test-skip: amd, because AMD's CLR counts what the pool has ever held against its limit
CASE(scattered_free_memory_serves_one_large_block) {
  hipMemPool_t pool = keeping_pool(128 * MiB);
  hipStream_t stream = new_stream();
  HIP(hipFreeAsync(take(pool, 128 * MiB, stream), stream));
  char* parts[32];
  for (int i = 0; i < 32; i++) put(parts[i] = take(pool, 4 * MiB, stream), pattern(64, i));
  for (int i = 0; i < 32; i += 2) HIP(hipFreeAsync(parts[i], stream));
  HIP(hipMemsetAsync(take(pool, 64 * MiB, stream), 0, 64 * MiB, stream));
  for (int i = 1; i < 32; i += 2) EXPECT(contents(parts[i], 64) == pattern(64, i));
}

static void expect_a_consumers_frees_to_serve_the_producer() {
  hipMemPool_t pool = new_pool();
  hipStream_t producer = new_stream(), consumer = new_stream();
  hipEvent_t produced = new_event(hipEventDisableTiming);
  volatile int* progress = pinned_zeros<int>(1);
  for (int round = 1; round <= 300; round++) {
    int* block = (int*)take(pool, MiB / 2, producer);
    store<<<1, 1, 0, producer>>>(block, round);
    HIP(hipEventRecord(produced, producer));
    HIP(hipStreamWaitEvent(consumer, produced, 0));
    copy<<<1, 1, 0, consumer>>>((int*)progress, block);
    HIP(hipFreeAsync(block, consumer));
    HIP(hipGetLastError());
    EXPECT_EVENTUALLY(*progress == round);
  }
  EXPECT_LE(pool_attribute(pool, hipMemPoolAttrReservedMemHigh), 2 * MiB);
}

// test-skip: amd-7, because its pools reserve 32 MiB at a time
CASE(a_consumers_frees_serve_the_producer) { expect_a_consumers_frees_to_serve_the_producer(); }

static void expect_trims_and_thresholds_to_count_reserved_bytes() {
  hipMemPool_t pool = keeping_pool();
  hipStream_t stream = new_stream();
  void* blocks[4];
  for (void*& block : blocks) block = take(pool, 64 * MiB, stream);
  for (void* block : blocks) HIP(hipFreeAsync(block, stream));
  HIP(hipStreamSynchronize(stream));
  EXPECT_EQ(reserved(pool), 256 * MiB);
  HIP(hipMemPoolTrimTo(pool, 300 * MiB));
  EXPECT_EQ(reserved(pool), 256 * MiB);
  HIP(hipMemPoolTrimTo(pool, 170 * MiB));
  EXPECT(reserved(pool) >= 170 * MiB && reserved(pool) <= 192 * MiB);
  // The live block counts towards the threshold too.
  take(pool, 64 * MiB, stream);
  set(pool, hipMemPoolAttrReleaseThreshold, 128 * MiB);
  HIP(hipStreamSynchronize(stream));
  EXPECT(reserved(pool) > 96 * MiB && reserved(pool) <= 128 * MiB);
}

// test-skip: amd, because AMD's CLR releases freed blocks whatever the threshold
CASE(trims_and_thresholds_count_reserved_bytes) { expect_trims_and_thresholds_to_count_reserved_bytes(); }

// test-env: SOFTGPU_PROFILE=no-vmm
// test-skip: amd, because AMD's CLR releases freed blocks whatever the threshold
CASE(trims_and_thresholds_count_the_bytes_of_slabs) { expect_trims_and_thresholds_to_count_reserved_bytes(); }

// test-skip: amd, because AMD's CLR keeps freed blocks on its list of pointers
CASE(a_pointer_into_a_pool_tells_its_own_block) {
  hipMemPool_t pool = keeping_pool();
  HIP(hipFreeAsync(take(pool, 8 * MiB, nullptr), nullptr));
  char *first = take(pool, 1000, nullptr), *second = take(pool, 3 * MiB, nullptr);
  void* base;
  size_t size;
  HIP(hipMemGetAddressRange(&base, &size, first + 999));
  EXPECT(base == first && size == 1000);
  HIP(hipMemGetAddressRange(&base, &size, second + 2 * MiB));
  EXPECT(base == second && size == 3 * MiB);
  HIP_FAILS(hipMemset(first, 0, 1001), hipErrorInvalidValue);
  HIP_FAILS(hipFreeAsync(second + 256, nullptr), hipErrorInvalidValue);
  // It crosses the pieces in which the pool maps memory.
  put(second, pattern(3 * MiB));
  EXPECT(contents(second, 3 * MiB) == pattern(3 * MiB));
  HIP(hipFreeAsync(second, nullptr));
  HIP_FAILS(hipMemGetAddressRange(&base, &size, second), hipErrorNotFound);
  HIP_FAILS(hipMemcpy(&size, second, sizeof size, hipMemcpyDeviceToHost), hipErrorInvalidValue);
}

// test-gpus: 2
// test-skip: no-peers, because it needs peer access
// test-skip: amd, because AMD's CLR grants it, and lets the peer write
CASE(read_only_access_to_a_pool_is_refused) {
  hipMemAccessDesc grant = {on_device(1), hipMemAccessFlagsProtRead};
  HIP_FAILS(hipMemPoolSetAccess(new_pool(), &grant, 1), hipErrorNotSupported);
  hipMemAllocNodeParams parameters = {{hipMemAllocationTypePinned, hipMemHandleTypeNone, on_device(0)}, &grant, 1, 64};
  hipGraph_t graph;
  hipGraphNode_t node;
  HIP(hipGraphCreate(&graph, 0));
  HIP_FAILS(hipGraphAddMemAllocNode(&node, graph, nullptr, 0, &parameters), hipErrorNotSupported);
}

// Each size is allocated, written, read into `result` and freed in turn.
static hipGraphExec_t temporaries(const std::vector<size_t>& sizes, int* result, int value) {
  hipStream_t stream = new_stream();
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (size_t size : sizes) {
    int* temporary;
    HIP(hipMallocAsync((void**)&temporary, size, stream));
    int* last = temporary + size / sizeof(int) - 1;
    store<<<1, 1, 0, stream>>>(last, value);
    HIP(hipMemcpyAsync(result, last, sizeof(int), hipMemcpyDeviceToHost, stream));
    HIP(hipFreeAsync(temporary, stream));
  }
  hipGraph_t graph;
  hipGraphExec_t instance;
  HIP(hipStreamEndCapture(stream, &graph));
  HIP(hipGraphInstantiateWithFlags(&instance, graph, 0));
  return instance;
}

static size_t reserved_for_growing_temporaries(size_t unit) {
  std::vector<size_t> sizes;
  for (size_t step = 1; step <= 20; step++) sizes.push_back(step * unit);
  int* result = pinned_zeros<int>(1);
  HIP(hipGraphLaunch(temporaries(sizes, result, 7), nullptr));
  FINISH();
  EXPECT_EQ(*result, 7);
  return graph_attribute(hipGraphMemAttrReservedMemHigh);
}

// test-skip: amd, because AMD's CLR reserves more
CASE(growing_temporaries_need_room_for_the_largest) { EXPECT_EQ(reserved_for_growing_temporaries(8 * MiB), 160 * MiB); }

// test-env: SOFTGPU_PROFILE=no-vmm
// test-skip: amd, because AMD's CLR reserves more
CASE(growing_temporaries_need_a_few_slabs) { EXPECT_LE(reserved_for_growing_temporaries(8 * MiB), 2 * 160 * MiB); }

// test-skip: amd, because AMD's CLR reserves more
CASE(graphs_in_one_stream_share_the_memory_of_their_temporaries) {
  hipStream_t stream = new_stream();
  int* results = pinned_zeros<int>(8);
  hipGraphExec_t instances[8];
  for (int i = 0; i < 8; i++) instances[i] = temporaries({(40 + 8 * (i % 4)) * MiB}, results + i, i + 1);
  Gate gate(stream);
  for (int round = 0; round < 2; round++)
    for (hipGraphExec_t instance : instances) HIP(hipGraphLaunch(instance, stream));
  gate.open();
  HIP(hipStreamSynchronize(stream));
  for (int i = 0; i < 8; i++) EXPECT_EQ(results[i], i + 1);
  EXPECT_EQ(graph_attribute(hipGraphMemAttrReservedMemHigh), 64 * MiB);
}

// test-skip: amd, because AMD's hipGraphLaunch waits for a held stream
CASE(a_graph_does_not_wait_for_one_that_it_shared_memory_with) {
  hipStream_t held = new_stream(), other = new_stream();
  int* results = pinned_zeros<int>(2);
  hipGraphExec_t first = temporaries({4 * MiB}, results, 1), second = temporaries({4 * MiB}, results + 1, 2);
  for (hipGraphExec_t instance : {first, second}) HIP(hipGraphLaunch(instance, held));
  HIP(hipStreamSynchronize(held));
  results[0] = results[1] = 0;
  Gate gate(held);
  HIP(hipGraphLaunch(first, held));
  HIP(hipGraphLaunch(second, other));
  HIP(hipStreamSynchronize(other));
  EXPECT(results[0] == 0 && results[1] == 2);
  gate.open();
  HIP(hipStreamSynchronize(held));
}

// Each request needs what the one before it has freed, on a stream that has yet to get there.
// test-env: SOFTGPU_MEMORY_MB=512
// test-skip: amd, because AMD's CLR does not take back what pools and graphs keep
// test-skip: nvidia, because other processes share the card's memory
// test-skip: hardware, because other processes share the card's memory
CASE(pools_graphs_and_plain_allocations_take_memory_from_each_other) {
  const size_t size = device_bytes() / 8 * 5;
  hipStream_t streams[] = {new_stream(), new_stream(), new_stream()};
  auto delay = [](hipStream_t stream) { HIP(hipLaunchHostFunc(stream, [](void*) { usleep(30000); }, nullptr)); };
  int* result = pinned_zeros<int>(1);
  hipGraphExec_t instance = temporaries({size}, result, 3);
  for (hipStream_t stream : {streams[0], streams[1]}) {
    delay(stream);
    HIP(hipFreeAsync(take(keeping_pool(), size, stream), stream));
  }
  delay(streams[2]);
  HIP(hipGraphLaunch(instance, streams[2]));
  void* plain;
  HIP(hipMalloc(&plain, size));
  EXPECT_EQ(*result, 3);
  HIP_FAILS(hipGraphLaunch(instance, streams[2]), hipErrorOutOfMemory);
  HIP(hipFree(plain));
  HIP(hipGraphLaunch(instance, streams[2]));
  FINISH();
}

// test-skip: amd, because AMD's CLR runs for minutes
CASE(adding_and_destroying_nodes_holds_memory_flat) {
  hipGraph_t graph;
  hipGraphNode_t first, last, node;
  int* number = pinned_zeros<int>(1);
  hipMemsetParams fill = {number, 4, 1, 0, 5, 1};
  HIP(hipGraphCreate(&graph, 0));
  HIP(hipGraphAddEmptyNode(&first, graph, nullptr, 0));
  HIP(hipGraphAddEmptyNode(&last, graph, &first, 1));
  expect_memory_to_level_off([&] {
    for (int i = 0; i < 50000; i++) {
      HIP(hipGraphAddMemsetNode(&node, graph, &first, 1, &fill));
      HIP(hipGraphDestroyNode(std::exchange(last, node)));
    }
  });
  size_t count = 1;
  HIP(hipGraphNodeGetDependentNodes(first, &node, &count));
  EXPECT(count == 1 && node == last);
  hipGraphExec_t instance;
  HIP(hipGraphInstantiateWithFlags(&instance, graph, 0));
  fill.value = 6;
  HIP(hipGraphExecMemsetNodeSetParams(instance, last, &fill));
  HIP(hipGraphLaunch(instance, nullptr));
  FINISH();
  EXPECT_EQ(*number, 6);
}
