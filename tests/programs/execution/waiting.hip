// A kernel that polls memory holds up no other stream, even one that needs new code or newly locked memory.
#include <vector>

#include "cases.h"

// Gives up after 30 seconds of the 100 MHz clock.
__global__ void await_flag(volatile int* flags) {
  flags[1] = 1;
  auto start = wall_clock64();
  while (!flags[0] && wall_clock64() - start < 3000000000) __builtin_amdgcn_s_sleep(8);
  flags[2] = flags[0];
}

__global__ void add(int* word, int amount) { *word += amount; }

// Needs more stack than any kernel before it.
__global__ void raise_flag(volatile int* flags, const int* word, int index) {
  volatile int stack[1024];
  stack[index] = *word;
  flags[0] = stack[index];
}

CASE(first_launches_and_pageable_copies_go_on_beside_it) {
  int* flags;
  int* word;
  char* buffer;
  std::vector<char> sent(8 << 20, 7);
  HIP(hipHostMalloc(&flags, 3 * sizeof(int)));
  HIP(hipMalloc(&word, sizeof(int)));
  HIP(hipMalloc(&buffer, sent.size()));
  memset(flags, 0, 3 * sizeof(int));
  hipStream_t polling, other;
  HIP(hipStreamCreateWithFlags(&polling, hipStreamNonBlocking));
  HIP(hipStreamCreateWithFlags(&other, hipStreamNonBlocking));
  await_flag<<<1, 1, 0, polling>>>(flags);
  HIP(hipGetLastError());
  EXPECT_EVENTUALLY(((volatile int*)flags)[1]);

  // Each vector is likely to get the addresses of the one before, with other pages behind them.
  for (int round = 0; round < 3; round++) {
    std::vector<char> received(40 << 20);
    sent[round] = round;
    HIP(hipMemcpyAsync(buffer, sent.data(), sent.size(), hipMemcpyHostToDevice, other));
    HIP(hipMemcpyAsync(received.data(), buffer, sent.size(), hipMemcpyDeviceToHost, other));
    HIP(hipStreamSynchronize(other));
    EXPECT(memcmp(received.data(), sent.data(), sent.size()) == 0);
  }
  HIP(hipMemsetAsync(word, 0, sizeof(int), other));
  for (int amount = 1; amount <= 4; amount++) add<<<1, 1, 0, other>>>(word, amount);
  raise_flag<<<1, 1, 0, other>>>(flags, word, 5);
  HIP(hipDeviceSynchronize());
  EXPECT_EQ(flags[2], 10);

  add<<<1, 1, 0, other>>>(word, 5);
  raise_flag<<<1, 1, 0, other>>>(flags, word, 5);
  HIP(hipDeviceSynchronize());
  EXPECT_EQ(flags[0], 15);
}
