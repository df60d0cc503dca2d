// Seeded nests of branches and loops that compile for the host and for the device alike.
#include <hip/hip_runtime.h>

#define BOTH __host__ __device__ __attribute__((always_inline)) inline

constexpr unsigned mix(unsigned x) {
  x = (x ^ x >> 16) * 0x7feb352du;
  x = (x ^ x >> 15) * 0x846ca68bu;
  return x ^ x >> 16;
}

struct Lane {
  unsigned a, b, c;
  unsigned uniform;  // the same in every lane
  unsigned* log;     // this lane's own word
};

template <unsigned seed> BOTH bool condition(const Lane& lane) {
  constexpr unsigned kind = mix(seed) % 6, bit = 1u << mix(seed + 1) % 12;
  if (kind == 0) return lane.uniform & bit;
  if (kind == 1) return (lane.a & bit) && (lane.uniform & bit << 1);
  if (kind == 2) return (lane.b & 15) == 3 || (lane.uniform & bit);
  if (kind == 3) return (lane.c & 63) == 9;
  return (kind == 4 ? lane.a : lane.b ^ lane.c) & bit;
}

// Returns whether the lane leaves the loop around it.
template <unsigned seed, int depth> BOTH bool tangle(Lane& lane) {
  constexpr unsigned kind = mix(seed) % 7, first = mix(seed + 2), second = mix(seed + 3);
  if constexpr (depth == 0) {
    if (kind % 3 == 0) lane.a = lane.a * (first | 1) + lane.b;
    if (kind % 3 == 1) lane.b = (lane.b >> 3 | lane.b << 29) ^ (lane.c + first);
    if (kind % 3 == 2) lane.c += (lane.a >> 7) * second;
    if (kind > 3) *lane.log = *lane.log * 3 + lane.a;
    if (kind > 4) asm volatile("" ::: "memory");
    return kind == 6 && condition<second>(lane);
  } else if constexpr (kind == 0) {
    return condition<first>(lane) && tangle<second, depth - 1>(lane);
  } else if constexpr (kind <= 2) {
    return condition<seed + 4>(lane) ? tangle<first, depth - 1>(lane) : tangle<second, depth - 1>(lane);
  } else if constexpr (kind <= 4) {
    unsigned turn = 0, turns = (kind == 3 ? lane.a >> 5 : lane.uniform) % 5;
#pragma nounroll
    for (; turn < turns; turn++)
      if (tangle<first, depth - 1>(lane) || tangle<second, depth / 2>(lane)) break;
    lane.c += turn;
    return false;
  } else {
    return tangle<first, depth - 1>(lane) || tangle<second, depth - 1>(lane);
  }
}

template <unsigned seed> BOTH unsigned tangled(unsigned input, unsigned uniform, unsigned* log) {
  Lane lane = {input, input * 0x9e3779b9u, input >> 9, uniform, log};
  tangle<mix(seed), 4>(lane);
  tangle<mix(~seed), 3>(lane);
  return lane.a ^ lane.b ^ lane.c;
}

// Each lane also takes its neighbour's result, so the wave must have come together again.
template <unsigned seed> __global__ void tangles(unsigned* results, unsigned* logs, unsigned uniform) {
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned own = tangled<seed>(results[id], uniform, logs + id);
  results[id] = tangled<seed + 1000>(own + 3 * __shfl_xor(own, 1), uniform >> 3, logs + id);
}
