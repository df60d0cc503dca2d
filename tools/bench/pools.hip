// Stream-ordered pools: the memory that they reserve on traces of typical shapes, and the host's cost of their calls.
#include <deque>
#include <functional>
#include <map>
#include <random>

#include "check.h"
#include "measure.h"

const double MiB = 1 << 20;

__global__ void touch(char* memory) { if (memory) *memory = 1; }

// The default pool, set to keep its memory as frameworks do.
struct Trace {
  hipMemPool_t pool;
  std::mt19937 random{7};
  std::map<void*, size_t> sizes;
  size_t live = 0, peak = 0;

  Trace() {
    uint64_t everything = UINT64_MAX;
    HIP(hipDeviceGetDefaultMemPool(&pool, 0));
    HIP(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &everything));
  }

  size_t between(size_t least, size_t most) { return least + random() % (most - least + 1); }

  void* take(size_t size, hipStream_t stream) {
    void* block;
    HIP(hipMallocAsync(&block, size, stream));
    touch<<<1, 1, 0, stream>>>((char*)block);
    sizes[block] = size;
    peak = std::max(peak, live += size);
    return block;
  }

  void give(void* block, hipStream_t stream) {
    live -= sizes[block];
    HIP(hipFreeAsync(block, stream));
  }

  void print() {
    uint64_t reserved;
    FINISH();
    HIP(hipMemPoolGetAttribute(pool, hipMemPoolAttrReservedMemHigh, &reserved));
    report("live", peak / MiB, "MiB");
    report("reserved", reserved / MiB, "MiB");
  }
};

// A transformer of 12 layers with Adam, on batches whose number of tokens varies.
void training() {
  Trace trace;
  hipStream_t stream = new_stream();
  const size_t width = 768, weights[] = {3 * width * width, width * width, 4 * width * width, 4 * width * width, width, width};
  for (int tensor = 0; tensor < 3 * 12 * 6; tensor++) trace.take(4 * weights[tensor % 6], stream);
  for (int step = 0; step < 60; step++) {
    const size_t length = trace.between(128, 512), tokens = 8 * length, row = 2 * tokens * width;
    std::vector<void*> saved, gradients;
    for (int layer = 0; layer < 12; layer++)
      for (size_t size : {row, 8 * tokens, 3 * row, 24 * tokens * length, row, 4 * row, row}) {
        void* workspace = trace.take(size / 2, stream);
        saved.push_back(trace.take(size, stream));
        trace.give(workspace, stream);
      }
    void* gradient = trace.take(tokens * 32000, stream);
    for (; !saved.empty(); saved.pop_back()) {
      void* next = trace.take(trace.sizes[saved.back()], stream);
      if (saved.size() % 7) gradients.push_back(trace.take(4 * weights[saved.size() % 7 - 1], stream));
      trace.give(std::exchange(gradient, next), stream);
      trace.give(saved.back(), stream);
    }
    trace.give(gradient, stream);
    for (void* block : gradients) trace.give(block, stream);
    HIP(hipStreamSynchronize(stream));
  }
  trace.print();
}

// Each token replaces the keys and values of 24 layers by longer ones. Requests of several lengths follow one another.
void decoding() {
  Trace trace;
  hipStream_t stream = new_stream();
  for (int request = 0; request < 4; request++) {
    size_t length = trace.between(50, 900);
    std::vector<void*> cache;
    for (int i = 0; i < 48; i++) cache.push_back(trace.take(length * 8192, stream));
    for (size_t end = length + trace.between(100, 300); ++length < end;) {
      for (void*& tensor : cache) {
        void* scores = trace.take(length * 128, stream);
        trace.give(std::exchange(tensor, trace.take(length * 8192, stream)), stream);
        trace.give(scores, stream);
      }
      trace.give(trace.take(128000, stream), stream);
      HIP(hipStreamSynchronize(stream));
    }
    for (void* tensor : cache) trace.give(tensor, stream);
  }
  trace.print();
}

