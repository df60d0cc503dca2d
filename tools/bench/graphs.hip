// Graphs at scale. Prints name<TAB>value<TAB>unit.
//   graphs memory    resident memory over rounds that nobody waits for
//   graphs scaling   the calling thread's CPU time for each node of a large graph
#include <hip/hip_runtime.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#define CHECK(call)                                                    \
  do {                                                                 \
    if (hipError_t error = (call); error != hipSuccess) {              \
      std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(error)); \
      std::_Exit(1);                                                   \
    }                                                                  \
  } while (0)

__global__ void add(unsigned* total, unsigned amount) { *total += amount * blockDim.x; }

hipStream_t stream;
unsigned* total;

// Each node depends on the first if the graph is wide, and otherwise on the one before it.
hipGraph_t build(int nodes, bool wide, unsigned amount) {
  void* arguments[] = {&total, &amount};
  const hipKernelNodeParams launch = {dim3(1), nullptr, (void*)add, dim3(1), arguments, 0};
  hipGraph_t graph;
  hipGraphNode_t parent, node;
  CHECK(hipGraphCreate(&graph, 0));
  for (int i = 0; i < nodes; i++) {
    CHECK(hipGraphAddKernelNode(&node, graph, i ? &parent : nullptr, i != 0, &launch));
    if (!wide || i == 0) parent = node;
  }
  return graph;
}

double resident_mib() {
  long size, resident;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE) / 1048576.0;
}

void memory(const char* name, bool update) {
  constexpr unsigned kRounds = 200000;
  CHECK(hipMemsetAsync(total, 0, 4, stream));
  hipGraphExec_t exec = nullptr;
  unsigned expected = 0, seen;
  for (unsigned round = 1; round <= kRounds; expected += round++) {
    hipGraph_t graph = build(1, false, round);
    hipGraphNode_t culprit;
    hipGraphExecUpdateResult result;
    if (exec && !update) CHECK(hipGraphExecDestroy(exec));
    CHECK(exec && update ? hipGraphExecUpdate(exec, graph, &culprit, &result) : hipGraphInstantiateWithFlags(&exec, graph, 0));
    CHECK(hipGraphLaunch(exec, stream));
    CHECK(hipGraphDestroy(graph));
    if (round == kRounds / 10 || round == kRounds / 2 || round == kRounds) std::printf("%s, %u\t%.1f\tMiB\n", name, round, resident_mib());
  }
  CHECK(hipMemcpyWithStream(&seen, total, 4, hipMemcpyDeviceToHost, stream));
  CHECK(seen == expected ? hipSuccess : hipErrorUnknown);
}

double cpu_ns() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

void scaling(const char* name, int nodes, bool wide) {
  std::vector<double> samples[3];
  for (int run = 0; run < 7; run++) {
    hipGraphExec_t exec;
    double times[4] = {cpu_ns()};
    hipGraph_t graph = build(nodes, wide, 1);
    times[1] = cpu_ns();
    CHECK(hipGraphInstantiateWithFlags(&exec, graph, 0));
    times[2] = cpu_ns();
    CHECK(hipGraphLaunch(exec, stream));
    CHECK(hipStreamSynchronize(stream));
    times[3] = cpu_ns();
    CHECK(hipGraphExecDestroy(exec));
    CHECK(hipGraphDestroy(graph));
    for (int step = 0; step < 3; step++) samples[step].push_back((times[step + 1] - times[step]) / nodes);
  }
  const char* steps[] = {"build", "instantiate", "launch"};
  for (int step = 0; step < 3; step++) {
    std::sort(samples[step].begin(), samples[step].end());
    std::printf("%s of %d, %s\t%.1f\tns/node\n", name, nodes, steps[step], samples[step][3]);
  }
}

int main(int argc, char** argv) {
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  CHECK(hipMalloc(&total, 4));
  if (argc == 2 && argv[1] == std::string("memory")) {
    memory("update", true);
    memory("instantiate", false);
  } else {
    for (bool wide : {false, true})
      for (int nodes : {10000, 100000}) scaling(wide ? "fan" : "chain", nodes, wide);
  }
}
