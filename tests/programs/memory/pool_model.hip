// Random allocations, frees and waits on several streams, in pools and in graphs, against a model of their order.
// POOL_SEEDS sets the number of seeds.
// test-skip: amd, because AMD's CLR overlooks pending frees, and may block in hipFreeAsync
#include <array>
#include <list>
#include <map>
#include <random>
#include <set>

#include "fixtures.h"

const int kStreams = 4;
const size_t kStride = 16384, kChunk = 2 << 20;

__global__ void stamp(char* block, size_t size, int tag) {
  for (size_t at = threadIdx.x * kStride; at < size; at += blockDim.x * kStride) *(int*)(block + at) = tag;
}

__global__ void inspect(const char* block, size_t size, int tag, int* counts) {
  bool intact = true;
  for (size_t at = threadIdx.x * kStride; at < size; at += blockDim.x * kStride) intact &= *(int*)(block + at) == tag;
  if (!intact) counts[1] = 1;
  counts[0] = 1;
}

// How many calls of each stream some work is known to follow.
using Clock = std::array<int, kStreams>;

struct Block {
  char* start;
  size_t size;
  int tag, stream, time;
  bool overlaps(const Block& other) const { return start < other.start + other.size && other.start < start + size; }
};

// How often a block went to the stream that had freed it, and to another. Without both, a run has shown little.
static int reuses, foreign_reuses;

// Every block is stamped when it is allocated, and inspected just before it is freed.
struct Traffic {
  std::mt19937& random;
  hipMemPool_t pool;
  int* counts;
  std::array<hipStream_t, kStreams> streams = {new_stream(), new_stream(), new_stream(), new_stream()};
  hipEvent_t event = new_event(hipEventDisableTiming);
  std::array<Clock, kStreams> clocks = {};
  // A freed block has the stream and the time of its free.
  std::vector<Block> live, freed;
  // No stream is making progress, so only waits put one after another.
  bool is_held = false;

  size_t random_size() { return 4 * (1 + random() % (64 << random() % 15)); }

  void wait(int waiter, int awaited) {
    HIP(hipEventRecord(event, streams[awaited]));
    HIP(hipStreamWaitEvent(streams[waiter], event, 0));
    for (int i = 0; i < kStreams; i++) clocks[waiter][i] = std::max(clocks[waiter][i], clocks[awaited][i]);
  }

  void allocate(int stream, size_t size) {
    Block block = {take(pool, size, streams[stream]), size, int(random()), stream, ++clocks[stream][stream]};
    EXPECT_EQ((uintptr_t)block.start % 256, 0);
    for (const Block& other : live) EXPECT(!block.overlaps(other));
    for (const Block& other : freed)
      if (is_held && block.overlaps(other)) {
        EXPECT_GE(clocks[stream][other.stream], other.time);
        (other.stream == stream ? reuses : foreign_reuses)++;
      }
    stamp<<<1, 32, 0, streams[stream]>>>(block.start, size, block.tag);
    live.push_back(block);
  }

  void free(size_t index, int stream) {
    Block block = live[index];
    live.erase(live.begin() + index);
    if (clocks[stream][block.stream] < block.time) wait(stream, block.stream);
    inspect<<<1, 32, 0, streams[stream]>>>(block.start, block.size, block.tag, counts);
    HIP(hipFreeAsync(block.start, streams[stream]));
    freed.push_back({block.start, block.size, 0, stream, ++clocks[stream][stream]});
  }

  // `choose_size` may give 0, for no request.
  template <class Size> void step(Size choose_size) {
    int stream = random() % kStreams, other = random() % kStreams;
    if (random() % 4 == 0 && stream != other) return wait(stream, other);
    if (live.size() > random() % 16) {
      size_t index = random() % live.size();
      return free(index, random() % 3 ? live[index].stream : stream);
    }
    if (size_t size = choose_size()) allocate(stream, size);
  }

  void run(int steps) {
    while (steps--) step([&] { return random_size(); });
  }

  void free_all() {
    while (!live.empty()) free(0, live[0].stream);
  }

  ~Traffic() {
    for (hipStream_t stream : streams) HIP(hipStreamDestroy(stream));
  }
};

template <class Body> static void for_each_seed(Body body) {
  int* counts = pinned_zeros<int>(2);
  const char* given = getenv("POOL_SEEDS");
  for (int seed = 0; seed < (given ? atoi(given) : 3); seed++) {
    printf("seed %d\n", seed);
    fflush(stdout);
    std::mt19937 random(seed);
    body(random, counts);
    FINISH();
    EXPECT(counts[0] == 1 && counts[1] == 0);
  }
}

