// What the graph programs share.
#ifndef GRAPHS_H
#define GRAPHS_H

#include "cases.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // the hipDrv calls take a context

using Nodes = std::vector<hipGraphNode_t>;

// Appends a digit, so that the result shows which kernels ran and in what order.
__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

// The parameters of a node that launches `append`.
struct Append : hipKernelNodeParams {
  int* number;
  int digit;
  void* arguments[2] = {&number, &digit};

  Append(int* number, int digit) : hipKernelNodeParams{dim3(1), nullptr, (void*)append, dim3(1), arguments, 0}, number(number), digit(digit) {}
  const hipKernelNodeParams* get() const { return this; }
};

inline hipGraph_t new_graph() {
  hipGraph_t graph;
  HIP(hipGraphCreate(&graph, 0));
  return graph;
}

inline hipGraphNode_t add_append(hipGraph_t graph, const Nodes& after, int* number, int digit) {
  hipGraphNode_t node;
  HIP(hipGraphAddKernelNode(&node, graph, after.data(), after.size(), Append(number, digit).get()));
  return node;
}

inline hipGraphExec_t instantiate(hipGraph_t graph, unsigned long long flags = 0) {
  hipGraphExec_t exec;
  HIP(hipGraphInstantiateWithFlags(&exec, graph, flags));
  return exec;
}

inline void run(hipGraphExec_t exec, hipStream_t stream = nullptr) {
  HIP(hipGraphLaunch(exec, stream));
  HIP(hipStreamSynchronize(stream));
}

// What a launch makes of a pinned number that starts at 0.
inline int result_of(hipGraphExec_t exec, int* number) {
  *number = 0;
  run(exec);
  return *number;
}

inline int result_of(hipGraph_t graph, int* number) {
  hipGraphExec_t exec = instantiate(graph);
  const int result = result_of(exec, number);
  HIP(hipGraphExecDestroy(exec));
  return result;
}

template <class Calls> hipGraph_t capture(hipStream_t stream, Calls calls) {
  hipGraph_t graph;
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  calls();
  HIP(hipStreamEndCapture(stream, &graph));
  return graph;
}

// Asks a call such as hipGraphGetNodes for its count, and then for its list.
template <class Call, class Owner> Nodes listed(Call call, Owner owner) {
  size_t count = 0;
  HIP(call(owner, nullptr, &count));
  Nodes nodes(count);
  if (count) HIP(call(owner, nodes.data(), &count));
  return nodes;
}

inline hipGraphNodeType type_of(hipGraphNode_t node) {
  hipGraphNodeType type;
  HIP(hipGraphNodeGetType(node, &type));
  return type;
}

#endif
