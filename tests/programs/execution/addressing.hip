// Every way that a kernel reaches memory: at any alignment, through flat pointers, and on the host.
#include "cases.h"

constexpr int LANES = 32, STRIDE = 37, BYTES = LANES * STRIDE + 32;

template <int size> struct __attribute__((packed)) Bytes { unsigned char bytes[size]; };

template <int size> __device__ void move(unsigned char* to, const unsigned char* from) {
  *(Bytes<size>*)to = *(const Bytes<size>*)from;
}

// Each lane passes `size` bytes through LDS and scratch, at an alignment of its own.
template <int size> __global__ void relay(unsigned char* to, const unsigned char* from, int stride) {
  __shared__ unsigned char lds[BYTES];
  unsigned char scratch[64];
  int place = threadIdx.x * stride;
  move<size>(lds + place, from + place);
  __syncthreads();
  move<size>(scratch + place % 41, lds + (LANES - 1) * stride - place);
  move<size>(to + place, scratch + threadIdx.x * (stride + 41 * blockDim.y) % 41);
}

// The pointer's own alignment decides, so it differs from one launch of the kernel to the next.
__global__ void copy_quads(unsigned char* to, const unsigned char* from) {
  move<16>(to + 16 * threadIdx.x, from + 16 * threadIdx.x);
}

static std::vector<unsigned char> pattern() {
  std::vector<unsigned char> bytes(BYTES);
  for (int i = 0; i < BYTES; i++) bytes[i] = 1 + i * 7 % 251;
  return bytes;
}

template <int size> void check_relay() {
  std::vector<unsigned char> source = pattern();
  unsigned char* to = device_zeros<unsigned char>(BYTES);
  relay<size><<<1, LANES>>>(to, upload(source), STRIDE);
  FINISH();
  std::vector<unsigned char> seen = download(to, BYTES);
  for (int i = 0; i < LANES * STRIDE; i++)
    EXPECT_EQ(seen[i], i % STRIDE < size ? source[(LANES - 1 - i / STRIDE) * STRIDE + i % STRIDE] : 0);
}

CASE(accesses_of_every_size_work_at_every_alignment) {
  check_relay<2>(), check_relay<4>(), check_relay<8>(), check_relay<12>(), check_relay<16>();
}

CASE(a_kernel_takes_pointers_of_changing_alignment) {
  std::vector<unsigned char> source = pattern();
  unsigned char *from = upload(source), *to = device_zeros<unsigned char>(BYTES);
  const int skews[][2] = {{0, 0}, {0, 8}, {4, 0}, {0, 2}, {1, 0}, {3, 5}, {0, 0}};
  for (auto [to_skew, from_skew] : skews) {
    copy_quads<<<1, LANES>>>(to + to_skew, from + from_skew);
    FINISH();
    EXPECT(!memcmp(download(to + to_skew, 16 * LANES).data(), &source[from_skew], 16 * LANES));
  }
}

__device__ __attribute__((noinline)) unsigned exchange(unsigned* anywhere, unsigned value) {
  unsigned old = *anywhere;
  *anywhere = value;
  return old;
}

__global__ void through_flat(unsigned* values) {
  extern __shared__ unsigned lds[];
  unsigned id = threadIdx.x, own = 200 + id;
  lds[id] = 100 + id;
  unsigned* place = id % 3 == 0 ? values + id : id % 3 == 1 ? lds + id : &own;
  unsigned old = exchange(place, 1000);
  values[id] = old + values[id] + lds[id] + own;
}

CASE(one_flat_access_reaches_three_spaces) {
  for (unsigned lanes : {96, 20, 96}) {
    unsigned* values = upload(std::vector<unsigned>(lanes, 7));
    through_flat<<<1, lanes, 4 * lanes>>>(values);
    FINISH();
    std::vector<unsigned> seen = download(values, lanes);
    for (unsigned id = 0; id < lanes; id++) EXPECT_EQ(seen[id], 1307 + 2 * id);
  }
}

struct Table { unsigned entries[1000]; };

__global__ void look_up(unsigned* out, Table table) {
  out[threadIdx.x] = table.entries[threadIdx.x * 31] + table.entries[999];
}

CASE(each_launch_indexes_its_own_large_argument) {
  unsigned* out = device_zeros<unsigned>(8 * LANES);
  for (unsigned launch = 0; launch < 8; launch++) {
    Table table;
    for (unsigned i = 0; i < 1000; i++) table.entries[i] = launch * i;
    look_up<<<1, LANES>>>(out + launch * LANES, table);
  }
  FINISH();
  std::vector<unsigned> seen = download(out, 8 * LANES);
  for (unsigned i = 0; i < 8 * LANES; i++) EXPECT_EQ(seen[i], i / LANES * (i % LANES * 31 + 999));
}

__global__ void number_groups(unsigned* out) { out[blockIdx.y] = blockIdx.y + gridDim.y; }

CASE(a_grid_may_be_65536_groups_high) {
  unsigned* out = device_zeros<unsigned>(65536);
  number_groups<<<dim3(1, 65536), 1>>>(out);
  FINISH();
  std::vector<unsigned> seen = download(out, 65536);
  for (unsigned y = 0; y < 65536; y++) EXPECT_EQ(seen[y], y + 65536);
}

__global__ void add_on_host(unsigned long long* total, unsigned* highest, int turns) {
  for (int turn = 0; turn < turns; turn++) atomicAdd_system(total, threadIdx.x + turn % 2);
  atomicMax_system(highest, blockIdx.x * blockDim.x + threadIdx.x);
}

CASE(atomics_on_host_memory_lose_nothing_to_the_cpu) {
  unsigned long long *total = pinned_zeros<unsigned long long>(1), added = 0;
  unsigned* highest = pinned_zeros<unsigned>(1);
  add_on_host<<<8, 64>>>(total, highest, 50);
  while (hipStreamQuery(0) == hipErrorNotReady)
    for (int turn = 0; turn < 100; turn++, added++) __atomic_fetch_add(total, 1, __ATOMIC_RELAXED);
  (void)hipGetLastError();
  FINISH();
  EXPECT_EQ(*total, added + 8 * (50 * 63 * 32 + 25 * 64));
  EXPECT_EQ(*highest, 511);
}

// Each iteration reads four neighbours, from wherever the lane has got to.
__global__ void stride_through_lds(unsigned* sums, unsigned stride, unsigned turns) {
  __shared__ unsigned words[256];
  words[threadIdx.x] = threadIdx.x + 1;
  __syncthreads();
  auto* place = (volatile __attribute__((address_space(3))) unsigned*)words + threadIdx.x % 64;
  unsigned sum = 0;
#pragma unroll 1
  for (unsigned turn = 0; turn < turns; turn++, place += stride) sum += place[0] + place[1] + place[2] + place[3];
  sums[threadIdx.x] = sum;
}

// test-skip: --strict, because it reports the reads
// test-skip: check, because it reports the reads
CASE(a_loop_that_runs_off_the_end_of_lds_reads_zeros) {
  unsigned* sums = pinned_zeros<unsigned>(256);
  for (unsigned turns : {4, 7}) {
    stride_through_lds<<<1, 256>>>(sums, 50, turns);
    FINISH();
    for (unsigned id = 0; id < 256; id++) {
      unsigned sum = 0;
      for (unsigned read = 0; read < 4 * turns; read++) {
        unsigned index = id % 64 + read / 4 * 50 + read % 4;
        sum += index < 256 ? index + 1 : 0;
      }
      EXPECT_EQ(sums[id], sum);
    }
  }
}
