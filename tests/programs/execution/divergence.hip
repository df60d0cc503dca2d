// Lanes that go their own ways get the results that the host gets.
#include "cases.h"
#include "tangles.h"

template <unsigned seed> void check_tangle() {
  const unsigned group = seed % 2 ? 64 : 50, count = 3 * group, uniform = mix(seed + 77);
  std::vector<unsigned> inputs(count), own(count), logs(count);
  for (unsigned id = 0; id < count; id++) {
    inputs[id] = mix(seed * 1000 + id);
    own[id] = tangled<seed>(inputs[id], uniform, &logs[id]);
  }
  unsigned *device_results = upload(inputs), *device_logs = device_zeros<unsigned>(count);
  tangles<seed><<<3, group>>>(device_results, device_logs, uniform);
  FINISH();
  std::vector<unsigned> results = download(device_results, count), seen_logs = download(device_logs, count);
  for (unsigned id = 0; id < count; id++) {
    unsigned result = tangled<seed + 1000>(own[id] + 3 * own[id ^ 1], uniform >> 3, &logs[id]);
    if (results[id] != result || seen_logs[id] != logs[id]) FAIL("seed %u differs in lane %u", seed, id);
  }
}

template <unsigned... seeds> void check_tangles(std::integer_sequence<unsigned, seeds...>) {
  (check_tangle<seeds>(), ...);
}

CASE(nested_branches_and_loops_agree_with_the_host) { check_tangles(std::make_integer_sequence<unsigned, 16>()); }

// A scan within each half of a wave, with no barrier, where only some halves take part.
__global__ void scan_in_step(unsigned* values) {
  __shared__ volatile unsigned sums[128];
  unsigned id = threadIdx.x;
  sums[id] = values[id];
  if (id / 16 % 3 != 1) {
    for (unsigned step = 1; step < 16; step *= 2) {
      __builtin_amdgcn_wave_barrier();
      if (id % 16 >= step) sums[id] = sums[id] + sums[id - step];
    }
  }
  __builtin_amdgcn_wave_barrier();
  values[id] = sums[id ^ 16];
}

CASE(lanes_that_share_lds_move_in_step) {
  unsigned* values = upload(std::vector<unsigned>(128, 1));
  scan_in_step<<<1, 128>>>(values);
  FINISH();
  std::vector<unsigned> seen = download(values, 128);
  for (unsigned id = 0; id < 128; id++) EXPECT_EQ(seen[id ^ 16], id / 16 % 3 == 1 ? 1 : id % 16 + 1);
}

__global__ void count_company(unsigned* counts) {
  unsigned company = 0;
  for (unsigned turn = 0; turn < threadIdx.x % 4; turn++) company += __popcll(__ballot(1));
  counts[threadIdx.x] = company;
}

CASE(a_vote_in_a_loop_sees_the_lanes_that_are_left) {
  unsigned* counts = device_zeros<unsigned>(32);
  count_company<<<1, 32>>>(counts);
  FINISH();
  std::vector<unsigned> seen = download(counts, 32);
  const unsigned expected[] = {0, 24, 24 + 16, 24 + 16 + 8};
  for (unsigned id = 0; id < 32; id++) EXPECT_EQ(seen[id], expected[id % 4]);
}