// One stream allocates and another frees, with up to `depth` blocks between them. A block counts as live until the host
// has seen its free complete.
void producer_and_consumer(size_t least, size_t most, size_t depth) {
  Trace trace;
  hipStream_t producer = new_stream(), consumer = new_stream();
  hipEvent_t produced = new_event(hipEventDisableTiming), consumed = new_event(hipEventDisableTiming);
  std::deque<void*> queue;
  for (int round = 0; round < 2000; round++) {
    queue.push_back(trace.take(trace.between(least, most), producer));
    HIP(hipEventRecord(produced, producer));
    if (queue.size() < depth) continue;
    HIP(hipStreamWaitEvent(consumer, produced, 0));
    touch<<<1, 1, 0, consumer>>>((char*)queue.front());
    trace.give(queue.front(), consumer);
    queue.pop_front();
    HIP(hipEventRecord(consumed, consumer));
    while (hipEventQuery(consumed) == hipErrorNotReady) std::this_thread::yield();
  }
  trace.print();
}

// Frees one of `live` blocks at random and allocates another, of one of `sizes` sizes.
void replace(const char* name, size_t live, size_t sizes) {
  Trace trace;
  hipStream_t stream = new_stream();
  std::vector<size_t> choices(sizes);
  for (size_t& size : choices) size = trace.between(1, 16384);
  std::vector<void*> blocks(live);
  for (void*& block : blocks) HIP(hipMallocAsync(&block, choices[trace.random() % sizes], stream));
  std::minstd_rand random;
  auto batch = [&] {
    for (int i = 0; i < 1000; i++) {
      void*& block = blocks[uint32_t(random()) % uint32_t(live)];
      HIP(hipFreeAsync(block, stream));
      HIP(hipMallocAsync(&block, choices[uint32_t(random()) % uint32_t(sizes)], stream));
    }
  };
  measure_batches(name, 1000, "ns", batch, [&] { HIP(hipStreamSynchronize(stream)); });
}

// Allocates and frees one block, beside `live` others.
void pair(const char* name, size_t live) {
  Trace trace;
  hipStream_t stream = new_stream();
  void* block;
  while (live--) HIP(hipMallocAsync(&block, trace.between(1, 16384), stream));
  auto batch = [&] {
    for (int i = 0; i < 1000; i++) {
      HIP(hipMallocAsync(&block, 48000, stream));
      HIP(hipFreeAsync(block, stream));
    }
  };
  measure_batches(name, 1000, "ns", batch, [&] { HIP(hipStreamSynchronize(stream)); });
}

// Synchronises one stream while another, which is held, has frees pending. The pool has its default threshold.
void synchronise(const char* name, size_t pending) {
  hipStream_t held = new_stream(), other = new_stream();
  std::vector<void*> blocks(2 * pending);
  for (void*& block : blocks) HIP(hipMallocAsync(&block, 256, held));
  Gate gate(held);
  for (size_t i = 0; i < blocks.size(); i += 2) HIP(hipFreeAsync(blocks[i], held));
  auto batch = [&] {
    for (int i = 0; i < 20; i++) HIP(hipStreamSynchronize(other));
  };
  measure_batches(name, 20, "ns", batch, [] {});
  gate.open();
  HIP(hipStreamSynchronize(held));
}

int main(int, char** arguments) {
  const std::string chosen = arguments[1] ? arguments[1] : "--list";
  const char* name = chosen.c_str();
  const std::pair<const char*, std::function<void()>> traces[] = {
      {"training", training},
      {"decoding", decoding},
      {"pipeline", [] { producer_and_consumer(1 << 20, 24 << 20, 8); }},
      {"hand_over", [] { producer_and_consumer(512 << 10, 512 << 10, 1); }},
  }, costs[] = {
      {"pair", [&] { pair(name, 0); }},
      {"pair_100k_live", [&] { pair(name, 100000); }},
      {"random_100_live", [&] { replace(name, 100, 1000); }},
      {"random_100k_live", [&] { replace(name, 100000, 1000); }},
      {"sync_10_pending", [&] { synchronise(name, 10); }},
      {"sync_10k_pending", [&] { synchronise(name, 10000); }},
  };
  for (auto& [known, run] : traces) {
    if (chosen == "--traces") puts(known);
    if (chosen == known) run();
  }
  for (auto& [known, run] : costs) {
    if (chosen == "--list") puts(known);
    if (chosen == known) run();
  }
  if (chosen == "--first-kernel") {
    touch<<<1, 1>>>(nullptr);
    FINISH();
  }
}