static void expect_no_early_reuse_in_a_pool() {
  for_each_seed([](std::mt19937& random, int* counts) {
    Traffic traffic = {random, new_pool(), counts};
    set(traffic.pool, hipMemPoolAttrReleaseThreshold, random() % 2 ? UINT64_MAX : 8 << 20);
    traffic.is_held = true;
    for (int round = 0; round < 3; round++) {
      std::list<Gate> gates;
      for (hipStream_t stream : traffic.streams) gates.emplace_back(stream);
      traffic.run(100);
      for (Gate& gate : gates) gate.open();
      FINISH();
      traffic.freed.clear();
    }
    traffic.free_all();
    FINISH();
    HIP(hipMemPoolTrimTo(traffic.pool, 0));
    EXPECT_EQ(pool_attribute(traffic.pool, hipMemPoolAttrReservedMemCurrent), 0);
  });
  EXPECT(reuses > 0 && foreign_reuses > 0);
}

CASE(a_pool_reuses_no_block_early) { expect_no_early_reuse_in_a_pool(); }

// test-env: SOFTGPU_PROFILE=no-vmm
CASE(a_pool_of_slabs_reuses_no_block_early) { expect_no_early_reuse_in_a_pool(); }

// Live memory counts as the chunks that it touches.
CASE(a_pool_serves_every_request_that_fits) {
  for_each_seed([](std::mt19937& random, int* counts) {
    const size_t limit = 48 << 20;
    Traffic traffic = {random, new_pool(hipMemHandleTypeNone, limit), counts};
    set(traffic.pool, hipMemPoolAttrReleaseThreshold, UINT64_MAX);
    set(traffic.pool, hipMemPoolReuseAllowInternalDependencies, random() % 2);
    // The first block starts the pool's addresses, from which it counts chunks.
    traffic.allocate(0, 4);
    char* base = traffic.live[0].start;
    auto room = [&] {
      std::set<size_t> chunks;
      for (const Block& block : traffic.live)
        for (size_t at = (block.start - base) / kChunk; at <= (block.start + block.size - 1 - base) / kChunk; at++) chunks.insert(at);
      return limit - std::min(limit, chunks.size() * kChunk);
    };
    for (int step = 0; step < 200; step++)
      traffic.step([&] { return std::min(room(), random() % 8 ? traffic.random_size() : limit); });
    EXPECT_LE(pool_attribute(traffic.pool, hipMemPoolAttrReservedMemHigh), limit);
    traffic.free_all();
    HIP(hipMemPoolDestroy(traffic.pool));
  });
}

// Graphs with branches are launched on random streams, between requests to a pool.
static void expect_no_early_reuse_in_graphs() {
  for_each_seed([](std::mt19937& random, int* counts) {
    hipMemPool_t pool = new_pool();
    hipGraphExec_t instances[4];
    for (hipGraphExec_t& instance : instances) {
      Traffic captured = {random, pool, counts};
      captured.is_held = true;
      hipGraph_t graph;
      HIP(hipStreamBeginCapture(captured.streams[0], hipStreamCaptureModeGlobal));
      for (int stream = 1; stream < kStreams; stream++) captured.wait(stream, 0);
      captured.run(50);
      captured.free_all();
      for (int stream = 1; stream < kStreams; stream++) captured.wait(0, stream);
      HIP(hipStreamEndCapture(captured.streams[0], &graph));
      HIP(hipGraphInstantiateWithFlags(&instance, graph, 0));
      HIP(hipGraphDestroy(graph));
    }
    Traffic traffic = {random, pool, counts};
    for (int launch = 0; launch < 16; launch++) {
      HIP(hipGraphLaunch(instances[random() % 4], traffic.streams[random() % kStreams]));
      traffic.run(4);
      if (random() % 4 == 0) HIP(hipStreamSynchronize(traffic.streams[random() % kStreams]));
      if (random() % 8 == 0) HIP(hipDeviceGraphMemTrim(0));
    }
    traffic.free_all();
    for (hipGraphExec_t instance : instances) HIP(hipGraphExecDestroy(instance));
    FINISH();
    size_t reserved;
    HIP(hipDeviceGetGraphMemAttribute(0, hipGraphMemAttrReservedMemCurrent, &reserved));
    EXPECT_EQ(reserved, 0);
  });
  EXPECT(reuses > 0 && foreign_reuses > 0);
}

CASE(graphs_reuse_no_block_early) { expect_no_early_reuse_in_graphs(); }

// test-env: SOFTGPU_PROFILE=no-vmm
CASE(graphs_in_slabs_reuse_no_block_early) { expect_no_early_reuse_in_graphs(); }
